//! The look-ups behind the dashboard. Each is bounded, or goes a window at a time.

use rusqlite::{Row, params};
use serde::Serialize;
use serde_json::Value;

use super::EventStatus;
use super::trace::IN_SUBTREE;
use crate::error::Result;
use crate::graph::{TaskId, TaskState, Timestamp};
use crate::journal::sql::{from_row, optional_json, scalar};
use crate::journal::{AttemptId, Cap, Run, RunTx, StepId};

/// The rows that one transaction reads.
const WINDOW: u32 = 5000;

#[derive(Serialize)]
pub(crate) struct AttemptLine {
    pub attempt: i64,
    pub worker: String,
    pub status: EventStatus,
    pub error: Option<String>,
    pub started_ms: Timestamp,
    pub ended_ms: Option<Timestamp>,
}

/// What went into a step, and what came of it.
#[derive(Default)]
pub(crate) struct StepBody {
    pub input: Option<Value>,
    pub output: Option<Value>,
    pub error: Option<String>,
}

impl RunTx<'_> {
    /// It goes up with every change to the run.
    pub fn sequence(&self) -> Result<u64> {
        self.one("SELECT sequence FROM changes WHERE run = ?", [self.run], scalar)
    }

    /// The same, but also with every change to a run that is nested in it.
    pub fn sequence_with_nested(&self) -> Result<u64> {
        let sql = format!("SELECT sum(sequence) FROM runs JOIN changes ON run = key WHERE {IN_SUBTREE}");
        self.one(&sql, [self.run], scalar)
    }

    pub fn cap(&self) -> Result<Cap> {
        let sql = "SELECT cap FROM runs WHERE key = ?";
        Ok(self.one(sql, [self.run], |row: &Row<'_>| optional_json(row, 0))?.unwrap_or_default())
    }

    /// None unless the task is this run's.
    pub fn task_name(&self, task: TaskId) -> Result<Option<String>> {
        self.first("SELECT name FROM tasks WHERE id = ? AND run = ?", params![task, self.run], scalar)
    }

    pub fn sources(&self, task: TaskId) -> Result<Vec<TaskId>> {
        self.all("SELECT source FROM edges WHERE task = ?", [task], scalar)
    }

    /// The tasks to draw as predecessors of one that was added during the run and needs nothing. No edge
    /// records them: they are the needs of the task that fanned out into it, or else the run's split.
    pub fn origins(&self, task: TaskId) -> Result<Vec<TaskId>> {
        let sql = "SELECT launch FROM tasks
            WHERE id = ?1 AND launch > 0 AND NOT EXISTS (SELECT 1 FROM edges WHERE task = ?1)";
        let Some(launch) = self.first(sql, [task], scalar::<i64>)? else { return Ok(Vec::new()) };
        let sql = "SELECT source FROM tasks AS fan CROSS JOIN edges ON task = fan.id
                CROSS JOIN tasks AS need ON need.id = source
                WHERE fan.id = (SELECT min(task) FROM edges WHERE source = ?1) AND fan.kind <> 'merge'
                AND fan.launch < ?2 AND need.launch <= fan.launch
            UNION SELECT id FROM tasks
                WHERE id = (SELECT min(id) FROM tasks INDEXED BY tasks_by_run WHERE run = ?3) AND kind = 'split'";
        self.all(sql, params![task, launch, self.run], scalar)
    }

    pub fn attempts_at(&self, task: TaskId) -> Result<Vec<AttemptLine>> {
        let sql =
            "SELECT id, worker, iif(status = 'interrupted', 'failed', status), error, started_at, ended_at
            FROM attempts WHERE task = ? ORDER BY id";
        self.all(sql, [task], |row: &Row<'_>| {
            Ok(from_row!(row => AttemptLine { attempt, worker, status, error, started_ms, ended_ms }))
        })
    }

    /// The task and the attempt that an event of this run belongs to.
    pub fn place_of(&self, event_id: &str) -> Result<Option<(TaskId, AttemptId)>> {
        let mut parts = event_id.split('-');
        let attempt = match (parts.next(), parts.next().and_then(|number| number.parse().ok())) {
            (Some("step"), Some(step)) => {
                self.first("SELECT attempt FROM steps WHERE id = ?", [step], scalar)?
            }
            (Some("attempt"), attempt) => attempt,
            _ => None::<i64>,
        };
        let sql = "SELECT task, attempts.id FROM attempts JOIN tasks ON tasks.id = task
            WHERE attempts.id = ? AND run = ?";
        self.first(sql, params![attempt, self.run], |row: &Row<'_>| row.try_into())
    }

    pub fn step_body(&self, step: StepId) -> Result<StepBody> {
        // A running tool's output is only the placeholder for an interruption.
        let sql = "SELECT whole, iif(status = 'running', NULL, output), error
            FROM steps JOIN step_inputs ON step = id WHERE id = ?";
        self.one(sql, [step], |row: &Row<'_>| {
            Ok(StepBody { input: optional_json(row, 0)?, output: optional_json(row, 1)?, error: row.get(2)? })
        })
    }

    /// Those of all the run's items, in order.
    pub fn positions(&self) -> Result<Vec<u64>> {
        self.all("SELECT position FROM items WHERE run = ? ORDER BY position", [self.run], scalar)
    }

    /// Whether the task's answer came from another run.
    pub fn was_reused(&self, task: TaskId) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM answers INDEXED BY answers_by_task WHERE task = ?1)
            AND NOT EXISTS (SELECT 1 FROM attempts WHERE task = ?1 AND status = 'completed')";
        self.one(sql, [task], scalar)
    }

    /// The attempts beneath which some nested run has failed, in whole or in part.
    pub fn attempts_above_failures(&self) -> Result<Vec<AttemptId>> {
        let sql = "SELECT CAST(substr(child.parent_event, length('attempt-') + 1) AS INTEGER)
            FROM runs AS own JOIN runs AS child ON child.lineage = own.lineage || child.id || '/'
                AND child.lineage > own.lineage AND child.lineage < rtrim(own.lineage, '/') || '0'
            WHERE own.key = ? AND child.parent_event IS NOT NULL AND EXISTS (
                SELECT 1 FROM runs WHERE lineage >= child.lineage AND lineage < rtrim(child.lineage, '/') || '0'
                    AND status IN ('failed', 'partial'))";
        self.all(sql, [self.run], scalar)
    }
}

