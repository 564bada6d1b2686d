//! OpenAI's chat completions, which most other servers speak too.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use serde_with::skip_serializing_none;

use super::content::{Content, Explicit};
use super::{
    Api, Call, Decoded, SCHEMA_NAME, abandoned, items, lenient, no_answer, past_arguments, result_text,
    tokens, typed,
};
use crate::graph::Usage;
use crate::model::effort::Effort;
use crate::model::provider::draft::{Draft, Turn};
use crate::model::provider::failure::Fault;
use crate::model::provider::schema::Format;
use crate::model::table::{Caching, LimitField};
use crate::model::{Finish, Part, ToolCall, ToolSpec};

/// The fields of a message or a call in which servers keep reasoning. Some reject their other fields as input.
const REASONING_FIELDS: [&str; 4] = ["extra_content", "reasoning_details", "reasoning_content", "thinking"];
const XAI_TICKS_PER_DOLLAR: f64 = 1e10;

#[skip_serializing_none]
#[derive(Serialize)]
pub(super) struct Body<'a> {
    model: &'a str,
    messages: Vec<Message<'a>>,
    tools: Option<Vec<Tool<'a>>>,
    response_format: Option<ResponseFormat<'a>>,
    temperature: Option<f64>,
    max_tokens: Option<u32>,
    max_completion_tokens: Option<u32>,
    reasoning_effort: Option<Effort>,
    logprobs: Option<bool>,
    top_logprobs: Option<u8>,
    prompt_cache_key: Option<&'a str>,
    prompt_cache_options: Option<Explicit>,
    service_tier: Option<&'static str>,
    stream: bool,
    stream_options: Option<Value>,
}

#[skip_serializing_none]
#[derive(Serialize)]
pub(super) struct Message<'a> {
    role: &'static str,
    content: Content<'a>,
    tool_calls: Option<Vec<PastCall<'a>>>,
    tool_call_id: Option<&'a str>,
    /// Only for Ollama.
    tool_name: Option<&'a str>,
    /// Only for Ollama too.
    images: Option<Vec<String>>,
    #[serde(flatten)]
    reasoning: Map<String, Value>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct PastCall<'a> {
    id: &'a str,
    function: PastFunction<'a>,
    #[serde(flatten)]
    reasoning: Map<String, Value>,
}

#[derive(Serialize)]
struct PastFunction<'a> {
    name: &'a str,
    arguments: Value,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
pub(super) struct Tool<'a> {
    function: Function<'a>,
}

#[skip_serializing_none]
#[derive(Serialize)]
struct Function<'a> {
    #[serde(flatten)]
    spec: &'a ToolSpec,
    strict: Option<bool>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ResponseFormat<'a> {
    JsonObject,
    JsonSchema { json_schema: NamedSchema<'a> },
}

#[derive(Serialize)]
pub(super) struct NamedSchema<'a> {
    name: &'static str,
    strict: bool,
    schema: &'a Value,
}

pub(super) fn encode<'a>(draft: &'a Draft<'_>) -> Body<'a> {
    let settings = &draft.settings;
    let limit_in = |field| settings.max_tokens.filter(|_| settings.limit_field == field);
    Body {
        model: draft.model,
        messages: messages(draft, Api::ChatCompletions),
        tools: tools(draft, Some(false)),
        response_format: draft.format.map(|format| match NamedSchema::of(format) {
            Some(json_schema) => ResponseFormat::JsonSchema { json_schema },
            None => ResponseFormat::JsonObject,
        }),
        temperature: settings.temperature,
        max_tokens: limit_in(LimitField::MaxTokens),
        max_completion_tokens: limit_in(LimitField::MaxCompletionTokens),
        reasoning_effort: settings.effort,
        logprobs: settings.top_logprobs.map(|_| true),
        top_logprobs: settings.top_logprobs,
        prompt_cache_key: draft.cache_key.as_deref(),
        prompt_cache_options: cache_options(draft),
        service_tier: settings.service_tier(),
        stream: draft.is_streamed,
        stream_options: draft.is_streamed.then(|| json!({ "include_usage": true })),
    }
}

impl<'a> NamedSchema<'a> {
    pub fn of(format: &'a Format) -> Option<Self> {
        let Format::Schema { schema, is_strict } = format else { return None };
        Some(Self { name: SCHEMA_NAME, strict: *is_strict, schema })
    }
}

/// Left to itself, OpenAI charges for caching each whole request, which only a conversation reads again.
pub(super) fn cache_options(draft: &Draft<'_>) -> Option<Explicit> {
    (draft.settings.caching == Some(Caching::Breakpoints) && draft.tools.is_empty()).then_some(Explicit {})
}

