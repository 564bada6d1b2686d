//! Progress on stderr: a live view on a terminal, and a plain line now and then off one.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use console::Style;
use indicatif::{ProgressBar, ProgressDrawTarget};
use tokio_util::sync::CancellationToken;

use super::live;
use super::terminal::{self, inert, labelled};
use crate::engine::{Event, GRACE};
use crate::graph::Progress;
use crate::model::Preparing;
use crate::run::Standing;
use crate::text::{counted, grouped, one_line, span};

const REDRAW: Duration = Duration::from_millis(100);
const PLAIN_LINE: Duration = Duration::from_secs(5);
/// The rate is measured over this long, so that it follows a change of pace.
const RATE_PERIOD: Duration = Duration::from_secs(30);
const MOST_WORKERS_SHOWN: usize = 8;
/// The closing summary counts the rest.
const MOST_FAILURES_SHOWN: u64 = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Verbosity {
    Quiet,
    Normal,
    Verbose,
}

pub(super) struct Display {
    verbosity: Verbosity,
    /// Present on a terminal.
    bar: Option<ProgressBar>,
    /// The workers at work, by their number: the task, and since when.
    workers: std::collections::BTreeMap<(usize, String), (String, Instant)>,
    /// When how many tasks had been paid for.
    samples: VecDeque<(Instant, u64)>,
    shown_at: Instant,
    was_holding: bool,
    failures: u64,
    /// Taken once the user has been told that the run is stopping.
    stop: Option<CancellationToken>,
}

impl Display {
    pub fn new(verbosity: Verbosity, stop: CancellationToken) -> Self {
        let bar = is_live(verbosity).then(|| live::bar("{spinner:.cyan} {bar:24.cyan/dim} {msg}"));
        let (workers, samples) = Default::default();
        Self {
            verbosity,
            bar,
            workers,
            samples,
            shown_at: Instant::now(),
            was_holding: false,
            failures: 0,
            stop: Some(stop),
        }
    }

    pub fn show(&mut self, event: Event) {
        let is_verbose = self.verbosity == Verbosity::Verbose;
        match event {
            _ if self.verbosity == Verbosity::Quiet => {}
            Event::WorkerStarted { worker, task, role, model, attempt } => {
                if is_verbose {
                    self.say(&inert(&format!(
                        "{worker} started {task} (attempt {attempt}, {role}, {model})"
                    )));
                }
                self.workers.insert((worker.len(), worker), (task, Instant::now()));
            }
            Event::WorkerEnded { worker, task, elapsed, failure } => {
                if is_verbose {
                    let how = failure.map_or("finished".into(), |failure| format!("ended: {failure}"));
                    self.say(&inert(&format!("{worker} left {task} after {}, {how}", span(elapsed))));
                }
                self.workers.remove(&(worker.len(), worker));
            }
            Event::ToolCalled { worker, task, call } => {
                let whole = || format!("{} {}", call.name, call.arguments);
                let call =
                    call.arguments["command"].as_str().map_or_else(whole, |command| format!("$ {command}"));
                let call = one_line(&call, if is_verbose { 200 } else { 50 });
                if is_verbose {
                    self.say(&inert(&format!("{worker} calls {call}")));
                }
                self.workers
                    .entry((worker.len(), worker))
                    .and_modify(|(doing, _)| *doing = format!("{task}: {call}"));
            }
            Event::TaskEnded(_) | Event::QuestionsOpen | Event::Notice(_) | Event::Progress { .. } => {}
            Event::TaskFailed { task, error } => {
                self.failures += 1;
                // Off a terminal the log would hold each twice, since the summary repeats them.
                if self.bar.is_some() && self.failures <= MOST_FAILURES_SHOWN {
                    self.say(&labelled(
                        "failed:",
                        Style::new().red(),
                        &format!("{task}: {}", one_line(&error, 400)),
                    ));
                }
            }
            Event::Replaced { model, fallback, cause } => {
                self.say(&terminal::note(&format!("{fallback} takes over from {model}: {cause}")));
            }
        }
    }

    /// Clears the live view while something else has the screen.
    pub fn give_way(&self, is_hidden: bool) {
        if let Some(bar) = self.bar.as_ref().filter(|bar| bar.is_hidden() != is_hidden) {
            bar.set_draw_target(if is_hidden { ProgressDrawTarget::hidden() } else { live::screen() });
        }
    }

