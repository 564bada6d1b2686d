//! A run's status and its running totals.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Money, TaskState};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::EnumString, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum RunStatus {
    Running,
    Succeeded,
    /// Some tasks failed, and the rest is delivered.
    Partial,
    Failed,
    Paused,
    Cancelled,
    /// Stopped by a signal, or its owner died.
    Interrupted,
}

impl RunStatus {
    /// Whether every task has settled.
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Succeeded | Self::Partial | Self::Failed)
    }
}

/// Why a run cannot go on until someone acts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pause {
    pub reason: PauseReason,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PauseReason {
    Budget,
    Quota,
    Auth,
    Provider,
    /// Temporal cannot be reached, or a worker has refused the work.
    Fleet,
    /// `--setup` or `--verify` does not work.
    Setup,
    Question,
    /// The user asked for a stop at this point.
    Until,
}

/// How an owner leaves a run.
#[derive(Debug, Clone)]
pub(crate) enum Ending {
    /// Every task has settled.
    Finished {
        status: RunStatus,
        result: Option<Value>,
    },
    Paused(Pause),
    Interrupted,
    Cancelled,
}

/// How many tasks, or items, are in each state.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub(crate) struct Counts {
    pub total: u64,
    pub pending: u64,
    pub running: u64,
    pub waiting: u64,
    pub succeeded: u64,
    pub failed: u64,
    pub skipped: u64,
    pub cancelled: u64,
}

impl Counts {
    pub fn add(&mut self, state: TaskState, count: u64) {
        self.total += count;
        *match state {
            TaskState::Pending => &mut self.pending,
            TaskState::Running => &mut self.running,
            TaskState::Waiting => &mut self.waiting,
            TaskState::Succeeded => &mut self.succeeded,
            TaskState::Failed => &mut self.failed,
            TaskState::Skipped => &mut self.skipped,
            TaskState::Cancelled => &mut self.cancelled,
        } += count;
    }

    pub fn unsettled(&self) -> u64 {
        self.pending + self.running + self.waiting
    }

    pub fn settled(&self) -> u64 {
        self.total - self.unsettled()
    }
}

/// The sum of some entries of the ledger.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Spending {
    /// Calls that brought a reply.
    pub calls: u64,
    /// Answers taken from other runs, at no cost.
    pub reused: u64,
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
    pub reasoning_tokens: u64,
    /// The cost of the calls that have a price, the unconfirmed ones included.
    pub priced_cost: Money,
    pub unpriced_calls: u64,
    /// Calls whose usage never came back. Each stays charged at its worst case.
    pub unconfirmed_calls: u64,
    pub unconfirmed_tokens: u64,
    pub unconfirmed_cost: Money,
}

impl Spending {
    pub fn plus(self, other: Self) -> Self {
        Self {
            calls: self.calls + other.calls,
            reused: self.reused + other.reused,
            input_tokens: self.input_tokens + other.input_tokens,
            cached_tokens: self.cached_tokens + other.cached_tokens,
            output_tokens: self.output_tokens + other.output_tokens,
            reasoning_tokens: self.reasoning_tokens + other.reasoning_tokens,
            priced_cost: Money(self.priced_cost.0.saturating_add(other.priced_cost.0)),
            unpriced_calls: self.unpriced_calls + other.unpriced_calls,
            unconfirmed_calls: self.unconfirmed_calls + other.unconfirmed_calls,
            unconfirmed_tokens: self.unconfirmed_tokens + other.unconfirmed_tokens,
            unconfirmed_cost: Money(self.unconfirmed_cost.0.saturating_add(other.unconfirmed_cost.0)),
        }
    }

    /// The whole cost, unless part of it is unknown.
    pub fn cost(&self) -> Option<Money> {
        (self.unpriced_calls == 0).then_some(self.priced_cost)
    }

    /// The part of the cost that is known, if only part is.
    pub fn known_cost(&self) -> Option<Money> {
        (self.unpriced_calls > 0 && self.priced_cost.0 > 0).then_some(self.priced_cost)
    }

    /// The tokens that count against a token budget.
    pub fn charged_tokens(&self) -> u64 {
        self.input_tokens + self.output_tokens + self.unconfirmed_tokens
    }
}

/// A run's stored counters.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Progress {
    pub tasks: Counts,
    pub items: Counts,
    pub spending: Spending,
}
