//! What each worker did: its attempt, and the steps of that attempt.

use rusqlite::{Row, params};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::sql::{Json, json, scalar};
use super::{Charge, Frames, Reservation, RunTx, WorkKey};
use crate::error::Result;
use crate::graph::{Failure, FailureKind, Task, TaskId};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct AttemptId(pub i64);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct StepId(pub i64);

impl AttemptId {
    /// Its `event_id`, as the view `agent_events` writes it.
    pub fn event(self, run: &str) -> String {
        format!("attempt-{}-{run}", self.0)
    }
}

impl RunTx<'_> {
    pub fn start_attempt(
        &self,
        task: TaskId,
        work: WorkKey,
        worker: &str,
        [agent, model]: [Option<&str>; 2],
    ) -> Result<AttemptId> {
        self.execute(
            "UPDATE OR FAIL tasks SET state = 'running', attempts = attempts + 1 WHERE id = ?",
            [task],
        )?;
        let sql = "INSERT INTO attempts (task, round, work, worker, agent, model, started_at)
            VALUES (?1, (SELECT round FROM tasks WHERE id = ?1), ?2, ?3, ?4, ?5, ?6)";
        self.insert(sql, params![task, work.0, worker, agent, model, self.now]).map(AttemptId)
    }

    pub fn end_attempt(&self, attempt: AttemptId, failure: Option<&Failure>) -> Result<()> {
        let status = match failure.map(Failure::kind) {
            None => "completed",
            Some(FailureKind::Interrupted) => "interrupted",
            Some(_) => "failed",
        };
        let sql = "UPDATE attempts SET status = ?, error = ?, ended_at = ? WHERE id = ?";
        self.execute(sql, params![status, failure.map(|failure| &failure.message), self.now, attempt])
            .map(drop)
    }

    /// Closes what a dead owner left open for this task.
    pub(super) fn abandon_attempts(&self, task: TaskId) -> Result<()> {
        let failure = Failure::new(FailureKind::Interrupted, "the process that ran it died");
        for attempt in
            self.all("SELECT id FROM attempts WHERE task = ? AND status = 'running'", [task], scalar)?
        {
            if !self.suspend(attempt)? {
                self.abandon_steps(attempt)?;
                self.end_attempt(attempt, Some(&failure))?;
            }
        }
        Ok(())
    }

    /// Records a call, and reserves its worst case, before it is sent.
    pub fn start_call(
        &self,
        attempt: AttemptId,
        request: &str,
        reserved: Reservation,
        frames: &mut Frames,
    ) -> Result<StepId> {
        let (frame, framed) = frames.split(self, request)?.unzip();
        let sql = "INSERT INTO steps (attempt, kind, input, frame, framed, started_at) VALUES (?, 'model_call', ?, ?, ?, ?)";
        let whole = frame.is_none().then_some(request);
        let step = StepId(self.insert(sql, params![attempt, whole, frame, framed, self.now])?);
        self.hold(step, reserved)?;
        Ok(step)
    }

    pub fn end_call(
        &self,
        step: StepId,
        outcome: Result<&impl Serialize, &Failure>,
        charge: Charge,
    ) -> Result<()> {
        self.end_step(step, outcome.map_err(|failure| &*failure.message))?;
        self.charge(step, charge, outcome.is_ok())
    }

    pub(super) fn end_step(&self, step: StepId, outcome: Result<&impl Serialize, &str>) -> Result<()> {
        let status = if outcome.is_ok() { "completed" } else { "failed" };
        let sql = "UPDATE steps SET status = ?, output = ?, error = ?, ended_at = ? WHERE id = ?";
        self.execute(sql, params![status, outcome.ok().map(Json), outcome.err(), self.now, step]).map(drop)
    }

    /// Closes the steps that were still running when their worker ended.
    pub fn abandon_steps(&self, attempt: AttemptId) -> Result<()> {
        let sql = "UPDATE steps SET status = 'interrupted', error = 'its worker ended first', ended_at = ?
            WHERE attempt = ? AND status = 'running' RETURNING id";
        let steps = self.all(sql, params![self.now, attempt], scalar)?;
        steps.into_iter().try_for_each(|step| self.charge(step, Charge::Unconfirmed, false))
    }

    /// Records a tool call before it runs. `output` is kept as its result if it is interrupted.
    pub fn start_tool(
        &self,
        attempt: AttemptId,
        call: &impl Serialize,
        output: Option<impl Serialize>,
    ) -> Result<StepId> {
        let sql =
            "INSERT INTO steps (attempt, kind, input, output, started_at) VALUES (?, 'tool_call', ?, ?, ?)";
        self.insert(sql, params![attempt, Json(call), output.map(Json), self.now]).map(StepId)
    }

    pub fn end_tool(&self, step: StepId, has_failed: bool, output: &impl Serialize) -> Result<()> {
        let sql =
            "UPDATE steps SET status = iif(?, 'failed', 'completed'), output = ?, ended_at = ? WHERE id = ?";
        self.execute(sql, params![has_failed, Json(output), self.now, step]).map(drop)
    }

    /// The arguments, as JSON, and the first line of the output of each call to a tool that worked.
    pub fn tool_successes(&self, tool: &str) -> Result<Vec<(String, String)>> {
        let sql = "SELECT input -> 'arguments', substr(output ->> '$.tool.text', 1, 4096)
            FROM tasks JOIN attempts ON attempts.task = tasks.id JOIN steps ON steps.attempt = attempts.id
            WHERE run = ? AND steps.kind = 'tool_call' AND steps.status = 'completed' AND input ->> 'name' = ?";
        self.all(sql, params![self.run, tool], |row: &Row<'_>| {
            Ok((row.get(0)?, row.get::<_, String>(1)?.lines().next().unwrap_or_default().to_owned()))
        })
    }

    /// Each tool call that worked in the attempts that led to the task's answer, with its output.
    pub fn tool_outputs<Call: DeserializeOwned>(&self, task: TaskId) -> Result<Vec<(Call, String)>> {
        let sql = "SELECT input, coalesce(output ->> '$.tool.text', '') FROM attempts
            JOIN steps ON steps.attempt = attempts.id
            WHERE task = ?1 AND steps.kind = 'tool_call' AND steps.status = 'completed'
                AND (round, work) = (SELECT round, work FROM attempts WHERE task = ?1 ORDER BY id DESC LIMIT 1)
            ORDER BY steps.id";
        self.all(sql, [task], |row: &Row<'_>| Ok((json(row, 0)?, row.get(1)?)))
    }

    /// Whether the pattern has found fault with an earlier answer to the task's latest work.
    pub fn was_corrected(&self, task: TaskId) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM attempts JOIN steps ON steps.attempt = attempts.id
            WHERE task = ?1 AND steps.kind = 'review'
                AND (round, work) = (SELECT round, work FROM attempts WHERE task = ?1 ORDER BY id DESC LIMIT 1))";
        self.one(sql, [task], scalar)
    }

    /// The output of each tool step with this id that worked, and its task, oldest first.
    pub fn outputs_of_step(&self, id: &str) -> Result<Vec<(TaskId, String)>> {
        let sql = "SELECT task, output ->> '$.tool.text'
            FROM tasks JOIN attempts ON attempts.task = tasks.id JOIN steps ON steps.attempt = attempts.id
            WHERE run = ? AND steps.kind = 'tool_call' AND steps.status = 'completed' AND input ->> 'id' = ?
            ORDER BY steps.id";
        self.all(sql, params![self.run, id], |row: &Row<'_>| row.try_into())
    }

    /// Records that the pattern found fault with an attempt's result.
    pub fn add_review(&self, attempt: AttemptId, review: &impl Serialize) -> Result<()> {
        let sql = "INSERT INTO steps (attempt, kind, status, output, started_at, ended_at)
            VALUES (?1, 'review', 'completed', ?2, ?3, ?3)";
        self.execute(sql, params![attempt, Json(review), self.now]).map(drop)
    }

    /// The finished steps of earlier attempts at the same work, since the task was last reopened.
    pub fn history<T: DeserializeOwned>(&self, task: TaskId, work: WorkKey) -> Result<Vec<T>> {
        let sql = "SELECT output FROM attempts JOIN steps ON steps.attempt = attempts.id
            WHERE task = ?1 AND work = ?2 AND round = (SELECT round FROM tasks WHERE id = ?1)
                AND output IS NOT NULL
            ORDER BY steps.id";
        self.all(sql, params![task, work.0], |row: &Row<'_>| json(row, 0))
    }

    /// Whether a model has finished a task that this one can be compared with: any since this one began, or, if it
    /// needs no other, one of its own kind, such as another row.
    pub fn were_others_served(&self, task: &Task) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM tasks JOIN attempts ON attempts.task = tasks.id
            WHERE run = ?1 AND state = 'succeeded' AND coalesce(agent, model) IS NOT NULL AND (
                ended_at > (SELECT min(started_at) FROM attempts WHERE task = ?2)
                OR kind = ?3 AND NOT EXISTS (SELECT 1 FROM edges WHERE task = ?2)))";
        self.one(sql, params![self.run, task.id, task.kind], scalar)
    }

    /// The worker, the agent CLI and the model of a task's latest attempt.
    pub fn last_worker(&self, task: TaskId) -> Result<[Option<String>; 3]> {
        let sql = "SELECT worker, agent, model FROM attempts WHERE task = ? ORDER BY id DESC LIMIT 1";
        Ok(self
            .first(sql, [task], |row: &Row<'_>| Ok([row.get(0)?, row.get(1)?, row.get(2)?]))?
            .unwrap_or_default())
    }
}
