//! `ganger map`: one task for each record, and with `--reduce`, one answer from all their results.

mod batch;
mod coverage;
mod dedupe;
mod fields;
mod groups;
mod import;
mod parts;
mod quote;
mod reduce;
mod reread;
mod row;
mod store;
mod tally;
mod template;
mod values;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Mutex, OnceLock};

use serde::{Deserialize, Serialize};

pub(crate) use coverage::Coverage;
pub(crate) use fields::parse_fields;
pub(super) use import::{CHUNK_BYTES, CHUNK_RECORDS};
pub(crate) use import::{MapInput, MapJob, Selection};
pub(crate) use quote::refuse_quotes;
pub(super) use store::store_pictures;
pub(crate) use tally::Tally;

use self::groups::GroupBy;
use self::tally::Counter;
use super::merge::Merge;
use super::placeholder::{Template, plain};
use super::planning::Phase;
use super::{Behavior, Needs, Role, Rows, window};
use crate::engine::{Conclusion, Context, Expander, Prepared, Verdict};
use crate::error::Result;
use crate::folder::WorkDir;
use crate::graph::{Outcome, Progress};
use crate::journal::{OwnedRun, RunTx};
use crate::model::Schema;
use crate::record::{Details, Layout};
use crate::worker::{Branching, Work};

const ROW: &str = "row";
const BATCH: &str = "batch";
pub(super) const PART: &str = "part";
const GROUPING: &str = "grouping";
const TALLIES: &str = "tallies";
const DETAILS: &str = "details of the input";
const CSV_RECORDS: &str = "records from CSV";

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Map {
    prompt: Template,
    schema: Option<Schema>,
    /// Without one, workers have no tools and no instructions but the prompt.
    pub role: Option<String>,
    pub reduce: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    group_by: Option<GroupBy>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    dedupes: bool,
    pub layout: Layout,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branching: Option<Branching>,
    /// Set if the schema has quotes.
    #[serde(skip)]
    unmarked_schema: OnceLock<Option<Schema>>,
    #[serde(skip)]
    batch_schemas: Mutex<HashMap<usize, Schema>>,
}

impl Map {
    /// The counts and sums over a finished run's outputs.
    pub fn tallies(tx: &RunTx<'_>) -> Result<Vec<Tally>> {
        Ok(tx.fact(TALLIES)?.unwrap_or_default())
    }

    /// Counts them again, after an output has changed.
    pub fn recount(&self, tx: &RunTx<'_>) -> Result<()> {
        tx.set_fact(TALLIES, &self.count(tx)?)
    }

    /// The types and formats of the input's columns.
    pub fn details(tx: &RunTx<'_>) -> Result<Details> {
        Ok(tx.fact(DETAILS)?.unwrap_or_default())
    }

    /// The positions of the records that came from CSV files.
    pub fn csv_records(tx: &RunTx<'_>) -> Result<Vec<Range<u64>>> {
        Ok(tx.fact(CSV_RECORDS)?.unwrap_or_default())
    }

    /// The schema as the model gets it.
    fn asked_schema(&self) -> Option<&Schema> {
        let unmarked = self.unmarked_schema.get_or_init(|| self.schema.as_ref().and_then(quote::unmarked));
        unmarked.as_ref().or(self.schema.as_ref())
    }

    /// The schema, if it has quotes.
    fn quoting_schema(&self) -> Option<&Schema> {
        self.schema.as_ref().filter(|own| self.asked_schema().is_some_and(|asked| !std::ptr::eq(*own, asked)))
    }

    fn in_role(&self, tx: &RunTx<'_>, prepared: Prepared) -> Result<Prepared> {
        match (prepared, &self.role) {
            (Prepared::Work(Work::Ask(ask)), Some(role)) => {
                Ok(Prepared::Work(Work::Ask(Role::assign(tx, role, ask)?)))
            }
            (prepared, _) => Ok(prepared),
        }
    }

    fn count(&self, tx: &RunTx<'_>) -> Result<Vec<Tally>> {
        let Some(mut counter) = self.schema.as_ref().map(Counter::new) else { return Ok(Vec::new()) };
        tx.each_item(|item| {
            counter.add_item(&item);
            Ok(())
        })?;
        Ok(counter.tallies)
    }

    /// The names of an output's fields, unless it is a single value.
    fn fields(&self) -> Option<Vec<String>> {
        let properties = self.schema.as_ref().and_then(|schema| schema.json()["properties"].as_object());
        properties.filter(|all| !all.is_empty()).map(|all| all.keys().cloned().collect())
    }

    /// Whether results reach the reduce item by item once all are known, rather than task by task.
    fn is_gathered(&self) -> bool {
        self.reduce.is_some() && (self.group_by.is_some() || self.dedupes)
    }
}

impl Behavior for Map {
    fn needs(&self) -> Needs<'_> {
        let (role, is_light) = (self.role.as_deref(), self.branching.is_none());
        Needs { tools: role.is_some(), role, is_light, ..Needs::default() }
    }

    fn branching(&self) -> Option<&Branching> {
        self.branching.as_ref()
    }

    fn rows(&self) -> Option<Rows<'_>> {
        Some(Rows {
            layout: &self.layout,
            schema: self.schema.as_ref(),
            fields: self.fields(),
            group_by: self.group_by.as_ref().map(|group_by| group_by.name.as_str()),
            are_result: self.reduce.is_none() || self.group_by.is_some(),
        })
    }

    fn begin(&self, run: &OwnedRun, folder: &WorkDir, _: Option<Phase>) -> Result<()> {
        reread::unreadable(self, run, folder)
    }

    fn closing_note(&self, tx: &RunTx<'_>) -> Result<Option<String>> {
        self.branching.as_ref().map(|branching| branching.describe_merges(tx)).transpose()
    }
}

impl Expander for Map {
    fn prepare(&self, cx: Context<'_>) -> Result<Prepared> {
        let Context { tx, task, .. } = cx;
        match task.kind.as_str() {
            ROW => self.in_role(tx, row::prepare(self, cx)?),
            BATCH => batch::prepare(self, cx),
            GROUPING => groups::prepare(self, cx),
            PART => self.in_role(tx, parts::prepare(self, cx)?),
            _ => {
                let merge: Merge = task.read_spec()?;
                match &merge.task_of_parts {
                    Some(task_of_parts) => parts::prepare_combine(self, cx, &merge, task_of_parts),
                    None => reduce::prepare(self, cx, &merge),
                }
            }
        }
    }

    fn review(&self, cx: Context<'_>, work: &Work, outcome: &Outcome) -> Result<Verdict> {
        match (cx.task.kind.as_str(), outcome) {
            (BATCH, _) => batch::review(self, cx, work, outcome),
            (ROW, Ok(answer)) => row::review(self, cx, answer),
            (_, Ok(answer)) => parts::review(self, cx, work, answer),
            _ => window::review(cx.tx, cx.registry.member(work.model()), work, outcome),
        }
    }

    fn conclude(&self, tx: &RunTx<'_>) -> Result<Conclusion> {
        self.recount(tx)?;
        let Progress { items, tasks, .. } = tx.progress()?;
        Ok(Conclusion {
            // Unless another has failed, a task is skipped only for a blank record or an empty group.
            needless_tasks: tasks.skipped,
            ..Conclusion::new(reduce::conclude(self, tx)?, items.succeeded > 0)
        })
    }
}
