//! What a run would take, in words and as JSON.

use std::fmt;

use serde::{Serialize, Serializer};
use serde_json::json;

use crate::engine::{Estimate, PACKED_RECORDS};
use crate::graph::{Counts, Money};
use crate::model::table;
use crate::pattern::{Pattern, Survey};
use crate::text::{clip, counted, grouped, span};

/// Of the start that all prompts share, and of the rest.
const PROMPT_BYTES_SHOWN: usize = 2000;

pub(crate) struct DryRun {
    pub(super) pattern: Pattern,
    pub(super) model: String,
    pub(super) tasks: Counts,
    pub estimate: Estimate,
    pub(super) survey: Survey,
}

impl DryRun {
    /// The calls, the answers that are reused, and the tokens in and out.
    pub fn counts(&self) -> [u64; 4] {
        let Estimate { calls, reused, input_tokens, output_tokens, .. } = self.estimate;
        [calls, reused, input_tokens, output_tokens].map(|count| count.round() as u64)
    }

    fn first_prompt(&self) -> Option<&str> {
        self.estimate.first.as_ref().map(|ask| ask.prompt.as_str())
    }

    /// Long instructions are cut in the middle, so that the record shows.
    fn shown_prompt(&self) -> Option<String> {
        let ask = self.estimate.first.as_ref()?;
        let (shared, own) =
            ask.prompt.split_at(ask.prompt.floor_char_boundary(ask.shared_bytes.unwrap_or(0)));
        let own = clip(own, (2 * PROMPT_BYTES_SHOWN).saturating_sub(shared.len()).max(PROMPT_BYTES_SHOWN));
        if shared.len() <= PROMPT_BYTES_SHOWN {
            return Some(format!("{shared}{own}"));
        }
        let [head, tail] = [PROMPT_BYTES_SHOWN / 2, shared.len() - PROMPT_BYTES_SHOWN / 2]
            .map(|at| shared.floor_char_boundary(at));
        let gap = counted((tail - head) as u64, "byte");
        Some(format!("{}\n[{gap} not shown]\n{}{own}", &shared[..head], &shared[tail..]))
    }

    /// What the job would cost with each option that could save money, by its name in JSON and as it is typed.
    fn alternatives(&self) -> Vec<(&'static str, String, Money)> {
        let Self { estimate, survey, .. } = self;
        let deduped = survey.share_of_repeats().and_then(|share| estimate.cost_without(share));
        let repeats = counted(survey.repeats.unwrap_or(0), "repeat");
        let all = [
            ("batch_api", "--batch-api".into(), estimate.cost_with_batch_api()),
            ("batch_size", format!("--batch-size {PACKED_RECORDS}"), estimate.cost_if_packed()),
            ("dedupe", format!("--dedupe ({repeats})"), deduped),
        ];
        let is_paid = estimate.cost().is_some_and(|cost| cost > Money::default());
        all.into_iter()
            .filter_map(|(key, typed, cost)| Some((key, typed, cost.filter(|_| is_paid)?)))
            .collect()
    }
}

impl Serialize for DryRun {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let [calls, reused, input, output] = self.counts();
        let usage = json!({
            "calls": calls, "reused": reused, "input_tokens": input, "output_tokens": output,
            "cost_usd": self.estimate.cost().map(Money::dollars),
            "cost_range_usd": self.estimate.range().map(|(low, high)| [low.dollars(), high.dollars()]),
            "cached_tokens": self.estimate.cached_tokens.round() as u64,
            "reasoning_tokens": self.estimate.reasoning_tokens.round() as u64,
            "measured_tasks": self.estimate.measured_tasks,
        });
        let alternatives =
            self.alternatives().into_iter().map(|(key, _, cost)| (key.into(), json!(cost.dollars())));
        let dry_run = json!({
            "dry_run": true, "tasks": self.tasks, "estimate": usage, "first_prompt": self.first_prompt(),
            "lacking": self.survey.lacking, "cost_usd_with": serde_json::Map::from_iter(alternatives),
        });
        dry_run.serialize(serializer)
    }
}

impl fmt::Display for DryRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { pattern, model, tasks, estimate, survey } = self;
        let [calls, reused, input, output] = self.counts();
        let (to_do, outline) = (counted(tasks.unsettled(), "task"), pattern.outline());
        let mut lines = vec![if outline.is_empty() {
            format!("{to_do} to do on {model}")
        } else {
            format!("{to_do} to do")
        }];
        lines.extend(outline.iter().map(|task| format!("  {task}")));
        lines.extend(self.shown_prompt().map(|prompt| format!("\nThe first prompt:\n{prompt}\n")));
        let lacking = survey.lacking.iter();
        lines.extend(lacking.map(|(name, count)| {
            format!("{{{{{name}}}}} is blank or missing in {}.", counted(*count, "record"))
        }));
        lines.extend(
            (reused > 0)
                .then(|| format!("About {} can be reused from earlier runs.", counted(reused, "answer"))),
        );
        let [input, output] = [input, output].map(grouped);
        lines.push(format!("Estimate: {}, {input} tokens in and {output} out.", counted(calls, "call")));
        for (tokens, what) in
            [(estimate.cached_tokens, "in are cached"), (estimate.reasoning_tokens, "out are reasoning")]
        {
            lines.extend(
                (tokens >= 1.0).then(|| format!("Of those, {} {what}.", grouped(tokens.round() as u64))),
            );
        }
        let basis = match estimate.measured_tasks {
            0 if pattern.rows().is_some() => {
                "The length of replies is a guess until a --sample 50 has measured it".into()
            }
            0 => "The length of replies is a guess".into(),
            tasks => format!("That rests on what {} used", counted(tasks as u64, "earlier task")),
        };
        lines.push(match estimate.cost().zip(estimate.range()) {
            Some((cost, (low, high))) => {
                let range = if low == high { String::new() } else { format!(" Expect {low} to {high}.") };
                format!("Estimated cost: {cost}.{range} {basis}; --budget sets a hard cap.")
            }
            None => "Estimated cost: unknown. Give the model's price with --price IN,OUT.".into(),
        });
        lines.extend(estimate.uses_listed_price.then(|| format!("Prices are as of {}.", table::as_of())));
        if estimate.first.as_ref().is_some_and(|ask| !ask.tools.is_empty()) {
            lines.push("That is each task's first call. Each round of tool calls adds a longer one.".into());
        }
        let local_time = estimate.local_time();
        lines.extend(
            (!local_time.is_zero()).then(|| format!("Estimated time on this machine: {}.", span(local_time))),
        );
        lines.extend(pattern.estimate_caveat(tasks.total, estimate).map(String::from));
        lines.extend(
            self.alternatives().into_iter().map(|(_, typed, cost)| format!("With {typed}: about {cost}.")),
        );
        f.write_str(&lines.join("\n"))
    }
}
