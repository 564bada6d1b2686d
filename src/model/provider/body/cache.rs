//! Tells a provider's prompt cache what will be sent again, without changing what the model reads.

use genai::chat::{CacheControl, ChatMessage, ChatRequest, ContentPart};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Draft;
use crate::model::{Message, Request};

/// Where the mark for what tasks share goes.
enum Shared<'a> {
    System,
    /// The whole first message.
    First,
    /// The first message's shared start, and the rest of it.
    Split(&'a str, &'a str),
}

/// Puts Anthropic's marks where the shared part ends, and where a conversation with tools has got to.
pub(super) fn mark(request: &Request, chat: &mut ChatRequest) {
    let marked = Some(CacheControl::Ephemeral.into());
    if let Some(last) = chat.messages.last_mut().filter(|_| !request.tools.is_empty()) {
        last.options.clone_from(&marked);
    }
    match (shared(request), chat.messages.first_mut()) {
        (Some(Shared::System), _) => {
            if let Some(system) = chat.system.take_if(|system| !system.trim().is_empty()) {
                chat.messages.insert(0, ChatMessage { options: marked, ..ChatMessage::system(system) });
            }
        }
        (Some(Shared::First), Some(first)) => first.options = marked,
        // genai marks only the end of a message, and some servers would show two messages as two turns.
        (Some(Shared::Split(start, rest)), Some(first)) => {
            first.content = vec![ContentPart::from_custom(marked_text(start), None), rest.into()].into();
        }
        _ => {}
    }
}

/// The same marks on chat messages that are already written, as OpenRouter takes them.
pub(super) fn mark_written(request: &Request, system: Option<&mut Value>, turns: &mut [Value]) {
    match (shared(request), turns.first_mut()) {
        (Some(Shared::System), _) => system.into_iter().for_each(mark_end),
        (Some(Shared::First), Some(first)) => mark_end(first),
        (Some(Shared::Split(start, rest)), Some(first)) => {
            first["content"] = json!([marked_text(start), { "type": "text", "text": rest }]);
        }
        _ => {}
    }
    if let Some(last) = turns.last_mut().filter(|_| !request.tools.is_empty()) {
        mark_end(last);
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

/// A blank block is refused, so none is split off.
fn shared(request: &Request) -> Option<Shared<'_>> {
    let first = request.messages.first().filter(|_| request.shares_enough_to_cache())?;
    let (start, rest) = first.text().split_at_checked(shared_text(request).len())?;
    Some(match first {
        _ if start.trim().is_empty() => Shared::System,
        Message::User(_) if !rest.trim().is_empty() => Shared::Split(start, rest),
        _ => Shared::First,
    })
}

fn mark_end(message: &mut Value) {
    let content = &mut message["content"];
    let last = content.as_array_mut().and_then(|blocks| blocks.last_mut());
    if let Some(block) = last {
        *block = marked_text(block["text"].as_str().unwrap_or_default());
    } else if let Some(text) = content.as_str().filter(|text| !text.trim().is_empty()) {
        *content = json!([marked_text(text)]);
    }
}

fn marked_text(text: &str) -> Value {
    json!({ "type": "text", "text": text, "cache_control": { "type": "ephemeral" } })
}
