//! Giving ready tasks to free workers.

use std::sync::Arc;

use serde_json::Value;

use super::remote::LeaseState;
use super::slots::{RunningWorker, SelectedModel, Slots};
use super::{Dispatcher, Effect, Stall};
use crate::engine::{Context, Event, Member, Prepared, Verdict};
use crate::error::Result;
use crate::graph::{Settlement, Task, Timestamp};
use crate::journal::{AttemptId, RunTx, StepId, WorkKey};
use crate::tool::Caller;
use crate::worker::{Assignment, Step, Work};

/// Reused answers take no worker, so without a bound one turn could settle a million tasks.
const MOST_STARTS_A_TURN: usize = 512;

impl Dispatcher {
    /// Returns the next time at which a task may become ready without any worker ending.
    pub(super) fn start_ready(&mut self, tx: &RunTx<'_>) -> Result<Option<Timestamp>> {
        let next_backoff_end = tx.end_backoffs()?;
        for _ in 0..MOST_STARTS_A_TURN {
            if self.slots.busy() >= self.limits.workers {
                return Ok(next_backoff_end);
            }
            let Some((task, reply)) = self.next_task(tx)? else { return Ok(next_backoff_end) };
            if !self.take_permit() {
                self.stall = Some(Stall::NoPermit);
                return Ok(next_backoff_end);
            }
            reply.map(|reply| tx.mark_read(reply)).transpose()?;
            match self.expander.prepare(Context::new(tx, &self.registry, &task))? {
                Prepared::Work(work) => self.start(tx, task, work, reply)?,
                Prepared::Settled(settlement) => self.settle(tx, &task, settlement)?,
                Prepared::Expanded => {}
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
    fn take_permit(&mut self) -> bool {
        let Some(shared_limits) = &self.shared_limits else { return true };
        self.permit = self.permit.take().or_else(|| shared_limits.try_permit());
        self.permit.is_some()
    }

    /// `reply` has come in a batch, for an attempt that now goes on.
    fn start(&mut self, tx: &RunTx<'_>, mut task: Task, work: Work, reply: Option<StepId>) -> Result<()> {
        let assignee = tx.assignee(task.id)?;
        if let Some(Err(error)) = assignee.as_ref().map(|name| self.open_assignee(tx, task.id, name)) {
            return self.settle(tx, &task, Settlement::Failed(error.in_words()));
        }
        let selection = self.select(&task, &work, assignee.as_deref());
        let member = Arc::clone(&selection.member);
        let key = member.key(&work)?;
        // An answer to a message is not one to the prompt alone.
        let is_told = self.messages.contains_key(&task.id);
        if !is_told && self.reuse(tx, &task, &work, key)? {
            return Ok(());
        }
        let mut history: Vec<Step> = if task.attempts == 0 { Vec::new() } else { tx.history(task.id, key)? };
        let agent_and_model = member.agent_and_model(&work);
        let continued = reply.map(|reply| tx.continue_attempt(reply, task.id, key)).transpose()?.flatten();
        task.attempts -= u32::from(continued.is_some());
        let start = || tx.start_attempt(task.id, key, &self.next_name(&selection), agent_and_model);
        let attempt = continued.map_or_else(start, Ok)?;
        self.deliver_messages(tx, (task.id, &work, attempt), &mut history)?;
        let mut worker = self.new_worker(task, work, selection, key, attempt, tx.now);
        worker.has_used_tools = is_told
            || agent_and_model[0].is_some()
            || history.iter().any(|step| matches!(step, Step::Tool(_)));
        self.launch(tx, worker, history, None)
    }

    /// The first model of the task's route, from its tier on, that can still serve. If none can, the last.
    pub(super) fn select(&self, task: &Task, work: &Work, assignee: Option<&str>) -> SelectedModel {
        let assigned =
            assignee.filter(|_| !work.is_review()).and_then(|name| self.registry.route_named(name));
        let route = assigned.unwrap_or_else(|| self.registry.route_for(&task.role, work));
        let models = self.registry.models(route);
        let last = models.len() - 1;
        let tier = (task.tier..last).find(|tier| !self.is_retired(&models[*tier])).unwrap_or(last);
        SelectedModel { route, tier, member: Arc::clone(&models[tier]) }
    }

    pub(super) fn is_retired(&self, member: &Member) -> bool {
        self.retired.iter().any(|(retired, _)| Arc::ptr_eq(&retired.gate, &member.gate))
    }

    /// A named worker lends its name only to attempts on its own model.
    fn next_name(&self, selection: &SelectedModel) -> String {
        let name = self.registry.name_of(selection.route).filter(|_| selection.tier == 0);
        name.map_or_else(|| Slots::name(self.slots.next_free()), str::to_owned)
    }

    pub(super) fn new_worker(
        &mut self,
        task: Task,
        work: Work,
        selection: SelectedModel,
        key: WorkKey,
        attempt: AttemptId,
        started_at: Timestamp,
    ) -> RunningWorker {
        RunningWorker {
            name: self.next_name(&selection),
            _permit: self.permit.take(),
            retry_policy: self.expander.retry_policy(&task).or(self.limits.retry_policy),
            task,
            work: Arc::new(work),
            key,
            selection,
            attempt,
            started_at,
            call_in_flight: None,
            is_in_batch: false,
            has_used_tools: false,
            stop: None,
            is_outdated: false,
            open: Default::default(),
            lease_state: LeaseState::Local,
            last_event_at: started_at,
        }
    }

    /// With a cursor, the attempt is already running on another machine.
    pub(super) fn launch(
        &mut self,
        tx: &RunTx<'_>,
        worker: RunningWorker,
        history: Vec<Step>,
        cursor: Option<Value>,
    ) -> Result<()> {
        let RunningWorker { name, task, work, selection, .. } = &worker;
        let member = Arc::clone(&selection.member);
        let mut assignment = Assignment {
            work: Arc::clone(work),
            model: selection.route,
            sampling: member.sampling.clone(),
            is_budgeted: !self.balances.is_empty(),
            timeout: worker.retry_policy.timeout_for(work, &member),
            max_steps: self.limits.max_steps,
            caller: Caller { run: self.run.clone(), task: task.name.clone(), worker: name.clone() },
            event: worker.attempt.event(&self.run),
            history,
        };
        assignment.pictures_mut().try_for_each(|picture| tx.load_picture(picture))?;
        self.emit(Event::WorkerStarted {
            worker: name.clone(),
            task: task.name.clone(),
            role: task.role.clone(),
            model: if matches!(**work, Work::Run(_)) { "sh" } else { member.name() }.to_owned(),
            attempt: task.attempts + u32::from(cursor.is_none()),
        });
        self.effects.push(Effect::Start {
            slot: self.slots.next_free(),
            task: task.id,
            may_batch: self.may_batch(task, &member),
            member,
            assignment,
            cursor,
        });
        self.slots.occupy(worker);
        Ok(())
    }

    /// Settles the task with an answer that is already paid for, if there is one.
    fn reuse(&mut self, tx: &RunTx<'_>, task: &Task, work: &Work, key: WorkKey) -> Result<bool> {
        let is_new = task.attempts == 0 && task.round == 0;
        let own = if is_new { None } else { tx.own_answer(task.id, key)? };
        let is_own = own.is_some();
        // A function, a command or a change is run for its effects too.
        let is_shared = self.registry.reuses_answers && matches!(work, Work::Ask(_));
        let found = if is_own || !is_shared { own } else { tx.other_runs_answer(key)? };
        let Some(answer) = found else { return Ok(false) };
        let cx = Context::new(tx, &self.registry, task);
        if !matches!(self.expander.review(cx, work, &Ok(answer.clone()))?, Verdict::Accept) {
            return Ok(false);
        }
        self.settle(tx, task, Settlement::Succeeded(answer.clone()))?;
        if !is_own {
            tx.cache_answer(task.id, key, &answer)?;
            tx.count_reuse(&task.role)?;
        }
        Ok(true)
    }
}
