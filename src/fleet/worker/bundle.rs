//! Attempts that share their first activity. It stays open until each has something to report. Meanwhile, its
//! heartbeats carry the reports that are ready, so a slow attempt keeps no other's work from the journal.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use super::attempt::Attempt;
use super::log::{HEADER_BYTES, Log};
use crate::fleet::envelope;
use crate::fleet::protocol::{ActivityReport, BundleReport};

/// An attempt that has had no slot for this long is handed back, since another worker may be idle.
const LONGEST_WAIT: Duration = Duration::from_millis(500);
/// The room that each attempt is sure of. An unfinished one has little to report.
const OWN_BYTES: usize = 4000;

pub(super) struct Bundle {
    worker: String,
    /// Each with its last report in this activity, once it has that.
    members: Vec<(Arc<Attempt>, OnceLock<ActivityReport>)>,
    /// The rest of the payload. What does not fit goes with an attempt's next activity.
    spare_bytes: AtomicUsize,
}

impl Bundle {
    pub fn new(worker: &str, attempts: Vec<Arc<Attempt>>) -> Self {
        let reserved: usize =
            attempts.iter().map(|attempt| HEADER_BYTES + attempt.id.len() + OWN_BYTES).sum();
        let members = attempts.into_iter().map(|attempt| (attempt, OnceLock::new())).collect();
        Self {
            worker: worker.into(),
            members,
            spare_bytes: envelope::MOST_BYTES.saturating_sub(reserved).into(),
        }
    }

    pub fn attempts(&self) -> impl Iterator<Item = &Arc<Attempt>> {
        self.members.iter().map(|(attempt, _)| attempt)
    }

    /// Returns once every attempt has made its last report. `news` is told of each.
    pub async fn finish(&self, taken_at: Instant, news: &Notify) {
        join_all(self.members.iter().map(async |(attempt, last)| {
            let mut log = attempt.log.subscribe();
            if timeout_at(taken_at + LONGEST_WAIT, log.wait_for(Log::has_begun)).await.is_err() {
                attempt.stopping.cancel();
            }
            _ = log.wait_for(Log::is_due).await;
            // The owner's reply may have to wait for the others, which may need this slot.
            if log.borrow().awaits_reply() {
                attempt.slot.release();
            }
            let report =
                log.borrow().report(&self.worker, OWN_BYTES + self.spare_bytes.load(Ordering::Relaxed));
            let bytes = log.borrow().bytes_of_first(report.entries.len());
            self.spare_bytes.fetch_sub(bytes.saturating_sub(OWN_BYTES), Ordering::Relaxed);
            last.get_or_init(|| report.closing(taken_at.elapsed()));
            news.notify_one();
        }))
        .await;
    }

    pub fn report(&self) -> BundleReport {
        let reports = self.members.iter().map(|(attempt, last)| {
            let so_far = || attempt.log.borrow().report(&self.worker, OWN_BYTES);
            (attempt.id.clone(), last.get().cloned().unwrap_or_else(so_far))
        });
        reports.collect()
    }
}
