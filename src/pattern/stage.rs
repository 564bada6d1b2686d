//! Running a pattern only so far, for a program that takes a job step by step.

use std::sync::Arc;

use super::{Pattern, Role, merge, supervise};
use crate::engine::{Conclusion, Context, Expander, Prepared, RetryPolicy, Verdict};
use crate::error::Result;
use crate::graph::{Outcome, Task};
use crate::journal::RunTx;
use crate::worker::Work;

/// The last part of a run that is to be done.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Stage {
    Split,
    Work,
    Merge,
}

struct UpTo(Stage, Arc<dyn Expander>);

impl Pattern {
    pub fn up_to(&self, stage: Stage) -> Arc<dyn Expander> {
        Arc::new(UpTo(stage, self.expander()))
    }
}

impl Expander for UpTo {
    fn prepare(&self, cx: Context<'_>) -> Result<Prepared> {
        let is_merge =
            cx.task.role == Role::SUPERVISOR && [merge::KIND, supervise::JOIN].contains(&&*cx.task.kind);
        let is_due = match self.0 {
            Stage::Split => cx.task.kind == supervise::SPLIT,
            Stage::Work => !is_merge,
            Stage::Merge => true,
        };
        if is_due { self.1.prepare(cx) } else { Ok(Prepared::Held) }
    }

    fn can_wait(&self, task: &Task) -> bool {
        self.1.can_wait(task)
    }

    fn retry_policy(&self, task: &Task) -> RetryPolicy {
        self.1.retry_policy(task)
    }

    fn review(&self, cx: Context<'_>, work: &Work, outcome: &Outcome) -> Result<Verdict> {
        self.1.review(cx, work, outcome)
    }

    fn conclude(&self, tx: &RunTx<'_>) -> Result<Conclusion> {
        self.1.conclude(tx)
    }
}
