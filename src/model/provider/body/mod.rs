//! Puts a request in genai's terms, from which genai writes a provider's format. Only Ollama's is written here.

mod cache;
mod chat;
mod conversation;
pub(super) mod ollama;
mod options;
mod thinking;

use genai::chat::{ChatOptions, ChatRequest};
use serde_json::{Value, json};

use super::endpoint::Endpoint;
use super::failure::Fault;
use super::schema::{Asking, Format};
use crate::model::{Request, ToolCall, ToolResult};

const EFFORTS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];

/// All that goes into one request's body.
pub(super) struct Draft<'a> {
    endpoint: &'a Endpoint,
    request: &'a Request,
    /// The request's own, and then any instruction about the schema.
    system: Option<String>,
    format: Option<&'a Format>,
    window: Option<u64>,
}

impl<'a> Draft<'a> {
    pub fn new(
        endpoint: &'a Endpoint,
        request: &'a Request,
        asking: Option<&'a Asking>,
        window: Option<u64>,
    ) -> Result<Self, Fault> {
        if let Some(word) = request.reasoning_effort.as_deref().filter(|word| !EFFORTS.contains(word)) {
            return Err(Fault::Unsendable(format!("there is no reasoning effort `{word}`")));
        }
        let instruction = asking.and_then(|asking| asking.instruction.as_deref());
        let system = match (request.system.as_deref(), instruction) {
            (Some(system), Some(instruction)) => Some(format!("{system}\n\n{instruction}")),
            (system, instruction) => system.or(instruction).map(str::to_owned),
        };
        let format = asking.and_then(|asking| asking.format.as_ref());
        Ok(Self { endpoint, request, system, format, window })
    }

    pub fn for_genai(&self) -> Result<(ChatRequest, ChatOptions), Fault> {
        Ok((conversation::request(self)?, options::options(self)))
    }

    fn effort(&self) -> Option<&str> {
        self.request.reasoning_effort.as_deref()
    }
}

/// Sets the field at a path of names, unless there is no value: some servers reject a null.
fn set(body: &mut Value, path: &[&str], value: Option<impl Into<Value>>) {
    if let Some(value) = value {
        *path.iter().fold(body, |parent, name| &mut parent[name]) = value.into();
    }
}

/// Servers parse past arguments, so broken ones would fail every later turn.
fn past_arguments(call: &ToolCall) -> Value {
    if call.arguments.is_object() { call.arguments.clone() } else { json!({}) }
}

/// Only words can say in every format that a call failed.
fn result_text(result: &ToolResult) -> String {
    if result.is_error { format!("Error: {}", result.text) } else { result.text.clone() }
}
