//! A summary in words.

mod advice;

use std::ops::Deref;
use std::time::Duration;

use console::Style;

use crate::cli::questions;
use crate::cli::terminal::{hint, inert, labelled};
use crate::error::Result;
use crate::graph::{RunStatus, Timestamp};
use crate::journal::{Run, RunRecord, time};
use crate::pattern::{Coverage, FileAccount, Pattern, Quality};
use crate::run::{FailedTask, Summary};
use crate::text::{abridged, counted, grouped, one_line, span};

const MOST_FAILURES_SHOWN: usize = 5;
const MOST_WORKERS_SHOWN: u32 = 10;
const MOST_FILES_SHOWN: usize = 5;
const MOST_LACKING_SHOWN: usize = 20;

/// A run's summary, with the run for what the summary does not hold.
pub(super) struct Report<'a> {
    pub summary: &'a Summary,
    pub run: &'a Run,
}

impl Deref for Report<'_> {
    type Target = Summary;

    fn deref(&self) -> &Summary {
        self.summary
    }
}

impl Report<'_> {
    fn command(&self) -> &'static str {
        Pattern::command_of(&self.record.pattern)
    }

    /// A line for each of the first workers at work.
    pub fn working(&self) -> Result<Vec<String>> {
        let most = if self.record.status == RunStatus::Running { MOST_WORKERS_SHOWN } else { 0 };
        let line = |(worker, task, since): (String, String, Timestamp)| {
            inert(&format!("  {worker:<9} {task}, {}", span(time(since).elapsed().unwrap_or_default())))
                .into_owned()
        };
        Ok(self.run.read(|tx| tx.working(most))?.into_iter().map(line).collect())
    }

    /// The cells of this run's line in `ganger runs`.
    pub fn cells(&self) -> [String; 6] {
        let RunRecord { status, progress, created_at, title, name, .. } = &self.record;
        [
            name.as_ref().map_or_else(|| self.id.clone(), |name| format!("{} ({name})", self.id)),
            <&str>::from(status).to_owned(),
            format!("{}/{}", progress.tasks.succeeded, progress.tasks.total),
            progress.spending.describe_cost().unwrap_or("unknown".into()),
            format!("{} ago", span(time(*created_at).elapsed().unwrap_or_default())),
            inert(&format!("{} {}", self.command(), one_line(title, 50))).into_owned(),
        ]
    }

    /// What `status` prints.
    pub fn report(&self) -> String {
        let RunRecord { title, created_at, name, .. } = &self.record;
        let name = name.as_ref().map(|name| format!("\nnamed {name}")).unwrap_or_default();
        let started = humantime::format_rfc3339_seconds(time(*created_at));
        let roles = self.roles.iter().filter(|_| self.roles.len() > 1);
        let roles: String = roles.map(|(role, spending)| format!("\n{role}: {spending}")).collect();
        let heading =
            inert(&format!("{} {title}{name}\nstarted {started}{roles}", self.command())).into_owned();
        console::strip_ansi_codes(&format!("{heading}\n{}", self.lines(""))).into_owned()
    }

    /// What a command that did work ends with.
    pub fn closing(&self, elapsed: Duration) -> String {
        self.lines(&format!(" after {}", span(elapsed)))
    }

    fn lines(&self, timing: &str) -> String {
        let RunRecord { status, progress, pause, .. } = &self.record;
        let mut lines: Vec<String> =
            self.tallies.iter().map(|tally| inert(&tally.shown()).into_owned()).collect();
        lines.extend(describe_quality(&self.quality).map(|line| inert(&line).into_owned()));
        lines.extend(self.artifacts.iter().map(|path| inert(&format!("made {path}")).into_owned()));
        // What a command ends with has no room for the batches that are collected.
        let batches = self.batches.iter().filter(|batch| batch.is_out() || timing.is_empty());
        lines.extend(batches.map(|batch| inert(&batch.to_string()).into_owned()));
        lines.extend(self.coverage.as_ref().map(describe_coverage));
        lines.extend(
            self.files
                .iter()
                .filter(|files| files.total > 0)
                .map(|files| inert(&describe_files(files)).into_owned()),
        );
        for FailedTask { task, error } in self.failures.iter().take(MOST_FAILURES_SHOWN) {
            lines.push(labelled("failed:", Style::new().red(), &format!("{task}: {}", one_line(error, 400))));
        }
        let unshown = progress.tasks.failed.saturating_sub(MOST_FAILURES_SHOWN as u64);
        lines.extend(
            (unshown > 0)
                .then(|| format!("and {} more: `ganger result {} --tasks`", grouped(unshown), self.id)),
        );

        let style = match status {
            RunStatus::Succeeded => Style::new().green(),
            RunStatus::Failed => Style::new().red(),
            _ => Style::new().yellow(),
        };
        let heading = format!("run {} {}{timing}:", self.id, <&str>::from(status));
        lines.push(labelled(&heading, style, &self.record.progress.to_string()));
        lines.extend(pause.as_ref().map(|pause| labelled("paused:", Style::new().yellow(), &pause.message)));
        lines.extend(self.questions.iter().map(questions::describe));
        lines.extend(self.next_step().map(|step| hint(&step)));
        lines.join("\n")
    }
}

fn describe_quality(Quality { scores, cascade, confidence_from }: &Quality) -> impl Iterator<Item = String> {
    let source = match confidence_from[..] {
        [] => None,
        ["logprobs"] => Some("confidence comes from log probabilities"),
        [_] => Some("confidence is the model's own word, since it gave no log probabilities"),
        _ => Some(
            "confidence comes from log probabilities where there were some, and is otherwise the model's own word",
        ),
    };
    scores
        .iter()
        .map(ToString::to_string)
        .chain(source.map(String::from))
        .chain(cascade.iter().map(ToString::to_string))
}

fn describe_coverage(Coverage { inputs, covered, lacking }: &Coverage) -> String {
    if covered == inputs {
        return format!("the answer covers all {}", counted(*inputs, "input"));
    }
    let shown: Vec<_> = lacking.iter().take(MOST_LACKING_SHOWN).map(|index| format!("row-{index}")).collect();
    let more = if inputs - covered > shown.len() as u64 { " and more" } else { "" };
    format!(
        "the answer covers {} of {}; it lacks {}{more}",
        grouped(*covered),
        counted(*inputs, "input"),
        shown.join(", ")
    )
}

fn describe_files(FileAccount { total, seen_whole, seen_in_part, unseen, .. }: &FileAccount) -> String {
    let [seen, in_part] =
        [seen_whole + seen_in_part.len(), seen_in_part.len()].map(|count| grouped(count as u64));
    let mut line = format!("workers saw {seen} of {}", counted(*total as u64, "file"));
    line.extend((!seen_in_part.is_empty()).then(|| format!(", {in_part} only in part")));
    line.extend((!unseen.is_empty()).then(|| format!("; none saw {}", abridged(unseen, MOST_FILES_SHOWN))));
    line
}
