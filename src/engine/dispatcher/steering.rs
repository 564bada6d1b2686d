//! Acting on one task for the user: stopping its worker, and giving the next one its messages and its new model.

use std::sync::Arc;

use super::{Dispatcher, Effect};
use crate::error::Result;
use crate::graph::{Settlement, Task, TaskId};
use crate::journal::{AttemptId, RunTx};
use crate::worker::{Step, Work};

/// Why a worker was told to end.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stop {
    Restart,
    Cancel,
}

impl Dispatcher {
    pub(super) fn cancel_task(&mut self, tx: &RunTx<'_>, task: TaskId) -> Result<()> {
        let task = tx.task(task)?;
        if task.state.is_settled() || self.stop_worker(task.id, Stop::Cancel) {
            return Ok(());
        }
        self.settle_cancelled(tx, &task)
    }

    pub(super) fn settle_cancelled(&mut self, tx: &RunTx<'_>, task: &Task) -> Result<()> {
        tx.keep_history(task.id)?;
        self.settle(tx, task, Settlement::Failed(Task::CANCELLED.into()))
    }

    /// Returns whether the task has a worker.
    pub(super) fn stop_worker(&mut self, task: TaskId, stop: Stop) -> bool {
        let Some((slot, worker)) = self.slots.working_on(task) else { return false };
        worker.is_outdated |= stop == Stop::Restart;
        worker.stop = worker.stop.max(Some(stop));
        self.effects.push(Effect::StopWorker { slot, is_for_good: stop == Stop::Cancel });
        true
    }

    /// Adds a route for the task's assignee, if it has one that the run began without.
    pub(super) fn open_assignee(&mut self, tx: &RunTx<'_>, task: TaskId, name: &str) -> Result<()> {
        let Some(assignees) = self.assignees.as_ref().filter(|_| self.registry.route_named(name).is_none())
        else {
            return Ok(());
        };
        if let Some(member) = assignees.open(tx, task)? {
            self.registry = Arc::new(self.registry.with_route(name.into(), member));
        }
        Ok(())
    }

    /// Adds to `history` the messages that its conversation has not had.
    pub(super) fn deliver_messages(
        &self,
        tx: &RunTx<'_>,
        (task, work, attempt): (TaskId, &Work, AttemptId),
        history: &mut Vec<Step>,
    ) -> Result<()> {
        let Some(messages) = self.messages.get(&task).filter(|_| !work.is_review()) else { return Ok(()) };
        let delivered = history.iter().filter(|step| matches!(step, Step::Told(_))).count();
        for text in messages.iter().skip(delivered) {
            let step = Step::Told(text.clone());
            tx.deliver_message(attempt, text, &step)?;
            history.push(step);
        }
        Ok(())
    }
}
