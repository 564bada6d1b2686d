//! Where an attempt runs.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

use super::{Backend, Hold, ModelRegistry, WorkerHost};
use crate::graph::{Failure, FailureKind, Outcome};
use crate::worker::{self, Answerer, Assignment, Host, Work, WorkerEnv};

#[async_trait]
pub(crate) trait Executor: Send + Sync {
    /// Runs one attempt. Dropping the future ends it, or leaves it to itself if it is on another machine.
    async fn execute(&self, assignment: Assignment, env: &WorkerEnv, host: &WorkerHost) -> Outcome;

    /// Why attempts are stalled, if the executor itself is the cause.
    fn hold(&self) -> Option<Hold> {
        None
    }

    /// Whether it can follow an attempt that an earlier owner of the run left with this cursor.
    fn can_resume(&self, _cursor: &Value) -> bool {
        false
    }

    /// Cancels such an attempt if it can, since its result will be ignored.
    fn cancel(&self, _cursor: &Value) {}
}

/// Runs attempts in this process.
pub(crate) struct LocalExecutor(pub Arc<ModelRegistry>);

#[async_trait]
impl Executor for LocalExecutor {
    async fn execute(&self, assignment: Assignment, env: &WorkerEnv, host: &WorkerHost) -> Outcome {
        match &*Arc::clone(&assignment.work) {
            Work::Invoke(invocation) => self.0.functions.invoke(invocation, assignment.timeout).await,
            _ => host.member.backend.work_on(assignment, env, host).await,
        }
    }
}

impl Backend {
    /// Does any work except a program's own function. The large futures are boxed, so that thousands of plain
    /// calls do not each allocate room for them.
    pub async fn work_on(&self, assignment: Assignment, env: &WorkerEnv, host: &dyn Host) -> Outcome {
        match &*Arc::clone(&assignment.work) {
            Work::Run(script) => Box::pin(script.run(&assignment, env, host)).await,
            Work::Change(change) => Box::pin(change.make(&assignment, self, env, host)).await,
            Work::Ask(_) | Work::Invoke(_) => self.answer(assignment, env, host).await,
        }
    }
}

#[async_trait]
impl Answerer for Backend {
    fn has_own_tools(&self) -> bool {
        matches!(self, Self::Agent(_))
    }

    async fn answer(&self, assignment: Assignment, env: &WorkerEnv, host: &dyn Host) -> Outcome {
        match (self, Arc::clone(&assignment.work).ask()) {
            (_, Some(ask)) if !ask.pictures.is_empty() && self.profile().picture_cost.is_none() => {
                Err(Failure::blind(&self.profile().name))
            }
            (Self::Model(model), _) => worker::work(assignment, &**model, env, host).await,
            (Self::Agent(delegate), Some(ask)) => Box::pin(delegate.work(ask, &assignment, env, host)).await,
            _ => Err(Failure::new(FailureKind::Provider, "no model was named for this work")),
        }
    }
}
