//! What each kind of failure leads to.

use std::time::Duration;

use crate::graph::{Failure, FailureKind, PauseReason};

const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);
/// The longest that a failed call's `Retry-After` may delay its task.
const LONGEST_ASKED_BACKOFF: Duration = Duration::from_secs(120);

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Recovery {
    /// Nothing counts against the task.
    Requeue,
    /// A fresh worker tries after a backoff.
    Retry,
    /// The next model in the task's route takes this task.
    Reassign,
    /// All of this model's tasks move to the next model in their routes.
    Replace,
    Pause(PauseReason),
    Fail,
}

pub(super) fn recovery(kind: FailureKind, has_retries: bool, has_fallback: bool) -> Recovery {
    use FailureKind::*;
    match kind {
        Interrupted => Recovery::Requeue,
        Passing if has_retries => Recovery::Retry,
        Passing | BadAnswer if has_fallback => Recovery::Reassign,
        Passing | BadAnswer | TooLong | Refused | OutOfSteps => Recovery::Fail,
        Quota | Unreachable | Pressure if has_fallback => Recovery::Replace,
        Budget => Recovery::Pause(PauseReason::Budget),
        Setup => Recovery::Pause(PauseReason::Setup),
        Quota => Recovery::Pause(PauseReason::Quota),
        // The user must correct a wrong key or name, so it does not fall back to another model.
        Auth => Recovery::Pause(PauseReason::Auth),
        Unreachable | Pressure | Provider => Recovery::Pause(PauseReason::Provider),
    }
}

/// Doubles with each failure, and is jittered so that tasks that failed together do not return together.
pub(super) fn backoff(failure: &Failure, earlier_failures: u32, random: &mut fastrand::Rng) -> Duration {
    let longest = FIRST_BACKOFF.saturating_mul(1 << earlier_failures.min(16)).min(LONGEST_BACKOFF);
    let asked = failure.retry_after.unwrap_or_default().min(LONGEST_ASKED_BACKOFF);
    asked + longest.mul_f64(0.5 + random.f64() / 2.0)
}
