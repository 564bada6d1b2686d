//! The gate that all calls to one model pass through, in the order that they arrive.
//!
//! [`allowance`] keeps to the rate limits that a provider reports, [`limiter`] finds those that it does not, and
//! [`health`] detects outages. All are pure; this module gives them a clock and makes callers wait.

mod allowance;
mod cache_writes;
mod health;
mod limiter;
mod meter;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::sync::DropGuard;

use allowance::{Allowances, Sent};
use cache_writes::CacheWrites;
use health::Health;
use limiter::Limiter;

use crate::graph::{Failure, FailureKind, TaskId, Usage};
use crate::model::Headroom;
use crate::text::span;

/// What the user has told us about a provider's limits.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Pace {
    pub requests_per_minute: Option<u64>,
    pub tokens_per_minute: Option<u64>,
    /// How long a provider may serve nothing before we give up on it.
    pub patience: Option<Duration>,
}

/// Why calls are being held back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Hold {
    /// The provider returned a rate-limit error, and nothing is sent until then.
    RateLimited(Instant),
    /// The provider takes about this many calls at once.
    Window(usize),
    /// The provider takes about this many calls a minute.
    Rate(u64),
    /// The provider has said that its limit is nearly used up.
    Allowance,
    RequestsPerMinute,
    TokensPerMinute,
    /// The provider is down, and is probed with one call at a time.
    Outage,
    /// The calls in flight have reserved what is left of the budget.
    Budget,
    /// The provider is at work on this many batches.
    Batches(usize),
    /// No worker of the fleet is taking the run's tasks.
    #[cfg(feature = "temporal")]
    NoWorker,
    #[cfg(feature = "temporal")]
    NoServer,
}

/// A call may not go yet.
#[derive(Debug, Clone, Copy)]
struct Wait {
    /// Unset if it waits for another call to end.
    until: Option<Instant>,
    /// Unset if the wait is not worth showing to the user.
    reason: Option<Hold>,
}

pub(crate) struct Gate {
    state: Mutex<GateState>,
    /// Only the first in line watches the state, so that thousands of waiting calls cost nothing.
    line: tokio::sync::Mutex<()>,
    changed: Notify,
    pub(super) cache_writes: CacheWrites,
}

struct GateState {
    limiter: Limiter,
    allowances: Allowances,
    health: Health,
    in_flight: usize,
    hold: Option<(Hold, Instant)>,
    /// Why no call passes any more.
    closed: Option<Failure>,
}

/// A call in flight. Dropping it lets another call through.
pub(super) struct CallPermit {
    gate: Arc<Gate>,
    entered_at: Instant,
    likely_tokens: u64,
    /// All that the gate had let through, this call included.
    sent: Sent,
    cache_write: Option<DropGuard>,
}

impl Gate {
    /// A gate that never has more than `most` calls in flight.
    pub fn new(most: usize, pace: Pace) -> Self {
        let (limiter, health) = (Limiter::new(most, pace), Health::new(pace.patience));
        let state = GateState {
            limiter,
            allowances: Allowances::default(),
            health,
            in_flight: 0,
            hold: None,
            closed: None,
        };
        Self {
            state: Mutex::new(state),
            line: tokio::sync::Mutex::new(()),
            changed: Notify::new(),
            cache_writes: CacheWrites::default(),
        }
    }

    pub(super) async fn enter(self: &Arc<Self>, likely_tokens: u64) -> Result<CallPermit, Failure> {
        let _first_in_line = self.line.lock().await;
        loop {
            let entered_at = Instant::now();
            let Some(wait) = self.state().try_enter(entered_at, likely_tokens)? else {
                let sent = self.state().allowances.sent;
                return Ok(CallPermit {
                    gate: Arc::clone(self),
                    entered_at,
                    likely_tokens,
                    sent,
                    cache_write: None,
                });
            };
            match wait.until {
                Some(until) => drop(tokio::time::timeout_at(until, self.changed.notified()).await),
                None => self.changed.notified().await,
            }
        }
    }

