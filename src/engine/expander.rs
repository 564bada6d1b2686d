//! How a pattern gives meaning to a run's tasks and grows its graph.

use serde_json::Value;

use super::{Member, ModelRegistry, RetryPolicy};
use crate::error::Result;
use crate::graph::{Outcome, Pause, Question, Settlement, Task};
use crate::journal::RunTx;
use crate::worker::Work;

/// The task that a pattern is asked about, with what it may consult.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub tx: &'a RunTx<'a>,
    pub registry: &'a ModelRegistry,
    pub task: &'a Task,
}

impl<'a> Context<'a> {
    pub fn new(tx: &'a RunTx<'a>, registry: &'a ModelRegistry, task: &'a Task) -> Self {
        Self { tx, registry, task }
    }

    /// The first model for workers in the task's role.
    pub fn worker(self) -> &'a Member {
        self.registry.worker_for(&self.task.role)
    }

    pub fn render(self, template: &str, values: &Value) -> Result<String> {
        self.registry.prompts.render(template, values)
    }
}

/// A pattern, as the engine sees it. Each method runs inside the dispatcher's transaction and depends only
/// on the journal and the model registry, so a run that is continued grows as it would have. None calls a model.
pub(crate) trait Expander: Send + Sync {
    /// Says what a ready task is to do.
    fn prepare(&self, cx: Context<'_>) -> Result<Prepared>;

    /// The task's own timeout and retries, which override the run's.
    fn retry_policy(&self, _task: &Task) -> RetryPolicy {
        RetryPolicy::default()
    }

    /// Whether the task's calls may wait for a provider's batch. Each step of a chain would take a day.
    fn can_wait(&self, _task: &Task) -> bool {
        false
    }

    /// Checks an attempt's outcome before it is accepted, and adds the tasks that follow from it.
    fn review(&self, _: Context<'_>, _: &Work, _: &Outcome) -> Result<Verdict> {
        Ok(Verdict::Accept)
    }

    /// Produces the run's result, once every task has settled.
    fn conclude(&self, tx: &RunTx<'_>) -> Result<Conclusion>;
}

pub(crate) enum Prepared {
    Work(Work),
    /// Its outcome is known without a worker.
    Settled(Settlement),
    /// The task or its needs have changed. Prepare it again when it is ready.
    Expanded,
    /// It is not to start yet, nor is any after it. The run stops once its workers have ended.
    Held,
    /// The same, and the run pauses for this reason.
    Paused(Pause),
    /// It waits for the user. Prepare it again once this is answered.
    Asking(Question),
}

pub(crate) enum Verdict {
    Accept,
    /// The answer goes back to a worker with these faults.
    Revise(String),
    /// The answer cannot be used, and asking again would not help. The task fails for this reason.
    Rejected(String),
    /// Something has been learnt that changes the work. Prepare the task again.
    Redo,
}

pub(crate) struct Conclusion {
    pub result: Option<Value>,
    /// Whether the user gets anything of use, which makes a run with failures partial rather than failed.
    pub is_useful: bool,
    /// Whether the result falls short although every task may have succeeded.
    pub has_gaps: bool,
    /// How many tasks were skipped for having nothing to do, which is no shortfall.
    pub needless_tasks: u64,
}

impl Conclusion {
    pub fn new(result: Option<Value>, is_useful: bool) -> Self {
        Self { result, is_useful, has_gaps: false, needless_tasks: 0 }
    }
}
