//! Settings: flags over environment over config files over defaults.
//!
//! Every source is read into a [`Layer`] of text values, so that one parser serves them all, an error can
//! say where a value came from, and a run can store its settings to be continued with.

mod choice;
mod crew;
mod extras;
mod file;
mod fleet;
mod job;
mod key;
mod kit;
mod parent;
mod parse;
mod prompts;
mod report;
mod roles;
mod seat;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use serde::{Deserialize, Serialize, Serializer};

pub(crate) use extras::Extras;
#[cfg(feature = "temporal")]
pub(crate) use fleet::FleetSettings;
#[cfg(not(feature = "temporal"))]
pub(crate) use fleet::without_temporal;
pub(crate) use job::{Fault, JOB_SCHEMA, JobFile, Known};
use key::Lasting;
pub(crate) use kit::{Equipment, Kit};
pub(crate) use parent::parent;
pub(crate) use parse::duration as parse_duration;

use crate::error::{Error, Result};
use crate::journal::{AllowanceId, DEFAULT_MAX_TASKS};
use crate::model::provider::parse_base_url;

/// All the settings of one command, the strongest layer first.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Settings {
    layers: Vec<Layer>,
    /// The file that `--config` named.
    pub config: Option<PathBuf>,
    #[serde(skip)]
    tables: file::Tables,
    /// Whether the user's own files count, as they do for the command.
    #[serde(skip)]
    is_users: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Layer {
    origin: Origin,
    #[serde(serialize_with = "without_secrets")]
    values: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Origin {
    Flags,
    Environment,
    File(String),
    /// A program that uses the library.
    Program,
}

/// One value, and where it was set.
#[derive(Clone, Copy)]
struct Setting<'a> {
    key: &'a str,
    text: &'a str,
    origin: &'a Origin,
}

impl Settings {
    /// Reads the environment and the config files beneath `flags`, which are keys with their text.
    pub fn load(flags: BTreeMap<String, String>, config: Option<&Path>) -> Result<Self> {
        let from_environment =
            key::all().filter_map(|key| variable(&key::variable(&key)).map(|text| (key, text)));
        let layers = vec![
            Layer { origin: Origin::Flags, values: flags },
            Layer { origin: Origin::Environment, values: from_environment.collect() },
        ];
        let config = config.map(PathBuf::from).or_else(|| variable("GANGER_CONFIG").map(PathBuf::from));
        let config = config.map(|path| std::path::absolute(&path).unwrap_or(path));
        let mut settings = Self { layers, config, tables: file::Tables::default(), is_users: true };
        for mut file in file::read_all(settings.config.as_deref())? {
            settings.layers.push(file.layer);
            file.tables.overlay(settings.tables);
            settings.tables = file.tables;
        }
        settings.layers.iter_mut().for_each(Layer::anchor_prompts);
        Ok(settings)
    }

    /// A program's own values, the strongest first, above the user's environment and files only if it asks.
    pub fn of_program(values: [BTreeMap<String, String>; 2], reads_user_config: bool) -> Result<Self> {
        let mut settings = match reads_user_config {
            true => Self::load(BTreeMap::new(), None)?,
            false => {
                Self { layers: Vec::new(), config: None, tables: file::Tables::default(), is_users: false }
            }
        };
        settings.layers.splice(..0, values.map(|values| Layer { origin: Origin::Program, values }));
        Ok(settings)
    }

