//! The SQLite journal: the only record of every run, shared by any number of processes.
//!
//! [`Journal`] opens the store and finds runs. Everything about one run goes through a [`RunTx`].

mod abandoned;
mod allowances;
mod answers;
mod assignment;
mod attempts;
mod batches;
mod busy;
mod clock;
mod commands;
mod corrections;
mod disk;
mod draws;
mod earlier;
mod edges;
mod exports;
mod frames;
mod groups;
mod in_memory;
#[cfg(feature = "cli")]
mod inspect;
mod items;
mod leases;
mod ledger;
mod lock;
mod measured;
mod memory;
mod monitors;
mod nesting;
mod open;
#[cfg(feature = "cli")]
mod other_owner;
mod phases;
mod pictures;
mod prune;
mod questions;
mod runs;
#[cfg(feature = "cli")]
mod served;
mod sql;
mod state;
mod steering;
mod tasks;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use rusqlite::{Connection, TransactionBehavior};

pub(crate) use allowances::AllowanceId;
pub(crate) use answers::WorkKey;
pub(crate) use attempts::{AttemptId, StepId};
pub(crate) use batches::{Batch, BatchId, BatchState, CallEnd};
pub(crate) use commands::Command;
pub(crate) use corrections::Correction;
pub(crate) use draws::Draw;
pub(crate) use edges::Edge;
pub(crate) use frames::Frames;
pub(crate) use items::Item;
pub(crate) use leases::Lease;
pub(crate) use ledger::{Charge, Reservation};
pub(crate) use nesting::{Cap, Committed, DEFAULT_MAX_TASKS, Parent};
pub(crate) use questions::Asked;
pub(crate) use runs::{Claim, NewRun, OwnedRun, Run};
pub(crate) use sql::RunTx;
pub(crate) use state::RunRecord;
pub(crate) use steering::Messages;
#[cfg(feature = "cli")]
pub(crate) use {
    busy::{between_writes, on_long_wait},
    inspect::*,
};

use crate::error::Result;
use crate::graph::Timestamp;

/// An open store. Clones share one connection.
#[derive(Clone)]
pub(crate) struct Journal(Arc<JournalInner>);

struct JournalInner {
    connection: Mutex<Connection>,
    home: PathBuf,
    /// Held shared for as long as the store is open, so that no newer ganger migrates it under us.
    _in_use: Option<File>,
    /// Set for a store in memory.
    owners: Option<in_memory::Owners>,
}

impl Journal {
    /// Opens the store in the folder `home`, making or migrating it if need be.
    pub fn open(home: &Path) -> Result<Self> {
        let (connection, in_use) = open::open(home)?;
        let connection = Mutex::new(connection);
        Ok(Self(Arc::new(JournalInner {
            connection,
            home: home.into(),
            _in_use: Some(in_use),
            owners: None,
        })))
    }

    pub fn exists(home: &Path) -> bool {
        home.join(open::FILE).exists()
    }

    /// Makes a write that changes nothing, but has to reach the disk.
    pub fn check_writable(&self) -> Result<()> {
        self.transaction(TransactionBehavior::Immediate, |connection| {
            let version: i64 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
            Ok(connection.pragma_update(None, "user_version", version)?)
        })
    }

    /// Checks every page for corruption, which otherwise shows only when a command needs that page.
    #[cfg(feature = "cli")]
    pub fn check_sound(&self) -> Result<()> {
        let verdict: String = self.connection().query_row("PRAGMA quick_check(1)", [], sql::scalar)?;
        let damage = rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_CORRUPT);
        match verdict.as_str() {
            "ok" => Ok(()),
            _ => Err(rusqlite::Error::SqliteFailure(damage, Some("the file is malformed".into())).into()),
        }
    }

    /// While syncing is off, a commit survives `kill -9` but not a power cut, until a synced commit follows it.
    /// That is enough for data that has cost nothing.
    pub fn sync_commits(&self, is_on: bool) -> Result<()> {
        Ok(self.connection().pragma_update(None, "synchronous", if is_on { "FULL" } else { "NORMAL" })?)
    }

    fn connection(&self) -> MutexGuard<'_, Connection> {
        // A transaction rolls back as a panic unwinds, so the connection is still usable.
        self.0.connection.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn transaction<T>(
        &self,
        behavior: TransactionBehavior,
        body: impl FnOnce(&Connection) -> Result<T>,
    ) -> Result<T> {
        let mut connection = self.connection();
        let is_write = matches!(behavior, TransactionBehavior::Immediate);
        let transaction = connection.transaction_with_behavior(behavior)?;
        let _writing = is_write.then(busy::begin_write);
        let value = body(&transaction)?;
        transaction.commit()?;
        Ok(value)
    }
}

pub(crate) fn now() -> Timestamp {
    timestamp(SystemTime::now())
}

pub(crate) fn time(at: Timestamp) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(at.try_into().unwrap_or(0))
}

fn timestamp(time: SystemTime) -> Timestamp {
    let elapsed = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    elapsed.as_millis().try_into().unwrap_or(Timestamp::MAX)
}
