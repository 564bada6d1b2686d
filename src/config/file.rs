//! Config files: the one that `--config` names, one found in the working folder, and the user's own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use serde::Deserialize;
use toml::{Table, Value};

use super::build::BuildConfig;
use super::roles::RoleConfig;
use super::{Layer, Origin, key};
use crate::agent::AgentConfig;
use crate::error::{Error, Result};
use crate::model::provider::ProviderConfig;
use crate::text::one_line;
use crate::tool::mcp::McpConfig;
use crate::tool::web::WebConfig;

const FOUND_NAME: &str = "ganger.toml";

pub(super) struct ConfigFile {
    pub layer: Layer,
    /// The name of one of its tables, if it has any.
    first_table: Option<String>,
    pub tables: Tables,
}

/// The parts of the config that are more than a key with a value. They are read anew for each command.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Tables {
    pub providers: BTreeMap<String, ProviderConfig>,
    pub roles: BTreeMap<String, RoleConfig>,
    pub agents: BTreeMap<String, AgentConfig>,
    pub mcp: BTreeMap<String, McpConfig>,
    pub web: Option<WebConfig>,
    pub build: BuildConfig,
}

impl Tables {
    const NAMES: [&str; 6] = ["providers", "roles", "agents", "mcp", "web", "build"];

    /// Lets `stronger` replace any entry of the same name.
    pub fn overlay(&mut self, stronger: Self) {
        self.providers.extend(stronger.providers);
        self.roles.extend(stronger.roles);
        self.agents.extend(stronger.agents);
        self.mcp.extend(stronger.mcp);
        self.web = stronger.web.or(self.web.take());
        self.build = std::mem::take(&mut self.build).under(stronger.build);
    }
}

pub(super) fn user_path() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.config_dir().join("ganger").join("config.toml"))
}

/// In order of precedence, highest first.
pub(super) fn read_all(named: Option<&Path>) -> Result<Vec<ConfigFile>> {
    let mut files = Vec::from_iter(named.map(read).transpose()?);
    let found = Path::new(FOUND_NAME);
    if found.is_file() && !named.is_some_and(|named| same_file::is_same_file(named, found).unwrap_or(false)) {
        files.push(read(found).and_then(check_untrusted)?);
    }
    files.extend(user_path().filter(|path| path.exists()).as_deref().map(read).transpose()?);
    Ok(files)
}

/// A file in the working folder is untrusted, since it may have come with a cloned repository.
fn check_untrusted(file: ConfigFile) -> Result<ConfigFile> {
    let is_allowed =
        |key: &&str| key::UNTRUSTED_KEYS.contains(&key.split_once('.').map_or(*key, |(_, basic)| basic));
    let forbidden = file.layer.values.keys().map(String::as_str).find(|key| !is_allowed(key));
    match forbidden.or(file.first_table.as_deref()) {
        Some(key) => {
            Err(Error::usage(format!("a {FOUND_NAME} found in the working folder may not set `{key}`"))
                .with_hint(format!("if you trust the file, pass --config {FOUND_NAME}")))
        }
        None => Ok(file),
    }
}

pub(super) fn read(path: &Path) -> Result<ConfigFile> {
    let text = std::fs::read_to_string(path).map_err(|cause| Error::unreadable(path, &cause))?;
    parse(text.trim_start_matches('\u{feff}'), path).map_err(|error| error.at(path.display()))
}

fn parse(text: &str, path: &Path) -> Result<ConfigFile> {
    let mut table: Table = text.parse().map_err(|cause: toml::de::Error| {
        // toml's own report quotes the line, which may hold a key.
        let line =
            text.get(..cause.span().map_or(0, |span| span.start)).unwrap_or_default().split('\n').count();
        Error::usage(format!("line {line}: {}", cause.message()))
            .with_hint("the file must be TOML, with text in quotes")
    })?;
    let mut values =
        BTreeMap::from_iter(["roles", "agents"].into_iter().flat_map(|kind| take_settings(&mut table, kind)));
    let tables: Table = Tables::NAMES.into_iter().filter_map(|name| table.remove_entry(name)).collect();
    let first_table = tables.keys().next().cloned();
    let tables = tables.try_into().map_err(|cause: toml::de::Error| {
        Error::usage(one_line(&cause.to_string(), 400))
            .with_hint("docs/reference/settings.md lists each table's keys")
    })?;
    for (name, value) in table {
        match value {
            Value::Table(inner) => inner
                .into_iter()
                .try_for_each(|(key, value)| add(&mut values, &format!("{name}.{key}"), &value)),
            value => add(&mut values, &name, &value),
        }?;
    }
    let layer = Layer { origin: Origin::File(path.display().to_string()), values };
    Ok(ConfigFile { layer, first_table, tables })
}

/// Takes the models' settings out of each `[KIND.NAME]`. One that held nothing else defines nothing new.
fn take_settings(table: &mut Table, kind: &str) -> BTreeMap<String, String> {
    let mut values = BTreeMap::new();
    let Some(Value::Table(entries)) = table.get_mut(kind) else { return values };
    entries.retain(|name, entry| {
        let Value::Table(entry) = entry else { return true };
        entry.retain(|key, value| {
            let text = as_text(value, super::list_separator(key)).filter(|_| key::MODEL_KEYS.contains(&key));
            text.map(|text| values.insert(format!("{kind}.{name}.{key}"), text)).is_none()
        });
        !entry.is_empty()
    });
    values
}

fn add(values: &mut BTreeMap<String, String>, name: &str, value: &Value) -> Result<()> {
    let key = if name.starts_with("prices.") { Some(name.to_owned()) } else { key::named(name) };
    let key = key.ok_or_else(|| key::unknown(name))?;
    let text = as_text(value, super::list_separator(&key)).ok_or_else(|| {
        Error::usage(format!("`{name}` cannot be a {}", value.type_str()))
            .with_hint("write it as for its option")
    })?;
    values.insert(key, text);
    Ok(())
}

fn as_text(value: &Value, separator: &str) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Integer(number) => Some(number.to_string()),
        Value::Float(number) => Some(number.to_string()),
        Value::Boolean(switch) => Some(switch.to_string()),
        Value::Array(items) => Some(
            items.iter().map(|item| as_text(item, separator)).collect::<Option<Vec<_>>>()?.join(separator),
        ),
        Value::Datetime(_) | Value::Table(_) => None,
    }
}
