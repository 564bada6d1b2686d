//! Writes chat messages where genai cannot: for Ollama, and for two vendors' additions to chat completions.

use serde_json::{Value, json};

use super::{Draft, cache, past_arguments, result_text};
use crate::model::provider::calls;
use crate::model::provider::catalog::Api;
use crate::model::provider::endpoint::Endpoint;
use crate::model::provider::reply::items;
use crate::model::{Message, ToolUse};

/// The messages, if they need OpenRouter's `cache_control` or Google's `extra_content`. genai drops both.
pub(super) fn beyond_genai(draft: &Draft<'_>) -> Option<Vec<Value>> {
    let Draft { endpoint, request, .. } = *draft;
    if endpoint.provider == "openrouter" && endpoint.model.contains("anthropic/") && request.may_write_cache()
    {
        let mut messages = messages(draft);
        let (system, turns) = messages.split_at_mut(usize::from(draft.system.is_some()));
        cache::mark_written(request, system.first_mut(), turns);
        return Some(messages);
    }
    let is_signed = |message: &Message| {
        let Message::ToolUse(used) = message else { return false };
        let turn = calls::own_turn(endpoint, used);
        items(&turn["tool_calls"]).chain([turn]).any(|part| !part["extra_content"].is_null())
    };
    request.messages.iter().any(is_signed).then(|| messages(draft))
}

pub(super) fn messages(draft: &Draft<'_>) -> Vec<Value> {
    let system = draft.system.as_ref().map(|text| json!({ "role": "system", "content": text }));
    let turns = draft.request.messages.iter().map(|message| match message {
        Message::User(text) => json!({ "role": "user", "content": text }),
        Message::Assistant(text) => json!({ "role": "assistant", "content": text }),
        Message::ToolUse(used) => tool_use(draft.endpoint, used),
        Message::ToolResult(result) => {
            let mut turn =
                json!({ "role": "tool", "tool_call_id": result.id, "content": result_text(result) });
            if draft.endpoint.api == Api::Ollama {
                turn["tool_name"] = result.name.as_str().into();
            }
            turn
        }
    });
    system.into_iter().chain(turns).collect()
}

fn tool_use(endpoint: &Endpoint, used: &ToolUse) -> Value {
    let own = calls::own_turn(endpoint, used);
    let written = used.calls.iter().enumerate().map(|(place, call)| {
        let mut arguments = past_arguments(call);
        if endpoint.api != Api::Ollama {
            arguments = arguments.to_string().into();
        }
        let function = json!({ "name": call.name, "arguments": arguments });
        let call = json!({ "id": call.id, "type": "function", "function": function });
        calls::with_reasoning(call, &own["tool_calls"][place])
    });
    let turn = json!({ "role": "assistant", "content": used.text, "tool_calls": written.collect::<Value>() });
    calls::with_reasoning(turn, own)
}
