//! The side of `ganger worker`: it takes activities from Temporal, and does their attempts on this machine.

mod attempt;
mod bundle;
mod folder;
mod log;
mod mirror;
mod offer;
mod serve;
mod slot;
mod work;

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::future::{join_all, select_all};
use tokio::sync::{RwLock, Semaphore};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use self::attempt::Attempt;
use self::folder::WorkerFolder;
use self::mirror::Mirror;
pub(crate) use self::offer::Offer;
use super::protocol::WorkQueue;
use super::{Connections, machine_of, nonce, own_name};
use crate::config::FleetSettings;
use crate::error::{Error, Result};

/// Polls that are open on each queue. Each takes one activity in a round trip to the server.
const POLLS: usize = 4;
/// How often the worker looks at the server's health and at its mirrors.
const HOUSEKEEPING_INTERVAL: Duration = Duration::from_secs(1);
const MIRROR_KEPT: Duration = Duration::from_secs(10 * 60);
/// How long processes get to end, and then reports to be sent.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(5);

/// A worker's own options, apart from what it serves.
pub(crate) struct WorkerOptions {
    pub name: Option<String>,
    /// How long attempts may go on once it is told to stop.
    pub grace: Duration,
    pub say: fn(String),
    pub is_verbose: bool,
}

pub(crate) struct Worker {
    connections: Connections,
    queue: String,
    offer: Offer,
    options: WorkerOptions,
    folder: WorkerFolder,
    slots: Arc<Semaphore>,
    attempts: Mutex<HashMap<String, Arc<Attempt>>>,
    /// By run, each with when it was last in use.
    mirrors: Mutex<HashMap<String, (Arc<Mirror>, Instant)>>,
    /// Each open activity holds it shared.
    open_activities: Arc<RwLock<()>>,
    /// Processes are ended, and no answer is waited for.
    closing: CancellationToken,
    aborting: CancellationToken,
}

impl Worker {
    pub fn new(settings: &FleetSettings, offer: Offer, options: WorkerOptions) -> Result<Arc<Self>> {
        let identity = format!("{}#{}", options.name.clone().unwrap_or_else(own_name), nonce());
        let (attempts, mirrors, open_activities, closing, aborting) = Default::default();
        Ok(Arc::new(Self {
            connections: Connections::new(settings, identity, None)?,
            queue: settings.queue.clone(),
            folder: WorkerFolder::make(&offer.home)?,
            slots: Arc::new(Semaphore::new(offer.most_at_once())),
            offer,
            options,
            attempts,
            mirrors,
            open_activities,
            closing,
            aborting,
        }))
    }

    pub fn name(&self) -> &str {
        machine_of(self.identity())
    }

    /// Serves until `stop` is cancelled, then finishes or hands back what it has. `ready` is called once the
    /// server has answered.
    pub async fn serve(self: &Arc<Self>, stop: &CancellationToken, ready: impl FnOnce()) -> Result<()> {
        let own = WorkQueue::On(self.identity()).name(&self.queue);
        let options = async {
            let taking = stop.run_until_cancelled(async {
                self.connections.server.reach().await?;
                ready();
                self.take_attempts().await
            });
            let taken = taking.await.transpose();
            self.wind_down().await;
            taken.map(drop)
        };
        let served = tokio::select! {
            biased;
            served = options => served,
            Err(error) = self.take_activities(&own, None) => Err(error),
            never = self.housekeeping() => match never {},
        };
        self.aborting.cancel();
        self.folder.remove();
        served
    }

    async fn take_attempts(self: &Arc<Self>) -> Result<Infallible> {
        let queues = self.offer.queues().into_iter().map(|(queue, slots)| {
            Box::pin(async move {
                self.take_activities(&queue.name(&self.queue), Some(Arc::new(Semaphore::new(slots)))).await
            })
        });
        select_all(queues).await.0
    }

    /// With `slots`, an activity is taken only when a slot is free for it.
    async fn take_activities(
        self: &Arc<Self>,
        queue: &str,
        slots: Option<Arc<Semaphore>>,
    ) -> Result<Infallible> {
        let poll = async || loop {
            let slot = match &slots {
                Some(slots) => Arc::clone(slots).acquire_owned().await.ok(),
                None => None,
            };
            let activity = self.connections.server.take(queue).await?;
            tokio::spawn(Arc::clone(self).serve_activity(activity, slot.map(Arc::new)));
        };
        select_all((0..POLLS).map(|_| Box::pin(poll()))).await.0
    }

    async fn wind_down(&self) {
        for (wait, next) in [(self.options.grace, &self.closing), (SHUTDOWN_TIMEOUT, &self.aborting)] {
            _ = tokio::time::timeout(wait, self.all_done()).await;
            next.cancel();
        }
        // An attempt's last report may need an activity that its owner has yet to start.
        let all_acknowledged = async {
            while !self.attempts().is_empty() {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            drop(self.open_activities.write().await);
        };
        _ = tokio::time::timeout(SHUTDOWN_TIMEOUT, all_acknowledged).await;
    }

    async fn all_done(&self) {
        let attempts: Vec<_> = self.attempts().values().cloned().collect();
        join_all(attempts.iter().map(|attempt| attempt.done.cancelled())).await;
    }

    async fn housekeeping(&self) -> Infallible {
        let mut was_down = false;
        loop {
            tokio::time::sleep(HOUSEKEEPING_INTERVAL).await;
            let trouble = self.connections.server.trouble();
            if std::mem::replace(&mut was_down, trouble.is_some()) != trouble.is_some() {
                (self.options.say)(
                    trouble.map_or("the Temporal server answers".into(), |cause| {
                        format!("{cause}; trying again")
                    }),
                );
            }
            let mut mirrors = self.mirrors.lock().unwrap_or_else(PoisonError::into_inner);
            let unused = mirrors.extract_if(|_, (mirror, used_at)| {
                if Arc::strong_count(mirror) > 1 {
                    *used_at = Instant::now();
                }
                used_at.elapsed() > MIRROR_KEPT
            });
            for mirror in unused {
                tokio::task::spawn_blocking(move || drop(mirror));
            }
        }
    }

    fn mirror(&self, run: &str) -> Result<Arc<Mirror>> {
        let mut mirrors = self.mirrors.lock().unwrap_or_else(PoisonError::into_inner);
        let mirror = match mirrors.get(run) {
            Some((mirror, _)) => Arc::clone(mirror),
            None => Arc::new(Mirror::new(self.folder.path())?),
        };
        mirrors.insert(run.into(), (Arc::clone(&mirror), Instant::now()));
        Ok(mirror)
    }

    fn identity(&self) -> &str {
        &self.connections.server.identity
    }

    fn refusal(&self, error: &Error) -> String {
        format!("the worker {} cannot take a task: {}", self.name(), error.in_words())
    }

    fn log(&self, line: impl FnOnce() -> String) {
        if self.options.is_verbose {
            (self.options.say)(line());
        }
    }

    fn attempts(&self) -> MutexGuard<'_, HashMap<String, Arc<Attempt>>> {
        self.attempts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