    /// The settings for continuing a run that was started with `earlier`. Its flags and its models hold
    /// until new flags replace them; limits from the environment and from files are read anew.
    pub fn continuing(mut self, earlier: Self) -> Self {
        let keep = |mut layer: Layer, wanted: &[Lasting]| {
            layer.values.retain(|key, _| wanted.contains(&key::lasting(key)));
            layer
        };
        let is_flags = |layer: &Layer| layer.origin == Origin::Flags;
        let (mut layers, ambient): (Vec<_>, Vec<_>) = self.layers.into_iter().partition(is_flags);
        let earlier = earlier.layers.into_iter().map(|layer| keep(layer, &[Lasting::Run, Lasting::Limit]));
        let (earlier_flags, earlier_ambient): (Vec<_>, Vec<_>) = earlier.partition(is_flags);
        layers.extend(earlier_flags);
        layers.extend(ambient.into_iter().map(|layer| keep(layer, &[Lasting::Limit, Lasting::Command])));
        layers.extend(earlier_ambient);
        layers.retain(|layer| !layer.values.is_empty());
        self.layers = layers;
        self
    }

    /// Stored settings as they were, with the tables that are never stored.
    pub fn reloaded(self) -> Result<Self> {
        Ok(Self { layers: self.layers, ..Self::load(BTreeMap::new(), self.config.as_deref())? })
    }

    pub fn is_on(&self, key: &str) -> Result<bool> {
        Ok(self.get(key, parse::switch)?.unwrap_or(false))
    }

    pub fn count(&self, key: &str) -> Result<Option<usize>> {
        self.get(key, parse::positive)
    }

    pub fn max_tasks(&self) -> Result<usize> {
        Ok(self.count("max_tasks")?.unwrap_or(DEFAULT_MAX_TASKS as usize))
    }

    pub fn text(&self, key: &str) -> Result<Option<String>> {
        self.get(key, parse::text)
    }

    /// The budget of the MCP server that gave this command. Only a hidden flag sets it.
    pub fn allowance(&self) -> Result<Option<AllowanceId>> {
        Ok(self.get("allowance", parse::positive)?.map(AllowanceId))
    }

    fn get<T>(&self, key: &str, parse: parse::Parser<T>) -> Result<Option<T>> {
        self.layers.iter().find_map(|layer| layer.get(key)).map(|setting| setting.parse(parse)).transpose()
    }
}

impl Layer {
    fn get(&self, key: &str) -> Option<Setting<'_>> {
        self.values.get_key_value(key).map(|(key, text)| Setting { key, text, origin: &self.origin })
    }
}

impl Setting<'_> {
    fn parse<T>(self, parse: parse::Parser<T>) -> Result<T> {
        parse(self.text.trim()).map_err(|wanted| {
            Error::usage(format!("{self} cannot be `{}`", self.text)).with_hint(format!("give {wanted}"))
        })
    }
}

impl fmt::Display for Setting<'_> {
    /// The setting as the user spelt it.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.origin {
            Origin::Flags => write!(f, "--{}", self.key.replace(['.', '_'], "-")),
            Origin::Environment => f.write_str(&key::variable(self.key)),
            Origin::Program => write!(f, "`{}`", self.key),
            Origin::File(path) => write!(f, "`{}` in {path}", self.key),
        }
    }
}

/// An address that was overridden was never checked, and may hold a password.
fn without_secrets<S: Serializer>(
    values: &BTreeMap<String, String>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(values.iter().map(|(key, text)| (key, safe_to_show(key, text))))
}

fn safe_to_show<'a>(key: &str, text: &'a str) -> &'a str {
    let is_suspect = key.ends_with("base_url") && parse_base_url(text.trim()).is_err()
        || key == "git_remote" && fleet::holds_credentials(text);
    if is_suspect { "(withheld)" } else { text }
}

/// The folder that holds the store.
pub(crate) fn home() -> Result<PathBuf> {
    let named = std::env::var_os("GANGER_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
    let home = named.or_else(|| Some(etcetera::choose_base_strategy().ok()?.data_dir().join("ganger")));
    home.and_then(|home| std::path::absolute(home).ok()).ok_or_else(|| {
        Error::usage("cannot find your home folder")
            .with_hint("set GANGER_HOME to a folder for ganger's store")
    })
}

/// An environment variable, unless it is empty.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|text| !text.is_empty())
}
