//! One activity, at the worker: read its input, send heartbeats, and complete it when there is something to report.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;

use super::Worker;
use super::attempt::Attempt;
use super::bundle::Bundle;
use super::log::{BACKLOG_BYTES, HEADER_BYTES, Log};
use super::slot::{QueuePermit, WorkerSlot};
use crate::error::Result;
use crate::fleet::activity::{ActivityTask, HEARTBEAT, HeartbeatReply};
use crate::fleet::envelope;
use crate::fleet::protocol::{ActivityInput, ActivityReport, AttemptEnd, AttemptSpec, LogEntry};

/// An attempt keeps its slot between activities for this long. Any longer could deadlock with attempts that
/// need the slot.
const SLOT_RETENTION: Duration = Duration::from_secs(2);
/// After an activity has expired, the owner has this long to return before the attempt's processes are ended.
const ORPHAN_TIMEOUT: Duration = Duration::from_secs(60);
/// How long an attempt waits for its next activity. A server keeps results no longer by default.
const ATTEMPT_RETENTION: Duration = Duration::from_secs(24 * 60 * 60);
/// How long a bundle keeps a finished attempt's report to itself, in the hope of ending first.
const REPORT_DELAY: Duration = Duration::from_millis(100);
/// The number that [`Attempt::begin_activity`] gives first.
const FIRST_ACTIVITY: u32 = 1;

/// The attempts that an activity belongs to.
enum Served {
    /// With the activity's number in it.
    One(Arc<Attempt>, u32),
    Bundle(Arc<Bundle>),
}

impl Served {
    fn attempts(&self) -> Vec<(&Arc<Attempt>, u32)> {
        match self {
            Self::One(attempt, activity) => vec![(attempt, *activity)],
            Self::Bundle(bundle) => bundle.attempts().map(|attempt| (attempt, FIRST_ACTIVITY)).collect(),
        }
    }

    fn checkpoint(&self, worker: &str) -> Result<Vec<u8>> {
        match self {
            Self::One(attempt, _) => envelope::wrap(&attempt.log.borrow().report(worker, BACKLOG_BYTES)),
            Self::Bundle(bundle) => envelope::wrap(&bundle.report()),
        }
    }
}

#[derive(Default)]
struct Joined {
    /// Set once the activity's input has been read.
    served: OnceLock<Served>,
    /// Asks for an early heartbeat.
    news: Notify,
}

impl Worker {
    pub(super) async fn serve_activity(self: Arc<Self>, activity: ActivityTask, slot: Option<QueuePermit>) {
        let (joined, open) = (Joined::default(), Arc::clone(&self.open_activities).read_owned().await);
        let is_delivered = tokio::select! {
            () = self.send_heartbeats(&activity, &joined) => false,
            answered = self.answer(&activity, slot, &joined) => match answered {
                Ok(is_delivered) => is_delivered,
                Err(error) => {
                    let words = match joined.served.get() {
                        Some(_) => format!("the worker {} cannot report: {}", self.name(), error.in_words()),
                        None => self.refusal(&error),
                    };
                    (self.options.say)(words.clone());
                    _ = self.connections.server.fail(&activity, words, joined.served.get().is_some()).await;
                    false
                }
            },
        };
        drop((activity, open));
        for (attempt, number) in joined.served.get().into_iter().flat_map(Served::attempts) {
            Arc::clone(&self).await_next_activity(Arc::downgrade(attempt), number, is_delivered);
        }
    }

    /// Returns if the activity expires.
    async fn send_heartbeats(&self, activity: &ActivityTask, joined: &Joined) {
        loop {
            let news = async {
                joined.news.notified().await;
                tokio::time::sleep(REPORT_DELAY).await;
            };
            _ = tokio::time::timeout(HEARTBEAT, news).await;
            let checkpoint = joined.served.get().and_then(|served| served.checkpoint(self.identity()).ok());
            match self.connections.server.heartbeat(activity, checkpoint).await {
                Ok(HeartbeatReply::Accepted) => {}
                Ok(HeartbeatReply::AskedToStop) => {
                    let attempts = joined.served.get().into_iter().flat_map(Served::attempts);
                    attempts.for_each(|(attempt, _)| attempt.stopping.cancel());
                }
                Ok(HeartbeatReply::Expired) | Err(_) => return,
            }
        }
    }

