//! Admitting model calls within the budget, admitting tool calls, and recording how they ended.

use serde_json::json;
use tokio::sync::oneshot;

use super::{Dispatcher, Effect, Slots};
use crate::engine::Event;
use crate::error::Result;
use crate::graph::{Amount, Failure, FailureKind, Pause, PauseReason, Timestamp};
use crate::journal::{Charge, Reservation, RunTx, StepId};
use crate::model::{Reply, ToolCall, ToolResult};
use crate::worker::Step;

/// In milliseconds. The wait has a limit, since the run that holds the reservation may have died.
const BUDGET_POLL: Timestamp = 50;
const LONGEST_BUDGET_WAIT: Timestamp = 10 * 60 * 1000;

impl Dispatcher {
    /// Returns when to try again if a call is waiting for other runs' calls, since nothing reports when those end.
    pub(super) fn admit_calls(&mut self, tx: &RunTx<'_>) -> Result<Option<Timestamp>> {
        if self.waiting_calls.is_empty() {
            return Ok(None);
        }
        self.refresh_balances(tx)?;
        while self.halt.is_none()
            && let Some(call) = self.waiting_calls.pop_front()
        {
            if let Some(message) = self.shortfall(call.reservation) {
                // Calls in flight will release what they do not use, which may be enough.
                if self.reserved().tokens > 0 {
                    self.waiting_calls.push_front(call);
                    return Ok(None);
                }
                let since = *self.budget_wait_since.get_or_insert(tx.now);
                let may_fit_later =
                    self.balances.iter().all(|balance| balance.may_fit_later(call.reservation));
                if may_fit_later && tx.now - since < LONGEST_BUDGET_WAIT {
                    self.waiting_calls.push_front(call);
                    return Ok(Some(tx.now + BUDGET_POLL));
                }
                self.halt(Some(Pause { reason: PauseReason::Budget, message }));
            } else if let Some(worker) = self.slots.get(call.slot) {
                self.budget_wait_since = None;
                let Some(request) = &call.request else {
                    self.effects.push(Effect::Admit(call.admit, StepId(0)));
                    continue;
                };
                let step = tx.start_call(worker.attempt, request, call.reservation, &mut self.frames)?;
                worker.call_in_flight = Some(call.reservation);
                self.reserve(call.reservation);
                self.effects.push(Effect::Admit(call.admit, step));
            }
        }
        // Calls are left only if the run has halted. Their workers learn that when they return to the gate.
        self.waiting_calls.clear();
        Ok(None)
    }

    /// What the run's calls have reserved, in flight and in batches.
    fn reserved(&self) -> Amount {
        self.slots.reserved() + self.batches.reserved
    }

    pub(super) fn refresh_balances(&mut self, tx: &RunTx<'_>) -> Result<()> {
        let reserved = self.reserved();
        self.balances.iter_mut().try_for_each(|balance| balance.refresh(tx, reserved))
    }

    pub(super) fn reserve(&mut self, call: Reservation) {
        for balance in &mut self.balances {
            balance.reserved = balance.reserved + call.amount();
        }
    }

    pub(super) fn shortfall(&self, call: Reservation) -> Option<String> {
        self.balances.iter().find_map(|balance| balance.shortfall(call))
    }

    /// Pauses a nested run that has grown past what the runs above it allow.
    pub(super) fn admit_tasks(&mut self, tx: &RunTx<'_>) -> Result<()> {
        if !self.is_nested {
            return Ok(());
        }
        let tasks = tx.progress()?.tasks.total;
        if std::mem::replace(&mut self.allowed_tasks, tasks) < tasks
            && let Some(message) = tx.excess_of_tasks()?
        {
            self.halt(Some(Pause { reason: PauseReason::Budget, message }));
        }
        Ok(())
    }

    pub(super) fn admit_tool(
        &mut self,
        tx: &RunTx<'_>,
        slot: usize,
        call: &ToolCall,
        if_interrupted: Option<ToolResult>,
        admit: oneshot::Sender<StepId>,
    ) -> Result<()> {
        let Some(worker) = self.slots.get(slot).filter(|worker| self.halt.is_none() && worker.stop.is_none())
        else {
            return Ok(());
        };
        worker.has_used_tools = true;
        let step = tx.start_tool(worker.attempt, call, if_interrupted.map(Step::Tool))?;
        let (worker, task) = (Slots::name(slot), worker.task.name.clone());
        self.emit(Event::ToolCalled { worker, task, call: call.clone() });
        self.effects.push(Effect::Admit(admit, step));
        Ok(())
    }

    pub(super) fn record_call(
        &mut self,
        tx: &RunTx<'_>,
        slot: usize,
        step: StepId,
        outcome: Result<Reply, Failure>,
        charge: Charge,
    ) -> Result<()> {
        if let Some(worker) = self.slots.get(slot) {
            worker.call_in_flight = None;
        }
        self.batches.shortfall = None;
        if outcome.is_ok() {
            self.batches.note_served(slot);
        }
        // Calls that wait for the budget passed the gate before this rate limit, so they must pass it again.
        if outcome.as_ref().is_err_and(|failure| failure.kind == FailureKind::Pressure) {
            self.waiting_calls.clear();
        }
        match outcome {
            // The ledger has the rest.
            Ok(reply) if reply.is_text_alone() => {
                tx.end_call(step, Ok(&json!({"reply": {"text": reply.text}})), charge)
            }
            outcome => tx.end_call(step, outcome.map(Step::Reply).as_ref(), charge),
        }
    }
}
