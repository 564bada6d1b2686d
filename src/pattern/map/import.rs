//! From the user's files to a run's items and tasks.
//!
//! The files are read twice: once to find every fault before the store is touched, and once to store them.

use std::sync::Arc;

use serde::Serialize;

use super::{Map, ROW, RowSpec, Template, reduce};
use crate::error::{Error, Result};
use crate::graph::{NewTask, TaskId};
use crate::journal::{OwnedRun, RunTx};
use crate::model::Schema;
use crate::pattern::{Role, merge};
use crate::record::{Inputs, Record};
use crate::text::counted;

/// A transaction stores about this much, so that other processes never wait long for the store.
const CHUNK_RECORDS: usize = 4000;
const CHUNK_BYTES: usize = 4 << 20;
/// Providers cache nothing shorter than about a thousand tokens.
const CACHEABLE_BYTES: usize = 4000;
/// Fixed, so that the same input gives the same sample.
const SAMPLE_SEED: u64 = 1;

/// Which of the records get a task.
#[derive(Debug, Clone, Copy, Serialize)]
pub(crate) enum Selection {
    All,
    First(u64),
    Sample(u64),
}

/// A map whose input has been read through and found sound.
pub(crate) struct MapInput {
    pub map: Arc<Map>,
    pub inputs: Inputs,
    pub selection: Selection,
    records: u64,
}

impl MapInput {
    pub fn check(
        prompt: &str,
        schema: Option<Schema>,
        reduce: Option<String>,
        inputs: Inputs,
        selection: Selection,
    ) -> Result<Self> {
        let mut records = 0;
        let layout = inputs.read(&mut |_| {
            records += 1;
            Ok(())
        })?;
        let map = Map { prompt: Template::new(prompt, &layout.columns)?, schema, reduce, layout };
        Ok(Self { map: Arc::new(map), inputs, selection, records })
    }

    /// What the user should hear before the run starts.
    pub fn notes(&self) -> Vec<String> {
        let late_bytes = self.map.prompt.uncacheable_bytes();
        let caching = (late_bytes >= CACHEABLE_BYTES && self.records > 1).then(|| {
            let late = counted(late_bytes as u64, "byte");
            format!("{late} of the prompt follow its first placeholder; put them before it, and providers can cache them")
        });
        self.map.layout.notes.iter().cloned().chain(caching).collect()
    }

    pub fn import(&self, run: &OwnedRun) -> Result<()> {
        let reduce = self.map.reduce.as_ref().map(|_| run.write(reduce::add)).transpose()?;
        let store = |chunk: &mut Vec<(u64, Record)>| {
            run.write(|tx| {
                chunk.drain(..).try_for_each(|(position, record)| add_row(tx, position, record, reduce))
            })
        };
        let mut is_selected = self.selector();
        let (mut chunk, mut bytes, mut records) = (Vec::new(), 0, 0);
        self.inputs.read(&mut |record| {
            if is_selected(records) {
                bytes +=
                    record.fields.values().map(|value| value.as_str().map_or(64, str::len)).sum::<usize>();
                chunk.push((records, record));
            }
            records += 1;
            if chunk.len() < CHUNK_RECORDS && bytes < CHUNK_BYTES {
                return Ok(());
            }
            bytes = 0;
            store(&mut chunk)
        })?;
        if records != self.records {
            return Err(Error::usage("the input changed while it was being read")
                .with_hint("wait until it is complete, or work on a copy"));
        }
        store(&mut chunk)
    }

    /// Says of each position, asked in order, whether it is selected.
    fn selector(&self) -> impl FnMut(u64) -> bool {
        let mut random = fastrand::Rng::with_seed(SAMPLE_SEED);
        let mut taken = 0;
        move |position| {
            let is_selected = match self.selection {
                Selection::All => true,
                Selection::First(count) => position < count,
                // Takes each with the chance of what is still wanted over what is still to come.
                Selection::Sample(count) => {
                    random.u64(..self.records.saturating_sub(position).max(1)) + taken < count
                }
            };
            taken += u64::from(is_selected);
            is_selected
        }
    }
}

fn add_row(tx: &RunTx<'_>, position: u64, record: Record, reduce: Option<TaskId>) -> Result<()> {
    let spec = serde_json::to_value(RowSpec {
        item: position,
        is_document: record.is_document,
        problem: record.problem,
    })?;
    let row =
        NewTask { name: format!("row-{position}"), role: Role::GENERAL.name, kind: ROW, spec, priority: 2 };
    let task = tx.add_task_for_items(&row, 1)?;
    tx.add_item(position, &record.origin, &record.fields, Some(task))?;
    reduce.map_or(Ok(()), |reduce| merge::add_source(tx, reduce, task, position as i64))
}
