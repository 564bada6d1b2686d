//! Prompts, replies, and tools' arguments and results, in the GenAI conventions' JSON. Exported only if the user opts
//! in.

use opentelemetry_proto::tonic::common::v1::KeyValue;
use serde::Deserialize;
use serde_json::{Value, json};

use super::spans::attribute;
use crate::journal::{Detail, EventKind};
use crate::model::{Message, Reply, Request, ToolCall};
use crate::text::clip;

const TEXT_BYTES: usize = 16 * 1024;
/// Each call repeats the whole conversation, whose earlier turns are on earlier spans.
const LAST_MESSAGES: usize = 16;

pub(super) fn of(kind: EventKind, detail: &Detail) -> Vec<KeyValue> {
    let [input, output] = [&detail.input, &detail.output].map(|side| side.as_ref().unwrap_or(&Value::Null));
    let mut texts = Vec::new();
    if kind == EventKind::ToolCall {
        texts.extend(
            input.get("arguments").map(|value| ("gen_ai.tool.call.arguments", clipped(&value.to_string()))),
        );
        texts.extend(output["tool"]["text"].as_str().map(|text| ("gen_ai.tool.call.result", clipped(text))));
    }
    // An agent CLI has its prompt and its reply on a phase.
    if let Ok(Request { system, messages, .. }) = Request::deserialize(input) {
        texts.extend(system.map(|system| ("gen_ai.system_instructions", json!([text(&system)]).to_string())));
        let last = messages.iter().skip(messages.len().saturating_sub(LAST_MESSAGES));
        texts.push(("gen_ai.input.messages", Value::from_iter(last.map(message)).to_string()));
    }
    if let Ok(reply) = Reply::deserialize(&output["reply"]) {
        let (finish, mut reply) = (json!(reply.finish), message(&reply.into()));
        reply["finish_reason"] = finish_reason(finish.as_str().unwrap_or_default()).into();
        texts.push(("gen_ai.output.messages", json!([reply]).to_string()));
    }
    texts.into_iter().map(|(name, text)| attribute(name, text)).collect()
}

pub(super) fn clipped(text: &str) -> String {
    clip(text, TEXT_BYTES).into()
}

pub(super) fn finish_reason(finish: &str) -> &str {
    match finish {
        "complete" => "stop",
        "refused" => "content_filter",
        other => other,
    }
}

fn message(message: &Message) -> Value {
    if let Message::ToolResult(result) = message {
        let part = json!({"type": "tool_call_response", "id": result.id, "response": clipped(&result.text)});
        return json!({"role": "tool", "parts": [part]});
    }
    let role = if matches!(message, Message::User(_)) { "user" } else { "assistant" };
    let words = Some(message.text()).filter(|words| !words.is_empty()).map(text);
    let parts = Value::from_iter(words.into_iter().chain(message.tool_calls().iter().map(call)));
    json!({"role": role, "parts": parts})
}

fn text(words: &str) -> Value {
    json!({"type": "text", "content": clipped(words)})
}

fn call(ToolCall { id, name, arguments }: &ToolCall) -> Value {
    let written = arguments.to_string();
    let arguments = if written.len() > TEXT_BYTES { clipped(&written).into() } else { arguments.clone() };
    json!({"type": "tool_call", "id": id, "name": name, "arguments": arguments})
}
