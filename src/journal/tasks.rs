//! Tasks and their transitions.

use std::ops::RangeInclusive;

use rusqlite::{Row, params};
use serde::Serialize;

use super::RunTx;
use super::sql::{Json, PAGE, from_row, json, optional_json, scalar};
use crate::error::Result;
use crate::graph::{Need, NewTask, Settlement, Task, TaskId, TaskState, Timestamp};

/// Builds a query whose first columns are those that [`read_task`] reads.
macro_rules! select_task {
    ($rest:literal) => {
        concat!(
            "SELECT tasks.id, name, role, kind, spec, priority, state, result, error, attempts, failures,
                on_fallback, tasks.round ",
            $rest
        )
    };
}
pub(super) use select_task;

/// The index of the first column after a task's own.
pub(super) const AFTER_TASK: usize = 13;

pub(super) fn read_task(row: &Row<'_>) -> rusqlite::Result<Task> {
    Ok(from_row!(row => Task {
        id, name, role, kind, spec: json, priority, state, result: optional_json, error, attempts, failures,
        tier, round,
    }))
}

impl RunTx<'_> {
    pub fn add_task(&self, task: &NewTask<'_>) -> Result<TaskId> {
        self.add_task_for_items(task, 0)
    }

    /// Adds a task that decides the outcome of `items` items, which the caller then adds.
    pub fn add_task_for_items(&self, task: &NewTask<'_>, items: usize) -> Result<TaskId> {
        self.insert(
            "INSERT OR FAIL INTO tasks (run, name, role, kind, spec, priority, items, launch)
             VALUES (?1, ?, ?, ?, ?, ?, ?,
                (SELECT iif(phase = 'importing', 0, sequence) FROM runs JOIN changes ON run = key WHERE key = ?1))",
            params![self.run, task.name, task.role, task.kind, Json(&task.spec), task.priority, items],
        )
        .map(TaskId)
    }

    pub fn set_spec(&self, task: TaskId, spec: &impl Serialize) -> Result<()> {
        self.execute("UPDATE tasks SET spec = ? WHERE id = ?", params![Json(spec), task]).map(drop)
    }

    /// Replaces a task's definition, keeping its edges and its attempts.
    pub fn redefine_task(&self, id: TaskId, task: &NewTask<'_>, items: usize) -> Result<()> {
        let sql = "UPDATE tasks SET name = ?, kind = ?, spec = ?, items = ? WHERE id = ?";
        self.execute(sql, params![task.name, task.kind, Json(&task.spec), items, id]).map(drop)
    }

    pub fn task(&self, id: TaskId) -> Result<Task> {
        self.one(select_task!("FROM tasks WHERE id = ?"), [id], read_task)
    }

    /// A page of the run's tasks, in the order that they were added.
    pub fn tasks_after(&self, after: Option<TaskId>) -> Result<Vec<Task>> {
        let sql =
            select_task!("FROM tasks INDEXED BY tasks_by_run WHERE run = ? AND id > ? ORDER BY id LIMIT ?");
        self.all(sql, params![self.run, after.unwrap_or(TaskId(0)), PAGE], read_task)
    }

    /// For the runs whose tasks are few, such as a plan's.
    pub fn all_tasks(&self) -> Result<Vec<Task>> {
        let sql = select_task!("FROM tasks INDEXED BY tasks_by_run WHERE run = ? ORDER BY id");
        self.all(sql, [self.run], read_task)
    }

    pub fn tasks_in(&self, state: TaskState, limit: u32) -> Result<Vec<Task>> {
        let sql = select_task!("FROM tasks WHERE run = ? AND state = ? ORDER BY id LIMIT ?");
        self.all(sql, params![self.run, state, limit], read_task)
    }

    /// The pending tasks that have been reopened, and whose specs have this key.
    pub fn reopened_with(&self, key: &str) -> Result<Vec<Task>> {
        let sql = select_task!(
            "FROM tasks WHERE run = ? AND state = 'pending' AND round > 0 AND spec ->> ? IS NOT NULL"
        );
        self.all(sql, params![self.run, key], read_task)
    }

    pub fn tasks_of_kind(&self, kind: &str) -> Result<Vec<TaskId>> {
        self.all("SELECT id FROM tasks WHERE run = ? AND kind = ?", params![self.run, kind], scalar)
    }

    /// Gives a task that has ended another result. What needs it is not told.
    pub fn set_result(&self, task: TaskId, result: &impl Serialize) -> Result<()> {
        let sql = "UPDATE tasks SET state = 'succeeded', result = ?, error = NULL WHERE id = ?";
        self.execute(sql, params![Json(result), task]).map(drop)
    }

    /// The ready task with the longest remaining path, and among those the oldest.
    pub fn next_ready(&self) -> Result<Option<Task>> {
        let sql = select_task!(
            "FROM tasks INDEXED BY tasks_ready
             WHERE run = ? AND state = 'pending' AND unmet = 0 AND not_before IS NULL
             ORDER BY priority DESC, id LIMIT 1"
        );
        self.first(sql, [self.run], read_task)
    }

    /// About `size` of the ready tasks, spread evenly, starting with the first; and how many are ready in all.
    pub fn sample_ready(&self, size: u64) -> Result<(Vec<TaskId>, u64)> {
        let ready = "FROM tasks INDEXED BY tasks_ready
            WHERE run = ?1 AND state = 'pending' AND unmet = 0 AND not_before IS NULL";
        let count: u64 = self.one(&format!("SELECT count(*) {ready}"), [self.run], scalar)?;
        let first = self.next_ready()?.map(|task| task.id);
        let sample = format!("SELECT id {ready} AND (id - ?2) % ?3 = 0 ORDER BY priority DESC, id");
        Ok((self.all(&sample, params![self.run, first, count.div_ceil(size).max(1)], scalar)?, count))
    }

    /// The highest id in the store. Within a transaction, the tasks added next follow it.
    pub fn newest_task(&self) -> Result<TaskId> {
        self.one("SELECT coalesce(max(id), 0) FROM tasks", [], scalar)
    }

    pub fn ready_among(&self, ids: RangeInclusive<TaskId>) -> Result<Vec<TaskId>> {
        let sql = "SELECT id FROM tasks WHERE id BETWEEN ? AND ? AND state = 'pending' AND unmet = 0";
        self.all(sql, [ids.start(), ids.end()], scalar)
    }

    /// Makes ready the tasks whose backoff is over, and says when the next one's will be.
    pub fn end_backoffs(&self) -> Result<Option<Timestamp>> {
        self.execute(
            "UPDATE tasks SET not_before = NULL WHERE run = ? AND not_before <= ?",
            [self.run, self.now],
        )?;
        self.one(
            "SELECT min(not_before) FROM tasks WHERE run = ? AND not_before IS NOT NULL",
            [self.run],
            scalar,
        )
    }

    /// Puts a task back among the pending, with no failure counted against it.
    pub fn requeue(&self, task: TaskId) -> Result<()> {
        self.execute("UPDATE tasks SET state = 'pending' WHERE id = ?", [task]).map(drop)
    }

    pub fn retry_later(&self, task: TaskId, not_before: Timestamp) -> Result<()> {
        let sql = "UPDATE tasks SET state = 'pending', failures = failures + 1, not_before = ? WHERE id = ?";
        self.execute(sql, params![not_before, task]).map(drop)
    }

    /// Requeues the task for a later model of its route. The column `on_fallback` holds the tier.
    pub fn move_to_tier(&self, task: TaskId, tier: usize) -> Result<()> {
        let sql = "UPDATE tasks SET state = 'pending', failures = 0, on_fallback = ? WHERE id = ?";
        self.execute(sql, params![tier, task]).map(drop)
    }

    /// Lets the task go on from its steps when it is next reopened, rather than start afresh.
    pub fn keep_history(&self, task: TaskId) -> Result<()> {
        self.execute("UPDATE tasks SET keeps_history = 1 WHERE id = ?", [task]).map(drop)
    }

    /// Ends a task, and skips whatever needed it to succeed if it did not. Returns all that have ended.
    pub fn settle(&self, task: &Task, settlement: Settlement) -> Result<Vec<TaskId>> {
        let mut ended = Vec::new();
        let mut ending = vec![(task.id, settlement)];
        while let Some((id, settlement)) = ending.pop() {
            let (state, result, error) = match &settlement {
                Settlement::Succeeded(result) => (TaskState::Succeeded, Some(Json(result)), None),
                Settlement::Failed(error) => (TaskState::Failed, None, Some(error)),
                Settlement::Skipped(reason) => (TaskState::Skipped, None, Some(reason)),
            };
            let sql = "UPDATE OR FAIL tasks SET state = ?, result = ?, error = ?, not_before = NULL
                WHERE id = ? AND state IN ('pending', 'running', 'waiting')";
            if self.execute(sql, params![state, result, error, id])? == 0 {
                continue;
            }
            ended.push(id);
            for (dependent, need) in self.dependents(id)? {
                self.execute("UPDATE tasks SET unmet = unmet - 1 WHERE id = ?", [dependent])?;
                if need == Need::Succeeded && state != TaskState::Succeeded {
                    let cause = error.map_or_else(String::new, |error| error.clone());
                    let reason = if id == task.id {
                        format!("needs {}, which failed: {cause}", task.name)
                    } else {
                        cause
                    };
                    ending.push((dependent, Settlement::Skipped(reason)));
                }
            }
        }
        Ok(ended)
    }

    /// Makes every failed task pending again, with all that was skipped for it or merged without it.
    pub fn reopen_failed(&self) -> Result<()> {
        let page = "SELECT id FROM tasks WHERE run = ? AND state = 'failed' LIMIT ?";
        loop {
            let reopening: Vec<TaskId> = self.all(page, params![self.run, PAGE], scalar)?;
            if reopening.is_empty() {
                return Ok(());
            }
            self.reopen(reopening)?;
        }
    }

    /// Makes these tasks pending again, with all that was skipped for them or merged without them.
    /// A task stays skipped while another of its needs has failed. A cancelled one never settled, and is left.
    pub fn reopen(&self, mut reopening: Vec<TaskId>) -> Result<()> {
        while let Some(id) = reopening.pop() {
            let sql = "UPDATE tasks SET state = 'pending', result = NULL, error = NULL,
                    round = round + (NOT keeps_history), keeps_history = 0, failures = 0, on_fallback = 0
                    WHERE id = ?1 AND (state IN ('succeeded', 'failed') OR state = 'skipped' AND NOT EXISTS (
                        SELECT 1 FROM edges JOIN tasks AS needed ON needed.id = source
                        WHERE task = ?1 AND need = 'succeeded' AND needed.state IN ('failed', 'skipped')))";
            if self.execute(sql, [id])? == 0 {
                continue;
            }
            for (dependent, _) in self.dependents(id)? {
                self.execute("UPDATE tasks SET unmet = unmet + 1 WHERE id = ?", [dependent])?;
                reopening.push(dependent);
            }
        }
        Ok(())
    }
}
