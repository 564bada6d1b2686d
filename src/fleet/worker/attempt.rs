//! One attempt, at the worker. As the work's [`Host`], it logs each event and forwards each request to the owner.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::FutureExt;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::log::Log;
use super::mirror::MirrorCheckout;
use super::slot::WorkerSlot;
use crate::agent::AgentEvent;
use crate::engine::{Member, RemoteEvent};
use crate::fleet::protocol::{AttemptEnd, AttemptSpec, LogEntry, OwnerRequest, Preadmitted, digest};
use crate::graph::{Failure, FailureKind, Question};
use crate::model::{Reply, Request, ToolCall, ToolResult, ToolSpec};
use crate::tool::{Caller, Tool};
use crate::worker::{Activity, Host, Ticket};

const TRIES_BEFORE_PAUSE: u64 = 3;
const BETWEEN_TRIES: Duration = Duration::from_secs(3);

pub(super) struct Attempt {
    pub id: String,
    pub caller: Caller,
    pub log: watch::Sender<Log>,
    /// Its processes are to end.
    pub stopping: CancellationToken,
    /// The worker is leaving, so it waits for no answer.
    closing: CancellationToken,
    /// Its work is to be dropped.
    pub aborted: CancellationToken,
    /// Its work has ended, and its worktree is gone.
    pub done: CancellationToken,
    /// Set if the run left the choice to this worker, and so cannot know the price.
    pub own_choice: OnceLock<Arc<Member>>,
    pub checkout: OnceLock<MirrorCheckout>,
    preadmitted: Mutex<Option<Preadmitted>>,
    pub slot: WorkerSlot,
    activities: AtomicU32,
}

impl Attempt {
    pub fn new(
        spec: &mut AttemptSpec,
        slot: WorkerSlot,
        closing: &CancellationToken,
        aborting: &CancellationToken,
    ) -> Self {
        Self {
            id: spec.attempt.clone(),
            caller: spec.assignment.caller.clone(),
            log: watch::Sender::new(Log::new(spec.commits.is_some())),
            stopping: closing.child_token(),
            closing: closing.clone(),
            aborted: aborting.child_token(),
            done: CancellationToken::new(),
            own_choice: OnceLock::new(),
            checkout: OnceLock::new(),
            preadmitted: Mutex::new(spec.preadmitted.take()),
            slot,
            activities: AtomicU32::new(0),
        }
    }

    /// Counts a new activity, and returns its number.
    pub fn begin_activity(&self) -> u32 {
        self.activities.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub fn is_latest(&self, activity: u32) -> bool {
        self.activities.load(Ordering::Relaxed) == activity
    }

    pub fn add(&self, entry: LogEntry) {
        self.log.send_modify(|log| log.add(entry, None));
    }

    pub async fn request<T: DeserializeOwned>(&self, request: OwnerRequest) -> Result<T, Failure> {
        let (reply, answer) = oneshot::channel();
        self.log.send_modify(|log| log.add(LogEntry::Request(request), Some(reply)));
        self.upload().await;
        let answer = self.closing.run_until_cancelled(answer).await.and_then(Result::ok);
        let answer = answer.ok_or_else(stopped)??;
        // An attempt that is stopping starts no process, so it need not wait for a slot.
        self.stopping.run_until_cancelled(self.slot.take()).await;
        T::deserialize(answer).map_err(|cause| {
            Failure::new(FailureKind::Provider, format!("the run's answer cannot be read: {cause}"))
        })
    }

    pub async fn end(&self, end: AttemptEnd) {
        self.use_preadmitted(None);
        self.add(LogEntry::Ended(end));
        self.upload().await;
    }

    /// Uploads the worktree's files, if the log has a step that depends on them.
    async fn upload(&self) {
        let Some(entries) = self.log.borrow().pending_upload() else { return };
        let work = match self.checkout.get() {
            Some(checkout) => self.send_work(checkout).await,
            None => Some(None),
        };
        self.log.send_modify(|log| match work {
            Some(work) => log.upload(entries, work),
            None => log.drop_pending_upload(),
        });
    }

    /// Returns the commit of the files, if they have changed. It retries for as long as the attempt lasts,
    /// since they may be the only copy of paid work.
    async fn send_work(&self, checkout: &MirrorCheckout) -> Option<Option<String>> {
        for tries in 1_u64.. {
            match checkout.send_work().await {
                Ok(work) => return Some(work),
                Err(error) if tries >= TRIES_BEFORE_PAUSE => {
                    self.log.send_modify(|log| log.upload_error = Some(error))
                }
                Err(_) => {}
            }
            tokio::select! {
                () = self.closing.cancelled() => break,
                () = self.aborted.cancelled() => break,
                () = tokio::time::sleep(BETWEEN_TRIES) => {}
            }
        }
        None
    }

    /// The ticket that came with the attempt, if it is for this request. If not, the ticket is released.
    fn use_preadmitted(&self, request: Option<&Request>) -> Option<Ticket> {
        let preadmitted = self.preadmitted.lock().unwrap_or_else(PoisonError::into_inner).take()?;
        if request.is_some_and(|request| digest(request) == preadmitted.request) {
            return Some(preadmitted.ticket);
        }
        self.commit(preadmitted.ticket, &Err(Failure::never_sent()));
        None
    }
}

pub(super) fn stopped() -> Failure {
    Failure::new(FailureKind::Interrupted, "its worker was told to stop")
}

#[async_trait]
impl Host for Attempt {
    async fn admit(&self, request: &Request) -> Result<Ticket, Failure> {
        if let Some(ticket) = self.use_preadmitted(Some(request)) {
            return Ok(ticket);
        }
        let ticket = self.request(OwnerRequest::Call(request.without_picture_bytes().into_owned())).await?;
        if self.stopping.is_cancelled() && self.slot.take().now_or_never().is_none() {
            self.commit(ticket, &Err(Failure::never_sent()));
            return Err(stopped());
        }
        Ok(ticket)
    }

