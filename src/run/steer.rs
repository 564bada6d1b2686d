//! Steering one task: a message for its worker, another worker, or its end. The others go on.
//!
//! The change itself is written to the journal, by whichever process asks for it. An owner that is at work is also
//! sent a command, since only it can stop a worker.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

#[cfg(feature = "cli")]
use super::setup::Setup;
use crate::config::Settings;
use crate::engine::{Assignees, Member};
use crate::error::{Error, Result, closest};
use crate::graph::{Ending, RunStatus, Settlement, Task, TaskId, TaskState};
use crate::journal::{Command, Run, RunTx};
use crate::pattern::job::ModelOverride;
use crate::pattern::{Pattern, Steerable};
use crate::text::abridged;

const ASSIGNEES: &str = "assignees";
const POLL: Duration = Duration::from_millis(50);
const MOST_NAMED: usize = 20;

#[derive(Clone)]
pub(crate) struct Steering {
    /// The task's name.
    pub task: String,
    pub action: Action,
}

#[derive(Clone)]
pub(crate) enum Action {
    Tell(String),
    Reassign(ModelOverride),
    Cancel,
}

#[cfg(feature = "cli")]
pub(crate) enum Steered {
    /// The run is at work, and acts on it.
    Heard,
    /// The run has stopped, and will act on it when it is resumed.
    Stored,
    /// The run has ended, so nothing is done yet. A [`Resume`](super::Resume) with this steering does the work.
    NeedsFollowUp,
}

/// For any process. A task that is cancelled has ended when this returns.
#[cfg(feature = "cli")]
pub(crate) fn steer(run: &Run, steering: &Steering) -> Result<Steered> {
    let record = run.record()?;
    let (settings, pattern) =
        (Setup::of(&record)?.settings.reloaded()?, Pattern::from_stored(&record.pattern)?);
    loop {
        let owned = run.clone().try_own()?;
        steering.check(&settings, &pattern, owned.is_none())?;
        if let Some(owned) = owned {
            if owned.record()?.status.is_finished() && !matches!(steering.action, Action::Cancel) {
                return owned.read(|tx| steering.checked_task(tx, &pattern)).map(|_| Steered::NeedsFollowUp);
            }
            return owned.write(|tx| steering.apply(tx, &pattern, false)).map(|()| Steered::Stored);
        }
        // An owner takes its commands in the transaction that ends its run, so it cannot miss this.
        let send = |tx: &RunTx<'_>| is_running(tx)?.then(|| steering.apply(tx, &pattern, true)).transpose();
        if run.write_unowned(send)?.is_some() {
            if steering.wait_until_done(run)? {
                return Ok(Steered::Heard);
            }
        } else if !super::OwnerExit::of(run).comes_within(Duration::from_secs(10))? {
            return Err(Error::usage(format!(
                "another process holds run {}, but is not at work on it",
                run.id
            ))
            .with_hint("try again when it has let go"));
        }
    }
}

impl Steering {
    /// For the program that holds the run, whether or not a step is under way.
    pub fn by_owner(&self, run: &Run, settings: &Settings, pattern: &Pattern) -> Result<()> {
        self.check(settings, pattern, false)?;
        loop {
            run.write_unowned(|tx| self.apply(tx, pattern, is_running(tx)?))?;
            if self.wait_until_done(run)? {
                return Ok(());
            }
        }
    }

    pub(super) fn assignee(&self) -> Option<&ModelOverride> {
        if let Action::Reassign(assignee) = &self.action { Some(assignee) } else { None }
    }

    /// Whether the run could act on it.
    pub fn check(&self, settings: &Settings, pattern: &Pattern, is_at_work: bool) -> Result<()> {
        if settings.fleet()?.is_some() {
            return Err(Error::usage("one task of a run on a fleet cannot be steered")
                .with_hint("cancel the run, and resume it with other options"));
        }
        let Some(assignee) = self.assignee() else { return Ok(()) };
        if settings.is_on("batch_api")? {
            return Err(Error::usage("a run that uses the batch API keeps to one model")
                .with_hint("resume it with another -m once its batches are in"));
        }
        let member = settings.member_for(assignee, Vec::new())?;
        if member.model().is_none() {
            return crate::subprocess::check_available();
        }
        if matches!(pattern, Pattern::Spawn(_)) {
            return Err(Error::usage("a spawn is for an agent CLI").with_hint("name one with --agent"));
        }
        // A run of agent CLIs has set up no sandbox for a model's tools, and weights are loaded as a run starts.
        let has_no_tools = (settings.are_workers_agents() || pattern.needs().skips_workers_model)
            && pattern.branching().is_none();
        if is_at_work && (has_no_tools || member.profile().speed.is_some()) {
            return Err(Error::usage(format!("{} cannot join this run while it is at work", member.name()))
                .with_hint("reassign the task once the run has ended or been cancelled"));
        }
        Ok(())
    }

    /// The task, if it is in a state for this.
    fn checked_task(&self, tx: &RunTx<'_>, pattern: &Pattern) -> Result<Task> {
        let task = find_task(tx, &self.task)?;
        self.action.objection(tx, pattern, &task)?.map_or(Ok(task), Err)
    }

