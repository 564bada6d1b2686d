//! From the user's files to a run's items and tasks.
//!
//! The files are read twice: once to find every fault before the store is touched, and once to store them.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::row::Row;
use super::{CSV_RECORDS, Map, Template, batch, reduce};
use crate::error::{Error, Result};
use crate::graph::{NewTask, TaskId};
use crate::journal::{OwnedRun, RunTx};
use crate::model::Schema;
use crate::pattern::{Role, merge};
use crate::picture::Picture;
use crate::record::{Inputs, PictureFile, Record, is_image};
use crate::text::{counted, one_line};
use crate::worker::Branching;

/// A transaction stores about this much, so that other processes never wait long for the store.
pub(crate) const CHUNK_RECORDS: usize = 4000;
pub(crate) const CHUNK_BYTES: usize = 4 << 20;
/// Providers cache nothing shorter than about a thousand tokens.
const CACHEABLE_BYTES: usize = 4000;
/// Fixed, so that the same input gives the same sample.
const SAMPLE_SEED: u64 = 1;

/// Which of the records get a task.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) enum Selection {
    #[default]
    All,
    First(u64),
    Sample(u64),
}

/// What the user asks of some input.
pub(crate) struct MapJob {
    pub prompt: String,
    pub schema: Option<Schema>,
    pub reduce: Option<String>,
    pub role: Option<String>,
    pub selection: Selection,
    pub batch_size: usize,
    pub branching: Option<Branching>,
}

/// A map whose input has been read once and validated.
pub(crate) struct MapInput {
    pub map: Arc<Map>,
    inputs: Inputs,
    selection: Selection,
    batch_size: usize,
    records: u64,
}

impl MapInput {
    pub fn check(
        MapJob { prompt, schema, reduce, role, selection, batch_size, branching }: MapJob,
        inputs: Inputs,
    ) -> Result<Self> {
        let mut records = 0;
        let layout = inputs.read(&mut |_| {
            records += 1;
            Ok(())
        })?;
        let prompt = Template::new(&prompt, &layout.columns)?;
        let map = Map { prompt, schema, role, reduce, layout, branching, ..Map::default() };
        if batch_size > 1 {
            map.check_batches()?;
        }
        Ok(Self { map: Arc::new(map), inputs, selection, batch_size, records })
    }

    /// Notes for the user before the run starts.
    pub fn notes(&self) -> Vec<String> {
        let late_bytes = self.map.prompt.uncacheable_bytes();
        let caching = (late_bytes >= CACHEABLE_BYTES && self.records > 1).then(|| {
            let late = counted(late_bytes as u64, "byte");
            format!("{late} of the prompt follow its first placeholder; put them before it, and providers can cache them")
        });
        // No column was named, so nothing else would show that a first record was taken for the header.
        let columns = &self.map.layout.columns;
        let header = (self.map.prompt.takes_whole_record() && !columns.iter().any(|column| column == "text"))
            .then(|| {
                format!("each record is sent whole, with the columns {}", one_line(&columns.join(", "), 200))
            });
        self.map.layout.notes.iter().cloned().chain(header).chain(caching).collect()
    }

    pub fn import(&self, run: &OwnedRun) -> Result<()> {
        let reduce = run.write(|tx| {
            tx.set_fact(CSV_RECORDS, &self.map.layout.csv_records)?;
            self.map.reduce.as_ref().map(|_| reduce::add(tx)).transpose()
        })?;
        let role = self.map.role.as_deref().unwrap_or(Role::GENERAL);
        let store = |chunk: &mut Vec<(u64, Record)>| {
            // A record that has pictures, or is bound to fail or be skipped, has a task of its own.
            let is_batchable = |(_, record): &(u64, Record)| {
                self.batch_size > 1
                    && record.problem.is_none()
                    && record.pictures.is_empty()
                    && self.map.prompt.fill(&record.fields).is_ok()
                    && !self.map.prompt.is_blank_for(&record.fields)
            };
            let (batchable, alone): (Vec<_>, Vec<_>) = chunk.drain(..).partition(is_batchable);
            let mut tasks = alone.chunks(1).chain(batchable.chunks(self.batch_size));
            run.write(|tx| tasks.try_for_each(|records| add_task(tx, records, role, reduce)))
        };
        let mut is_selected = self.selector();
        let (mut chunk, mut bytes, mut records) = (Vec::new(), 0, 0);
        let sends_pages = self.map.prompt.uses("text") || self.inputs.attaches_all_pages();
        self.inputs.read(&mut |mut record| {
            if is_selected(records) {
                // Scanned pages stand for the text, so they go only where that would.
                if !sends_pages && !is_image(Path::new(&record.origin)) {
                    record.pictures.clear();
                }
                bytes += record.bytes();
                chunk.push((records, record));
            }
            records += 1;
            let is_full = chunk.len() >= CHUNK_RECORDS && chunk.len() % self.batch_size == 0;
            if !is_full && bytes < CHUNK_BYTES {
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
                // Selection sampling: the probability is records still wanted / records left.
                Selection::Sample(count) => {
                    random.u64(..self.records.saturating_sub(position).max(1)) + taken < count
                }
            };
            taken += u64::from(is_selected);
            is_selected
        }
    }
}

pub(super) fn add_task(
    tx: &RunTx<'_>,
    records: &[(u64, Record)],
    role: &str,
    reduce: Option<TaskId>,
) -> Result<()> {
    let row = |(item, record): &(u64, Record)| Row {
        item: *item,
        is_document: record.is_document,
        problem: record.problem.clone().filter(|_| !record.is_empty_document()),
    };
    let rows: Vec<_> = records.iter().map(row).collect();
    let task = tx.add_task_for_items(&NewTask { role, ..batch::task(&rows)? }, rows.len())?;
    for (position, record) in records {
        tx.add_item(*position, &record.origin, &record.fields, Some(task))?;
        record.notes.iter().try_for_each(|note| tx.add_note(*position, note))?;
        if !record.pictures.is_empty() {
            tx.set_pictures(*position, &store_pictures(tx, record)?)?;
        }
    }
    reduce
        .zip(rows.first())
        .map_or(Ok(()), |(reduce, first)| merge::add_source(tx, reduce, task, first.item as i64))
}

/// Returns them without their bytes.
pub(in crate::pattern) fn store_pictures(tx: &RunTx<'_>, record: &Record) -> Result<Vec<Picture>> {
    let store = |file: &PictureFile| {
        let mut picture =
            file.load().map_err(|cause| Error::unreadable(Path::new(&record.origin), &cause))?;
        tx.store_picture(&mut picture).map(|()| picture)
    };
    record.pictures.iter().map(store).collect()
}