    fn commit(&self, ticket: Ticket, outcome: &Result<Reply, Failure>) {
        let price = self.own_choice.get().and_then(|member| member.price.as_ref());
        let usage = outcome.as_ref().ok().and_then(|reply| reply.usage);
        let cost = price.zip(usage).map(|(price, usage)| price.cost(&usage));
        self.add(LogEntry::Event(RemoteEvent::Called { ticket, outcome: outcome.clone(), cost }));
        // The owner may not admit the retry until calls that are queued for this slot have been made.
        if outcome.as_ref().is_err_and(|failure| failure.kind == FailureKind::Pressure) {
            self.slot.release();
        }
    }

    async fn admit_tool(
        &self,
        call: &ToolCall,
        if_interrupted: Option<ToolResult>,
    ) -> Result<Ticket, Failure> {
        self.request(OwnerRequest::Tool { call: call.clone(), if_interrupted }).await
    }

    fn commit_tool(&self, ticket: Ticket, result: &ToolResult) {
        self.add(LogEntry::Event(RemoteEvent::UsedTool { ticket, result: result.clone() }));
    }

    async fn ask(&self, question: Question) -> Result<String, Failure> {
        self.request(OwnerRequest::Answer(question)).await
    }

    async fn stopping(&self) {
        self.stopping.cancelled().await;
    }

    async fn admit_agent(&self) -> Result<(), Failure> {
        self.use_preadmitted(None);
        self.request(OwnerRequest::AgentTurn).await
    }

    fn track(&self, mut activity: Activity) {
        if let (Activity::Saw(AgentEvent::Spent(spent)), Some(member)) =
            (&mut activity, self.own_choice.get())
        {
            spent.cost = member.cost_of(spent);
        }
        self.add(LogEntry::Event(RemoteEvent::Tracked(activity)));
    }

    fn release_agent(&self, failure: Option<&Failure>) {
        self.add(LogEntry::Event(RemoteEvent::ReleasedAgent(failure.cloned())));
    }

    /// The owner says so by telling the attempt to stop.
    async fn overspent(&self) {
        std::future::pending().await
    }
}

/// A tool that the run's owner runs.
pub(super) struct OwnersTool {
    pub spec: ToolSpec,
    pub only_reads: bool,
    pub attempt: Arc<Attempt>,
}

#[async_trait]
impl Tool for OwnersTool {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    fn only_reads(&self) -> bool {
        self.only_reads
    }

    async fn call(&self, arguments: Value, _caller: &Caller) -> Result<String, String> {
        let request = OwnerRequest::OwnersTool { name: self.spec.name.clone(), arguments };
        self.attempt.request(request).await.unwrap_or_else(|failure| Err(failure.message))
    }
}
