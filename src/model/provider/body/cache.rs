//! Tells a provider's prompt cache what will be sent again, without changing what the model reads.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Draft;
use crate::model::Request;

/// Puts Anthropic's marks where the shared part ends, and where a conversation with tools has got to.
pub(super) fn mark(request: &Request, system: Option<&mut Value>, messages: &mut [Value]) {
    if request.shares_enough_to_cache() {
        let shared = shared_text(request);
        // A blank block is refused.
        if shared.trim().is_empty() {
            system.and_then(mark_end);
        } else if let Some(first) = messages.first_mut() {
            mark_after(&mut first["content"], shared.len());
        }
    }
    if !request.tools.is_empty()
        && let Some(last) = messages.last_mut()
    {
        mark_end(&mut last["content"]);
    }
}

/// Sends calls that start alike to the same one of OpenAI's caches. Other servers may reject the field.
pub(super) fn key(draft: &Draft<'_>) -> Option<String> {
    let Draft { endpoint, request, system, .. } = draft;
    if !(endpoint.is_official && endpoint.provider == "openai" && request.may_write_cache()) {
        return None;
    }
    let start = match request.shared_bytes {
        Some(_) => shared_text(request),
        None => request.messages.first()?.text(),
    };
    let hash =
        Sha256::new().chain_update(system.as_deref().unwrap_or_default()).chain_update(start).finalize();
    Some(hash.iter().take(16).map(|byte| format!("{byte:02x}")).collect())
}

fn shared_text(request: &Request) -> &str {
    let first = request.messages.first().map_or("", |message| message.text());
    &first[..first.floor_char_boundary(request.shared_bytes.unwrap_or(0))]
}

fn mark_after(content: &mut Value, bytes: usize) -> Option<()> {
    let blocks = blocks(content)?;
    let (shared, own) = blocks.first()?["text"].as_str()?.split_at_checked(bytes)?;
    if !own.trim().is_empty() {
        let halves = [shared, own].map(text_block);
        blocks.splice(..1, halves);
    }
    mark_block(blocks.first_mut()?)
}

fn mark_end(content: &mut Value) -> Option<()> {
    mark_block(blocks(content)?.last_mut()?)
}

fn mark_block(block: &mut Value) -> Option<()> {
    block.as_object_mut()?.insert("cache_control".to_owned(), json!({ "type": "ephemeral" }));
    Some(())
}

/// Content as a list of blocks, since plain text cannot carry a mark.
fn blocks(content: &mut Value) -> Option<&mut Vec<Value>> {
    if let Some(text) = content.as_str().filter(|text| !text.trim().is_empty()) {
        *content = json!([text_block(text)]);
    }
    content.as_array_mut()
}

pub(super) fn text_block(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}
