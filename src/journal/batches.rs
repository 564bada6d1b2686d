//! Batches at a provider, and the calls in them.

use rusqlite::{Row, params};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::nesting::read_amount;
use super::sql::{Json, PAGE, from_row, json, scalar};
use super::tasks::{AFTER_TASK, read_task, select_task};
use super::{AttemptId, Charge, RunTx, StepId, WorkKey};
use crate::error::Result;
use crate::graph::{Amount, Failure, FailureKind, Task, TaskId, Timestamp};

const UNREAD: &str = "its reply came in a batch, and has not been read";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct BatchId(pub i64);

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum BatchState {
    /// Calls are being added.
    Filling,
    /// Its file may have been uploaded.
    Sealed,
    /// The provider may have it.
    Creating,
    Open,
    /// Its results are in the journal, but its files may be left.
    Collected,
    Done,
}

#[derive(Debug, Clone)]
pub(crate) struct Batch {
    pub id: BatchId,
    pub label: String,
    pub settings: Value,
    pub state: BatchState,
    pub provider_id: Option<String>,
    pub calls: u64,
    pub done: u64,
    pub sent_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
}

/// A call that is in a batch, and has no result yet.
#[derive(Clone, Copy)]
pub(crate) struct BatchCall {
    pub step: StepId,
    attempt: AttemptId,
    task: TaskId,
    pub reserved: Amount,
}

/// What becomes of a call that leaves its batch.
#[derive(Clone, Copy)]
pub(crate) enum CallEnd {
    /// A worker is to read its reply.
    Replied,
    /// Its task may go into another batch.
    Failed,
    /// Its task is to make ordinary calls.
    Barred,
    /// It never reached the provider, so it does not count as a try.
    Unsent,
}

macro_rules! select_batch {
    ($rest:literal) => {
        concat!(
            "SELECT id, label, settings, state, provider_id, calls, done, sent_at, ended_at FROM batches ",
            $rest
        )
    };
}

fn read_batch(row: &Row<'_>) -> rusqlite::Result<Batch> {
    Ok(
        from_row!(row => Batch { id, label, settings: json, state, provider_id, calls, done, sent_at, ended_at }),
    )
}

macro_rules! select_call {
    ($rest:literal) => {
        concat!(
            "SELECT batch_calls.step, attempt, task, coalesce(cost, 0), reserved_tokens FROM batch_calls
            CROSS JOIN steps ON steps.id = batch_calls.step CROSS JOIN ledger ON ledger.step = batch_calls.step
            WHERE batch_calls.state = 'out' AND batch = ? ",
            $rest
        )
    };
}

fn read_call(row: &Row<'_>) -> rusqlite::Result<BatchCall> {
    let reserved = Amount { cost: row.get(3)?, tokens: row.get(4)? };
    Ok(BatchCall { step: row.get(0)?, attempt: row.get(1)?, task: row.get(2)?, reserved })
}

