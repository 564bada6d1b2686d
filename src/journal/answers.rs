//! The cache of answers, so that the same request is not paid for in two runs.
//!
//! Identical requests within one run are samples, and each gets an answer of its own: a run's nth such
//! request reuses only another run's nth.

use rusqlite::{Row, params};
use serde_json::Value;

use super::RunTx;
use super::sql::{Json, json, scalar};
use crate::error::Result;
use crate::graph::TaskId;

/// The hash of a whole request and of who answers it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct WorkKey(pub [u8; 16]);

impl RunTx<'_> {
    /// The answer that this task got to the same request before it was reopened.
    pub fn own_answer(&self, task: TaskId, key: WorkKey) -> Result<Option<Value>> {
        let sql = "SELECT iif(value = '', result, value) FROM answers INDEXED BY answers_by_task
            JOIN tasks ON id = task WHERE task = ? AND key = ?";
        self.first(sql, params![task, key.0], |row: &Row<'_>| json(row, 0))
    }

    /// The newest answer of another run that this run has not used yet.
    pub fn other_runs_answer(&self, key: WorkKey) -> Result<Option<Value>> {
        // Hops from run to run, since a run may hold a million answers with one key.
        let mut before = i64::MAX;
        let previous_run = "SELECT max(run) FROM answers WHERE key = ? AND run < ?";
        while let Some(run) = self.one(previous_run, params![key.0, before], scalar::<Option<i64>>)? {
            let sql = "SELECT iif(value = '', result, value) FROM answers JOIN tasks ON id = task
                WHERE key = ?1 AND answers.run = ?2
                    AND ordinal = (SELECT coalesce(max(ordinal) + 1, 0) FROM answers WHERE key = ?1 AND run = ?3)";
            let answer = self.first(sql, params![key.0, run, self.run], |row: &Row<'_>| json(row, 0))?;
            if answer.is_some() {
                return Ok(answer);
            }
            before = run;
        }
        Ok(None)
    }

    /// An answer that is the task's result already is not stored again.
    pub fn cache_answer(&self, task: TaskId, key: WorkKey, answer: &Value) -> Result<()> {
        let sql = "INSERT OR FAIL INTO answers VALUES (
            ?1, ?2, (SELECT coalesce(max(ordinal) + 1, 0) FROM answers WHERE key = ?1 AND run = ?2),
            ?3, iif(?4 = (SELECT result FROM tasks WHERE id = ?3), '', ?4))";
        self.execute(sql, params![key.0, self.run, task, Json(answer)]).map(drop)
    }
}
