//! Deleting old runs. One that has an owner is always left.

use super::{Journal, Run};
use crate::error::Result;
use crate::graph::Timestamp;

impl Journal {
    /// Deletes the runs that came to an end by then, and returns how many.
    pub fn prune_ended(&self, by: Timestamp) -> Result<usize> {
        let sql = "SELECT key, id FROM runs JOIN changes ON run = key
            WHERE phase = 'ready' AND updated_at <= ? AND status IN ('succeeded', 'partial', 'failed', 'cancelled')";
        delete_unowned(self.select(sql, [by])?)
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
        if let Some(run) = run.try_own()? {
            run.delete()?;
            deleted += 1;
        }
    }
    Ok(deleted)
}
