//! The expected state, worked out from what workers reported and never from the dispatcher's own state.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::case::{Behaviour, Case, node_of};
use crate::engine::{Budget, Member};
use crate::graph::{Failure, FailureKind, Outcome, Task, Timestamp};
use crate::journal::StepId;
use crate::worker::{Assignment, Step};

/// In billionths of a dollar.
pub(super) const TOKEN_PRICE: i64 = 3;
/// In milliseconds, beyond what the provider asks for.
const LONGEST_BACKOFF: Timestamp = 8000;

/// The same work for the same model, whose attempts go on from each other's steps.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct WorkItem {
    pub node: usize,
    round: u32,
    prompt: String,
    is_on_fallback: bool,
}

impl WorkItem {
    pub fn new(assignment: &Assignment, member: &Member, task: &Task) -> Self {
        let prompt = assignment.work.ask().unwrap().prompt.clone();
        let is_on_fallback = member.name() == "fallback";
        Self { node: node_of(&task.name), round: task.round, prompt, is_on_fallback }
    }

    fn in_any_round(&self) -> Self {
        Self { round: 0, ..self.clone() }
    }
}

/// What a report means for the oracle, once its turn has committed.
pub(super) enum Observation {
    Replied(String),
    Leased,
    Returned,
    Finished(Outcome),
}

/// A task's expected state since it was last reopened.
#[derive(Default)]
pub(super) struct ExpectedTask {
    pub end: Option<Outcome>,
    failures: u32,
    is_reassigned: bool,
    /// The earliest and the latest end of its backoff.
    pub backoff: Option<(Timestamp, Timestamp)>,
}

pub(super) struct Oracle {
    pub case: Arc<Case>,
    pub budget: Budget,
    pub workers: usize,
    pub is_halted: bool,
    pub expected: Vec<ExpectedTask>,
    /// By slot, with whether the attempt has come back from another machine.
    pub busy: BTreeMap<usize, (WorkItem, bool)>,
    /// By node, with whether the next owner has a reason to give the attempt up.
    pub leases: BTreeMap<usize, bool>,
    /// The tokens that the provider has billed for each call.
    pub bills: HashMap<StepId, u64>,
    /// The answers that used no tool, and so may be reused in any round.
    pub answers: HashMap<WorkItem, Value>,
    replies: HashMap<WorkItem, Vec<String>>,
    tools_used: HashSet<WorkItem>,
    sent_back: HashSet<usize>,
}

impl Oracle {
    pub fn new(case: Arc<Case>, budget: Budget) -> Self {
        let (busy, leases, bills, answers, replies, tools_used, sent_back) = Default::default();
        Self {
            expected: case.nodes.iter().map(|_| ExpectedTask::default()).collect(),
            case,
            budget,
            workers: 0,
            is_halted: false,
            busy,
            leases,
            bills,
            answers,
            replies,
            tools_used,
            sent_back,
        }
    }

    pub fn bill(&mut self, step: StepId, tokens: u64) {
        assert!(self.bills.insert(step, tokens).is_none(), "two calls were sent as {step:?}");
        let (billed, Budget { cost, tokens }) = (self.bills.values().sum::<u64>(), self.budget);
        assert!(tokens.is_none_or(|cap| billed <= cap), "{billed} tokens pass the budget");
        assert!(cost.is_none_or(|cap| billed as i64 * TOKEN_PRICE <= cap.0), "the bill passes the budget");
    }

    pub fn use_tool(&mut self, item: &WorkItem) {
        assert!(self.tools_used.insert(item.clone()), "a tool changed things twice: {item:?}");
    }

    pub fn start(&mut self, slot: usize, item: WorkItem, history: &[Step], now: Timestamp) {
        assert!(!self.is_halted, "a halted run started {item:?}");
        assert!(self.busy.len() < self.workers, "too many workers");
        assert!(!self.leases.contains_key(&item.node), "it is still out: {item:?}");
        assert!(!self.answers.contains_key(&item.in_any_round()), "an answer is bought again: {item:?}");
        let known = history.iter().filter_map(|step| match step {
            Step::Reply(reply) => Some(reply.text.clone()),
            _ => None,
        });
        let recorded = self.replies.get(&item).cloned().unwrap_or_default();
        assert_eq!(Vec::from_iter(known), recorded, "the history is not what was recorded: {item:?}");
        let backoff = self.expected[item.node].backoff.take();
        assert!(backoff.is_none_or(|(earliest, _)| earliest <= now), "no backoff: {item:?}");
        self.occupy(slot, item);
    }

    pub fn resume(&mut self, slot: usize, item: WorkItem) {
        assert!(self.leases.insert(item.node, false).is_some(), "it had no lease: {item:?}");
        self.occupy(slot, item);
    }

    fn occupy(&mut self, slot: usize, item: WorkItem) {
        let expected = &self.expected[item.node];
        assert!(expected.end.is_none(), "it has ended, or has no retry left: {item:?}");
        assert!(item.is_on_fallback || !expected.is_reassigned, "it was given to the fallback: {item:?}");
        assert!(self.busy.values().all(|(other, _)| other.node != item.node), "it runs twice: {item:?}");
        assert!(self.busy.insert(slot, (item, false)).is_none(), "slot {slot} holds two workers");
    }

    pub fn enter(&mut self, slot: usize, fact: Observation, now: Timestamp) {
        let (item, has_returned) = self.busy[&slot].clone();
        match fact {
            Observation::Replied(text) => self.replies.entry(item).or_default().push(text),
            Observation::Leased => drop(self.leases.insert(item.node, false)),
            Observation::Returned => drop(self.busy.insert(slot, (item, true))),
            Observation::Finished(outcome) => {
                self.busy.remove(&slot);
                if has_returned {
                    self.leases.remove(&item.node);
                }
                match outcome {
                    Ok(answer) => self.succeed(&item, answer),
                    Err(failure) => self.fail(&item, failure, now),
                }
            }
        }
    }

    fn succeed(&mut self, item: &WorkItem, answer: Value) {
        let node = &self.case.nodes[item.node];
        if matches!(node.behaviour, Behaviour::Revised | Behaviour::Redone)
            && self.sent_back.insert(item.node)
        {
            return;
        }
        if !node.has_tool {
            self.answers.insert(item.in_any_round(), answer.clone());
        }
        self.expected[item.node].end = Some(Ok(answer));
    }

    fn fail(&mut self, item: &WorkItem, failure: Failure, now: Timestamp) {
        use FailureKind::*;
        let expected = &mut self.expected[item.node];
        match failure.kind {
            Passing if expected.failures < self.case.retries => {
                let asked = now + failure.retry_after.unwrap_or_default().as_millis() as Timestamp;
                expected.failures += 1;
                expected.backoff = Some((asked + 1, asked + LONGEST_BACKOFF));
            }
            Passing | BadAnswer if self.case.has_fallback && !item.is_on_fallback => {
                (expected.failures, expected.is_reassigned) = (0, true);
            }
            Passing | BadAnswer | TooLong | Refused | OutOfSteps => expected.end = Some(Err(failure)),
            Pressure | Unreachable | Auth | Quota | Provider | Budget | Setup | Interrupted => {}
        }
    }
}
