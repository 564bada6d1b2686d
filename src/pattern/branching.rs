//! What the patterns that leave their work on a branch have in common.

use std::collections::HashMap;

use crate::engine::{Context, Prepared};
use crate::error::Result;
use crate::git::Changes;
use crate::graph::TaskId;
use crate::journal::RunTx;
use crate::text::{counted, grouped, one_line};
use crate::worker::{Ask, Branching, Change, Work};

const START: &str = "branch start";
const TITLE_BYTES: usize = 100;

impl Branching {
    /// Records the commit that the branch is at as the run begins.
    pub fn set_start(tx: &RunTx<'_>, commit: &str) -> Result<()> {
        tx.set_fact(START, &commit)
    }

    pub fn start(tx: &RunTx<'_>) -> Result<String> {
        Ok(tx.fact(START)?.unwrap_or_default())
    }

    /// What each task that has been merged changed.
    pub fn changes(tx: &RunTx<'_>) -> Result<HashMap<TaskId, Changes>> {
        let mut all = HashMap::<_, Changes>::new();
        for (task, text) in tx.outputs_of_step(&Change::merge_step())? {
            all.entry(task).or_default().add(serde_json::from_str(&text).unwrap_or_default());
        }
        Ok(all)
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
        let was_merged = !tx.messages()?.is_empty() && Self::changes(tx)?.contains_key(&task.id);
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
        })
    }

    pub(super) fn prepare(&self, cx: Context<'_>, ask: Ask, title: &str) -> Result<Prepared> {
        Ok(Prepared::Work(Work::Change(Box::new(self.change(cx, ask, title)?))))
    }
}
