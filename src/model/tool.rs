//! Tools that a model is offered, its calls to them, and their results. These are journaled.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::picture::Picture;

/// Room for the instructions that a provider adds when any tool is offered.
const OFFER_FRAMING_BYTES: usize = 1_024;
/// Room for the markup around one tool, call or result.
const FRAMING_BYTES: usize = 96;

/// A tool that a model may call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolSpec {
    /// Every provider takes up to 64 letters, digits, `_` and `-`.
    pub name: String,
    /// What it does, and when to use it.
    pub description: String,
    /// The JSON Schema of its arguments, which are an object.
    pub parameters: Value,
}

/// A model's request to run a tool.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// Unique within the conversation.
    pub id: String,
    /// The tool's name, which may be none that was offered.
    pub name: String,
    /// Unchecked. What was not valid JSON is kept as a string.
    pub arguments: Value,
}

/// A turn in which the model called tools. [`Message`](super::Message) gives its text and calls.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolUse {
    pub(crate) text: String,
    pub(crate) calls: Vec<ToolCall>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) opaque: Option<Box<Opaque>>,
}

/// What came of a [`ToolCall`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolResult {
    /// The call's id.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// The tool's output, or what went wrong.
    pub text: String,
    /// Whether the call failed.
    pub is_error: bool,
    /// What the tool shows besides its text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pictures: Vec<Picture>,
}

/// A turn as its provider wrote it, less the calls' arguments. It holds signed or encrypted reasoning.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Opaque {
    /// The model and format that it came from. Any other would reject it.
    pub origin: String,
    pub turn: Value,
    /// A digest of what the model had read when it wrote the turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
}

impl ToolSpec {
    /// A tool whose arguments fit the JSON Schema `parameters`.
    pub fn new(name: impl Into<String>, description: impl Into<String>, parameters: Value) -> Self {
        Self { name: name.into(), description: description.into(), parameters }
    }
}

impl ToolCall {
    /// A call to the tool `name`.
    pub fn new(id: impl Into<String>, name: impl Into<String>, arguments: Value) -> Self {
        Self { id: id.into(), name: name.into(), arguments }
    }

    /// The result of this call, if it worked.
    pub(crate) fn result(&self, text: impl Into<String>) -> ToolResult {
        ToolResult {
            id: self.id.clone(),
            name: self.name.clone(),
            text: text.into(),
            is_error: false,
            pictures: Vec::new(),
        }
    }

    /// The result of this call, if it failed.
    pub(crate) fn error(&self, text: impl Into<String>) -> ToolResult {
        ToolResult { is_error: true, ..self.result(text) }
    }

    fn bytes(&self) -> usize {
        FRAMING_BYTES + self.id.len() + self.name.len() + self.arguments.to_string().len()
    }
}

impl ToolUse {
    pub(super) fn bytes(&self) -> usize {
        let opaque = self.opaque.as_ref().map_or(0, |opaque| opaque.turn.to_string().len());
        self.text.len() + opaque + self.calls.iter().map(ToolCall::bytes).sum::<usize>()
    }
}

impl ToolResult {
    pub(super) fn bytes(&self) -> usize {
        // Some formats show the model a result as a JSON string.
        FRAMING_BYTES + self.id.len() + self.name.len() + Value::from(self.text.as_str()).to_string().len()
    }
}

/// A bound on what a model reads when it is offered these tools.
pub(super) fn offer_bytes(tools: &[ToolSpec]) -> usize {
    // Indented, as some chat templates print a schema.
    let bytes = |tool: &ToolSpec| {
        FRAMING_BYTES + tool.name.len() + tool.description.len() + format!("{:#}", tool.parameters).len()
    };
    if tools.is_empty() { 0 } else { OFFER_FRAMING_BYTES + tools.iter().map(bytes).sum::<usize>() }
}
