//! How long a run has been at work, without the times in which it was stopped.

use serde::{Deserialize, Serialize};

use super::RunTx;
use super::sql::scalar;
use crate::error::Result;
use crate::graph::Timestamp;

const CLOCK: &str = "clock";

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Clock {
    /// The milliseconds up to its last stop.
    worked: i64,
    /// When it was last taken up, unless it has stopped since.
    since: Option<Timestamp>,
}

impl Clock {
    pub fn worked_by(self, moment: Timestamp) -> i64 {
        self.worked + self.since.map_or(0, |since| (moment - since).max(0))
    }
}

impl RunTx<'_> {
    /// A run of format 1 has none.
    pub(super) fn clock(&self) -> Result<Option<Clock>> {
        self.fact(CLOCK)
    }

    /// Comes before the run is marked as begun.
    pub(super) fn start_clock(&self) -> Result<()> {
        // That is its import; or, for a run of format 1, all up to the end of its last attempt.
        let before = "SELECT iif(begun_at IS NULL, ?2, coalesce(
                (SELECT max(ended_at) FROM tasks JOIN attempts ON task = tasks.id WHERE run = ?1), created_at
            )) - created_at FROM runs WHERE key = ?1";
        let clock = match self.clock()? {
            Some(clock) => clock,
            None => Clock { worked: self.one(before, [self.run, self.now], scalar)?, since: None },
        };
        self.set_fact(CLOCK, &Clock { since: clock.since.or(Some(self.now)), ..clock })
    }

    pub(super) fn stop_clock(&self) -> Result<()> {
        let Some(clock) = self.clock()? else { return Ok(()) };
        self.set_fact(CLOCK, &Clock { worked: clock.worked_by(self.now), since: None })
    }
}
