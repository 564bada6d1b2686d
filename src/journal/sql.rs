//! The transaction on one run, and how our types and errors cross into SQLite.

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSqlOutput, ValueRef};
use rusqlite::{Connection, ErrorCode, OptionalExtension, Params, Row, ToSql};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{AttemptId, BatchId, StepId, WorkKey};
use crate::error::{Error, Result};
use crate::graph::{Money, Need, RunStatus, TaskId, TaskState, Timestamp};

/// How many rows a query that may match millions returns at a time.
pub(super) const PAGE: usize = 1000;

/// One run's part of the journal, inside one transaction.
pub(crate) struct RunTx<'a> {
    pub(super) connection: &'a Connection,
    pub(super) run: i64,
    /// The time of everything that this transaction writes.
    pub now: Timestamp,
}

impl RunTx<'_> {
    /// The same transaction, with an earlier timestamp for what it writes.
    pub fn as_of(&self, now: Timestamp) -> Self {
        Self { now, ..*self }
    }

    /// Runs `body`, then undoes whatever it wrote.
    pub fn with_rollback<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        self.connection.execute_batch("SAVEPOINT trial")?;
        let value = body();
        self.connection.execute_batch("ROLLBACK TO trial; RELEASE trial")?;
        value
    }

    pub(super) fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(params)?)
    }

    /// Returns the new row's id.
    pub(super) fn insert(&self, sql: &str, params: impl Params) -> Result<i64> {
        Ok(self.connection.prepare_cached(sql)?.insert(params)?)
    }

    pub(super) fn one<T>(&self, sql: &str, params: impl Params, read: impl ReadRow<T>) -> Result<T> {
        Ok(self.connection.prepare_cached(sql)?.query_row(params, read)?)
    }

    pub(super) fn first<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl ReadRow<T>,
    ) -> Result<Option<T>> {
        Ok(self.connection.prepare_cached(sql)?.query_row(params, read).optional()?)
    }

    pub(super) fn all<T>(&self, sql: &str, params: impl Params, read: impl ReadRow<T>) -> Result<Vec<T>> {
        Ok(self.connection.prepare_cached(sql)?.query_map(params, read)?.collect::<Result<_, _>>()?)
    }
}

pub(super) trait ReadRow<T>: FnMut(&Row<'_>) -> rusqlite::Result<T> {}
impl<T, F: FnMut(&Row<'_>) -> rusqlite::Result<T>> ReadRow<T> for F {}

pub(super) fn scalar<T: FromSql>(row: &Row<'_>) -> rusqlite::Result<T> {
    row.get(0)
}

/// Reads a struct from consecutive columns, starting at the first or at `row[N..]`. A field whose column needs
/// decoding names the function that reads it.
macro_rules! from_row {
    ($row:ident $([$first:literal..])? => $type:ident { $($field:ident $(: $read:path)?),* $(,)? }) => {{
        let mut columns = (0..)$(.skip($first))?;
        $type { $($field: from_row!($row, columns.next().unwrap_or_default() $(, $read)?)),* }
    }};
    ($row:ident, $column:expr) => { $row.get::<usize, _>($column)? };
    ($row:ident, $column:expr, $read:path) => { $read($row, $column)? };
}
pub(super) use from_row;

/// A value stored as JSON text. rusqlite's own conversion would store JSON's null as SQL's.
pub(super) struct Json<T>(pub T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        let text = serde_json::to_string(&self.0);
        text.map(Into::into).map_err(|cause| rusqlite::Error::ToSqlConversionFailure(cause.into()))
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Json).map_err(FromSqlError::other)
    }
}

pub(super) fn json<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> rusqlite::Result<T> {
    Ok(row.get::<_, Json<T>>(column)?.0)
}

pub(super) fn optional_json<T: DeserializeOwned>(
    row: &Row<'_>,
    column: usize,
) -> rusqlite::Result<Option<T>> {
    Ok(row.get::<_, Option<Json<T>>>(column)?.map(|json| json.0))
}

impl FromSql for WorkKey {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        FromSql::column_result(value).map(Self)
    }
}

macro_rules! stored_as_text {
    ($($name:ty),*) => {$(
        impl ToSql for $name {
            fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
                Ok(<&str>::from(self).into())
            }
        }
        impl FromSql for $name {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                value.as_str()?.parse().map_err(FromSqlError::other)
            }
        }
    )*};
}
stored_as_text!(super::BatchState, Need, RunStatus, TaskState);
#[cfg(feature = "cli")]
stored_as_text!(super::EventKind, super::EventStatus);

macro_rules! stored_as_integer {
    ($($name:ident),*) => {$(
        impl ToSql for $name {
            fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
                Ok(self.0.into())
            }
        }
        impl FromSql for $name {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                value.as_i64().map($name)
            }
        }
    )*};
}
stored_as_integer!(AttemptId, BatchId, Money, StepId, TaskId);

#[doc(hidden)]
impl From<rusqlite::Error> for Error {
    fn from(cause: rusqlite::Error) -> Self {
        let hint = match cause.sqlite_error_code() {
            Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
                "check that the store's disk has room, and any `ulimit -f`; finished work is kept, and the same \
                 command continues it"
            }
            Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => {
                super::lock::MAKE_WRITABLE
            }
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                "put back a copy of ganger.db, or move it away to start an empty store; `ganger doctor` says \
                 where it is, and `sqlite3 ganger.db .recover` may save its contents"
            }
            Some(ErrorCode::DatabaseBusy) => "close the program that holds a transaction open on the store",
            _ => "finished work is kept, and the same command continues it",
        };
        Self::system(format!("the store failed: {cause}")).with_hint(hint)
    }
}
