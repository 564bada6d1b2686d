//! Settings: flags over environment over config files over defaults.
//!
//! Every source is read into a [`Layer`] of text values, so that one parser serves them all, an error can
//! say where a value came from, and a run can store its settings to be continued with.

mod build;
mod choice;
mod file;
mod fleet;
mod job;
mod key;
mod member;
mod options;
mod parent;
mod parse;
mod program;
mod prompts;
mod registry;
#[cfg(feature = "cli")]
mod report;
mod roles;
mod tool_config;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use serde::{Deserialize, Serialize, Serializer};

#[cfg(feature = "temporal")]
pub(crate) use fleet::FleetSettings;
#[cfg(all(feature = "cli", not(feature = "temporal")))]
pub(crate) use fleet::without_temporal;
#[cfg(feature = "cli")]
pub(crate) use job::{Fault, JOB_SCHEMA, job_of_json};
pub(crate) use job::{JobEnv, JobFile};
use key::Lifetime;
pub(crate) use key::named as setting_named;
pub(crate) use options::RegistryOptions;
pub(crate) use parent::parent;
#[cfg(feature = "cli")]
pub(crate) use parse::duration as parse_duration;
pub(crate) use tool_config::{OpenTools, ToolConfig};

use crate::error::{Error, Result};
use crate::folder::WorkDir;
use crate::journal::{AllowanceId, DEFAULT_MAX_TASKS};
use crate::model::provider::{Address, ProviderSetup, parse_base_url, without_credentials};
use crate::secret;

