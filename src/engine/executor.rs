//! Where an attempt runs.

use std::sync::Arc;

use async_trait::async_trait;

use super::{Crew, Mind};
use crate::graph::{Failure, FailureKind, Outcome};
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
            Work::Ask(ask) => match &self.0.member(assignment.seat).mind {
                Mind::Model(model) => worker::work(assignment, &**model, &site.tools, host).await,
                Mind::Agent(delegate) => delegate.work(ask, &assignment, site, host).await,
                Mind::Idle => Err(Failure::new(FailureKind::Provider, "no model was named for this work")),
            },
        }
    }
}
