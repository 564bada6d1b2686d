//! What other processes ask of a run's owner.

use rusqlite::{Row, TransactionBehavior, params};
use serde::{Deserialize, Serialize};

use super::sql::{Json, json, scalar};
use super::{Run, RunTx, now};
use crate::error::Result;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Command {
    Cancel,
}

impl Run {
    /// The one write that needs no ownership.
    pub fn send(&self, command: &Command) -> Result<()> {
        self.journal.transaction(TransactionBehavior::Immediate, |connection| {
            let sql = "INSERT INTO commands (run, command, created_at) VALUES (?, ?, ?)";
            Ok(connection.execute(sql, params![self.key, Json(command), now()]).map(drop)?)
        })
    }

    pub fn has_commands(&self) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM commands WHERE run = ? AND handled_at IS NULL)";
        self.read(|tx| tx.one(sql, [tx.run], scalar))
    }
}

impl RunTx<'_> {
    pub fn take_commands(&self) -> Result<Vec<Command>> {
        let sql = "UPDATE commands SET handled_at = ? WHERE run = ? AND handled_at IS NULL RETURNING command";
        self.all(sql, [self.now, self.run], |row: &Row<'_>| json(row, 0))
    }
}
