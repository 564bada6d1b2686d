//! What an owner and a worker say to each other. No message holds a key, an address or a program.
//!
//! Variants and optional fields may be added. One that an older ganger must not ignore raises [`VERSION`].

use std::collections::HashMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::engine::RemoteEvent;
use crate::graph::{Failure, Outcome, Question, Timestamp};
use crate::model::{Request, ToolCall, ToolResult, ToolSpec};
use crate::worker::{Assignment, ParentContext, Ticket};

/// An attempt with pictures needs 2, and a bundle 3. Any other message says 1, so that older gangers can still read it.
pub(super) const VERSION: u64 = 3;

/// The task queue for one kind of work.
pub(super) enum WorkQueue<'a> {
    /// Each worker does it with its own model or agent CLI.
    Any,
    For(&'a str),
    Commands,
    /// Only this worker polls it, for the later activities of its attempts.
    On(&'a str),
}

impl WorkQueue<'_> {
    pub fn name(&self, base: &str) -> String {
        match self {
            Self::Any => base.into(),
            Self::For(backend) => format!("{base}/for/{backend}"),
            Self::Commands => format!("{base}/commands"),
            Self::On(worker) => format!("{base}/on/{worker}"),
        }
    }
}

/// An activity's input.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ActivityInput {
    Begin(Box<AttemptSpec>),
    #[serde(rename = "go_on")]
    Continue(Continuation),
    /// Begins several attempts, and is answered with a [`BundleReport`]. Each then has activities of its own.
    Bundle(Vec<AttemptSpec>),
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct AttemptSpec {
    pub attempt: String,
    pub assignment: Assignment,
    /// The model or agent CLI, unless that is left to the worker.
    #[serde(rename = "doer")]
    pub backend: Option<String>,
    /// Permission for the first call, so that most attempts need only one activity.
    #[serde(rename = "prepaid")]
    pub preadmitted: Option<Preadmitted>,
    pub needs: Requirements,
    #[serde(rename = "heritage")]
    pub parent_context: ParentContext,
    pub commits: Option<Commits>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Preadmitted {
    pub ticket: Ticket,
    /// The [`digest`] of the only request that it is good for.
    pub request: String,
}

/// What the work asks of the worker's machine. The worker decides whether it gets that.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Requirements {
    pub paths: Vec<String>,
    pub write: bool,
    pub shell: bool,
    pub web: bool,
    /// The tools that run at the owner, and whether each only reads.
    pub owners_tools: Vec<(ToolSpec, bool)>,
}

/// Where a change starts from.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Commits {
    pub route: TransportKind,
    pub tip: String,
    /// What earlier attempts got done.
    pub work: Option<String>,
}

/// How commits travel. Each side has its own setting for where that is.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum TransportKind {
    GitRemote,
    Storage,
}

/// The owner's message to an attempt that has begun. It is safe to send twice.
#[derive(Serialize, Deserialize)]
pub(super) struct Continuation {
    pub attempt: String,
    /// How many of its entries the owner has handled.
    #[serde(rename = "heard")]
    pub acknowledged: usize,
    /// Each with the number of the entry that requested it.
    pub answers: Vec<(usize, OwnerReply)>,
    /// Its processes are to be ended.
    pub stop: bool,
}

pub(super) type OwnerReply = Result<Value, Failure>;

/// An activity's result, or a heartbeat's checkpoint: the entries that the owner has not yet acknowledged.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ActivityReport {
    pub worker: String,
    /// The number of the first entry.
    pub first: usize,
    pub entries: Vec<(Timestamp, LogEntry)>,
    /// A commit with the worktree as those entries leave it.
    pub work: Option<String>,
    /// Set in the attempt's last report in this activity: how long the worker took to make it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub took: Option<Duration>,
}

/// Each attempt's report, by its id.
pub(super) type BundleReport = HashMap<String, ActivityReport>;

impl ActivityReport {
    pub fn closing(self, took: Duration) -> Self {
        Self { took: Some(took), ..self }
    }

    pub fn end(&self) -> Option<&AttemptEnd> {
        match self.entries.last()? {
            (_, LogEntry::Ended(end)) => Some(end),
            _ => None,
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum LogEntry {
    #[serde(rename = "did")]
    Event(RemoteEvent),
    #[serde(rename = "wants")]
    Request(OwnerRequest),
    #[serde(rename = "ended_turn")]
    ReleasedMergeLock,
    Ended(AttemptEnd),
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum AttemptEnd {
    Finished(Outcome),
    /// The worker's settings do not allow this work.
    Refused(String),
    /// The worker knows of no such attempt.
    Unknown,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum OwnerRequest {
    /// These two are answered with a [`Ticket`].
    Call(Request),
    Tool {
        call: ToolCall,
        if_interrupted: Option<ToolResult>,
    },
    AgentTurn,
    Answer(Question),
    /// Answered with what the tool returns.
    OwnersTool {
        name: String,
        arguments: Value,
    },
    /// Answered with the branch's tip.
    #[serde(rename = "turn_to_merge")]
    MergeLock,
    /// Answered with whether the branch moved, and its tip.
    Advance {
        from: String,
        to: String,
    },
}

pub(super) fn digest(request: &Request) -> String {
    format!("{:x}", Sha256::digest(serde_json::to_vec(request).unwrap_or_default()))
}
