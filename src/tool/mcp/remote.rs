//! One tool of a server: its name here, its calls, and its results and errors as text.

use std::collections::BTreeSet;
use std::error::Error;
use std::sync::Arc;

use async_trait::async_trait;
use rmcp::model::{CallToolRequestParams, CallToolResult, ContentBlock, ResourceContents};
use rmcp::service::ClientInitializeError;
use rmcp::transport::streamable_http_client::StreamableHttpError;
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::config::{ServerSpec, mask};
use crate::model::ToolSpec;
use crate::tool::{Caller, Tool};

const MAX_NAME_BYTES: usize = 64;
const HASH_DIGITS: usize = 8;
const GONE: &str = "the server has closed its connection";

pub(super) struct RemoteTool {
    peer: Peer<RoleClient>,
    /// What the server calls it.
    remote_name: String,
    spec: ToolSpec,
    only_reads: bool,
    is_callers: bool,
    /// Kept out of results, which go to the journal and to a model.
    key: Option<String>,
}

impl RemoteTool {
    /// Gives it a name that is not yet `taken`.
    pub fn offer(
        server_spec: &ServerSpec,
        peer: &Peer<RoleClient>,
        listed: &rmcp::model::Tool,
        taken: &mut BTreeSet<String>,
    ) -> Arc<dyn Tool> {
        let mut parameters = Map::clone(&listed.input_schema);
        // Some providers reject the first, and some insist on the second.
        parameters.shift_remove("$schema");
        parameters.entry("type").or_insert("object".into());
        let description = listed.description.as_deref().or(listed.title.as_deref()).unwrap_or(&listed.name);
        Arc::new(Self {
            peer: peer.clone(),
            remote_name: listed.name.to_string(),
            spec: ToolSpec::new(name(&server_spec.name, &listed.name, taken), description, parameters.into()),
            only_reads: listed.annotations.as_ref().is_some_and(|hints| hints.read_only_hint == Some(true)),
            is_callers: server_spec.is_caller,
            key: server_spec.key.clone(),
        })
    }
}

#[async_trait]
impl Tool for RemoteTool {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    fn only_reads(&self) -> bool {
        self.only_reads
    }

    async fn call(&self, arguments: Value, _: &Caller) -> Result<String, String> {
        let arguments = match arguments {
            Value::Object(arguments) => arguments,
            Value::Null => Map::new(),
            _ => return Err("the arguments must be a JSON object".into()),
        };
        let request = CallToolRequestParams::new(self.remote_name.clone()).with_arguments(arguments);
        let masked = |text: String| mask(&self.key, &text);
        match self.peer.call_tool(request).await {
            Ok(result) if result.is_error == Some(true) => Err(masked(text(&result))),
            Ok(result) => Ok(masked(text(&result))),
            // The run is about to stop. A model that heard of this would answer without its tool, and for good.
            Err(ServiceError::TransportClosed | ServiceError::TransportSend(_)) if self.is_callers => {
                std::future::pending().await
            }
            Err(cause) => Err(masked(request_error(&cause))),
        }
    }
}

/// `SERVER__TOOL`, sanitised so that every provider accepts it. A hash suffix resolves collisions.
fn name(server: &str, tool: &str, taken: &mut BTreeSet<String>) -> String {
    let plain = |letter: char| if letter.is_ascii_alphanumeric() || letter == '-' { letter } else { '_' };
    let mut name: String = format!("{server}__{tool}").chars().map(plain).collect();
    if !name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_') {
        name.insert(0, '_');
    }
    if name.len() > MAX_NAME_BYTES || taken.contains(&name) {
        let hash = format!("{:x}", Sha256::digest(format!("{server}\0{tool}")));
        name.truncate(MAX_NAME_BYTES - HASH_DIGITS - 1);
        name = format!("{name}_{}", &hash[..HASH_DIGITS]);
    }
    taken.insert(name.clone());
    name
}

fn text(result: &CallToolResult) -> String {
    if let (Some(structured), []) = (&result.structured_content, result.content.as_slice()) {
        return structured.to_string();
    }
    let block = |block: &ContentBlock| match block {
        ContentBlock::Text(block) => block.text.clone(),
        ContentBlock::ResourceLink(link) => format!("[a link to {}]", link.uri),
        ContentBlock::Resource(embedded) => match &embedded.resource {
            ResourceContents::TextResourceContents { text, .. } => text.clone(),
            _ => "[a binary file, which cannot be shown]".into(),
        },
        _ => "[an image or a sound, which cannot be shown]".into(),
    };
    result.content.iter().map(block).collect::<Vec<_>>().join("\n")
}

/// Why a handshake failed.
pub(super) fn handshake_error(cause: &ClientInitializeError) -> String {
    match cause {
        ClientInitializeError::ConnectionClosed(_) => GONE.into(),
        ClientInitializeError::TransportError { error, .. } => root(&*error.error),
        other => other.to_string(),
    }
}

/// Why a request failed.
pub(super) fn request_error(cause: &ServiceError) -> String {
    match cause {
        ServiceError::McpError(refusal) => refusal.message.to_string(),
        ServiceError::TransportClosed => GONE.into(),
        ServiceError::TransportSend(error) => root(&*error.error),
        other => other.to_string(),
    }
}

/// The root cause. The outer errors name Rust types, and URLs that may hold a key.
fn root(error: &(dyn Error + 'static)) -> String {
    // rmcp does not give this one as a source.
    if let Some(StreamableHttpError::Client(cause)) =
        error.downcast_ref::<StreamableHttpError<reqwest::Error>>()
    {
        return root(cause);
    }
    error.source().map_or_else(|| error.to_string(), root)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_valid_and_stay_apart() {
        let mut taken = BTreeSet::new();
        assert_eq!(name("fs", "read.file", &mut taken), "fs__read_file");
        assert_eq!(name("7 é", "a-b", &mut taken), "_7____a-b");
        for tool in ["read/file".to_owned(), "é".repeat(70), "é".repeat(71)] {
            assert!(name("fs", &tool, &mut taken).len() <= MAX_NAME_BYTES);
        }
        assert_eq!(taken.len(), 5);
    }
}
