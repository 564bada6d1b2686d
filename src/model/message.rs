//! What is sent to a model and what comes back. These are journaled, so fields may only be added.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Headroom;
use super::confidence::Confidences;
use super::tool::{self, Opaque, ToolCall, ToolResult, ToolSpec, ToolUse};
use crate::graph::{Money, Usage};
use crate::picture::Picture;

/// About 512 tokens, the least that any of Anthropic's models caches.
const SHORTEST_CACHED_BYTES: usize = 2_048;

/// One call's worth of conversation and settings.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Request {
    /// Standing instructions, which many tasks share.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub system: Option<String>,
    /// The conversation so far. It ends with a message to the model.
    pub messages: Vec<Message>,
    /// How many bytes at the start of the first message other tasks send too, after the same `system`.
    /// Unset if nothing is shared, so that a provider's prompt cache would only add to the cost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) shared_bytes: Option<usize>,
    /// They follow the first message's text. Only a model that [sees them](super::Profile::with_pictures) gets any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pictures: Vec<Picture>,
    /// The tools that the model may call.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<ToolSpec>,
    /// The JSON Schema that the reply's text must fit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schema: Option<Arc<Value>>,
    /// The sampling temperature; the model's own default if unset.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub temperature: Option<f64>,
    /// The most tokens that the reply may take, reasoning included.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u32>,
    /// How hard to reason: `none`, `minimal`, `low`, `medium`, `high`, `xhigh` or `max`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reasoning_effort: Option<String>,
    /// Log probabilities are wanted, if the model has them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_rated: bool,
}

/// One turn of a conversation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Message {
    /// Text for the model.
    User(String),
    /// Text that the model wrote earlier.
    Assistant(String),
    /// A reply that called tools. One result for each call must follow it.
    ToolUse(ToolUse),
    /// What came of a tool call.
    ToolResult(ToolResult),
}

/// A piece of a prompt.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Part<'a> {
    /// Other tasks send this too, and all that comes before it.
    Shared(&'a str),
    Text(&'a str),
    Picture(&'a Picture),
}

/// A reply that arrived whole, whether or not it is a good answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reply {
    /// What the model wrote, without reasoning that the provider reports apart.
    pub text: String,
    /// Why it stopped writing.
    #[serde(default = "complete")]
    pub finish: Finish,
    /// The tokens used, unless the server did not say.
    pub usage: Option<Usage>,
    /// The tools that it calls. A reply that was cut off or refused calls none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) opaque: Option<Box<Opaque>>,
    /// What the provider says that the call cost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) cost: Option<Money>,
    #[serde(default, skip_serializing_if = "Confidences::is_empty")]
    pub(crate) confidences: Confidences,
    #[serde(skip)]
    pub(crate) headroom: Headroom,
    /// It came in a batch or on the flex tier.
    #[serde(skip)]
    pub(crate) is_half_price: bool,
}

/// Why a model stopped writing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Finish {
    /// It had said all that it meant to.
    Complete,
    /// It reached the limit on output tokens, or the end of its window.
    Length,
    /// It declined, or a content filter stopped it. The text is its reason, if it gave one.
    Refused,
}

fn complete() -> Finish {
    Finish::Complete
}

impl Request {
    /// A request with this one message and no settings.
    pub fn new(prompt: impl Into<String>) -> Self {
        Self { messages: vec![Message::User(prompt.into())], ..Self::default() }
    }

    /// A bound on the bytes, and so the tokens, of all that the model reads but the schema.
    pub(crate) fn text_bytes(&self) -> usize {
        self.preamble_bytes() + self.messages.iter().map(Message::bytes).sum::<usize>()
    }

    /// Its own pictures, and those that tools have returned.
    pub(crate) fn all_pictures(&self) -> impl Iterator<Item = &Picture> {
        self.pictures.iter().chain(self.messages.iter().flat_map(Message::pictures))
    }

