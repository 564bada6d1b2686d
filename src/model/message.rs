//! What is sent to a model and what comes back. These are journaled, so fields may only be added.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::graph::Usage;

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
    pub shared_bytes: Option<usize>,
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
}

/// A reply that arrived whole, whether or not it is a good answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reply {
    /// What the model wrote, without reasoning that the provider reports apart.
    pub text: String,
    /// Why it stopped writing.
    pub finish: Finish,
    /// The tokens used, unless the server did not say.
    pub usage: Option<Usage>,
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

impl Request {
    /// The length of all its text.
    pub(crate) fn text_bytes(&self) -> usize {
        let messages = self.messages.iter().map(|(Message::User(text) | Message::Assistant(text))| text);
        self.system.iter().chain(messages).map(String::len).sum()
    }
}

impl Reply {
    /// A complete reply.
    pub fn new(text: impl Into<String>, usage: Usage) -> Self {
        Self { text: text.into(), finish: Finish::Complete, usage: Some(usage) }
    }
}
