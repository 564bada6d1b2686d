//! Where time, tokens and money went: sums over delegations by agent, model, phase and tool.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use rusqlite::{TransactionBehavior, params};
use serde::Serialize;

use super::ATTEMPTS_A_READ;
use super::spans::{AttemptSpan, NameInterner, StepSummary};
use super::trace::IN_SUBTREE;
use super::{EventKind, EventStatus};
use crate::error::Result;
use crate::graph::{Money, Timestamp};
use crate::journal::{Journal, Run, RunTx, now, timestamp};

/// Stands for the model of an agent CLI that never named one.
const UNNAMED_MODEL: &str = "unknown";

/// Which delegations count. The default is all in the store.
#[derive(Default)]
pub(crate) struct StatsFilter<'a> {
    /// With the runs nested in it.
    pub run: Option<&'a Run>,
    pub agent: Option<&'a str>,
    /// With or without its provider.
    pub model: Option<&'a str>,
    /// The bounds of a delegation's start. `until` itself is outside them.
    pub since: Option<SystemTime>,
    pub until: Option<SystemTime>,
}

/// Each list has the row that took the most time first.
#[derive(Debug, Serialize)]
pub(crate) struct Stats {
    pub total: Breakdown,
    pub agents: Vec<Breakdown>,
    pub models: Vec<Breakdown>,
    pub phases: Vec<Breakdown>,
    pub tools: Vec<Breakdown>,
}

/// The events that share a name. Times are of those that have ended.
#[derive(Debug, Clone, Default, Serialize)]
pub(crate) struct Breakdown {
    pub name: String,
    pub count: u64,
    pub errors: u64,
    pub total_seconds: f64,
    pub mean_seconds: Option<f64>,
    pub p95_seconds: Option<f64>,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// The whole cost, unless part of it is unknown.
    pub cost_usd: Option<f64>,
    /// If the whole is unknown, the part that is known, if any is.
    pub known_cost_usd: Option<f64>,
}

#[derive(Default)]
pub(super) struct EventTally {
    row: Breakdown,
    /// How many events took each number of milliseconds: exact, and far smaller than a list of them.
    durations: BTreeMap<i64, u64>,
    known_cost: Money,
    has_unknown_cost: bool,
}

impl EventTally {
    /// Counts the attempt, and charges it with all that was spent in it.
    pub fn add(&mut self, span: &AttemptSpan, steps: &[StepSummary]) {
        self.count_attempt(span);
        steps.iter().for_each(|step| self.charge(step));
    }

    fn count_attempt(&mut self, span: &AttemptSpan) {
        self.count(span.status == EventStatus::Failed, span.started, span.ended);
    }

    fn charge(&mut self, step: &StepSummary) {
        self.spend(step.input_tokens, step.output_tokens, step.cost);
    }

    fn count(&mut self, has_failed: bool, started: Timestamp, ended: Option<Timestamp>) {
        self.row.count += 1;
        self.row.errors += u64::from(has_failed);
        if let Some(ended) = ended {
            *self.durations.entry(ended.saturating_sub(started).max(0)).or_default() += 1;
        }
    }

    fn spend(&mut self, input_tokens: u64, output_tokens: u64, cost: Option<Money>) {
        self.row.input_tokens = self.row.input_tokens.saturating_add(input_tokens);
        self.row.output_tokens = self.row.output_tokens.saturating_add(output_tokens);
        self.known_cost.0 = self.known_cost.0.saturating_add(cost.unwrap_or_default().0);
        self.has_unknown_cost |= cost.is_none();
    }

    fn merge(&mut self, other: &Self) {
        self.row.count += other.row.count;
        self.row.errors += other.row.errors;
        self.spend(other.row.input_tokens, other.row.output_tokens, Some(other.known_cost));
        self.has_unknown_cost |= other.has_unknown_cost;
        for (millis, count) in &other.durations {
            *self.durations.entry(*millis).or_default() += count;
        }
    }

