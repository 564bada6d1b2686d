//! Reads the text, the finish reason and the usage out of each API's answer.

use serde_json::Value;

use super::catalog::Api;
use super::failure::Fault;
use crate::graph::Usage;
use crate::model::{Finish, Reply};

/// Below serde_json's own 128, so that a reply can still be read back from inside its step in the journal.
const MOST_NESTING: usize = 100;

/// Reads the body of a 200, which may still be an error or no answer at all.
pub(super) fn read(api: Api, body: &Value) -> Result<Reply, Fault> {
    check_for_error(body)?;
    if is_too_deep(body) {
        return Err(Fault::Junk);
    }
    let reply = match api {
        Api::ChatCompletions => chat_completion(body),
        Api::Responses => response(body),
        Api::Anthropic => anthropic(body),
        Api::Gemini => gemini(body),
        Api::Ollama => ollama(body),
    }?;
    Ok(Reply { usage: reply.usage.map(Usage::bounded), ..reply })
}

pub(super) fn is_too_deep(value: &Value) -> bool {
    fn depth(value: &Value) -> usize {
        let fields = value.as_object().into_iter().flat_map(|fields| fields.values());
        items(value).chain(fields).map(|inner| 1 + depth(inner)).max().unwrap_or(0)
    }
    depth(value) > MOST_NESTING
}

/// Fails if a body, or an event of a stream, holds an error.
pub(super) fn check_for_error(body: &Value) -> Result<(), Fault> {
    let is_set = |error: &&Value| error.is_object() || error.as_str().is_some_and(|text| !text.is_empty());
    let error = [&body["error"], &body["choices"][0]["error"]].into_iter().find(is_set);
    error.map_or(Ok(()), |error| Err(Fault::Embedded(error.clone())))
}

fn chat_completion(body: &Value) -> Result<Reply, Fault> {
    let choice = &body["choices"][0];
    let message = &choice["message"];
    let refusal = message["refusal"].as_str().filter(|refusal| !refusal.is_empty());
    let finish = match choice["finish_reason"].as_str() {
        Some("content_filter") => Finish::Refused,
        Some(reason @ ("error" | "abort" | "insufficient_system_resource")) => return Err(abandoned(reason)),
        _ if !message.is_object() => return Err(no_answer(body)),
        _ if refusal.is_some() => Finish::Refused,
        Some("length" | "model_length") => Finish::Length,
        _ => Finish::Complete,
    };
    let content = &message["content"];
    let text =
        refusal.or(content.as_str()).map_or_else(|| joined(items(content), "text", "text"), Into::into);
    Ok(Reply::ended(text, finish, openai_usage(&body["usage"], CHAT_COMPLETION_COUNTS)))
}

fn response(body: &Value) -> Result<Reply, Fault> {
    if !body["output"].is_array() {
        return Err(no_answer(body));
    }
    // A message in the commentary phase is a remark on the way to the answer.
    let is_answer = |item: &&Value| item["type"] == "message" && item["phase"] != "commentary";
    let parts = || items(&body["output"]).filter(is_answer).flat_map(|message| items(&message["content"]));
    let refusal = joined(parts(), "refusal", "refusal");
    let finish = match body["status"].as_str() {
        _ if !refusal.is_empty() => Finish::Refused,
        Some("incomplete") if body["incomplete_details"]["reason"] == "content_filter" => Finish::Refused,
        Some("incomplete") => Finish::Length,
        Some("completed") | None => Finish::Complete,
        Some(status) => return Err(abandoned(status)),
    };
    let text = if refusal.is_empty() { joined(parts(), "output_text", "text") } else { refusal };
    Ok(Reply::ended(text, finish, openai_usage(&body["usage"], RESPONSE_COUNTS)))
}

