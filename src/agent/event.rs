//! The events that an agent produces, in one form for every CLI.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::graph::{Money, Usage};

/// Receives the events of a turn.
#[async_trait]
pub(crate) trait EventSink: Send + Sync {
    fn emit(&self, event: AgentEvent);

    /// Returns when the agent has to stop.
    async fn stopping(&self);
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum AgentEvent {
    /// The previous phase succeeded, and this one begins. A turn starts in [`TurnPhase::Initialise`], and a failure is
    /// attributed to the current phase.
    Entered {
        phase: TurnPhase,
        summary_of_last: String,
    },
    /// Reported only by CLIs that can resume a session. Each report replaces the one before.
    Conversation(AgentSession),
    ToolStarted {
        id: String,
        name: String,
        input: Value,
    },
    ToolEnded {
        id: String,
        output: String,
        is_error: bool,
    },
    /// Something that it said on the way to its answer.
    Said(String),
    /// A call to its model failed, and the agent is retrying it.
    Retrying(String),
    Spent(UsageReport),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum TurnPhase {
    Initialise,
    SetUpSandbox,
    Authenticate,
    Execute,
    ProcessResult,
}

/// The tokens and cost since the previous report.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct UsageReport {
    pub usage: Usage,
    /// Set if the CLI reports a cost.
    pub cost: Option<Money>,
    pub model: Option<String>,
}

/// What is needed to resume an agent's session. It is journaled, so fields may only be added.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct AgentSession {
    pub id: String,
    /// What has been reported so far, for the CLIs whose figures are running totals.
    pub usage: Usage,
    pub cost: Money,
}
