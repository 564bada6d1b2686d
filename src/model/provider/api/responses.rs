//! OpenAI's Responses API. Nothing is stored there, so reasoning travels with the conversation, encrypted.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::skip_serializing_none;

use super::chat::{Counts, NamedSchema, cache_options};
use super::content::{Content, Explicit};
use super::{
    Api, Call, Decoded, abandoned, items, lenient, past_arguments, result_text, tokens, typed, unless_blank,
    without_arguments,
};
use crate::model::effort::Effort;
use crate::model::provider::draft::{Draft, Turn};
use crate::model::provider::failure::Fault;
use crate::model::{Finish, Part, ToolCall, ToolSpec};

#[skip_serializing_none]
#[derive(Serialize)]
pub(super) struct Body<'a> {
    model: &'a str,
    instructions: Option<&'a str>,
    input: Vec<Item<'a>>,
    tools: Option<Vec<Tool<'a>>>,
    text: Option<TextOptions<'a>>,
    temperature: Option<f64>,
    max_output_tokens: Option<u32>,
    reasoning: Option<Reasoning>,
    include: Option<Vec<&'static str>>,
    top_logprobs: Option<u8>,
    prompt_cache_key: Option<&'a str>,
    prompt_cache_options: Option<Explicit>,
    service_tier: Option<&'static str>,
    store: bool,
    stream: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    FunctionCall {
        call_id: &'a str,
        name: &'a str,
        arguments: String,
    },
    FunctionCallOutput {
        call_id: &'a str,
        output: String,
    },
    #[serde(untagged)]
    Message {
        role: &'static str,
        content: Content<'a>,
    },
    /// An item of an earlier answer.
    #[serde(untagged)]
    Own(Value),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    #[serde(flatten)]
    spec: &'a ToolSpec,
    /// True by default, which would make every optional argument required.
    strict: bool,
}

