//! The five wire formats: where each keeps the parts of a request, and how it words replies and errors.

use serde_json::{Value, json};

use super::{Call, tools};

/// When every reply claims to have been made.
const CREATED: u64 = 1_790_000_000;

#[derive(Debug, Clone, Copy)]
pub enum Format {
    ChatCompletions,
    Responses,
    Anthropic,
    Gemini,
    Ollama,
}

impl Format {
    pub fn at(path: &str) -> Option<Self> {
        match path {
            "/v1/chat/completions" => Some(Self::ChatCompletions),
            "/v1/responses" => Some(Self::Responses),
            "/v1/messages" => Some(Self::Anthropic),
            "/api/chat" => Some(Self::Ollama),
            _ => gemini_model(path).map(|_| Self::Gemini),
        }
    }

    pub fn schema(self, body: &Value) -> Option<Value> {
        let place = match self {
            Self::ChatCompletions => "/response_format/json_schema/schema",
            Self::Responses => "/text/format/schema",
            Self::Anthropic => "/output_config/format/schema",
            Self::Gemini => "/generationConfig/responseJsonSchema",
            Self::Ollama => "/format",
        };
        body.pointer(place).cloned()
    }

    pub fn max_tokens(self, body: &Value) -> Option<u64> {
        match self {
            Self::ChatCompletions => body["max_completion_tokens"].as_u64().or(body["max_tokens"].as_u64()),
            Self::Responses => body["max_output_tokens"].as_u64(),
            Self::Anthropic => body["max_tokens"].as_u64(),
            Self::Gemini => body["generationConfig"]["maxOutputTokens"].as_u64(),
            Self::Ollama => body["options"]["num_predict"].as_u64(),
        }
    }

    pub fn reply(self, call: &Call, text: &str, is_cut_short: bool) -> Value {
        let (input, output) = (call.input_tokens(), text.len().div_ceil(4));
        let (id, model, total) = (format!("call-{}", call.number), &call.model, input + output);
        let finish = |complete, cut_short| if is_cut_short { cut_short } else { complete };
        let message = json!({ "role": "assistant", "content": text });
        let cache = json!({ "cached_tokens": call.cache.read, "cache_write_tokens": call.cache.written });
        match self {
            Self::ChatCompletions => json!({
                "id": id, "object": "chat.completion", "created": CREATED, "model": model,
                "choices": [{ "index": 0, "message": message, "finish_reason": finish("stop", "length") }],
                "usage": {
                    "prompt_tokens": input, "completion_tokens": output, "total_tokens": total,
                    "prompt_tokens_details": cache,
                },
            }),
            Self::Responses => json!({
                "id": id, "object": "response", "created_at": CREATED, "model": model, "error": null,
                "tools": [], "tool_choice": "auto", "parallel_tool_calls": true,
                "status": finish("completed", "incomplete"),
                "incomplete_details": is_cut_short.then(|| json!({ "reason": "max_output_tokens" })),
                "output": [{
                    "type": "message", "id": format!("msg_{}", call.number), "role": "assistant",
                    "status": finish("completed", "incomplete"),
                    "content": [{ "type": "output_text", "text": text, "annotations": [] }],
                }],
                "usage": {
                    "input_tokens": input, "output_tokens": output, "total_tokens": total,
                    "input_tokens_details": cache, "output_tokens_details": { "reasoning_tokens": 0 },
                },
            }),
            Self::Anthropic => json!({
                "id": id, "type": "message", "role": "assistant", "model": model,
                "content": [{ "type": "text", "text": text }],
                "stop_reason": finish("end_turn", "max_tokens"),
                "usage": { "input_tokens": input, "output_tokens": output },
            }),
            Self::Gemini => json!({
                "responseId": id, "modelVersion": model,
                "candidates": [{
                    "content": { "role": "model", "parts": [{ "text": text }] },
                    "finishReason": finish("STOP", "MAX_TOKENS"),
                }],
                "usageMetadata": {
                    "promptTokenCount": input, "candidatesTokenCount": output, "totalTokenCount": total,
                },
            }),
            Self::Ollama => json!({
                "model": model, "message": message, "done": true, "done_reason": finish("stop", "length"),
                "prompt_eval_count": input, "eval_count": output,
            }),
        }
    }

    pub fn error(self, status: u16, message: &str, code: Option<&str>) -> Value {
        let (anthropic_type, google_status) = match status {
            401 => ("authentication_error", "UNAUTHENTICATED"),
            403 => ("permission_error", "PERMISSION_DENIED"),
            404 => ("not_found_error", "NOT_FOUND"),
            429 => ("rate_limit_error", "RESOURCE_EXHAUSTED"),
            529 => ("overloaded_error", "UNAVAILABLE"),
            500.. => ("api_error", "INTERNAL"),
            _ => ("invalid_request_error", "INVALID_ARGUMENT"),
        };
        match self {
            Self::ChatCompletions | Self::Responses => {
                let kind = if status >= 500 { "server_error" } else { "invalid_request_error" };
                json!({ "error": { "message": message, "type": kind, "param": null, "code": code } })
            }
            Self::Anthropic => {
                json!({ "type": "error", "error": { "type": code.unwrap_or(anthropic_type), "message": message } })
            }
            Self::Gemini => {
                let details = Vec::from_iter(code.map(|code| json!({ "reason": code })));
                json!({ "error": { "code": status, "message": message, "status": google_status, "details": details } })
            }
            Self::Ollama => json!({ "error": message }),
        }
    }
}

pub fn model(path: &str, body: &Value) -> String {
    gemini_model(path).or(body["model"].as_str()).unwrap_or_default().to_owned()
}

pub fn prompt(body: &Value) -> String {
    let places = ["system", "instructions", "systemInstruction", "messages", "input", "contents"];
    places.iter().flat_map(|place| texts(&body[place])).collect::<Vec<_>>().join("\n")
}

pub fn pictures(value: &Value) -> Vec<String> {
    let places = ["/image_url/url", "/image_url", "/source/data", "/inlineData/data"];
    let own = places.iter().filter_map(|place| value.pointer(place)).chain(list(&value["images"]));
    let own = own.filter_map(|data| Some(data.as_str()?.rsplit(',').next()?.to_owned()));
    let inner = list(value).chain(value.as_object().into_iter().flat_map(|fields| fields.values()));
    own.chain(inner.flat_map(pictures)).collect()
}

pub fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// A string is short for one block of text.
pub fn blocks(content: &Value) -> Vec<Value> {
    match content {
        Value::String(text) => vec![json!({ "type": "text", "text": text })],
        _ => list(content).cloned().collect(),
    }
}

pub fn texts(value: &Value) -> Vec<String> {
    let is_text = |block: &Value| block["type"] == "text" || block["type"] == "input_text";
    match value {
        Value::String(text) => vec![text.clone()],
        // One text that was split to carry a cache mark.
        Value::Array(blocks) if blocks.len() > 1 && blocks.iter().all(is_text) => {
            vec![blocks.iter().flat_map(texts).collect()]
        }
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::Object(_) => {
            let fields = ["content", "parts", "text", "tool_calls", "function", "functionCall"];
            let results = ["functionResponse", "response", "output", "error"];
            let inner = fields.iter().chain(&results).flat_map(|field| texts(&value[field]));
            tools::call_text(value).into_iter().chain(inner).collect()
        }
        _ => Vec::new(),
    }
}

fn gemini_model(path: &str) -> Option<&str> {
    let (model, method) = path.strip_prefix("/v1beta/models/")?.rsplit_once(':')?;
    matches!(method, "generateContent" | "streamGenerateContent").then_some(model)
}
