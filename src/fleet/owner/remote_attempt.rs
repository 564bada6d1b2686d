//! One attempt, at the owner: it passes the worker's reports to the engine's host, as a local worker would.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::Fleet;
use super::bundle::Bundle;
use super::cursor::Cursor;
use super::exchange::CommitExchange;
use crate::engine::{RemoteEvent, WorkerHost};
use crate::error::{Error, Result};
use crate::fleet::protocol::{ActivityReport, AttemptEnd, LogEntry, OwnerReply, OwnerRequest};
use crate::graph::{Failure, Outcome, Timestamp};
use crate::journal::now;
use crate::tool::MEMORY_TOOLS;
use crate::worker::{Assignment, Host, Work, WorkerEnv};

pub(super) struct RemoteAttempt<'a> {
    pub fleet: &'a Fleet,
    pub assignment: &'a Assignment,
    pub env: &'a WorkerEnv,
    pub host: &'a WorkerHost,
    pub cursor: Cursor,
    /// The one that the cursor names.
    pub bundle: Option<Arc<Bundle>>,
    pub exchange: Option<CommitExchange<'a>>,
    /// When this process started the current activity, if it did.
    pub started_at: Option<Instant>,
    pub is_told_to_stop: bool,
    merge_lock: Option<Box<dyn Send + Sync>>,
}

impl<'a> RemoteAttempt<'a> {
    pub fn new(
        fleet: &'a Fleet,
        assignment: &'a Assignment,
        env: &'a WorkerEnv,
        host: &'a WorkerHost,
    ) -> Self {
        let earlier = host.cursor.as_ref().and_then(|cursor| Cursor::deserialize(cursor).ok());
        let cursor = earlier
            .unwrap_or_else(|| Cursor::new(assignment, &fleet.connections.server.namespace, &fleet.queue));
        Self {
            fleet,
            assignment,
            env,
            host,
            bundle: cursor.bundle.clone().map(Bundle::new),
            cursor,
            exchange: None,
            started_at: None,
            is_told_to_stop: false,
            merge_lock: None,
        }
    }

    pub async fn run(mut self) -> Outcome {
        // Whatever has gone wrong, the attempt may be going well, so it is left for the next owner to follow.
        self.drive().await.unwrap_or_else(|error| Err(self.host.pause(error.in_words())))
    }

    async fn drive(&mut self) -> Result<Outcome> {
        if let Work::Change(change) = &*self.assignment.work {
            self.exchange = Some(CommitExchange::new(self.fleet, change, &self.assignment.caller, self.env)?);
        }
        if self.cursor.namespace != self.fleet.connections.server.namespace {
            return Err(Error::usage(format!(
                "the run's tasks are out in the namespace {}",
                self.cursor.namespace
            ))
            .with_hint("set TEMPORAL_NAMESPACE to that"));
        }
        self.fleet.reach().await?;
        let sent = if self.host.cursor.is_some() { Ok(Ok(())) } else { self.send_start().await };
        let outcome = match sent {
            Ok(Ok(())) => self.follow().await?,
            Ok(Err(failure)) => Err(failure),
            // It was never sent, so the call that was admitted for it can be released.
            Err(error) if self.started_at.is_none() => Err(self.host.pause(error.in_words())),
            Err(error) => return Err(error),
        };
        if let Some((ticket, _)) = self.cursor.unclaimed.take() {
            let outcome = Err(Failure::never_sent());
            self.record(vec![(now(), RemoteEvent::Called { ticket, outcome, cost: None })]).await?;
        }
        if let Some(exchange) = &self.exchange {
            // A leftover branch does no harm.
            _ = exchange.close(outcome.is_ok()).await;
        }
        self.host.returned();
        Ok(outcome)
    }

