//! Giving ready tasks to free workers.

use std::sync::Arc;

use super::{Active, Dispatcher, Effect, Slots};
use crate::engine::{Event, Prepared, Verdict};
use crate::error::Result;
use crate::graph::{Settlement, Task, Timestamp};
use crate::journal::{RunTx, WorkKey};
use crate::worker::{Assignment, Seat, Work};

/// Reused answers take no worker, so without a bound one turn could settle a million tasks.
const MOST_STARTS_A_TURN: usize = 512;

impl Dispatcher {
    /// Returns when there will next be something to start, other than by a worker ending.
    pub(super) fn start_ready(&mut self, tx: &RunTx<'_>) -> Result<Option<Timestamp>> {
        let next_backoff_end = tx.end_backoffs()?;
        for _ in 0..MOST_STARTS_A_TURN {
            if self.slots.busy() >= self.limits.workers {
                return Ok(next_backoff_end);
            }
            let Some(task) = tx.next_ready()? else { return Ok(next_backoff_end) };
            match self.expander.prepare(tx, &self.crew, &task)? {
                Prepared::Work(work) => self.start(tx, task, work)?,
                Prepared::Settled(settlement) => self.settle(tx, &task, settlement)?,
                Prepared::Regrown => {}
            }
        }
        Ok(Some(tx.now))
    }

    fn start(&mut self, tx: &RunTx<'_>, task: Task, work: Work) -> Result<()> {
        let is_reassigned = task.on_fallback || self.replaced.contains(&work.seat());
        let seat = if is_reassigned && self.crew.fallback.is_some() { Seat::Fallback } else { work.seat() };
        let member = Arc::clone(self.crew.member(seat));
        let key = member.key(&work)?;
        if self.reuse(tx, &task, &work, key)? {
            return Ok(());
        }

        let history = if task.attempts == 0 { Vec::new() } else { tx.history(task.id, key)? };
        let slot = self.slots.next_free();
        let worker = Slots::name(slot);
        let attempt = tx.start_attempt(task.id, key, &worker, member.name())?;
        let work = Arc::new(work);
        let assignment = Assignment {
            work: Arc::clone(&work),
            seat,
            sampling: member.sampling.clone(),
            is_budgeted: self.limits.budget.is_set(),
            timeout: self.limits.timeout,
            history,
        };
        self.emit(Event::WorkerStarted {
            worker,
            task: task.name.clone(),
            role: task.role.clone(),
            model: member.name().to_owned(),
            attempt: task.attempts + 1,
        });
        self.effects.push(Effect::Start { slot, task: task.id, assignment });
        self.slots.occupy(Active {
            task,
            work,
            key,
            seat,
            attempt,
            started_at: tx.now,
            call_in_flight: None,
        });
        Ok(())
    }

    /// Settles the task with an answer that is already paid for, if there is one.
    fn reuse(&mut self, tx: &RunTx<'_>, task: &Task, work: &Work, key: WorkKey) -> Result<bool> {
        let own = tx.own_answer(task.id, key)?;
        let is_own = own.is_some();
        let found = if is_own || !self.crew.reuses_answers { own } else { tx.other_runs_answer(key)? };
        let Some(answer) = found else { return Ok(false) };
        if !matches!(self.expander.review(tx, &self.crew, task, work, &Ok(answer.clone()))?, Verdict::Stands)
        {
            return Ok(false);
        }
        if !is_own {
            tx.keep_answer(task.id, key, &answer)?;
            tx.count_reuse(&task.role)?;
        }
        self.settle(tx, task, Settlement::Succeeded(answer))?;
        Ok(true)
    }
}