    pub fn apply(&self, tx: &RunTx<'_>, pattern: &Pattern, is_at_work: bool) -> Result<()> {
        let task = self.checked_task(tx, pattern)?;
        if !is_at_work {
            tx.requeue_running()?;
        }
        match &self.action {
            Action::Cancel if is_at_work => return tx.send(&Command::CancelTask(task.id)),
            Action::Cancel => {
                tx.keep_history(task.id)?;
                tx.settle(&task, Settlement::Failed(Task::CANCELLED.into()))?;
            }
            Action::Tell(text) => {
                tx.add_message(task.id, text.trim())?;
                // What is merged already is only verified again, and any other work is done anew.
                tx.reopen_to_continue(task.id, pattern.branching().is_some())?;
            }
            Action::Reassign(assignee) => {
                let mut all = stored_assignees(tx)?;
                all.insert(assignee.clone());
                tx.set_fact(ASSIGNEES, &all)?;
                tx.assign(task.id, &assignee.name())?;
                tx.reopen(vec![task.id])?;
            }
        }
        tx.note_change()?;
        if is_at_work {
            tx.running_and_outdated(task.id)?
                .into_iter()
                .try_for_each(|task| tx.send(&Command::Restart(task)))?;
            return tx.send(&Command::Wake);
        }
        if tx.record()?.status.is_finished() { tx.end(&Ending::Interrupted) } else { Ok(()) }
    }

    /// Returns false if the run stopped before it had cancelled the task.
    fn wait_until_done(&self, run: &Run) -> Result<bool> {
        let Action::Cancel = self.action else { return Ok(true) };
        loop {
            let is_at_work = run.record()?.status == RunStatus::Running;
            let task = run.read(|tx| find_task(tx, &self.task))?;
            if task.state.is_settled() || !is_at_work {
                return Ok(task.state.is_settled());
            }
            std::thread::sleep(POLL);
        }
    }
}

impl Action {
    /// Why this cannot be done to the task as it stands, if it cannot.
    pub fn objection(&self, tx: &RunTx<'_>, pattern: &Pattern, task: &Task) -> Result<Option<Error>> {
        use TaskState::*;
        let (fault, hint) = match (self, pattern.steerable(task), task.state) {
            _ if tx.is_in_batch(task.id)? => {
                ("is in a provider's batch", "wait for it, or cancel the whole run")
            }
            (Self::Cancel, _, Pending | Running | Waiting) => return Ok(None),
            (Self::Cancel, ..) => ("is not under way", "`ganger trace` shows what became of it"),
            (Self::Tell(text), ..) if text.trim().is_empty() => {
                ("was sent an empty message", "say what it is to do")
            }
            (_, Steerable::Nothing, _) => ("is not done by a model", "name a task that has a prompt"),
            (Self::Tell(_), Steerable::Assignee, _) if pattern.rows().is_some() => {
                ("takes no messages", "change the prompt and map again, or use `ganger correct`")
            }
            (Self::Tell(_), Steerable::Assignee, _) => (
                "takes no messages, since other tasks are made from its answer",
                "change the request; for a plan, use `ganger plan --revise`",
            ),
            (_, _, Skipped) => ("was skipped", "steer the failed task that it needs"),
            (Self::Reassign(_), _, Succeeded) => ("has succeeded", "`ganger tell` gives it more to do"),
            _ => return Ok(None),
        };
        Ok(Some(Error::usage(format!("task `{}` {fault}", task.name)).with_hint(hint)))
    }
}

fn is_running(tx: &RunTx<'_>) -> Result<bool> {
    Ok(tx.record()?.status == RunStatus::Running)
}

pub(crate) fn find_task(tx: &RunTx<'_>, name: &str) -> Result<Task> {
    if let Some(task) = tx.task_named(name)? {
        return tx.task(task);
    }
    let names = Vec::from_iter(tx.tasks_after(None)?.into_iter().map(|task| task.name));
    let hint = match closest(name, names.iter().map(String::as_str)) {
        Some(close) => format!("did you mean `{close}`?"),
        None => format!("its tasks are {}", abridged(&names, MOST_NAMED)),
    };
    Err(Error::usage(format!("the run has no task `{name}`")).with_hint(hint))
}

/// All that the run's tasks have been reassigned to.
pub(crate) fn assignees(run: &Run) -> Result<BTreeSet<ModelOverride>> {
    run.read(stored_assignees)
}

fn stored_assignees(tx: &RunTx<'_>) -> Result<BTreeSet<ModelOverride>> {
    Ok(tx.fact(ASSIGNEES)?.unwrap_or_default())
}

/// Opens an assignee with the settings that the run is at work with.
pub(super) struct Opener {
    pub settings: Settings,
    pub in_use: Vec<Arc<Member>>,
}

impl Assignees for Opener {
    fn open(&self, tx: &RunTx<'_>, task: TaskId) -> Result<Option<Arc<Member>>> {
        let name = tx.assignee(task)?;
        let wanted = stored_assignees(tx)?.into_iter().find(|assignee| Some(assignee.name()) == name);
        wanted.map(|wanted| self.settings.member_for(&wanted, self.in_use.clone())).transpose()
    }
}