pub(super) fn tools<'a>(draft: &'a Draft<'_>, strict: Option<bool>) -> Option<Vec<Tool<'a>>> {
    draft.offer(|spec| Tool { function: Function { spec, strict } })
}

pub(super) fn messages<'a>(draft: &'a Draft<'_>, api: Api) -> Vec<Message<'a>> {
    let caching = draft.settings.caching;
    let mut messages =
        Vec::from_iter(draft.system().map(|part| Message::new("system", Content::of(&[part], api, caching))));
    for turn in &draft.turns {
        match turn {
            Turn::User(parts) if api == Api::Ollama => messages.push(Message::for_ollama(parts)),
            Turn::User(parts) => messages.push(Message::new("user", Content::of(parts, api, caching))),
            Turn::Assistant(text) => messages.push(Message::new("assistant", Content::Text((*text).into()))),
            Turn::Calls { text, calls, own } => {
                let past = |(call, own)| past_call(call, own, api);
                let owns = (0..).map(|place| &own["tool_calls"][place]);
                messages.push(Message {
                    tool_calls: Some(calls.iter().zip(owns).map(past).collect()),
                    reasoning: reasoning_in(own),
                    ..Message::new("assistant", Content::Text((*text).into()))
                });
            }
            Turn::Results(results) => messages.extend(results.iter().map(|result| Message {
                tool_call_id: Some(&result.id),
                tool_name: (api == Api::Ollama).then_some(&result.name),
                ..Message::new("tool", Content::Text(result_text(result).into()))
            })),
        }
    }
    if let Some(last) = messages.last_mut().filter(|_| draft.marks_end()) {
        last.content.mark_end();
    }
    messages
}

impl<'a> Message<'a> {
    /// Ollama takes one text, and the pictures apart from it.
    fn for_ollama(parts: &[Part<'a>]) -> Self {
        let (mut texts, mut images) = (Vec::new(), Vec::new());
        for part in parts {
            match *part {
                Part::Shared(text) | Part::Text(text) => texts.push(text),
                Part::Picture(picture) => images.push(picture.base64()),
            }
        }
        let images = Some(images).filter(|images| !images.is_empty());
        Self { images, ..Self::new("user", Content::Text(texts.join("\n").into())) }
    }

    fn new(role: &'static str, content: Content<'a>) -> Self {
        Self {
            role,
            content,
            tool_calls: None,
            tool_call_id: None,
            tool_name: None,
            images: None,
            reasoning: Map::new(),
        }
    }
}

fn past_call<'a>(call: &'a ToolCall, own: &Value, api: Api) -> PastCall<'a> {
    let arguments = past_arguments(call);
    let arguments = if api == Api::Ollama { arguments } else { arguments.to_string().into() };
    PastCall {
        id: &call.id,
        function: PastFunction { name: &call.name, arguments },
        reasoning: reasoning_in(own),
    }
}

fn reasoning_in(original: &Value) -> Map<String, Value> {
    let present = REASONING_FIELDS.into_iter().filter(|field| !original[field].is_null());
    present.map(|field| (field.to_owned(), original[field].clone())).collect()
}

#[derive(Deserialize)]
struct Completion {
    choices: Vec<Choice>,
    #[serde(default, deserialize_with = "lenient")]
    usage: Counts,
}

#[derive(Deserialize)]
struct Choice {
    message: Option<Said>,
    finish_reason: Option<String>,
}

