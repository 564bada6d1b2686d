//! The jobs that tests share, and a model that does them. Text carries numbered marks, such as `item-3.`,
//! so that a test can tell which task a call is for and which results it was shown.

use std::collections::BTreeSet;
use std::sync::Mutex;

use serde_json::{Value, json};

use crate::latch::Latch;
use crate::stand_in::{Answer, Call};

pub const REQUEST: &str = "Compare the designs";
pub const REDUCE: &str = "Sum it all up";
pub const MERGED: &str = "The merged answer.";

/// A model in each wire format, what its base URL ends with, and the path that it calls. `modern` is to be
/// configured as a provider with the Responses API.
pub const FORMATS: [(&str, &str, &str); 5] = [
    ("openai:m", "/v1", "/v1/chat/completions"),
    ("modern:m", "/v1", "/v1/responses"),
    ("anthropic:m", "", "/v1/messages"),
    ("gemini:m", "", "/v1beta/models/m:generateContent"),
    ("ollama:m", "", "/api/chat"),
];

/// The numbers of all marks of this kind, in order.
pub fn marks(text: &str, kind: &str) -> Vec<usize> {
    let mark = format!("{kind}-");
    text.split(&mark).skip(1).filter_map(|rest| rest.split_once('.')?.0.parse().ok()).collect()
}

/// The row or subtask that a call is for. A split and a merge have none.
pub fn item(call: &Call) -> Option<usize> {
    marks(&call.prompt, "item").first().copied().filter(|_| !is_merge(call))
}

pub fn items(calls: &[Call]) -> Vec<usize> {
    calls.iter().filter_map(item).collect()
}

pub fn is_split(call: &Call) -> bool {
    call.schema.as_ref().is_some_and(|schema| schema["properties"]["tasks"].is_object())
}

pub fn is_merge(call: &Call) -> bool {
    call.prompt.contains(REDUCE) || (call.prompt.contains(REQUEST) && call.prompt.contains("<result of="))
}

/// Answers `item-N.` with `result-N.`, and anything else with [`MERGED`].
pub fn diligent(call: &Call) -> Answer {
    Answer::text(item(call).map_or(MERGED.into(), |n| format!("result-{n}.")))
}

/// What [`diligent`] makes of the first rows.
pub fn results(count: usize) -> Vec<String> {
    (0..count).map(|n| format!("result-{n}.")).collect()
}

/// An error that is one task's own, so that it is not retried.
pub fn refusal() -> Answer {
    Answer::error(400, "flagged by the content filter").code("content_filter")
}

/// Refuses each of these items the first time that it is asked for.
pub fn refusing_once(refused: &[usize]) -> impl Fn(&Call) -> Answer + use<> {
    let refused = Mutex::new(BTreeSet::from_iter(refused.iter().copied()));
    move |call| match item(call) {
        Some(n) if refused.lock().unwrap().remove(&n) => refusal(),
        _ => diligent(call),
    }
}

/// A split whose task `tN` has the brief `item-N.` and the needs at position N.
pub fn plan(needs: &[&[usize]]) -> Value {
    let task = |(n, needs): (usize, &&[usize])| {
        let needs: Vec<_> = needs.iter().map(|need| format!("t{need}")).collect();
        json!({"id": format!("t{n}"), "role": "general", "prompt": format!("Do item-{n}."), "needs": needs})
    };
    json!({"tasks": Vec::from_iter(needs.iter().enumerate().map(task))})
}

/// Answers a split with `plan`, and leaves the other calls to `work`.
pub fn splitting<W: Fn(&Call) -> Answer>(plan: Value, work: W) -> impl Fn(&Call) -> Answer + use<W> {
    move |call| if is_split(call) { Answer::json(plan.clone()) } else { work(call) }
}

/// [`diligent`], but only once `release` has opened.
pub fn held_until(release: &Latch) -> impl Fn(&Call) -> Answer + use<> {
    let release = release.clone();
    move |call| {
        release.wait();
        diligent(call)
    }
}

/// Leaves calls of up to `tokens` tokens to `work`, and refuses longer ones, saying by how much if `tells`.
pub fn with_window<W: Fn(&Call) -> Answer>(
    tokens: usize,
    tells: bool,
    work: W,
) -> impl Fn(&Call) -> Answer + use<W> {
    move |call| {
        let used = call.prompt.len().div_ceil(4);
        let figures = format!(
            "This model's maximum context length is {tokens} tokens. However, your messages resulted in {used} tokens."
        );
        match used > tokens {
            true => {
                Answer::error(400, if tells { &figures } else { "Too long." }).code("context_length_exceeded")
            }
            false => work(call),
        }
    }
}
