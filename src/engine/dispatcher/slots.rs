//! The running workers.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::activity::OpenSteps;
use super::remote::LeaseState;
use super::steering::Stop;
use crate::engine::shared_limits::WorkerPermit;
use crate::engine::{Member, RetryPolicy};
use crate::graph::{Amount, Task, TaskId, Timestamp};
use crate::journal::{AttemptId, Reservation, WorkKey};
use crate::worker::{ModelId, Work};

/// The model that was selected for an attempt, and where it is in the task's route.
pub(super) struct SelectedModel {
    pub route: ModelId,
    pub tier: usize,
    pub member: Arc<Member>,
}

/// A running worker.
pub(super) struct RunningWorker {
    pub name: String,
    pub _permit: Option<WorkerPermit>,
    pub task: Task,
    pub work: Arc<Work>,
    pub key: WorkKey,
    pub selection: SelectedModel,
    pub attempt: AttemptId,
    pub started_at: Timestamp,
    pub retry_policy: RetryPolicy,
    pub call_in_flight: Option<Reservation>,
    /// Its call has gone into a batch, so its attempt outlives it.
    pub is_in_batch: bool,
    /// An answer that depends on tool results may be out of date later, so it is never reused.
    pub has_used_tools: bool,
    pub stop: Option<Stop>,
    /// Even if it finishes, its result is no longer the one that is wanted.
    pub is_outdated: bool,
    pub open: OpenSteps,
    pub lease_state: LeaseState,
    /// The time of the last event that a remote worker reported.
    pub last_event_at: Timestamp,
}

/// The numbered slots that workers occupy. The lowest free one is taken first.
#[derive(Default)]
pub(super) struct Slots {
    workers: Vec<Option<RunningWorker>>,
    free: BTreeSet<usize>,
}

impl Slots {
    pub fn name(slot: usize) -> String {
        format!("worker-{}", slot + 1)
    }

    pub fn busy(&self) -> usize {
        self.workers.len() - self.free.len()
    }

    /// What the workers' calls in flight have reserved.
    pub fn reserved(&self) -> Amount {
        let calls = self.workers.iter().flatten().filter_map(|worker| worker.call_in_flight);
        calls.fold(Amount::default(), |sum, call| sum + call.amount())
    }

    pub fn next_free(&self) -> usize {
        self.free.first().copied().unwrap_or(self.workers.len())
    }

    /// Fills the slot that `next_free` names.
    pub fn occupy(&mut self, worker: RunningWorker) {
        match self.free.pop_first() {
            Some(slot) => self.workers[slot] = Some(worker),
            None => self.workers.push(Some(worker)),
        }
    }

    pub fn get(&mut self, slot: usize) -> Option<&mut RunningWorker> {
        self.workers.get_mut(slot)?.as_mut()
    }

    pub fn working_on(&mut self, task: TaskId) -> Option<(usize, &mut RunningWorker)> {
        let mut workers = self.workers.iter_mut().enumerate();
        workers
            .find_map(|(slot, worker)| Some((slot, worker.as_mut().filter(|worker| worker.task.id == task)?)))
    }

    pub fn vacate(&mut self, slot: usize) -> Option<RunningWorker> {
        let worker = self.workers.get_mut(slot)?.take()?;
        self.free.insert(slot);
        Some(worker)
    }
}
