//! Reads the tool calls out of an answer, and keeps what its provider will want back with their results.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::catalog::Api;
use super::endpoint::Endpoint;
use super::reply::{is_too_deep, items};
use crate::model::tool::Opaque;
use crate::model::{Message, Request, ToolCall, ToolUse};

/// The fields of a chat message in which servers keep reasoning. Some reject their other fields as input.
const REASONING_FIELDS: [&str; 4] = ["extra_content", "reasoning_details", "reasoning_content", "thinking"];

pub(super) fn read(
    endpoint: &Endpoint,
    request: &Request,
    body: &Value,
) -> (Vec<ToolCall>, Option<Box<Opaque>>) {
    let mut turn = match endpoint.api {
        Api::ChatCompletions => chat_turn(&body["choices"][0]["message"]),
        Api::Ollama => chat_turn(&body["message"]),
        Api::Responses => body["output"].clone(),
        Api::Anthropic => body["content"].clone(),
        Api::Gemini => body["candidates"][0]["content"]["parts"].clone(),
    };
    let earlier = request.messages.iter().flat_map(Message::tool_calls);
    let mut taken: HashSet<String> = earlier.map(|call| call.id.clone()).collect();
    let mut calls = Vec::new();
    for slot in slots(endpoint.api, &mut turn) {
        let id = unique_id(slot[id_field(endpoint.api)].as_str(), &mut taken);
        let Some(function) = function(endpoint.api, slot) else { continue };
        let arguments = parse(function.shift_remove(arguments_field(endpoint.api)).unwrap_or_default());
        let name = function.get("name").and_then(Value::as_str).unwrap_or_default();
        calls.push(ToolCall::new(id, name, arguments));
    }
    let opaque = (!calls.is_empty()).then(|| Box::new(Opaque { origin: origin(endpoint), turn }));
    (calls, opaque)
}

/// The turn as it was written if this model wrote it, and otherwise null.
pub(super) fn own_turn<'a>(endpoint: &Endpoint, used: &'a ToolUse) -> &'a Value {
    let own = used.opaque.as_ref().filter(|opaque| opaque.origin == origin(endpoint));
    own.map_or(&Value::Null, |opaque| &opaque.turn)
}

/// Whether a block of Anthropic's holds reasoning.
pub(super) fn is_thought(block: &Value) -> bool {
    matches!(block["type"].as_str(), Some("thinking" | "redacted_thinking"))
}

fn origin(endpoint: &Endpoint) -> String {
    format!("{} {}", endpoint.name(), endpoint.url.path())
}

fn chat_turn(message: &Value) -> Value {
    let call = |call: &Value| {
        let mut kept = json!({ "id": call["id"], "type": "function" });
        kept["function"] =
            json!({ "name": call["function"]["name"], "arguments": call["function"]["arguments"] });
        with_reasoning(kept, call)
    };
    let calls: Value = items(&message["tool_calls"]).map(call).collect();
    with_reasoning(
        json!({ "role": "assistant", "content": message["content"], "tool_calls": calls }),
        message,
    )
}

pub(super) fn with_reasoning(mut kept: Value, original: &Value) -> Value {
    for field in REASONING_FIELDS.into_iter().filter(|field| !original[field].is_null()) {
        kept[field] = original[field].clone();
    }
    kept
}

/// The objects in a turn that stand for calls, in order.
fn slots(api: Api, turn: &mut Value) -> Vec<&mut Value> {
    let list = if turn.is_object() { turn.get_mut("tool_calls") } else { Some(turn) };
    let parts = list.and_then(Value::as_array_mut).into_iter().flatten();
    let slots = parts.filter_map(|part| match api {
        Api::ChatCompletions | Api::Ollama => Some(part),
        Api::Responses => (part["type"] == "function_call").then_some(part),
        Api::Anthropic => (part["type"] == "tool_use").then_some(part),
        Api::Gemini => part.get_mut("functionCall"),
    });
    slots.filter(|slot| slot.is_object()).collect()
}

/// The part of a slot that holds the name and the arguments.
fn function(api: Api, slot: &mut Value) -> Option<&mut Map<String, Value>> {
    match api {
        Api::ChatCompletions | Api::Ollama => slot.get_mut("function")?.as_object_mut(),
        _ => slot.as_object_mut(),
    }
}

fn id_field(api: Api) -> &'static str {
    if api == Api::Responses { "call_id" } else { "id" }
}

fn arguments_field(api: Api) -> &'static str {
    match api {
        Api::Anthropic => "input",
        Api::Gemini => "args",
        _ => "arguments",
    }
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

fn unique_id(given: Option<&str>, taken: &mut HashSet<String>) -> String {
    // Nine letters and digits, the only form that Mistral takes.
    let made = (taken.len()..).map(|number| format!("call{number:05}"));
    let mut candidates = given.filter(|id| !id.is_empty()).map(str::to_owned).into_iter().chain(made);
    candidates.find(|id| taken.insert(id.clone())).unwrap_or_default()
}
