//! Google's `generateContent`, at the Gemini API and at Vertex.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::skip_serializing_none;

use super::{
    Call, Decoded, abandoned, items, lenient, no_answer, past_arguments, result_text, typed, unless_blank,
    without_arguments,
};
use crate::graph::Usage;
use crate::model::provider::draft::{Draft, Turn};
use crate::model::provider::failure::Fault;
use crate::model::provider::schema::Format;
use crate::model::table::{Thinking, Tools};
use crate::model::{self, Finish, ToolCall};

/// What Google accepts in place of a signature on a call that another model made.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

#[skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Body<'a> {
    system_instruction: Option<Content<'a>>,
    contents: Vec<Content<'a>>,
    tools: Option<[Declarations<'a>; 1]>,
    generation_config: Option<GenerationConfig<'a>>,
    service_tier: Option<&'static str>,
}

#[skip_serializing_none]
#[derive(Serialize)]
struct Content<'a> {
    role: Option<&'static str>,
    parts: Vec<Part<'a>>,
}

#[skip_serializing_none]
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Part<'a> {
    text: Option<&'a str>,
    inline_data: Option<InlineData<'a>>,
    function_call: Option<FunctionCall<'a>>,
    function_response: Option<FunctionResponse<'a>>,
    thought_signature: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct InlineData<'a> {
    mime_type: &'a str,
    data: String,
}

#[skip_serializing_none]
#[derive(Serialize)]
struct FunctionCall<'a> {
    /// Only if the server gave one, since some refuse it.
    id: Option<&'a str>,
    name: &'a str,
    args: Value,
}

#[skip_serializing_none]
#[derive(Serialize)]
struct FunctionResponse<'a> {
    id: Option<&'a str>,
    name: &'a str,
    response: Output<'a>,
}

#[derive(Serialize)]
struct Output<'a> {
    name: &'a str,
    content: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Declarations<'a> {
    function_declarations: Vec<Declaration<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Declaration<'a> {
    name: &'a str,
    description: &'a str,
    parameters_json_schema: &'a Value,
}

#[skip_serializing_none]
#[derive(Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
struct GenerationConfig<'a> {
    temperature: Option<f64>,
    max_output_tokens: Option<u32>,
    thinking_config: Option<ThinkingConfig>,
    response_mime_type: Option<&'static str>,
    response_json_schema: Option<&'a Value>,
}

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
enum ThinkingConfig {
    ThinkingBudget(u32),
    ThinkingLevel(String),
}

pub(super) fn encode<'a>(draft: &'a Draft<'_>) -> Body<'a> {
    let settings = &draft.settings;
    let config = GenerationConfig {
        temperature: settings.temperature,
        max_output_tokens: settings.max_tokens,
        thinking_config: settings.effort.map(|effort| match draft.traits.thinking {
            Thinking::Budget => ThinkingConfig::ThinkingBudget(effort.thinking_tokens()),
            Thinking::Level => ThinkingConfig::ThinkingLevel(effort.to_string().to_uppercase()),
        }),
        response_mime_type: draft.format.map(|_| "application/json"),
        response_json_schema: draft.format.and_then(Format::schema),
    };
    let declarations = draft.offer(|spec| Declaration {
        name: &spec.name,
        description: &spec.description,
        parameters_json_schema: &spec.parameters,
    });
    Body {
        system_instruction: draft.system().map(|part| Content { role: None, parts: vec![Part::of(part)] }),
        contents: contents(draft),
        tools: declarations.map(|function_declarations| [Declarations { function_declarations }]),
        generation_config: (config != GenerationConfig::default()).then_some(config),
        service_tier: draft.settings.service_tier(),
    }
}

fn contents<'a>(draft: &'a Draft<'_>) -> Vec<Content<'a>> {
    let mut sent_ids = HashSet::new();
    let content = |turn: &'a Turn<'_>| {
        let (role, parts) = match turn {
            Turn::User(parts) => ("user", parts.iter().copied().map(Part::of).collect()),
            Turn::Assistant(text) => ("model", vec![Part::text(text)]),
            Turn::Calls { text, calls, own } => {
                let parts = tool_use(text, calls, own, draft.traits.tools == Tools::Signed);
                sent_ids.extend(parts.iter().filter_map(|part| part.function_call.as_ref()?.id));
                ("model", parts)
            }
            Turn::Results(results) => {
                let responses = results.iter().map(|result| FunctionResponse {
                    id: sent_ids.get(result.id.as_str()).copied(),
                    name: &result.name,
                    response: Output { name: &result.name, content: result_text(result) },
                });
                (
                    "user",
                    responses
                        .map(|response| Part { function_response: Some(response), ..Part::default() })
                        .collect(),
                )
            }
        };
        Content { role: Some(role), parts }
    };
    draft.turns.iter().map(content).collect()
}

