//! The state of one run as a whole: its status, its counters and the facts that it has learnt.

use rusqlite::{Row, params};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::RunTx;
#[cfg(feature = "cli")]
use super::clock::Clock;
use super::sql::{Json, json, optional_json, scalar};
use crate::error::Result;
use crate::graph::{Ending, Pause, Progress, RunStatus, TaskState, Timestamp};

/// What the journal says of a run as a whole.
#[derive(Debug, Clone)]
pub(crate) struct RunRecord {
    pub name: Option<String>,
    pub title: String,
    /// The working folder of the command that started it.
    pub folder: String,
    /// Without one, no spec ever continues it.
    #[cfg(feature = "cli")]
    pub has_fingerprint: bool,
    pub pattern: Value,
    pub settings: Value,
    pub status: RunStatus,
    pub pause: Option<Pause>,
    pub result: Option<Value>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub progress: Progress,
    #[cfg(feature = "cli")]
    clock: Option<Clock>,
}

#[cfg(feature = "cli")]
impl RunRecord {
    /// How long it has been at work.
    pub fn elapsed(&self) -> std::time::Duration {
        let until = if self.status == RunStatus::Running { super::now() } else { self.updated_at };
        let worked = self.clock.map_or(until - self.created_at, |clock| clock.worked_by(until));
        std::time::Duration::from_millis(worked.try_into().unwrap_or(0))
    }
}

impl RunTx<'_> {
    /// Ends the import: from now on the run is listed, and survives its owner.
    pub fn publish(&self) -> Result<()> {
        self.execute("UPDATE runs SET phase = 'ready' WHERE key = ?", [self.run]).map(drop)
    }

    pub fn set_name(&self, name: &str) -> Result<()> {
        self.execute("UPDATE runs SET run_name = ? WHERE key = ?", params![name, self.run]).map(drop)
    }

    pub fn set_settings(&self, settings: &impl Serialize) -> Result<()> {
        self.execute("UPDATE runs SET settings = ? WHERE key = ?", params![Json(settings), self.run])
            .map(drop)
    }

    pub fn set_pattern(&self, pattern: &Value) -> Result<()> {
        self.execute("UPDATE runs SET pattern = ? WHERE key = ?", params![Json(pattern), self.run]).map(drop)
    }

    /// Marks the run as running, and requeues whatever a dead owner left running.
    pub fn begin(&self) -> Result<()> {
        self.start_clock()?;
        self.execute(
            "UPDATE runs SET status = 'running', pause = NULL, result = NULL, error = NULL, delivered = 0,
                begun_at = ? WHERE key = ?",
            [self.now, self.run],
        )?;
        self.execute("UPDATE tasks SET state = 'pending' WHERE run = ? AND state = 'cancelled'", [self.run])?;
        self.requeue_running()
    }

    /// Cancels the run, unless it has finished. Finished work stays, and the same command starts a new run.
    pub fn cancel(&self) -> Result<()> {
        let sql = "UPDATE runs SET status = 'cancelled', pause = NULL, error = NULL, delivered = 1
            WHERE key = ? AND status IN ('running', 'paused', 'interrupted')";
        if self.execute(sql, [self.run])? == 0 {
            return Ok(());
        }
        self.stop_clock()?;
        self.requeue_running()?;
        self.leases()?.iter().try_for_each(|lease| self.abandon_lease(lease.attempt))?;
        // Their edges are left as they are, so that `begin` only has to turn this back.
        let sql = "UPDATE tasks SET state = 'cancelled' WHERE run = ? AND state IN ('pending', 'waiting')";
        self.execute(sql, [self.run]).map(drop)
    }

    pub fn requeue_running(&self) -> Result<()> {
        let running = "SELECT id FROM tasks WHERE run = ? AND state = ?
            AND NOT EXISTS (SELECT 1 FROM batch_calls WHERE task = tasks.id AND state = 'out')";
        for task in self.all(running, params![self.run, TaskState::Running], scalar)? {
            self.abandon_attempts(task)?;
            self.requeue(task)?;
        }
        Ok(())
    }

    pub fn end(&self, ending: &Ending) -> Result<()> {
        let (status, pause, result) = match ending {
            Ending::Finished { status, result } => (*status, None, result.as_ref()),
            Ending::Paused(pause) => (RunStatus::Paused, Some(pause), None),
            Ending::Interrupted => (RunStatus::Interrupted, None, None),
            Ending::Cancelled => return self.cancel(),
        };
        self.stop_clock()?;
        self.execute(
            "UPDATE runs SET status = ?, pause = ?, result = ? WHERE key = ?",
            params![status, pause.map(Json), result.map(Json), self.run],
        )
        .map(drop)
    }

    /// Until this is called, the same command continues the run, even if only to deliver its result.
    pub fn mark_delivered(&self) -> Result<()> {
        self.execute("UPDATE runs SET delivered = 1 WHERE key = ?", [self.run]).map(drop)
    }

    pub fn fact<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let sql = "SELECT value FROM facts WHERE run = ? AND name = ?";
        self.first(sql, params![self.run, name], |row: &Row<'_>| json(row, 0))
    }

    pub fn set_fact(&self, name: &str, value: &impl Serialize) -> Result<()> {
        self.execute("INSERT OR REPLACE INTO facts VALUES (?, ?, ?)", params![self.run, name, Json(value)])
            .map(drop)
    }

    pub fn progress(&self) -> Result<Progress> {
        let mut progress = Progress { spending: self.spending()?, ..Progress::default() };
        self.all("SELECT state, tasks, items FROM counts WHERE run = ?", [self.run], |row: &Row<'_>| {
            progress.tasks.add(row.get(0)?, row.get(1)?);
            progress.items.add(row.get(0)?, row.get(2)?);
            Ok(())
        })?;
        Ok(progress)
    }

    pub fn record(&self) -> Result<RunRecord> {
        let progress = self.progress()?;
        #[cfg(feature = "cli")]
        let clock = self.clock()?;
        let sql =
            "SELECT title, pattern, settings, status, pause, result, created_at, updated_at, folder, run_name,
                fingerprint IS NOT NULL
            FROM runs JOIN changes ON run = key WHERE key = ?";
        self.one(sql, [self.run], |row: &Row<'_>| {
            Ok(RunRecord {
                title: row.get(0)?,
                pattern: json(row, 1)?,
                settings: json(row, 2)?,
                status: row.get(3)?,
                pause: optional_json(row, 4)?,
                result: optional_json(row, 5)?,
                created_at: row.get(6)?,
                updated_at: row.get(7)?,
                folder: row.get(8)?,
                name: row.get(9)?,
                #[cfg(feature = "cli")]
                has_fingerprint: row.get(10)?,
                progress,
                #[cfg(feature = "cli")]
                clock,
            })
        })
    }
}
