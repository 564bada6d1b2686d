//! Replaces the driver: it owns the clock, gives the run one owner after another, and acts as the user.

use std::collections::HashMap;
use std::mem::take;
use std::sync::Arc;

use fastrand::Rng;
use serde::Deserialize;

use super::audit::Tasks;
use super::case::{Case, node_of};
use super::one_in;
use super::oracle::{Observation, Oracle, WorkItem};
use super::worker::{FakeCursor, FakeWorker};
use crate::engine::dispatcher::{Dispatcher, Effect, Report, TurnResult};
use crate::engine::{Answering, Budget};
use crate::error::Error;
use crate::graph::{Ending, Failure, Money, PauseReason, RunStatus, TaskState, Timestamp};
use crate::journal::{Command, OwnedRun, StepId};
use crate::model::Reply;

/// Faults and disruptions are finite, so a run that takes more turns than this will never end.
const MOST_TURNS: u32 = 5000;

pub(super) struct World {
    pub random: Rng,
    pub now: Timestamp,
    pub run: OwnedRun,
    pub oracle: Oracle,
    /// What came of each step that was taken. It outlasts a crash, as a fleet's record does.
    pub sent: HashMap<StepId, Result<Reply, Failure>>,
    /// What the reports in the inbox mean for the oracle, by slot.
    pub observations: Vec<(usize, Observation)>,
    inbox: Vec<Report>,
    workers: Vec<FakeWorker>,
    tasks: Tasks,
    faults_left: u32,
    disruptions_left: u32,
    turns: u32,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let case = Arc::new(Case::new(&mut random));
        let run = case.import();
        let cost = one_in(3, &mut random).then(|| Money(random.i64(0..3000)));
        let tokens = one_in(3, &mut random).then(|| random.u64(..1000));
        let (sent, observations, inbox, workers) = Default::default();
        Self {
            oracle: Oracle::new(case, Budget { cost, tokens }),
            tasks: Tasks::read(&run),
            faults_left: random.u32(..12),
            disruptions_left: random.u32(..8),
            now: 1_000_000,
            turns: 0,
            random,
            run,
            sent,
            observations,
            inbox,
            workers,
        }
    }

    /// Plays the run to its end, and returns a description of how it went.
    pub fn play(mut self) -> String {
        loop {
            let ending = self.own();
            self.oracle.audit_ledger(&self.run, ending.is_some());
            match ending {
                Some(Ending::Finished { status, .. }) => {
                    let has_all = self.tasks.in_state(TaskState::Succeeded).len() == self.tasks.0.len();
                    assert_eq!(status == RunStatus::Succeeded, has_all);
                    assert!(self.tasks.0.values().all(|task| task.result.is_some() || task.error.is_some()));
                    assert!(self.oracle.leases.is_empty(), "a finished run has attempts out");
                    if has_all || one_in(3, &mut self.random) {
                        return format!("{} turns, until {}: {:?}", self.turns, self.now, self.tasks.0);
                    }
                }
                Some(Ending::Paused(pause)) if pause.reason == PauseReason::Question => self.answer(),
                Some(Ending::Paused(pause)) if pause.reason == PauseReason::Budget => {
                    let Budget { cost, tokens } = &mut self.oracle.budget;
                    cost.iter_mut().for_each(|cap| cap.0 += 1200);
                    tokens.iter_mut().for_each(|cap| *cap += 400);
                }
                _ => {}
            }
            if self.random.bool() {
                self.reopen();
            }
        }
    }

    pub fn report(&mut self, report: Report) {
        self.inbox.push(report);
    }

    pub fn has_fault(&mut self, chances: u32) -> bool {
        draw(&mut self.faults_left, chances, &mut self.random)
    }

    fn has_disruption(&mut self) -> bool {
        draw(&mut self.disruptions_left, 30, &mut self.random)
    }

    /// One process's time with the run. Returns nothing if it crashes.
    fn own(&mut self) -> Option<Ending> {
        let can_resume = !one_in(5, &mut self.random);
        let oracle = &mut self.oracle;
        (oracle.workers, oracle.is_halted) = (self.random.usize(1..6), false);
        oracle.busy.clear();
        oracle.leases.values_mut().for_each(|may_be_given_up| *may_be_given_up |= !can_resume);
        let engine = oracle.case.engine(oracle.workers, oracle.budget, can_resume);
        let mut dispatcher =
            Dispatcher::new(self.run.id.clone(), &engine, oracle.case.clone()).seeded(self.random.u64(..));
        (self.inbox, self.observations, self.workers) = (vec![Report::Begin], Vec::new(), Vec::new());
        loop {
            let turn = self.take_turn(&mut dispatcher)?;
            self.check(&turn);
            if turn.ending.is_some() || self.has_disruption() {
                return turn.ending;
            }
            turn.effects.into_iter().for_each(|effect| self.perform(effect));
            self.act_as_user();
            self.gather(turn.wake_at);
        }
    }

    /// Returns nothing if the process dies before the commit.
    fn take_turn(&mut self, dispatcher: &mut Dispatcher) -> Option<TurnResult> {
        self.turns += 1;
        assert!(self.turns < MOST_TURNS, "the run does not end");
        let (reports, dies) = (take(&mut self.inbox), self.has_disruption());
        let turn = self.run.write(|tx| {
            let turn = dispatcher.turn(&tx.as_of(self.now), reports).unwrap();
            if dies { Err(Error::system("killed")) } else { Ok(turn) }
        });
        (!dies).then(|| turn.unwrap())
    }

    /// Updates the oracle with a committed turn, whether or not its effects will be carried out.
    fn check(&mut self, turn: &TurnResult) {
        let (oracle, now) = (&mut self.oracle, self.now);
        let were_ready = oracle.ready(&self.tasks, now);
        self.tasks = Tasks::read(&self.run);
        take(&mut self.observations).into_iter().for_each(|(slot, fact)| oracle.enter(slot, fact, now));
        let passed_over = were_ready.iter().map(|node| &self.tasks.0[node]);
        let passed_over =
            passed_over.filter(|task| task.state == TaskState::Pending).map(|task| task.priority).max();
        for effect in &turn.effects {
            match effect {
                Effect::Start { slot, member, assignment, cursor, .. } => {
                    let task = &self.tasks.0[&node_of(&assignment.caller.task)];
                    let item = WorkItem::new(assignment, member, task);
                    if cursor.is_some() {
                        oracle.resume(*slot, item);
                    } else {
                        assert!(passed_over <= Some(task.priority), "it went ahead of its turn: {task:?}");
                        oracle.start(*slot, item, &assignment.history, now);
                    }
                }
                Effect::CancelRemote(cursor) => {
                    let node = FakeCursor::deserialize(cursor).unwrap().node;
                    assert_eq!(
                        oracle.leases.remove(&node),
                        Some(true),
                        "task {node} was given up for nothing"
                    );
                }
                Effect::Admit(..) => assert!(!oracle.is_halted, "a halted run admitted a step"),
                Effect::Halt(_) => oracle.is_halted = true,
                _ => {}
            }
        }
        if matches!(turn.ending, Some(Ending::Cancelled)) {
            oracle.leases.clear();
        }
        // Cancelling changes the counters after the turn has read them.
        let progress =
            if turn.ending.is_some() { self.run.read(|tx| tx.progress()).unwrap() } else { turn.progress };
        oracle.audit_tasks(&self.tasks, progress);
        assert!(turn.ending.is_none() || oracle.busy.is_empty(), "the run ended before its workers");
        if !oracle.is_halted && oracle.busy.len() < oracle.workers {
            assert_eq!(oracle.ready(&self.tasks, now), [0; 0], "these are ready, and a slot is idle");
            let backoffs = oracle.ready(&self.tasks, Timestamp::MAX).into_iter();
            let due = backoffs
                .filter_map(|node| Some(oracle.expected[node].backoff?.1))
                .filter(|due| *due > now)
                .min();
            assert!(turn.wake_at.zip(due).is_none_or(|(wake_at, due)| wake_at <= due), "it oversleeps");
        }
    }

    fn perform(&mut self, effect: Effect) {
        match effect {
            Effect::Start { slot, assignment, cursor, .. } => {
                let item = self.oracle.busy[&slot].0.clone();
                let worker = FakeWorker::new(self, slot, item, &assignment.history, cursor);
                self.workers.push(worker);
            }
            Effect::Admit(worker, step) => worker.send(step).unwrap(),
            Effect::Confirm(worker) => worker.send(()).unwrap(),
            Effect::Answer(worker, answer) => worker.send(answer).unwrap(),
            Effect::Deliver { .. } | Effect::CancelBatches => panic!("no batch is asked for"),
            Effect::StopWorker { .. } => panic!("no task is steered"),
            Effect::Halt(_) | Effect::CancelRemote(_) | Effect::StopAgents | Effect::Emit(_) => {}
        }
    }

    fn act_as_user(&mut self) {
        if self.has_disruption() {
            self.report(Report::Stop);
        } else if self.has_disruption() {
            self.run.send(&Command::Cancel).unwrap();
            self.report(Report::Commands);
        } else if one_in(15, &mut self.random) {
            self.answer();
        }
    }

    fn answer(&mut self) {
        if let Some(asked) = self.run.read(|tx| tx.open_questions()).unwrap().pop() {
            self.run.answer(&asked.id, "That one.").unwrap();
            self.report(Report::Commands);
        }
    }

    /// Lets time pass until there is something to decide.
    fn gather(&mut self, wake_at: Option<Timestamp>) {
        loop {
            let mut workers = take(&mut self.workers);
            self.random.shuffle(&mut workers);
            workers.retain_mut(|worker| worker.poll(self));
            self.workers = workers;
            let is_due = !self.inbox.is_empty() || wake_at.is_some_and(|time| time <= self.now);
            let next = self.workers.iter().filter_map(FakeWorker::due).chain(wake_at).min();
            match next {
                // Reports pile up while the dispatcher is busy.
                Some(next) if !is_due || next <= self.now + 30 && self.random.bool() => {
                    self.now = self.now.max(next)
                }
                _ if is_due => return,
                _ => {
                    self.answer();
                    let was_asking = self.oracle.case.answering == Answering::Now && !self.inbox.is_empty();
                    assert!(was_asking, "the run waits for nothing");
                }
            }
        }
    }

    /// Tries all the failed tasks again, or one of them.
    fn reopen(&mut self) {
        let mut nodes = self.tasks.in_state(TaskState::Failed);
        if one_in(3, &mut self.random) {
            nodes = Vec::from_iter(self.random.choice(nodes));
            self.run.write(|tx| tx.reopen(nodes.iter().map(|node| self.tasks.0[node].id).collect())).unwrap();
        } else {
            self.run.write(|tx| tx.reopen_failed()).unwrap();
        }
        let before = std::mem::replace(&mut self.tasks, Tasks::read(&self.run));
        self.oracle.reopen(&nodes, &before, &self.tasks);
    }
}

fn draw(left: &mut u32, chances: u32, random: &mut Rng) -> bool {
    let is_drawn = *left > 0 && one_in(chances, random);
    *left -= u32::from(is_drawn);
    is_drawn
}
