//! `ganger map`: one task for each record, and with `--reduce`, one answer from all their results.

mod answers;
mod batch;
mod cascade;
mod corrections;
mod coverage;
mod dedupe;
mod fields;
mod gold;
mod groups;
mod import;
mod parts;
mod quote;
mod reduce;
mod reread;
mod row;
mod store;
mod survey;
mod tally;
mod template;
mod values;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Mutex, OnceLock};

use serde::{Deserialize, Serialize};

pub(crate) use cascade::{Cascade, CascadeReport};
pub(crate) use coverage::Coverage;
pub(crate) use fields::parse_fields;
pub(crate) use gold::{Gold, Quality};
pub(super) use import::{CHUNK_BYTES, CHUNK_RECORDS};
pub(crate) use import::{MapInput, MapJob, Selection};
pub(crate) use quote::refuse_quotes;
pub(super) use store::store_pictures;
pub(crate) use survey::Survey;
pub(crate) use tally::Tally;

use self::answers::AskedSchemas;
use self::groups::GroupBy;
use self::tally::Counter;
use super::Steerable;
use super::merge::Merge;
use super::placeholder::Template;
use super::planning::Phase;
use super::{Behavior, Needs, Role, Rows, window};
use crate::engine::{Conclusion, Context, Estimate, Expander, ModelRegistry, Prepared, Verdict};
use crate::error::Result;
use crate::folder::WorkDir;
use crate::graph::{Outcome, Progress, Task};
use crate::journal::{OwnedRun, RunTx};
use crate::model::Schema;
use crate::record::{Details, Layout};
use crate::worker::{Branching, Work};

const ROW: &str = "row";
const BATCH: &str = "batch";
pub(super) const PART: &str = "part";
const CASCADE: &str = "cascade";
/// The role of the tasks that a cascade gives to its strong model.
pub(crate) const ESCALATED: &str = "escalated";
const GROUPING: &str = "grouping";
const TALLIES: &str = "tallies";
const DETAILS: &str = "details of the input";
const CSV_RECORDS: &str = "records from CSV";

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Map {
    prompt: Template,
    pub schema: Option<Schema>,
    /// Without one, workers have no tools and no instructions but the prompt.
    pub role: Option<String>,
    pub reduce: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    group_by: Option<GroupBy>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    dedupes: bool,
    #[serde(default, skip_serializing_if = "Gold::is_empty")]
    pub gold: Gold,
    /// Each row gets a confidence.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_rated: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cascade: Option<Cascade>,
    pub layout: Layout,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branching: Option<Branching>,
    #[serde(skip)]
    asked_schemas: OnceLock<AskedSchemas>,
    /// For corrections, which give only some fields.
    #[serde(skip)]
    partial_schema: OnceLock<Schema>,
    #[serde(skip)]
    batch_schemas: Mutex<HashMap<usize, Schema>>,
}

impl Map {
    /// The counts and sums over a finished run's outputs.
    pub fn tallies(tx: &RunTx<'_>) -> Result<Vec<Tally>> {
        Ok(tx.fact(TALLIES)?.unwrap_or_default())
    }

    /// Records the tallies and the scores.
    fn recount(&self, tx: &RunTx<'_>) -> Result<()> {
        self.record_scores(tx)?;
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
        self.reduce.is_some() && (self.group_by.is_some() || self.dedupes || self.cascade.is_some())
    }
}

impl Behavior for Map {
    fn needs(&self) -> Needs<'_> {
        let (role, is_light) = (self.role.as_deref(), self.branching.is_none());
        let strong_model = self.cascade.as_ref().map(|cascade| cascade.model.as_str());
        Needs { tools: role.is_some(), role, is_light, strong_model, ..Needs::default() }
    }

    fn branching(&self) -> Option<&Branching> {
        self.branching.as_ref()
    }

    fn branching_mut(&mut self) -> Option<&mut Branching> {
        self.branching.as_mut()
    }

    fn steerable(&self, task: &Task) -> Steerable {
        if self.branching.is_some() && task.kind == ROW { Steerable::Messages } else { Steerable::Assignee }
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

    fn cautions(&self, tx: &RunTx<'_>, registry: &ModelRegistry) -> Result<Vec<String>> {
        self.doubts_about_cascade(tx, registry)
    }

    fn estimate_caveat(&self, _: u64, _: &Estimate) -> Option<&'static str> {
        self.cascade
            .as_ref()
            .map(|_| "That is the cheap model's part. The strong model's depends on how often the two agree.")
    }
}

impl Expander for Map {
    fn prepare(&self, cx: Context<'_>) -> Result<Prepared> {
        let Context { tx, task, .. } = cx;
        match task.kind.as_str() {
            ROW => self.in_role(tx, row::prepare(self, cx)?),
            BATCH => batch::prepare(self, cx),
            CASCADE => cascade::prepare(self, cx),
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

    fn can_wait(&self, task: &Task) -> bool {
        self.role.is_none() && task.role != ESCALATED && [ROW, BATCH, PART].contains(&&*task.kind)
    }

    fn review(&self, cx: Context<'_>, work: &Work, outcome: &Outcome) -> Result<Verdict> {
        match (cx.task.kind.as_str(), outcome) {
            (BATCH, _) => batch::review(self, cx, work, outcome),
            (ROW, Ok(answer)) => row::review(self, cx, answer),
            (_, Ok(answer)) => parts::review(self, cx, work, answer),
            _ => window::review(
                cx.tx,
                cx.registry.member(cx.registry.route_for(&cx.task.role, work)),
                work,
                outcome,
            ),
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
