//! Where an attempt runs.

use std::sync::Arc;

use async_trait::async_trait;

use super::Crew;
use crate::graph::Outcome;
use crate::tool::Toolbox;
use crate::worker::{self, Assignment, Host, Work};

/// Runs one attempt. Dropping the future ends it.
#[async_trait]
pub(crate) trait Executor: Send + Sync {
    async fn execute(&self, assignment: Assignment, tools: &Toolbox, host: &dyn Host) -> Outcome;
}

/// Runs attempts in this process.
pub(crate) struct LocalExecutor(pub Arc<Crew>);

#[async_trait]
impl Executor for LocalExecutor {
    async fn execute(&self, assignment: Assignment, tools: &Toolbox, host: &dyn Host) -> Outcome {
        if let Work::Invoke(invocation) = &*assignment.work {
            return self.0.functions.invoke(invocation, assignment.timeout).await;
        }
        let member = self.0.member(assignment.seat);
        worker::work(assignment, &*member.model, tools, host).await
    }
}