/// What one of OpenAI's APIs calls the input, its details, the output and its details.
type CountNames = [&'static str; 4];
const CHAT_COMPLETION_COUNTS: CountNames =
    ["prompt_tokens", "prompt_tokens_details", "completion_tokens", "completion_tokens_details"];
const RESPONSE_COUNTS: CountNames =
    ["input_tokens", "input_tokens_details", "output_tokens", "output_tokens_details"];

fn openai_usage(usage: &Value, [input, input_details, output, output_details]: CountNames) -> Option<Usage> {
    // Servers that do not count report zeros, and no request is empty.
    let input = usage[input].as_u64().filter(|&tokens| tokens > 0)?;
    Some(Usage {
        input,
        cache_read: count(&usage[input_details]["cached_tokens"])
            .max(count(&usage["prompt_cache_hit_tokens"])),
        cache_write: count(&usage[input_details]["cache_write_tokens"]),
        // Some servers count reasoning in the total but not in the output.
        output: count(&usage[output]).max(count(&usage["total_tokens"]).saturating_sub(input)),
        reasoning: count(&usage[output_details]["reasoning_tokens"]),
    })
}

fn anthropic(body: &Value) -> Result<Reply, Fault> {
    if !body["content"].is_array() {
        return Err(no_answer(body));
    }
    let finish = match body["stop_reason"].as_str() {
        Some("max_tokens" | "model_context_window_exceeded") => Finish::Length,
        Some("refusal") => Finish::Refused,
        _ => Finish::Complete,
    };
    let counts = &body["usage"];
    let cache_read = count(&counts["cache_read_input_tokens"]);
    let cache_write = count(&counts["cache_creation_input_tokens"]);
    let usage = counts["input_tokens"].as_u64().map(|uncached| Usage {
        input: uncached.saturating_add(cache_read).saturating_add(cache_write),
        cache_read,
        cache_write,
        output: count(&counts["output_tokens"]),
        reasoning: count(&counts["output_tokens_details"]["thinking_tokens"]),
    });
    Ok(Reply::ended(joined(items(&body["content"]), "text", "text"), finish, usage))
}

fn gemini(body: &Value) -> Result<Reply, Fault> {
    let counts = &body["usageMetadata"];
    let reasoning = count(&counts["thoughtsTokenCount"]);
    let usage = counts["promptTokenCount"].as_u64().map(|input| Usage {
        cache_read: count(&counts["cachedContentTokenCount"]),
        reasoning,
        ..Usage::new(input, count(&counts["candidatesTokenCount"]).saturating_add(reasoning))
    });
    let candidate = &body["candidates"][0];
    let finish = match body["promptFeedback"]["blockReason"].as_str().or(candidate["finishReason"].as_str()) {
        Some("STOP") => Finish::Complete,
        Some("MAX_TOKENS") => Finish::Length,
        Some(
            reason @ ("OTHER"
            | "FINISH_REASON_UNSPECIFIED"
            | "MALFORMED_RESPONSE"
            | "UNEXPECTED_TOOL_CALL"
            | "MALFORMED_FUNCTION_CALL"),
        ) if candidate.is_object() => {
            return Err(abandoned(reason));
        }
        // Every other reason names a filter.
        Some(filter) => return Ok(Reply::ended(filter.to_owned(), Finish::Refused, usage)),
        None if candidate["content"].is_object() => Finish::Complete,
        None => return Err(no_answer(body)),
    };
    let said = items(&candidate["content"]["parts"]).filter(|part| part["thought"] != true);
    Ok(Reply::ended(said.filter_map(|part| part["text"].as_str()).collect(), finish, usage))
}

fn ollama(body: &Value) -> Result<Reply, Fault> {
    let text = body["message"]["content"].as_str().ok_or_else(|| no_answer(body))?;
    if body["done"] == false {
        return Err(abandoned("not done"));
    }
    let finish = if body["done_reason"] == "length" { Finish::Length } else { Finish::Complete };
    let usage =
        body["eval_count"].as_u64().map(|output| Usage::new(count(&body["prompt_eval_count"]), output));
    Ok(Reply::ended(text.to_owned(), finish, usage))
}

fn abandoned(reason: &str) -> Fault {
    Fault::Embedded(format!("the model stopped before its reply was whole ({reason})").into())
}

/// Some servers put an error's fields at the top of the body.
fn no_answer(body: &Value) -> Fault {
    let is_error = body["message"].is_string() || !body["detail"].is_null();
    if is_error { Fault::Embedded(body.clone()) } else { Fault::Junk }
}

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The text in `field` of all the parts of one type.
fn joined<'a>(parts: impl Iterator<Item = &'a Value>, of_type: &str, field: &str) -> String {
    parts.filter(|part| part["type"] == of_type).filter_map(|part| part[field].as_str()).collect()
}

fn count(tokens: &Value) -> u64 {
    tokens.as_u64().unwrap_or(0)
}
