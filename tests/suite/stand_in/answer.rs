//! What a test tells the stand-in to do with a call.

use std::thread;
use std::time::Duration;

use serde_json::Value;

use super::connection::Connection;
use super::format::Format;
use super::{Call, stream, tools};

/// The stand-in's answer to one call, which it gives in that call's format.
#[derive(Debug, Clone)]
pub struct Answer {
    action: Action,
    headers: Vec<(String, String)>,
    code: Option<String>,
    delay: Duration,
    cut: Option<Cut>,
}

/// How a stream falls short.
#[derive(Debug, Clone, Copy)]
enum Cut {
    Closed(usize),
    Stalled,
}

#[derive(Debug, Clone)]
enum Action {
    Reply { text: String, is_cut_short: bool },
    Error { status: u16, message: String },
    Raw { status: u16, body: String },
    Tools(Vec<(String, Value)>),
    Half(String),
    Hang,
    Reset,
}

impl Answer {
    /// A complete reply.
    pub fn text(text: impl Into<String>) -> Self {
        Self::new(Action::Reply { text: text.into(), is_cut_short: false })
    }

    /// A complete reply whose text is this JSON.
    pub fn json(value: Value) -> Self {
        Self::text(value.to_string())
    }

    /// A reply that calls these tools. Arguments that are a string are sent as they stand.
    pub fn tools(calls: &[(&str, Value)]) -> Self {
        Self::new(Action::Tools(
            calls.iter().map(|(name, arguments)| ((*name).into(), arguments.clone())).collect(),
        ))
    }

    /// Ends a stream in good order, but this many events early.
    pub fn without_last_events(mut self, count: usize) -> Self {
        self.cut = Some(Cut::Closed(count));
        self
    }

    /// Falls silent half-way through the body.
    pub fn stalling(mut self) -> Self {
        self.cut = Some(Cut::Stalled);
        self
    }

    /// A reply that reached the limit on output tokens.
    pub fn cut_short(text: impl Into<String>) -> Self {
        Self::new(Action::Reply { text: text.into(), is_cut_short: true })
    }

    /// An error in the shape that the API gives its errors.
    pub fn error(status: u16, message: impl Into<String>) -> Self {
        Self::new(Action::Error { status, message: message.into() })
    }

    /// Exactly this body.
    pub fn raw(status: u16, body: impl ToString) -> Self {
        Self::new(Action::Raw { status, body: body.to_string() })
    }

    /// Silence, until the client goes or the stand-in is dropped.
    pub fn hang() -> Self {
        Self::new(Action::Hang)
    }

    /// A reset of the connection.
    pub fn reset() -> Self {
        Self::new(Action::Reset)
    }

    /// A reply whose connection closes half-way through the body.
    pub fn half(text: impl Into<String>) -> Self {
        Self::new(Action::Half(text.into()))
    }

    /// Adds a header.
    pub fn header(mut self, name: impl Into<String>, value: impl ToString) -> Self {
        self.headers.push((name.into(), value.to_string()));
        self
    }

    /// Gives an error its machine-readable code.
    pub fn code(mut self, code: impl Into<String>) -> Self {
        self.code = Some(code.into());
        self
    }

    /// Waits this long first.
    pub fn after(mut self, delay: Duration) -> Self {
        self.delay = delay;
        self
    }

    fn new(action: Action) -> Self {
        Self { action, headers: Vec::new(), code: None, delay: Duration::ZERO, cut: None }
    }

    /// Whether the model gets to read the prompt.
    pub(super) fn is_reply(&self) -> bool {
        matches!(self.action, Action::Reply { .. } | Action::Tools(_) | Action::Half(_))
    }

    /// Lets the time pass for which the call is in flight.
    pub(super) fn wait(&self, connection: &mut Connection) {
        thread::sleep(self.delay);
        if matches!(self.action, Action::Hang) {
            connection.wait_until_closed();
        }
    }

    /// Its status and body, as a line of a batch's results has them.
    pub(super) fn in_batch(&self, format: Format, call: &Call) -> (u16, Value) {
        match &self.action {
            Action::Reply { text, is_cut_short } => (200, format.reply(call, text, *is_cut_short)),
            Action::Error { status, message } => {
                (*status, format.error(*status, message, self.code.as_deref()))
            }
            Action::Raw { status, body } => (*status, serde_json::from_str(body).unwrap()),
            _ => panic!("a batch has no such answer"),
        }
    }

    /// None if the connection is to end.
    pub(super) fn send(&self, format: Format, call: &Call, connection: &mut Connection) -> Option<()> {
        let written = |reply: Value| {
            if !call.is_streamed {
                return reply.to_string();
            }
            let mut events = stream::events(format, &reply);
            if let Some(Cut::Closed(missing)) = self.cut {
                events.truncate(events.len().saturating_sub(missing));
            }
            events.concat()
        };
        let (status, body) = match &self.action {
            Action::Reply { text, is_cut_short } => (200, written(format.reply(call, text, *is_cut_short))),
            Action::Tools(calls) => (200, written(tools::reply(format, call, calls))),
            Action::Error { status, message } => {
                (*status, format.error(*status, message, self.code.as_deref()).to_string())
            }
            Action::Raw { status, body } => (*status, body.clone()),
            Action::Half(text) => {
                connection.respond_by_half(&self.headers, &written(format.reply(call, text, false)));
                return None;
            }
            Action::Hang | Action::Reset => return None,
        };
        if matches!(self.cut, Some(Cut::Stalled)) {
            connection.send_half(&self.headers, &body);
            connection.wait_until_closed();
            return None;
        }
        connection.respond(status, &self.headers, &body)
    }
}