    /// Handles the entries that are new. Those of a checkpoint are handled only up to the first that needs a reply.
    pub async fn handle_report(
        &mut self,
        report: ActivityReport,
        has_activity_ended: bool,
    ) -> Result<Option<AttemptEnd>> {
        let end = report.end().cloned();
        self.saw_worker(report.worker);
        self.cursor.answers.retain(|(number, _)| *number >= report.first);
        if let (Some(exchange), Some(work)) = (&mut self.exchange, report.work) {
            exchange.keep(work).await?;
        }
        let mut events = Vec::new();
        for (at, entry) in
            report.entries.into_iter().skip(self.cursor.acknowledged.saturating_sub(report.first))
        {
            match entry {
                LogEntry::Event(event) => {
                    self.cursor.is_agent |= matches!(event, RemoteEvent::Began { agent: Some(_), .. });
                    events.push((at, event));
                }
                LogEntry::ReleasedMergeLock => self.merge_lock = None,
                LogEntry::Ended(_) => break,
                LogEntry::Request(_) if !has_activity_ended => break,
                // The worker did not wait for it.
                LogEntry::Request(_) if end.is_some() => {}
                LogEntry::Request(request) => {
                    self.record_any(std::mem::take(&mut events)).await?;
                    let answer = self.answer(request).await?;
                    self.cursor.answers.push((self.cursor.acknowledged, answer));
                }
            }
            self.cursor.acknowledged += 1;
        }
        self.record_any(events).await?;
        Ok(end.filter(|_| has_activity_ended))
    }

    /// This worker has taken the current activity.
    pub fn saw_worker(&mut self, worker: String) {
        self.cursor.worker = Some(worker);
        self.cursor.mark_taken();
        self.fleet.queue_monitor.saw_worker(&self.queue_name());
    }

    pub fn queue_name(&self) -> String {
        self.queue().name(&self.cursor.queue)
    }

    /// Returns once the events and the cursor are on disk.
    pub async fn record(&self, events: Vec<(Timestamp, RemoteEvent)>) -> Result<()> {
        let stored = self.host.relay(events, serde_json::to_value(&self.cursor)?).await;
        stored.map_err(|failure| Error::system(failure.message))
    }

    async fn record_any(&self, events: Vec<(Timestamp, RemoteEvent)>) -> Result<()> {
        if events.is_empty() { Ok(()) } else { self.record(events).await }
    }

    async fn answer(&mut self, request: OwnerRequest) -> Result<OwnerReply> {
        let host = self.host;
        Ok(match request {
            OwnerRequest::Call(request) => {
                let ticket = host.admit(&request).await;
                self.cursor.unclaimed =
                    ticket.as_ref().ok().map(|ticket| (*ticket, self.cursor.activity + 1));
                as_answer(ticket)
            }
            OwnerRequest::Tool { call, if_interrupted } => {
                as_answer(host.admit_tool(&call, if_interrupted).await)
            }
            OwnerRequest::AgentTurn => as_answer(host.admit_agent().await),
            OwnerRequest::Answer(question) => as_answer(host.ask(question).await),
            OwnerRequest::OwnersTool { name, arguments } => Ok(json!(self.use_tool(&name, arguments).await)),
            OwnerRequest::MergeLock => match self.env.merge_target.lock().await {
                Ok(turn) => {
                    self.merge_lock = Some(turn);
                    Ok(self.exchange()?.tip().await?.into())
                }
                Err(failure) => Err(failure),
            },
            OwnerRequest::Advance { from, to } => {
                let exchange = self.exchange()?;
                Ok(json!((exchange.advance(from, to).await?, exchange.tip().await?)))
            }
        })
    }

    /// A worker reaches the run's memory, and none of this machine's files.
    async fn use_tool(&self, name: &str, arguments: Value) -> Result<String, String> {
        let tool = self.env.tools.get(name).filter(|_| MEMORY_TOOLS.contains(&name));
        tool.ok_or("there is no such tool")?.call(arguments, &self.assignment.caller).await
    }

    fn exchange(&self) -> Result<&CommitExchange<'a>> {
        self.exchange.as_ref().ok_or_else(|| Error::system("a worker wants to merge work that has no branch"))
    }
}

fn as_answer(answer: Result<impl Serialize, Failure>) -> OwnerReply {
    answer.map(|value| json!(value))
}
