//! What a run that stopped has left for the next command: its paid work, its last sign of life, and its output.

use std::collections::BTreeSet;
use std::path::PathBuf;

use rusqlite::params;

use super::sql::scalar;
use super::{Journal, OwnedRun, Run, RunTx};
use crate::error::Result;
use crate::graph::Timestamp;

const STREAM_FILES: &str = "files of the streams";

impl Journal {
    /// The latest run that a command with this title began in this folder, whatever its input.
    pub fn latest_like(&self, folder: &str, title: &str) -> Result<Option<Run>> {
        let sql = "SELECT key, id FROM runs
            WHERE folder = ? AND title = ? AND phase = 'ready' AND fingerprint IS NOT NULL ORDER BY key DESC LIMIT 1";
        Ok(self.select(sql, [folder, title])?.pop())
    }

    #[cfg(feature = "cli")]
    pub fn succeeded_on_branches(&self) -> Result<Vec<Run>> {
        let sql = "SELECT key, id FROM runs
            WHERE phase = 'ready' AND status = 'succeeded' AND pattern ->> '$.parameters.branching' IS NOT NULL";
        self.select(sql, [])
    }

    /// Where the stdout and stderr of the unfinished runs with this title have gone.
    pub fn stream_files(&self, title: &str) -> Result<BTreeSet<PathBuf>> {
        let sql = "SELECT key, id FROM runs WHERE title = ? AND phase = 'ready' AND NOT delivered";
        let mut files = BTreeSet::new();
        for run in self.select(sql, [title])? {
            files.extend(run.read(|tx| tx.stream_files())?);
        }
        Ok(files)
    }
}

impl OwnedRun {
    /// Lets the same command start a new run. Unlike a write, this does not move the time of the run's end.
    pub fn release(&self) -> Result<()> {
        let sql = "UPDATE runs SET delivered = 1 WHERE key = ?";
        Ok(self.journal.connection().execute(sql, [self.key]).map(drop)?)
    }
}

impl RunTx<'_> {
    /// The real paths of the files that stdout and stderr were redirected to, by any of the run's owners.
    pub fn stream_files(&self) -> Result<BTreeSet<PathBuf>> {
        Ok(self.fact(STREAM_FILES)?.unwrap_or_default())
    }

    pub fn set_stream_files(&self, files: &BTreeSet<PathBuf>) -> Result<()> {
        self.set_fact(STREAM_FILES, files)
    }

    /// Whether a model or an agent CLI has finished a task that a new run would pay for again.
    pub fn has_answers_to_lose(&self, reuses_answers: bool) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM tasks JOIN attempts ON attempts.task = tasks.id
            WHERE run = ? AND state = 'succeeded' AND coalesce(agent, model) IS NOT NULL
                AND NOT (? AND agent IS NULL AND EXISTS (SELECT 1 FROM answers WHERE answers.task = tasks.id)))";
        self.one(sql, params![self.run, reuses_answers], scalar)
    }

    /// When an attempt or a step last began or ended. The end of one that was cut short is recorded later, by another
    /// process, so it does not count.
    pub fn last_activity(&self) -> Result<Timestamp> {
        let sql = "SELECT coalesce(max(max(attempts.started_at, coalesce(steps.started_at, 0),
                iif(attempts.status = 'interrupted', 0, coalesce(attempts.ended_at, 0)),
                iif(steps.status = 'interrupted', 0, coalesce(steps.ended_at, 0)))), 0)
            FROM tasks JOIN attempts ON attempts.task = tasks.id LEFT JOIN steps ON steps.attempt = attempts.id
            WHERE run = ?";
        self.one(sql, [self.run], scalar)
    }

    /// Whether a command, an agent CLI or a tool that began at `since` or later was cut short.
    pub fn had_writer_at_work(&self, since: Timestamp) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM tasks JOIN attempts ON attempts.task = tasks.id
            WHERE run = ? AND attempts.started_at >= ? AND attempts.status IN ('running', 'interrupted')
                AND (model IS NULL OR agent IS NOT NULL OR EXISTS (SELECT 1 FROM steps WHERE attempt = attempts.id
                    AND steps.kind = 'tool_call' AND steps.status IN ('running', 'interrupted'))))";
        self.one(sql, params![self.run, since], scalar)
    }
}

impl Run {
    /// The other runs that merge onto a branch of this name, the oldest first.
    pub fn others_on_branch(&self, name: &str) -> Result<Vec<Run>> {
        let sql = "SELECT key, id FROM runs WHERE key <> ? AND phase = 'ready'
            AND pattern ->> '$.parameters.branching.branch.name' = ? ORDER BY key";
        self.journal.select(sql, rusqlite::params![self.key, name])
    }

    /// The latest of the other runs with its name.
    pub fn namesakes(&self, most: u32) -> Result<Vec<Run>> {
        let sql = "SELECT key, id FROM runs WHERE run_name = (SELECT run_name FROM runs WHERE key = ?1)
            AND key <> ?1 AND phase = 'ready' ORDER BY key DESC LIMIT ?2";
        self.journal.select(sql, [self.key, most.into()])
    }
}
