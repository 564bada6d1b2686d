//! What one task is likely to use: measured on tasks like it where there are some, and otherwise guessed.

use super::{TEXT_TOKENS, VALUE_TOKENS};
use crate::engine::Member;
use crate::error::Result;
use crate::graph::Usage;
use crate::journal::RunTx;
use crate::model::{Request, tokens};
use crate::worker::Ask;

/// Fewer tasks say too little.
const LEAST_MEASURED: usize = 5;
/// How far measured input may be from what other records take.
const INPUT_ERROR: f64 = 0.05;

/// Tokens, which need not be whole in a mean.
#[derive(Debug, Default, Clone, Copy)]
pub(super) struct Tokens {
    pub input: f64,
    pub cache_read: f64,
    pub cache_write: f64,
    pub output: f64,
    /// Part of the output.
    pub reasoning: f64,
}

#[derive(Clone, Copy)]
pub(super) struct Forecast {
    pub calls: f64,
    pub low: Tokens,
    pub likely: Tokens,
    pub high: Tokens,
}

/// The means of some tasks, with their corrections and tool rounds.
pub(super) struct Measured {
    pub tasks: usize,
    calls: f64,
    /// The input, over what its size suggested.
    input_factor: f64,
    cache_read: f64,
    cache_write: f64,
    /// For each record.
    output: f64,
    reasoning: f64,
    /// Two standard errors of the output, as a share of it.
    output_error: f64,
}

impl Tokens {
    pub fn dollars(self, member: &Member) -> f64 {
        let Some(price) = &member.price else { return 0.0 };
        let whole = |tokens: f64| tokens.round() as u64;
        let mut usage = Usage::new(whole(self.input), self.output as u64);
        (usage.cache_read, usage.cache_write) = (whole(self.cache_read), whole(self.cache_write));
        // Output is dear and often short, so its fraction counts.
        let less = price.cost(&usage).dollars();
        usage.output += 1;
        less + (price.cost(&usage).dollars() - less) * self.output.fract()
    }

    fn times(self, for_input: f64, for_output: f64) -> Self {
        Self {
            input: self.input * for_input,
            cache_read: self.cache_read * for_input,
            cache_write: self.cache_write * for_input,
            output: self.output * for_output,
            reasoning: self.reasoning * for_output,
        }
    }
}

impl Measured {
    pub fn of(tx: &RunTx<'_>, kind: &str, member: &Member, ask: &Ask) -> Result<Option<Self>> {
        let calls =
            tx.like_calls::<Request>((kind, member.name(), member.sampling.reasoning_effort.as_deref()))?;
        let tasks = Vec::from_iter(calls.chunk_by(|one, other| one.0 == other.0));
        if tasks.len() < LEAST_MEASURED {
            return Ok(None);
        }
        type Task<'a> = &'a [(crate::graph::TaskId, Request, Usage)];
        let used = |task: Task<'_>, part: fn(&Usage) -> u64| {
            task.iter().map(|call| part(&call.2)).sum::<u64>() as f64
        };
        let mean = |tasks: &[Task<'_>], of: &dyn Fn(Task<'_>) -> f64| {
            tasks.iter().map(|task| of(task)).sum::<f64>() / tasks.len() as f64
        };
        let size = |task: Task<'_>| records(&task[0].1, ask.is_checked_in_parts);
        let output = mean(&tasks, &|task| used(task, |usage| usage.output)) / mean(&tasks, &size);
        let variance = mean(&tasks, &|task| (used(task, |usage| usage.output) / size(task) - output).powi(2));
        // The first calls find the cache empty, and a sample has many of those. A whole run has few.
        let warm =
            Vec::from_iter(tasks.iter().copied().filter(|task| used(task, |usage| usage.cache_read) > 0.0));
        let warm = if warm.is_empty() { &tasks } else { &warm };
        Ok(Some(Self {
            tasks: tasks.len(),
            calls: calls.len() as f64 / tasks.len() as f64,
            input_factor: mean(&tasks, &|task| used(task, |usage| usage.input))
                / mean(&tasks, &|task| input_tokens(&task[0].1, member)).max(1.0),
            cache_read: mean(warm, &|task| used(task, |usage| usage.cache_read)),
            cache_write: mean(warm, &|task| used(task, |usage| usage.cache_write)),
            output,
            reasoning: mean(&tasks, &|task| used(task, |usage| usage.reasoning)) / mean(&tasks, &size),
            output_error: (2.0 * (variance / (tasks.len() - 1) as f64).sqrt() / output.max(1.0)).min(1.0),
        }))
    }

    pub fn forecast(&self, ask: &Ask, member: &Member) -> Forecast {
        let request = ask.request(&member.sampling);
        let records = records(&request, ask.is_checked_in_parts);
        let likely = Tokens {
            input: self.input_factor * input_tokens(&request, member),
            cache_read: self.cache_read,
            cache_write: self.cache_write,
            output: self.output * records,
            reasoning: self.reasoning * records,
        };
        Forecast {
            calls: self.calls,
            low: likely.times(1.0 - INPUT_ERROR, 1.0 - self.output_error),
            likely,
            high: likely.times(1.0 + INPUT_ERROR, 1.0 + self.output_error),
        }
    }
}

pub(super) fn guess(ask: &Ask, member: &Member) -> Forecast {
    let request = ask.request(&member.sampling);
    let answer = ask.schema.as_ref().map_or(TEXT_TOKENS, |schema| {
        VALUE_TOKENS * schema.json().to_string().matches("\"type\"").count() as u64
    });
    let answer = answer as f64 * records(&request, ask.is_checked_in_parts);
    let reasoning = match member.sampling.reasoning_effort.as_deref() {
        Some("none") => 0.0,
        None if !member.profile().reasons => 0.0,
        Some("minimal" | "low") => 100.0,
        Some("medium") | None => 400.0,
        Some(_) => 1500.0,
    };
    let shared = ask.shared_bytes.filter(|_| request.shares_enough_to_cache());
    let cached = shared.map_or(0, |shared| tokens::estimate(shared + ask.text_bytes() - ask.prompt.len()));
    let input = input_tokens(&request, member);
    let likely =
        Tokens { input, cache_read: cached as f64, cache_write: 0.0, output: answer + reasoning, reasoning };
    let most = member.sampling.max_tokens.map_or(f64::MAX, f64::from);
    let capped = |tokens: Tokens| tokens.times(1.0, (most / tokens.output.max(1.0)).min(1.0));
    let low = Tokens { output: answer, reasoning: 0.0, ..likely }.times(0.75, 0.5);
    let high = Tokens { cache_read: 0.0, ..likely }.times(1.5, 3.0);
    Forecast { calls: 1.0, low: capped(low), likely: capped(likely), high: capped(high) }
}

/// What the request's size suggests.
fn input_tokens(request: &Request, member: &Member) -> f64 {
    let schema = request.schema.as_ref().map_or(0, |schema| schema.to_string().len());
    (tokens::estimate(request.text_bytes() + schema) + member.profile().picture_tokens(&request.pictures))
        as f64
}

/// The schema for several records has a property for each.
fn records(request: &Request, has_several: bool) -> f64 {
    let properties = request.schema.as_ref().and_then(|schema| schema["properties"].as_object());
    properties.filter(|_| has_several).map_or(1, |all| all.len().max(1)) as f64
}
