//! Attempts that run on other machines: their leases, and resuming those that an earlier owner left.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::oneshot;

use super::activity::OpenSteps;
use super::slots::SelectedModel;
use super::{Dispatcher, Effect, Report};
use crate::engine::{Context, Event, Prepared};
use crate::error::Result;
use crate::graph::{Pause, PauseReason, Timestamp};
use crate::journal::{Lease, RunTx};

pub(in crate::engine) enum RemoteUpdate {
    Relayed { reports: Vec<(Timestamp, Report)>, cursor: Value, stored: oneshot::Sender<()> },
    Started { machine: String, agent_and_model: [Option<String>; 2] },
    Returned,
    Pause(String),
    Notice(String),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum LeaseState {
    /// It has no lease.
    Local,
    Remote,
    /// All of its events have been received.
    Returned,
}

/// The state that is stored with a lease.
#[derive(Serialize, Deserialize)]
struct LeaseData {
    cursor: Value,
    open: OpenSteps,
    has_used_tools: bool,
}

impl Lease {
    /// The part of its state that belongs to the executor.
    pub fn cursor(&self) -> &Value {
        &self.state["cursor"]
    }
}

impl Dispatcher {
    pub(super) fn apply_remote(&mut self, tx: &RunTx<'_>, slot: usize, update: RemoteUpdate) -> Result<()> {
        let Some(worker) = self.slots.get(slot) else { return Ok(()) };
        match update {
            RemoteUpdate::Relayed { reports, cursor, stored } => {
                let mut earliest = worker.last_event_at.min(tx.now);
                for (at, report) in reports {
                    // The other machine's clock may be wrong.
                    earliest = at.clamp(earliest, tx.now);
                    self.apply(&tx.as_of(earliest), report)?;
                }
                let Some(worker) = self.slots.get(slot) else { return Ok(()) };
                (worker.lease_state, worker.last_event_at) = (LeaseState::Remote, earliest);
                let data =
                    LeaseData { cursor, open: worker.open.clone(), has_used_tools: worker.has_used_tools };
                tx.save_lease(worker.attempt, &data)?;
                self.effects.push(Effect::Confirm(stored));
            }
            RemoteUpdate::Started { machine, agent_and_model } => {
                worker.has_used_tools |= agent_and_model[0].is_some();
                tx.set_remote_worker(
                    worker.attempt,
                    &format!("{}@{machine}", worker.name),
                    &agent_and_model,
                )?;
            }
            RemoteUpdate::Returned => worker.lease_state = LeaseState::Returned,
            RemoteUpdate::Pause(message) => self.halt(Some(Pause { reason: PauseReason::Fleet, message })),
            RemoteUpdate::Notice(notice) => self.emit(Event::Notice(notice)),
        }
        Ok(())
    }

    /// Resumes every lease, whatever the worker limit, since they are already running and hold reservations.
    pub(super) fn resume_leases(&mut self, tx: &RunTx<'_>) -> Result<()> {
        for lease in tx.leases()? {
            if !(self.executor.can_resume(lease.cursor()) && self.resume_lease(tx, &lease)?) {
                tx.abandon_lease(lease.attempt)?;
                self.effects.push(Effect::CancelRemote(lease.cursor().clone()));
            }
        }
        Ok(())
    }

    /// Returns false if the task is no longer the same work for the same model.
    fn resume_lease(&mut self, tx: &RunTx<'_>, lease: &Lease) -> Result<bool> {
        // Something that it needs may have been reopened while it was out.
        if tx.ready_among(lease.task..=lease.task)?.is_empty() {
            return Ok(false);
        }
        let task = tx.task(lease.task)?;
        let cx = Context::new(tx, &self.registry, &task);
        let Prepared::Work(work) = tx.with_rollback(|| self.expander.prepare(cx))? else {
            return Ok(false);
        };
        // The journal does not say which models had been retired, so the attempt may be on any later tier.
        let SelectedModel { route, tier, .. } = self.select(&task, &work, tx.assignee(task.id)?.as_deref());
        let mut models = self.registry.models(route).iter().enumerate().skip(tier);
        let same = models.find(|(_, member)| member.key(&work).is_ok_and(|key| key == lease.work));
        let Some((tier, member)) = same else { return Ok(false) };
        let selection = SelectedModel { route, tier, member: Arc::clone(member) };

        let LeaseData { cursor, open, has_used_tools } = LeaseData::deserialize(&lease.state)?;
        let call = tx.unsuspend(lease)?;
        let mut worker = self.new_worker(task, work, selection, lease.work, lease.attempt, lease.started_at);
        (worker.open, worker.has_used_tools, worker.lease_state) = (open, has_used_tools, LeaseState::Remote);
        worker.call_in_flight = call;
        self.launch(tx, worker, Vec::new(), Some(cursor))?;
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_released_lease_is_still_read() {
        let tools = json!({"t1": [8, {"id": "t1", "name": "shell", "arguments": {"command": "ls"}}]});
        let open = json!({"phase": 7, "has_worked": true, "tools": tools});
        let stored = json!({"cursor": {"leg": 1}, "open": open, "has_used_tools": true});
        assert_eq!(json!(LeaseData::deserialize(&stored).unwrap()), stored);
    }
}