    pub fn finish(&self, name: String) -> Breakdown {
        let ended: u64 = self.durations.values().sum();
        let millis =
            self.durations.iter().fold(0.0, |sum, (millis, count)| sum + *millis as f64 * *count as f64);
        let (rank, mut seen) = ((ended * 95).div_ceil(100), 0);
        let p95 = self.durations.iter().find(|(_, count)| {
            seen += **count;
            seen >= rank
        });
        let known = self.known_cost.dollars();
        Breakdown {
            name,
            total_seconds: millis / 1e3,
            mean_seconds: (ended > 0).then(|| millis / ended as f64 / 1e3),
            p95_seconds: p95.map(|(millis, _)| *millis as f64 / 1e3),
            cost_usd: (!self.has_unknown_cost).then_some(known),
            known_cost_usd: (self.has_unknown_cost && known > 0.0).then_some(known),
            ..self.row.clone()
        }
    }
}

#[derive(Default)]
pub(super) struct TallyByName(Vec<(String, EventTally)>);

impl TallyByName {
    pub fn of(&mut self, name: &str) -> &mut EventTally {
        // Kept sorted by hand, since a map's entry would copy the name for every event.
        let index = self.0.binary_search_by(|(known, _)| known.as_str().cmp(name)).unwrap_or_else(|index| {
            self.0.insert(index, (name.to_owned(), EventTally::default()));
            index
        });
        &mut self.0[index].1
    }

    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|(name, tally)| self.of(name).merge(tally));
    }

    pub fn finish(&self) -> Vec<Breakdown> {
        let mut rows = Vec::from_iter(self.0.iter().map(|(name, tally)| tally.finish(name.clone())));
        rows.sort_by(|a, b| b.total_seconds.total_cmp(&a.total_seconds));
        rows
    }
}

#[derive(Default)]
pub(super) struct Tallies {
    total: EventTally,
    agents: TallyByName,
    models: TallyByName,
    phases: TallyByName,
    tools: TallyByName,
}

impl Tallies {
    pub fn merge(&mut self, other: &Self) {
        self.total.merge(&other.total);
        self.agents.merge(&other.agents);
        self.models.merge(&other.models);
        self.phases.merge(&other.phases);
        self.tools.merge(&other.tools);
    }

    pub fn finish(&self) -> Stats {
        Stats {
            total: self.total.finish("total".into()),
            agents: self.agents.finish(),
            models: self.models.finish(),
            phases: self.phases.finish(),
            tools: self.tools.finish(),
        }
    }

    pub fn add(&mut self, span: &AttemptSpan, steps: &[StepSummary]) {
        self.total.add(span, steps);
        self.agents.of(&span.agent).add(span, steps);
        for model in models_of(span, steps) {
            self.models.of(model).count_attempt(span);
        }
        for step in steps {
            model_of(span, step).into_iter().for_each(|model| self.models.of(model).charge(step));
            let tally = match (step.kind, &step.name) {
                (EventKind::Phase, Some(name)) => self.phases.of(name),
                (EventKind::ToolCall, Some(name)) => self.tools.of(name),
                _ => continue,
            };
            tally.count(step.has_failed, step.started, step.ended);
            tally.charge(step);
            if step.kind == EventKind::Phase {
                let children = steps.iter().filter(|child| child.parent == Some(step.id));
                children.for_each(|child| tally.charge(child));
            }
        }
        if !span.is_agent_cli {
            self.add_derived_phases(span, steps);
        }
    }

