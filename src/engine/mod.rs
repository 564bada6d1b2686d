//! Runs a task graph to its end.
//!
//! The [`dispatcher`] decides, one transaction at a time, and the [`driver`] carries out what it has decided.

mod budget;
mod courier;
mod dispatcher;
mod driver;
mod estimate;
mod event;
mod executor;
mod expander;
mod host;
mod pacing;
mod registry;
#[cfg_attr(not(feature = "temporal"), expect(dead_code))]
mod relay;
mod retry;
mod retry_policy;
mod shared_limits;
#[cfg(test)]
mod simulation;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

pub(crate) use budget::Budget;
use dispatcher::{Dispatcher, Report};
use driver::Driver;
pub(crate) use estimate::{Estimate, PACKED_RECORDS};
pub(crate) use event::Event;
pub(crate) use executor::{Executor, LocalExecutor};
pub(crate) use expander::{Conclusion, Context, Expander, Prepared, Verdict};
pub(crate) use host::WorkerHost;
pub(crate) use pacing::{Gate, Hold, Pace};
pub(crate) use registry::{Backend, Limits, Member, ModelRegistry, RouteKey};
#[cfg(feature = "temporal")]
pub(crate) use relay::RemoteEvent;
pub(crate) use retry_policy::RetryPolicy;
#[cfg(feature = "cli")]
pub(crate) use retry_policy::{CALL_RETRIES, CALL_TIMEOUT, LONG_TIMEOUT};
pub(crate) use shared_limits::SharedLimits;

use crate::error::{Error, Result};
use crate::graph::{Ending, TaskId};
use crate::journal::{Command, OwnedRun, Run, RunTx};
use crate::worker::WorkerEnv;

/// How long calls in flight get to finish once a run is told to stop. They are paid for either way.
pub(crate) const GRACE: Duration = Duration::from_secs(10);
/// How often the owner looks for other processes' commands.
const COMMAND_POLL: Duration = Duration::from_millis(100);

/// Everything that a run needs besides its journal and its pattern.
#[derive(Clone)]
pub(crate) struct Engine {
    pub registry: Arc<ModelRegistry>,
    pub limits: Limits,
    pub executor: Arc<dyn Executor>,
    /// Set if the limits hold for all of this engine's runs together.
    pub shared_limits: Option<Arc<SharedLimits>>,
    /// Whether [`Event::TaskEnded`] is sent, which takes a read for each task.
    pub emits_task_ended: bool,
    pub answering: Answering,
    /// Calls that can wait go through the batch API of the workers' model.
    pub uses_batch_api: bool,
    pub assignees: Option<Arc<dyn Assignees>>,
}

/// Opens the models and agent CLIs that tasks are given to once a run has begun.
pub(crate) trait Assignees: Send + Sync {
    /// The one that this task was reassigned to, if it was.
    fn open(&self, tx: &RunTx<'_>, task: TaskId) -> Result<Option<Arc<Member>>>;
}

/// How a run's questions get their answers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Answering {
    /// A user is present, so the run waits for answers.
    Now,
    /// The run pauses when nothing else is left to do.
    Later,
    /// The suggested answers are used.
    Assumed,
}

impl Engine {
    /// An engine whose workers run in this process.
    pub fn local(registry: ModelRegistry, limits: Limits) -> Self {
        let registry = Arc::new(registry);
        Self {
            executor: Arc::new(LocalExecutor(Arc::clone(&registry))),
            registry,
            limits,
            shared_limits: None,
            emits_task_ended: false,
            answering: Answering::Later,
            uses_batch_api: false,
            assignees: None,
        }
    }

    /// Runs until every task has settled, the run must pause, or `stop` is cancelled.
    /// Dropping the future ends the workers at once, and leaves the run as a crash would.
    pub async fn run(
        &self,
        run: Arc<OwnedRun>,
        expander: Arc<dyn Expander>,
        env: WorkerEnv,
        stop: &CancellationToken,
        observe: &mut (dyn FnMut(Event) + Send),
    ) -> Result<Ending> {
        let mut driver = Driver::new(self, Run::clone(&run), env, stop, observe);
        tokio::spawn(relay_commands(Run::clone(&run), driver.reports.clone()));
        let mut dispatcher = Dispatcher::new(run.id.clone(), self, expander);
        let mut reports = driver.first_reports();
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
            reports = match driver.follow(turn?).await {
                ControlFlow::Continue(reports) => reports,
                ControlFlow::Break(ending) => return Ok(ending),
            };
        }
    }
}

/// Returns once another process has sent the run this command. `None` matches any command.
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

#[cfg(test)]
mod tests;
