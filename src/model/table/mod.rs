//! The dated table of models: what each takes, what it costs, its window and the day on which it is shut down.

#[cfg(test)]
mod tests;

use std::sync::LazyLock;
use std::time::SystemTime;

use serde::Deserialize;

use super::effort::Effort;
use super::tokens::PictureCost;

#[expect(clippy::expect_used, reason = "it is compiled in, and tests read it")]
static TABLE: LazyLock<Table> =
    LazyLock::new(|| toml::from_str(include_str!("models.toml")).expect("the table of models is valid"));

#[derive(Deserialize)]
struct Table {
    as_of: String,
    models: Vec<Row>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Row {
    /// The vendor's price list. A row without one holds wherever the model is served.
    list: Option<String>,
    names: Vec<String>,
    /// The first day on which the row holds.
    since: Option<String>,
    ends: Option<String>,
    /// Dollars a million tokens of input, output, cached input and cache writes. The last two default to the first.
    price: Option<Vec<f64>>,
    long: Option<LongInput>,
    window: Option<u64>,
    /// The levels of effort that it accepts, from the lowest.
    efforts: Option<Vec<Effort>>,
    reasoning: Option<Reasoning>,
    thinking: Option<Thinking>,
    /// The `thinking.type` that turns off a Claude's default thinking.
    thinking_off: Option<String>,
    temperature: Option<Temperature>,
    /// What chat completions calls its output limit.
    limit: Option<LimitField>,
    caching: Option<Caching>,
    tools: Option<Tools>,
    picture: Option<PictureCost>,
}

/// Above `tokens` of input, the whole call's input and output cost this many times as much.
#[derive(Debug, Clone, Copy, Deserialize)]
pub(super) struct LongInput {
    pub tokens: u64,
    pub input: f64,
    pub output: f64,
}

/// What a model takes. The default describes one that is not in the table.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Traits {
    /// Empty if any level may be sent.
    pub efforts: &'static [Effort],
    pub reasoning: Option<Reasoning>,
    pub thinking: Thinking,
    pub thinking_off: Option<&'static str>,
    pub temperature: Temperature,
    pub limit: LimitField,
    pub caching: Option<Caching>,
    pub tools: Tools,
    pub picture: PictureCost,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Reasoning {
    /// Only when it is given an effort.
    Optional,
    Default,
}

/// How Anthropic's and Google's APIs are told the effort.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Thinking {
    /// As a number of tokens.
    #[default]
    Budget,
    Level,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Temperature {
    #[default]
    Always,
    #[serde(rename = "unless reasoning")]
    UnlessReasoning,
    Never,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum LimitField {
    #[default]
    MaxTokens,
    MaxCompletionTokens,
}

/// How a prompt cache is told where to write. Writing costs more than plain input.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Caching {
    /// Anthropic's `cache_control`.
    Marks,
    /// OpenAI's `prompt_cache_breakpoint`.
    Breakpoints,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Tools {
    #[default]
    Plain,
    /// Chat completions refuses them.
    Responses,
    /// Each past turn of calls must carry a signature.
    Signed,
    /// Past thinking is accepted only after the very messages that came before it.
    Bound,
}

/// A model's price in the table today.
pub(super) struct Listed {
    pub price: &'static [f64],
    pub long: Option<LongInput>,
}

/// The day on which the table was last checked, as in `2026-12-29`.
pub(crate) fn as_of() -> &'static str {
    &TABLE.as_of
}

/// Today in UTC, in the table's form.
pub(crate) fn today() -> String {
    humantime::format_rfc3339(SystemTime::now()).to_string()[.."YYYY-MM-DD".len()].to_owned()
}

pub(super) fn traits(model: &str) -> Traits {
    let name = vendors_name(model);
    let rows = Vec::from_iter(rows(None, &name));
    fn first<T>(rows: &[&'static Row], fact: fn(&'static Row) -> Option<T>) -> Option<T> {
        rows.iter().copied().find_map(fact)
    }
    Traits {
        efforts: first(&rows, |row| row.efforts.as_deref()).unwrap_or_default(),
        reasoning: first(&rows, |row| row.reasoning),
        thinking: first(&rows, |row| row.thinking).unwrap_or_default(),
        thinking_off: first(&rows, |row| row.thinking_off.as_deref()),
        temperature: first(&rows, |row| row.temperature).unwrap_or_default(),
        limit: first(&rows, |row| row.limit).unwrap_or_default(),
        caching: first(&rows, |row| row.caching),
        tools: first(&rows, |row| row.tools).unwrap_or_default(),
        picture: first(&rows, |row| row.picture).unwrap_or_default(),
    }
}

pub(super) fn price(list: &str, model: &str, day: &str) -> Option<Listed> {
    let mut current =
        rows(Some(list), model).filter(|row| row.since.as_deref().is_none_or(|first| first <= day));
    current.find_map(|row| Some(Listed { price: row.price.as_deref()?, long: row.long }))
}

pub(super) fn window(list: &str, model: &str) -> Option<u64> {
    rows(Some(list), model).find_map(|row| row.window)
}

pub(super) fn shutdown_date(list: &str, model: &str) -> Option<&'static str> {
    rows(Some(list), model).find_map(|row| row.ends.as_deref())
}

/// A model's name without what a gateway or a cloud adds, as in `anthropic/claude-haiku-4.5` or
/// `us.anthropic.claude-haiku-4-5-20251001-v1:0`.
pub(super) fn vendors_name(model: &str) -> String {
    let name = model.rsplit('/').next().unwrap_or(model).to_lowercase();
    let name = ["anthropic.", "openai."]
        .iter()
        .find_map(|vendor| name.split_once(vendor))
        .map_or(&*name, |split| split.1);
    let name = name.split([':', '@']).next().unwrap_or(name);
    if name.starts_with("claude") { name.trim_end_matches("-v1").replace('.', "-") } else { name.to_owned() }
}

fn rows(list: Option<&str>, model: &str) -> impl Iterator<Item = &'static Row> {
    let names_it = move |row: &&Row| row.names.iter().any(|pattern| matches(pattern, model));
    TABLE.models.iter().filter(move |row| row.list.as_deref() == list).filter(names_it)
}

fn matches(pattern: &str, model: &str) -> bool {
    let is_date = |rest: &str| {
        rest.starts_with("-20")
            && rest.bytes().filter(u8::is_ascii_digit).count() == 8
            && rest.len() <= "-YYYY-MM-DD".len()
    };
    match pattern.strip_suffix('*') {
        Some(start) => model.starts_with(start),
        None => model.strip_prefix(pattern).is_some_and(|rest| rest.is_empty() || is_date(rest)),
    }
}
