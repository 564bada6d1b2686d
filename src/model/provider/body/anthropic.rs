//! Writes a request for Anthropic's Messages API.

use serde_json::{Value, json};

use super::cache::{self, text_block};
use super::{Draft, push_parts, set, thinking_tokens, version};
use crate::model::Message;
use crate::model::provider::calls;

const LEAST_THINKING_TOKENS: u32 = 1_024;

pub(super) fn body(draft: &Draft<'_>, is_streamed: bool) -> Value {
    let (request, model) = (draft.request, draft.endpoint.model.as_str());
    let limit = request.max_tokens.unwrap_or(default_limit(draft.effort()));
    let mut body = json!({ "model": model, "max_tokens": limit, "stream": is_streamed });
    let mut system = draft.system.as_deref().map(Value::from);
    let mut messages = messages(draft);
    cache::mark(request, system.as_mut(), &mut messages);

    let thinking = match draft.effort() {
        None => None,
        Some("none") => is_adaptive(model).then(|| json!({ "type": "disabled" })),
        Some(effort) if is_adaptive(model) => {
            body["output_config"]["effort"] = level(effort, model).into();
            Some(json!({ "type": "adaptive" }))
        }
        Some(effort) => budgeted(effort, limit).filter(|_| !began_without_thought(draft, &messages)),
    };
    // A model that thinks refuses a temperature.
    let is_thinking = thinking.as_ref().is_some_and(|thinking| thinking["type"] != "disabled");
    set(&mut body, &["temperature"], request.temperature.filter(|_| !is_thinking));
    set(&mut body, &["thinking"], thinking);
    let format = draft.format.map(|format| json!({ "type": "json_schema", "schema": format.schema }));
    set(&mut body, &["output_config", "format"], format);
    let tools = draft.tools(
        |tool| json!({ "name": tool.name, "description": tool.description, "input_schema": tool.parameters }),
    );
    set(&mut body, &["tools"], tools);
    set(&mut body, &["system"], system);
    body["messages"] = messages.into();
    body
}

fn messages(draft: &Draft<'_>) -> Vec<Value> {
    let mut turns = Vec::new();
    for message in &draft.request.messages {
        let (role, parts) = match message {
            Message::User(text) => ("user", text_block(text)),
            Message::Assistant(text) => ("assistant", text_block(text)),
            Message::ToolUse(used) => ("assistant", calls::replay(draft.endpoint, used)),
            Message::ToolResult(result) => (
                "user",
                json!({
                    "type": "tool_result", "tool_use_id": result.id,
                    "content": result.text, "is_error": result.is_error,
                }),
            ),
        };
        push_parts(&mut turns, role, parts);
    }
    turns.into_iter().map(|(role, content)| json!({ "role": role, "content": content })).collect()
}

/// A limit is required, and must leave room for the thinking that an effort stands for.
fn default_limit(effort: Option<&str>) -> u32 {
    match effort {
        Some("high" | "xhigh" | "max") => 32_000,
        Some("medium") => 16_000,
        _ => 8_192,
    }
}

/// Newer models take a level of effort, and older ones a number of tokens.
fn is_adaptive(model: &str) -> bool {
    model.contains("claude") && (version(model) >= (4, 6) || model.contains("mythos"))
}

fn level<'a>(effort: &'a str, model: &str) -> &'a str {
    match effort {
        "minimal" => "low",
        "xhigh" if version(model) == (4, 6) => "high",
        level => level,
    }
}

/// Thinking that leaves a quarter of the limit for the answer, if the least allowed does.
fn budgeted(effort: &str, limit: u32) -> Option<Value> {
    let tokens = thinking_tokens(effort).min(limit / 4 * 3);
    (tokens >= LEAST_THINKING_TOKENS).then(|| json!({ "type": "enabled", "budget_tokens": tokens }))
}

/// Thinking cannot be turned on part way through a run of tool calls, as raising the limit might do.
fn began_without_thought(draft: &Draft<'_>, messages: &[Value]) -> bool {
    let is_thought = |message: &Value| {
        matches!(message["content"][0]["type"].as_str(), Some("thinking" | "redacted_thinking"))
    };
    matches!(draft.request.messages.last(), Some(Message::ToolResult(_))) && !messages.iter().any(is_thought)
}
