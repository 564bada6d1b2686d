//! Between a run's turns: carries out the dispatcher's effects, and gathers what the workers report.

use std::collections::{BTreeSet, HashMap};
use std::ops::ControlFlow;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, OptionFuture};
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::courier::Courier;
use super::dispatcher::{Effect, Report, TurnResult};
use super::host::CancelTokens;
use super::shared_limits::WorkerPermit;
use super::{Engine, Event, GRACE, Hold, WorkerHost};
use crate::graph::{Ending, Failure, PauseReason, Progress};
use crate::journal::{Batch, Run, now};
use crate::worker::{Assignment, Work, WorkerEnv};

/// How often progress is reported while nothing happens.
const TICK: Duration = Duration::from_millis(200);

/// Dropping it ends the workers.
pub(super) struct Driver<'a> {
    engine: &'a Engine,
    env: Arc<WorkerEnv>,
    run: Run,
    pub reports: mpsc::UnboundedSender<Report>,
    inbox: mpsc::UnboundedReceiver<Report>,
    /// Cleared once the stop has been reported.
    stop: Option<&'a CancellationToken>,
    cancel_tokens: CancelTokens,
    /// Those of the latest worker in each slot.
    workers_tokens: HashMap<usize, CancelTokens>,
    abort_at: Option<Instant>,
    waits_for_budget: bool,
    batches: usize,
    /// Couriers take turns to hold a batch in memory.
    couriers_turn: Arc<tokio::sync::Mutex<()>>,
    batches_cancelled: CancellationToken,
    /// The models' notes that have been passed on.
    told: BTreeSet<String>,
    /// Kept from turn to turn, so that the run keeps its position in the queue.
    next_permit: Option<BoxFuture<'static, Option<WorkerPermit>>>,
    observe: &'a mut (dyn FnMut(Event) + Send),
}

impl<'a> Driver<'a> {
    pub fn new(
        engine: &'a Engine,
        run: Run,
        env: WorkerEnv,
        stop: &'a CancellationToken,
        observe: &'a mut (dyn FnMut(Event) + Send),
    ) -> Self {
        let (reports, inbox) = mpsc::unbounded_channel();
        Self {
            engine,
            env: Arc::new(env),
            run,
            reports,
            inbox,
            stop: Some(stop),
            cancel_tokens: CancelTokens::default(),
            workers_tokens: HashMap::new(),
            abort_at: None,
            waits_for_budget: false,
            batches: 0,
            couriers_turn: Arc::default(),
            batches_cancelled: CancellationToken::new(),
            told: BTreeSet::new(),
            next_permit: None,
            observe,
        }
    }

    pub fn first_reports(&mut self) -> Vec<Report> {
        let stop = self.stop.take_if(|stop| stop.is_cancelled()).map(|_| Report::Stop);
        [Report::Begin].into_iter().chain(stop).collect()
    }

    /// Carries out a turn that is on disk, and returns the reports for the next.
    pub async fn follow(&mut self, turn: TurnResult) -> ControlFlow<Ending, Vec<Report>> {
        let TurnResult { effects, progress, waits_for_budget, batches, waits_for_permit, wake_at, ending } =
            turn;
        (self.waits_for_budget, self.batches) = (waits_for_budget, batches);
        self.queue_for_permit(waits_for_permit);
        effects.into_iter().for_each(|effect| self.perform(effect));
        self.report_progress(progress);
        if let Some(ending) = ending {
            // It is empty by now, if it was ever made.
            _ = std::fs::remove_dir(&self.env.scratch);
            return ControlFlow::Break(ending);
        }
        let wait = wake_at.map(|wake_at| Duration::from_millis((wake_at - now()).try_into().unwrap_or(0)));
        ControlFlow::Continue(self.gather(wait.map(|wait| Instant::now() + wait), progress).await)
    }

    fn perform(&mut self, effect: Effect) {
        match effect {
            Effect::Start { slot, task, member, assignment, cursor, may_batch } => {
                let (reports, cancel_tokens) = (self.reports.clone(), self.cancel_tokens.for_worker());
                self.workers_tokens.insert(slot, cancel_tokens.clone());
                let (shared_limits, in_flight) = (self.engine.shared_limits.clone(), Mutex::default());
                let host = WorkerHost {
                    slot,
                    task,
                    member,
                    shared_limits,
                    reports,
                    cancel_tokens,
                    cursor,
                    may_batch,
                    in_flight,
                };
                self.start_worker(assignment, host);
            }
            Effect::StopWorker { slot, is_for_good } => self.stop_worker(slot, is_for_good),
            Effect::Deliver { batch, is_new } => self.start_courier(batch, is_new),
            Effect::CancelBatches => self.batches_cancelled.cancel(),
            Effect::Confirm(worker) => drop(worker.send(())),
            Effect::CancelRemote(cursor) => self.engine.executor.cancel(&cursor),
            // A worker that has gone no longer needs its answer.
            Effect::Admit(worker, ticket) => drop(worker.send(ticket)),
            Effect::Halt(reason) => {
                self.cancel_tokens.halted.cancel();
                if reason.is_none() {
                    self.cancel_tokens.stopping.cancel();
                }
                // If only the budget or the quota has run out, calls in flight can still succeed, so they are
                // awaited.
                if !matches!(reason, Some(PauseReason::Budget | PauseReason::Quota)) {
                    self.abort_at.get_or_insert(Instant::now() + GRACE);
                }
            }
            Effect::Answer(worker, answer) => drop(worker.send(answer)),
            Effect::StopAgents => self.cancel_tokens.overspent.cancel(),
            Effect::Emit(event) => (self.observe)(event),
        }
    }

