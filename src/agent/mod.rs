//! Coding-agent CLIs: how each is started, and what its output means. Nothing here knows of runs or the journal.

mod child;
mod happening;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

pub(crate) use happening::{Conversation, Happening, Phase, Spent, Witness};

use crate::error::Result;
use crate::graph::Failure;
use crate::tool::Grants;

/// An `[agents.NAME]` table. For a built-in name, `command` says where that CLI is.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct AgentConfig {
    pub command: Vec<String>,
    pub format: Option<Format>,
    /// Added to its command line every time.
    pub args: Vec<String>,
}

/// What an agent writes to stdout.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Format {
    Text,
    Codex,
    Gemini,
    Copilot,
    Claude,
    Opencode,
    Acp,
}

#[derive(Debug, Clone)]
pub(crate) struct Agent {
    pub name: String,
    /// The program, and any arguments that come first.
    command: Vec<String>,
    args: Vec<String>,
    format: Format,
    /// Otherwise it is run as it is, with no flags of ours.
    is_built_in: bool,
}

/// One prompt for an agent.
pub(crate) struct Turn<'a> {
    pub prompt: &'a str,
    pub model: Option<&'a str>,
    pub reasoning_effort: Option<&'a str>,
    pub folder: &'a Path,
    /// Files and folders that it is meant to read, which may lie outside `folder`.
    pub paths: &'a [PathBuf],
    pub grants: Grants,
    /// The prompt describes it too, and the caller checks the answer.
    pub schema: Option<&'a Value>,
    /// The user's own arguments for the CLI.
    pub args: &'a [String],
    /// The conversation to go on with.
    pub conversation: Option<&'a Conversation>,
    /// A private folder for files that the CLI is given or writes.
    pub desk: &'a Path,
    pub lock: PathBuf,
    pub variables: Vec<(OsString, OsString)>,
    pub timeout: Duration,
    /// How long it may write nothing.
    pub idle_timeout: Duration,
}

impl Agent {
    /// The built-in or configured agent of this name.
    pub fn named(name: &str, configured: &std::collections::BTreeMap<String, AgentConfig>) -> Result<Self> {
        unimplemented!()
    }

    pub fn built_in_names() -> impl Iterator<Item = &'static str> {
        ["codex", "gemini", "copilot", "claude", "opencode"].into_iter()
    }

    /// Where its program is, or an error that says how to install it.
    pub fn locate(&self) -> Result<PathBuf> {
        unimplemented!()
    }

    /// What it says to `--version`. Only built-in ones are asked.
    pub async fn version(&self) -> Option<String> {
        unimplemented!()
    }

    /// Whether it reports tokens, but neither their cost nor its model.
    pub fn needs_price(&self) -> bool {
        unimplemented!()
    }

    /// The name that the price table has for one of its models, such as `openai:gpt-5`.
    pub fn listed_name(&self, model: &str) -> String {
        unimplemented!()
    }

    /// Returns its answer, once its whole process tree is gone.
    pub async fn take_turn(&self, turn: &Turn<'_>, witness: &dyn Witness) -> Result<String, Failure> {
        unimplemented!()
    }
}
