//! Giving ready tasks to free workers.

use std::sync::Arc;

use super::{Active, Dispatcher, Effect, Slots, Stall};
use crate::engine::{Event, Prepared, Verdict};
use crate::error::Result;
use crate::graph::{Settlement, Task, Timestamp};
use crate::journal::{RunTx, WorkKey};
use crate::tool::Caller;
use crate::worker::{Assignment, Seat, Step, Work};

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
            if !self.take_place() {
                self.stall = Some(Stall::NoPlace);
                return Ok(next_backoff_end);
            }
            match self.expander.prepare(tx, &self.crew, &task)? {
                Prepared::Work(work) => self.start(tx, task, work)?,
                Prepared::Settled(settlement) => self.settle(tx, &task, settlement)?,
                Prepared::Regrown => {}
                Prepared::Asking(question) => {
                    self.ask(tx, task.id, &question)?;
                    tx.wait_if_asking(task.id)?;
                }
                Prepared::Paused(pause) => {
                    self.halt(Some(pause));
                    return Ok(None);
                }
                Prepared::Held => {
                    self.stall = Some(Stall::Held);
                    return Ok(next_backoff_end);
                }
            }
        }
        Ok(Some(tx.now))
    }

    /// Whether the runs that share the worker limit leave room for one more worker.
    fn take_place(&mut self) -> bool {
        let Some(commons) = &self.commons else { return true };
        self.place = self.place.take().or_else(|| commons.free_place());
        self.place.is_some()
    }

    fn start(&mut self, tx: &RunTx<'_>, task: Task, work: Work) -> Result<()> {
        let own_seat = tx.assignee(task.id)?.and_then(|name| self.crew.seat_of(&name));
        let own_seat = own_seat.unwrap_or_else(|| self.crew.seat_for(&task.role, &work));
        let is_reassigned = task.on_fallback || self.replaced.contains(&own_seat);
        let seat = if is_reassigned && self.crew.fallback.is_some() { Seat::Fallback } else { own_seat };
        let member = Arc::clone(self.crew.member(seat));
        let key = member.key(&work)?;
        if self.reuse(tx, &task, &work, key)? {
            return Ok(());
        }

        let history: Vec<Step> = if task.attempts == 0 { Vec::new() } else { tx.history(task.id, key)? };
        let delegate = member.delegate().filter(|_| work.ask().is_some());
        let has_used_tools = delegate.is_some() || history.iter().any(|step| matches!(step, Step::Tool(_)));
        let slot = self.slots.next_free();
        let worker = self.crew.name_of(seat).map_or_else(|| Slots::name(slot), str::to_owned);
        let model = (!matches!(work, Work::Run(_))).then(|| member.name());
        let doer = delegate
            .map_or([None, model], |delegate| [Some(&*delegate.agent.name), delegate.model.as_deref()]);
        let attempt = tx.start_attempt(task.id, key, &worker, doer)?;
        let terms = self.expander.terms(&task).or(self.limits.terms);
        let work = Arc::new(work);
        let assignment = Assignment {
            work: Arc::clone(&work),
            seat,
            sampling: member.sampling.clone(),
            is_budgeted: self.caps.has_budget(),
            timeout: terms.timeout_for(&work, &member),
            max_steps: self.limits.max_steps,
            caller: Caller { run: self.run.clone(), task: task.name.clone(), worker: worker.clone() },
            event: format!("attempt-{}", attempt.0),
            history,
        };
        self.emit(Event::WorkerStarted {
            worker: worker.clone(),
            task: task.name.clone(),
            role: task.role.clone(),
            model: model.unwrap_or("sh").to_owned(),
            attempt: task.attempts + 1,
        });
        self.effects.push(Effect::Start { slot, task: task.id, assignment });
        self.slots.occupy(Active {
            name: worker,
            _place: self.place.take(),
            task,
            retries: terms.retries_for(&work, &member),
            work,
            key,
            seat,
            attempt,
            started_at: tx.now,
            call_in_flight: None,
            has_used_tools,
            open: Default::default(),
        });
        Ok(())
    }

    /// Settles the task with an answer that is already paid for, if there is one.
    fn reuse(&mut self, tx: &RunTx<'_>, task: &Task, work: &Work, key: WorkKey) -> Result<bool> {
        let own = tx.own_answer(task.id, key)?;
        let is_own = own.is_some();
        // A function, a command or a change is run for its effects too.
        let is_shared = self.crew.reuses_answers && matches!(work, Work::Ask(_));
        let found = if is_own || !is_shared { own } else { tx.other_runs_answer(key)? };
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
