//! The built-in CLIs. Each has one file, with its description, its flags and its parser.

mod claude;
mod codex;
mod copilot;
mod gemini;
mod invocation;
mod opencode;

use std::io;
use std::path::Path;

use serde_json::Value;

pub(super) use self::invocation::CliInvocation;
use super::stream::Stream;
use super::{AgentFormat, AgentTurn, TurnPhase};
use crate::graph::Failure;

pub(super) const ALL: &[&CliSpec] = &[&codex::CLI, &gemini::CLI, &copilot::CLI, &claude::CLI, &opencode::CLI];

/// Runs ganger's checks for a phase, and returns the phase's summary.
type PhaseCheck = fn(&AgentTurn<'_>) -> Result<String, Failure>;

pub(super) struct CliSpec {
    /// Also the name of its program.
    pub name: &'static str,
    pub format: AgentFormat,
    /// Its npm package.
    pub package: &'static str,
    /// Follows "to log in, ".
    pub login: &'static str,
    /// The argument before the id of a conversation that a person is to go on with.
    pub resume: &'static str,
    /// Who pays for it, in words that follow its name.
    pub billing: fn() -> String,
    /// The provider of its models, if it has only one.
    pub provider: Option<&'static str>,
    /// It reports neither cost nor model.
    pub needs_price: bool,
    /// The programs that its sandbox needs on Linux, if that is off by default.
    pub sandbox_needs: Option<&'static [&'static str]>,
    /// A phase before `Execute`, which its parser ends.
    pub setup_phase: Option<(TurnPhase, PhaseCheck)>,
    pub invoke: fn(&mut CliInvocation<'_>) -> io::Result<()>,
    /// Reads one event.
    pub read: fn(&mut Stream<'_>, &Value),
    /// Reads what it has left in the turn's private folder.
    pub collect: fn(&mut Stream<'_>, &Path),
    /// The HTTP status that an exit code stands for.
    pub status_of_exit: fn(i32) -> Option<u16>,
}

impl CliSpec {
    pub fn for_format(format: AgentFormat) -> Option<&'static Self> {
        ALL.iter().copied().find(|cli| cli.format == format)
    }
}

/// The first of these variables that is set.
fn first_set(names: &[&'static str]) -> Option<&'static str> {
    names.iter().copied().find(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()))
}

// A field that is missing, or of another type, reads as empty.

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn count(value: &Value) -> u64 {
    // The bound keeps sums of nonsensical counts from overflowing.
    value.as_u64().unwrap_or_default().min(1 << 40)
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Text, blocks of text, or anything else as JSON.
fn text_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(blocks) => blocks.iter().map(text_of).collect::<Vec<_>>().join("\n"),
        _ => ["text", "message", "content"]
            .iter()
            .find_map(|name| value.get(name))
            .map_or_else(|| value.to_string(), text_of),
    }
}

/// The first of these whose text is not empty.
fn first_text<const N: usize>(values: [&Value; N]) -> String {
    values.into_iter().map(text_of).find(|text| !text.is_empty()).unwrap_or_default()
}
