//! `--reduce`: one answer from all the rows' results, and an account of which rows it covers.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::row::Row;
use super::{BATCH, Map, plain};
use crate::engine::{Crew, Prepared};
use crate::error::Result;
use crate::graph::{Task, TaskId, TaskState};
use crate::journal::RunTx;
use crate::pattern::merge::{self, Merge, Merging};
use crate::prompts;
use crate::text::one_line;
use crate::worker::{Ask, Seat};

const REDUCE_TASK: &str = "reduce task";
const COVERAGE: &str = "coverage";
/// A label such as `negative` means little without its row, so each result comes with this much of it.
const CONTEXT_BYTES: usize = 400;
const MOST_LACKING_LISTED: usize = 1000;

/// Which inputs an answer rests on.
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

    fn lack(&mut self, position: u64) {
        self.covered -= 1;
        if self.lacking.len() < MOST_LACKING_LISTED {
            self.lacking.push(position);
        }
    }
}

pub(super) fn add(tx: &RunTx<'_>) -> Result<TaskId> {
    let task = merge::add(tx, "reduce")?;
    tx.set_fact(REDUCE_TASK, &task.0)?;
    Ok(task)
}

pub(super) fn prepare(
    map: &Map,
    tx: &RunTx<'_>,
    crew: &Crew,
    task: &Task,
    merge: &Merge,
) -> Result<Prepared> {
    let tallies =
        if merge.is_final { map.count(tx)?.iter().map(ToString::to_string).collect() } else { Vec::new() };
    let count = tx.progress()?.items.succeeded;
    merge.prepare(
        tx,
        &crew.supervisor,
        task,
        &Reduce { map, tx, tallies, count, is_condensed: merge.level > 0 },
    )
}

/// Returns the answer, if there is one, and records its coverage.
pub(super) fn conclude(tx: &RunTx<'_>) -> Result<Option<Value>> {
    let Some(task) = tx.fact(REDUCE_TASK)?.map(TaskId) else { return Ok(None) };
    let answer = tx.task(task)?.result;
    tx.set_fact(COVERAGE, &answer.as_ref().map(|_| coverage(tx, task)).transpose()?)?;
    Ok(answer)
}

fn coverage(tx: &RunTx<'_>, reduce: TaskId) -> Result<Coverage> {
    let progress = tx.progress()?;
    let mut coverage =
        Coverage { inputs: progress.items.total, covered: progress.items.total, lacking: Vec::new() };
    if progress.tasks.succeeded < progress.tasks.total {
        tx.each_item(|item| {
            if item.state != TaskState::Succeeded {
                coverage.lack(item.position);
            }
        })?;
        merge::each_lost_source(tx, reduce, &mut |lost| {
            rows_of(&lost).map(|rows| rows.iter().for_each(|row| coverage.lack(row.item)))
        })?;
        coverage.lacking.sort_unstable();
    }
    Ok(coverage)
}

fn rows_of(task: &Task) -> Result<Vec<Row>> {
    if task.kind == BATCH { task.read_spec() } else { task.read_spec().map(|row| vec![row]) }
}

struct Reduce<'a> {
    map: &'a Map,
    tx: &'a RunTx<'a>,
    tallies: Vec<String>,
    count: u64,
    is_condensed: bool,
}

impl Merging for Reduce<'_> {
    fn excerpt(&self, source: &Task) -> Result<String> {
        let excerpts = rows_of(source)?.into_iter().map(|row| {
            let item = self.tx.item(row.item)?;
            let context = match row.is_document {
                true => item.origin,
                false => one_line(&self.map.prompt.values(&item.input), CONTEXT_BYTES),
            };
            Ok(format!("{context}\n=> {}", plain(&item.output.unwrap_or_default())))
        });
        Ok(excerpts.collect::<Result<Vec<_>>>()?.join("\n\n"))
    }

    fn ask(&self, excerpts: &[String], is_final: bool) -> Result<Ask> {
        let values = json!({
            "question": self.map.reduce,
            "excerpts": excerpts,
            "tallies": if is_final { self.tallies.as_slice() } else { &[] },
            "count": self.count,
            "is_final": is_final,
            "is_condensed": self.is_condensed,
        });
        Ok(Ask::new(Seat::Supervisor, prompts::render("reduce", &values)?))
    }
}
