//! Detecting misspelt keys. A plan may have keys of its own, but a `need` that is silently ignored would let
//! subtasks run out of order.

use serde_json::{Map, Value};

use super::{Plan, Subtask};
use crate::error::{Error, Result};

/// Each key, with the other words that people use for it. These lists may not grow within a version of the
/// format, or a plan that was accepted would be refused.
type KnownKeys = &'static [(&'static str, &'static [&'static str])];

const OF_PLAN: KnownKeys = &[
    ("version", &[]),
    ("contracts", &[]),
    ("criteria", &["acceptance_criteria", "criterion"]),
    ("subtasks", &[]),
    ("review", &[]),
];
const OF_CONTRACT: KnownKeys = &[("signature", &["sig"])];
const OF_SUBTASK: KnownKeys = &[
    ("title", &[]),
    ("primary_contract", &["contract"]),
    ("estimated_complexity", &[]),
    ("provides", &["implements", "produces"]),
    ("uses", &["use", "consumes"]),
    ("needs", &["depends_on", "depends", "dependencies", "deps", "requires", "after", "blocked_by"]),
    ("covers", &["criteria"]),
    ("files", &["paths", "files_to_modify"]),
    ("spec", &["spec_file", "spec_path"]),
    ("verify", &["verify_command", "verification"]),
];

/// Contracts may have these too, which the workers and the plan's page are shown.
const REMARKS: [&str; 2] = ["kind", "description"];

/// The keys that ganger does not read, and that are not marked as the user's own.
pub(super) fn unknown_keys(others: &Map<String, Value>) -> impl Iterator<Item = &String> {
    others.keys().filter(|key| !key.starts_with("x_") && *key != "$schema")
}

/// A line for each of them.
pub(super) fn describe_unknown(plan: &Plan) -> Vec<String> {
    let of_plan =
        unknown_keys(&plan.other).map(|key| format!("the plan has `{key}`, which ganger does not read"));
    let contracts = plan.contracts.iter().map(|contract| ("contract", &contract.id, &contract.other));
    let criteria = plan.criteria.iter().map(|criterion| ("criterion", &criterion.id, &criterion.other));
    let of_parts = contracts.chain(criteria).flat_map(|(noun, id, other)| {
        let keys =
            unknown_keys(other).filter(move |key| noun != "contract" || !REMARKS.contains(&key.as_str()));
        keys.map(move |key| format!("{noun} {id} has `{key}`, which ganger does not read"))
    });
    let of_subtasks = plan.subtasks.iter().flat_map(|subtask @ Subtask { id, .. }| {
        subtask.notes().map(move |key| format!("subtask {id} has `{key}`, which is only shown to its worker"))
    });
    of_plan
        .chain(of_parts)
        .chain(of_subtasks)
        .map(|line| line + "; rename it, or start it with `x_`")
        .collect()
}

pub(super) fn refuse_misspelt(plan: &Value) -> Result<()> {
    refuse_in(plan, OF_PLAN)?;
    for (list, noun, keys) in [("contracts", "contract", OF_CONTRACT), ("subtasks", "subtask", OF_SUBTASK)] {
        for (index, item) in plan[list].as_array().into_iter().flatten().enumerate() {
            let name = item["id"].as_str().map_or_else(|| (index + 1).to_string(), str::to_owned);
            refuse_in(item, keys).map_err(|error| error.at(format!("{noun} {name}")))?;
        }
    }
    Ok(())
}

fn refuse_in(object: &Value, keys: KnownKeys) -> Result<()> {
    let written = object.as_object().into_iter().flat_map(|object| object.keys());
    for word in written.filter(|word| keys.iter().all(|(key, _)| key != word)) {
        let is_meant = |key: &str, others: &[&str]| {
            is_typo_of(word, key) || others.iter().any(|other| bare(other) == bare(word))
        };
        if let Some((key, _)) = keys.iter().find(|(key, others)| is_meant(key, others)) {
            return Err(Error::usage(format!("`{word}` is not a key that ganger reads")).with_hint(format!(
                "did you mean `{key}`? If it is a note of your own, name it `x_note` or the like"
            )));
        }
    }
    Ok(())
}

/// Whether they differ only in case, in punctuation and by one typo.
pub(super) fn is_typo_of(word: &str, known: &str) -> bool {
    let (word, known) = (bare(word), bare(known));
    word == known
        || known.len() >= 4
            && word.len().abs_diff(known.len()) <= 1
            && strsim::osa_distance(&word, &known) == 1
}

fn bare(word: &str) -> String {
    word.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
