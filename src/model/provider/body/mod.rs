//! Writes a request in a provider's format.

mod anthropic;
mod cache;
mod gemini;
pub(super) mod ollama;
mod openai;

use serde_json::Value;

use super::catalog::Api;
use super::endpoint::Endpoint;
use super::failure::Fault;
use super::schema::{Asking, Format};
use crate::model::{Request, ToolResult, ToolSpec};

const EFFORTS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];

/// All that goes into one request's body.
pub(super) struct Draft<'a> {
    endpoint: &'a Endpoint,
    request: &'a Request,
    /// The request's own, and then any instruction about the schema.
    system: Option<String>,
    format: Option<&'a Format>,
    window: Option<u64>,
}

impl<'a> Draft<'a> {
    pub fn new(
        endpoint: &'a Endpoint,
        request: &'a Request,
        asking: Option<&'a Asking>,
        window: Option<u64>,
    ) -> Self {
        let instruction = asking.and_then(|asking| asking.instruction.as_deref());
        let system = match (request.system.as_deref(), instruction) {
            (Some(system), Some(instruction)) => Some(format!("{system}\n\n{instruction}")),
            (system, instruction) => system.or(instruction).map(str::to_owned),
        };
        Self { endpoint, request, system, format: asking.and_then(|asking| asking.format.as_ref()), window }
    }

    pub fn body(&self, is_streamed: bool) -> Result<Value, Fault> {
        if let Some(word) = self.effort().filter(|word| !EFFORTS.contains(word)) {
            return Err(Fault::Unsendable(format!("there is no reasoning effort `{word}`")));
        }
        Ok(match self.endpoint.api {
            Api::ChatCompletions => openai::chat_completion(self, is_streamed),
            Api::Responses => openai::response(self, is_streamed),
            Api::Anthropic => anthropic::body(self, is_streamed),
            Api::Gemini => gemini::body(self),
            Api::Ollama => ollama::body(self, is_streamed),
        })
    }

    fn effort(&self) -> Option<&str> {
        self.request.reasoning_effort.as_deref()
    }

    /// The tools on offer, if there are any.
    fn tools(&self, write: impl Fn(&ToolSpec) -> Value) -> Option<Value> {
        (!self.request.tools.is_empty()).then(|| self.request.tools.iter().map(write).collect())
    }
}

/// Sets the field at a path of names, unless there is no value: some servers reject a null.
fn set(body: &mut Value, path: &[&str], value: Option<impl Into<Value>>) {
    if let Some(value) = value {
        *path.iter().fold(body, |parent, name| &mut parent[name]) = value.into();
    }
}

/// A result's text, for a format that has no other way to say that a call failed.
fn result_text(result: &ToolResult) -> String {
    if result.is_error { format!("Error: {}", result.text) } else { result.text.clone() }
}

/// Adds parts to the last turn if it has this role, since the results of one turn's calls must share a turn.
fn push_parts(turns: &mut Vec<(&'static str, Vec<Value>)>, role: &'static str, parts: Value) {
    let parts = match parts {
        Value::Array(parts) => parts,
        part => vec![part],
    };
    match turns.last_mut() {
        Some((last, earlier)) if *last == role => earlier.extend(parts),
        _ => turns.push((role, parts)),
    }
}

/// The first two numbers in a model's name, as in `claude-opus-4-6` or `gemini-2.5-pro`. A date is not one.
fn version(model: &str) -> (u8, u8) {
    let numbers = model.split(['-', '.', '@', ':']).filter(|word| word.len() <= 2);
    let mut numbers = numbers.filter_map(|word| word.parse().ok());
    (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0))
}

/// The tokens of thought that an effort stands for, on a model that takes a number.
fn thinking_tokens(effort: &str) -> u32 {
    match effort {
        "none" => 0,
        "minimal" | "low" => 1_024,
        "medium" => 8_000,
        _ => 24_000,
    }
}