#[derive(Serialize)]
struct TextOptions<'a> {
    format: TextFormat<'a>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum TextFormat<'a> {
    JsonObject,
    JsonSchema(NamedSchema<'a>),
}

#[derive(Serialize)]
struct Reasoning {
    effort: Effort,
}

pub(super) fn encode<'a>(draft: &'a Draft<'_>) -> Body<'a> {
    let settings = &draft.settings;
    let message = |role, parts: &[Part<'a>]| Item::Message {
        role,
        content: Content::of(parts, Api::Responses, settings.caching),
    };
    let (instructions, mut input) = match draft.system() {
        Some(Part::Text(text)) => (Some(text), Vec::new()),
        // `instructions` cannot hold a breakpoint.
        shared => (None, Vec::from_iter(shared.map(|part| message("developer", &[part])))),
    };
    for turn in &draft.turns {
        match turn {
            Turn::User(parts) => input.push(message("user", parts)),
            Turn::Assistant(text) => input.push(message("assistant", &[Part::Text(text)])),
            Turn::Calls { own, calls, .. } if can_be_replayed(own) => input.extend(replayed(own, calls)),
            Turn::Calls { text, calls, .. } => {
                input.extend(unless_blank(text).map(|text| message("assistant", &[Part::Text(text)])));
                input.extend(calls.iter().map(|call| Item::FunctionCall {
                    call_id: &call.id,
                    name: &call.name,
                    arguments: past_arguments(call).to_string(),
                }));
            }
            Turn::Results(results) => {
                input.extend(results.iter().map(|result| Item::FunctionCallOutput {
                    call_id: &result.id,
                    output: result_text(result),
                }))
            }
        }
    }
    let format = draft
        .format
        .map(|format| NamedSchema::of(format).map_or(TextFormat::JsonObject, TextFormat::JsonSchema));
    let reasoning = settings.asks_for_reasoning.then_some("reasoning.encrypted_content");
    let include = Vec::from_iter(
        reasoning.into_iter().chain(settings.top_logprobs.map(|_| "message.output_text.logprobs")),
    );
    Body {
        model: draft.model,
        instructions,
        input,
        tools: draft.offer(|spec| Tool { spec, strict: false }),
        text: format.map(|format| TextOptions { format }),
        temperature: settings.temperature,
        max_output_tokens: settings.max_tokens,
        reasoning: settings.effort.map(|effort| Reasoning { effort }),
        include: Some(include).filter(|include| !include.is_empty()),
        top_logprobs: settings.top_logprobs,
        prompt_cache_key: draft.cache_key.as_deref(),
        prompt_cache_options: cache_options(draft),
        store: false,
        service_tier: settings.service_tier(),
        stream: draft.is_streamed,
    }
}

/// The other items' ids refer to the reasoning before them, which the server has only if it is sent again.
fn can_be_replayed(own: &Value) -> bool {
    own.is_array()
        && items(own).all(|item| item["type"] != "reasoning" || item["encrypted_content"].is_string())
}

/// An answer's items whole, and so with each message's `phase`.
fn replayed<'a>(own: &Value, calls: &[ToolCall]) -> impl Iterator<Item = Item<'a>> {
    let mut calls = calls.iter();
    items(own).cloned().map(move |mut item| {
        if item["type"] == "function_call"
            && let Some(call) = calls.next()
        {
            item["call_id"] = call.id.as_str().into();
            item["arguments"] = past_arguments(call).to_string().into();
        }
        Item::Own(item)
    })
}

#[derive(Deserialize)]
struct Response {
    status: Option<String>,
    incomplete_details: Option<Incomplete>,
    output: Vec<Output>,
    #[serde(default, deserialize_with = "lenient")]
    usage: Counts,
}

#[derive(Deserialize)]
struct Incomplete {
    reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Output {
    Message {
        phase: Option<String>,
        content: Option<Vec<OutputPart>>,
    },
    FunctionCall {
        call_id: Option<String>,
        name: Option<String>,
        #[serde(default)]
        arguments: Value,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum OutputPart {
    OutputText {
        #[serde(default, deserialize_with = "lenient")]
        text: String,
    },
    Refusal {
        refusal: String,
    },
    #[serde(other)]
    Other,
}

pub(super) fn decode(body: &Value) -> Result<Decoded, Fault> {
    let Response { status, incomplete_details, output, usage } = typed(body)?;
    let (mut said, mut refused, mut calls) = (String::new(), String::new(), Vec::new());
    for item in output {
        match item {
            // A message in the commentary phase is a remark on the way to the answer.
            Output::Message { phase, content } if phase.as_deref() != Some("commentary") => {
                content.into_iter().flatten().for_each(|part| match part {
                    OutputPart::OutputText { text } => said.push_str(&text),
                    OutputPart::Refusal { refusal } => refused.push_str(&refusal),
                    OutputPart::Other => {}
                });
            }
            Output::FunctionCall { call_id, name, arguments } => {
                calls.push(Call { id: call_id, name, arguments })
            }
            Output::Message { .. } | Output::Other => {}
        }
    }
    let is_filtered =
        incomplete_details.and_then(|details| details.reason).as_deref() == Some("content_filter");
    let (text, finish) = match status.as_deref() {
        _ if !refused.is_empty() => (refused, Finish::Refused),
        Some("incomplete") => (said, if is_filtered { Finish::Refused } else { Finish::Length }),
        Some("completed") | None => (said, Finish::Complete),
        Some(status) => return Err(abandoned(status)),
    };
    let turn =
        if calls.is_empty() { Value::Null } else { without_arguments(&body["output"], "", "arguments") };
    let parts = items(&body["output"]).flat_map(|item| items(&item["content"]));
    let tokens = parts.flat_map(|part| tokens(&part["logprobs"])).collect();
    Ok(Decoded { cost: usage.cost(), tokens, calls, turn, ..Decoded::new(text, finish, usage.usage()) })
}
