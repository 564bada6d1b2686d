//! Reads the tool calls out of an answer, and keeps what its provider will want back with their results.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::catalog::Api;
use super::endpoint::Endpoint;
use super::reply::items;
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
        // It may write an empty text, but refuses to be sent one.
        Api::Anthropic => items(&body["content"]).filter(|block| block["text"] != "").cloned().collect(),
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

/// The turn in the endpoint's format: as it was written, if this model wrote it.
pub(super) fn replay(endpoint: &Endpoint, used: &ToolUse) -> Value {
    let api = endpoint.api;
    let own = used.opaque.as_ref().filter(|opaque| opaque.origin == origin(endpoint));
    let mut turn = own.map_or_else(|| outline(api, used), |opaque| opaque.turn.clone());
    for (slot, call) in slots(api, &mut turn).into_iter().zip(&used.calls) {
        // Gemini's ids are optional, and some of its servers refuse them.
        if api != Api::Gemini || slot.get("id").is_some() {
            slot[id_field(api)] = call.id.as_str().into();
        }
        // Servers parse past arguments, so broken ones would fail every later turn.
        let mut arguments = if call.arguments.is_object() { call.arguments.clone() } else { json!({}) };
        if matches!(api, Api::ChatCompletions | Api::Responses) {
            arguments = arguments.to_string().into();
        }
        if let Some(function) = function(api, slot) {
            function.insert(arguments_field(api).to_owned(), arguments);
        }
    }
    turn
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

fn with_reasoning(mut kept: Value, original: &Value) -> Value {
    for field in REASONING_FIELDS.into_iter().filter(|field| !original[field].is_null()) {
        kept[field] = original[field].clone();
    }
    kept
}

/// Another model's turn, with a slot for each call.
fn outline(api: Api, used: &ToolUse) -> Value {
    let text = &used.text;
    let calls = used.calls.iter().map(|ToolCall { name, .. }| match api {
        Api::ChatCompletions | Api::Ollama => json!({ "type": "function", "function": { "name": name } }),
        Api::Responses => json!({ "type": "function_call", "name": name }),
        Api::Anthropic => json!({ "type": "tool_use", "name": name }),
        // Google's stand-in signature for a call that Gemini did not make.
        Api::Gemini => json!({ "functionCall": { "name": name }, "thoughtSignature": "skip_thought_signature_validator" }),
    });
    let said = match api {
        Api::ChatCompletions | Api::Ollama => {
            return json!({ "role": "assistant", "content": text, "tool_calls": calls.collect::<Value>() });
        }
        Api::Responses => json!({ "role": "assistant", "content": text }),
        Api::Anthropic => json!({ "type": "text", "text": text }),
        Api::Gemini => json!({ "text": text }),
    };
    (!text.trim().is_empty()).then_some(said).into_iter().chain(calls).collect()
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
        Value::String(text) => serde_json::from_str(&text).unwrap_or(Value::String(text)),
        other => other,
    }
}

fn unique_id(given: Option<&str>, taken: &mut HashSet<String>) -> String {
    // Nine letters and digits, the only form that Mistral takes.
    let made = (taken.len()..).map(|number| format!("call{number:05}"));
    let mut candidates = given.filter(|id| !id.is_empty()).map(str::to_owned).into_iter().chain(made);
    candidates.find(|id| taken.insert(id.clone())).unwrap_or_default()
}