/// A model's message, here and from Ollama.
#[derive(Deserialize)]
pub(super) struct Said {
    content: Option<SaidContent>,
    #[serde(default, deserialize_with = "lenient")]
    refusal: String,
    #[serde(default, deserialize_with = "lenient")]
    tool_calls: Option<Vec<SaidCall>>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum SaidContent {
    Text(String),
    /// Mistral's, among which there may be thinking.
    Parts(Vec<SaidPart>),
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum SaidPart {
    Text {
        #[serde(default, deserialize_with = "lenient")]
        text: String,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct SaidCall {
    #[serde(default, deserialize_with = "lenient")]
    id: Option<String>,
    function: SaidFunction,
}

#[derive(Deserialize)]
struct SaidFunction {
    name: Option<String>,
    #[serde(default)]
    arguments: Value,
}

/// Token counts, here and in Responses. Some servers send both sets of names.
#[derive(Default, Deserialize)]
pub(super) struct Counts {
    prompt_tokens: Option<u64>,
    input_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    output_tokens: Option<u64>,
    total_tokens: Option<u64>,
    prompt_tokens_details: Option<Details>,
    input_tokens_details: Option<Details>,
    completion_tokens_details: Option<Details>,
    output_tokens_details: Option<Details>,
    /// DeepSeek's.
    prompt_cache_hit_tokens: Option<u64>,
    /// OpenRouter's, in dollars. With the user's own key at the provider behind it, this is only its fee.
    #[serde(default, deserialize_with = "lenient")]
    cost: Option<f64>,
    is_byok: Option<bool>,
    #[serde(default, deserialize_with = "lenient")]
    cost_details: CostDetails,
    /// xAI's.
    cost_in_usd_ticks: Option<f64>,
}

#[derive(Default, Clone, Copy, Deserialize)]
struct Details {
    #[serde(default, deserialize_with = "lenient")]
    cached_tokens: Option<u64>,
    #[serde(default, deserialize_with = "lenient")]
    cache_write_tokens: Option<u64>,
    #[serde(default, deserialize_with = "lenient")]
    reasoning_tokens: Option<u64>,
}

#[derive(Default, Deserialize)]
struct CostDetails {
    upstream_inference_cost: Option<f64>,
}

pub(super) fn decode(body: &Value) -> Result<Decoded, Fault> {
    let Completion { choices, usage } = typed(body)?;
    let Choice { message, finish_reason } = choices.into_iter().next().ok_or_else(|| no_answer(body))?;
    let finish = match (finish_reason.as_deref(), &message) {
        (Some("content_filter"), _) => Finish::Refused,
        (Some(reason @ ("error" | "abort" | "insufficient_system_resource")), _) => {
            return Err(abandoned(reason));
        }
        (_, None) => return Err(no_answer(body)),
        (_, Some(said)) if !said.refusal.is_empty() => Finish::Refused,
        (Some("length" | "model_length"), _) => Finish::Length,
        _ => Finish::Complete,
    };
    let decoded = match message {
        Some(said) => said.decoded(&body["choices"][0]["message"], finish, usage.usage()),
        None => Decoded::new(String::new(), finish, usage.usage()),
    };
    Ok(Decoded { cost: usage.cost(), tokens: tokens(&body["choices"][0]["logprobs"]["content"]), ..decoded })
}

impl Said {
    /// `written` is the same message as it came.
    pub fn decoded(self, written: &Value, finish: Finish, usage: Option<Usage>) -> Decoded {
        let text = match self.content {
            _ if !self.refusal.is_empty() => self.refusal,
            Some(SaidContent::Text(text)) => text,
            Some(SaidContent::Parts(parts)) => {
                String::from_iter(parts.into_iter().filter_map(|part| match part {
                    SaidPart::Text { text } => Some(text),
                    SaidPart::Other => None,
                }))
            }
            None => String::new(),
        };
        let Some(calls) = self.tool_calls else { return Decoded::new(text, finish, usage) };
        let calls = calls
            .into_iter()
            .map(|SaidCall { id, function: SaidFunction { name, arguments } }| Call { id, name, arguments });
        let mut turn = reasoning_in(written);
        turn.insert("tool_calls".into(), items(&written["tool_calls"]).map(reasoning_in).collect());
        Decoded { calls: calls.collect(), turn: turn.into(), ..Decoded::new(text, finish, usage) }
    }
}

impl Counts {
    pub fn usage(&self) -> Option<Usage> {
        // Servers that do not count report zeros, and no request is empty.
        let input = self.prompt_tokens.max(self.input_tokens).filter(|&tokens| tokens > 0)?;
        let read = self.prompt_tokens_details.or(self.input_tokens_details).unwrap_or_default();
        let written = self.completion_tokens_details.or(self.output_tokens_details).unwrap_or_default();
        // Some servers count reasoning in the total but not in the output.
        let beyond_input = self.total_tokens.map(|total| total.saturating_sub(input));
        Some(Usage {
            input,
            cache_read: read.cached_tokens.max(self.prompt_cache_hit_tokens).unwrap_or(0),
            cache_write: read.cache_write_tokens.unwrap_or(0),
            output: self.completion_tokens.max(self.output_tokens).max(beyond_input).unwrap_or(0),
            reasoning: written.reasoning_tokens.unwrap_or(0),
        })
    }

    pub fn cost(&self) -> Option<f64> {
        match self.is_byok {
            Some(true) => Some(self.cost? + self.cost_details.upstream_inference_cost?),
            _ => self.cost.or(self.cost_in_usd_ticks.map(|ticks| ticks / XAI_TICKS_PER_DOLLAR)),
        }
    }
}
