//! Recording what an agent CLI does, as it does it.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Dispatcher, Effect};
use crate::agent::{AgentEvent, UsageReport};
use crate::engine::Event;
use crate::error::Result;
use crate::graph::{Amount, Failure, FailureKind, Money, Pause, PauseReason, Timestamp};
use crate::journal::{Reservation, RunTx, StepId};
use crate::model::ToolCall;
use crate::worker::{Activity, Step};

const WATCH_MILLISECONDS: Timestamp = 500;

/// The steps that an agent CLI has started and not yet ended.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct OpenSteps {
    phase: Option<StepId>,
    has_worked: bool,
    tools: HashMap<String, (StepId, ToolCall)>,
}

impl Dispatcher {
    pub(super) fn track(&mut self, tx: &RunTx<'_>, slot: usize, activity: Activity) -> Result<()> {
        let Some(worker) = self.slots.get(slot) else { return Ok(()) };
        let (attempt, open) = (worker.attempt, &mut worker.open);
        match activity {
            Activity::Began(phase, prompt) => {
                let mut input = json!({"name": <&str>::from(phase)});
                // Nothing can be reserved, since only the agent knows what it will spend.
                let reserved = prompt.is_some().then_some(Reservation { tokens: 0, cost: None });
                if let Some(prompt) = prompt {
                    input["messages"] = json!([{"user": prompt}]);
                }
                open.phase = Some(tx.start_phase(attempt, &input, reserved)?);
            }
            Activity::Ended(outcome) => {
                let OpenSteps { phase, has_worked, .. } = std::mem::take(open);
                if let Some(phase) = phase {
                    if !has_worked && outcome.as_ref().is_err_and(was_rejected) {
                        tx.mark_accounted(phase)?;
                    }
                    tx.end_phase(attempt, phase, outcome.as_ref().map_err(|failure| &*failure.message))?;
                }
            }
            Activity::Saw(AgentEvent::Conversation(conversation)) => {
                tx.add_checkpoint(attempt, &Step::Conversation(conversation))?;
            }
            Activity::Saw(AgentEvent::ToolStarted { id, name, input }) => {
                open.has_worked = true;
                let call = ToolCall::new(&id, name, input);
                open.tools.insert(id, (tx.add_step(attempt, open.phase, "tool_call", &call)?, call.clone()));
                let event =
                    Event::ToolCalled { worker: worker.name.clone(), task: worker.task.name.clone(), call };
                self.emit(event);
            }
            Activity::Saw(AgentEvent::ToolEnded { id, output, is_error }) => {
                if let Some((step, call)) = open.tools.remove(&id) {
                    let result = if is_error { call.error(output) } else { call.result(output) };
                    tx.end_tool(step, is_error, &Step::Tool(result))?;
                }
            }
            Activity::Saw(AgentEvent::Said(text)) => {
                tx.add_commentary(attempt, open.phase, &Step::Note(text))?
            }
            Activity::Asked(question) => tx.add_checkpoint(attempt, &Step::Asked(question))?,
            Activity::Noted(text) => self.emit(Event::Notice(text)),
            Activity::Saw(AgentEvent::Retrying(error)) => tx.add_retry(attempt, open.phase, &error)?,
            Activity::Saw(AgentEvent::Spent(UsageReport { usage, cost, model })) => {
                open.phase.map_or(Ok(()), |phase| tx.mark_accounted(phase))?;
                tx.add_usage(attempt, open.phase, model.as_deref(), (usage, cost))?;
                self.check_spending(tx, cost)?;
            }
            Activity::Saw(AgentEvent::Entered { .. }) => {}
        }
        Ok(())
    }

    /// Runs nested beneath an agent spend in other processes, so their total is polled. Returns when to poll again.
    pub(super) fn watch_spending(&mut self, tx: &RunTx<'_>) -> Result<Option<Timestamp>> {
        let has_agents = || self.registry.members().any(|member| member.delegate().is_some());
        if self.balances.is_empty() || self.slots.busy() == 0 || !has_agents() {
            return Ok(None);
        }
        self.check_spending(tx, Some(Money(0))).map(|()| Some(tx.now + WATCH_MILLISECONDS))
    }

    /// An agent's spending cannot be capped in advance, so all agents are stopped once the budget is exceeded.
    fn check_spending(&mut self, tx: &RunTx<'_>, cost: Option<Money>) -> Result<()> {
        let nothing_more = Reservation { tokens: 0, cost: cost.map(|_| Money(0)) };
        self.balances.iter_mut().try_for_each(|balance| balance.refresh(tx, Amount::default()))?;
        if let Some(message) = self.shortfall(nothing_more) {
            self.halt(Some(Pause { reason: PauseReason::Budget, message }));
            self.effects.push(Effect::StopAgents);
        }
        Ok(())
    }
}

/// Whether the provider rejected the turn outright, in which case it cost nothing.
fn was_rejected(failure: &Failure) -> bool {
    use FailureKind::*;
    matches!(failure.kind, Pressure | Unreachable | Auth | Quota | Provider)
}
