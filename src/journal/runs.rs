//! Making, finding, owning and deleting runs.

use std::ops::Deref;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OptionalExtension, Row, TransactionBehavior, params};
use serde_json::Value;

use super::in_memory::Ownership;
use super::lock;
use super::sql::{Json, PAGE};
use super::{Journal, RunRecord, RunTx, now};
use crate::error::{Error, Result};
use crate::graph::RunStatus;

/// No letter that passes for a digit, and no `l`, so that no prefix of an id spells `last`.
const ID_ALPHABET: &[u8] = b"23456789abcdefghjkmnpqrstuvwxyz";
const ID_LENGTH: usize = 8;

pub(crate) struct NewRun<'a> {
    pub title: &'a str,
    pub folder: &'a str,
    /// A run with the same fingerprint whose result was never delivered is continued instead.
    pub fingerprint: Option<&'a [u8]>,
    pub pattern: Value,
    pub settings: Value,
}

pub(crate) enum Claim {
    /// An empty run, hidden until [`RunTx::publish`].
    New(OwnedRun),
    Continued(OwnedRun),
}

/// A run that anyone may read.
#[derive(Clone)]
pub(crate) struct Run {
    pub journal: Journal,
    pub(super) key: i64,
    pub id: String,
}

/// A run that this process alone may change, until this is dropped.
pub(crate) struct OwnedRun {
    pub(super) run: Run,
    pub(super) _ownership: Ownership,
}

impl Journal {
    #[cfg(test)]
    pub fn claim(&self, new: &NewRun<'_>) -> Result<Claim> {
        self.claim_as(new, None)
    }

    /// Takes over the unfinished run with this fingerprint, or else makes a new run. With a `name`, a run that has
    /// another is left alone.
    pub fn claim_as(&self, new: &NewRun<'_>, name: Option<&str>) -> Result<Claim> {
        self.sweep()?;
        // One transaction, so that of two processes with the same command only one makes a run.
        self.transaction(TransactionBehavior::Immediate, |connection| {
            let unfinished = "SELECT key, id FROM runs
                WHERE fingerprint = ?1 AND phase <> 'deleting' AND NOT delivered AND coalesce(run_name = ?2, TRUE)
                ORDER BY run_name IS ?2 DESC, key DESC";
            match connection.query_row(unfinished, params![new.fingerprint, name], |row| self.run(row)).optional()? {
                Some(run) => run.own().map(Claim::Continued),
                None => self.create(connection, new, name).map(Claim::New),
            }
        })
    }

    /// Lets the next claim with this fingerprint make a new run, unless one is running.
    pub fn release(&self, fingerprint: &[u8]) -> Result<()> {
        let sql = "UPDATE runs SET delivered = 1 WHERE fingerprint = ? AND status <> 'running'";
        Ok(self.connection().execute(sql, [fingerprint]).map(drop)?)
    }

    fn create(&self, connection: &Connection, new: &NewRun<'_>, name: Option<&str>) -> Result<OwnedRun> {
        let letter = || char::from(ID_ALPHABET[fastrand::usize(..ID_ALPHABET.len())]);
        let id: String = std::iter::repeat_with(letter).take(ID_LENGTH).collect();
        connection.execute(
            "INSERT INTO runs (id, lineage, run_name, title, folder, fingerprint, pattern, settings, phase, status, created_at)
             VALUES (?1, ?1 || '/', ?, ?, ?, ?, ?, ?, 'importing', 'running', ?)",
            params![
                id,
                name,
                new.title,
                new.folder,
                new.fingerprint,
                Json(&new.pattern),
                Json(&new.settings),
                now()
            ],
        )?;
        let key = connection.last_insert_rowid();
        connection.execute("INSERT INTO changes (run, updated_at) VALUES (?, ?)", [key, now()])?;
        Run { journal: self.clone(), key, id }.own()
    }

    /// Deletes the runs whose owner died while importing or deleting them.
    fn sweep(&self) -> Result<()> {
        for run in self.select("SELECT key, id FROM runs WHERE phase <> 'ready'", [])? {
            let Some(ownership) = self.acquire(&run.id)? else { continue };
            // Its owner may have published it, and finished, since we looked.
            if !self
                .select("SELECT key, id FROM runs WHERE phase <> 'ready' AND key = ?", [run.key])?
                .is_empty()
            {
                OwnedRun { run, _ownership: ownership }.delete()?;
            }
        }
        Ok(())
    }

    /// The newest runs first.
    pub fn runs(&self, limit: u32) -> Result<Vec<Run>> {
        self.select("SELECT key, id FROM runs WHERE phase = 'ready' ORDER BY key DESC LIMIT ?", [limit])
    }

    /// The run with this id, or else the latest with this name, or else the only one whose id starts so.
    pub fn find(&self, name: &str) -> Result<Run> {
        let exact = "SELECT key, id FROM runs WHERE phase = 'ready' AND (id = ?1 OR run_name = ?1)
            ORDER BY id = ?1 DESC, key DESC LIMIT 1";
        if let Some(run) = self.select(exact, [name])?.pop() {
            return Ok(run);
        }
        let mut found = match name {
            "" => Vec::new(),
            _ => {
                self.select("SELECT key, id FROM runs WHERE phase = 'ready' AND instr(id, ?) = 1", [name])?
            }
        };
        if found.len() > 1 {
            let ids: Vec<_> = found.iter().take(10).map(|run| run.id.as_str()).collect();
            return Err(Error::usage(format!("`{name}` could be any of the runs {}", ids.join(", ")))
                .with_hint("type more of the id"));
        }
        found.pop().ok_or_else(|| {
            let place = if self.is_in_memory() { Path::new("memory") } else { &self.0.home };
            Error::usage(format!("there is no run `{name}` in {}", place.display()))
                .with_hint("`ganger runs` lists them")
        })
    }

