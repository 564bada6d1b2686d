//! Why a call or an attempt did not succeed. The kind decides what the engine does about it.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The kinds of failure, each with its own treatment.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FailureKind {
    /// A rate limit or an overloaded provider. All calls slow down, and no retry is used up.
    Pressure,
    /// A transient error, such as a server error, a reset or a timeout. Retried on a fresh worker.
    Passing,
    /// The provider cannot be reached, or serves nothing. The run pauses if that lasts.
    Unreachable,
    /// The replies never became a usable answer.
    BadAnswer,
    /// The request does not fit the model's window.
    TooLong,
    /// Only this task is at fault, and trying again would not help: refused content, say.
    Refused,
    /// The worker used all its steps. Given more, it can go on from there.
    OutOfSteps,
    /// The key is wrong or lacks a permission. The run pauses.
    Auth,
    /// The account's quota or credit is spent. The run pauses.
    Quota,
    /// No call to this provider can succeed: an unknown model or a wrong address. The run pauses.
    Provider,
    /// The budget that the run shares with others has no room for the call. The run pauses.
    Budget,
    /// `--setup` fails, or `--verify` cannot run, before any work is done. The run pauses.
    Setup,
    /// The run is stopping. The task stays pending.
    Interrupted,
}

/// Why a call or an attempt did not succeed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub(crate) kind: FailureKind,
    pub(crate) message: String,
    /// How long the provider asked us to wait.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) retry_after: Option<Duration>,
    /// What the provider said of its window, with [`FailureKind::TooLong`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) overflow: Option<Overflow>,
    /// The request may have been served, and billed, although no reply arrived.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) unconfirmed: bool,
}

/// The size of a request that was too long, in the model's own tokens.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Overflow {
    pub limit: u64,
    pub used: Option<u64>,
}

impl Failure {
    /// A failure of the given kind. The message is shown to the user and stored, so it must hold no key.
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), retry_after: None, overflow: None, unconfirmed: false }
    }

    /// Whether a server answered with a status that an outage causes, and so billed nothing.
    pub(crate) fn is_server_error(&self) -> bool {
        let mut words = self.message.split(|letter: char| !letter.is_ascii_alphanumeric());
        self.kind == FailureKind::Passing
            && !self.unconfirmed
            && words.any(|word| matches!(word.parse::<u16>(), Ok(500 | 502..=504 | 520..=524)))
    }

    pub(crate) fn blind(model: &str) -> Self {
        let message =
            format!("{model} cannot see pictures; name a model that can with -m or --fallback-model");
        Self::new(FailureKind::Refused, message)
    }

    pub(crate) fn interrupted() -> Self {
        Self::new(FailureKind::Interrupted, "the run was stopped")
    }

    pub(crate) fn awaits_answer() -> Self {
        Self::new(FailureKind::Interrupted, "it left to wait for the user's answer")
    }

    /// Releases a call that was admitted in advance for a remote worker, which then did not make it.
    #[cfg(feature = "temporal")]
    pub(crate) fn never_sent() -> Self {
        Self::new(FailureKind::Interrupted, "it was never sent")
    }

    pub(crate) fn timed_out(limit: Duration) -> Self {
        let limit = humantime::format_duration(limit);
        let message =
            format!("timed out after {limit} (--task-timeout, or `timeout` in a job file, allows longer)");
        Self::new(FailureKind::Passing, message)
    }

    pub(crate) fn crashed(panic: &(dyn std::any::Any + Send)) -> Self {
        let words =
            panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
        Self::new(FailureKind::Passing, format!("the worker crashed: {}", words.unwrap_or("no reason given")))
    }

    /// Marks a call that may have been billed although no reply arrived.
    #[must_use]
    pub fn unconfirmed(mut self) -> Self {
        self.unconfirmed = true;
        self
    }

    /// What the engine does about it.
    pub fn kind(&self) -> FailureKind {
        self.kind
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}
