//! Closing the record of runs whose owner died, so that nothing shows as running for ever.

use rusqlite::TransactionBehavior;

use super::{Journal, RunTx};
use crate::error::Result;
use crate::graph::Ending;

impl Journal {
    /// This takes no lock, so it never blocks a `resume`: a new owner holds its lock before it writes. Unless
    /// an owner `has_just_died`, its work is taken to have ended at its last write.
    pub fn close_abandoned(&self, has_just_died: bool) -> Result<()> {
        let running = "SELECT key, id FROM runs WHERE status = 'running' AND phase = 'ready'";
        for run in self.select(running, [])? {
            if self.is_owned(&run.id)? {
                continue;
            }
            self.transaction(TransactionBehavior::Immediate, |connection| {
                let sql = "SELECT updated_at FROM runs JOIN changes ON run = key WHERE key = ? AND status = 'running'";
                let last_seen = RunTx { connection, run: run.key, now: 0 }.first(sql, [run.key], super::sql::scalar)?;
                let (Some(now), false) = (last_seen, self.is_owned(&run.id)?) else { return Ok(()) };
                let now = if has_just_died { super::now() } else { now };
                let tx = RunTx { connection, run: run.key, now };
                tx.note_change()?;
                tx.requeue_running()?;
                tx.end(&Ending::Interrupted)
            })?;
        }
        Ok(())
    }
}
