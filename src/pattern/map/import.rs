//! From the user's files to a run's items and tasks.
//!
//! The files are read at least twice: once to find every fault before the store is touched, and once to store them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::dedupe::Originals;
use super::gold::Strays;
use super::groups::GroupBy;
use super::reread::READ_OPTIONS;
use super::store::{add_item, add_task};
use super::{CSV_RECORDS, Cascade, DETAILS, Gold, Map, Template, batch, cascade, reduce};
use crate::error::{Error, Result};
use crate::graph::TaskId;
use crate::journal::OwnedRun;
use crate::model::Schema;
use crate::pattern::Role;
use crate::quality::{Field, Tolerance};
use crate::record::{Filter, Inputs, Record, TableLayout};
use crate::text::{counted, grouped, one_line};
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
#[derive(Default)]
pub(crate) struct MapJob {
    pub prompt: String,
    pub schema: Option<Schema>,
    pub reduce: Option<String>,
    pub group_by: Option<String>,
    pub role: Option<String>,
    /// SQL that picks the records, before `selection` does.
    pub filter: Option<String>,
    pub dedupes: bool,
    /// Pairs of the form `FIELD=COLUMN`.
    pub gold: Vec<String>,
    pub tolerance: Option<Tolerance>,
    /// Gold values that no answer could equal are no reason to stop.
    pub takes_any_gold: bool,
    pub is_rated: bool,
    pub cascade: Option<Cascade>,
    pub selection: Selection,
    pub batch_size: usize,
    pub branching: Option<Branching>,
}

/// Records on their way into the store, with their positions.
#[derive(Default)]
struct Chunk {
    alone: Vec<(u64, Record)>,
    batchable: Vec<(u64, Record)>,
    /// With the position of the record whose call each shares.
    copies: Vec<(u64, Record, u64)>,
    bytes: usize,
}

impl Chunk {
    fn len(&self) -> usize {
        self.alone.len() + self.batchable.len() + self.copies.len()
    }
}

/// A map whose input has been read once and validated.
pub(crate) struct MapInput {
    pub map: Arc<Map>,
    inputs: Inputs,
    filter: Option<Filter>,
    selection: Selection,
    batch_size: usize,
    stray_gold: Option<String>,
    /// How many records pass the filter.
    pub records: u64,
}

impl MapInput {
    pub fn check(job: MapJob, inputs: Inputs) -> Result<Self> {
        let MapJob {
            schema, reduce, role, filter, dedupes, cascade, selection, batch_size, branching, ..
        } = job;
        let layout = inputs.read(&mut |_| Ok(()))?;
        let (prompt, is_rated) =
            (Template::new(&job.prompt, &layout.columns)?, job.is_rated || cascade.is_some());
        let mut map = Map {
            prompt,
            schema,
            role,
            reduce,
            dedupes,
            is_rated,
            cascade,
            layout,
            branching,
            ..Map::default()
        };
        map.gold = Gold::default().with(&job.gold, job.tolerance, &map)?;
        map.group_by =
            job.group_by.map(|name| GroupBy::named(&name, &map.layout, map.fields())).transpose()?;
        reduce::check_question(&map)?;
        map.check_quality()?;
        if batch_size > 1 {
            map.check_batches()?;
        }
        let columns = [&map.layout.columns[..], &[TableLayout::extra_column("file")]].concat();
        let filter = filter.map(|expression| Filter::new(&expression, &columns)).transpose()?;
        let mut input = Self {
            records: map.layout.records,
            map: Arc::new(map),
            inputs,
            filter,
            selection,
            batch_size,
            stray_gold: None,
        };
        if input.filter.is_some() {
            input.records = input.count_matches()?;
        }
        input.stray_gold = input.find_stray_gold()?;
        match &input.stray_gold {
            Some(strays) if !job.takes_any_gold => Err(Error::usage(strays).with_hint(
                "add them to the choices or blank those cells; or pass --yes, and those rows count as wrong",
            )),
            _ => Ok(input),
        }
    }

    fn find_stray_gold(&self) -> Result<Option<String>> {
        let (fields, mut strays) = (Field::all(self.map.schema.as_ref()), Strays::default());
        if !self.map.gold.is_empty() {
            self.inputs.read(&mut |record| {
                if self.is_match(&record)? {
                    strays.add(&self.map.gold, &fields, &record.fields);
                }
                Ok(())
            })?;
        }
        Ok(strays.in_words())
    }

    fn count_matches(&self) -> Result<u64> {
        let mut matches = 0;
        self.inputs
            .read(&mut |record| self.is_match(&record).map(|is_match| matches += u64::from(is_match)))?;
        if matches == 0 {
            let all = counted(self.map.layout.records, "record");
            let cause = self.filter.as_ref().and_then(Filter::note);
            return Err(Error::usage(format!("--where picks none of the {all}"))
                .with_hint(cause.unwrap_or("check its values, whose capitals matter".into())));
        }
        Ok(matches)
    }

    fn is_match(&self, record: &Record) -> Result<bool> {
        let file = record.file.as_deref().map(Value::from);
        let value = |column: &str| {
            record
                .fields
                .get(column)
                .or(file.as_ref().filter(|_| column == TableLayout::extra_column("file")))
        };
        self.filter
            .as_ref()
            .map_or(Ok(true), |filter| filter.matches(value).map_err(|error| error.at(&record.origin)))
    }

