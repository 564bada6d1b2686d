//! Anthropic's Messages API.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::skip_serializing_none;

use super::content::{Content, Ephemeral};
use super::{
    Api, Call, Decoded, items, lenient, past_arguments, result_text, typed, unless_blank, without_arguments,
};
use crate::graph::Usage;
use crate::model::effort::Effort;
use crate::model::provider::draft::{Draft, Turn};
use crate::model::provider::failure::Fault;
use crate::model::provider::schema::Format;
use crate::model::{Finish, ToolCall, table};

const LEAST_THINKING_TOKENS: u32 = 1_024;

#[skip_serializing_none]
#[derive(Serialize)]
pub(super) struct Body<'a> {
    model: &'a str,
    system: Option<Content<'a>>,
    messages: Vec<Message<'a>>,
    tools: Option<Vec<Tool<'a>>>,
    max_tokens: u32,
    temperature: Option<f64>,
    thinking: Option<Thinking>,
    output_config: Option<OutputConfig<'a>>,
    stream: bool,
}

#[derive(Serialize)]
struct Message<'a> {
    role: &'static str,
    content: MessageContent<'a>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum MessageContent<'a> {
    Text(Content<'a>),
    Blocks(Vec<Block<'a>>),
}

#[skip_serializing_none]
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text {
        text: &'a str,
    },
    ToolUse {
        id: &'a str,
        name: &'a str,
        input: Value,
    },
    ToolResult {
        tool_use_id: &'a str,
        content: String,
        cache_control: Option<Ephemeral>,
    },
    /// Signed, so it goes back as it came.
    #[serde(untagged)]
    Thought(&'a Value),
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a Value,
}

#[skip_serializing_none]
#[derive(Serialize)]
struct Thinking {
    r#type: &'static str,
    budget_tokens: Option<u32>,
}

#[skip_serializing_none]
#[derive(Serialize)]
struct OutputConfig<'a> {
    effort: Option<Effort>,
    format: Option<JsonSchema<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "json_schema")]
struct JsonSchema<'a> {
    schema: &'a Value,
}

