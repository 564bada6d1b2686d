//! What the patterns that leave their work on a branch have in common.

use std::collections::HashMap;

use crate::error::Result;
use crate::git::Changes;
use crate::graph::TaskId;
use crate::journal::RunTx;
use crate::plan::Subtask;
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
        let outputs = tx.outputs_of_step(&Change::merge_step())?.into_iter();
        Ok(outputs.filter_map(|(task, text)| Some((task, serde_json::from_str(&text).ok()?))).collect())
    }

    /// The command that shows all that the run has merged.
    pub fn review_command(&self, tx: &RunTx<'_>) -> Result<String> {
        let start: String = Self::start(tx)?.chars().take(12).collect();
        Ok(format!("git log -p --reverse {start}..{}", self.branch.name))
    }

    pub(super) fn has_commands(&self) -> bool {
        self.setup.is_some() || self.verify.is_some()
    }

    /// How many records were merged, and where any work that was not is kept.
    pub(super) fn describe_merges(&self, tx: &RunTx<'_>) -> Result<String> {
        let changes = Self::changes(tx)?;
        let merged = changes.values().filter(|changes| changes.commit.is_some()).count() as u64;
        let mut lines = Vec::from_iter(changes.values().flat_map(|changes| changes.kept.clone()));
        lines.sort();
        lines.push(format!(
            "{} merged onto {}, and {} changed nothing; review with `{}`",
            counted(merged, "record"),
            self.branch.name,
            grouped(changes.len() as u64 - merged),
            self.review_command(tx)?
        ));
        Ok(lines.join("\n"))
    }

    pub(super) fn work(
        &self,
        tx: &RunTx<'_>,
        ask: Ask,
        title: &str,
        subtask: Option<&Subtask>,
    ) -> Result<Work> {
        let (title, branching) = (one_line(title, TITLE_BYTES), self.clone());
        let (verify, files) =
            subtask.map(|subtask| (subtask.verify.clone(), subtask.files.clone())).unwrap_or_default();
        Ok(Work::Change(Box::new(Change {
            ask,
            title,
            verify,
            files,
            branching,
            start: Self::start(tx)?,
            is_verified_first: false,
        })))
    }
}
