//! Following an attempt from one activity to the next, and distinguishing a dead worker from a server outage.

use std::pin::pin;
use std::sync::PoisonError;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::Instant;

use super::remote_attempt::RemoteAttempt;
use crate::error::{Error, Result};
use crate::fleet::activity::{ActivityOutcome, ActivityStatus};
use crate::fleet::envelope;
use crate::fleet::protocol::{
    ActivityInput, ActivityReport, AttemptEnd, BundleReport, Continuation, WorkQueue,
};
use crate::graph::{Failure, FailureKind, Outcome, Timestamp};
use crate::journal::now;
use crate::worker::Host;

/// How often an activity's checkpoint is fetched.
const CHECKPOINT_POLL: Duration = Duration::from_millis(1500);
/// A worker that is alive takes an activity from its own queue at once.
const PICKUP_TIMEOUT: Duration = Duration::from_secs(4);
/// How long workers get to reconnect to a server that has come back.
const RECONNECT_TIME: Duration = Duration::from_secs(2);
/// The shortest time for which a server keeps an ended activity, in milliseconds.
const LEAST_RETENTION: Timestamp = 60 * 60 * 1000;
/// After this many lost workers, the task itself is assumed to be killing them.
const MOST_LOSSES: u32 = 3;

/// What a look at an open activity found. Its events have been recorded.
enum Checkpoint {
    NotTaken,
    Handled,
    /// The attempt's part in a bundle is over, though others' may not be.
    Last(ActivityReport),
}

