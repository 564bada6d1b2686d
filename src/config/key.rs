//! The names of all settings. The key `max_tokens` is the flag `--max-tokens` and the variable
//! `GANGER_MAX_TOKENS`; `supervisor.model` is `--supervisor-model` and `GANGER_SUPERVISOR_MODEL`.

use crate::error::{Error, closest};

/// The config tables that override the top-level settings for one model.
pub(super) const MODEL_TABLES: [&str; 3] = ["worker", "supervisor", "fallback"];

/// The settings that each of those tables may override.
pub(super) const MODEL_KEYS: [&str; 13] = [
    "model",
    "agent",
    "base_url",
    "key_env",
    "header",
    "temperature",
    "max_tokens",
    "reasoning_effort",
    "context_tokens",
    "price",
    "service_tier",
    "rpm",
    "tpm",
];
const LIMIT_KEYS: [&str; 13] = [
    "workers",
    "max_steps",
    "budget",
    "token_budget",
    "task_timeout",
    "retries",
    "patience",
    "max_tasks",
    "max_depth",
    "idle_timeout",
    "fresh",
    "batch_api",
    "signals",
];
const TOOL_KEYS: [&str; 6] = ["allow", "no_sandbox", "pass_env", "pool", "role_files", "prompts"];
const FLEET_KEYS: [&str; 4] = ["temporal", "task_queue", "storage", "git_remote"];
const COMMAND_KEYS: [&str; 6] = ["detach", "json", "quiet", "verbose", "dry_run", "yes"];

/// What a file that merely lies in the working folder may set: nothing that picks a model or an address,
/// or that loosens a budget.
pub(super) const UNTRUSTED_KEYS: [&str; 9] = [
    "workers",
    "temperature",
    "max_tokens",
    "reasoning_effort",
    "context_tokens",
    "rpm",
    "tpm",
    "task_timeout",
    "retries",
];

/// How long a setting lasts when its run is continued.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Lifetime {
    /// It affects the answers, so a resumed run keeps it unless a flag overrides it.
    Run,
    /// It is stored, but the current environment and config override the stored value.
    Limit,
    /// It applies to one command only, and is not carried over.
    Command,
}

pub(super) fn all() -> impl Iterator<Item = String> {
    let per_model = MODEL_TABLES.into_iter().flat_map(|table| MODEL_KEYS.map(|key| format!("{table}.{key}")));
    MODEL_KEYS
        .into_iter()
        .chain(LIMIT_KEYS)
        .chain(TOOL_KEYS)
        .chain(FLEET_KEYS)
        .chain(COMMAND_KEYS)
        .map(str::to_owned)
        .chain(per_model)
}

/// The key that `name` stands for, whether it is written with dots, dashes or underscores.
pub(crate) fn named(name: &str) -> Option<String> {
    all().find(|key| variable(key) == variable(&name.replace('-', "_")))
}

pub(super) fn unknown(name: &str) -> Error {
    let keys: Vec<_> = all().collect();
    let hint = closest(name, keys.iter().map(String::as_str))
        .map_or("a setting is named after its option, as in max_tokens".into(), |key| {
            format!("did you mean `{key}`?")
        });
    Error::usage(format!("there is no setting `{name}`")).with_hint(hint)
}

pub(super) fn variable(key: &str) -> String {
    format!("GANGER_{}", key.replace('.', "_").to_uppercase())
}

pub(super) fn lifetime(key: &str) -> Lifetime {
    if COMMAND_KEYS.contains(&key) {
        Lifetime::Command
    } else if LIMIT_KEYS.contains(&key) || key.starts_with("prices.") {
        Lifetime::Limit
    } else {
        Lifetime::Run
    }
}
