//! Tools in the five formats: the ones that a request offers, and replies that call them.

use serde_json::{Value, json};

use super::format::Format;
use super::{Call, names};

/// One in a namespace is called `NAMESPACE/NAME`.
pub fn offered(body: &Value) -> Vec<String> {
    let tools = body["tools"][0]["functionDeclarations"].as_array().or(body["tools"].as_array());
    let name = |tool: &Value| tool.get("function").unwrap_or(tool)["name"].as_str().map(str::to_owned);
    let names = |tool: &Value| match (name(tool), tool["tools"].as_array()) {
        (Some(space), Some(within)) => {
            within.iter().filter_map(name).map(|name| format!("{space}/{name}")).collect()
        }
        (name, _) => Vec::from_iter(name),
    };
    tools.into_iter().flatten().flat_map(names).collect()
}

/// `name(arguments)`, if this part of a request is a past call.
pub fn call_text(part: &Value) -> Option<String> {
    let arguments = ["arguments", "input", "args"].iter().find_map(|field| part.get(field))?;
    Some(format!("{}({})", part["name"].as_str()?, as_text(arguments)))
}

pub fn as_text(arguments: &Value) -> String {
    arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned)
}

/// `signature-N` for call number N. Gemini's are base64, which this is once it has 16 characters.
pub fn signature(call: &Call) -> String {
    let digits = if names::gemini(&call.model).is_some() { 6 } else { 1 };
    format!("signature-{:0digits$}", call.number)
}

/// The reply carries its signature wherever its format has reasoning to be sent back.
pub fn reply(format: Format, call: &Call, calls: &[(String, Value)]) -> Value {
    let signature = signature(call);
    let parts = calls.iter().enumerate().map(|(place, (name, arguments))| {
        let (id, text) = (format!("tool-{}-{place}", call.number), as_text(arguments));
        match format {
            Format::ChatCompletions if names::gpt(&call.model).is_some() => {
                json!({ "id": id, "type": "function", "function": { "name": name, "arguments": text } })
            }
            Format::ChatCompletions => json!({
                "id": id, "type": "function", "function": { "name": name, "arguments": text },
                "extra_content": { "google": { "thought_signature": signature } },
            }),
            Format::Responses if takes_free_text(call, name) => {
                json!({ "type": "custom_tool_call", "call_id": id, "name": name, "input": text })
            }
            Format::Responses => match name.split_once('/') {
                Some((space, name)) => {
                    json!({ "type": "function_call", "call_id": id, "namespace": space, "name": name, "arguments": text })
                }
                None => json!({ "type": "function_call", "call_id": id, "name": name, "arguments": text }),
            },
            Format::Anthropic => json!({ "type": "tool_use", "id": id, "name": name, "input": arguments }),
            Format::Gemini => {
                json!({ "functionCall": { "name": name, "args": arguments }, "thoughtSignature": signature })
            }
            Format::Ollama => json!({ "function": { "name": name, "arguments": arguments } }),
        }
    });
    // The text is replaced below, and only sets the count of output tokens.
    let mut reply = format.reply(call, &json!(calls).to_string(), false);
    match format {
        Format::ChatCompletions => {
            let message =
                json!({ "role": "assistant", "content": null, "tool_calls": parts.collect::<Value>() });
            reply["choices"] = json!([{ "index": 0, "message": message, "finish_reason": "tool_calls" }]);
        }
        Format::Responses => {
            let id = format!("rs_{}", call.number);
            let thought =
                json!({ "type": "reasoning", "id": id, "summary": [], "encrypted_content": signature });
            reply["output"] = [thought].into_iter().chain(parts).collect();
        }
        Format::Anthropic => {
            let thought = json!({ "type": "thinking", "thinking": "Hm.", "signature": signature });
            reply["content"] = [thought].into_iter().chain(parts).collect();
            reply["stop_reason"] = "tool_use".into();
        }
        Format::Gemini => reply["candidates"][0]["content"]["parts"] = parts.collect(),
        Format::Ollama => {
            reply["message"] = json!({ "role": "assistant", "content": "", "thinking": signature });
            reply["message"]["tool_calls"] = parts.collect();
        }
    }
    reply
}

fn takes_free_text(call: &Call, name: &str) -> bool {
    call.body["tools"]
        .as_array()
        .into_iter()
        .flatten()
        .any(|tool| tool["name"] == name && tool["type"] == "custom")
}
