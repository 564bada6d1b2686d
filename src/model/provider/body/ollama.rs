//! Writes a request for Ollama, which, left to itself, silently drops whatever does not fit a small window.

use serde_json::{Value, json};

use super::{Draft, chat, set};
use crate::model::ToolSpec;
use crate::model::provider::failure::Fault;

/// Room for a long document that a laptop can still hold.
pub(in crate::model) const DEFAULT_WINDOW: u64 = 16_384;

pub(in crate::model::provider) fn body(draft: &Draft<'_>, is_streamed: bool) -> Value {
    let request = draft.request;
    let mut body =
        json!({ "model": draft.endpoint.model, "stream": is_streamed, "truncate": false, "shift": false });
    body["messages"] = chat::messages(draft).into();
    // The same for every call, because a change makes Ollama load the model again.
    set(&mut body, &["options", "num_ctx"], draft.window);
    set(&mut body, &["options", "temperature"], request.temperature);
    set(&mut body, &["options", "num_predict"], request.max_tokens);
    set(&mut body, &["think"], draft.effort().map(think));
    set(&mut body, &["format"], draft.format.map(|format| format.schema.clone()));
    set(
        &mut body,
        &["tools"],
        (!request.tools.is_empty()).then(|| Value::from_iter(request.tools.iter().map(tool))),
    );
    body
}

/// Versions that predate `truncate` cut the prompt down to the window instead of failing.
pub(in crate::model::provider) fn check_uncut(answer: &Value, window: u64) -> Result<(), Fault> {
    let is_full = answer["prompt_eval_count"].as_u64().is_some_and(|read| read >= window);
    if is_full { Err(Fault::Truncated { window }) } else { Ok(()) }
}

fn tool(tool: &ToolSpec) -> Value {
    json!({
        "type": "function",
        "function": { "name": tool.name, "description": tool.description, "parameters": tool.parameters },
    })
}

fn think(effort: &str) -> Value {
    match effort {
        "none" => false.into(),
        "minimal" => "low".into(),
        "xhigh" => "max".into(),
        level => level.into(),
    }
}
