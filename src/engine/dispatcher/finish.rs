//! What becomes of a task when its worker ends.

use std::sync::Arc;
use std::time::Duration;

use super::Dispatcher;
use super::remote::LeaseState;
use super::slots::{RunningWorker, SelectedModel};
use super::steering::Stop;
use crate::engine::retry::{self, Recovery};
use crate::engine::{Context, Event, Member, Verdict};
use crate::error::Result;
use crate::graph::{Failure, FailureKind, Outcome, Pause, PauseReason, Settlement, Task, Timestamp};
use crate::journal::RunTx;
use crate::text::span;
use crate::worker::Step;

impl Dispatcher {
    pub(super) fn finish(&mut self, tx: &RunTx<'_>, slot: usize, outcome: Outcome) -> Result<()> {
        let Some(worker) = self.slots.vacate(slot) else { return Ok(()) };
        self.batches.note_ended(slot);
        if worker.is_in_batch {
            let failure = Failure::new(FailureKind::Interrupted, "its call is in a batch");
            self.emit_worker_ended(tx, &worker, Some(failure));
            return Ok(());
        }
        if worker.lease_state == LeaseState::Remote && self.halt.is_some() {
            tx.suspend(worker.attempt)?;
            self.emit_worker_ended(tx, &worker, outcome.err());
            return tx.requeue(worker.task.id);
        }
        if worker.lease_state != LeaseState::Local {
            tx.end_lease(worker.attempt)?;
        }
        if worker.call_in_flight.is_some() || worker.has_used_tools {
            tx.abandon_steps(worker.attempt)?;
        }
        if worker.is_outdated || worker.stop.is_some() && outcome.is_err() {
            return self.finish_stopped(tx, &worker, outcome.is_ok());
        }
        let cx = Context::new(tx, &self.registry, &worker.task);
        let verdict = self.expander.review(cx, &worker.work, &outcome)?;
        let failure = match &verdict {
            Verdict::Revise(faults) | Verdict::Rejected(faults) => {
                Some(Failure::new(FailureKind::BadAnswer, faults))
            }
            Verdict::Accept | Verdict::Redo => outcome.as_ref().err().cloned(),
        };
        // A worker that leaves with a question has done nothing wrong.
        let fault = failure.as_ref().filter(|failure| **failure != Failure::awaits_answer());
        tx.end_attempt(worker.attempt, fault)?;
        self.emit_worker_ended(tx, &worker, failure);

        match (verdict, outcome) {
            (Verdict::Redo | Verdict::Revise(_), _) if worker.stop.is_some() => {
                self.settle_cancelled(tx, &worker.task)
            }
            (Verdict::Redo, _) => tx.requeue(worker.task.id),
            // The next worker finds the review in the task's history, which also bounds how often this happens.
            (Verdict::Revise(faults), _) => {
                tx.add_review(worker.attempt, &Step::Review(faults))?;
                tx.requeue(worker.task.id)
            }
            (Verdict::Rejected(reason), _) => self.settle(tx, &worker.task, Settlement::Failed(reason)),
            (Verdict::Accept, Ok(answer)) => {
                self.settle(tx, &worker.task, Settlement::Succeeded(answer.clone()))?;
                if worker.has_used_tools {
                    Ok(())
                } else {
                    tx.cache_answer(worker.task.id, worker.key, &answer)
                }
            }
            (Verdict::Accept, Err(failure)) => self.recover(tx, &worker, failure),
        }
    }

    /// The steps of a worker that the user has stopped stay in the task's history, for the next.
    fn finish_stopped(&mut self, tx: &RunTx<'_>, worker: &RunningWorker, has_finished: bool) -> Result<()> {
        let is_cancelled = worker.stop == Some(Stop::Cancel);
        let reason = if is_cancelled { Task::CANCELLED } else { "the user has redirected the work" };
        let failure = (!has_finished).then(|| Failure::new(FailureKind::Interrupted, reason));
        tx.end_attempt(worker.attempt, failure.as_ref())?;
        self.emit_worker_ended(tx, worker, failure);
        if is_cancelled { self.settle_cancelled(tx, &worker.task) } else { tx.requeue(worker.task.id) }
    }