    pub fn refresh(&mut self, Standing { progress, hold }: Standing) {
        if self.verbosity == Verbosity::Quiet {
            return;
        }
        let running = progress.tasks.running;
        // Calls in batches count as running, but nothing waits for them.
        if running > 0
            && !matches!(hold, Some(crate::engine::Hold::Batches(_)))
            && self.stop.take_if(|stop| stop.is_cancelled()).is_some()
        {
            let (workers, grace) = (counted(running, "worker"), span(GRACE));
            self.say(&format!("stopping: up to {grace} for {workers} to finish; Ctrl-C again stops at once"));
        }
        self.sample(progress);
        let has_begun_holding = hold.is_some() && !self.was_holding;
        let period = if self.bar.is_some() || has_begun_holding { REDRAW } else { PLAIN_LINE };
        if self.shown_at.elapsed() < period {
            return;
        }
        (self.shown_at, self.was_holding) = (Instant::now(), hold.is_some());
        let line = self.figures(progress);
        let Some(bar) = &self.bar else {
            return terminal::say(&hold.map_or_else(|| line.clone(), |hold| format!("{line}, {hold}")));
        };
        let hold = hold.map(|hold| format!("  {}", Style::new().for_stderr().yellow().apply_to(hold)));
        let lines: Vec<_> = [line].into_iter().chain(hold).chain(self.worker_lines()).collect();
        bar.set_length(progress.tasks.total);
        bar.set_position(progress.tasks.settled());
        bar.set_message(lines.join("\n"));
        bar.tick();
    }

    fn sample(&mut self, progress: Progress) {
        if self.samples.back().is_none_or(|(at, _)| at.elapsed() >= REDRAW) {
            self.samples.push_back((Instant::now(), paid_for(progress)));
        }
        // Slow tasks need a longer look, so the oldest sample stays until the next can stand in for it.
        while self
            .samples
            .get(1)
            .is_some_and(|(at, done)| at.elapsed() > RATE_PERIOD && done + 5 <= paid_for(progress))
        {
            self.samples.pop_front();
        }
    }

    fn figures(&self, progress: Progress) -> String {
        let Progress { tasks, spending, .. } = progress;
        let mut parts = vec![format!("{}/{} done", grouped(tasks.settled()), grouped(tasks.total))];
        parts.extend((tasks.failed > 0).then(|| format!("{} failed", grouped(tasks.failed))));
        parts.push(format!("{} active", grouped(tasks.running)));
        if spending.calls > 0 {
            parts.push(format!("{} tokens", grouped(spending.input_tokens + spending.output_tokens)));
            parts.extend(spending.describe_cost());
        }
        let rate = self
            .samples
            .front()
            .map(|(at, done)| paid_for(progress).saturating_sub(*done) as f64 / at.elapsed().as_secs_f64());
        if let Some(rate) = rate.filter(|rate| rate.is_normal() && tasks.pending > 0) {
            parts.push(if rate >= 1.0 { format!("{rate:.0}/s") } else { format!("{:.1}/min", rate * 60.0) });
            let left = Duration::try_from_secs_f64(tasks.unsettled() as f64 / rate).ok();
            parts.extend(left.map(|left| format!("{} left", span(left))));
        }
        parts.join(", ")
    }

    fn worker_lines(&self) -> impl Iterator<Item = String> {
        let dim = |line: String| Style::new().for_stderr().dim().apply_to(inert(&line)).to_string();
        let shown = self.workers.iter().take(MOST_WORKERS_SHOWN);
        let shown = shown
            .map(|((_, worker), (task, since))| format!("  {worker:<9} {task}, {}", span(since.elapsed())));
        let others = self.workers.len().saturating_sub(MOST_WORKERS_SHOWN);
        shown.chain((others > 0).then(|| format!("  and {others} more"))).map(dim)
    }

    /// Runs `write` with the live view cleared.
    pub fn suspended<T>(&self, write: impl FnOnce() -> T) -> T {
        match &self.bar {
            Some(bar) => bar.suspend(write),
            None => write(),
        }
    }

    fn say(&self, line: &str) {
        self.suspended(|| terminal::say(line));
    }
}

/// Shows a model's download and conversion. The notices stand even under `--quiet`: they speak of gigabytes.
pub(super) fn preparation(verbosity: Verbosity) -> impl Fn(Preparing) + Send + Sync {
    let bar = match is_live(verbosity) {
        true => live::bar("{bar:24.cyan/dim} {decimal_bytes} of {decimal_total_bytes}, {eta} left"),
        false => ProgressBar::hidden(),
    };
    move |preparing| match preparing {
        Preparing::Stage { notice, bytes } => {
            bar.suspend(|| terminal::say(&inert(&notice)));
            bar.reset();
            bar.set_length(bytes);
        }
        Preparing::Done(bytes) => {
            let tenths = |bytes: u64| 10 * bytes / bar.length().unwrap_or(1).max(1);
            if bar.is_hidden() && verbosity != Verbosity::Quiet && tenths(bytes) > tenths(bar.position()) {
                terminal::say(&format!("{}%", 10 * tenths(bytes)));
            }
            bar.set_position(bytes);
        }
    }
}

/// Reused answers take no time, and would make the rest look faster than it will be.
fn paid_for(progress: Progress) -> u64 {
    progress.tasks.settled().saturating_sub(progress.spending.reused)
}

fn is_live(verbosity: Verbosity) -> bool {
    verbosity != Verbosity::Quiet && live::is_possible()
}
