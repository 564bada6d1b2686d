//! Deleting old runs, and what deleted runs leave in the files. A run that has an owner is always left, as is one
//! with the only copy of a correction.

use std::time::Duration;

use super::sql::scalar;
use super::{Journal, Run, busy};
use crate::error::Result;
use crate::graph::Timestamp;

/// Rewriting a larger store would hold up other runs for too long.
const MOST_BYTES_REWRITTEN: u64 = 128 << 20;
const WAIT_FOR_READERS: Duration = Duration::from_secs(5);

impl Journal {
    /// Erases the old copies of deleted rows, which stay in the write-ahead log and in pages that were split.
    /// Returns false if a reader in another process prevented that.
    pub fn scrub(&self) -> Result<bool> {
        let mut connection = self.connection();
        let size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
        if connection.query_row(size, [], scalar::<u64>)? <= MOST_BYTES_REWRITTEN {
            // On a full disk, deleting must still work.
            _ = connection.execute_batch("VACUUM");
        }
        connection.busy_timeout(WAIT_FOR_READERS)?;
        let is_busy = connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], scalar::<bool>);
        connection.busy_handler(Some(busy::on_busy))?;
        Ok(is_busy == Ok(false))
    }

    /// Deletes the runs that came to an end by then, and returns how many.
    pub fn prune_ended(&self, by: Timestamp) -> Result<usize> {
        let sql = "SELECT key, id FROM runs JOIN changes ON run = key
            WHERE phase = 'ready' AND updated_at <= ? AND status IN ('succeeded', 'partial', 'failed', 'cancelled')";
        let deleted = delete_unowned(self.select(sql, [by])?)?;
        if deleted > 0 {
            self.scrub()?;
        }
        Ok(deleted)
    }

    /// Deletes all but the newest runs, ended or not.
    pub fn keep_newest(&self, count: u32) -> Result<usize> {
        let sql = "SELECT key, id FROM runs WHERE phase = 'ready' ORDER BY key DESC LIMIT -1 OFFSET ?";
        delete_unowned(self.select(sql, [count])?)
    }
}

fn delete_unowned(runs: Vec<Run>) -> Result<usize> {
    let mut deleted = 0;
    for run in runs {
        if run.read(|tx| tx.corrections_lost_with(&[&run.id]))? == 0
            && let Some(run) = run.try_own()?
        {
            run.delete()?;
            deleted += 1;
        }
    }
    Ok(deleted)
}
