//! Sending quick attempts in bundles, which share their first activity. An activity costs the server far more than
//! such an attempt costs a worker.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::{OnceCell, OwnedRwLockReadGuard, RwLock};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::error::Result;
use crate::fleet::activity::ActivityOutcome;
use crate::fleet::protocol::{ActivityInput, ActivityReport, AttemptSpec, BundleReport};
use crate::fleet::{Connections, envelope};

const MOST_ATTEMPTS: usize = 32;
const MOST_BYTES: usize = envelope::MOST_BYTES / 2;
/// How long a bundle waits for further attempts, unless it is full or the run has no others.
const LINGER: Duration = Duration::from_millis(50);
/// One worker does a whole bundle, while others may be idle. So bundles grow only while their attempts are this
/// quick, counting the wait for a slot, and shrink when one is slow.
const QUICK: Duration = Duration::from_millis(100);
const SLOW: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(super) struct Bundler {
    /// The bundles that are filling, by task queue.
    queues: Mutex<HashMap<String, Filling>>,
    /// Each running attempt holds a clone.
    running: Arc<()>,
}

#[derive(Default)]
struct Filling {
    /// How many attempts may follow the first of a bundle. With none, an attempt is sent alone.
    followers: usize,
    bundle: Option<Arc<Bundle>>,
    attempts: usize,
    bytes: usize,
}

/// An attempt's place in a bundle, which is not sent until each place is filled or dropped.
pub(super) struct Place {
    pub bundle: Arc<Bundle>,
    _unfilled: OwnedRwLockReadGuard<()>,
}

pub(super) struct Bundle {
    /// That of its activity.
    pub id: String,
    closes_at: Instant,
    closed: CancellationToken,
    places: Arc<RwLock<()>>,
    specs: Mutex<Vec<AttemptSpec>>,
    started: OnceCell<Result<()>>,
    outcome: OnceCell<Result<ActivityOutcome<BundleReport>>>,
}

impl Bundler {
    /// Counts an attempt as running until the value is dropped.
    pub fn count_running(&self) -> impl Send + use<> {
        Arc::clone(&self.running)
    }

    /// `None` if the attempt is to be sent alone.
    pub fn join(&self, queue: &str, attempt: &str, bytes: usize) -> Option<Place> {
        let mut queues = self.queues();
        let filling = queues.get_mut(queue).filter(|filling| filling.followers > 0 && bytes < MOST_BYTES)?;
        let open = filling.bundle.as_ref().filter(|_| filling.bytes + bytes < MOST_BYTES);
        let place = open.and_then(Bundle::place).or_else(|| {
            (filling.attempts, filling.bytes) = (0, 0);
            filling
                .bundle
                .replace(Bundle::new(format!("{attempt}/bundle")))
                .inspect(|full| full.closed.cancel());
            filling.bundle.as_ref()?.place()
        })?;
        (filling.attempts, filling.bytes) = (filling.attempts + 1, filling.bytes + bytes);
        if filling.attempts > filling.followers || filling.attempts >= Arc::strong_count(&self.running) - 1 {
            place.bundle.closed.cancel();
        }
        Some(place)
    }

    /// Sizes the queue's bundles by how long a worker had an attempt before it reported.
    pub fn learn(&self, queue: String, took: Duration, has_succeeded: bool) {
        let mut queues = self.queues();
        let followers = &mut queues.entry(queue).or_default().followers;
        if took > SLOW {
            *followers /= 2;
        } else if took <= QUICK && has_succeeded {
            *followers = (*followers + 1).min(MOST_ATTEMPTS - 1);
        }
    }

    /// Sends attempts alone again, so that one which kills workers takes no others with it.
    pub fn reset(&self) {
        self.queues().clear();
    }

    fn queues(&self) -> MutexGuard<'_, HashMap<String, Filling>> {
        self.queues.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Place {
    /// The attempt's cursor must name the bundle, and be on disk.
    pub fn fill(self, spec: AttemptSpec) -> Arc<Bundle> {
        self.bundle.specs().push(spec);
        self.bundle
    }
}

impl Bundle {
    pub fn new(id: String) -> Arc<Self> {
        let (closed, places, specs, started, outcome) = Default::default();
        Arc::new(Self { id, closes_at: Instant::now() + LINGER, closed, places, specs, started, outcome })
    }

    /// Each of its attempts calls this, and one call reaches the server.
    pub async fn start(&self, connections: &Connections, queue: String, wait: Duration) -> Result<()> {
        let start = async || {
            _ = tokio::time::timeout_at(self.closes_at, self.closed.cancelled()).await;
            self.closed.cancel();
            drop(self.places.write().await);
            let input = envelope::wrap_as(3, &ActivityInput::Bundle(self.specs().clone()))?;
            connections.server.start(&self.id, queue, input, wait).await
        };
        self.started.get_or_init(start).await.clone()
    }

    /// How the activity ended for one of its attempts. They share one poll.
    pub async fn outcome(
        &self,
        connections: &Connections,
        attempt: &str,
    ) -> Result<ActivityOutcome<ActivityReport>> {
        let poll = async || connections.outcome(&self.id).await;
        let outcome = self.outcome.get_or_init(poll).await.as_ref().map_err(Clone::clone)?;
        Ok(outcome.narrow(|reports| reports.get(attempt).cloned()))
    }

    fn place(self: &Arc<Self>) -> Option<Place> {
        // The lock comes before the look, so that `start` cannot pass between them.
        let unfilled = Arc::clone(&self.places).try_read_owned().ok()?;
        (!self.closed.is_cancelled()).then(|| Place { bundle: Arc::clone(self), _unfilled: unfilled })
    }

    fn specs(&self) -> MutexGuard<'_, Vec<AttemptSpec>> {
        self.specs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sizes(bundler: &Bundler, attempts: usize, bytes: usize) -> Vec<usize> {
        bundler.queues().values_mut().for_each(|filling| filling.bundle = None);
        let _running = Vec::from_iter((0..attempts).map(|_| bundler.count_running()));
        let id = |attempt: usize| Some(bundler.join("q", &attempt.to_string(), bytes)?.bundle.id.clone());
        Vec::from_iter((0..attempts).filter_map(id)).chunk_by(|a, b| a == b).map(<[_]>::len).collect()
    }

    #[test]
    fn bundles_grow_with_quick_successes_and_shrink_with_slow_attempts() {
        let bundler = Bundler::default();
        bundler.learn("q".into(), QUICK, false);
        bundler.learn("q".into(), SLOW, true);
        assert!(sizes(&bundler, 5, 1).is_empty());

        (0..100).for_each(|_| bundler.learn("q".into(), QUICK, true));
        assert_eq!(sizes(&bundler, 70, 1), [32, 32, 6]);
        assert_eq!(sizes(&bundler, 6, MOST_BYTES / 3), [3, 3]);
        assert!(sizes(&bundler, 1, MOST_BYTES).is_empty());

        bundler.learn("q".into(), SLOW * 2, true);
        assert_eq!(sizes(&bundler, 20, 1), [16, 4]);
    }
}