    /// Says whether the server took the report.
    async fn answer(
        self: &Arc<Self>,
        activity: &ActivityTask,
        slot: Option<QueuePermit>,
        joined: &Joined,
    ) -> Result<bool> {
        let (server, storage) = (&self.connections.server, self.connections.storage.as_ref());
        let taken_at = Instant::now();
        let attempt = match envelope::open(&activity.input, storage).await? {
            ActivityInput::Bundle(specs) => return self.answer_bundle(activity, specs, slot, joined).await,
            ActivityInput::Begin(spec) => self.begin(*spec, slot).await,
            ActivityInput::Continue(continuation) => {
                let Some(attempt) = self.attempts().get(&continuation.attempt).cloned() else {
                    let entries = vec![(0, LogEntry::Ended(AttemptEnd::Unknown))];
                    let report = ActivityReport {
                        worker: self.identity().into(),
                        first: continuation.acknowledged,
                        entries,
                        work: None,
                        took: None,
                    };
                    return server.complete(activity, envelope::wrap(&report)?).await;
                };
                if continuation.stop {
                    attempt.stopping.cancel();
                }
                attempt
                    .log
                    .send_modify(|log| log.acknowledge(continuation.acknowledged, continuation.answers));
                attempt
            }
        };
        joined.served.get_or_init(|| Served::One(Arc::clone(&attempt), attempt.begin_activity()));
        _ = attempt.log.subscribe().wait_for(Log::is_due).await;
        let mut upload_error = None;
        attempt.log.send_modify(|log| upload_error = log.upload_error.take());
        upload_error.map_or(Ok(()), Err)?;

        let room = if storage.is_some() { usize::MAX } else { envelope::MOST_BYTES - HEADER_BYTES };
        if attempt.log.send_if_modified(|log| log.end_if_too_large(room)) {
            attempt.aborted.cancel();
        }
        let report = attempt.log.borrow().report(self.identity(), room).closing(taken_at.elapsed());
        let result = envelope::post(envelope::wrap(&report)?, &attempt.caller.run, storage).await?;
        let is_delivered = server.complete(activity, result).await?;
        if is_delivered && report.end().is_some() {
            self.forget(attempt);
        }
        Ok(is_delivered)
    }

    async fn answer_bundle(
        self: &Arc<Self>,
        activity: &ActivityTask,
        specs: Vec<AttemptSpec>,
        slot: Option<QueuePermit>,
        joined: &Joined,
    ) -> Result<bool> {
        let (taken_at, mut attempts) = (Instant::now(), Vec::new());
        for spec in specs {
            let attempt = self.begin(spec, slot.clone()).await;
            attempt.begin_activity();
            attempts.push(attempt);
        }
        drop(slot);
        let bundle = Arc::new(Bundle::new(self.identity(), attempts));
        joined.served.get_or_init(|| Served::Bundle(Arc::clone(&bundle)));
        bundle.finish(taken_at, &joined.news).await;
        let reports = bundle.report();
        let is_delivered = self.connections.server.complete(activity, envelope::wrap(&reports)?).await?;
        let ended = bundle.attempts().filter(|attempt| is_delivered && reports[&attempt.id].end().is_some());
        ended.for_each(|attempt| self.forget(Arc::clone(attempt)));
        Ok(is_delivered)
    }

    async fn begin(self: &Arc<Self>, mut spec: AttemptSpec, slot: Option<QueuePermit>) -> Arc<Attempt> {
        let slot = WorkerSlot::new(&self.slots, slot);
        let attempt = Arc::new(Attempt::new(&mut spec, slot, &self.closing, &self.aborting));
        // The owner has given up any earlier attempt at the task, whose folders this one needs.
        let is_earlier = |other: &&Arc<Attempt>| {
            (&other.caller.run, &other.caller.task) == (&attempt.caller.run, &attempt.caller.task)
        };
        let earlier: Vec<_> = self.attempts().values().filter(is_earlier).cloned().collect();
        for other in earlier {
            other.aborted.cancel();
            other.done.cancelled().await;
            self.attempts().remove(&other.id);
        }
        self.attempts().insert(attempt.id.clone(), Arc::clone(&attempt));
        tokio::spawn(Arc::clone(self).work(Arc::clone(&attempt), spec));
        attempt
    }

    /// Releases an attempt's resources in stages, for as long as its owner is silent.
    fn await_next_activity(
        self: Arc<Self>,
        attempt: std::sync::Weak<Attempt>,
        activity: u32,
        is_delivered: bool,
    ) {
        let still_silent_after = move |wait| {
            let attempt = attempt.clone();
            async move {
                tokio::time::sleep(wait).await;
                attempt.upgrade().filter(|attempt| attempt.is_latest(activity))
            }
        };
        tokio::spawn(async move {
            let attempt = still_silent_after(SLOT_RETENTION).await?;
            // An attempt whose activity expired may still be working.
            if is_delivered {
                attempt.slot.release();
            }
            drop(attempt);
            let attempt = still_silent_after(ORPHAN_TIMEOUT).await?;
            if !is_delivered {
                attempt.stopping.cancel();
                attempt.slot.release();
            }
            drop(attempt);
            let attempt = still_silent_after(ATTEMPT_RETENTION).await?;
            attempt.aborted.cancel();
            self.forget(attempt);
            Some(())
        });
    }

    /// Removes the attempt once it is done, so that the task's next attempt waits for that.
    fn forget(self: &Arc<Self>, attempt: Arc<Attempt>) {
        let worker = Arc::clone(self);
        tokio::spawn(async move {
            attempt.done.cancelled().await;
            worker.attempts().remove(&attempt.id);
        });
    }
}
