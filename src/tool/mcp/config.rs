//! An `[mcp.NAME]` table, and its validated form with variables resolved.

use std::collections::BTreeMap;
use std::ffi::OsString;

use reqwest::Url;
use serde::Deserialize;

use crate::error::{Error, Result};

/// The variables that every server inherits. None of them holds a key.
const INHERITED: [&str; 9] = ["HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TMPDIR", "TZ", "USER"];
/// A shorter value is a setting such as `1`, and hiding it would garble the text around it.
const MIN_SECRET_BYTES: usize = 8;

/// Looks a variable up in ganger's own environment.
pub(super) type Environment = fn(&str) -> Option<OsString>;

/// One server, as the user's config gives it.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct McpConfig {
    /// A program and its arguments, for a server on stdio.
    pub command: Option<Vec<String>>,
    /// The address of a server on streamable HTTP.
    pub url: Option<String>,
    /// Variables to set for the program.
    pub env: BTreeMap<String, String>,
    /// Variables of ours to hand on to the program, where they are set.
    pub pass_env: Vec<String>,
    /// The variable that holds the server's key: a bearer token for `url`, and handed on to a `command`.
    pub key_env: Option<String>,
    /// The roles that get its tools.
    pub roles: Vec<String>,
    /// It is the program that started ganger, without which the run stops.
    #[serde(skip)]
    pub is_caller: bool,
}

/// Everything needed to connect to a server. It has no `Debug`, because it holds keys.
pub(super) struct ServerSpec {
    pub name: String,
    pub transport: Transport,
    pub key: Option<String>,
    pub is_caller: bool,
    /// The values that may be keys.
    secrets: Vec<String>,
}

pub(super) enum Transport {
    Stdio(Program),
    Http(Url),
}

pub(super) struct Program {
    pub name: String,
    pub arguments: Vec<String>,
    /// Its whole environment.
    pub variables: BTreeMap<String, OsString>,
}

impl McpConfig {
    pub(super) fn resolve(&self, name: &str, environment: Environment) -> Result<ServerSpec> {
        let placed = |error: Error| error.at(format_args!("[mcp.{name}]"));
        let transport = self.transport(environment).map_err(placed)?;
        let key =
            self.key_env.as_deref().map(|variable| key(variable, environment)).transpose().map_err(placed)?;

        let passed = self.pass_env.iter().filter_map(|variable| environment(variable)?.into_string().ok());
        let mut secrets: Vec<_> = passed.chain(self.env.values().cloned()).chain(key.clone()).collect();
        if let Transport::Http(url) = &transport {
            secrets.extend(url.password().into_iter().chain(url.query()).map(str::to_owned));
        }
        Ok(ServerSpec { name: name.to_owned(), transport, key, is_caller: self.is_caller, secrets })
    }

    fn transport(&self, environment: Environment) -> Result<Transport> {
        match (self.command.as_deref(), &self.url) {
            (Some([name, arguments @ ..]), None) => Ok(Transport::Stdio(Program {
                name: name.clone(),
                arguments: arguments.to_vec(),
                variables: self.variables(environment),
            })),
            (None, Some(_)) if !self.env.is_empty() || !self.pass_env.is_empty() => {
                Err(Error::usage("`env` and `pass_env` do not reach a server at a `url`")
                    .with_hint("to send it a key, name the key's variable in `key_env`"))
            }
            (None, Some(url)) => {
                let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
                url.map(Transport::Http).ok_or_else(|| {
                    Error::usage("`url` is not an HTTP address")
                        .with_hint("write it whole, as in \"http://localhost:8000/mcp\"")
                })
            }
            _ => Err(Error::usage("a server needs either a `command` or a `url`")
                .with_hint("give one of them, as in command = [\"my-server\", \"--stdio\"]")),
        }
    }

    fn variables(&self, environment: Environment) -> BTreeMap<String, OsString> {
        let named = self.pass_env.iter().chain(&self.key_env).map(String::as_str);
        let inherited =
            INHERITED.into_iter().chain(named).filter_map(|name| Some((name.to_owned(), environment(name)?)));
        inherited.chain(self.env.iter().map(|(name, value)| (name.clone(), value.into()))).collect()
    }
}

fn key(variable: &str, environment: Environment) -> Result<String> {
    let key = environment(variable)
        .and_then(|key| Some(key.to_str()?.trim().to_owned()))
        .filter(|key| !key.is_empty());
    // The name is not repeated, in case the user wrote the key itself there.
    key.ok_or_else(|| {
        Error::usage("the variable that `key_env` names is not set")
            .with_hint("set it to the server's key; `key_env` takes the variable's name, not the key")
    })
}

impl ServerSpec {
    /// Masks secrets in a server's error output, which often quotes its settings.
    pub(super) fn mask_secrets(&self, text: &str) -> String {
        mask(&self.secrets, text)
    }
}

/// `text` with each of the secrets hidden.
pub(super) fn mask<'a>(secrets: impl IntoIterator<Item = &'a String>, text: &str) -> String {
    let secrets = secrets.into_iter().filter(|secret| secret.len() >= MIN_SECRET_BYTES);
    secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "[hidden]"))
}
