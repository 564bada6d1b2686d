//! The tool calls of one conversation and their results, kept within the model's window.
//!
//! Long output is shown a page at a time, and old output is dropped to make room for new. Neither is lost: the
//! model can ask for any page of any earlier result.

use std::ops::RangeInclusive;

use serde::Deserialize;
use serde_json::json;

use crate::model::{Message, Reply, ToolCall, ToolResult, ToolSpec, tokens};
use crate::text::clip;

pub(super) const READ_MORE: &str = "read_more";
pub(super) const UNSEEN: &str = "the file holds pictures, and you cannot see pictures. Say so in your answer";
const LONGEST_PAGE: usize = 24_000;
const SHORTEST_PAGE: usize = 500;
/// A result this short saves nothing by being taken out.
const SHORT_RESULT: usize = 200;
/// How much of each dropped call the model is reminded of.
const REMINDER_BYTES: usize = 100;

/// A reply that called tools, and the results so far.
struct Round {
    reply: Reply,
    /// In the order of the calls. Each is whole, and has the number that `read_more` knows it by.
    results: Vec<Option<(usize, ToolResult)>>,
    /// What the model is told after the results.
    notice: Option<String>,
}

#[derive(Default)]
pub(super) struct Transcript {
    rounds: Vec<Round>,
    /// The user's messages and the answers that they follow, each with the number of rounds before it.
    exchanges: Vec<(usize, Message)>,
    results: usize,
    /// How many of the first rounds are left out, and how many have their results replaced by a note.
    dropped: usize,
    elided: usize,
    /// The model has refused a request with pictures.
    is_blind: bool,
}

impl Transcript {
    pub fn rounds(&self) -> usize {
        self.rounds.len()
    }

    pub fn has_called(&self, call: &ToolCall) -> bool {
        let mut earlier = self.rounds.iter().flat_map(|round| &round.reply.tool_calls);
        earlier.any(|earlier| earlier.name == call.name && earlier.arguments == call.arguments)
    }

    /// Leaves pictures out from now on, and says whether that changes anything.
    pub fn drop_pictures(&mut self) -> bool {
        let mut results = self.rounds.iter().flat_map(|round| round.results.iter().flatten());
        results.any(|(_, result)| !result.pictures.is_empty()) && !std::mem::replace(&mut self.is_blind, true)
    }

    pub fn open_round(&mut self, reply: Reply, notice: Option<String>) {
        self.rounds.push(Round { results: vec![None; reply.tool_calls.len()], reply, notice });
    }

    pub fn add_message(&mut self, answer: Option<String>, message: String) {
        let messages = answer.map(Message::Assistant).into_iter().chain([Message::User(message)]);
        self.exchanges.extend(messages.map(|message| (self.rounds.len(), message)));
    }

    /// The calls that have no result yet.
    pub fn open_calls(&self) -> Vec<ToolCall> {
        let calls = self
            .rounds
            .last()
            .into_iter()
            .flat_map(|round| round.reply.tool_calls.iter().zip(&round.results));
        calls.filter(|(_, result)| result.is_none()).map(|(call, _)| call.clone()).collect()
    }

    pub fn accept(&mut self, result: ToolResult) {
        let Some(Round { reply, results, .. }) = self.rounds.last_mut() else { return };
        if let Some(index) = reply.tool_calls.iter().position(|call| call.id == result.id) {
            // Numbered by index, since parallel calls end in another order when they are replayed.
            let before = self.results - results.iter().flatten().count();
            self.results += usize::from(results[index].is_none());
            results[index] = Some((before + index + 1, result));
        }
    }

    /// Answers a call to `read_more`.
    pub fn read_more(&self, call: &ToolCall, room: usize) -> ToolResult {
        #[derive(Deserialize)]
        struct Wanted {
            result: usize,
            #[serde(default)]
            from: usize,
        }
        let mut results = self.rounds.iter().flat_map(|round| round.results.iter().flatten());
        let wanted = Wanted::deserialize(&call.arguments).ok();
        match wanted
            .and_then(|wanted| Some((results.find(|(number, _)| *number == wanted.result)?, wanted.from)))
        {
            Some(((number, result), from)) => {
                call.result(page(&result.text, *number, from, page_bytes(room)))
            }
            None => call.error("give `result` and `from` as the note on an earlier result shows them"),
        }
    }

