//! All that goes into one request's body, in no API's terms.

use std::borrow::Cow;

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::endpoint::Endpoint;
use super::schema::{Asking, Format};
use super::settings::{PastThinking, Settings};
use crate::model::table::{Caching, Traits};
use crate::model::tool::Opaque;
use crate::model::{Message, Part, Request, ToolCall, ToolResult, ToolSpec};
use crate::text::hex;

pub(super) struct Draft<'a> {
    pub model: &'a str,
    pub traits: Traits,
    pub settings: Settings,
    /// The request's own, and then any instruction about the schema.
    system: Option<Cow<'a, str>>,
    /// The cached prefix ends with the system prompt.
    is_system_shared: bool,
    pub turns: Vec<Turn<'a>>,
    pub tools: &'a [ToolSpec],
    pub format: Option<&'a Format>,
    /// Sends calls that start alike to the same one of OpenAI's caches.
    pub cache_key: Option<String>,
    pub is_streamed: bool,
    /// Covers all that the model reads, if it may call tools.
    digest: Option<String>,
}

pub(super) enum Turn<'a> {
    User(Vec<Part<'a>>),
    Assistant(&'a str),
    Calls {
        text: &'a str,
        calls: &'a [ToolCall],
        /// The turn as this model wrote it, with its reasoning. Null if it did not, or would now refuse it.
        own: &'a Value,
    },
    /// The results of one turn's calls.
    Results(Vec<&'a ToolResult>),
}

impl<'a> Draft<'a> {
    pub fn new(
        endpoint: &'a Endpoint,
        request: &'a Request,
        settings: Settings,
        asking: Option<&'a Asking>,
    ) -> Self {
        let system =
            match (request.system.as_deref(), asking.and_then(|asking| asking.instruction.as_deref())) {
                (Some(system), Some(instruction)) => Some(Cow::Owned(format!("{system}\n\n{instruction}"))),
                (system, instruction) => system.or(instruction).map(Cow::Borrowed),
            };
        let digests = if request.tools.is_empty() { Vec::new() } else { digests(system.as_deref(), request) };
        let is_caching = settings.caching.is_some() && request.shares_enough_to_cache();
        let mut turns =
            turns(endpoint, request, first_with_thinking(request, &digests, settings.past_thinking));
        let mut is_system_shared =
            is_caching && system.as_deref().is_some_and(|text| !text.trim().is_empty());
        if let Some(Turn::User(parts)) = turns.first_mut().filter(|_| is_caching) {
            *parts = request.opening_parts();
            is_system_shared &= !matches!(parts.first(), Some(Part::Shared(_)));
        }
        add_pictures(&mut turns, request);
        Self {
            model: &endpoint.model,
            traits: endpoint.traits,
            cache_key: (settings.has_cache_key && request.may_write_cache())
                .then(|| cache_key(system.as_deref(), request)),
            settings,
            system,
            is_system_shared,
            turns,
            tools: &request.tools,
            format: asking.and_then(|asking| asking.format.as_ref()),
            is_streamed: false,
            digest: digests.into_iter().next_back(),
        }
    }

    pub fn system(&self) -> Option<Part<'_>> {
        self.system.as_deref().map(if self.is_system_shared { Part::Shared } else { Part::Text })
    }

    /// The tools in an API's terms, unless there are none.
    pub fn offer<T>(&self, tool: impl Fn(&'a ToolSpec) -> T) -> Option<Vec<T>> {
        (!self.tools.is_empty()).then(|| self.tools.iter().map(tool).collect())
    }

    /// Whether Anthropic is to cache the whole conversation, for the call that will continue it.
    pub fn marks_end(&self) -> bool {
        self.settings.caching == Some(Caching::Marks) && !self.tools.is_empty()
    }

    /// What is stored of a turn that answered this draft.
    pub fn keep(&self, endpoint: &Endpoint, turn: Value) -> Opaque {
        Opaque { after: self.digest.clone(), ..endpoint.keep(turn) }
    }
}

/// Reasoning goes back only to the model that wrote it, and only from the message at `thinking_from` on.
fn turns<'a>(endpoint: &Endpoint, request: &'a Request, thinking_from: usize) -> Vec<Turn<'a>> {
    let mut turns = Vec::new();
    for (place, message) in request.messages.iter().enumerate() {
        match (message, turns.last_mut()) {
            (Message::User(text), _) => turns.push(Turn::User(vec![Part::Text(text)])),
            (Message::Assistant(text), _) => turns.push(Turn::Assistant(text)),
            (Message::ToolUse(used), _) => {
                let own = used
                    .opaque
                    .as_ref()
                    .filter(|own| place >= thinking_from && own.origin == endpoint.origin());
                turns.push(Turn::Calls {
                    text: &used.text,
                    calls: &used.calls,
                    own: own.map_or(&Value::Null, |own| &own.turn),
                });
            }
            (Message::ToolResult(result), Some(Turn::Results(results))) => results.push(result),
            (Message::ToolResult(result), _) => turns.push(Turn::Results(vec![result])),
        }
    }
    turns
}

/// Most formats take no picture in a tool's result, so those follow in a turn of their own.
fn add_pictures<'a>(turns: &mut Vec<Turn<'a>>, request: &'a Request) {
    if let Some(Turn::User(parts)) = turns.first_mut().filter(|_| !request.pictures.is_empty()) {
        // Providers refuse a blank block.
        parts.retain(|part| !matches!(part, Part::Text(text) if text.trim().is_empty()));
        parts.extend(Part::of_pictures(&request.pictures));
    }
    for place in (0..turns.len()).rev() {
        let Turn::Results(results) = &turns[place] else { continue };
        let parts = Vec::from_iter(Part::of_pictures(results.iter().flat_map(|&result| &result.pictures)));
        if !parts.is_empty() {
            turns.insert(place + 1, Turn::User(parts));
        }
    }
}

/// Where the thinking that can be sent back begins.
///
/// A model that binds its thinking refuses a block if anything before it has changed, as when old results are
/// shortened. It also refuses a gap among the blocks, so all up to the last such turn are left out.
fn first_with_thinking(request: &Request, digests: &[String], past: PastThinking) -> usize {
    let is_stale = |(place, message): (usize, &Message)| match message {
        Message::ToolUse(used) => {
            used.opaque.as_ref().is_none_or(|own| own.after.as_ref() != digests.get(place))
        }
        _ => false,
    };
    match past {
        PastThinking::All => 0,
        PastThinking::Bound => {
            request.messages.iter().enumerate().rposition(is_stale).map_or(0, |place| place + 1)
        }
        PastThinking::None => request.messages.len(),
    }
}

/// For each message, and for the reply to come, a digest of all before it but the thinking.
fn digests(system: Option<&str>, request: &Request) -> Vec<String> {
    let mut hash = Sha256::new();
    // A hash takes all that it is given.
    _ = serde_json::to_writer(&mut hash, &(system, &request.tools));
    let mut digests = vec![short_hex(hash.clone())];
    for message in &request.messages {
        _ = serde_json::to_writer(&mut hash, &(message.text(), message.tool_calls()));
        digests.push(short_hex(hash.clone()));
    }
    digests
}

fn cache_key(system: Option<&str>, request: &Request) -> String {
    let start = request.shared_start().or(request.messages.first().map(Message::text));
    short_hex(Sha256::new().chain_update(system.unwrap_or_default()).chain_update(start.unwrap_or_default()))
}

fn short_hex(hash: Sha256) -> String {
    hex(&hash.finalize()[..16])
}
