//! Which of a run's delegations have yet to be exported, and all that an exporter needs of each.

use std::collections::HashMap;

use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::EventTree;
use crate::error::Result;
use crate::graph::{Timestamp, Usage};
use crate::journal::sql::{PAGE, from_row, optional_json, scalar};
use crate::journal::{AttemptId, Journal, Run, RunTx};

/// The export's position. It holds only the running delegations, and a page or two of those that have ended.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Backlog {
    /// The run's attempts up to `newest` that have not been exported.
    open: Vec<i64>,
    newest: Option<i64>,
    /// The last attempt of any run that was looked at, with its start: once it is deleted, its id is used again.
    passed: Option<(i64, Timestamp)>,
}

/// A delegation that has ended.
pub(crate) struct Delegation {
    pub tree: EventTree,
    /// By event id. Derived phases have none.
    pub details: HashMap<String, Detail>,
}

/// What `agent_events` leaves out of an event. The last three are read only on request.
#[derive(Default)]
pub(crate) struct Detail {
    pub was_interrupted: bool,
    /// Unset unless it was reported.
    pub usage: Option<Usage>,
    pub finish: Option<String>,
    pub input: Option<Value>,
    pub output: Option<Value>,
    pub error: Option<String>,
}

impl Backlog {
    /// Some delegations that have ended, which are returned again until they are taken. Empty only if there are none.
    pub fn ended(&mut self, run: &Run) -> Result<Vec<AttemptId>> {
        loop {
            let (is_behind, ended) = run.read(|tx| {
                let is_behind = self.open_and_ended(tx)?.len() < PAGE && self.load_new(tx)?;
                Ok((is_behind, self.open_and_ended(tx)?))
            })?;
            if !is_behind || !ended.is_empty() {
                return Ok(ended);
            }
        }
    }

    pub fn take(&mut self, run: &Run, attempt: AttemptId, with_content: bool) -> Result<Option<Delegation>> {
        let delegation = run.read(|tx| {
            let Some(tree) = tx.delegation_without_summaries(attempt)? else { return Ok(None) };
            Ok(Some(Delegation { tree, details: tx.details(&run.id, attempt, with_content)? }))
        })?;
        self.open.retain(|open| *open != attempt.0);
        Ok(delegation)
    }

    fn open_and_ended(&self, tx: &RunTx<'_>) -> Result<Vec<AttemptId>> {
        let sql = "SELECT attempts.id FROM json_each(?) CROSS JOIN attempts ON attempts.id = value
            WHERE status <> 'running'";
        tx.all(sql, [serde_json::to_string(&self.open)?], scalar)
    }

    /// Returns whether there may be more.
    fn load_new(&mut self, tx: &RunTx<'_>) -> Result<bool> {
        let sql = "SELECT attempts.id, started_at, run = ? FROM attempts CROSS JOIN tasks ON tasks.id = task
            WHERE attempts.id > ? ORDER BY attempts.id LIMIT ?";
        let page: Vec<(i64, Timestamp, bool)> =
            tx.all(sql, params![tx.run, self.start_id(tx)?, PAGE], |row: &Row<'_>| row.try_into())?;
        for &(attempt, started_at, is_own) in &page {
            self.passed = Some((attempt, started_at));
            if is_own {
                self.newest = Some(attempt);
                self.open.push(attempt);
            }
        }
        Ok(page.len() == PAGE)
    }

    /// An id below those of all the run's attempts that have not been seen yet.
    fn start_id(&self, tx: &RunTx<'_>) -> Result<i64> {
        let (id, started_at) = self.passed.unzip();
        let sql = "SELECT id FROM attempts WHERE id = ? AND started_at = ?";
        if let Some(start_id) = tx.first(sql, [id, started_at], scalar)?.or(self.newest) {
            return Ok(start_id);
        }
        // This reads every task of the run, so it is skipped while the store has no attempts.
        let sql = "SELECT coalesce((SELECT min(attempts.id) FROM tasks JOIN attempts ON task = tasks.id
            WHERE run = ?), last.id) - 1 FROM attempts AS last ORDER BY last.id DESC LIMIT 1";
        Ok(tx.first(sql, [tx.run], scalar)?.unwrap_or(0))
    }
}

impl RunTx<'_> {
    fn details(&self, run: &str, attempt: AttemptId, with_content: bool) -> Result<HashMap<String, Detail>> {
        let sql = "SELECT 'step-' || id || '-' || ?3, status = 'interrupted', iif(?2, error, NULL), iif(?2, whole, NULL),
                iif(?2, output, NULL),
                iif(kind = 'model_call' AND output NOT NULL, coalesce(output ->> '$.reply.finish', 'complete'), NULL),
                state IS 'confirmed', input_tokens, cached_tokens, cache_write_tokens, output_tokens, reasoning_tokens
            FROM steps JOIN step_inputs ON step_inputs.step = id LEFT JOIN ledger ON ledger.step = id
            WHERE attempt = ?1 AND kind <> 'checkpoint'
            UNION ALL
            SELECT 'attempt-' || id || '-' || ?3, status = 'interrupted', iif(?2, error, NULL),
                NULL, NULL, NULL, 0, 0, 0, 0, 0, 0
            FROM attempts WHERE id = ?1";
        let details = self.all(sql, params![attempt, with_content, run], |row: &Row<'_>| {
            let usage = || -> rusqlite::Result<Usage> {
                Ok(from_row!(row[7..] => Usage { input, cache_read, cache_write, output, reasoning }))
            };
            let detail = Detail {
                was_interrupted: row.get(1)?,
                error: row.get(2)?,
                // What is nested too deeply to be read back must not hold up the rest.
                input: optional_json(row, 3).unwrap_or_default(),
                output: optional_json(row, 4).unwrap_or_default(),
                finish: row.get(5)?,
                usage: row.get::<_, bool>(6)?.then(usage).transpose()?,
            };
            Ok((row.get(0)?, detail))
        })?;
        Ok(details.into_iter().collect())
    }
}

impl Run {
    /// The same run on a connection of its own, whose reads never hold up the dispatcher, if the store has files.
    pub fn apart(&self) -> Result<Self> {
        if !self.is_shared() {
            return Ok(self.clone());
        }
        let journal = Journal::open(self.store_folder())?;
        journal.sync_commits(false)?;
        Ok(Self { journal, ..self.clone() })
    }

    /// Stores a fact without counting it as a change, so that watchers do not wake and the run's end time stays.
    pub fn set_fact_quietly(&self, name: &str, value: &impl Serialize) -> Result<()> {
        self.write_unowned(|tx| tx.set_fact(name, value))
    }
}