pub(super) fn encode<'a>(draft: &'a Draft<'_>) -> Body<'a> {
    let settings = &draft.settings;
    let max_tokens = settings.max_tokens.unwrap_or(default_limit(settings.effort));
    let (thinking, effort) = match (settings.effort, draft.traits.thinking) {
        (None, _) => (None, None),
        (Some(Effort::None), _) => {
            (draft.traits.thinking_off.map(|r#type| Thinking { r#type, budget_tokens: None }), None)
        }
        (level, table::Thinking::Level) => {
            (Some(Thinking { r#type: "adaptive", budget_tokens: None }), level)
        }
        (Some(level), table::Thinking::Budget) => {
            let tokens = budget(level, max_tokens).filter(|_| !began_without_thought(&draft.turns));
            (tokens.map(|tokens| Thinking { r#type: "enabled", budget_tokens: Some(tokens) }), None)
        }
    };
    let format = draft.format.and_then(Format::schema).map(|schema| JsonSchema { schema });
    Body {
        model: draft.model,
        system: draft.system().map(|part| Content::of(&[part], Api::Anthropic, settings.caching)),
        messages: messages(draft),
        tools: draft.offer(|spec| Tool {
            name: &spec.name,
            description: &spec.description,
            input_schema: &spec.parameters,
        }),
        max_tokens,
        temperature: settings.temperature,
        thinking,
        output_config: (effort.is_some() || format.is_some()).then_some(OutputConfig { effort, format }),
        stream: draft.is_streamed,
    }
}

fn messages<'a>(draft: &'a Draft<'_>) -> Vec<Message<'a>> {
    use MessageContent::{Blocks, Text};
    let mut messages = Vec::from_iter(draft.turns.iter().map(|turn| match turn {
        Turn::User(parts) => Message {
            role: "user",
            content: Text(Content::of(parts, Api::Anthropic, draft.settings.caching)),
        },
        Turn::Assistant(text) => Message { role: "assistant", content: Text(Content::Text((*text).into())) },
        Turn::Calls { text, calls, own } => {
            Message { role: "assistant", content: Blocks(tool_use(text, calls, own)) }
        }
        Turn::Results(results) => {
            let blocks = results.iter().map(|result| Block::ToolResult {
                tool_use_id: &result.id,
                content: result_text(result),
                cache_control: None,
            });
            Message { role: "user", content: Blocks(blocks.collect()) }
        }
    }));
    match messages.last_mut().filter(|_| draft.marks_end()).map(|last| &mut last.content) {
        Some(Text(content)) => content.mark_end(),
        Some(Blocks(blocks)) => {
            if let Some(Block::ToolResult { cache_control, .. }) = blocks.last_mut() {
                *cache_control = Some(Ephemeral {});
            }
        }
        None => {}
    }
    messages
}

/// A turn that called tools. If this model wrote it, its blocks keep their order, with the thinking among them.
fn tool_use<'a>(text: &'a str, calls: &'a [ToolCall], own: &'a Value) -> Vec<Block<'a>> {
    let said = |text| unless_blank(text).map(|text| Block::Text { text });
    let mut calls = calls.iter().map(|call| Block::ToolUse {
        id: &call.id,
        name: &call.name,
        input: past_arguments(call),
    });
    let mut blocks = Vec::from_iter(said(text).filter(|_| own.is_null()));
    blocks.extend(items(own).filter_map(|block| match block["type"].as_str()? {
        _ if is_thought(block) => Some(Block::Thought(block)),
        "text" => said(block["text"].as_str()?),
        "tool_use" => calls.next(),
        _ => None,
    }));
    blocks.extend(calls);
    blocks
}

fn is_thought(block: &Value) -> bool {
    matches!(block["type"].as_str(), Some("thinking" | "redacted_thinking"))
}

/// A limit is required, and must leave room for the thinking that an effort stands for.
fn default_limit(effort: Option<Effort>) -> u32 {
    match effort {
        Some(Effort::High | Effort::Xhigh | Effort::Max) => 32_000,
        Some(Effort::Medium) => 16_000,
        _ => 8_192,
    }
}

/// Tokens of thought that leave a quarter of the limit for the answer, if the least allowed do.
fn budget(effort: Effort, limit: u32) -> Option<u32> {
    let wanted = effort.thinking_tokens().max(LEAST_THINKING_TOKENS);
    Some(wanted.min(limit / 4 * 3)).filter(|&tokens| tokens >= LEAST_THINKING_TOKENS)
}

/// Thinking cannot be turned on part way through a run of tool calls, as raising the limit might do.
fn began_without_thought(turns: &[Turn<'_>]) -> bool {
    let has_thought = |turn: &Turn<'_>| matches!(turn, Turn::Calls { own, .. } if items(own).any(is_thought));
    matches!(turns, [.., Turn::Results(_)] | [.., Turn::Results(_), Turn::User(_)])
        && !turns.iter().any(has_thought)
}

#[derive(Deserialize)]
struct Answer {
    content: Vec<SaidBlock>,
    stop_reason: Option<String>,
    #[serde(default, deserialize_with = "lenient")]
    usage: Option<Counts>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum SaidBlock {
    Text {
        #[serde(default, deserialize_with = "lenient")]
        text: String,
    },
    ToolUse {
        id: Option<String>,
        name: Option<String>,
        #[serde(default)]
        input: Value,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Counts {
    /// Without the cached ones.
    input_tokens: u64,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    output_tokens_details: Option<OutputDetails>,
}

#[derive(Deserialize)]
struct OutputDetails {
    thinking_tokens: Option<u64>,
}

pub(super) fn decode(body: &Value) -> Result<Decoded, Fault> {
    let Answer { content, stop_reason, usage } = typed(body)?;
    let usage = usage.map(Counts::usage);
    let finish = match stop_reason.as_deref() {
        Some("max_tokens" | "model_context_window_exceeded") => Finish::Length,
        Some("refusal") => Finish::Refused,
        // None of it may be used. An empty reply is still charged, and is asked for again.
        Some("schema_enforcement_failed") => return Ok(Decoded::new(String::new(), Finish::Complete, usage)),
        _ => Finish::Complete,
    };
    let mut decoded = Decoded::new(String::new(), finish, usage);
    for block in content {
        match block {
            SaidBlock::Text { text } => decoded.text.push_str(&text),
            SaidBlock::ToolUse { id, name, input } => decoded.calls.push(Call { id, name, arguments: input }),
            SaidBlock::Other => {}
        }
    }
    if !decoded.calls.is_empty() {
        decoded.turn = without_arguments(&body["content"], "", "input");
    }
    Ok(decoded)
}

impl Counts {
    fn usage(self) -> Usage {
        let cache_read = self.cache_read_input_tokens.unwrap_or(0);
        let cache_write = self.cache_creation_input_tokens.unwrap_or(0);
        Usage {
            input: self.input_tokens.saturating_add(cache_read).saturating_add(cache_write),
            cache_read,
            cache_write,
            output: self.output_tokens.unwrap_or(0),
            reasoning: self.output_tokens_details.and_then(|details| details.thinking_tokens).unwrap_or(0),
        }
    }
}
