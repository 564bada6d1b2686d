//! Telling a provider that is down from tasks that merely fail, and deciding when to stop waiting for it.

use std::collections::HashSet;
use std::time::Duration;

use tokio::time::Instant;

use super::{Hold, Wait};
use crate::graph::{Failure, FailureKind, TaskId};
use crate::text::span;

/// Longer than a minute, which is the period of most rate limits.
const PRESSURE_PATIENCE: Duration = Duration::from_secs(90);
const OUTAGE_PATIENCE: Duration = Duration::from_secs(10);
/// A server that has never accepted a connection is more likely absent than restarting.
const ABSENCE_PATIENCE: Duration = Duration::from_secs(2);
/// A longer `Retry-After` is better spent with the run paused, unless the user says how long to wait.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(15 * 60);
/// When this many different tasks fail with no success between them, it is not the tasks' fault.
const OUTAGE_TASKS: usize = 100;
const FIRST_PROBE: Duration = Duration::from_millis(100);
const LONGEST_PROBE: Duration = Duration::from_secs(2);

pub(super) struct Health {
    patience: Option<Duration>,
    has_served: bool,
    trouble: Option<Trouble>,
}

/// What has gone wrong since the provider last served a call.
struct Trouble {
    since: Instant,
    /// When the unbroken run of faults other than rate limits began.
    faulty_since: Option<Instant>,
    failed_tasks: HashSet<TaskId>,
    /// Set while the provider is taken to be down: when to try it next, and the wait before that.
    probe: Option<(Instant, Duration)>,
}

impl Health {
    pub fn new(patience: Option<Duration>) -> Self {
        Self { patience, has_served: false, trouble: None }
    }

    pub fn forget_trouble(&mut self) {
        self.trouble = None;
    }

    pub fn wait(&self, now: Instant, in_flight: usize) -> Option<Wait> {
        let (due, _) = self.trouble.as_ref()?.probe?;
        let until = (due > now).then_some(due);
        (until.is_some() || in_flight > 0).then_some(Wait { until, reason: Some(Hold::Outage) })
    }

    /// Takes in how a call ended, with `others` still in flight. Returns the reason to give up, if it is time.
    pub fn record(
        &mut self,
        now: Instant,
        task: TaskId,
        others: usize,
        failure: Option<&Failure>,
    ) -> Option<Failure> {
        use FailureKind::*;
        let failure = match failure {
            Some(failure) if matches!(failure.kind, Auth | Quota) => return Some(failure.clone()),
            Some(failure) if matches!(failure.kind, Pressure | Passing | Unreachable) => failure,
            _ => {
                (self.has_served, self.trouble) = (true, None);
                return None;
            }
        };
        let trouble = self.trouble.get_or_insert_with(|| Trouble {
            since: now,
            faulty_since: None,
            failed_tasks: HashSet::new(),
            probe: None,
        });

        let (since, patience) = if failure.kind == Pressure {
            if let Some(asked) = failure.retry_after
                && asked > self.patience.unwrap_or(LONGEST_RETRY_AFTER)
            {
                return Some(Failure::new(
                    Unreachable,
                    format!("it asks for a wait of {}: {failure} (--patience waits longer)", span(asked)),
                ));
            }
            (trouble.faulty_since, trouble.probe) = (None, None);
            (trouble.since, PRESSURE_PATIENCE)
        } else {
            let since = *trouble.faulty_since.get_or_insert(now);
            let is_down = trouble.add_fault(now, task, failure.kind, others);
            let looks_broken = !self.has_served && trouble.failed_tasks.len() > 1;
            if !is_down && !looks_broken {
                return None;
            }
            (
                since,
                if failure.kind == Unreachable && !self.has_served {
                    ABSENCE_PATIENCE
                } else {
                    OUTAGE_PATIENCE
                },
            )
        };
        // A call that is still in flight may be a slow success.
        (others == 0 && now - since >= self.patience.unwrap_or(patience)).then(|| {
            let waited = span(now - since);
            Failure::new(
                Unreachable,
                format!("{failure} (nothing was served for {waited}; --patience waits longer)"),
            )
        })
    }
}

impl Trouble {
    /// Returns whether the provider is taken to be down.
    fn add_fault(&mut self, now: Instant, task: TaskId, kind: FailureKind, others: usize) -> bool {
        if self.failed_tasks.len() < OUTAGE_TASKS {
            self.failed_tasks.insert(task);
        }
        let is_down = kind == FailureKind::Unreachable || self.failed_tasks.len() == OUTAGE_TASKS;
        let wait = match self.probe {
            Some((_, wait)) if others == 0 => (wait * 2).min(LONGEST_PROBE),
            _ => FIRST_PROBE,
        };
        self.probe = is_down.then_some((now + wait, wait));
        is_down
    }
}
