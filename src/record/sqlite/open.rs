//! Opens a database so that nothing in its folder changes.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::{Connection, OpenFlags};

use crate::error::{Error, Result};
use crate::record::MAX_RECORD_BYTES;
use crate::record::source::Source;

const ATTEMPTS: usize = 3;
/// The byte of the header that is 2 in WAL mode.
const MODE_AT: usize = 18;

/// Drops the files that SQLite keeps beside a database from those of a folder.
pub(in crate::record) fn leave_out_journals(files: &mut Vec<PathBuf>) {
    let all = HashSet::<PathBuf>::from_iter(files.iter().cloned());
    files.retain(|file| {
        let database = file.to_str().and_then(|name| name.rsplit_once('-'));
        !database.is_some_and(|(database, ending)| {
            let database = Path::new(database);
            ["wal", "shm", "journal"].contains(&ending)
                && database.extension().is_some()
                && all.contains(database)
        })
    });
}

/// In WAL mode, even a reader makes files beside the database. So such a database is read without locks, or from a
/// copy if its log holds changes, and is read again if a writer got in between.
pub(super) fn with_connection<T>(source: &Source, read: impl Fn(&mut Connection) -> Result<T>) -> Result<T> {
    let path = source.content_path()?.canonicalize().map_err(|cause| source.unreadable(&cause))?;
    let open = |path: &Path, parameters| connect(path, parameters).map_err(|cause| source.damaged(cause));
    if source.head().get(MODE_AT) != Some(&2) {
        return read(&mut open(&path, "")?);
    }
    for _ in 0..ATTEMPTS {
        let before = state(&path);
        if before.1.is_empty() {
            let outcome = read(&mut open(&path, "?immutable=1")?);
            if state(&path).0 == before.0 {
                return outcome;
            }
            continue;
        }
        let folder = tempfile::tempdir().map_err(|cause| source.uncopied(&cause))?;
        let copy = folder.path().join("copy");
        let copied = copy_file(&path, &copy).and_then(|()| copy_file(&log(&path), &log(&copy)));
        if state(&path) == before {
            copied.map_err(|cause| source.uncopied(&cause))?;
            return read(&mut open(&copy, "")?);
        }
    }
    Err(being_written(source))
}

pub(super) fn being_written(source: &Source) -> Error {
    Error::usage(format!("{} is being written, or a write to it was interrupted", source.name()))
        .with_hint("try again, or read a copy made with sqlite3's .backup")
}

pub(super) fn allow_only_reading(connection: &mut Connection) -> rusqlite::Result<()> {
    // Otherwise a misspelt "column" is silently taken as a string.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_RECORD_BYTES as i32)?;
    connection.authorizer(Some(|context: AuthContext<'_>| match context.action {
        AuthAction::Function { function_name: "load_extension" | "fts3_tokenizer" } => Authorization::Deny,
        AuthAction::Select
        | AuthAction::Recursive
        | AuthAction::Read { .. }
        | AuthAction::Function { .. } => Authorization::Allow,
        // A full-text table asks this of its database for itself.
        AuthAction::Pragma { pragma_name: "data_version", .. } if context.database_name.is_some() => {
            Authorization::Allow
        }
        _ => Authorization::Deny,
    }))
}

fn connect(path: &Path, parameters: &str) -> rusqlite::Result<Connection> {
    let uri =
        format!("file:{}{parameters}", percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC));
    Connection::open_with_flags(uri, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI)
}

/// The size and time of the database, and the header of its log. Appending to the log changes neither, and is harmless.
fn state(path: &Path) -> (Option<(u64, SystemTime)>, Vec<u8>) {
    let mut header = Vec::new();
    _ = File::open(log(path)).map(|log| log.take(32).read_to_end(&mut header));
    // A log that cannot be read still counts, so that its changes are not passed over.
    if header.is_empty() && fs::metadata(log(path)).is_ok_and(|log| log.len() > 0) {
        header.push(0);
    }
    (fs::metadata(path).and_then(|file| Ok((file.len(), file.modified()?))).ok(), header)
}

fn log(database: &Path) -> PathBuf {
    let mut name = database.as_os_str().to_owned();
    name.push("-wal");
    name.into()
}

/// Without its permissions, which may forbid the writing that recovery needs.
fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    io::copy(&mut File::open(from)?, &mut File::create(to)?).map(drop)
}
