//! What the patterns that leave their work on a branch have in common.

use std::collections::HashMap;

use crate::engine::{Context, Prepared};
use crate::error::Result;
use crate::git::{Changes, Worktree};
use crate::graph::TaskId;
use crate::journal::{Run, RunTx};
use crate::text::{counted, grouped, one_line};
use crate::worker::{Ask, Branching, Change, Work};

const START: &str = "branch start";
/// The fact that some tasks go on from the work of an earlier run.
pub(super) const TOOK_OVER: &str = "took work over";
const TITLE_BYTES: usize = 100;

impl Branching {
    /// Records the commit that the branch is at as the run begins.
    pub fn set_start(tx: &RunTx<'_>, commit: &str) -> Result<()> {
        tx.set_fact(START, &commit)
    }

    pub fn start(tx: &RunTx<'_>) -> Result<String> {
        Ok(tx.fact(START)?.unwrap_or_default())
    }

    /// The task's worktree, which need not exist.
    pub fn worktree(&self, run: &Run, task: &str) -> Result<Worktree> {
        Ok(Worktree::of(&self.branch, &run.read(Self::start)?, &run.real_worktrees(), &run.id, task))
    }

    /// What each task that has been merged changed.
    pub fn changes(tx: &RunTx<'_>) -> Result<HashMap<TaskId, Changes>> {
        let mut all = HashMap::<_, Changes>::new();
        for (task, text) in tx.outputs_of_step(&Change::merge_step())? {
            all.entry(task).or_default().add(serde_json::from_str(&text).unwrap_or_default());
        }
        Ok(all)
    }

    /// The patches of what a task has merged, and then of what it has not.
    #[cfg(feature = "cli")]
    pub fn patches(&self, run: &Run, task: &crate::graph::Task) -> Result<[String; 2]> {
        let merges = run.read(|tx| tx.outputs_of_step(&Change::merge_step()))?;
        let own = merges.iter().filter(|(of, _)| *of == task.id);
        let mut commits =
            Vec::from_iter(own.filter_map(|(_, text)| serde_json::from_str::<Changes>(text).ok()?.commit));
        commits.dedup();
        let merged: Vec<_> =
            commits.iter().map(|commit| self.branch.patch_of(commit)).collect::<Result<_>>()?;
        Ok([merged.join("\n"), self.worktree(run, &task.name)?.patch()?])
    }

    /// The command that shows all that the run has merged.
    pub fn review_command(&self, tx: &RunTx<'_>) -> Result<String> {
        let start: String = Self::start(tx)?.chars().take(12).collect();
        Ok(format!("git log -p --reverse {start}..{}", self.branch.name))
    }

    pub(super) fn has_commands(&self) -> bool {
        self.setup.is_some() || self.verify.is_some()
    }

    /// How many tasks, each called a `noun`, were merged, and where any work that was not is kept.
    pub(super) fn describe_merges(&self, tx: &RunTx<'_>, noun: &str) -> Result<String> {
        let (changes, branch) = (Self::changes(tx)?, &self.branch.name);
        let merged = changes.values().filter(|changes| changes.commit.is_some()).count() as u64;
        let mut lines = Vec::from_iter(changes.values().flat_map(|changes| changes.kept.clone()));
        lines.sort();
        lines.push(match merged {
            0 => format!("nothing was merged onto {branch}"),
            _ => format!(
                "{} merged onto {branch}, and {} changed nothing; review with `{}`, and take it with `git merge {branch}`",
                counted(merged, noun),
                grouped(changes.len() as u64 - merged),
                self.review_command(tx)?
            ),
        });
        Ok(lines.join("\n"))
    }

    pub(super) fn change(
        &self,
        Context { tx, task, .. }: Context<'_>,
        ask: Ask,
        title: &str,
    ) -> Result<Change> {
        // Only a message reopens a task that is merged: one to itself, or to a task that it needs.
        let has_messages = !tx.messages()?.is_empty();
        let was_merged = has_messages && Self::changes(tx)?.contains_key(&task.id);
        let asked = tx.questions()?.into_iter().filter(|asked| asked.task == task.name && !asked.is_assumed);
        let answers = asked.filter_map(|asked| Some((asked.question.question, asked.answer?)));
        Ok(Change {
            ask,
            title: one_line(title, TITLE_BYTES),
            verify: None,
            files: Vec::new(),
            branching: self.clone(),
            start: Self::start(tx)?,
            is_verified_first: was_merged,
            review: None,
            planned_files: Vec::new(),
            catches_up: tx.needs(task.id).next().is_some()
                && (has_messages || tx.fact::<bool>(TOOK_OVER)?.is_some()),
            answers: answers.collect(),
        })
    }

    pub(super) fn prepare(&self, cx: Context<'_>, ask: Ask, title: &str) -> Result<Prepared> {
        Ok(Prepared::Work(Work::Change(Box::new(self.change(cx, ask, title)?))))
    }
}