impl RemoteAttempt<'_> {
    pub async fn start_activity(&mut self, queue: String, input: Vec<u8>, wait: Duration) -> Result<()> {
        self.record_start().await?;
        self.fleet.connections.server.start(&self.cursor.activity_id(), queue, input, wait).await
    }

    pub async fn record_start(&mut self) -> Result<()> {
        self.cursor.sent_at = now();
        self.record(Vec::new()).await?;
        self.started_at = Some(Instant::now());
        Ok(())
    }

    /// Follows the attempt from its current activity to its end.
    pub async fn follow(&mut self) -> Result<Outcome> {
        let preadmitted = self.cursor.unclaimed;
        loop {
            let end = match self.await_activity().await? {
                ActivityOutcome::Reported(report) => match self.close_activity(report).await? {
                    // A server under load may count an activity as taken that it never handed over.
                    Some(AttemptEnd::Unknown)
                        if self.cursor.acknowledged == 0 && self.host.cursor.is_none() =>
                    {
                        self.cursor.unclaimed = preadmitted;
                        return Ok(Err(Failure::new(
                            FailureKind::Interrupted,
                            "it never reached its worker",
                        )));
                    }
                    end => end,
                },
                ActivityOutcome::Unreadable(words) if self.cursor.activity == 0 => {
                    Some(AttemptEnd::Refused(words))
                }
                // The worker still has all that it did. The next owner finds the next activity missing, and asks again.
                ActivityOutcome::Unreadable(words) | ActivityOutcome::Unsent(words) => {
                    self.poll_checkpoint().await?;
                    self.cursor.activity += 1;
                    self.record(Vec::new()).await?;
                    return Err(Error::system(words));
                }
                ActivityOutcome::Missing => {
                    if now() - self.cursor.sent_at > LEAST_RETENTION {
                        self.cursor.mark_taken();
                    }
                    None
                }
                ActivityOutcome::Expired => match self.poll_checkpoint().await? {
                    Checkpoint::NotTaken if self.cursor.activity > 0 && self.was_server_up() => {
                        Some(AttemptEnd::Unknown)
                    }
                    Checkpoint::NotTaken | Checkpoint::Handled => None,
                    Checkpoint::Last(report) => self.close_activity(report).await?,
                },
            };
            match (end, self.cursor.worker.clone()) {
                (Some(AttemptEnd::Finished(outcome)), _) => return Ok(outcome),
                (Some(AttemptEnd::Refused(words)), _) => return Ok(Err(self.host.pause(words))),
                (Some(AttemptEnd::Unknown), worker) => {
                    return Ok(Err(self.worker_lost(&worker.unwrap_or_default())));
                }
                (None, None) => return Ok(Err(Failure::new(FailureKind::Interrupted, "no worker took it"))),
                (None, Some(worker)) => self.send_continuation(&worker).await?,
            }
        }
    }

    async fn close_activity(&mut self, report: ActivityReport) -> Result<Option<AttemptEnd>> {
        if let Some(took) = report.took.filter(|_| self.cursor.activity == 0 && self.is_one_call()) {
            let has_succeeded = matches!(report.end(), Some(AttemptEnd::Finished(Ok(_))));
            self.fleet.bundler.learn(self.queue_name(), took, has_succeeded);
        }
        self.handle_report(report, true).await
    }

    async fn send_continuation(&mut self, worker: &str) -> Result<()> {
        self.is_told_to_stop = self.must_stop(false).now_or_never().is_some();
        let continuation = Continuation {
            attempt: self.cursor.attempt.clone(),
            acknowledged: self.cursor.acknowledged,
            answers: self.cursor.answers.clone(),
            stop: self.is_told_to_stop,
        };
        let (run, storage) = (&self.assignment.caller.run, self.fleet.connections.storage.as_ref());
        let input =
            envelope::post(envelope::wrap(&ActivityInput::Continue(continuation))?, run, storage).await?;
        self.cursor.activity += 1;
        self.start_activity(WorkQueue::On(worker).name(&self.cursor.queue), input, PICKUP_TIMEOUT).await
    }

    async fn await_activity(&mut self) -> Result<ActivityOutcome<ActivityReport>> {
        let (connections, id) = (&self.fleet.connections, self.cursor.activity_id());
        let (server, attempt) = (&connections.server, self.cursor.attempt.clone());
        let bundle = self.bundle.clone().filter(|_| self.cursor.activity == 0);
        let mut outcome = pin!(async {
            match &bundle {
                Some(bundle) => bundle.outcome(connections, &attempt).await,
                None => connections.outcome(&id).await,
            }
        });
        let mut has_waited = false;
        loop {
            tokio::select! {
                biased;
                closed = &mut outcome => return closed,
                () = self.must_stop(self.cursor.activity == 0), if !self.is_told_to_stop => {
                    self.is_told_to_stop = true;
                    server.cancel(&id).await?;
                    // It was cancelled before any worker saw it, so its expiry does not mean that the worker is dead.
                    self.started_at = None;
                }
                () = tokio::time::sleep(CHECKPOINT_POLL) => {
                    let is_waiting = match self.poll_checkpoint().await? {
                        Checkpoint::Last(report) => return Ok(ActivityOutcome::Reported(report)),
                        Checkpoint::NotTaken => self.cursor.activity == 0,
                        Checkpoint::Handled => false,
                    };
                    if is_waiting && has_waited && self.fleet.queue_monitor.saw_activity_waiting(&self.queue_name()) {
                        self.host.notify_user(self.no_worker_notice());
                    }
                    has_waited = is_waiting;
                }
            }
        }
    }

    async fn poll_checkpoint(&mut self) -> Result<Checkpoint> {
        let connections = &self.fleet.connections;
        let ActivityStatus { worker, checkpoint } =
            connections.server.status(&self.cursor.activity_id()).await?;
        let Some(worker) = worker else { return Ok(Checkpoint::NotTaken) };
        self.saw_worker(worker);
        let report = match checkpoint {
            Some(payload) if self.bundle.is_some() && self.cursor.activity == 0 => {
                connections.open::<BundleReport>(&payload).await?.remove(&self.cursor.attempt)
            }
            Some(payload) => Some(connections.open::<ActivityReport>(&payload).await?),
            None => None,
        };
        let Some(report) = report else { return Ok(Checkpoint::Handled) };
        let last = report.took.map(|_| report.clone());
        self.handle_report(report, false).await?;
        Ok(last.map_or(Checkpoint::Handled, Checkpoint::Last))
    }

    /// Once the run has halted, a first activity must not begin. A later one may finish, unless processes are to end.
    fn must_stop(&self, is_first_activity: bool) -> impl Future<Output = ()> + use<'_> {
        let (host, is_agent) = (self.host, self.cursor.is_agent);
        async move {
            tokio::select! {
                () = host.halted(), if is_first_activity => {}
                () = host.overspent(), if is_agent => {}
                () = host.stopping() => {}
            }
        }
    }

    /// Whether the server was up for the whole time that the worker had to take the activity.
    fn was_server_up(&self) -> bool {
        let since = self.started_at.map(|at| at.checked_sub(RECONNECT_TIME).unwrap_or(at));
        since.is_some_and(|since| self.fleet.connections.server.has_been_up_since(since))
    }

    fn worker_lost(&self, worker: &str) -> Failure {
        self.fleet.bundler.reset();
        let mut losses = self.fleet.losses.lock().unwrap_or_else(PoisonError::into_inner);
        let count = losses.entry(self.assignment.caller.task.clone()).or_default();
        *count += 1;
        let kind = if *count > MOST_LOSSES { FailureKind::Passing } else { FailureKind::Interrupted };
        Failure::new(kind, format!("the worker {} died, or was cut off", crate::fleet::machine_of(worker)))
    }
}