    fn emit_worker_ended(&mut self, tx: &RunTx<'_>, worker: &RunningWorker, failure: Option<Failure>) {
        let elapsed = Duration::from_millis((tx.now - worker.started_at).try_into().unwrap_or(0));
        self.emit(Event::WorkerEnded {
            worker: worker.name.clone(),
            task: worker.task.name.clone(),
            elapsed,
            failure,
        });
    }

    fn recover(&mut self, tx: &RunTx<'_>, worker: &RunningWorker, failure: Failure) -> Result<()> {
        let (task, SelectedModel { route, tier, member }) = (&worker.task, &worker.selection);
        let is_for_model = worker.work.ask().is_some();
        let next = self.registry.models(*route).get(tier + 1).filter(|_| is_for_model).cloned();
        let retries = worker.retry_policy.retries_for(&worker.work, member);
        // An outage does not use up the task's retries. The gate paces them, and pauses the run after `--patience`.
        if failure.kind == FailureKind::Passing && is_for_model && member.gate.is_down() {
            return tx.requeue(task.id);
        }
        match retry::recovery(failure.kind, task.failures < retries, next.is_some()) {
            Recovery::Requeue => tx.requeue(task.id).and_then(|()| tx.wait_if_asking(task.id)),
            Recovery::Retry => {
                let backoff = retry::backoff(&failure, task.failures, &mut self.random);
                tx.retry_later(task.id, tx.now + backoff.as_millis() as Timestamp)
            }
            Recovery::Reassign => tx.move_to_tier(task.id, tier + 1),
            Recovery::Replace => {
                next.into_iter().for_each(|next| self.retire(member, &next, failure.clone(), tx.now));
                tx.requeue(task.id)
            }
            Recovery::Pause(reason) => {
                let who = if is_for_model { member.name() } else { &task.name };
                let message =
                    if reason == PauseReason::Setup { failure.message } else { format!("{who}: {failure}") };
                self.halt(Some(Pause { reason, message }));
                tx.requeue(task.id)
            }
            // With no other task to compare it with, a server that keeps failing is more likely down than not.
            Recovery::Fail
                if is_for_model
                    && retries > 0
                    && failure.is_server_error()
                    && !tx.were_others_served(task)?
                    && member.gate.presume_down(task.id) =>
            {
                tx.requeue(task.id)
            }
            Recovery::Fail => {
                // A later retry must resume from these steps, since some tool calls may not be safe to repeat.
                if worker.has_used_tools
                    && matches!(failure.kind, FailureKind::OutOfSteps | FailureKind::Passing)
                {
                    tx.keep_history(task.id)?;
                }
                let error = match task.failures {
                    0 => failure.message,
                    failures => format!("{failure} (after {} attempts)", failures + 1),
                };
                self.settle(tx, task, Settlement::Failed(error))
            }
        }
    }

    /// Takes a model out of every route that has another after it: until its quota is back, if it says when.
    fn retire(&mut self, member: &Arc<Member>, next: &Member, cause: Failure, now: Timestamp) {
        if self.is_retired(member) {
            return;
        }
        let wait = cause.retry_after.filter(|_| cause.kind == FailureKind::Quota);
        self.retired.push((Arc::clone(member), wait.map(|wait| now + wait.as_millis() as Timestamp)));
        self.emit(Event::Replaced { model: member.name().into(), fallback: next.name().into(), cause });
        if let Some(wait) = wait {
            self.emit(Event::Notice(format!("{} takes new tasks again in {}", member.name(), span(wait))));
        }
    }

    pub(super) fn restore_models(&mut self, now: Timestamp) {
        let restored =
            Vec::from_iter(self.retired.extract_if(.., |(_, until)| until.is_some_and(|until| until <= now)));
        for (member, _) in restored {
            member.gate.reopen();
            self.emit(Event::Notice(format!(
                "the limit of {} has been reset, so it takes tasks again",
                member.name()
            )));
        }
    }

    pub(super) fn settle(&mut self, tx: &RunTx<'_>, task: &Task, settlement: Settlement) -> Result<()> {
        if let Settlement::Failed(error) = &settlement {
            self.emit(Event::TaskFailed { task: task.name.clone(), error: error.clone() });
        }
        for ended in tx.settle(task, settlement)? {
            if self.emits_task_ended {
                self.emit(Event::TaskEnded(Box::new(tx.task(ended)?)));
            }
        }
        Ok(())
    }
}
