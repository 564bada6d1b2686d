//! The engine's side of one worker: pacing first, then a word with the dispatcher.

use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::dispatcher::{Call, Report};
use super::pacing::Pass;
use super::{Member, budget};
use crate::graph::{Failure, FailureKind, Outcome, TaskId};
use crate::journal::StepId;
use crate::model::{Reply, Request, estimate_tokens};
use crate::worker::{Host, Ticket};

pub(super) struct WorkerHost {
    slot: usize,
    task: TaskId,
    member: Arc<Member>,
    reports: mpsc::UnboundedSender<Report>,
    halted: CancellationToken,
    /// Held for the call in flight.
    pass: Mutex<Option<Pass>>,
}

impl WorkerHost {
    pub fn new(
        slot: usize,
        task: TaskId,
        member: Arc<Member>,
        reports: mpsc::UnboundedSender<Report>,
        halted: CancellationToken,
    ) -> Self {
        Self { slot, task, member, reports, halted, pass: Mutex::new(None) }
    }

    pub fn finish(self, outcome: Outcome) {
        self.report(Report::Finished { slot: self.slot, outcome });
    }

    fn report(&self, report: Report) {
        // If the dispatcher has gone, so has the run, and this worker is about to be dropped.
        let _ = self.reports.send(report);
    }

    fn swap_pass(&self, pass: Option<Pass>) -> Option<Pass> {
        std::mem::replace(&mut self.pass.lock().unwrap_or_else(PoisonError::into_inner), pass)
    }
}

#[async_trait]
impl Host for WorkerHost {
    async fn admit(&self, request: &Request) -> Result<Ticket, Failure> {
        let json = serde_json::to_string(request)
            .map_err(|cause| Failure::new(FailureKind::Refused, cause.to_string()))?;
        let likely_tokens = estimate_tokens(json.len()) + u64::from(request.max_tokens.unwrap_or(0));
        let reservation = budget::worst_case(request, self.member.price.as_ref());
        loop {
            let pass = self.halted.run_until_cancelled(self.member.gate.enter(likely_tokens)).await;
            let pass = pass.ok_or_else(interrupted)??;
            let (admit, admission) = oneshot::channel();
            self.report(Report::Call(Call { slot: self.slot, request: json.clone(), reservation, admit }));
            // The dispatcher sends a call back to the gate by dropping it.
            if let Ok(step) = admission.await {
                self.swap_pass(Some(pass));
                return Ok(Ticket(step.0));
            }
        }
    }

    fn commit(&self, ticket: Ticket, outcome: &Result<Reply, Failure>) {
        if let Some(pass) = self.swap_pass(None) {
            pass.leave(self.task, outcome);
        }
        let charge = budget::charge(outcome, self.member.price.as_ref());
        self.report(Report::Called {
            slot: self.slot,
            step: StepId(ticket.0),
            outcome: outcome.clone(),
            charge,
        });
    }
}

pub(super) fn interrupted() -> Failure {
    Failure::new(FailureKind::Interrupted, "the run was stopped")
}
