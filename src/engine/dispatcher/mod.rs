//! The one owner of a run's state. A turn applies workers' reports to the journal and returns the effects
//! that follow. It awaits nothing and reads no clock, and it remembers only the tasks that are running.

mod activity;
mod batches;
mod calls;
mod finish;
mod questions;
mod remote;
mod slots;
mod start;
mod steering;

use std::collections::VecDeque;
use std::sync::Arc;

use serde_json::Value;
use tokio::sync::oneshot;

use self::batches::Batches;
pub(super) use self::batches::{BatchUpdate, BatchableCall};
pub(super) use self::remote::RemoteUpdate;
use self::slots::Slots;
use self::steering::Stop;
use super::budget::Balance;
use super::shared_limits::{SharedLimits, WorkerPermit};
use super::{Answering, Assignees, Engine, Event, Executor, Expander, Limits, Member, ModelRegistry};
use crate::error::{Error, Result};
use crate::graph::{
    Ending, Failure, Outcome, Pause, PauseReason, Progress, Question, RunStatus, TaskId, Timestamp,
};
use crate::journal::{Batch, BatchId, Charge, Command, Frames, Messages, Reservation, RunTx, StepId};
use crate::model::{Reply, ToolCall, ToolResult};
use crate::worker::{Activity, Assignment, Step};

pub(super) enum Report {
    /// This process has taken the run over.
    Begin,
    /// The user wants the run to stop.
    Stop,
    /// There are commands in the journal, which every turn takes.
    Commands,
    /// The worker permit that the run was waiting for.
    WorkerPermit(WorkerPermit),
    Call(PendingCall),
    Batchable(BatchableCall),
    Batch {
        batch: BatchId,
        update: BatchUpdate,
        stored: oneshot::Sender<()>,
    },
    Called {
        slot: usize,
        step: StepId,
        outcome: Result<Reply, Failure>,
        charge: Charge,
    },
    UseTool {
        slot: usize,
        call: ToolCall,
        if_interrupted: Option<ToolResult>,
        admit: oneshot::Sender<StepId>,
    },
    UsedTool {
        step: StepId,
        result: ToolResult,
    },
    Activity {
        slot: usize,
        activity: Activity,
    },
    Ask {
        slot: usize,
        question: Question,
        reply: oneshot::Sender<String>,
    },
    Remote {
        slot: usize,
        update: RemoteUpdate,
    },
    Finished {
        slot: usize,
        outcome: Outcome,
    },
}

/// A call that a worker wants to make.
pub(super) struct PendingCall {
    pub slot: usize,
    /// As JSON, for the record. An agent CLI's turn has none, and records its own steps.
    pub request: Option<String>,
    pub reservation: Reservation,
    pub admit: oneshot::Sender<StepId>,
}

pub(super) enum Effect {
    Start {
        slot: usize,
        task: TaskId,
        member: Arc<Member>,
        assignment: Assignment,
        cursor: Option<Value>,
        may_batch: bool,
    },
    StopWorker {
        slot: usize,
        is_for_good: bool,
    },
    /// Starts a batch's courier.
    Deliver {
        batch: Batch,
        is_new: bool,
    },
    CancelBatches,
    /// Lets whoever reported go on, now that the report is on disk.
    Confirm(oneshot::Sender<()>),
    CancelRemote(Value),
    Admit(oneshot::Sender<StepId>, StepId),
    /// The run is pausing for this reason, or else was told to stop.
    Halt(Option<PauseReason>),
    Answer(oneshot::Sender<String>, String),
    StopAgents,
    Emit(Event),
}

pub(super) struct TurnResult {
    pub effects: Vec<Effect>,
    pub progress: Progress,
    pub waits_for_budget: bool,
    /// The batches that are waited for.
    pub batches: usize,
    /// A task is ready, but other runs hold all the worker permits.
    pub waits_for_permit: bool,
    /// When to take another turn even if no worker reports.
    pub wake_at: Option<Timestamp>,
    pub ending: Option<Ending>,
}