/// All the settings of one command, the strongest layer first.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Settings {
    #[serde(serialize_with = "without_resuming_gang")]
    layers: Vec<Layer>,
    /// The file that `--config` named.
    pub config: Option<PathBuf>,
    /// Where the run's providers were when it began, by their names.
    #[serde(default)]
    addresses: BTreeMap<String, Address>,
    /// Where the relative paths among them start.
    #[serde(skip)]
    pub folder: WorkDir,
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
    /// What such a program set for one job alone.
    Spec,
    /// The caps of a gang that resumed the run. They are not stored.
    ResumingGang,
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
        let mut settings = Self { layers, config, is_users: true, ..Self::default() };
        for mut file in file::read_all(settings.config.as_deref())? {
            settings.layers.push(file.layer);
            file.tables.overlay(settings.tables);
            settings.tables = file.tables;
        }
        settings.layers.iter_mut().for_each(|layer| layer.anchor_prompts(&WorkDir::default()));
        settings.mask_keys();
        Ok(settings)
    }

    /// The settings for continuing a run that was started with `earlier`. Its flags and its models hold
    /// until new flags replace them; limits from the environment and from files are read anew.
    pub fn continuing(mut self, earlier: Self) -> Self {
        self.addresses = earlier.addresses;
        let keep = |mut layer: Layer, wanted: &[Lifetime]| {
            layer.values.retain(|key, _| wanted.contains(&key::lifetime(key)));
            layer
        };
        let is_flags = |layer: &Layer| layer.origin == Origin::Flags;
        let (mut layers, ambient): (Vec<_>, Vec<_>) = self.layers.into_iter().partition(is_flags);
        let earlier = earlier.layers.into_iter().map(|layer| keep(layer, &[Lifetime::Run, Lifetime::Limit]));
        let (earlier_flags, earlier_ambient): (Vec<_>, Vec<_>) = earlier.partition(is_flags);
        layers.extend(earlier_flags);
        layers.extend(ambient.into_iter().map(|layer| keep(layer, &[Lifetime::Limit, Lifetime::Command])));
        layers.extend(earlier_ambient);
        layers.retain(Layer::is_worth_keeping);
        self.layers = layers;
        self.mask_keys();
        self
    }

    /// These settings with the caps of an earlier command for the same run, and the prices that those rest on.
    /// None if there were none. As for [`continuing`](Self::continuing), a flag outranks the environment.
    pub fn with_caps_of(&self, mut earlier: Self) -> Option<Self> {
        let is_cap = |key: &String| key == "budget" || key == "token_budget";
        for layer in &mut earlier.layers {
            layer.values.retain(|key, _| is_cap(key) || key == "price");
        }
        earlier.layers.iter().flat_map(|layer| layer.values.keys()).find(|key| is_cap(key))?;
        let (flags, ambient): (Vec<_>, Vec<_>) =
            earlier.layers.into_iter().partition(|layer| layer.origin == Origin::Flags);
        let mut settings = self.clone();
        settings.layers.splice(1..1, flags);
        settings.layers.extend(ambient);
        settings.layers.retain(Layer::is_worth_keeping);
        Some(settings)
    }

    /// Has the run stay with the address that the provider of each of these models has now. Returns a note for
    /// each that it stays with although the environment or the config has moved on.
    pub fn keep_addresses<'a>(&mut self, models: impl Iterator<Item = &'a str>) -> Vec<String> {
        let setup = ProviderSetup::new(&self.tables.providers, &variable);
        let is_overridden =
            self.layers.iter().flat_map(|layer| layer.values.keys()).any(|key| key.ends_with("base_url"));
        let mut notes = Vec::new();
        for provider in BTreeSet::from_iter(models.map(choice::provider)) {
            let Ok(now) = Address::of(provider, &setup) else { continue };
            let kept = &self.addresses.entry(provider.to_owned()).or_insert(now.clone()).base_url;
            if *kept != now.base_url && !is_overridden {
                notes.push(format!("the run stays with {provider} at {kept}; --base-url moves it"));
            }
        }
        notes
    }

    fn mask_keys(&self) {
        let named =
            self.layers.iter().flat_map(|layer| &layer.values).filter(|(key, _)| key.ends_with("key_env"));
        let configured = self.tables.providers.values().filter_map(|provider| provider.key_env.as_ref());
        let of_servers = self.tables.mcp.values().filter_map(|server| server.key_env.as_ref());
        named
            .map(|(_, name)| name)
            .chain(configured)
            .chain(of_servers)
            .for_each(|name| secret::add_key_variable(name.trim()));
    }

    /// Stored settings as they were, with the tables that are never stored.
    #[cfg(feature = "cli")]
    pub fn reloaded(self) -> Result<Self> {
        let loaded = Self::load(BTreeMap::new(), self.config.as_deref())?;
        let settings = Self { layers: self.layers, addresses: self.addresses, folder: self.folder, ..loaded };
        settings.mask_keys();
        Ok(settings)
    }

    /// Fails if another process could not go on from what is stored of these settings.
    #[cfg(feature = "cli")]
    pub fn check_storable(&self) -> Result<()> {
        let mut values = self.layers.iter().flat_map(|layer| &layer.values);
        if values.any(|(key, text)| key.ends_with("header") && without_credentials(text) != text.as_str()) {
            return Err(Error::usage(
                "a run in the background cannot have a credential written out in a header",
            )
            .with_hint("put it in a variable, and write the header as 'Name: $VARIABLE'"));
        }
        Ok(())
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

    /// The budget of the MCP server that started the run. Only that server sets it.
    pub fn allowance(&self) -> Result<Option<AllowanceId>> {
        Ok(self.get("allowance", parse::positive)?.map(AllowanceId))
    }

    fn get<T>(&self, key: &str, parse: parse::Parser<T>) -> Result<Option<T>> {
        self.layers.iter().find_map(|layer| layer.get(key)).map(|setting| setting.parse(parse)).transpose()
    }
}

impl Layer {
    /// A file that set no value may still have tables that the run needs.
    fn is_worth_keeping(&self) -> bool {
        !self.values.is_empty() || matches!(self.origin, Origin::File(_))
    }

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
            Origin::Program | Origin::Spec | Origin::ResumingGang => write!(f, "`{}`", self.key),
            Origin::File(path) => write!(f, "`{}` in {path}", self.key),
        }
    }
}

/// An overridden URL was never validated, and may contain a password.
fn without_secrets<S: Serializer>(
    values: &BTreeMap<String, String>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(values.iter().map(|(key, text)| (key, safe_to_show(key, text))))
}

fn without_resuming_gang<S: Serializer>(layers: &[Layer], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(layers.iter().filter(|layer| layer.origin != Origin::ResumingGang))
}

fn safe_to_show<'a>(key: &str, text: &'a str) -> Cow<'a, str> {
    if key.ends_with("header") {
        return without_credentials(text).into();
    }
    let is_suspect = key.ends_with("base_url") && parse_base_url(text.trim()).is_err()
        || key.ends_with("key_env") && parse::variable_name(text.trim()).is_err()
        || key == "git_remote" && fleet::holds_credentials(text);
    if is_suspect { "(withheld)" } else { text }.into()
}

/// What stands between the items of a setting that is a list.
pub(crate) fn list_separator(key: &str) -> &'static str {
    // A header's value may hold commas.
    if key.ends_with("header") { "\n" } else { "," }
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
