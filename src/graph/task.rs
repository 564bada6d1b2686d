//! Tasks, their states and the edges between them.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Failure;
use crate::error::{Error, Result};

/// A task's key in the store.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct TaskId(pub i64);

#[derive(Default, Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::EnumString, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum TaskState {
    /// Not started: its needs are unmet, it is between attempts, or no worker is free.
    #[default]
    Pending,
    Running,
    /// Held until a person answers.
    Waiting,
    Succeeded,
    Failed,
    /// Never started, because a task that it needed did not succeed.
    Skipped,
    Cancelled,
}

impl TaskState {
    pub fn is_settled(self) -> bool {
        !matches!(self, Self::Pending | Self::Running | Self::Waiting)
    }
}

/// The condition that an edge puts on its source.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Need {
    /// The task is skipped unless its source succeeds.
    Succeeded,
    /// The task goes on however its source ends, as a merge does.
    Settled,
}

/// How one attempt ended.
pub(crate) type Outcome = std::result::Result<Value, Failure>;

/// How a task ended.
#[derive(Debug, Clone)]
pub(crate) enum Settlement {
    Succeeded(Value),
    Failed(String),
    Skipped(String),
}

/// A task to add to a graph.
#[derive(Debug, Clone)]
pub(crate) struct NewTask<'a> {
    /// What the user calls it.
    pub name: String,
    pub role: &'a str,
    /// Tells the run's pattern how to read `spec`. The engine reads neither.
    pub kind: &'static str,
    pub spec: Value,
    /// The length of the longest path that starts here. Among ready tasks the highest goes first.
    pub priority: i64,
}

impl<'a> NewTask<'a> {
    pub fn new(name: &str, role: &'a str, kind: &'static str, spec: Value) -> Self {
        Self { name: name.into(), role, kind, spec, priority: 1 }
    }
}

/// A task as the journal holds it.
#[derive(Debug, Clone)]
pub(crate) struct Task {
    pub id: TaskId,
    pub name: String,
    pub role: String,
    pub kind: String,
    pub spec: Value,
    pub priority: i64,
    pub state: TaskState,
    pub result: Option<Value>,
    pub error: Option<String>,
    /// Every attempt ever started.
    pub attempts: u32,
    /// The attempts that failed since it was last reopened or reassigned.
    pub failures: u32,
    /// The index, in its route, of the first model that it may still be given to.
    pub tier: usize,
    /// How often it has been reopened.
    pub round: u32,
}

impl Task {
    /// The error of a task that the user has stopped. It counts as failed, so that it is tried again as others are.
    pub const CANCELLED: &str = "cancelled by the user";

    pub fn read_spec<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(&self.spec).map_err(|cause| Error::from(cause).at(format_args!("task {}", self.name)))
    }

    /// The result as a prompt or a person reads it: text as it is, anything else as JSON.
    pub fn result_text(&self) -> Option<String> {
        self.result.as_ref().map(|result| result.as_str().map_or_else(|| result.to_string(), str::to_owned))
    }
}
