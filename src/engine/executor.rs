//! Where an attempt runs.

use std::sync::Arc;

use async_trait::async_trait;

use super::{Crew, Mind};
use crate::graph::{Failure, FailureKind, Outcome};
use crate::worker::{self, Answerer, Assignment, Host, Site, Work};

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
            Work::Ask(_) => self.0.member(assignment.seat).mind.answer(assignment, site, host).await,
            Work::Change(change) => {
                change.make(&assignment, &self.0.member(assignment.seat).mind, site, host).await
            }
        }
    }
}

#[async_trait]
impl Answerer for Mind {
    fn has_own_tools(&self) -> bool {
        matches!(self, Self::Agent(_))
    }

    async fn answer(&self, assignment: Assignment, site: &Site, host: &dyn Host) -> Outcome {
        match (self, Arc::clone(&assignment.work).ask()) {
            (Self::Model(model), _) => worker::work(assignment, &**model, &site.tools, host).await,
            (Self::Agent(delegate), Some(ask)) => delegate.work(ask, &assignment, site, host).await,
            _ => Err(Failure::new(FailureKind::Provider, "no model was named for this work")),
        }
    }
}
