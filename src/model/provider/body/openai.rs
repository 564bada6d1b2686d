//! Writes a request in OpenAI's two formats: chat completions and Responses.

use serde_json::{Value, json};

use super::{Draft, cache, result_text, set};
use crate::model::provider::calls;
use crate::model::provider::reply::items;
use crate::model::provider::schema::Format;
use crate::model::{Message, ToolSpec};

/// These refuse `max_tokens`, which is all that many other servers know.
const REASONING_FAMILIES: [&str; 5] = ["gpt-5", "gpt-6", "o1", "o3", "o4"];

pub(super) fn chat_completion(draft: &Draft<'_>, is_streamed: bool) -> Value {
    let (request, endpoint) = (draft.request, draft.endpoint);
    let mut system = draft.system.as_deref().map(Value::from);
    let mut turns: Vec<_> = request.messages.iter().map(|message| chat_message(draft, message)).collect();
    if endpoint.provider == "openrouter" && endpoint.model.contains("anthropic/") {
        cache::mark(request, system.as_mut(), &mut turns);
    }
    let mut body = common(draft, is_streamed);
    let system = system.map(|content| json!({ "role": "system", "content": content }));
    body["messages"] = system.into_iter().chain(turns).collect();
    let limit = if reasons(draft) { "max_completion_tokens" } else { "max_tokens" };
    set(&mut body, &[limit], request.max_tokens);
    set(&mut body, &["reasoning_effort"], draft.effort());
    set(&mut body, &["tools"], draft.tools(chat_tool));
    set(&mut body, &["stream_options", "include_usage"], is_streamed.then_some(true));
    let format = draft.format.map(|format| json!({ "type": "json_schema", "json_schema": schema(format) }));
    set(&mut body, &["response_format"], format);
    body
}

pub(super) fn response(draft: &Draft<'_>, is_streamed: bool) -> Value {
    let request = draft.request;
    let mut input = Vec::new();
    for message in &request.messages {
        match message {
            Message::ToolUse(used) => input.extend(items(&calls::replay(draft.endpoint, used)).cloned()),
            Message::ToolResult(result) => input.push(json!({
                "type": "function_call_output", "call_id": result.id, "output": result_text(result),
            })),
            plain => input.push(chat_message(draft, plain)),
        }
    }
    let mut body = common(draft, is_streamed);
    body["input"] = input.into();
    body["store"] = false.into();
    set(&mut body, &["instructions"], draft.system.as_deref());
    set(&mut body, &["max_output_tokens"], request.max_tokens);
    set(&mut body, &["reasoning", "effort"], draft.effort());
    // Tools are strict by default here, which would make every optional argument required.
    let tools = draft.tools(|tool| {
        json!({
            "type": "function", "name": tool.name, "description": tool.description,
            "parameters": tool.parameters, "strict": false,
        })
    });
    set(&mut body, &["tools"], tools);
    // Nothing is stored, so reasoning must travel with the conversation. Models without it refuse this.
    if !request.tools.is_empty() && (reasons(draft) || draft.effort().is_some()) {
        body["include"] = json!(["reasoning.encrypted_content"]);
    }
    if let Some(format) = draft.format {
        body["text"]["format"] = schema(format);
        body["text"]["format"]["type"] = "json_schema".into();
    }
    body
}

pub(super) fn chat_message(draft: &Draft<'_>, message: &Message) -> Value {
    match message {
        Message::User(text) => json!({ "role": "user", "content": text }),
        Message::Assistant(text) => json!({ "role": "assistant", "content": text }),
        Message::ToolUse(used) => calls::replay(draft.endpoint, used),
        Message::ToolResult(result) => {
            json!({ "role": "tool", "tool_call_id": result.id, "content": result_text(result) })
        }
    }
}

pub(super) fn chat_tool(tool: &ToolSpec) -> Value {
    json!({
        "type": "function",
        "function": { "name": tool.name, "description": tool.description, "parameters": tool.parameters },
    })
}

fn common(draft: &Draft<'_>, is_streamed: bool) -> Value {
    let mut body = json!({ "model": draft.endpoint.model, "stream": is_streamed });
    set(&mut body, &["temperature"], draft.request.temperature);
    set(&mut body, &["prompt_cache_key"], cache::key(draft));
    body
}

fn reasons(draft: &Draft<'_>) -> bool {
    REASONING_FAMILIES.iter().any(|family| draft.endpoint.model.starts_with(family))
}

fn schema(format: &Format) -> Value {
    json!({ "name": "answer", "strict": format.is_strict, "schema": format.schema })
}