    pub(super) fn select(&self, sql: &str, params: impl rusqlite::Params) -> Result<Vec<Run>> {
        Ok(self
            .connection()
            .prepare_cached(sql)?
            .query_map(params, |row| self.run(row))?
            .collect::<Result<_, _>>()?)
    }

    fn run(&self, row: &Row<'_>) -> rusqlite::Result<Run> {
        Ok(Run { journal: self.clone(), key: row.get(0)?, id: row.get(1)? })
    }
}

impl Run {
    /// Runs `body` on one consistent view of the run.
    pub fn read<T>(&self, body: impl FnOnce(&RunTx<'_>) -> Result<T>) -> Result<T> {
        self.journal.transaction(TransactionBehavior::Deferred, |connection| {
            body(&RunTx { connection, run: self.key, now: now() })
        })
    }

    /// For the few writes that any process may make. They do not count as a change to the run.
    pub fn write_unowned<T>(&self, body: impl FnOnce(&RunTx<'_>) -> Result<T>) -> Result<T> {
        self.journal.transaction(TransactionBehavior::Immediate, |connection| {
            body(&RunTx { connection, run: self.key, now: now() })
        })
    }

    pub fn store_folder(&self) -> &Path {
        &self.journal.0.home
    }

    /// The folder for what the run's tools make, such as charts. It may not exist.
    pub fn artifacts(&self) -> PathBuf {
        self.store_folder().join("artifacts").join(&self.id)
    }

    /// The folder for files that last no longer than an attempt. It may not exist.
    pub fn scratch(&self) -> PathBuf {
        match self.is_shared() {
            true => self.store_folder().join("scratch").join(&self.id),
            false => self.store_folder().with_extension(&self.id),
        }
    }

    /// The folder for the run's git worktrees. It may not exist, and deleting the run leaves what is in it.
    pub fn worktrees(&self) -> PathBuf {
        self.store_folder().join("worktrees").join(&self.id)
    }

    /// The same with its links resolved, as git names it.
    pub fn real_worktrees(&self) -> PathBuf {
        self.worktrees().canonicalize().unwrap_or_else(|_| self.worktrees())
    }

    /// Where the run's messages go while it is in the background.
    pub fn log(&self) -> PathBuf {
        self.store_folder().join("logs").join(format!("{}.log", self.id))
    }

    /// Whether other processes can reach it.
    pub fn is_shared(&self) -> bool {
        !self.journal.is_in_memory()
    }

    pub fn try_own(self) -> Result<Option<OwnedRun>> {
        Ok(self.journal.acquire(&self.id)?.map(|ownership| OwnedRun { run: self, _ownership: ownership }))
    }

    pub fn own(self) -> Result<OwnedRun> {
        let id = self.id.clone();
        self.try_own()?.ok_or_else(|| {
            Error::usage(format!("run {id} is already running in another process"))
                .with_hint(format!("follow it with `ganger status {id}`, or stop that process first"))
        })
    }

    /// The run as it stands. One whose owner died shows as interrupted, with nothing running.
    pub fn record(&self) -> Result<RunRecord> {
        // Asked on both sides of the read, since an owner may come or go while we read.
        let is_owned = || self.journal.is_owned(&self.id);
        let was_owned = is_owned()?;
        let mut record = self.read(|tx| tx.record())?;
        if record.status == RunStatus::Running && !was_owned && !is_owned()? {
            record.status = RunStatus::Interrupted;
            for counts in [&mut record.progress.tasks, &mut record.progress.items] {
                counts.pending += std::mem::take(&mut counts.running);
            }
        }
        Ok(record)
    }
}

impl OwnedRun {
    /// Runs `body` in one transaction, which is on disk when this returns.
    pub fn write<T>(&self, body: impl FnOnce(&RunTx<'_>) -> Result<T>) -> Result<T> {
        self.write_unowned(|tx| {
            let sql = "UPDATE changes SET sequence = sequence + 1, updated_at = ? WHERE run = ?";
            tx.execute(sql, [tx.now, tx.run])?;
            body(tx)
        })
    }

    /// Deletes the run in short transactions, so that other runs carry on meanwhile.
    pub fn delete(self) -> Result<()> {
        self.write(|tx| tx.execute("UPDATE runs SET phase = 'deleting' WHERE key = ?", [tx.run]))?;
        for table in ["items", "tasks"] {
            let page = format!(
                "DELETE FROM {table} WHERE rowid IN (SELECT rowid FROM {table} WHERE run = ? LIMIT {PAGE})"
            );
            while self.write(|tx| tx.execute(&page, [tx.run]))? > 0 {}
        }
        self.write(|tx| tx.execute("DELETE FROM runs WHERE key = ?", [tx.run]))?;
        let shrink = format!("PRAGMA incremental_vacuum({PAGE})");
        while self.write(|tx| tx.all(&shrink, [], |_: &Row<'_>| Ok(())))?.len() == PAGE {}
        // Most runs have none of these.
        let _ = [self.artifacts(), self.scratch()].map(std::fs::remove_dir_all);
        let _ = std::fs::remove_file(self.log());
        lock::remove(&self.journal.0.home, &self.id);
        Ok(())
    }
}

impl Deref for OwnedRun {
    type Target = Run;

    fn deref(&self) -> &Run {
        &self.run
    }
}
