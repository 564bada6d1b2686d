//! The engine's side of one worker. A call passes the rate limiter first, and then the dispatcher.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::dispatcher::{BatchableCall, PendingCall, Report};
use super::pacing::CallPermit;
use super::shared_limits::{SharedLimits, SharedReservation};
use super::{Member, budget};
use crate::agent::AgentEvent;
use crate::graph::{Failure, FailureKind, Money, Outcome, Question, TaskId};
use crate::journal::{Charge, Reservation, StepId};
use crate::model::{Reply, Request, ToolCall, ToolResult, tokens};
use crate::worker::{Activity, Host, Ticket};

/// What a batch and a provider's format add around a request.
const BATCH_FRAMING_BYTES: usize = 300;

/// How the engine stops its workers.
#[derive(Clone, Default)]
pub(super) struct CancelTokens {
    /// No further call may start.
    pub halted: CancellationToken,
    /// The user wants the run to stop, so processes are ended. When a run only pauses, they may finish.
    pub stopping: CancellationToken,
    /// Agent CLIs are ended, since they have spent the budget.
    pub overspent: CancellationToken,
    /// Calls in flight are dropped.
    pub aborted: CancellationToken,
}

impl CancelTokens {
    /// Tokens for one worker, which can be cancelled without the others'.
    pub fn for_worker(&self) -> Self {
        Self {
            halted: self.halted.child_token(),
            stopping: self.stopping.child_token(),
            overspent: self.overspent.clone(),
            aborted: self.aborted.child_token(),
        }
    }
}

pub(crate) struct WorkerHost {
    pub(super) slot: usize,
    pub(super) task: TaskId,
    pub member: Arc<Member>,
    pub(super) shared_limits: Option<Arc<SharedLimits>>,
    pub(super) reports: mpsc::UnboundedSender<Report>,
    pub(super) cancel_tokens: CancelTokens,
    /// Where an earlier owner of the run left this attempt, if it did.
    #[cfg_attr(not(feature = "temporal"), expect(dead_code))]
    pub cursor: Option<Value>,
    /// The dispatcher may put its calls into a batch.
    pub(super) may_batch: bool,
    /// Held for the call in flight.
    pub(super) in_flight: Mutex<Option<(CallPermit, Option<SharedReservation>)>>,
}

impl WorkerHost {
    pub(super) fn finish(self, outcome: Outcome) {
        self.report(Report::Finished { slot: self.slot, outcome });
    }

    pub(super) fn report(&self, report: Report) {
        // If the dispatcher has gone, so has the run, and this worker is about to be dropped.
        let _ = self.reports.send(report);
    }

    /// Reserves the call's worst case in the budget that the run shares with others, if there is one.
    async fn reserve_shared(&self, reservation: Reservation) -> Result<Option<SharedReservation>, Failure> {
        let Some(shared_limits) = &self.shared_limits else { return Ok(None) };
        self.cancel_tokens
            .halted
            .run_until_cancelled(shared_limits.reserve(reservation))
            .await
            .ok_or_else(Failure::interrupted)?
            .map(Some)
    }

    /// Fails unless the call is to be an ordinary one.
    async fn offer_to_batch(
        &self,
        request: &Request,
        json: &str,
        at_full_price: Reservation,
    ) -> Result<(), Failure> {
        let (go_ahead, decision) = oneshot::channel();
        let pictures: usize = request.all_pictures().map(|picture| picture.bytes().len() * 4 / 3).sum();
        self.report(Report::Batchable(BatchableCall {
            slot: self.slot,
            request: json.into(),
            bytes: json.len() + pictures + BATCH_FRAMING_BYTES,
            reservation: Reservation { cost: at_full_price.cost.map(budget::half), ..at_full_price },
            go_ahead,
        }));
        decision.await.map_err(|_| Failure::interrupted())
    }

    /// Waits for the rate limiter, and then for the dispatcher.
    async fn pass_gate(
        &self,
        request: Option<String>,
        likely_tokens: u64,
        reservation: Reservation,
        cache_write: Option<DropGuard>,
    ) -> Result<StepId, Failure> {
        let shared = self.reserve_shared(reservation).await?;
        loop {
            let permit =
                self.cancel_tokens.halted.run_until_cancelled(self.member.gate.enter(likely_tokens)).await;
            let permit = permit.ok_or_else(Failure::interrupted)??;
            let (admit, admission) = oneshot::channel();
            self.report(Report::Call(PendingCall {
                slot: self.slot,
                request: request.clone(),
                reservation,
                admit,
            }));
            // The dispatcher sends a call back to the gate by dropping it.
            if let Ok(step) = admission.await {
                self.swap_permit(Some((
                    permit.holding(cache_write),
                    shared.map(|shared| shared.with_charge(Charge::Unconfirmed)),
                )));
                return Ok(step);
            }
        }
    }

