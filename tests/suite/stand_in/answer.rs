//! What a test tells the stand-in to do with a call.

use std::thread;
use std::time::Duration;

use serde_json::Value;

use super::Call;
use super::connection::Connection;
use super::format::Format;

/// The stand-in's answer to one call, which it gives in that call's format.
#[derive(Debug, Clone)]
pub struct Answer {
    action: Action,
    headers: Vec<(String, String)>,
    code: Option<String>,
    delay: Duration,
}

#[derive(Debug, Clone)]
enum Action {
    Reply { text: String, is_cut_short: bool },
    Error { status: u16, message: String },
    Raw { status: u16, body: String },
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
        Self { action, headers: Vec::new(), code: None, delay: Duration::ZERO }
    }

    /// Lets the time pass for which the call is in flight.
    pub(super) fn wait(&self, connection: &mut Connection) {
        thread::sleep(self.delay);
        if matches!(self.action, Action::Hang) {
            connection.wait_until_closed();
        }
    }

    /// None if the connection is to end.
    pub(super) fn send(&self, format: Format, call: &Call, connection: &mut Connection) -> Option<()> {
        let (status, body) = match &self.action {
            Action::Reply { text, is_cut_short } => {
                (200, format.reply(call, text, *is_cut_short).to_string())
            }
            Action::Error { status, message } => {
                (*status, format.error(*status, message, self.code.as_deref()).to_string())
            }
            Action::Raw { status, body } => (*status, body.clone()),
            Action::Half(text) => {
                connection.respond_by_half(&self.headers, &format.reply(call, text, false).to_string());
                return None;
            }
            Action::Hang | Action::Reset => return None,
        };
        connection.respond(status, &self.headers, &body)
    }
}