/// A turn that called tools. A signature must go back on the part that it came on.
fn tool_use<'a>(text: &'a str, calls: &'a [ToolCall], own: &'a Value, must_be_signed: bool) -> Vec<Part<'a>> {
    let past = |call: &'a ToolCall, has_id: bool| FunctionCall {
        id: has_id.then_some(&call.id),
        name: &call.name,
        args: past_arguments(call),
    };
    let mut calls = calls.iter();
    let mut parts = Vec::from_iter(unless_blank(text).filter(|_| own.is_null()).map(Part::text));
    parts.extend(items(own).filter(|part| part["thought"] != true).map(|part| Part {
        text: part["text"].as_str(),
        function_call:
            part.get("functionCall").and_then(|call| Some(past(calls.next()?, call["id"].is_string()))),
        thought_signature: part["thoughtSignature"].as_str(),
        ..Part::default()
    }));
    parts.extend(calls.map(|call| Part { function_call: Some(past(call, false)), ..Part::default() }));
    if let Some(first) = parts.iter_mut().find(|part| must_be_signed && part.function_call.is_some()) {
        first.thought_signature.get_or_insert(NO_SIGNATURE);
    }
    parts
}

impl<'a> Part<'a> {
    fn of(part: model::Part<'a>) -> Self {
        match part {
            model::Part::Shared(text) | model::Part::Text(text) => Self::text(text),
            model::Part::Picture(picture) => {
                let data = InlineData { mime_type: picture.media_type(), data: picture.base64() };
                Self { inline_data: Some(data), ..Self::default() }
            }
        }
    }

    fn text(text: &'a str) -> Self {
        Self { text: Some(text), ..Self::default() }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Answer {
    candidates: Option<Vec<Candidate>>,
    prompt_feedback: Option<Feedback>,
    #[serde(default, deserialize_with = "lenient")]
    usage_metadata: Option<Counts>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Candidate {
    content: Option<Said>,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Feedback {
    block_reason: Option<String>,
}

#[derive(Deserialize)]
struct Said {
    parts: Option<Vec<SaidPart>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SaidPart {
    text: Option<String>,
    thought: Option<bool>,
    function_call: Option<SaidCall>,
}

#[derive(Deserialize)]
struct SaidCall {
    id: Option<String>,
    name: Option<String>,
    #[serde(default)]
    args: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Counts {
    prompt_token_count: u64,
    cached_content_token_count: Option<u64>,
    /// Without the thoughts.
    candidates_token_count: Option<u64>,
    thoughts_token_count: Option<u64>,
}

pub(super) fn decode(body: &Value) -> Result<Decoded, Fault> {
    let Answer { candidates, prompt_feedback, usage_metadata } = typed(body)?;
    let usage = usage_metadata.map(Counts::usage);
    if let Some(reason) = prompt_feedback.and_then(|feedback| feedback.block_reason) {
        return Ok(Decoded::new(reason, Finish::Refused, usage));
    }
    let Candidate { content, finish_reason } = candidates.into_iter().flatten().next().unwrap_or_default();
    let finish = match finish_reason.as_deref() {
        Some("STOP") => Finish::Complete,
        Some("MAX_TOKENS" | "CONTINUATION") => Finish::Length,
        Some(
            reason @ ("OTHER"
            | "FINISH_REASON_UNSPECIFIED"
            | "MALFORMED_RESPONSE"
            | "UNEXPECTED_TOOL_CALL"
            | "MALFORMED_FUNCTION_CALL"),
        ) => return Err(abandoned(reason)),
        // Every other reason names a filter.
        Some(filter) => return Ok(Decoded::new(filter.to_owned(), Finish::Refused, usage)),
        None if content.is_some() => Finish::Complete,
        None => return Err(no_answer(body)),
    };
    let mut decoded = Decoded::new(String::new(), finish, usage);
    for part in
        content.and_then(|said| said.parts).into_iter().flatten().filter(|part| part.thought != Some(true))
    {
        decoded.text.extend(part.text);
        decoded.calls.extend(part.function_call.map(|SaidCall { id, name, args }| Call {
            id,
            name,
            arguments: args,
        }));
    }
    if !decoded.calls.is_empty() {
        decoded.turn = without_arguments(&body["candidates"][0]["content"]["parts"], "/functionCall", "args");
    }
    Ok(decoded)
}

impl Counts {
    fn usage(self) -> Usage {
        let reasoning = self.thoughts_token_count.unwrap_or(0);
        let output = self.candidates_token_count.unwrap_or(0).saturating_add(reasoning);
        Usage {
            cache_read: self.cached_content_token_count.unwrap_or(0),
            reasoning,
            ..Usage::new(self.prompt_token_count, output)
        }
    }
}
