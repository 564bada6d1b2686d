//! Coding-agent CLIs: how each is started, and what its output means. Nothing here knows of runs or the journal.

mod acp;
mod billing;
mod child;
mod classify;
mod cli;
mod event;
mod masking;
mod outcome;
mod sandbox;
mod stream;
#[cfg(test)]
mod tests;
mod turn;
#[cfg(feature = "cli")]
mod version;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

pub(crate) use event::{AgentEvent, AgentSession, EventSink, TurnPhase, UsageReport};

use self::cli::CliSpec;
use self::masking::{MaskingSink, sanitise};
use crate::error::{Error, Result, closest};
use crate::graph::{Failure, FailureKind};
use crate::process::find_program;
use crate::secret::Keys;
use crate::tool::Grants;

/// What agents call the MCP server with the run's own tools. A user's own server may well be called `ganger`.
const TEAM: &str = "gang";

/// An `[agents.NAME]` table. For a built-in name, `command` says where that CLI is.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct AgentConfig {
    pub command: Vec<String>,
    pub format: Option<AgentFormat>,
    /// Added to its command line every time.
    pub args: Vec<String>,
    /// Claude Code gets no API key if it has a login.
    pub prefer_login: bool,
}

/// What an agent writes to stdout.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum AgentFormat {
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
    format: AgentFormat,
    /// If false, ganger adds no flags to its command line.
    is_built_in: bool,
    prefers_login: bool,
    has_login: OnceLock<bool>,
}

/// One prompt for an agent.
pub(crate) struct AgentTurn<'a> {
    pub prompt: &'a str,
    /// The program and the arguments of the MCP server with the run's own tools.
    pub team: Option<(&'a String, &'a [String])>,
    pub model: Option<&'a str>,
    pub reasoning_effort: Option<&'a str>,
    pub folder: &'a Path,
    /// Files and folders that it is meant to read, which may lie outside `folder`.
    pub paths: &'a [PathBuf],
    pub grants: Grants,
    /// If `folder` is a worktree, the checkout that it is to keep out of.
    pub users_checkout: Option<&'a Path>,
    /// The prompt describes it too, and the caller checks the answer.
    pub schema: Option<&'a Value>,
    /// The user's own arguments for the CLI.
    pub args: &'a [String],
    /// The session to resume.
    pub conversation: Option<&'a AgentSession>,
    /// A private folder for files that the CLI is given or writes.
    pub task_scratch: &'a Path,
    pub lock: PathBuf,
    pub variables: Vec<(OsString, OsString)>,
    pub timeout: Duration,
    /// How long it may write nothing.
    pub idle_timeout: Duration,
}

impl Agent {
    /// The built-in or configured agent of this name.
    pub fn named(name: &str, configured: &BTreeMap<String, AgentConfig>) -> Result<Self> {
        let built_in = cli::ALL.iter().find(|cli| cli.name == name);
        if built_in.is_none() && !configured.contains_key(name) {
            let names = Self::built_in_names().map(String::from).chain(configured.keys().cloned());
            let names: BTreeSet<_> = names.collect();
            let hint = match closest(name, names.iter().map(String::as_str)) {
                Some(near) => format!("did you mean `{near}`?"),
                None => format!(
                    "use one of {}, or add [agents.{name}] to the config",
                    Vec::from_iter(names).join(", ")
                ),
            };
            return Err(Error::usage(format!("there is no agent `{name}`")).with_hint(hint));
        }
        let AgentConfig { mut command, format, args, prefer_login } =
            configured.get(name).cloned().unwrap_or_default();
        let format = format.or(built_in.map(|cli| cli.format)).unwrap_or(AgentFormat::Text);
        if built_in.is_some() && command.is_empty() {
            command.push(name.into());
        }
        if command.first().is_none_or(String::is_empty) {
            return Err(Error::usage(format!("the agent `{name}` has no command"))
                .with_hint(format!("set command = [\"PROGRAM\", \"ARGUMENT\"] in [agents.{name}]")));
        }
        let is_built_in = built_in.is_some_and(|cli| cli.format == format);
        Ok(Self {
            name: name.into(),
            command,
            args,
            format,
            is_built_in,
            prefers_login: prefer_login,
            has_login: OnceLock::new(),
        })
    }

    /// A placeholder for an agent that is configured only on a fleet's workers.
    pub fn elsewhere(name: &str) -> Self {
        Self {
            name: name.into(),
            command: Vec::new(),
            args: Vec::new(),
            format: AgentFormat::Text,
            is_built_in: false,
            prefers_login: false,
            has_login: OnceLock::new(),
        }
    }

