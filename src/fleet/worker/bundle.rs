//! Attempts that share their first activity. It stays open until each has something to report. Meanwhile, its
//! heartbeats carry the reports that are ready, so a slow attempt keeps no other's work from the journal.

use std::sync::{Arc, OnceLock};

use futures_util::future::join_all;
use tokio::time::Instant;

use super::attempt::Attempt;
use super::log::{HEADER_BYTES, Log};
use crate::fleet::envelope;
use crate::fleet::protocol::{ActivityReport, BundleReport};

pub(super) struct Bundle {
    worker: String,
    /// Each with its last report in this activity, once it has that.
    members: Vec<(Arc<Attempt>, OnceLock<ActivityReport>)>,
}

impl Bundle {
    pub fn new(worker: &str, attempts: Vec<Arc<Attempt>>) -> Self {
        let members = attempts.into_iter().map(|attempt| (attempt, OnceLock::new())).collect();
        Self { worker: worker.into(), members }
    }

    pub fn attempts(&self) -> impl Iterator<Item = &Arc<Attempt>> {
        self.members.iter().map(|(attempt, _)| attempt)
    }

    /// Returns once every attempt has made its last report.
    pub async fn finish(&self, taken_at: Instant) {
        join_all(self.members.iter().map(async |(attempt, last)| {
            _ = attempt.log.subscribe().wait_for(Log::is_due).await;
            // The owner's reply may have to wait for the others, which may need this slot.
            if attempt.log.borrow().awaits_reply() {
                attempt.slot.release();
            }
            last.get_or_init(|| self.report_of(attempt).closing(taken_at.elapsed()));
        }))
        .await;
    }

    pub fn report(&self) -> BundleReport {
        let reports = self.members.iter().map(|(attempt, last)| {
            (attempt.id.clone(), last.get().cloned().unwrap_or_else(|| self.report_of(attempt)))
        });
        reports.collect()
    }

    /// What does not fit the attempt's share goes with its next activity.
    fn report_of(&self, attempt: &Attempt) -> ActivityReport {
        let share = envelope::MOST_BYTES / self.members.len();
        attempt.log.borrow().report(&self.worker, share.saturating_sub(HEADER_BYTES + attempt.id.len()))
    }
}
