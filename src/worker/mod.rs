//! Doing one attempt at one task. A worker sees the engine only through its [`Host`].

mod conversation;
mod work;

use std::time::Duration;

use async_trait::async_trait;
use tokio::time::Instant;

use conversation::{Conversation, Next};
pub(crate) use work::{Ask, Assignment, Sampling, Seat, Step, Work};

use crate::graph::{Failure, FailureKind, Outcome};
use crate::model::{Model, Reply, Request};

/// A worker's leave to make one call.
#[derive(Debug)]
pub(crate) struct Ticket(pub i64);

/// All that a worker sees of the engine.
#[async_trait]
pub(crate) trait Host: Send + Sync {
    /// Waits until the provider's pace and the budget allow the call, and it is in the journal along with
    /// everything committed before it.
    async fn admit(&self, request: &Request) -> Result<Ticket, Failure>;

    /// Records how an admitted call ended.
    fn commit(&self, ticket: Ticket, outcome: &Result<Reply, Failure>);
}

/// Carries an assignment on from its history until it has an answer or fails.
pub(crate) async fn work(assignment: Assignment, model: &dyn Model, host: &dyn Host) -> Outcome {
    let Work::Ask(ask) = &*assignment.work;
    let mut conversation = Conversation::new(ask, &assignment, model.profile().context_tokens);
    assignment.history.into_iter().for_each(|step| conversation.accept(step));
    let mut clock = Clock { limit: assignment.timeout, used: Duration::ZERO };
    loop {
        match conversation.next() {
            Next::End(outcome) => return outcome,
            Next::Call(request) => match call(request, model, host, &mut clock).await {
                Ok(reply) => conversation.accept(Step::Reply(reply)),
                Err(failure) => return Err(conversation.explain(failure)),
            },
        }
    }
}

async fn call(
    request: &Request,
    model: &dyn Model,
    host: &dyn Host,
    clock: &mut Clock,
) -> Result<Reply, Failure> {
    loop {
        let ticket = host.admit(request).await?;
        let outcome = clock.time(model.complete(request)).await;
        host.commit(ticket, &outcome);
        // Neither is this task's fault. `admit` paces the next try, and gives up on the provider in the end.
        if !matches!(&outcome, Err(Failure { kind: FailureKind::Pressure | FailureKind::Unreachable, .. })) {
            return outcome;
        }
    }
}

/// An attempt's time-out. It runs only while work is being done, not while a call waits for its turn.
struct Clock {
    limit: Duration,
    used: Duration,
}

impl Clock {
    async fn time(&mut self, call: impl Future<Output = Result<Reply, Failure>>) -> Result<Reply, Failure> {
        let started = Instant::now();
        let Ok(outcome) = tokio::time::timeout(self.limit.saturating_sub(self.used), call).await else {
            let limit = humantime::format_duration(self.limit);
            let message = format!("timed out after {limit}; --task-timeout allows longer");
            return Err(Failure::new(FailureKind::Passing, message).unconfirmed());
        };
        if outcome.is_ok() {
            self.used += started.elapsed();
        }
        outcome
    }
}
