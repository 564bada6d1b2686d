//! Putting calls into batches.
//!
//! A worker whose call goes into a batch ends, and leaves its attempt open. The reply is stored as that attempt's
//! step, so the next worker finds it in the task's history and goes on as after a crash.

mod updates;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use tokio::sync::oneshot;

pub(in crate::engine) use self::updates::BatchUpdate;
use super::{Dispatcher, Effect};
use crate::engine::{Event, Member};
use crate::error::Result;
use crate::graph::{Amount, Failure, FailureKind, Pause, PauseReason, Task, Timestamp};
use crate::journal::{BatchId, BatchState, CallEnd, Charge, Reservation, RunTx, StepId};
use crate::text::counted;

/// OpenAI's limit, which is the lower.
const MOST_CALLS: u64 = 50_000;
/// Far below the providers' limits, since a batch is in memory while it is sent.
const MOST_BYTES: usize = 24 << 20;
/// So few calls are not worth another day's wait.
const FEW_CALLS: u64 = 10;
/// After this many batches, a task makes ordinary calls.
const MOST_TRIES: u32 = 3;
/// The fact that the user has cancelled the run, while its batches have not yet ended.
const CANCELLING: &str = "cancelling";

/// A call that may go into a batch.
pub(in crate::engine) struct BatchableCall {
    pub slot: usize,
    /// As JSON, for the record.
    pub request: String,
    /// About what it takes up in a batch.
    pub bytes: usize,
    /// At the batch price.
    pub reservation: Reservation,
    /// Says that it is to be an ordinary call. If this is dropped, the worker ends.
    pub go_ahead: oneshot::Sender<()>,
}

#[derive(Default)]
pub(super) struct Batches {
    is_on: bool,
    trial: Trial,
    pub waiting: VecDeque<BatchableCall>,
    filling: Option<Filling>,
    /// How many have a courier.
    pub out: usize,
    /// Those whose results have begun to arrive.
    collecting: HashMap<BatchId, updates::Tally>,
    pub reserved: Amount,
    /// There may be replies that no worker has read.
    has_replies: bool,
    has_collected: bool,
    /// What the provider's queue has been found to take.
    most_calls: u64,
    most_out: usize,
    /// The batches in a row that the provider has not taken, and when to try the next.
    setbacks: u32,
    retry_at: Timestamp,
    /// Why the budget has no room for another call, until something is released.
    pub shortfall: Option<String>,
    is_cancelling: bool,
}

/// One task makes ordinary calls first. A bad request then shows at once, and settings that the model refuses are
/// left out of the batches.
#[derive(Default, Clone, Copy, PartialEq)]
enum Trial {
    #[default]
    Needed,
    Running {
        slot: usize,
        was_served: bool,
    },
    Passed,
}

struct Filling {
    id: BatchId,
    calls: u64,
    bytes: usize,
}

impl Batches {
    pub fn new(is_on: bool) -> Self {
        Self { is_on, most_calls: MOST_CALLS, most_out: usize::MAX, ..Self::default() }
    }

    fn holds_back(&self, now: Timestamp) -> bool {
        self.is_cancelling || self.shortfall.is_some() || self.out >= self.most_out || now < self.retry_at
    }

    pub fn note_served(&mut self, served: usize) {
        if let Trial::Running { slot, was_served } = &mut self.trial {
            *was_served |= *slot == served;
        }
    }

    pub fn note_ended(&mut self, ended: usize) {
        if let Trial::Running { slot, was_served } = self.trial
            && slot == ended
        {
            self.trial = if was_served { Trial::Passed } else { Trial::Needed };
        }
    }
}

impl Dispatcher {
    /// Takes up the batches that an earlier owner left, whether or not more are to be sent.
    pub(super) fn resume_batches(&mut self, tx: &RunTx<'_>) -> Result<()> {
        let batches = tx.batches()?;
        if batches.is_empty() {
            return Ok(());
        }
        (self.batches.reserved, self.batches.has_replies) = (tx.reserved_in_batches()?, true);
        for batch in batches {
            self.batches.has_collected |= matches!(batch.state, BatchState::Collected | BatchState::Done);
            match batch.state {
                BatchState::Filling => self.take_back(tx, batch.id, CallEnd::Unsent)?,
                BatchState::Done => {}
                _ => {
                    self.batches.out += 1;
                    self.effects.push(Effect::Deliver { batch, is_new: false });
                }
            }
        }
        if tx.fact(CANCELLING)? == Some(true) {
            self.cancel_batches(tx)?;
        }
        // A run that is taken up only to be cancelled must make no call first.
        self.apply_commands(tx)
    }

    pub(super) fn cancel_batches(&mut self, tx: &RunTx<'_>) -> Result<()> {
        self.batches.is_cancelling = true;
        self.effects.push(Effect::CancelBatches);
        tx.set_fact(CANCELLING, &true)
    }

    pub(super) fn may_batch(&self, task: &Task, member: &Arc<Member>) -> bool {
        (self.batches.is_on || self.batches.is_cancelling)
            && Arc::ptr_eq(member, &self.registry.worker)
            && self.expander.can_wait(task)
    }

    /// The next task to start, with the step of its reply if that has come in a batch. Such tasks come first, since
    /// they are paid for.
    pub(super) fn next_task(&mut self, tx: &RunTx<'_>) -> Result<Option<(Task, Option<StepId>)>> {
        if self.batches.has_replies {
            match tx.next_returned()? {
                Some((task, reply)) => return Ok(Some((task, Some(reply)))),
                None => self.batches.has_replies = false,
            }
        }
        // What is done about calls that failed depends on the rest of their batch.
        if self.batches.holds_back(tx.now) || !self.batches.collecting.is_empty() {
            Ok(None)
        } else {
            Ok(tx.next_ready()?.map(|task| (task, None)))
        }
    }

