//! The likely cost and time of the rest of a run, from a dry run of a sample of its ready tasks.

use std::time::Duration;

use super::{Context, Engine, Expander, Member, Prepared};
use crate::error::Result;
use crate::graph::{Money, TaskId, Usage};
use crate::journal::RunTx;
use crate::model::tokens;
use crate::worker::Ask;

const SAMPLE_SIZE: u64 = 2000;
/// Guesses at a reply's length: of free text, and of each value in a structured one.
const TEXT_TOKENS: u64 = 100;
const VALUE_TOKENS: u64 = 6;

#[derive(Debug, Default)]
pub(crate) struct Estimate {
    pub calls: f64,
    pub reused: f64,
    pub input_tokens: f64,
    pub output_tokens: f64,
    dollars: f64,
    pub uses_listed_price: bool,
    is_unpriced: bool,
    /// The time that a model which computes on this machine needs.
    local_seconds: f64,
    pub first: Option<Ask>,
}

impl Estimate {
    pub fn cost(&self) -> Option<Money> {
        (!self.is_unpriced).then(|| Money::from_dollars(self.dollars))
    }

    pub fn local_time(&self) -> Duration {
        Duration::try_from_secs_f64(self.local_seconds).unwrap_or(Duration::MAX)
    }

    /// Adds `times` calls like this one, of whose input `shared` tokens are the same as the call before.
    fn add(&mut self, member: &Member, usage: Usage, shared: u64, times: f64) {
        self.calls += times;
        self.input_tokens += times * usage.input as f64;
        self.output_tokens += times * usage.output as f64;
        self.uses_listed_price |= member.price.as_ref().is_some_and(|price| price.is_listed);
        self.dollars += member.price.as_ref().map_or(0.0, |price| times * price.cost(&usage).dollars());
        self.is_unpriced |= member.price.is_none();
        if let Some(speed) = member.profile().speed {
            let reading = usage.input.saturating_sub(shared) as f64 / speed.input_per_second;
            self.local_seconds += times * (reading + usage.output as f64 / speed.output_per_second);
        }
    }
}

impl Engine {
    pub fn estimate(&self, tx: &RunTx<'_>, expander: &dyn Expander) -> Result<Estimate> {
        let unsettled = tx.progress()?.tasks.unsettled();
        let (sample, ready) = tx.sample_ready(SAMPLE_SIZE)?;
        let weight = ready as f64 / sample.len().max(1) as f64;
        let mut estimate = tx.with_rollback(|| self.estimate_sample(tx, expander, sample, weight))?;
        // Whatever waits for these tasks has to read their results. Those of commands cannot be guessed.
        let results = estimate.output_tokens + estimate.reused * VALUE_TOKENS as f64;
        if unsettled > ready && results > 0.0 && !self.registry.supervisor.is_idle() {
            estimate.add(&self.registry.supervisor, Usage::new(results as u64, TEXT_TOKENS), 0, 1.0);
        }
        Ok(estimate)
    }

    fn estimate_sample(
        &self,
        tx: &RunTx<'_>,
        expander: &dyn Expander,
        mut tasks: Vec<TaskId>,
        weight: f64,
    ) -> Result<Estimate> {
        let mut estimate = Estimate::default();
        let mut previous_prompt = String::new();
        let reused_before = tx.spending()?.reused;
        tasks.reverse();
        let mut newest = tx.newest_task()?;
        while let Some(id) = tasks.pop() {
            let task = tx.task(id)?;
            let prepared = expander.prepare(Context::new(tx, &self.registry, &task))?;
            // Preparing a task may share its work among new ones.
            let first_new = TaskId(std::mem::replace(&mut newest, tx.newest_task()?).0 + 1);
            tasks.extend(tx.ready_among(first_new..=newest)?.into_iter().rev());
            let work = match prepared {
                Prepared::Work(work) => work,
                Prepared::Settled(_) | Prepared::Held | Prepared::Paused(_) | Prepared::Asking(_) => continue,
                Prepared::Expanded => {
                    tasks.extend(tx.ready_among(id..=id)?);
                    continue;
                }
            };
            let Some(ask) = work.ask() else { continue };
            let member = self.registry.member(self.registry.route_for(&task.role, &work));
            let key = member.key(&work)?;
            estimate.first.get_or_insert_with(|| ask.clone());
            if self.registry.reuses_answers
                && let Some(answer) = tx.other_runs_answer(key)?
            {
                tx.cache_answer(id, key, &answer)?;
                tx.count_reuse(&task.role)?;
                continue;
            }
            let same_start =
                ask.prompt.bytes().zip(previous_prompt.bytes()).take_while(|(a, b)| a == b).count();
            let usage = likely_usage(ask, member);
            let shared = usage.input - tokens::estimate(ask.prompt.len() - same_start);
            estimate.add(member, usage, shared, weight);
            previous_prompt.clone_from(&ask.prompt);
        }
        estimate.reused = weight * (tx.spending()?.reused - reused_before) as f64;
        Ok(estimate)
    }
}

fn likely_usage(ask: &Ask, member: &Member) -> Usage {
    let schema = ask.schema.as_ref().map(|schema| schema.json().to_string());
    let output = schema.as_ref().map_or(TEXT_TOKENS, |schema| {
        let [values, references] = ["\"type\"", "\"$ref\""].map(|key| schema.matches(key).count() as u64);
        // A batch refers to the schema of one answer once for each record.
        VALUE_TOKENS * values * if ask.is_checked_in_parts { references } else { 1 }
    });
    let most = member.sampling.max_tokens.map_or(u64::MAX, u64::from);
    let text = tokens::estimate(ask.text_bytes() + schema.map_or(0, |schema| schema.len()));
    Usage::new(text + member.profile().picture_tokens(&ask.pictures), output.min(most))
}