    /// `cost` is used if the model's price is not known here.
    pub(super) fn called(
        &self,
        ticket: Ticket,
        outcome: Result<Reply, Failure>,
        cost: Option<Money>,
    ) -> Report {
        let mut charge = budget::charge(&outcome, self.member.price.as_ref());
        if let Charge::Confirmed(_, known @ None) = &mut charge {
            *known = cost;
        }
        self.learn_cost(&outcome);
        if let Some((permit, shared)) = self.swap_permit(None) {
            permit.finish(self.task, outcome.as_ref().map(|reply| (reply.usage, reply.headroom)));
            drop(shared.map(|shared| shared.with_charge(charge)));
        }
        Report::Called { slot: self.slot, step: StepId(ticket.0), outcome, charge }
    }

    /// If the provider reports more than the price allows, later calls reserve that much.
    fn learn_cost(&self, outcome: &Result<Reply, Failure>) {
        if let (Ok(Reply { cost: Some(cost), usage: Some(usage), .. }), Some(price)) =
            (outcome, &self.member.price)
            && *cost > price.worst_case(usage.input, usage.output, true)
        {
            let profile = self.member.profile();
            profile.limits.unforeseen_cost.fetch_max(cost.0, Ordering::Relaxed);
            profile
                .notes
                .add(format!("{} reports higher costs than its price gives, and those count", profile.name));
        }
    }

    pub(super) fn tracked(&self, mut activity: Activity) -> Report {
        if let Activity::Saw(AgentEvent::Spent(spent)) = &mut activity {
            spent.cost = self.member.cost_of(spent);
        }
        Report::Activity { slot: self.slot, activity }
    }

    fn swap_permit(
        &self,
        permit: Option<(CallPermit, Option<SharedReservation>)>,
    ) -> Option<(CallPermit, Option<SharedReservation>)> {
        std::mem::replace(&mut self.in_flight.lock().unwrap_or_else(PoisonError::into_inner), permit)
    }
}

#[async_trait]
impl Host for WorkerHost {
    async fn admit(&self, request: &Request) -> Result<Ticket, Failure> {
        let json = serde_json::to_string(&request.without_picture_bytes())
            .map_err(|cause| Failure::new(FailureKind::Refused, cause.to_string()))?;
        let picture_tokens = self.member.profile().picture_tokens(request.all_pictures());
        let likely_tokens =
            tokens::estimate(json.len()) + picture_tokens + u64::from(request.max_tokens.unwrap_or(0));
        let mut reservation = budget::worst_case(request, picture_tokens, self.member.price.as_ref());
        let unforeseen = Money(self.member.profile().limits.unforeseen_cost.load(Ordering::Relaxed));
        reservation.cost = reservation.cost.map(|cost| cost.max(unforeseen));
        if self.may_batch {
            self.offer_to_batch(request, &json, reservation).await?;
        }
        let cache_write = match self.member.profile().charges_for_caching && request.shares_enough_to_cache()
        {
            true => {
                let turn = self.member.gate.cache_writes.turn((&request.system, request.shared_start()));
                self.cancel_tokens.halted.run_until_cancelled(turn).await.ok_or_else(Failure::interrupted)?
            }
            false => None,
        };
        self.pass_gate(Some(json), likely_tokens, reservation, cache_write).await.map(|step| Ticket(step.0))
    }

    fn commit(&self, ticket: Ticket, outcome: &Result<Reply, Failure>) {
        self.report(self.called(ticket, outcome.clone(), None));
    }

    async fn admit_tool(
        &self,
        call: &ToolCall,
        if_interrupted: Option<ToolResult>,
    ) -> Result<Ticket, Failure> {
        let (admit, admission) = oneshot::channel();
        self.report(Report::UseTool { slot: self.slot, call: call.clone(), if_interrupted, admit });
        admission.await.map(|step| Ticket(step.0)).map_err(|_| Failure::interrupted())
    }

    fn commit_tool(&self, ticket: Ticket, result: &ToolResult) {
        self.report(Report::UsedTool { step: StepId(ticket.0), result: result.clone() });
    }

    async fn ask(&self, question: Question) -> Result<String, Failure> {
        let (reply, answer) = oneshot::channel();
        self.report(Report::Ask { slot: self.slot, question, reply });
        answer.await.map_err(|_| Failure::awaits_answer())
    }

    async fn stopping(&self) {
        self.cancel_tokens.stopping.cancelled().await;
    }

    async fn admit_agent(&self) -> Result<(), Failure> {
        // The smallest possible reservation, which fits any budget that is not used up.
        self.pass_gate(None, 0, Reservation { tokens: 1, cost: Some(Money(1)) }, None).await.map(drop)
    }

    fn track(&self, activity: Activity) {
        self.report(self.tracked(activity));
    }

    fn release_agent(&self, failure: Option<&Failure>) {
        if let Some((permit, _)) = self.swap_permit(None) {
            permit.finish(self.task, failure.map_or(Ok(Default::default()), Err));
        }
    }

    async fn overspent(&self) {
        self.cancel_tokens.overspent.cancelled().await;
    }
}