    pub fn built_in_names() -> impl Iterator<Item = &'static str> {
        cli::ALL.iter().map(|cli| cli.name)
    }

    /// Where its program is, or an error that says how to install it.
    pub fn locate(&self) -> Result<PathBuf> {
        let program = self.command.first().map_or("", String::as_str);
        find_program(program.as_ref(), Path::new(".")).ok_or_else(|| {
            let name = &self.name;
            let hint = match cli::ALL.iter().find(|cli| cli.name == program) {
                Some(cli) => format!("install it with `npm install -g {}`", cli.package),
                None => format!("install it, or correct `command` in [agents.{name}]"),
            };
            Error::usage(format!("the agent {name} is not installed: cannot find the program {program}"))
                .with_hint(hint)
        })
    }

    /// The programs that its own sandbox needs, if this machine cannot run that.
    pub fn lacks_for_sandbox(&self) -> Option<&'static [&'static str]> {
        self.built_in()?.sandbox_needs.filter(|programs| !sandbox::is_available(programs))
    }

    /// Whether ganger can hold it to the grants. Any other may write, whatever they say.
    pub fn is_confined(&self) -> bool {
        self.is_built_in
    }

    /// Whether it reports tokens, but neither their cost nor its model.
    pub fn needs_price(&self) -> bool {
        CliSpec::for_format(self.format).is_some_and(|cli| cli.needs_price)
    }

    /// A plain command cannot report usage, and it is optional in ACP.
    pub fn reports_usage(&self) -> bool {
        !matches!(self.format, AgentFormat::Text | AgentFormat::Acp)
    }

    /// The name that the price table has for one of its models, as `PROVIDER:MODEL`.
    pub fn listed_name(&self, model: &str) -> String {
        match CliSpec::for_format(self.format).and_then(|cli| cli.provider) {
            Some(provider) => format!("{provider}:{model}"),
            None if model.contains('/') => model.replacen('/', ":", 1),
            None if model.starts_with("claude") => format!("anthropic:{model}"),
            None if model.starts_with("gemini") => format!("gemini:{model}"),
            None => format!("openai:{model}"),
        }
    }

    /// The command that opens one of its conversations for a person, if it has one.
    pub fn attach_command(&self, conversation: &AgentSession) -> Option<Vec<String>> {
        let resume = self.built_in()?.resume.into();
        Some([self.command.clone(), vec![resume, conversation.id.clone()]].concat())
    }

    /// Returns its answer, once its whole process tree is gone.
    pub async fn take_turn(&self, turn: &AgentTurn<'_>, sink: &dyn EventSink) -> Result<String, Failure> {
        let keys = Keys::known();
        let sink = &MaskingSink { sink, keys: &keys };
        let outcome = match self.command_line() {
            Err(failure) => Err(failure),
            Ok(command) => match (self.format, CliSpec::for_format(self.format)) {
                (AgentFormat::Acp, _) => acp::take_turn(self.with_user_args(command, turn), turn, sink).await,
                (_, Some(cli)) => turn::streamed(self, cli, command, turn, sink).await,
                (_, None) => turn::plain(self.with_user_args(command, turn), turn, sink).await,
            },
        };
        outcome.map(|answer| keys.mask(&answer).into_owned()).map_err(|mut failure| {
            failure.message = sanitise(&keys, &failure.message);
            if let Some(cli) = self.built_in().filter(|_| failure.kind == FailureKind::Auth) {
                failure.message += &format!(" (to log in, {})", cli.login);
            }
            failure
        })
    }

    fn built_in(&self) -> Option<&'static CliSpec> {
        CliSpec::for_format(self.format).filter(|_| self.is_built_in)
    }

    /// Its program, and the arguments that come first.
    fn command_line(&self) -> Result<Vec<OsString>, Failure> {
        let program = self.locate().map_err(|error| Failure::new(FailureKind::Provider, error.in_words()))?;
        Ok([program.into()].into_iter().chain(self.command.iter().skip(1).map(Into::into)).collect())
    }

    /// The command with the user's own arguments, and none of ours.
    fn with_user_args(&self, mut command: Vec<OsString>, turn: &AgentTurn<'_>) -> Vec<OsString> {
        command.extend(self.args.iter().chain(turn.args).map(Into::into));
        command
    }
}