impl Run {
    /// Calls `visit` with each task's id, name, role and state, in order. Returns every edge, source first.
    pub fn walk_graph(
        &self,
        mut visit: impl FnMut(TaskId, &str, &str, TaskState),
    ) -> Result<Vec<(TaskId, TaskId)>> {
        let tasks = "SELECT id, name, role, state FROM tasks INDEXED BY tasks_by_run
            WHERE run = ? AND id > ? ORDER BY id LIMIT ?";
        let needs = "SELECT source, task FROM edges CROSS JOIN tasks ON id = task WHERE task BETWEEN ? AND ? AND run = ?";
        let (mut after, mut edges) = (TaskId(0), Vec::new());
        while let Some(last) = self.read(|tx| {
            let ids = tx.all(tasks, params![tx.run, after, WINDOW], |row: &Row<'_>| {
                visit(row.get(0)?, row.get_ref(1)?.as_str()?, row.get_ref(2)?.as_str()?, row.get(3)?);
                row.get::<_, TaskId>(0)
            })?;
            edges.extend(tx.all(needs, params![ids.first(), ids.last(), tx.run], |row: &Row<'_>| {
                <(TaskId, TaskId)>::try_from(row)
            })?);
            Ok(ids.last().copied())
        })? {
            after = last;
        }
        Ok(edges)
    }
}
