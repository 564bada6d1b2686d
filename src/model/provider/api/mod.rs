//! The wire formats. Each has a module with a pure `encode` for requests and `decode` for answers.

mod anthropic;
mod chat;
mod content;
mod gemini;
mod ollama;
mod responses;

use std::collections::HashSet;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

use super::draft::Draft;
use super::failure::Fault;
use crate::graph::{Money, Usage};
use crate::model::confidence::{self, Token};
use crate::model::tool::Opaque;
use crate::model::{Finish, Message, Reply, Request, ToolCall, ToolResult};

/// Below serde_json's own 128, so that a reply can still be read back from inside its step in the journal.
const MOST_NESTING: usize = 100;
/// What the schema is called, where an API wants a name for it.
const SCHEMA_NAME: &str = "answer";

/// A wire format.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Api {
    #[serde(rename = "openai")]
    ChatCompletions,
    #[serde(rename = "openai-responses")]
    Responses,
    #[serde(rename = "anthropic")]
    Anthropic,
    #[serde(rename = "gemini")]
    Gemini,
    #[serde(rename = "ollama")]
    Ollama,
}

/// What an answer holds.
pub(super) struct Decoded {
    text: String,
    finish: Finish,
    pub usage: Option<Usage>,
    /// In dollars, if the provider says.
    cost: Option<f64>,
    calls: Vec<Call>,
    /// With their log probabilities, if the server lists them.
    tokens: Vec<Token>,
    /// What the provider will want back with the calls' results, less their arguments.
    turn: Value,
}

/// A tool call as a server wrote it.
struct Call {
    id: Option<String>,
    name: Option<String>,
    arguments: Value,
}

impl Api {
    pub(super) fn encode(self, draft: &Draft<'_>) -> Result<Vec<u8>, Fault> {
        let json = match self {
            Self::ChatCompletions => serde_json::to_vec(&chat::encode(draft)),
            Self::Responses => serde_json::to_vec(&responses::encode(draft)),
            Self::Anthropic => serde_json::to_vec(&anthropic::encode(draft)),
            Self::Gemini => serde_json::to_vec(&gemini::encode(draft)),
            Self::Ollama => serde_json::to_vec(&ollama::encode(draft)),
        };
        json.map_err(|cause| Fault::Unsendable(cause.to_string()))
    }

    /// Reads the body of a 200, which may still be an error or no answer at all.
    pub(super) fn decode(self, body: &Value) -> Result<Decoded, Fault> {
        check_for_error(body)?;
        if is_too_deep(body) {
            return Err(Fault::Junk);
        }
        match self {
            Self::ChatCompletions => chat::decode(body),
            Self::Responses => responses::decode(body),
            Self::Anthropic => anthropic::decode(body),
            Self::Gemini => gemini::decode(body),
            Self::Ollama => ollama::decode(body),
        }
    }
}

impl Decoded {
    fn new(text: String, finish: Finish, usage: Option<Usage>) -> Self {
        Self { text, finish, usage, cost: None, calls: Vec::new(), tokens: Vec::new(), turn: Value::Null }
    }

    /// The reply to `request`. `keep` records where a turn that called tools came from.
    pub fn into_reply(self, request: &Request, keep: impl FnOnce(Value) -> Opaque) -> Reply {
        let mut reply = Reply::ended(self.text, self.finish, self.usage.map(Usage::bounded));
        // A cost of nothing is what servers say when someone else does the billing.
        reply.cost = self.cost.filter(|dollars| *dollars > 0.0).map(Money::reported);
        if let Some(schema) = request.schema.as_ref().filter(|_| request.is_rated) {
            reply.confidences = confidence::of(&self.tokens, schema);
        }
        // The arguments in a reply that was cut off may parse and still be short of what was meant.
        if self.finish == Finish::Complete && !self.calls.is_empty() {
            let earlier = request.messages.iter().flat_map(Message::tool_calls);
            let mut taken: HashSet<String> = earlier.map(|call| call.id.clone()).collect();
            let calls = self.calls.into_iter().map(|Call { id, name, arguments }| {
                ToolCall::new(unique_id(id, &mut taken), name.unwrap_or_default(), parse(arguments))
            });
            (reply.tool_calls, reply.opaque) = (calls.collect(), Some(Box::new(keep(self.turn))));
        }
        reply
    }
}

