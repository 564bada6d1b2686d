//! `ganger map`: one task for each record, and with `--reduce`, one answer from all their results.

mod fields;
mod import;
mod reduce;
mod tally;
mod template;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use fields::parse_fields;
pub(crate) use import::{MapInput, Selection};
pub(crate) use reduce::Coverage;
pub(crate) use tally::Tally;
use template::Template;

use super::merge;
use crate::engine::{Conclusion, Crew, Expander, Prepared, Verdict};
use crate::error::Result;
use crate::graph::{Outcome, Settlement, Task};
use crate::journal::RunTx;
use crate::model::Schema;
use crate::record::Layout;
use crate::worker::{Ask, Seat, Work};

const ROW: &str = "row";
const TALLIES: &str = "tallies";

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Map {
    prompt: Template,
    schema: Option<Schema>,
    pub reduce: Option<String>,
    pub layout: Layout,
}

/// The spec of the task for one record.
#[derive(Serialize, Deserialize)]
struct RowSpec {
    item: u64,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_document: bool,
    /// Why its document could not be read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    problem: Option<String>,
}

impl Map {
    /// The names of an output's fields, unless it is plain text or some other single value.
    pub fn output_fields(&self) -> Option<Vec<String>> {
        let properties = self.schema.as_ref()?.json()["properties"].as_object()?;
        (!properties.is_empty()).then(|| properties.keys().cloned().collect())
    }

    /// The counts and sums over a finished run's outputs.
    pub fn tallies(tx: &RunTx<'_>) -> Result<Vec<Tally>> {
        Ok(tx.fact(TALLIES)?.unwrap_or_default())
    }

    fn count(&self, tx: &RunTx<'_>) -> Result<Vec<Tally>> {
        self.schema.as_ref().map_or(Ok(Vec::new()), |schema| tally::count(tx, schema))
    }

    fn prepare_row(&self, tx: &RunTx<'_>, task: &Task) -> Result<Prepared> {
        let spec: RowSpec = task.read_spec()?;
        let item = tx.item(spec.item)?;
        Ok(match spec.problem.map_or_else(|| self.prompt.fill(&item.input), Err) {
            Ok(prompt) => Prepared::Work(Work::Ask(Ask {
                shared_bytes: Some(self.prompt.shared_bytes()),
                schema: self.schema.clone(),
                ..Ask::new(Seat::Worker, prompt)
            })),
            Err(problem) => Prepared::Settled(Settlement::Failed(format!("{}: {problem}", item.origin))),
        })
    }
}

impl Expander for Map {
    fn prepare(&self, tx: &RunTx<'_>, crew: &Crew, task: &Task) -> Result<Prepared> {
        match task.kind.as_str() {
            ROW => self.prepare_row(tx, task),
            _ => reduce::prepare(self, tx, crew, task),
        }
    }

    fn review(
        &self,
        tx: &RunTx<'_>,
        crew: &Crew,
        task: &Task,
        work: &Work,
        outcome: &Outcome,
    ) -> Result<Verdict> {
        match task.kind.as_str() {
            merge::KIND => merge::review(tx, &crew.supervisor, work, outcome),
            _ => Ok(Verdict::Stands),
        }
    }

    fn conclude(&self, tx: &RunTx<'_>) -> Result<Conclusion> {
        tx.set_fact(TALLIES, &self.count(tx)?)?;
        Ok(Conclusion { result: reduce::conclude(tx)?, is_useful: tx.progress()?.items.succeeded > 0 })
    }
}

/// A value as a prompt shows it: text as it is, nothing for null, anything else as JSON.
fn plain(value: &Value) -> std::borrow::Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        Value::Null => "".into(),
        other => other.to_string().into(),
    }
}