    fn start_worker(&self, assignment: Assignment, host: WorkerHost) {
        let has_processes = matches!(*assignment.work, Work::Run(_)) || host.member.delegate().is_some();
        let (executor, env) = (Arc::clone(&self.engine.executor), Arc::clone(&self.env));
        let aborted =
            if has_processes { CancellationToken::new() } else { host.cancel_tokens.aborted.clone() };
        tokio::spawn(async move {
            let attempt = AssertUnwindSafe(executor.execute(assignment, &env, &host)).catch_unwind();
            let outcome = match aborted.run_until_cancelled(attempt).await {
                Some(Ok(outcome)) => outcome,
                Some(Err(panic)) => Err(Failure::crashed(&*panic)),
                None => Err(Failure::interrupted()),
            };
            host.finish(outcome);
        });
    }

    /// A call in flight is awaited, since it is paid for. If the task is not to go on, that wait has a limit.
    fn stop_worker(&self, slot: usize, is_for_good: bool) {
        let Some(CancelTokens { halted, stopping, aborted, .. }) = self.workers_tokens.get(&slot).cloned()
        else {
            return;
        };
        halted.cancel();
        stopping.cancel();
        if is_for_good {
            tokio::spawn(tokio::time::sleep(GRACE).map(move |()| aborted.cancel()));
        }
    }

    fn start_courier(&self, batch: Batch, is_new: bool) {
        // A run with batches is refused any other model.
        let Some(api) = self.engine.registry.worker.profile().batch_api.clone() else { return };
        let (run, reports) = (self.run.clone(), self.reports.clone());
        let (turn, cancelled) = (Arc::clone(&self.couriers_turn), self.batches_cancelled.clone());
        let courier = Courier { batch, api, run, reports: reports.clone(), turn, cancelled };
        tokio::spawn(async move {
            tokio::select! {
                () = reports.closed() => {}
                () = courier.deliver(is_new) => {}
            }
        });
    }

    fn queue_for_permit(&mut self, waits: bool) {
        let shared_limits = self.engine.shared_limits.as_ref().filter(|_| waits);
        self.next_permit = shared_limits
            .map(|shared_limits| self.next_permit.take().unwrap_or_else(|| shared_limits.next_permit()));
    }

    /// Waits for a report or a deadline, then takes all queued reports, so that they share one transaction.
    async fn gather(&mut self, wake_at: Option<Instant>, progress: Progress) -> Vec<Report> {
        let mut reports = Vec::new();
        loop {
            let stop = OptionFuture::from(self.stop.map(CancellationToken::cancelled));
            tokio::select! {
                biased;
                Some(()) = stop => {
                    self.stop = None;
                    return vec![Report::Stop];
                }
                Some(()) = sleep_until(self.abort_at), if !self.cancel_tokens.aborted.is_cancelled() => {
                    self.cancel_tokens.aborted.cancel();
                }
                Some(permit) = OptionFuture::from(self.next_permit.as_mut()) => {
                    self.next_permit = None;
                    return Vec::from_iter(permit.map(Report::WorkerPermit));
                }
                _ = self.inbox.recv_many(&mut reports, usize::MAX) => return reports,
                Some(()) = sleep_until(wake_at) => return reports,
                () = tokio::time::sleep(TICK) => self.report_progress(progress),
            }
        }
    }

    fn report_progress(&mut self, progress: Progress) {
        for member in self.engine.registry.members() {
            member
                .profile()
                .notes
                .untold(&mut self.told)
                .into_iter()
                .for_each(|note| (self.observe)(Event::Notice(note)));
        }
        let hold = self.engine.registry.members().find_map(|member| member.gate.hold());
        let hold = self.engine.executor.hold().or(hold).or(self.waits_for_budget.then_some(Hold::Budget));
        let hold = hold.or((self.batches > 0).then_some(Hold::Batches(self.batches)));
        (self.observe)(Event::Progress { progress, hold });
    }
}

impl Drop for Driver<'_> {
    fn drop(&mut self) {
        let CancelTokens { halted, stopping, aborted, .. } = &self.cancel_tokens;
        [halted, stopping, aborted].into_iter().for_each(CancellationToken::cancel);
    }
}

/// `None` at once if there is no deadline, which switches its branch of a `select!` off.
async fn sleep_until(deadline: Option<Instant>) -> Option<()> {
    // A timer takes a whole tick of the clock even when it is already due.
    if deadline? > Instant::now() {
        tokio::time::sleep_until(deadline?).await;
    }
    Some(())
}
