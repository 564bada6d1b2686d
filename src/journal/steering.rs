//! What a user has done to single tasks: messages for their workers, and follow-ups to their finished work.

use std::collections::BTreeMap;

use rusqlite::{Row, params};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::sql::{json, scalar};
use super::{AttemptId, RunTx, StepId};
use crate::error::Result;
use crate::graph::TaskId;

const MESSAGES: &str = "messages";

/// All that each task has been told, oldest first.
pub(crate) type Messages = BTreeMap<TaskId, Vec<String>>;

impl RunTx<'_> {
    pub fn messages(&self) -> Result<Messages> {
        Ok(self.fact(MESSAGES)?.unwrap_or_default())
    }

    pub fn add_message(&self, task: TaskId, text: &str) -> Result<()> {
        let mut messages = self.messages()?;
        messages.entry(task).or_default().push(text.into());
        self.set_fact(MESSAGES, &messages)
    }

    /// Records that this attempt is the first of its conversation to be given a message.
    pub fn deliver_message(&self, attempt: AttemptId, text: &str, step: &impl Serialize) -> Result<()> {
        let input = json!({"name": "message", "messages": [{"user": text}]});
        self.end_step(self.add_step(attempt, None, "message", &input)?, Ok(step))
    }

    /// Records what an agent CLI said on the way to its answer.
    pub fn add_commentary(
        &self,
        attempt: AttemptId,
        phase: Option<StepId>,
        note: &impl Serialize,
    ) -> Result<()> {
        self.end_step(self.add_step(attempt, phase, "message", &json!({"name": "commentary"}))?, Ok(note))
    }

    /// Makes a task pending again with its conversation, as `reopen` does without. With `is_kept_by_all`, the
    /// finished tasks that need it keep theirs too.
    pub fn reopen_to_continue(&self, task: TaskId, is_kept_by_all: bool) -> Result<()> {
        let sql = "WITH RECURSIVE reached (id) AS (
                VALUES (?1) UNION SELECT task FROM edges JOIN reached ON source = reached.id WHERE ?2)
            UPDATE tasks SET keeps_history = 1
            WHERE id IN reached AND (state = 'succeeded' OR id = ?1 AND state = 'failed')";
        self.execute(sql, params![task, is_kept_by_all])?;
        self.reopen(vec![task])
    }

    /// The running tasks that are this one, or that have a need which was reopened.
    pub fn running_and_outdated(&self, task: TaskId) -> Result<Vec<TaskId>> {
        let sql = "SELECT id FROM tasks WHERE run = ? AND state = 'running' AND (id = ? OR unmet > 0)";
        self.all(sql, params![self.run, task], scalar)
    }

    /// The agent CLI that last had the task and its latest checkpoint, passing over attempts with a step of this id.
    pub fn last_conversation<T: DeserializeOwned>(
        &self,
        task: TaskId,
        without_step: &str,
    ) -> Result<Option<(String, T)>> {
        let sql = "SELECT agent, output -> 'conversation' FROM attempts JOIN steps ON steps.attempt = attempts.id
            WHERE task = ? AND steps.kind = 'checkpoint' AND output -> 'conversation' IS NOT NULL AND NOT EXISTS (
                SELECT 1 FROM steps AS other WHERE other.attempt = attempts.id AND other.input ->> 'id' = ?)
            ORDER BY steps.id DESC LIMIT 1";
        self.first(sql, params![task, without_step], |row: &Row<'_>| Ok((row.get(0)?, json(row, 1)?)))
    }

    /// Counts a write by another process as a change, for those who watch the run.
    pub fn note_change(&self) -> Result<()> {
        self.execute("UPDATE changes SET sequence = sequence + 1 WHERE run = ?", [self.run]).map(drop)
    }

    pub fn is_in_batch(&self, task: TaskId) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM batch_calls WHERE task = ? AND state IN ('out', 'returned'))";
        self.one(sql, [task], scalar)
    }
}