    /// The messages to send, in about `room` bytes, and whether any output in them is incomplete.
    pub fn messages(&mut self, room: usize) -> (Vec<Message>, bool) {
        // Freeing half the room at once keeps the prefix unchanged for many calls, which suits the prompt cache.
        let target = if self.bytes(room) > room { room / 2 } else { room };
        while self.bytes(room) > target && self.elided + 1 < self.rounds.len() {
            self.elided += 1;
        }
        while self.bytes(room) > room && self.dropped + 1 < self.rounds.len() {
            self.dropped += 1;
        }
        let is_long = |(_, result): &(usize, ToolResult)| result.text.len() > page_bytes(room);
        let is_paged = self.rounds.iter().any(|round| round.results.iter().flatten().any(is_long));
        (self.render(room), is_paged || self.elided > 0)
    }

    /// What the model did in the rounds that are left out.
    pub fn reminder(&self) -> Option<String> {
        let calls = self.rounds[..self.dropped].iter().flat_map(|round| &round.reply.tool_calls);
        let calls = calls.map(|call| {
            format!("\n- {}", clip(&format!("{} {}", call.name, call.arguments), REMINDER_BYTES))
        });
        (self.dropped > 0).then(|| {
            format!("\n\nYour first calls are left out to save room. They were:{}", String::from_iter(calls))
        })
    }

    fn bytes(&self, room: usize) -> usize {
        let messages = self.render(room);
        let pictures = messages.iter().flat_map(Message::pictures).map(tokens::picture_bytes);
        messages.iter().map(Message::bytes).chain(pictures).sum()
    }

    fn render(&self, room: usize) -> Vec<Message> {
        // Unlike tool calls, what the user has said is never dropped.
        let said_after = |rounds: RangeInclusive<usize>| {
            let exchanges = self.exchanges.iter().filter(move |(before, _)| rounds.contains(before));
            exchanges.map(|(_, message)| message.clone())
        };
        let mut messages = Vec::from_iter(said_after(0..=self.dropped));
        for (position, round) in self.rounds.iter().enumerate().skip(self.dropped) {
            messages.push(round.reply.clone().into());
            // Many long results at once share the room.
            let bytes = page_bytes(room).min(room / round.results.len().max(1)).max(SHORTEST_PAGE);
            for (index, (number, result)) in round.results.iter().flatten().enumerate() {
                let mut text = match result.name.as_str() {
                    _ if position < self.elided && result.text.len() > SHORT_RESULT => {
                        page(&result.text, *number, 0, 0)
                    }
                    READ_MORE => result.text.clone(),
                    _ => page(&result.text, *number, 0, bytes),
                };
                let mut pictures = result.pictures.clone();
                if !pictures.is_empty() && (self.is_blind || position < self.elided) {
                    let why = if self.is_blind { UNSEEN } else { "its pictures are left out to save room" };
                    text.push_str(&format!("\n[{why}]"));
                    pictures.clear();
                }
                let notice = round.notice.iter().filter(|_| index + 1 == round.results.len());
                text.extend(notice.map(|notice| format!("\n\n[{notice}]")));
                let (id, name) = (result.id.clone(), result.name.clone());
                messages.push(ToolResult { id, name, text, is_error: result.is_error, pictures }.into());
            }
            messages.extend(said_after(position + 1..=position + 1));
        }
        messages
    }
}

pub(super) fn read_more_spec() -> ToolSpec {
    let properties = json!({"result": {"type": "integer"}, "from": {"type": "integer"}});
    let parameters = json!({"type": "object", "properties": properties, "required": ["result", "from"]});
    ToolSpec::new(
        READ_MORE,
        "Shows the rest of an earlier result, where a note says that there is more.",
        parameters,
    )
}

fn page_bytes(room: usize) -> usize {
    (room / 3).clamp(SHORTEST_PAGE, LONGEST_PAGE)
}

/// Up to `bytes` of `text` from `from` on, with a note that says how to go on.
fn page(text: &str, number: usize, from: usize, bytes: usize) -> String {
    let start = text.floor_char_boundary(from);
    let end = text.floor_char_boundary(start + bytes);
    match text.len() - end {
        0 => text[start..].to_owned(),
        left => format!(
            "{}\n[{left} more bytes: call {READ_MORE} with result {number} and from {end}]",
            &text[start..end]
        ),
    }
}
