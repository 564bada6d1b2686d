//! Runs a task graph to its end.
//!
//! The [`dispatcher`] decides, one transaction at a time. This module drives it: it gathers what workers
//! report, and carries out the dispatcher's effects only once their transaction is on disk.

mod budget;
mod caps;
mod commons;
mod crew;
mod dispatcher;
mod estimate;
mod event;
mod executor;
mod expander;
mod host;
mod pacing;
#[cfg_attr(not(feature = "temporal"), expect(dead_code))]
mod relay;
mod retry;
#[cfg(test)]
mod simulation;
mod terms;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, OptionFuture};
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

pub(crate) use budget::Budget;
pub(crate) use commons::Commons;
use commons::Place;
pub(crate) use crew::{Crew, Limits, Member, Mind};
use dispatcher::{Dispatcher, Effect, Report, Turn};
pub(crate) use estimate::Estimate;
pub(crate) use event::Event;
pub(crate) use executor::{Executor, LocalExecutor};
pub(crate) use expander::{Conclusion, Expander, Prepared, Verdict};
use host::Brakes;
pub(crate) use host::WorkerHost;
pub(crate) use pacing::{Gate, Hold, Pace};
#[cfg(feature = "temporal")]
pub(crate) use relay::Deed;
pub(crate) use terms::{CALL_RETRIES, CALL_TIMEOUT, LONG_TIMEOUT, Terms};

use crate::error::{Error, Result};
use crate::graph::{Ending, Failure, PauseReason, Progress, TaskId};
use crate::journal::{Command, OwnedRun, Run, now};
use crate::worker::{Assignment, Site, Work};

/// How long calls in flight get to finish once a run is told to stop. They are paid for either way.
pub(crate) const GRACE: Duration = Duration::from_secs(10);
/// How often progress is reported while nothing happens.
const TICK: Duration = Duration::from_millis(200);

/// How often the owner looks for other processes' commands.
const COMMAND_POLL: Duration = Duration::from_millis(100);

/// Everything that a run needs besides its journal and its pattern.
#[derive(Clone)]
pub(crate) struct Engine {
    pub crew: Arc<Crew>,
    pub limits: Limits,
    pub executor: Arc<dyn Executor>,
    /// Set if the limits hold for all of this engine's runs together.
    pub commons: Option<Arc<Commons>>,
    /// Whether [`Event::TaskEnded`] is sent, which takes a read for each task.
    pub tells_of_ends: bool,
    pub answering: Answering,
}

/// How a run's questions get their answers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Answering {
    /// Someone is there, so the run waits for them.
    Now,
    /// The run pauses when nothing else is left to do.
    Later,
    /// The suggestions are taken.
    Assumed,
}

impl Engine {
    /// An engine whose workers run in this process.
    pub fn local(crew: Crew, limits: Limits) -> Self {
        let crew = Arc::new(crew);
        Self {
            executor: Arc::new(LocalExecutor(Arc::clone(&crew))),
            crew,
            limits,
            commons: None,
            tells_of_ends: false,
            answering: Answering::Later,
        }
    }

    /// Runs until every task has settled, the run must pause, or `stop` is cancelled.
    /// Dropping the future ends the workers at once, and leaves the run as a crash would.
    pub async fn run(
        &self,
        run: Arc<OwnedRun>,
        expander: Arc<dyn Expander>,
        site: Site,
        stop: &CancellationToken,
        observe: &mut (dyn FnMut(Event) + Send),
    ) -> Result<Ending> {
        let (reports, inbox) = mpsc::unbounded_channel();
        let mut driver = Driver {
            engine: self,
            site: Arc::new(site),
            reports,
            inbox,
            stop: Some(stop),
            brakes: Brakes::default(),
            abort_at: None,
            waits_for_budget: false,
            next_place: None,
            observe,
        };
        let Brakes { halted, stopping, aborted, .. } = driver.brakes.clone();
        let _end_workers = [halted, stopping, aborted].map(CancellationToken::drop_guard);
        if run.is_shared() {
            tokio::spawn(relay_commands(Run::clone(&run), driver.reports.clone()));
        }
        let mut dispatcher = Dispatcher::new(run.id.clone(), self, expander);
        let mut reports = vec![Report::Begin];
        reports.extend(driver.stop.take_if(|stop| stop.is_cancelled()).map(|_| Report::Stop));
        loop {
            let run = Arc::clone(&run);
            let transaction = tokio::task::spawn_blocking(move || {
                let turn = run.write(|tx| dispatcher.turn(tx, reports));
                (dispatcher, turn)
            });
            let turn;
            (dispatcher, turn) = transaction.await.map_err(|cause| {
                Error::system(format!("the dispatcher crashed: {cause}")).with_hint(
                    "this is a bug in ganger; finished work is kept, and the same command continues it",
                )
            })?;
            let Turn { effects, progress, waits_for_budget, waits_for_place, wake_at, ending } = turn?;
            driver.waits_for_budget = waits_for_budget;
            driver.queue_for_place(waits_for_place);
            effects.into_iter().for_each(|effect| driver.perform(effect));
            driver.report_progress(progress);
            if let Some(ending) = ending {
                // It is empty by now, if it was ever made.
                _ = std::fs::remove_dir(&driver.site.scratch);
                return Ok(ending);
            }
            let wait =
                wake_at.map(|wake_at| Duration::from_millis((wake_at - now()).try_into().unwrap_or(0)));
            reports = driver.gather(wait.map(|wait| Instant::now() + wait), progress).await;
        }
    }
}

