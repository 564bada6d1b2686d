//! What earlier builds have merged onto the same branch, so that an edited plan does only what it must.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Build;
use crate::error::Result;
use crate::graph::{Task, TaskState};
use crate::journal::{OwnedRun, Run, RunTx};
use crate::pattern::Pattern;
use crate::pattern::branching::TOOK_OVER;
use crate::plan::Subtask;
use crate::worker::Branching;

const FACT: &str = "subtasks merged earlier";

/// A subtask whose work is on the branch already.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Earlier {
    pub commit: String,
    pub to_do: ToDo,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ToDo {
    Nothing,
    /// Something that it needs is built anew.
    Verify,
    /// It has been edited.
    Redo,
}

impl Earlier {
    /// By the subtask's id.
    pub fn all(tx: &RunTx<'_>) -> Result<BTreeMap<String, Self>> {
        Ok(tx.fact(FACT)?.unwrap_or_default())
    }
}

impl Build {
    /// Records which subtasks are on the branch. Returns a note for the user, if any is.
    pub fn find_earlier(&self, run: &OwnedRun) -> Result<Option<String>> {
        let (mut found, start) = (BTreeMap::new(), run.read(Branching::start)?);
        // The latest build that finished a subtask has the last word on it.
        for other in run.others_on_branch(&self.branching.branch.name)? {
            found.extend(self.merged_by(&other, &start)?);
        }
        if found.is_empty() {
            return Ok(None);
        }
        let subtasks = &self.draft.plan.subtasks;
        let stands = |found: &BTreeMap<String, Earlier>, id: &String| {
            found.get(id).is_some_and(|it| it.to_do == ToDo::Nothing)
        };
        while let Some(shaken) = subtasks
            .iter()
            .find(|it| stands(&found, &it.id) && !it.needs.iter().all(|need| stands(&found, need)))
        {
            found.entry(shaken.id.clone()).and_modify(|earlier| earlier.to_do = ToDo::Verify);
        }
        run.write(|tx| {
            subtasks.iter().try_for_each(|subtask| self.record_definition(tx, subtask))?;
            tx.set_fact(FACT, &found)
        })?;
        let kinds = [
            (None, "built, being new or not merged"),
            (Some(ToDo::Redo), "built again, being changed"),
            (Some(ToDo::Verify), "only verified again, having been left unchecked or needing those"),
            (Some(ToDo::Nothing), "kept"),
        ];
        let lines = kinds.into_iter().filter_map(|(to_do, words)| {
            let of_kind =
                subtasks.iter().filter(|subtask| found.get(&subtask.id).map(|it| it.to_do) == to_do);
            let ids = Vec::from_iter(of_kind.map(|subtask| subtask.id.as_str()));
            (!ids.is_empty()).then(|| format!("\n  {words}: {}", ids.join(", ")))
        });
        let dropped = self.dropped_subtasks(run)?;
        let dropped = (!dropped.is_empty())
            .then(|| format!("\n  out of the plan, but still on the branch: {}", dropped.join(", ")));
        let lines = lines.chain(dropped);
        Ok(Some(format!(
            "the branch has some of this plan already, so its subtasks are{}",
            String::from_iter(lines)
        )))
    }

    /// Those of this plan's subtasks that another run finished, and whose commits lead up to `start`.
    fn merged_by(&self, other: &Run, start: &str) -> Result<Vec<(String, Earlier)>> {
        let Pattern::Build(build) = Pattern::from_stored(&other.record()?.pattern)? else {
            return Ok(Vec::new());
        };
        let (tasks, mut changes, inherited) =
            other.read(|tx| Ok((tx.all_tasks()?, Branching::changes(tx)?, Earlier::all(tx)?)))?;
        let mut merged = Vec::new();
        for task in &tasks {
            // A follow-up or a second check may have failed since it was merged.
            let has_succeeded = task.state == TaskState::Succeeded;
            let before =
                inherited.get(&task.name).filter(|earlier| has_succeeded || earlier.to_do != ToDo::Redo);
            let commit = changes.remove(&task.id).and_then(|changes| changes.commit);
            let commit = commit.or_else(|| Some(before?.commit.clone()));
            let own = self.draft.plan.subtasks.iter().find(|subtask| subtask.id == task.name);
            let Some((commit, own)) = commit.zip(own) else { continue };
            let is_same = self.is_same(own, (other, &build, task))?;
            let to_do = match (is_same, has_succeeded) {
                (true, true) => ToDo::Nothing,
                (true, false) => ToDo::Verify,
                (false, _) => ToDo::Redo,
            };
            // Another plan may use the same id for other work.
            if (is_same || build.source == self.source)
                && self.branching.branch.repository.is_ancestor(&commit, start)?
            {
                merged.push((task.name.clone(), Earlier { commit, to_do }));
            }
        }
        Ok(merged)
    }

