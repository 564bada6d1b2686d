//! The likely cost and time of the rest of a run, from a dry run of a sample of its ready tasks.

mod forecast;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::time::Duration;

use self::forecast::{Forecast, Measured, Tokens, guess};
use super::{Context, Engine, Expander, Member, Prepared};
use crate::error::Result;
use crate::graph::{Money, TaskId};
use crate::journal::RunTx;
use crate::model::tokens;
use crate::worker::Ask;

const SAMPLE_SIZE: u64 = 2000;
/// Guesses at a reply's length: of free text, and of each value in a structured one.
const TEXT_TOKENS: u64 = 100;
const VALUE_TOKENS: u64 = 6;

/// The `--batch-size` that is tried out.
pub(crate) const PACKED_RECORDS: u32 = 20;
/// The tokens in and out that each record's id adds to such a call.
const PACKING_TOKENS: (f64, f64) = (20.0, 4.0);

#[derive(Debug, Default)]
pub(crate) struct Estimate {
    pub calls: f64,
    pub reused: f64,
    pub input_tokens: f64,
    pub cached_tokens: f64,
    pub output_tokens: f64,
    pub reasoning_tokens: f64,
    /// The earlier tasks whose usage it rests on. Without any, the length of replies is a guess.
    pub measured_tasks: usize,
    /// The least, the likely and the most.
    dollars: [f64; 3],
    /// What the batch API would save, if it can be used and is not.
    saved_by_batch_api: Option<f64>,
    /// What several records in each call would save, if each has its own.
    saved_by_packing: Option<f64>,
    is_packed: bool,
    /// The part of the cost that is for records.
    of_records: f64,
    pub uses_listed_price: bool,
    is_unpriced: bool,
    /// The time that a model which computes on this machine needs.
    local_seconds: f64,
    pub first: Option<Ask>,
}

impl Estimate {
    pub fn cost(&self) -> Option<Money> {
        self.priced(self.dollars[1])
    }

    pub fn range(&self) -> Option<(Money, Money)> {
        self.priced(self.dollars[0]).zip(self.priced(self.dollars[2]))
    }

    pub fn cost_with_batch_api(&self) -> Option<Money> {
        self.priced(self.dollars[1] - self.saved_by_batch_api?)
    }

    pub fn cost_if_packed(&self) -> Option<Money> {
        self.priced(self.dollars[1] - self.saved_by_packing.filter(|_| !self.is_packed)?)
    }

    /// The cost if this share of the records needed no call.
    pub fn cost_without(&self, share: f64) -> Option<Money> {
        self.priced(self.dollars[1] - share * self.of_records)
    }

    pub fn local_time(&self) -> Duration {
        Duration::try_from_secs_f64(self.local_seconds).unwrap_or(Duration::MAX)
    }

    fn priced(&self, dollars: f64) -> Option<Money> {
        (!self.is_unpriced).then(|| Money::from_dollars(dollars))
    }

    /// Adds `times` such tasks, of whose input `fresh` tokens differ from the task before. Returns the factor that
    /// turns one's listed cost into what they all cost.
    fn add(
        &mut self,
        member: &Member,
        forecast: Forecast,
        (fresh, times): (f64, f64),
        is_in_batch: bool,
    ) -> f64 {
        let Forecast { calls, low, likely, high } = forecast;
        self.calls += times * calls;
        self.input_tokens += times * likely.input;
        self.cached_tokens += times * likely.cache_read;
        self.output_tokens += times * likely.output;
        self.reasoning_tokens += times * likely.reasoning;
        self.uses_listed_price |= member.price.as_ref().is_some_and(|price| price.is_listed);
        self.is_unpriced |= member.price.is_none();
        let factor = if is_in_batch || member.profile().is_flex { times / 2.0 } else { times };
        for (sum, tokens) in self.dollars.iter_mut().zip([low, likely, high]) {
            *sum += factor * tokens.dollars(member);
        }
        if let Some(speed) = member.profile().speed {
            self.local_seconds +=
                times * (fresh / speed.input_per_second + likely.output / speed.output_per_second);
        }
        factor
    }
}

impl Engine {
    pub fn estimate(&self, tx: &RunTx<'_>, expander: &dyn Expander) -> Result<Estimate> {
        let unsettled = tx.progress()?.tasks.unsettled();
        let (sample, ready) = tx.sample_ready(SAMPLE_SIZE)?;
        let weight = ready as f64 / sample.len().max(1) as f64;
        let mut estimate = tx.with_rollback(|| self.estimate_sample(tx, expander, sample, weight))?;
        // Whatever waits for these tasks has to read their results. Those of commands cannot be guessed.
        let results =
            estimate.output_tokens - estimate.reasoning_tokens + estimate.reused * VALUE_TOKENS as f64;
        if unsettled > ready && results > 0.0 && !self.registry.supervisor.is_idle() {
            let likely = Tokens { input: results, output: TEXT_TOKENS as f64, ..Tokens::default() };
            let forecast = Forecast { calls: 1.0, low: likely, likely, high: likely };
            estimate.add(&self.registry.supervisor, forecast, (results, 1.0), false);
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
        let (mut previous_prompt, mut measures) = (String::new(), HashMap::new());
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
            let measured = match measures.entry((task.kind.clone(), member.name())) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(Measured::of(tx, &task.kind, member, ask)?),
            };
            // A lone record that is left over says nothing about the calls that hold several.
            if measured.is_none() || estimate.calls == 0.0 {
                estimate.measured_tasks = measured.as_ref().map_or(0, |it| it.tasks);
            }
            let forecast =
                measured.as_ref().map_or_else(|| guess(ask, member), |it| it.forecast(ask, member));
            let (start, end) = same_ends(&ask.prompt, &previous_prompt);
            let fresh = tokens::estimate(ask.prompt.len() - start) as f64;
            let (is_record, has_batch_api) = (expander.can_wait(&task), member.profile().batch_api.is_some());
            let factor = estimate.add(member, forecast, (fresh, weight), is_record && self.uses_batch_api);
            if is_record {
                let cost = factor * forecast.likely.dollars(member);
                estimate.of_records += cost;
                estimate.is_packed |= ask.is_checked_in_parts;
                if has_batch_api && !self.uses_batch_api && !member.profile().is_flex {
                    *estimate.saved_by_batch_api.get_or_insert_default() += cost / 2.0;
                }
                if !ask.is_checked_in_parts && ask.pictures.is_empty() {
                    let packed = packed(forecast.likely, ask.prompt.len() - start - end);
                    *estimate.saved_by_packing.get_or_insert_default() +=
                        cost - factor * packed.dollars(member);
                }
            }
            previous_prompt.clone_from(&ask.prompt);
        }
        estimate.reused = weight * (tx.spending()?.reused - reused_before) as f64;
        Ok(estimate)
    }
}

/// The bytes that two prompts share at their start, and at their end.
fn same_ends(one: &str, other: &str) -> (usize, usize) {
    let start = one.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count();
    let rest = one.as_bytes()[start..].iter().rev().zip(other.as_bytes()[start..].iter().rev());
    (start, rest.take_while(|(a, b)| a == b).count())
}

/// A record's share of a call that holds several. It has these bytes of its own.
fn packed(alone: Tokens, own_bytes: usize) -> Tokens {
    let (own, records) = ((tokens::estimate(own_bytes) as f64).min(alone.input), f64::from(PACKED_RECORDS));
    Tokens {
        input: own + (alone.input - own) / records + PACKING_TOKENS.0,
        cache_read: alone.cache_read / records,
        cache_write: alone.cache_write / records,
        output: alone.output + PACKING_TOKENS.1,
        ..alone
    }
}