pub(super) struct Dispatcher {
    run: String,
    registry: Arc<ModelRegistry>,
    limits: Limits,
    emits_task_ended: bool,
    answering: Answering,
    expander: Arc<dyn Expander>,
    executor: Arc<dyn Executor>,
    slots: Slots,
    shared_limits: Option<Arc<SharedLimits>>,
    /// Taken for the next worker, and given back at the end of the turn if there is none.
    permit: Option<WorkerPermit>,
    /// Why a ready task was not started in this turn.
    stall: Option<Stall>,
    /// The budgets that apply to the run. Their totals are stale until they are refreshed.
    balances: Vec<Balance>,
    is_nested: bool,
    /// How many tasks the run had when it was last checked against the limits of the runs above it.
    allowed_tasks: u64,
    /// Since when other runs' calls have left no room in a shared budget.
    budget_wait_since: Option<Timestamp>,
    /// Calls that wait for room in the budget, oldest first.
    waiting_calls: VecDeque<PendingCall>,
    batches: Batches,
    /// The models that can serve no more, each with the time at which it can again, if it has named one. Routes skip
    /// these models.
    retired: Vec<(Arc<Member>, Option<Timestamp>)>,
    assignees: Option<Arc<dyn Assignees>>,
    messages: Messages,
    frames: Frames,
    /// How the run will end once its workers have.
    halt: Option<Ending>,
    random: fastrand::Rng,
    effects: Vec<Effect>,
}

#[derive(PartialEq)]
enum Stall {
    NoPermit,
    Held,
}

impl Dispatcher {
    pub fn new(run: String, engine: &Engine, expander: Arc<dyn Expander>) -> Self {
        Self {
            run,
            registry: Arc::clone(&engine.registry),
            limits: engine.limits,
            emits_task_ended: engine.emits_task_ended,
            answering: engine.answering,
            expander,
            executor: Arc::clone(&engine.executor),
            slots: Slots::default(),
            shared_limits: engine.shared_limits.clone(),
            permit: None,
            stall: None,
            balances: Vec::new(),
            is_nested: false,
            allowed_tasks: 0,
            budget_wait_since: None,
            waiting_calls: VecDeque::new(),
            batches: Batches::new(engine.uses_batch_api),
            retired: Vec::new(),
            assignees: engine.assignees.clone(),
            messages: Messages::new(),
            frames: Frames::default(),
            halt: None,
            random: fastrand::Rng::new(),
            effects: Vec::new(),
        }
    }

