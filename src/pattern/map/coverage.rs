//! Which inputs an answer of `--reduce` rests on.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::batch::rows_of;
use super::groups::each_group;
use crate::error::Result;
use crate::graph::{TaskId, TaskState};
use crate::journal::RunTx;
use crate::pattern::merge;

const COVERAGE: &str = "coverage";
const MOST_LACKING_LISTED: usize = 1000;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Coverage {
    pub inputs: u64,
    pub covered: u64,
    /// The indexes of the first inputs that it lacks.
    pub lacking: Vec<u64>,
}

impl Coverage {
    /// That of a finished run with an answer.
    pub fn of(tx: &RunTx<'_>) -> Result<Option<Self>> {
        Ok(tx.fact::<Option<Self>>(COVERAGE)?.flatten())
    }

    pub(super) fn new(inputs: u64, lacking: BTreeSet<u64>) -> Self {
        let covered = inputs - lacking.len() as u64;
        Self { inputs, covered, lacking: lacking.into_iter().take(MOST_LACKING_LISTED).collect() }
    }

    /// Records that of the whole run. Without `reduce`, the answers are those of its groups.
    pub(super) fn record(tx: &RunTx<'_>, reduce: Option<TaskId>, has_answer: bool) -> Result<()> {
        let (progress, mut lacking) = (tx.progress()?, BTreeSet::new());
        if has_answer && progress.tasks.failed > 0 {
            tx.each_item(|item| {
                lacking.extend((item.state == TaskState::Failed).then_some(item.position));
                Ok(())
            })?;
            match reduce {
                Some(reduce) => merge::each_lost_source(tx, reduce, &mut |_, lost| {
                    rows_of(&lost).map(|rows| lacking.extend(rows.iter().map(|row| row.item)))
                })?,
                None => each_group(tx, |group| lost_to(tx, group).map(|lost| lacking.extend(lost)))?,
            }
        }
        // A blank record has nothing that the answer could lack.
        let inputs = progress.items.total - progress.items.skipped;
        tx.set_fact(COVERAGE, &has_answer.then(|| Self::new(inputs, lacking)))
    }
}

/// The members that a failed merge kept from a group's answer.
pub(super) fn lost_to(tx: &RunTx<'_>, group: TaskId) -> Result<Vec<u64>> {
    if tx.task(group)?.state != TaskState::Succeeded {
        return tx.members(group);
    }
    let mut lost = Vec::new();
    merge::each_lost_source(tx, group, &mut |edge, _| {
        lost.extend(tx.is_in_group(group, edge.position as u64)?.then_some(edge.position as u64));
        Ok(())
    })?;
    Ok(lost)
}