impl RunTx<'_> {
    pub fn add_batch(&self, label: &str, settings: &Value) -> Result<BatchId> {
        let sql = "INSERT INTO batches (run, label, settings) VALUES (?, ?, ?)";
        self.insert(sql, params![self.run, label, Json(settings)]).map(BatchId)
    }

    pub fn add_to_batch(&self, batch: BatchId, step: StepId, task: TaskId) -> Result<()> {
        let sql = "INSERT INTO batch_calls (step, run, batch, task) VALUES (?, ?, ?, ?)";
        self.execute(sql, params![step, self.run, batch, task]).map(drop)
    }

    pub fn batches(&self) -> Result<Vec<Batch>> {
        self.all(select_batch!("WHERE run = ? ORDER BY id"), [self.run], read_batch)
    }

    pub fn batch(&self, id: BatchId) -> Result<Batch> {
        self.one(select_batch!("WHERE id = ?"), [id], read_batch)
    }

    /// Those that may cost money or hold results which the journal lacks.
    pub fn uncollected_batches(&self) -> Result<Vec<Batch>> {
        let is_out = |batch: &Batch| matches!(batch.state, BatchState::Creating | BatchState::Open);
        Ok(self.batches()?.into_iter().filter(is_out).collect())
    }

    /// Another run of the same prompt that has batches out with this model, and has some of this run's records left.
    pub fn rival_with_batches(&self, model: &str) -> Result<Option<String>> {
        let sql = "SELECT id FROM runs WHERE key <> ?1 AND title = (SELECT title FROM runs WHERE key = ?1)
            AND key IN (SELECT run FROM batches WHERE state IN ('sealed', 'creating', 'open') AND settings ->> 'model' = ?2)
            AND EXISTS (SELECT input FROM items WHERE run = ?1 INTERSECT
                SELECT input FROM items JOIN tasks ON tasks.id = task WHERE items.run = key AND state IN ('pending', 'running'))";
        self.first(sql, params![self.run, model], scalar)
    }

    /// The providers' ids for the batches of all runs.
    pub fn known_batches(&self) -> Result<Vec<String>> {
        self.all("SELECT provider_id FROM batches WHERE provider_id IS NOT NULL", [], scalar)
    }

    pub fn seal_batch(&self, batch: BatchId, calls: u64) -> Result<()> {
        self.execute("UPDATE batches SET state = 'sealed', calls = ? WHERE id = ?", params![calls, batch])
            .map(drop)
    }

    pub fn set_batch_state(
        &self,
        batch: BatchId,
        state: BatchState,
        provider_id: Option<&str>,
    ) -> Result<()> {
        let sql = "UPDATE batches SET state = ?1, provider_id = coalesce(?2, provider_id),
            sent_at = iif(?1 = 'creating', ?3, sent_at), ended_at = iif(?1 = 'collected', ?3, ended_at) WHERE id = ?4";
        self.execute(sql, params![state, provider_id, self.now, batch]).map(drop)
    }

    pub fn set_batch_progress(&self, batch: BatchId, done: u64) -> Result<()> {
        self.execute("UPDATE batches SET done = ? WHERE id = ?", params![done, batch]).map(drop)
    }

    pub fn delete_batch(&self, batch: BatchId) -> Result<()> {
        self.execute("DELETE FROM batches WHERE id = ?", [batch]).map(drop)
    }

    /// A page of the batch's calls that have no result.
    pub fn batch_calls(&self, batch: BatchId, after: StepId) -> Result<Vec<BatchCall>> {
        let sql = select_call!("AND batch_calls.step > ? ORDER BY batch_calls.step LIMIT ?");
        self.all(sql, params![batch, after, PAGE], read_call)
    }

    pub fn batch_call(&self, batch: BatchId, step: StepId) -> Result<Option<BatchCall>> {
        self.first(select_call!("AND batch_calls.step = ?"), params![batch, step], read_call)
    }

    pub fn request_of<T: DeserializeOwned>(&self, call: BatchCall) -> Result<T> {
        self.one("SELECT whole FROM step_inputs WHERE step = ?", [call.step], |row: &Row<'_>| json(row, 0))
    }

    /// What the calls in the run's batches have reserved.
    pub fn reserved_in_batches(&self) -> Result<Amount> {
        let sql = "SELECT coalesce(sum(cost), 0), coalesce(sum(reserved_tokens), 0)
            FROM ledger CROSS JOIN batch_calls USING (step) WHERE ledger.run = ? AND ledger.state = 'held'";
        self.one(sql, [self.run], read_amount)
    }

    /// Closes the attempt of a call whose step has ended, and makes its task ready again.
    pub fn leave_batch(&self, call: BatchCall, end: CallEnd, failure: Option<&Failure>) -> Result<()> {
        let state = match end {
            CallEnd::Replied => Some("returned"),
            CallEnd::Failed => Some("failed"),
            CallEnd::Barred => Some("barred"),
            CallEnd::Unsent => None,
        };
        match state {
            Some(state) => {
                self.execute("UPDATE batch_calls SET state = ? WHERE step = ?", params![state, call.step])
            }
            None => self.execute("DELETE FROM batch_calls WHERE step = ?", [call.step]),
        }?;
        self.end_attempt(call.attempt, failure.or(Some(&Failure::new(FailureKind::Interrupted, UNREAD))))?;
        let sql = "UPDATE tasks SET state = 'pending' WHERE id = ? AND state = 'running'";
        self.execute(sql, [call.task]).map(drop)
    }

    /// Ends every call of the batch that has no result. Returns what they had reserved.
    pub fn end_batch_calls(
        &self,
        batch: BatchId,
        (failure, charge): (&Failure, Charge),
        end: CallEnd,
    ) -> Result<Amount> {
        let mut reserved = Amount::default();
        while let calls @ [_, ..] = &self.batch_calls(batch, StepId(0))?[..] {
            for call in calls {
                self.end_call(call.step, Err::<&(), _>(failure), charge)?;
                self.leave_batch(*call, end, Some(failure))?;
                reserved = reserved + call.reserved;
            }
        }
        Ok(reserved)
    }

    /// How many batches have had a call of this task, or `None` if it is barred from more.
    pub fn tries_in_batches(&self, task: TaskId) -> Result<Option<u32>> {
        let sql = "SELECT iif(total(batch_calls.state = 'barred'), NULL, count(*)) FROM batch_calls
            CROSS JOIN steps ON steps.id = step CROSS JOIN attempts ON attempts.id = attempt
            WHERE batch_calls.task = ?1 AND round = (SELECT round FROM tasks WHERE id = ?1)";
        self.one(sql, [task], scalar)
    }

    /// A ready task whose reply has come in a batch, and the step of that reply.
    pub fn next_returned(&self) -> Result<Option<(Task, StepId)>> {
        let sql = select_task!(
            ", step FROM (SELECT step, task FROM batch_calls WHERE run = ? AND state = 'returned')
            CROSS JOIN tasks ON tasks.id = task WHERE state = 'pending' AND unmet = 0 LIMIT 1"
        );
        self.first(sql, [self.run], |row: &Row<'_>| Ok((read_task(row)?, row.get(AFTER_TASK)?)))
    }

    pub fn mark_read(&self, reply: StepId) -> Result<()> {
        self.execute("UPDATE batch_calls SET state = 'read' WHERE step = ?", [reply]).map(drop)
    }

    /// Takes up the attempt that got this reply, if the task is still the same work.
    pub fn continue_attempt(&self, reply: StepId, task: TaskId, work: WorkKey) -> Result<Option<AttemptId>> {
        let sql = "UPDATE attempts SET status = 'running', error = NULL, ended_at = NULL
            WHERE id = (SELECT attempt FROM steps WHERE id = ?) AND work = ?
                AND round = (SELECT round FROM tasks WHERE id = attempts.task) RETURNING id";
        let Some(attempt) = self.all(sql, params![reply, work.0], scalar)?.pop() else { return Ok(None) };
        self.execute("UPDATE tasks SET state = 'running' WHERE id = ?", [task]).map(|_| Some(attempt))
    }
}