    /// The phases that the view `agent_events` derives from the times of an attempt's steps.
    fn add_derived_phases(&mut self, span: &AttemptSpan, steps: &[StepSummary]) {
        let has_failed = span.status == EventStatus::Failed;
        let is_reviewed = steps.iter().any(|step| step.kind == EventKind::Review);
        let calls =
            || steps.iter().filter(|step| matches!(step.kind, EventKind::ModelCall | EventKind::ToolCall));
        let mut last_end = span.ended;
        if let Some((opening, closing)) = calls().next().zip(calls().max_by_key(|step| step.ended)) {
            self.phases.of("initialise").count(false, span.started, Some(opening.started));
            let ends_here = !is_reviewed && (span.ended.is_none() || has_failed && closing.has_failed);
            let (execute, end) =
                (self.phases.of("execute"), if ends_here { span.ended } else { closing.ended });
            execute.count(ends_here && has_failed, opening.started, end);
            calls().for_each(|step| execute.charge(step));
            if ends_here {
                return;
            }
            last_end = closing.ended.or(last_end);
        } else {
            self.phases.of("initialise").count(has_failed && !is_reviewed, span.started, span.ended);
            if !is_reviewed {
                return;
            }
        }
        self.phases.of("process_result").count(has_failed, last_end.unwrap_or(span.started), span.ended);
    }
}

/// An agent CLI may report several models in one attempt.
fn models_of<'a>(span: &'a AttemptSpan, steps: &'a [StepSummary]) -> BTreeSet<&'a str> {
    steps.iter().filter_map(|step| model_of(span, step)).chain(own_model(span)).collect()
}

fn model_of<'a>(span: &'a AttemptSpan, step: &'a StepSummary) -> Option<&'a str> {
    step.model.as_deref().filter(|_| span.is_agent_cli).or(own_model(span))
}

fn own_model(span: &AttemptSpan) -> Option<&str> {
    span.model.as_deref().or(span.is_agent_cli.then_some(UNNAMED_MODEL))
}

impl StatsFilter<'_> {
    fn admits(&self, span: &AttemptSpan, steps: &[StepSummary]) -> bool {
        let is_named =
            |model: &str, name| model == name || model.split_once(':').is_some_and(|(_, own)| own == name);
        self.agent.is_none_or(|agent| agent == &*span.agent)
            && self.model.is_none_or(|name| models_of(span, steps).iter().any(|model| is_named(model, name)))
    }
}

impl Journal {
    pub fn stats(&self, filter: &StatsFilter<'_>) -> Result<Stats> {
        let runs = if filter.run.is_some() { IN_SUBTREE } else { "?1 IS NULL" };
        let sql = format!(
            "SELECT key, attempts.id FROM runs CROSS JOIN tasks ON run = key CROSS JOIN attempts ON task = tasks.id
             WHERE {runs} AND phase = 'ready' AND started_at >= ?2 AND started_at < ?3"
        );
        let (since, until) =
            (filter.since.map_or(0, timestamp), filter.until.map_or(Timestamp::MAX, timestamp));
        let mut attempts: Vec<(i64, i64)> =
            self.transaction(TransactionBehavior::Deferred, |connection| {
                let values = params![filter.run.map(|run| run.key), since, until];
                Ok(connection
                    .prepare(&sql)?
                    .query_map(values, |row| row.try_into())?
                    .collect::<Result<_, _>>()?)
            })?;
        attempts.sort_unstable();
        let shares = self.read_in_shares(0..=attempts.len() as i64 - 1, |journal, share| {
            let (mut tallies, mut names) = (Tallies::default(), NameInterner::default());
            let own = &attempts[*share.start() as usize..(share.end() + 1) as usize];
            // Attempts of one run with consecutive numbers take one query.
            let stretches = own.chunk_by(|(run, id), next| (*run, id + 1) == *next);
            for window in stretches.flat_map(|stretch| stretch.chunks(ATTEMPTS_A_READ)) {
                let ((run, first), (_, last)) = (window[0], window[window.len() - 1]);
                journal.transaction(TransactionBehavior::Deferred, |connection| {
                    RunTx { connection, run, now: now() }.each_span(
                        first..=last,
                        &mut names,
                        |span, steps| {
                            if filter.admits(&span, steps) {
                                tallies.add(&span, steps);
                            }
                        },
                    )
                })?;
            }
            Ok(tallies)
        })?;
        let mut all = Tallies::default();
        shares.iter().for_each(|share| all.merge(share));
        Ok(all.finish())
    }
}
