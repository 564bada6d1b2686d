//! What other processes ask of a run's owner.

use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};

use super::sql::{Json, json, scalar};
use super::{Run, RunTx};
use crate::error::Result;
use crate::graph::TaskId;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Command {
    Cancel,
    /// A task that was waiting is ready.
    Wake,
    /// The task is to end as failed.
    CancelTask(TaskId),
    /// The task's worker is to make way for another, since it has a message or a new assignee, or a need was reopened.
    Restart(TaskId),
}

impl Run {
    /// Whether this command is waiting to be handled. `None` matches any command.
    pub fn has_been_sent(&self, command: Option<&Command>) -> Result<bool> {
        self.read(|tx| tx.has_command(command))
    }
}

impl RunTx<'_> {
    fn has_command(&self, command: Option<&Command>) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM commands
            WHERE run = ? AND handled_at IS NULL AND command = coalesce(?, command))";
        self.one(sql, params![self.run, command.map(Json)], scalar)
    }

    pub fn send(&self, command: &Command) -> Result<()> {
        let sql = "INSERT INTO commands (run, command, created_at) VALUES (?, ?, ?)";
        self.execute(sql, params![self.run, Json(command), self.now]).map(drop)
    }

    pub fn take_commands(&self) -> Result<Vec<Command>> {
        // Every turn asks, and RETURNING makes a temporary table even for no rows.
        if !self.has_command(None)? {
            return Ok(Vec::new());
        }
        let sql = "UPDATE commands SET handled_at = ? WHERE run = ? AND handled_at IS NULL RETURNING command";
        self.all(sql, [self.now, self.run], |row: &Row<'_>| json(row, 0))
    }
}