    fn is_same(&self, own: &Subtask, (other, build, task): (&Run, &Self, &Task)) -> Result<bool> {
        let recorded = other.read(|tx| tx.fact::<Value>(&definition_fact(&task.name)))?;
        Ok(recorded.unwrap_or(build.definition(build.subtask(task)?)) == self.definition(own))
    }

    /// The latest other build of the same plan on this branch.
    fn previous(&self, run: &OwnedRun) -> Result<Option<(Run, Arc<Self>)>> {
        for other in run.others_on_branch(&self.branching.branch.name)?.into_iter().rev() {
            match Pattern::from_stored(&other.record()?.pattern)? {
                Pattern::Build(build) if build.source == self.source => return Ok(Some((other, build))),
                _ => {}
            }
        }
        Ok(None)
    }

    fn dropped_subtasks(&self, run: &OwnedRun) -> Result<Vec<String>> {
        let Some((other, _)) = self.previous(run)? else { return Ok(Vec::new()) };
        let is_dropped = |task: &Task| self.draft.plan.subtasks.iter().all(|subtask| subtask.id != task.name);
        let succeeded = other.read(|tx| tx.tasks_in(TaskState::Succeeded, u32::MAX))?;
        Ok(succeeded.into_iter().filter(is_dropped).map(|task| task.name).collect())
    }

    /// Gives each subtask that the previous build left unfinished its messages, and its work unless it has been
    /// edited. Returns notes for the user.
    pub fn take_over_unfinished(&self, run: &OwnedRun, is_dry_run: bool) -> Result<Vec<String>> {
        let Some((other, build)) = self.previous(run)?.filter(|_| !is_dry_run) else { return Ok(Vec::new()) };
        let Some(other) = other.try_own()? else { return Ok(Vec::new()) };
        let (tasks, mut messages) = other.read(|tx| Ok((tx.all_tasks()?, tx.messages()?)))?;
        let mut notes = Vec::new();
        for task in tasks.iter().filter(|task| task.state != TaskState::Succeeded) {
            let (name, id) = (&task.name, &other.id);
            let own = self.draft.plan.subtasks.iter().find(|subtask| subtask.id == *name);
            let Some((own, new)) = own.zip(run.read(|tx| tx.task_named(name))?) else { continue };
            if let Some(texts) = messages.remove(&task.id) {
                run.write(|tx| texts.iter().try_for_each(|text| tx.add_message(new, text)))?;
                notes.push(format!("{name} keeps the messages that it had in run {id}"));
            }
            let left = self.branching.worktree(&other, name)?;
            if left.reopen()? {
                left.work_so_far(name)?;
            }
            if !left.has_work()? {
                continue;
            }
            if self.is_same(own, (&other, &build, task))? {
                self.branching.worktree(run, name)?.start_from(&left)?;
                run.write(|tx| tx.set_fact(TOOK_OVER, &true))?;
                notes.push(format!("{name} goes on from its work in run {id}"));
            } else {
                notes.push(format!(
                    "{name} has changed, so it starts afresh; its earlier work is on the branch {}",
                    left.branch
                ));
            }
        }
        Ok(notes)
    }

    /// A resumed run takes in edits to its plan, so the plan does not say what a subtask was built from.
    pub(super) fn record_definition(&self, tx: &RunTx<'_>, subtask: &Subtask) -> Result<()> {
        tx.set_fact(&definition_fact(&subtask.id), &self.definition(subtask))
    }

    /// The plan's own words for one subtask. What it says of others, and their order, are left out.
    fn definition(&self, subtask: &Subtask) -> Value {
        let plan = &self.draft.plan;
        let Subtask { title, provides, uses, covers, files, verify, .. } = subtask;
        let contracts = plan.contracts.iter().filter(|it| provides.contains(&it.id) || uses.contains(&it.id));
        let criteria = plan.criteria.iter().filter(|criterion| covers.contains(&criterion.id));
        json!([title, self.spec(subtask), files, verify, Vec::from_iter(contracts), Vec::from_iter(criteria)])
    }
}

fn definition_fact(subtask: &str) -> String {
    format!("definition of {subtask}")
}