    /// Lets calls try again, if the provider had been given up on.
    pub fn reopen(&self) {
        let mut state = self.state();
        if state.closed.take().is_some() {
            state.health.reset();
        }
    }

    /// Whether the provider is considered down, in which case an error says nothing about its task.
    pub fn is_down(&self) -> bool {
        self.state().health.is_down()
    }

    /// Why a call is waiting, or was a moment ago.
    pub fn hold(&self) -> Option<Hold> {
        let (hold, at) = self.state().hold?;
        let is_current = self.line.try_lock().is_err() || at.elapsed() < Duration::from_millis(500);
        is_current.then_some(hold)
    }

    fn state(&self) -> MutexGuard<'_, GateState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl GateState {
    fn try_enter(&mut self, now: Instant, likely_tokens: u64) -> Result<Option<Wait>, Failure> {
        if let Some(failure) = &self.closed {
            return Err(failure.clone());
        }
        let wait = self
            .health
            .wait(now, self.in_flight)
            .or_else(|| self.allowances.wait(now, likely_tokens))
            .or_else(|| self.limiter.wait(now, self.in_flight));
        match wait {
            Some(wait) => self.hold = wait.reason.map(|reason| (reason, now)),
            None => {
                self.in_flight += 1;
                self.limiter.sent(now, likely_tokens);
                self.allowances.send(likely_tokens);
            }
        }
        Ok(wait)
    }
}

impl CallPermit {
    /// The same, with others waiting for this call to write the prompt cache.
    pub fn holding(mut self, cache_write: Option<DropGuard>) -> Self {
        self.cache_write = cache_write;
        self
    }

    /// Tells the gate how the call went.
    pub fn finish(self, task: TaskId, outcome: Result<(Option<Usage>, Headroom), &Failure>) {
        let now = Instant::now();
        let mut state = self.gate.state();
        let others = state.in_flight - 1;
        match outcome {
            Ok((usage, headroom)) => {
                state.allowances.report(headroom, self.entered_at, self.sent);
                let used = usage.map_or(self.likely_tokens, |usage| usage.input + usage.output);
                state.limiter.served(now, now - self.entered_at, self.likely_tokens, used);
            }
            Err(failure) if failure.kind == FailureKind::Pressure => {
                state.limiter.rate_limited(now, others, failure.retry_after);
            }
            Err(_) => {}
        }
        if let Some(failure) = state.health.record(self.entered_at..now, task, others, outcome.err()) {
            state.closed.get_or_insert(failure);
        }
    }
}

impl Drop for CallPermit {
    fn drop(&mut self) {
        self.gate.state().in_flight -= 1;
        self.gate.changed.notify_one();
    }
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::RateLimited(until) => {
                write!(f, "rate-limited, waiting {}", span(until.saturating_duration_since(Instant::now())))
            }
            Self::Window(calls) => write!(f, "rate-limited to {calls} at once"),
            Self::Rate(calls) => write!(f, "rate-limited to {calls} a minute"),
            Self::Allowance => f.write_str("held to the provider's rate limit"),
            Self::RequestsPerMinute => f.write_str("held to --rpm"),
            Self::TokensPerMinute => f.write_str("held to --tpm"),
            Self::Batches(1) => f.write_str("waiting for a batch"),
            Self::Batches(count) => write!(f, "waiting for {count} batches"),
            Self::Budget => f.write_str("near the budget, so fewer calls at once"),
            #[cfg(feature = "temporal")]
            Self::NoWorker => f.write_str("waiting for a worker"),
            #[cfg(feature = "temporal")]
            Self::NoServer => f.write_str("the Temporal server is not answering; trying again"),
            Self::Outage => f.write_str("the provider is not answering; trying one call at a time"),
        }
    }
}