    pub(super) fn place_calls(&mut self, tx: &RunTx<'_>) -> Result<()> {
        if self.batches.waiting.is_empty() {
            return Ok(());
        }
        self.refresh_balances(tx)?;
        for call in std::mem::take(&mut self.batches.waiting) {
            let Some(task) = self.slots.get(call.slot).map(|worker| worker.task.id) else { continue };
            let is_barred = tx.tries_in_batches(task)?.is_none_or(|tries| tries >= MOST_TRIES);
            match self.batches.trial {
                _ if self.halt.is_some() || self.batches.is_cancelling => {}
                _ if is_barred => self.effects.push(Effect::Confirm(call.go_ahead)),
                Trial::Needed => {
                    self.batches.trial = Trial::Running { slot: call.slot, was_served: false };
                    self.effects.push(Effect::Confirm(call.go_ahead));
                }
                Trial::Running { slot, .. } if slot == call.slot => {
                    self.effects.push(Effect::Confirm(call.go_ahead))
                }
                Trial::Running { .. } => self.batches.waiting.push_back(call),
                Trial::Passed if self.batches.holds_back(tx.now) => {}
                Trial::Passed => self.add_call(tx, call)?,
            }
        }
        Ok(())
    }

    fn add_call(&mut self, tx: &RunTx<'_>, call: BatchableCall) -> Result<()> {
        self.batches.shortfall = self.shortfall(call.reservation);
        let (None, Some(worker)) = (&self.batches.shortfall, self.slots.get(call.slot)) else {
            return Ok(());
        };
        let mut filling = match self.batches.filling.take() {
            Some(filling) => filling,
            None => {
                let label = format!("ganger{:016x}", self.random.u64(..));
                Filling {
                    id: tx.add_batch(&label, &self.registry.worker.batch_settings())?,
                    calls: 0,
                    bytes: 0,
                }
            }
        };
        let step = tx.start_call(worker.attempt, &call.request, call.reservation, &mut self.frames)?;
        tx.add_to_batch(filling.id, step, worker.task.id)?;
        worker.is_in_batch = true;
        (filling.calls, filling.bytes) = (filling.calls + 1, filling.bytes + call.bytes);
        self.batches.reserved = self.batches.reserved + call.reservation.amount();
        self.reserve(call.reservation);
        if filling.calls >= self.batches.most_calls || filling.bytes >= MOST_BYTES {
            return self.seal(tx, filling);
        }
        self.batches.filling = Some(filling);
        Ok(())
    }

    fn seal(&mut self, tx: &RunTx<'_>, Filling { id, calls, .. }: Filling) -> Result<()> {
        tx.seal_batch(id, calls)?;
        self.batches.out += 1;
        self.effects.push(Effect::Deliver { batch: tx.batch(id)?, is_new: true });
        Ok(())
    }

    /// Acts once no more calls will come for now. Returns when to take another turn.
    pub(super) fn tend_batches(&mut self, tx: &RunTx<'_>) -> Result<Option<Timestamp>> {
        let is_quiet = self.slots.busy() == self.waiting_calls.len()
            && self.batches.collecting.is_empty()
            && !self.batches.has_replies
            && self.stall.is_none();
        if self.halt.is_some() || self.batches.is_cancelling {
            self.batches.waiting.clear();
            if let Some(filling) = self.batches.filling.take() {
                self.take_back(tx, filling.id, CallEnd::Unsent)?;
            }
            let is_drained = self.batches.out == 0 && !self.batches.has_replies && self.halt.is_none();
            if self.batches.is_cancelling && is_drained {
                tx.set_fact(CANCELLING, &false)?;
                self.cancel();
            }
            return Ok(None);
        }
        if !is_quiet {
            return Ok(None);
        }
        match (self.batches.filling.take(), &self.batches.shortfall) {
            (Some(filling), None) if filling.calls <= FEW_CALLS && self.batches.has_collected => {
                self.take_back(tx, filling.id, CallEnd::Barred)?;
                return Ok(Some(tx.now));
            }
            (Some(filling), None) => self.seal(tx, filling)?,
            // The rounds would shrink to single calls, each of which could take a day.
            (Some(filling), Some(message)) if filling.calls <= FEW_CALLS && self.batches.has_collected => {
                let shortfall = Some(message.clone());
                self.take_back(tx, filling.id, CallEnd::Unsent)?;
                self.batches.shortfall = shortfall;
                return Ok(Some(tx.now));
            }
            (Some(filling), Some(_)) => {
                self.emit(Event::Notice(format!(
                    "the budget covers the longest replies to only {} at once, so the rest wait; a run with a lower --max-tokens fits more",
                    counted(filling.calls, "more call")
                )));
                self.seal(tx, filling)?;
            }
            (None, Some(message)) if self.batches.out == 0 => {
                self.halt(Some(Pause { reason: PauseReason::Budget, message: message.clone() }));
                return Ok(None);
            }
            (None, _) => {}
        }
        Ok(Some(self.batches.retry_at).filter(|retry_at| *retry_at > tx.now))
    }

    /// Gives the calls of a batch that the provider does not have back to their tasks.
    fn take_back(&mut self, tx: &RunTx<'_>, batch: BatchId, end: CallEnd) -> Result<()> {
        let failure = Failure::new(FailureKind::Interrupted, "its batch was not sent");
        self.release(tx.end_batch_calls(batch, (&failure, Charge::Void), end)?);
        tx.delete_batch(batch)
    }

    fn release(&mut self, reserved: Amount) {
        self.batches.reserved = self.batches.reserved - reserved;
        self.batches.shortfall = None;
    }
}
