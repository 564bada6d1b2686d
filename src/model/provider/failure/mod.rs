//! Turns whatever went wrong with a call into a [`Failure`] that is safe to show and to store.

mod complaint;
mod overflow;
mod wait;

use std::error::Error;
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

pub(super) use self::complaint::Complaint;
pub(crate) use self::complaint::failure_in_words;
use super::endpoint::Endpoint;
use super::headers;
use crate::graph::{Failure, FailureKind, Overflow};
use crate::model::Request;

const LONGEST_MESSAGE_CHARS: usize = 320;
/// A shorter key is a placeholder such as `x`, and hiding it would garble every message.
const SHORTEST_KEY_BYTES: usize = 6;

/// What went wrong with a call, before it is interpreted.
pub(super) enum Fault {
    /// The request could not be written.
    Unsendable(String),
    /// The connection failed or broke.
    Transport(reqwest::Error),
    /// The server answered with an error status.
    Status { status: StatusCode, headers: Box<HeaderMap>, body: String },
    /// A 200 held this error.
    Embedded(Value),
    /// A stream held this error, after events that may be billed.
    Interrupted(Value),
    /// A 200 held neither an answer nor an error.
    Junk,
    /// Nothing arrived for this long.
    Silent(Duration),
    /// A stream ended before its last event.
    Unfinished,
    /// Its batch expired or was cancelled first.
    Unanswered,
    /// The answer grew past this many bytes.
    Oversized(usize),
    /// The server answered a prompt that it had cut down to its window.
    Truncated { window: u64 },
}

impl Fault {
    /// The server's error, if it came before any of a reply.
    pub fn complaint(&self, request: &Request) -> Option<Complaint> {
        match self {
            Self::Status { status, body, .. } => Some(Complaint::in_error(*status, body, request)),
            Self::Embedded(error) => Some(Complaint::in_success(error, request)),
            _ => None,
        }
    }

    /// The address is the likely mistake behind a redirect or a missing route.
    pub fn is_misdirected(&self) -> bool {
        matches!(self, Self::Status { status, .. } if status.is_redirection() || matches!(status.as_u16(), 404 | 405))
    }

    pub fn into_failure(self, endpoint: &Endpoint, request: &Request) -> Failure {
        let (provider, is_misdirected) = (&endpoint.provider, self.is_misdirected());
        let mut failure = match self {
            Self::Unsendable(reason) => Failure::new(FailureKind::Provider, reason),
            Self::Transport(cause) => broken_connection(&cause, endpoint),
            Self::Status { status, headers, body } => {
                let mut complaint = Complaint::in_error(status, &body, request);
                complaint.wait = wait::in_headers(&headers).or(complaint.wait);
                let place = if is_misdirected { format!(" at {}", endpoint.url) } else { String::new() };
                let mut failure =
                    complaint.failure(&format!("{provider} answered {}{place}", status.as_u16()));
                let is_keyless = failure.kind == FailureKind::Auth && endpoint.key.is_none();
                let advice = is_keyless.then(|| match endpoint.key_envs.first() {
                    Some(variable) => format!("no key was sent, since {variable} is not set; "),
                    None => "no key was sent, and --key-env VARIABLE names one; ".into(),
                });
                // The flex tier says in this way that it has no capacity, which is not the task's fault.
                if endpoint.is_flex && status == StatusCode::SERVICE_UNAVAILABLE {
                    failure.kind = FailureKind::Pressure;
                }
                failure.message.insert_str(0, complaint.advice().or(advice.as_deref()).unwrap_or_default());
                failure
            }
            Self::Embedded(error) => {
                let lead = format!("{provider} answered 200 with an error");
                let mut failure = Complaint::in_success(&error, request).failure(&lead);
                // The model may have written for a while before the server failed.
                failure.unconfirmed = failure.kind == FailureKind::Passing;
                failure
            }
            Self::Interrupted(error) => {
                let lead = format!("{provider}'s stream ended with an error");
                Complaint::in_success(&error, request).failure(&lead).unconfirmed()
            }
            Self::Junk => {
                let message = format!("{provider} answered 200 with something that is not a model's reply");
                Failure::new(FailureKind::Passing, message).unconfirmed()
            }
            Self::Silent(time) => {
                let message = format!("{provider} sent nothing for {}", humantime::format_duration(time));
                Failure::new(FailureKind::Passing, message).unconfirmed()
            }
            Self::Unfinished => {
                let message = format!("{provider}'s stream ended before the reply was whole");
                Failure::new(FailureKind::Passing, message).unconfirmed()
            }
            Self::Unanswered => Failure::new(FailureKind::Passing, "its batch ended before it was answered"),
            Self::Oversized(bytes) => {
                let message =
                    format!("{provider}'s answer passed {} MiB; --max-tokens limits it", bytes >> 20);
                Failure::new(FailureKind::BadAnswer, message).unconfirmed()
            }
            Self::Truncated { window } => Failure {
                overflow: Some(Overflow { limit: window, used: None }),
                ..Failure::new(
                    FailureKind::TooLong,
                    format!("the request overfills {provider}'s window of {window} tokens"),
                )
            },
        };
        failure.message = presentable(failure.message, endpoint);
        failure
    }
}

fn broken_connection(error: &reqwest::Error, endpoint: &Endpoint) -> Failure {
    let mut cause: &dyn Error = error;
    while let Some(deeper) = cause.source() {
        cause = deeper;
    }
    let (provider, origin) = (&endpoint.provider, endpoint.url.origin().ascii_serialization());
    if error.is_connect() {
        Failure::new(FailureKind::Unreachable, format!("cannot reach {provider} at {origin}: {cause}"))
    } else {
        Failure::new(FailureKind::Passing, format!("the connection to {provider} broke: {cause}"))
            .unconfirmed()
    }
}

/// One short line, without a key or anything that a terminal would obey.
fn presentable(mut message: String, endpoint: &Endpoint) -> String {
    let keys =
        endpoint.key.as_deref().into_iter().chain(endpoint.headers.values().flat_map(headers::secrets));
    for key in keys.filter(|key| key.len() >= SHORTEST_KEY_BYTES) {
        message = message.replace(key, "[key]");
    }
    let words = message.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let mut line = words.collect::<Vec<_>>().join(" ");
    if let Some((end, _)) = line.char_indices().nth(LONGEST_MESSAGE_CHARS) {
        line.replace_range(end.., "…");
    }
    line
}