    #[cfg(test)]
    pub fn seeded(self, seed: u64) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), ..self }
    }

    pub fn turn(&mut self, tx: &RunTx<'_>, reports: Vec<Report>) -> Result<TurnResult> {
        self.stall = None;
        // Commands come before workers' reports, so that no task ends unaware of a message that it has been sent.
        let mut reports = reports.into_iter().peekable();
        reports
            .next_if(|report| matches!(report, Report::Begin))
            .map_or(Ok(()), |begin| self.apply(tx, begin))?;
        self.apply_commands(tx)?;
        reports.try_for_each(|report| self.apply(tx, report))?;
        self.restore_models(tx.now);
        self.place_calls(tx)?;
        let readmit_at = self.admit_calls(tx)?;
        self.admit_tasks(tx)?;
        let wake_at = if self.halt.is_none() { self.start_ready(tx)? } else { None };
        let tend_at = if wake_at == Some(tx.now) { None } else { self.tend_batches(tx)? };
        let wake_at =
            wake_at.into_iter().chain(readmit_at).chain(tend_at).chain(self.watch_spending(tx)?).min();
        let progress = tx.progress()?;
        self.permit = None;
        let waits_for_permit = self.stall == Some(Stall::NoPermit);
        let waits_for_answer =
            progress.tasks.waiting > 0 && self.answering == Answering::Now && self.halt.is_none();
        let batches = if self.halt.is_none() { self.batches.out } else { 0 };
        let is_idle = self.slots.busy() == 0 && batches == 0 && wake_at.is_none();
        let ending = if is_idle && !waits_for_permit && !waits_for_answer {
            Some(self.end(tx, progress)?)
        } else {
            None
        };
        Ok(TurnResult {
            effects: std::mem::take(&mut self.effects),
            progress,
            waits_for_budget: !self.waiting_calls.is_empty(),
            batches,
            waits_for_permit,
            wake_at,
            ending,
        })
    }

    fn apply(&mut self, tx: &RunTx<'_>, report: Report) -> Result<()> {
        match report {
            Report::Begin => {
                tx.begin()?;
                self.messages = tx.messages()?;
                self.balances = Balance::all_for_run(tx, &self.limits)?;
                self.is_nested = !tx.caps_above()?.is_empty();
                self.handle_questions(tx)?;
                self.resume_leases(tx)?;
                self.resume_batches(tx)?;
            }
            Report::Ask { slot, question, reply } => {
                let Some(task) = self.slots.get(slot).map(|worker| worker.task.id) else { return Ok(()) };
                let answer = self.ask(tx, task, &question)?;
                self.effects.extend(answer.map(|answer| Effect::Answer(reply, answer)));
            }
            Report::Activity { slot, activity } => self.track(tx, slot, activity)?,
            Report::Stop => self.halt(None),
            Report::Commands => {}
            Report::WorkerPermit(permit) => self.permit = Some(permit),
            Report::Call(call) => self.waiting_calls.push_back(call),
            Report::Batchable(call) => self.batches.waiting.push_back(call),
            Report::Batch { batch, update, stored } => {
                self.update_batch(tx, batch, update)?;
                self.effects.push(Effect::Confirm(stored));
            }
            Report::Called { slot, step, outcome, charge } => {
                self.record_call(tx, slot, step, outcome, charge)?
            }
            Report::UseTool { slot, call, if_interrupted, admit } => {
                self.admit_tool(tx, slot, &call, if_interrupted, admit)?
            }
            Report::UsedTool { step, mut result } => {
                result.pictures.iter_mut().try_for_each(|picture| tx.store_picture(picture))?;
                tx.end_tool(step, result.is_error, &Step::Tool(result))?
            }
            Report::Remote { slot, update } => self.apply_remote(tx, slot, update)?,
            Report::Finished { slot, outcome } => self.finish(tx, slot, outcome)?,
        }
        Ok(())
    }

    fn apply_commands(&mut self, tx: &RunTx<'_>) -> Result<()> {
        let commands = tx.take_commands()?;
        if !commands.is_empty() {
            self.messages = tx.messages()?;
        }
        for command in commands {
            match command {
                // The turn that takes it starts whatever is ready.
                Command::Wake => {}
                // What the batches have finished is paid for, so it is collected first.
                Command::Cancel if !tx.batches()?.is_empty() => self.cancel_batches(tx)?,
                Command::Cancel => self.cancel(),
                Command::CancelTask(task) => self.cancel_task(tx, task)?,
                Command::Restart(task) => _ = self.stop_worker(task, Stop::Restart),
            }
        }
        Ok(())
    }

    fn cancel(&mut self) {
        self.halt(None);
        self.halt = Some(Ending::Cancelled);
    }

    /// Starts nothing more. If the run is halted twice, the first reason is kept.
    fn halt(&mut self, pause: Option<Pause>) {
        self.effects.push(Effect::Halt(pause.as_ref().map(|pause| pause.reason)));
        self.halt.get_or_insert(pause.map_or(Ending::Interrupted, Ending::Paused));
    }

    fn end(&mut self, tx: &RunTx<'_>, Progress { tasks, .. }: Progress) -> Result<Ending> {
        // A batch that is still out has files to delete.
        let ending = if tasks.unsettled() == 0 && self.batches.out == 0 {
            let conclusion = self.expander.conclude(tx)?;
            let is_complete = tasks.succeeded + conclusion.needless_tasks == tasks.total;
            let status = match (is_complete && !conclusion.has_gaps, conclusion.is_useful) {
                (true, _) => RunStatus::Succeeded,
                (false, true) => RunStatus::Partial,
                (false, false) => RunStatus::Failed,
            };
            Ending::Finished { status, result: conclusion.result }
        } else {
            let held = (self.stall == Some(Stall::Held)).then_some(Ending::Interrupted);
            let asking = (tasks.waiting > 0).then(|| Ending::Paused(questions::pause(tasks.waiting)));
            self.halt.take().or(held).or(asking).ok_or_else(|| {
                Error::system("some tasks are left, but none of them can start")
                    .with_hint("this is a bug in ganger")
            })?
        };
        tx.end(&ending)?;
        Ok(ending)
    }

    fn emit(&mut self, event: Event) {
        self.effects.push(Effect::Emit(event));
    }
}
