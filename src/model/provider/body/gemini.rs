//! Writes a request for Gemini's `generateContent`.

use serde_json::{Value, json};

use super::{Draft, push_parts, set, thinking_tokens, version};
use crate::model::provider::calls;
use crate::model::{Message, ToolResult};

const CONFIG: &str = "generationConfig";

pub(super) fn body(draft: &Draft<'_>) -> Value {
    let request = draft.request;
    let mut body = json!({ "contents": contents(draft) });
    set(
        &mut body,
        &["systemInstruction", "parts"],
        draft.system.as_ref().map(|text| json!([{ "text": text }])),
    );
    let tools = draft.tools(|tool| json!({ "name": tool.name, "description": tool.description, "parametersJsonSchema": tool.parameters }));
    set(&mut body, &["tools"], tools.map(|tools| json!([{ "functionDeclarations": tools }])));
    set(&mut body, &[CONFIG, "temperature"], request.temperature);
    set(&mut body, &[CONFIG, "maxOutputTokens"], request.max_tokens);
    set(
        &mut body,
        &[CONFIG, "thinkingConfig"],
        draft.effort().map(|effort| thinking(effort, &draft.endpoint.model)),
    );
    if let Some(format) = draft.format {
        body[CONFIG]["responseMimeType"] = "application/json".into();
        body[CONFIG]["responseJsonSchema"] = format.schema.clone();
    }
    body
}

fn contents(draft: &Draft<'_>) -> Value {
    let mut turns = Vec::new();
    for message in &draft.request.messages {
        let (role, parts) = match message {
            Message::User(text) => ("user", json!({ "text": text })),
            Message::Assistant(text) => ("model", json!({ "text": text })),
            Message::ToolUse(used) => ("model", calls::replay(draft.endpoint, used)),
            Message::ToolResult(result) => ("user", response(result, &turns)),
        };
        push_parts(&mut turns, role, parts);
    }
    turns.into_iter().map(|(role, parts)| json!({ "role": role, "parts": parts })).collect()
}

/// It has an id only if its call had one.
fn response(result: &ToolResult, turns: &[(&str, Vec<Value>)]) -> Value {
    let field = if result.is_error { "error" } else { "output" };
    let mut response = json!({ "name": result.name, "response": { field: result.text } });
    let mut parts = turns.iter().rev().flat_map(|(_, parts)| parts);
    if parts.any(|part| part["functionCall"]["id"] == result.id) {
        response["id"] = result.id.as_str().into();
    }
    json!({ "functionResponse": response })
}

/// Models take a level from version 3 on, and a number of tokens before it.
fn thinking(effort: &str, model: &str) -> Value {
    match effort {
        _ if effort == "none" || version(model) < (3, 0) => {
            json!({ "thinkingBudget": thinking_tokens(effort) })
        }
        "xhigh" | "max" => json!({ "thinkingLevel": "HIGH" }),
        level => json!({ "thinkingLevel": level.to_uppercase() }),
    }
}
