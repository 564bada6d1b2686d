//! What people have put right. The model's own answer stays beside it.

use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::sql::{Json, json, scalar};
use super::{Item, RunTx};
use crate::error::Result;
use crate::graph::Timestamp;

const MODEL_OUTPUT: &str = "model_output";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Correction {
    /// Its copies in later runs have the same.
    pub id: u32,
    pub at: Timestamp,
    pub fields: Map<String, Value>,
    /// Its one field is the whole output.
    pub is_whole: bool,
    /// The model had no answer, so this is all there is.
    pub is_sole_answer: bool,
    /// What `fields` were at each earlier revision. A table that was exported then still shows those.
    pub earlier: Vec<Map<String, Value>>,
    /// The table that it came from.
    pub file: Option<String>,
}

impl Correction {
    /// Puts some revision's fields into an output.
    pub fn apply(&self, fields: &Map<String, Value>, output: &mut Value) {
        match output {
            _ if self.is_whole => fields.values().for_each(|value| output.clone_from(value)),
            Value::Object(own) => own.extend(fields.clone()),
            _ => *output = fields.clone().into(),
        }
    }
}

impl Item {
    pub fn models_output(&self) -> Option<&Value> {
        self.extras.get(MODEL_OUTPUT).or(self.output.as_ref()).filter(|output| !output.is_null())
    }

    pub(super) fn apply_correction(&mut self) {
        let (Some(correction), Some(output)) = (&self.correction, &mut self.output) else { return };
        self.extras.insert("corrected".into(), correction.fields.keys().cloned().collect());
        self.extras.insert(MODEL_OUTPUT.into(), output.clone());
        if !correction.earlier.is_empty() {
            self.extras.insert("revision".into(), (correction.earlier.len() + 1).into());
        }
        correction.apply(&correction.fields, output);
    }
}

impl RunTx<'_> {
    pub fn set_correction(&self, position: u64, correction: &Correction) -> Result<()> {
        let sql = "UPDATE items SET correction = ? WHERE run = ? AND position = ?";
        self.execute(sql, params![Json(correction), self.run, position]).map(drop)
    }

    /// Makes a correction the whole answer of an item, and of the copies that have none of their own.
    pub fn answer_with(&self, original: u64, correction: &Correction) -> Result<()> {
        self.set_output(original, &Value::Null)?;
        let sql = "UPDATE items SET correction = ?1 WHERE correction IS NULL AND rowid IN (
            SELECT rowid FROM items WHERE run = ?2 AND position = ?3
            UNION SELECT rowid FROM items WHERE run = ?2 AND same_as = ?3)";
        self.execute(sql, params![Json(correction), self.run, original]).map(drop)
    }

    pub fn has_corrections(&self) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM items INDEXED BY items_corrected WHERE run = ? AND correction IS NOT NULL)";
        self.one(sql, [self.run], scalar)
    }

    /// Those of the other runs with this one's name, the oldest first, each with the input that it was made for.
    pub fn corrections_of_namesakes(&self) -> Result<Vec<(Map<String, Value>, Correction)>> {
        let sql =
            "SELECT input, correction FROM runs CROSS JOIN items INDEXED BY items_corrected ON run = key
            WHERE run_name = (SELECT run_name FROM runs WHERE key = ?1) AND key <> ?1 AND phase = 'ready'
                AND correction IS NOT NULL
            ORDER BY correction ->> 'at', key";
        self.all(sql, [self.run], |row: &Row<'_>| Ok((json(row, 0)?, json(row, 1)?)))
    }

    /// How many of its corrections would be gone if the runs with these ids were deleted.
    pub fn corrections_lost_with(&self, ids: &[&str]) -> Result<u64> {
        let sql = "SELECT count(*) FROM (
            SELECT correction FROM items INDEXED BY items_corrected WHERE run = ?1 AND correction IS NOT NULL
            EXCEPT SELECT correction FROM runs CROSS JOIN items INDEXED BY items_corrected ON run = key
            WHERE run_name = (SELECT run_name FROM runs WHERE key = ?1) AND phase = 'ready' AND correction IS NOT NULL
                AND id NOT IN (SELECT value FROM json_each(?2)))";
        self.one(sql, params![self.run, Json(ids)], scalar)
    }
}