    /// The request as the journal keeps it, which knows pictures by their hashes.
    pub(crate) fn without_picture_bytes(&self) -> Cow<'_, Self> {
        if self.all_pictures().next().is_none() {
            return Cow::Borrowed(self);
        }
        let mut request = self.clone();
        request.pictures.iter_mut().for_each(Picture::drop_bytes);
        for message in &mut request.messages {
            if let Message::ToolResult(result) = message {
                result.pictures.iter_mut().for_each(Picture::drop_bytes);
            }
        }
        Cow::Owned(request)
    }

    /// The start of the first message that other tasks send too.
    pub(crate) fn shared_start(&self) -> Option<&str> {
        let first = self.messages.first()?.text();
        Some(&first[..first.floor_char_boundary(self.shared_bytes?)])
    }

    /// The first message in parts. Providers refuse a blank one, so none is split off.
    pub(crate) fn opening_parts(&self) -> Vec<Part<'_>> {
        let first = self.messages.first().map_or("", Message::text);
        match first.split_at(self.shared_start().map_or(0, str::len)) {
            (start, _) if start.trim().is_empty() => vec![Part::Text(first)],
            (_, rest) if rest.trim().is_empty() => vec![Part::Shared(first)],
            (start, rest) => vec![Part::Shared(start), Part::Text(rest)],
        }
    }

    /// Whether what other tasks send too is long enough for a provider to cache.
    pub(crate) fn shares_enough_to_cache(&self) -> bool {
        let is_long = |shared: usize| shared.saturating_add(self.preamble_bytes()) >= SHORTEST_CACHED_BYTES;
        self.shared_bytes.is_some_and(is_long)
    }

    /// Whether a provider may be asked to cache some of it, which costs more than plain input.
    pub(crate) fn may_write_cache(&self) -> bool {
        self.shares_enough_to_cache() || !self.tools.is_empty()
    }

    fn preamble_bytes(&self) -> usize {
        self.system.as_ref().map_or(0, String::len) + tool::offer_bytes(&self.tools)
    }
}

impl<'a> Part<'a> {
    /// Each picture after its caption.
    pub fn of_pictures(pictures: impl IntoIterator<Item = &'a Picture>) -> impl Iterator<Item = Self> {
        let parts = |picture: &'a Picture| {
            picture.caption().map(Self::Text).into_iter().chain([Self::Picture(picture)])
        };
        pictures.into_iter().flat_map(parts)
    }
}

impl Message {
    /// Its text, without any tool calls.
    pub fn text(&self) -> &str {
        match self {
            Self::User(text) | Self::Assistant(text) => text,
            Self::ToolUse(turn) => &turn.text,
            Self::ToolResult(result) => &result.text,
        }
    }

    /// The tools that the model called in this turn.
    pub fn tool_calls(&self) -> &[ToolCall] {
        match self {
            Self::ToolUse(turn) => &turn.calls,
            _ => &[],
        }
    }

    pub(crate) fn pictures(&self) -> &[Picture] {
        if let Self::ToolResult(result) = self { &result.pictures } else { &[] }
    }

    pub(crate) fn bytes(&self) -> usize {
        match self {
            Self::User(text) | Self::Assistant(text) => text.len(),
            Self::ToolUse(turn) => turn.bytes(),
            Self::ToolResult(result) => result.bytes(),
        }
    }
}

impl From<Reply> for Message {
    /// The model's turn, to be sent back with the rest of the conversation.
    fn from(Reply { text, tool_calls, opaque, .. }: Reply) -> Self {
        if tool_calls.is_empty() {
            return Self::Assistant(text);
        }
        Self::ToolUse(ToolUse { text, calls: tool_calls, opaque })
    }
}

impl From<ToolResult> for Message {
    fn from(result: ToolResult) -> Self {
        Self::ToolResult(result)
    }
}

impl Reply {
    /// A complete reply.
    pub fn new(text: impl Into<String>, usage: Usage) -> Self {
        Self::ended(text.into(), Finish::Complete, Some(usage))
    }

    /// The same reply, calling these tools.
    #[must_use]
    pub fn with_tool_calls(self, calls: impl IntoIterator<Item = ToolCall>) -> Self {
        Self { tool_calls: calls.into_iter().collect(), ..self }
    }

    /// Whether it is complete, and has nothing but its text and what it cost.
    pub(crate) fn is_text_alone(&self) -> bool {
        let Self {
            finish,
            tool_calls,
            opaque,
            confidences,
            text: _,
            usage: _,
            cost: _,
            headroom: _,
            is_half_price: _,
        } = self;
        *finish == Finish::Complete && tool_calls.is_empty() && opaque.is_none() && confidences.is_empty()
    }

    pub(crate) fn ended(text: String, finish: Finish, usage: Option<Usage>) -> Self {
        Self {
            text,
            finish,
            usage,
            tool_calls: Vec::new(),
            opaque: None,
            cost: None,
            confidences: Confidences::new(),
            headroom: Headroom::default(),
            is_half_price: false,
        }
    }
}
