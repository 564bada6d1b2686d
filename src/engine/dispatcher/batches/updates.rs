//! What becomes of a batch once it is sealed.

use std::time::Duration;

use super::{FEW_CALLS, MOST_CALLS};
use crate::engine::dispatcher::Dispatcher;
use crate::engine::{Event, budget};
use crate::error::Result;
use crate::graph::{Failure, FailureKind, Pause, PauseReason, Timestamp};
use crate::journal::{BatchId, BatchState, CallEnd, Charge, RunTx, StepId};
use crate::model::Reply;
use crate::text::{counted, span};
use crate::worker::Step;

const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(10 * 60);
/// The batches in a row that may fail to be sent, and that may find the queue full. The second takes three hours.
const MOST_SETBACKS: u32 = 6;
const MOST_FULL_QUEUES: u32 = 28;

/// A batch's results so far.
#[derive(Default)]
pub(super) struct Tally {
    replies: u64,
    rejected: u64,
    first_rejection: Option<Failure>,
}

/// What a courier reports.
pub(in crate::engine) enum BatchUpdate {
    /// The create is about to be sent.
    Creating,
    Created(String),
    Progress(u64),
    Results(Vec<(StepId, Result<Reply, Failure>)>),
    /// There are no more results.
    Collected {
        is_cut_short: bool,
    },
    Notice(String),
    // Each of these is a courier's last.
    Done,
    /// The provider has made none of its calls, and will make none.
    Unsent(Option<Failure>),
    /// It stays as it is, for the run's next owner.
    Stuck(Failure),
}

impl Dispatcher {
    pub(in crate::engine::dispatcher) fn update_batch(
        &mut self,
        tx: &RunTx<'_>,
        batch: BatchId,
        update: BatchUpdate,
    ) -> Result<()> {
        match update {
            BatchUpdate::Creating => tx.set_batch_state(batch, BatchState::Creating, None)?,
            BatchUpdate::Created(id) => {
                tx.set_batch_state(batch, BatchState::Open, Some(&id))?;
                let calls = counted(tx.batch(batch)?.calls, "call");
                self.emit(Event::Notice(format!(
                    "sent {calls} as batch {id}, which may take a day; it goes on if you stop ganger"
                )));
            }
            BatchUpdate::Progress(done) => tx.set_batch_progress(batch, done)?,
            BatchUpdate::Results(results) => {
                results
                    .into_iter()
                    .try_for_each(|(step, outcome)| self.record_result(tx, batch, step, outcome))?;
            }
            BatchUpdate::Collected { is_cut_short } => {
                let failure = Failure::new(FailureKind::Passing, "its batch ended with no result for it");
                let charge = if is_cut_short { Charge::Void } else { Charge::Unconfirmed };
                self.release(tx.end_batch_calls(batch, (&failure, charge), CallEnd::Failed)?);
                tx.set_batch_state(batch, BatchState::Collected, None)?;
                if let Some(Tally { replies, rejected, first_rejection: Some(cause) }) =
                    self.batches.collecting.remove(&batch)
                {
                    let calls = counted(rejected, "call");
                    let message = format!(
                        "{calls} in a batch met an error, and will be made at the full price. The first: {cause}"
                    );
                    match replies == 0 && rejected > FEW_CALLS {
                        true => self.pause_for(&Failure::new(FailureKind::Provider, message)),
                        false => self.emit(Event::Notice(message)),
                    }
                }
                self.batches.has_collected = true;
            }
            BatchUpdate::Notice(notice) => self.emit(Event::Notice(notice)),
            BatchUpdate::Done => {
                tx.set_batch_state(batch, BatchState::Done, None)?;
                // The queue may only have been full of other jobs, so a little more is tried.
                let batches = &mut self.batches;
                batches.most_calls = (batches.most_calls + batches.most_calls.div_ceil(4)).min(MOST_CALLS);
                batches.most_out = batches.most_out.saturating_add(1);
                (batches.out, batches.setbacks) = (batches.out - 1, 0);
            }
            BatchUpdate::Unsent(cause) => {
                let calls = tx.batch(batch)?.calls;
                self.batches.out -= 1;
                self.take_back(tx, batch, CallEnd::Unsent)?;
                cause.into_iter().for_each(|cause| self.back_off(tx.now, calls, &cause));
            }
            BatchUpdate::Stuck(cause) => {
                self.batches.out -= 1;
                self.pause_for(&cause);
            }
        }
        Ok(())
    }

    fn record_result(
        &mut self,
        tx: &RunTx<'_>,
        batch: BatchId,
        step: StepId,
        outcome: Result<Reply, Failure>,
    ) -> Result<()> {
        let Some(call) = tx.batch_call(batch, step)? else { return Ok(()) };
        let charge = budget::charge(&outcome, self.registry.worker.price.as_ref());
        let outcome = outcome.map(Step::Reply);
        tx.end_call(step, outcome.as_ref(), charge)?;
        self.release(call.reserved);
        self.batches.has_replies = true;
        let end = match &outcome {
            Ok(_) => CallEnd::Replied,
            Err(Failure { kind: FailureKind::Passing | FailureKind::Pressure, .. }) => CallEnd::Failed,
            // An ordinary call meets the same error unbilled, and can then be adjusted, split or failed.
            Err(_) => CallEnd::Barred,
        };
        let tally = self.batches.collecting.entry(batch).or_default();
        tally.replies += u64::from(outcome.is_ok());
        if let (CallEnd::Barred, Err(failure)) = (end, &outcome) {
            tally.rejected += 1;
            tally.first_rejection.get_or_insert_with(|| failure.clone());
        }
        tx.leave_batch(call, end, outcome.as_ref().err())
    }

    fn back_off(&mut self, now: Timestamp, calls: u64, cause: &Failure) {
        let batches = &mut self.batches;
        match cause.kind {
            FailureKind::Pressure if batches.out > 0 => {
                batches.most_out = batches.out;
                return self.emit(Event::Notice(
                    "the provider's queue is full, so the rest wait for a batch to end".into(),
                ));
            }
            FailureKind::Pressure | FailureKind::TooLong if calls > 1 => {
                (batches.most_calls, batches.most_out) = (calls.div_ceil(2), 1);
            }
            FailureKind::Pressure if batches.setbacks < MOST_FULL_QUEUES => {}
            FailureKind::Passing | FailureKind::Unreachable if batches.setbacks < MOST_SETBACKS => {}
            _ => {
                let message = format!("{cause}; GANGER_BATCH_API=false has the run go on without batches");
                return self.pause_for(&Failure::new(cause.kind, message));
            }
        }
        let wait = FIRST_RETRY.saturating_mul(1 << batches.setbacks.min(16));
        let wait = wait.max(cause.retry_after.unwrap_or_default()).min(LONGEST_RETRY);
        (batches.setbacks, batches.retry_at) = (batches.setbacks + 1, now + wait.as_millis() as Timestamp);
        self.emit(Event::Notice(format!(
            "a batch was not taken, so another is tried in {}: {cause}",
            span(wait)
        )));
    }

    fn pause_for(&mut self, cause: &Failure) {
        let reason = match cause.kind {
            FailureKind::Auth => PauseReason::Auth,
            FailureKind::Quota => PauseReason::Quota,
            _ => PauseReason::Provider,
        };
        let message = format!("the batch API of {}: {cause}", self.registry.worker.name());
        self.halt(Some(Pause { reason, message }));
    }
}