    /// Notes for the user before the run starts.
    pub fn notes(&self) -> Vec<String> {
        let late_bytes = self.map.prompt.uncacheable_bytes();
        let caching = (late_bytes >= CACHEABLE_BYTES && self.records > 1).then(|| {
            let late = counted(late_bytes as u64, "byte");
            format!("{late} of the prompt follow its first placeholder; put them before it, and providers can cache them")
        });
        // No column was named, so nothing else would show that a first record was taken for the header.
        let columns = Vec::from_iter(
            self.map.layout.columns.iter().filter(|column| !self.map.gold.holds(column)).cloned(),
        );
        let header = (self.map.prompt.takes_whole_record() && !columns.iter().any(|column| column == "text"))
            .then(|| {
                format!("each record is sent whole, with the columns {}", one_line(&columns.join(", "), 200))
            });
        let picked = self.filter.iter().flat_map(|filter| {
            let all = counted(self.map.layout.records, "record");
            [format!("--where picks {} of {all}", grouped(self.records))].into_iter().chain(filter.note())
        });
        self.map
            .layout
            .notes
            .iter()
            .cloned()
            .chain(picked)
            .chain(self.stray_gold.clone())
            .chain(header)
            .chain(caching)
            .collect()
    }

    /// Returns notes on the corrections that it takes over.
    pub fn import(&self, run: &OwnedRun) -> Result<Vec<String>> {
        let reduce = run.write(|tx| {
            tx.set_fact(CSV_RECORDS, &self.map.layout.csv_records)?;
            tx.set_fact(DETAILS, &self.map.layout.details)?;
            tx.set_fact(READ_OPTIONS, self.inputs.options())?;
            tx.set_fact(batch::SIZE, &self.batch_size)?;
            let reduce = self.map.reduce.as_ref().map(|_| reduce::add(&self.map, tx)).transpose()?;
            if self.map.cascade.is_some() { cascade::add(tx, reduce).map(Some) } else { Ok(reduce) }
        })?;
        let originals = self.map.dedupes.then(Originals::new).transpose()?;
        let (mut is_selected, mut chunk) = (self.selector(), Chunk::default());
        let (mut position, mut matches) = (0, 0);
        self.inputs.read(&mut |mut record| {
            if self.is_match(&record)? {
                if is_selected(matches) {
                    record.gold = self.map.gold.take_from(&mut record.fields);
                    self.map.drop_unwanted_pages(&mut record, self.inputs.options());
                    self.sort(position, record, originals.as_ref(), &mut chunk)?;
                }
                matches += 1;
            }
            position += 1;
            let is_full = chunk.len() >= CHUNK_RECORDS + self.batch_size || chunk.bytes >= CHUNK_BYTES;
            if is_full { self.store(run, &mut chunk, reduce, false) } else { Ok(()) }
        })?;
        if (position, matches) != (self.map.layout.records, self.records) {
            return Err(Error::usage("the input changed while it was being read")
                .with_hint("wait until it is complete, or work on a copy"));
        }
        self.store(run, &mut chunk, reduce, true)?;
        self.map.inherit_corrections(run)
    }

    /// A record that is bound to fail or be skipped has a task of its own, as has one with pictures.
    fn sort(
        &self,
        position: u64,
        record: Record,
        originals: Option<&Originals>,
        chunk: &mut Chunk,
    ) -> Result<()> {
        chunk.bytes += record.bytes();
        let template = &self.map.prompt;
        let may_share = record.problem.is_none() && (self.batch_size > 1 || originals.is_some());
        let prompt = may_share.then(|| template.fill(&record.fields).ok()).flatten();
        let prompt = prompt.filter(|_| !record.pictures.is_empty() || !template.is_blank_for(&record.fields));
        let original = originals
            .zip(prompt.as_ref())
            .map(|(all, prompt)| all.of(position, record.pictures.iter().map(|file| &file.picture), prompt));
        match original.transpose()?.flatten() {
            Some(original) => chunk.copies.push((position, record, original)),
            None if prompt.is_some() && record.pictures.is_empty() => {
                chunk.batchable.push((position, record))
            }
            None => chunk.alone.push((position, record)),
        }
        Ok(())
    }

    /// Until the end, the records of a batch that is not full wait for more, unless they take too much room.
    fn store(&self, run: &OwnedRun, chunk: &mut Chunk, reduce: Option<TaskId>, is_last: bool) -> Result<()> {
        let Chunk { alone, mut batchable, copies, bytes } = std::mem::take(chunk);
        if !is_last && bytes < CHUNK_BYTES && copies.is_empty() {
            chunk.batchable = batchable.split_off(batchable.len() - batchable.len() % self.batch_size);
        }
        let role = self.map.role.as_deref().unwrap_or(Role::GENERAL);
        run.write(|tx| {
            let mut tasks = alone.chunks(1).chain(batchable.chunks(self.batch_size));
            tasks.try_for_each(|records| add_task(tx, records, role, reduce))?;
            copies.iter().try_for_each(|(position, record, original)| {
                add_item(tx, *position, record, None)?;
                tx.make_copy(*position, *original)
            })
        })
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
