//! Where an attempt runs.

use std::sync::Arc;

use async_trait::async_trait;

use super::Crew;
use crate::graph::Outcome;
use crate::worker::{self, Assignment, Host, Site, Work};

/// Runs one attempt. Dropping the future ends it.
#[async_trait]
pub(crate) trait Executor: Send + Sync {
    async fn execute(&self, assignment: Assignment, site: &Site, host: &dyn Host) -> Outcome;
}

/// Runs attempts in this process.
pub(crate) struct LocalExecutor(pub Arc<Crew>);

#[async_trait]
impl Executor for LocalExecutor {
    async fn execute(&self, assignment: Assignment, site: &Site, host: &dyn Host) -> Outcome {
        match &*Arc::clone(&assignment.work) {
            Work::Invoke(invocation) => self.0.functions.invoke(invocation, assignment.timeout).await,
            Work::Run(script) => script.run(&assignment, site, host).await,
            Work::Ask(_) => {
                let member = self.0.member(assignment.seat);
                worker::work(assignment, &*member.model, &site.tools, host).await
            }
        }
    }
}