/// Fails if a body, or an event of a stream, holds an error.
pub(super) fn check_for_error(body: &Value) -> Result<(), Fault> {
    let is_set = |error: &&Value| error.is_object() || error.as_str().is_some_and(|text| !text.is_empty());
    let error = [&body["error"], &body["choices"][0]["error"]].into_iter().find(is_set);
    error.map_or(Ok(()), |error| Err(Fault::Embedded(error.clone())))
}

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn tokens(list: &Value) -> Vec<Token> {
    if list.is_null() { Vec::new() } else { Vec::deserialize(list).unwrap_or_default() }
}

/// The body as an API's type for an answer.
fn typed<'a, T: Deserialize<'a>>(body: &'a Value) -> Result<T, Fault> {
    T::deserialize(body).map_err(|_| no_answer(body))
}

/// For a field that careless servers fill with null or another type, which must not lose a paid reply.
fn lenient<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(field: D) -> Result<T, D::Error> {
    Ok(T::deserialize(field).unwrap_or_default())
}

/// Some servers put an error's fields at the top of the body.
fn no_answer(body: &Value) -> Fault {
    let is_error = body["message"].is_string() || !body["detail"].is_null();
    if is_error { Fault::Embedded(body.clone()) } else { Fault::Junk }
}

fn abandoned(reason: &str) -> Fault {
    Fault::Embedded(format!("the model stopped before its reply was whole ({reason})").into())
}

/// A copy of a list of objects, without the field at this JSON pointer's end in each.
fn without_arguments(list: &Value, parent: &str, field: &str) -> Value {
    let stripped = items(list).cloned().map(|mut item| {
        item.pointer_mut(parent).and_then(Value::as_object_mut).map(|call| call.shift_remove(field));
        item
    });
    stripped.collect()
}

/// Servers parse past arguments, so broken ones would fail every later turn.
fn past_arguments(call: &ToolCall) -> Value {
    if call.arguments.is_object() { call.arguments.clone() } else { json!({}) }
}

/// Only words can say in every format that a call failed.
fn result_text(result: &ToolResult) -> String {
    if result.is_error { format!("Error: {}", result.text) } else { result.text.clone() }
}

/// A blank text is refused.
fn unless_blank(text: &str) -> Option<&str> {
    (!text.trim().is_empty()).then_some(text)
}

fn is_too_deep(value: &Value) -> bool {
    fn depth(value: &Value) -> usize {
        let fields = value.as_object().into_iter().flat_map(|fields| fields.values());
        items(value).chain(fields).map(|inner| 1 + depth(inner)).max().unwrap_or(0)
    }
    depth(value) > MOST_NESTING
}

/// Arguments come as an object or as its text, whatever the format says, and not at all if there are none.
fn parse(arguments: Value) -> Value {
    match arguments {
        Value::Null => json!({}),
        Value::String(text) if text.trim().is_empty() => json!({}),
        Value::String(text) => serde_json::from_str(&text)
            .ok()
            .filter(|value| !is_too_deep(value))
            .unwrap_or(Value::String(text)),
        other => other,
    }
}

fn unique_id(given: Option<String>, taken: &mut HashSet<String>) -> String {
    // Nine letters and digits, the only form that Mistral takes.
    let made = (taken.len()..).map(|number| format!("call{number:05}"));
    let mut candidates = given.filter(|id| !id.is_empty()).into_iter().chain(made);
    candidates.find(|id| taken.insert(id.clone())).unwrap_or_default()
}