struct Driver<'a> {
    engine: &'a Engine,
    site: Arc<Site>,
    reports: mpsc::UnboundedSender<Report>,
    inbox: mpsc::UnboundedReceiver<Report>,
    /// Taken once it has been obeyed.
    stop: Option<&'a CancellationToken>,
    brakes: Brakes,
    abort_at: Option<Instant>,
    waits_for_budget: bool,
    /// Kept from turn to turn, so that the run keeps its position in the queue.
    next_place: Option<BoxFuture<'static, Option<Place>>>,
    observe: &'a mut (dyn FnMut(Event) + Send),
}

impl Driver<'_> {
    fn perform(&mut self, effect: Effect) {
        match effect {
            Effect::Start { slot, task, assignment, cursor } => {
                self.start_worker(slot, task, assignment, cursor)
            }
            Effect::Confirm(worker) => drop(worker.send(())),
            Effect::Disown(cursor) => self.engine.executor.disown(&cursor),
            // A worker that has gone no longer needs its answer.
            Effect::Admit(worker, ticket) => drop(worker.send(ticket)),
            Effect::Halt(reason) => {
                self.brakes.halted.cancel();
                if reason.is_none() {
                    self.brakes.stopping.cancel();
                }
                // With only the money gone, calls in flight are as sound as ever and worth waiting for.
                if !matches!(reason, Some(PauseReason::Budget | PauseReason::Quota)) {
                    self.abort_at.get_or_insert(Instant::now() + GRACE);
                }
            }
            Effect::Answer(worker, answer) => drop(worker.send(answer)),
            Effect::StopAgents => self.brakes.overspent.cancel(),
            Effect::Emit(event) => (self.observe)(event),
        }
    }

    fn start_worker(&self, slot: usize, task: TaskId, assignment: Assignment, cursor: Option<Value>) {
        let member = Arc::clone(self.engine.crew.member(assignment.seat));
        let has_processes = matches!(*assignment.work, Work::Run(_)) || member.delegate().is_some();
        let mut host = WorkerHost::new(
            slot,
            task,
            member,
            self.engine.commons.clone(),
            self.reports.clone(),
            self.brakes.clone(),
        );
        host.cursor = cursor;
        let (executor, site) = (Arc::clone(&self.engine.executor), Arc::clone(&self.site));
        let aborted = if has_processes { CancellationToken::new() } else { self.brakes.aborted.clone() };
        tokio::spawn(async move {
            let attempt = AssertUnwindSafe(executor.execute(assignment, &site, &host)).catch_unwind();
            let outcome = match aborted.run_until_cancelled(attempt).await {
                Some(Ok(outcome)) => outcome,
                Some(Err(panic)) => Err(Failure::crashed(&*panic)),
                None => Err(Failure::interrupted()),
            };
            host.finish(outcome);
        });
    }

    fn queue_for_place(&mut self, waits: bool) {
        let commons = self.engine.commons.as_ref().filter(|_| waits);
        self.next_place =
            commons.map(|commons| self.next_place.take().unwrap_or_else(|| commons.next_place()));
    }

    /// Waits for something to decide, then takes all that has piled up, to share one transaction.
    async fn gather(&mut self, wake_at: Option<Instant>, progress: Progress) -> Vec<Report> {
        let mut reports = Vec::new();
        loop {
            let stop = OptionFuture::from(self.stop.map(CancellationToken::cancelled));
            tokio::select! {
                biased;
                Some(()) = stop => {
                    self.stop = None;
                    return vec![Report::Stop];
                }
                Some(()) = sleep_until(self.abort_at), if !self.brakes.aborted.is_cancelled() => {
                    self.brakes.aborted.cancel();
                }
                Some(place) = OptionFuture::from(self.next_place.as_mut()) => {
                    self.next_place = None;
                    return Vec::from_iter(place.map(Report::Place));
                }
                _ = self.inbox.recv_many(&mut reports, usize::MAX) => return reports,
                Some(()) = sleep_until(wake_at) => return reports,
                () = tokio::time::sleep(TICK) => self.report_progress(progress),
            }
        }
    }

    fn report_progress(&mut self, progress: Progress) {
        let hold = self.engine.crew.members().find_map(|member| member.gate.hold());
        let hold = self.engine.executor.hold().or(hold).or(self.waits_for_budget.then_some(Hold::Budget));
        (self.observe)(Event::Progress { progress, hold });
    }
}

/// Returns once another process has sent the run this command, or with none any command.
pub(crate) async fn command_arrives(run: &Run, command: Option<Command>) {
    loop {
        tokio::time::sleep(COMMAND_POLL).await;
        let run = run.clone();
        // If the store has failed, the next turn says so.
        if matches!(
            tokio::task::spawn_blocking(move || run.has_been_sent(command.as_ref())).await,
            Ok(Ok(true))
        ) {
            return;
        }
    }
}

async fn relay_commands(run: Run, reports: mpsc::UnboundedSender<Report>) {
    loop {
        tokio::select! {
            () = reports.closed() => return,
            () = command_arrives(&run, None) => drop(reports.send(Report::Commands)),
        }
    }
}

/// `None` at once if there is no deadline, which switches its branch of a `select!` off.
async fn sleep_until(deadline: Option<Instant>) -> Option<()> {
    // A timer takes a whole tick of the clock even when it is already due.
    if deadline? > Instant::now() {
        tokio::time::sleep_until(deadline?).await;
    }
    Some(())
}

#[cfg(test)]
mod tests;
