//! Right answers, from a column or from corrections, and the scores against them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map as Object, Value};

use super::answers::{MEASURED, STATED};
use super::{CascadeReport, Map};
use crate::error::{Error, Result};
use crate::graph::TaskState;
use crate::journal::{Item, RunTx};
use crate::pattern::placeholder::is_blank;
use crate::quality::{Field, Score, Scorer, Tolerance};
use crate::record::{find_column, unknown_column};
use crate::text::{abridged, counted, one_line, plain};

const SCORES: &str = "scores";
const MOST_STRAYS_NAMED: usize = 10;

/// Where the right answers are.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Gold {
    /// The input column for each field.
    pub columns: BTreeMap<String, String>,
    pub tolerance: Tolerance,
}

/// What is known of how right a finished map's rows are.
#[derive(Default, Serialize)]
pub(crate) struct Quality {
    pub scores: Vec<Score>,
    pub cascade: Option<CascadeReport>,
    /// `logprobs`, `stated`, or both.
    pub confidence_from: Vec<&'static str>,
}

impl Quality {
    pub fn of(tx: &RunTx<'_>) -> Result<Self> {
        let mut confidence_from = Vec::new();
        for (fact, source) in [(MEASURED, "logprobs"), (STATED, "stated")] {
            confidence_from.extend(tx.fact::<bool>(fact)?.map(|_| source));
        }
        Ok(Self {
            scores: tx.fact(SCORES)?.unwrap_or_default(),
            cascade: CascadeReport::of(tx)?,
            confidence_from,
        })
    }
}

impl Gold {
    pub fn is_empty(&self) -> bool {
        self.columns.is_empty()
    }

    /// Takes in pairs of the form `FIELD=COLUMN`.
    pub fn with(mut self, pairs: &[String], tolerance: Option<Tolerance>, map: &Map) -> Result<Self> {
        let fields = Vec::from_iter(Field::all(map.schema.as_ref()).into_iter().map(|field| field.name));
        for pair in pairs {
            let only =
                fields.first().filter(|_| fields.len() == 1).map(|field| (field.as_str(), pair.as_str()));
            let (field, column) = pair.split_once('=').or(only).ok_or_else(|| {
                Error::usage(format!("--gold {pair} does not say which field it is for"))
                    .with_hint("write FIELD=COLUMN")
            })?;
            let find = |name, all| {
                find_column(name, all).cloned().ok_or_else(|| unknown_column(name, all).at("--gold"))
            };
            self.columns.insert(find(field, &fields)?, find(column, &map.layout.columns)?);
        }
        Ok(Self { tolerance: tolerance.unwrap_or(self.tolerance), ..self })
    }

    pub fn holds(&self, column: &str) -> bool {
        self.columns.values().any(|own| own == column)
    }

    /// Takes its columns out of a record.
    pub(super) fn take_from(&self, fields: &mut Object<String, Value>) -> Object<String, Value> {
        self.columns.values().filter_map(|column| fields.shift_remove_entry(column)).collect()
    }

    /// An item's right value for a field, if it has one, and whether that is a correction.
    pub fn of(&self, item: &Item, field: &Field) -> Option<(Value, bool)> {
        if let Some(value) =
            item.correction.as_ref().and_then(|correction| correction.fields.get(&field.name))
        {
            return Some((value.clone(), true));
        }
        let column = self.columns.get(&field.name)?;
        let cell = item
            .gold
            .get(column)
            .or(item.input.get(column))
            .filter(|cell| cell.is_array() || !is_blank(cell))?;
        Some((field.read(cell).unwrap_or_else(|_| cell.clone()), false))
    }
}

/// The gold values that no answer could equal, with how often each comes.
#[derive(Default)]
pub(super) struct Strays(BTreeMap<(String, String), u64>);

impl Strays {
    pub fn add(&mut self, gold: &Gold, fields: &[Field], record: &Object<String, Value>) {
        for field in fields {
            let cell = gold.columns.get(&field.name).and_then(|column| record.get(column));
            if let Some(cell) = cell.filter(|cell| field.read(cell).is_err()) {
                *self.0.entry((field.name.clone(), one_line(&plain(cell), 60))).or_default() += 1;
            }
        }
    }

    pub fn in_words(&self) -> Option<String> {
        let named = self
            .0
            .iter()
            .map(|((field, value), rows)| format!("`{value}` for {field} ({})", counted(*rows, "row")));
        let named = abridged(&Vec::from_iter(named), MOST_STRAYS_NAMED);
        (!self.0.is_empty()).then(|| {
            format!("some gold values are not among the choices, or not of the field's type: {named}")
        })
    }
}

impl Map {
    /// A score for each field that has right answers. It is the model's own output that is scored.
    pub fn scores(&self, tx: &RunTx<'_>, gold: &Gold) -> Result<Vec<Score>> {
        if gold.is_empty() && !tx.has_corrections()? {
            return Ok(Vec::new());
        }
        let mut scorers = Vec::from_iter(
            Field::all(self.schema.as_ref()).into_iter().map(|field| Scorer::new(field, gold.tolerance)),
        );
        tx.each_item(|item| {
            let confidence = item.confidence().filter(|_| self.cascade.is_none());
            for scorer in
                scorers.iter_mut().filter(|_| matches!(item.state, TaskState::Succeeded | TaskState::Failed))
            {
                if let Some((right, is_correction)) = gold.of(&item, &scorer.field) {
                    scorer.add(&right, is_correction, item.models_output(), confidence);
                }
            }
            Ok(())
        })?;
        Ok(scorers.into_iter().map(Scorer::finish).filter(|score| score.rows > 0).collect())
    }

    /// Refuses what would show the model its gold, or asks for a confidence in free text.
    pub(super) fn check_quality(&self) -> Result<()> {
        let grouped_by = self.group_by.as_ref().map(|group_by| &group_by.name);
        let shown =
            self.prompt.paths().map(|path| &path[0]).chain(grouped_by).find(|column| self.gold.holds(column));
        if let Some(column) = shown {
            return Err(Error::usage(format!(
                "`{column}` holds the right answers, which the model must not see"
            ))
            .with_hint("leave it out of the prompt and of --group-by"));
        }
        if self.is_rated && self.fields().is_none() {
            return Err(Error::usage("--confidence and --escalate need an answer with fields")
                .with_hint("give its form with --fields, as in 'team: billing|support'"));
        }
        Ok(())
    }

    pub(super) fn record_scores(&self, tx: &RunTx<'_>) -> Result<()> {
        tx.set_fact(SCORES, &self.scores(tx, &self.gold)?)
    }

    /// Whether its prompt shows the model this column.
    pub fn shows(&self, column: &str) -> bool {
        self.prompt.uses(column) && !self.gold.holds(column)
    }
}
