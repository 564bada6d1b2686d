//! The server's policy: what a caller may do, and the settings that a call is given.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Options;
use super::folder::RootFolder;
use crate::config::Settings;
use crate::error::{Error, Result};
use crate::journal::Cap;
use crate::pattern::job::ModelOverride;
use crate::text::grouped;
use crate::tool::Grants;

/// Options by the keys of their settings.
pub(super) type Flags = BTreeMap<String, String>;

/// The budget is the server's and not each run's, and the rest are about the server's own output.
const NOT_PASSED_ON: [&str; 6] = ["budget", "token_budget", "detach", "json", "quiet", "verbose"];
const OF_ONE_MODEL: [&str; 4] = ["model", "agent", "price", "context_tokens"];
const OF_ONE_PROVIDER: [&str; 6] = ["base_url", "key_env", "header", "rpm", "tpm", "service_tier"];

pub(super) struct Policy {
    pub folder: RootFolder,
    pub settings: Settings,
    pub cap: Cap,
    pub grants: Grants,
    flags: Flags,
    offers: Vec<String>,
    allows_commands: bool,
    worker: String,
    most_workers: usize,
    most_map_workers: usize,
}

// What a caller may choose for any run. A doc comment here would become each tool's.
#[derive(Deserialize, JsonSchema)]
pub(super) struct RunOptions {
    /// Another model or agent CLI, if the server offers any.
    pub model: Option<String>,
    /// The most workers at once. The default is the most that the server allows.
    pub workers: Option<usize>,
    /// What workers may do beyond reading, if the server allows it. The default is nothing.
    #[serde(default)]
    pub allow: Vec<Grant>,
    /// A name for the run, which other tools then take in place of its id.
    pub name: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(super) enum Grant {
    Write,
    Shell,
    Web,
}

impl Grant {
    pub fn all_of(Grants { write, shell, web, .. }: Grants) -> Vec<Self> {
        let all = [(Self::Write, write), (Self::Shell, shell), (Self::Web, web)];
        all.into_iter().filter_map(|(grant, is_given)| is_given.then_some(grant)).collect()
    }

    fn list(grants: &[Self]) -> String {
        let names = Vec::from_iter(grants.iter().map(|grant| <&str>::from(*grant)));
        if names.is_empty() { "none".into() } else { names.join(",") }
    }
}

impl Policy {
    /// Validates every option at start-up, so that errors go to the user and not to the caller.
    pub fn new(Options { flags, config, offers, allows_commands }: Options) -> Result<Self> {
        let settings = Settings::load(flags.clone(), config.as_deref())?;
        if settings.is_on("dry_run")? {
            return Err(Error::usage("an MCP server has no dry run")
                .with_hint("drop --dry-run; `ganger doctor` shows the settings in force"));
        }
        let engine = settings.engine(false, &Default::default())?;
        let budget = engine.limits.budget;
        let policy = Self {
            folder: RootFolder::here()?,
            cap: Cap { cost: budget.cost, tokens: budget.tokens, ..Cap::default() },
            grants: settings.tool_config(&[])?.grants,
            flags,
            offers,
            allows_commands,
            worker: engine.registry.worker.name().to_owned(),
            most_workers: engine.limits.workers,
            most_map_workers: settings.engine(true, &Default::default())?.limits.workers,
            settings,
        };
        for offer in &policy.offers {
            let engine = policy.settings_for(Some(offer))?.engine(false, &Default::default());
            engine.map_err(|error| error.at(format_args!("--offer {offer}")))?;
        }
        Ok(policy)
    }

    pub fn describe(&self) -> String {
        let budgets = [
            self.cap.cost.map(|cost| cost.to_string()),
            self.cap.tokens.map(|tokens| format!("{} tokens", grouped(tokens))),
        ];
        let budgets = Vec::from_iter(budgets.into_iter().flatten());
        let or_none = |list: &[String]| if list.is_empty() { "none".into() } else { list.join(", ") };
        format!(
            "Paths: under {}. Workers: {}, up to {} at once ({} for a map). Other models on offer: {}. \
             Grants: {}. Command tasks: {}. Budget for all runs of a day: {}.",
            self.folder.name(),
            self.worker,
            self.most_workers,
            self.most_map_workers,
            or_none(&self.offers),
            Grant::list(&Grant::all_of(self.grants)),
            if self.allows_commands { "allowed" } else { "not allowed" },
            or_none(&budgets),
        )
    }

    pub fn lets_files_change(&self) -> bool {
        self.grants.write || self.grants.shell || self.allows_commands
    }

    pub fn most_workers(&self, is_map: bool) -> usize {
        if is_map { self.most_map_workers } else { self.most_workers }
    }

    /// The options for a run, unless the caller asks for too much.
    pub fn flags(&self, choices: &RunOptions, is_map: bool) -> Result<Flags> {
        let most = self.most_workers(is_map);
        let workers = choices.workers.unwrap_or(most);
        if !(1..=most).contains(&workers) {
            return Err(Error::usage(format!("this server allows from 1 to {most} workers, not {workers}"))
                .with_hint("leave `workers` out, or ask the user to start the server with a higher -j"));
        }
        choices.allow.iter().try_for_each(|grant| self.check_grant(*grant))?;
        let mut flags = self.flags_for(choices.model.as_deref())?;
        flags.retain(|key, _| !NOT_PASSED_ON.contains(&key.as_str()));
        flags
            .extend([("workers".into(), workers.to_string()), ("allow".into(), Grant::list(&choices.allow))]);
        Ok(flags)
    }

    pub fn check_grant(&self, grant: Grant) -> Result<()> {
        if Grant::all_of(self.grants).contains(&grant) {
            return Ok(());
        }
        let name = <&str>::from(grant);
        Err(Error::usage(format!("this server does not allow `{name}`"))
            .with_hint(format!("do without, or ask the user to start the server with --allow {name}")))
    }

    pub fn check_commands(&self) -> Result<()> {
        self.allows_commands.then_some(()).ok_or_else(|| {
            Error::usage("this server runs no commands, since they would have all the user's rights").with_hint(
                "give the task a prompt, or ask the user to start the server with --allow-unsandboxed-commands",
            )
        })
    }

    /// The key under which a task names its model, or none if that is the server's own and so the run's.
    pub fn key_of_override(&self, name: &str, run: &RunOptions) -> Result<Option<&'static str>> {
        match run.model.as_deref().filter(|chosen| *chosen != self.worker) {
            None if name == self.worker => Ok(None),
            // Such a run is not given the address and the price of the server's own model.
            Some(chosen) if name == self.worker => {
                Err(Error::usage(format!("a group on {chosen} cannot use the server's own {name}"))
                    .with_hint(format!(
                        "leave the group's `model` out, and name {chosen} in the tasks that need it"
                    )))
            }
            _ => self.key_of_offer(name).map(Some),
        }
    }

    /// Allows the server's own model, those on offer, and those that the user's `[build]` names.
    pub fn check_override(&self, wanted: &ModelOverride) -> Result<()> {
        let config = self.settings.build().clone();
        let mut users = self
            .settings
            .routes()
            .into_values()
            .chain(ModelOverride::of(config.review_agent, config.review_model));
        if wanted.label() == self.worker || users.any(|own| own == *wanted) {
            return Ok(());
        }
        self.key_of_offer(&wanted.label()).map(drop)
    }

    /// The setting that an offered name is a value of.
    pub fn key_of_offer(&self, name: &str) -> Result<&'static str> {
        if !self.offers.iter().any(|offer| offer == name) {
            let others = self.offers.iter().map(|offer| format!(", or name {offer}"));
            return Err(Error::usage(format!("this server does not offer `{name}`")).with_hint(format!(
                "leave `model` out to use {}{}",
                self.worker,
                String::from_iter(others)
            )));
        }
        Ok(if self.settings.agent_names().contains(&name) { "agent" } else { "model" })
    }

    /// The `model` argument that selects the same model as an earlier run's settings.
    pub fn choice_behind(&self, earlier: Settings) -> Result<Option<String>> {
        let worker = |settings: Settings| -> Result<String> {
            Ok(settings.engine(false, &Default::default())?.registry.worker.name().to_owned())
        };
        let wanted = worker(earlier.reloaded()?)?;
        for choice in [None].into_iter().chain(self.offers.iter().cloned().map(Some)) {
            if worker(self.settings_for(choice.as_deref())?)? == wanted {
                return Ok(choice);
            }
        }
        Err(Error::usage(format!("this server does not offer `{wanted}`, which the run uses"))
            .with_hint("start a new run, or ask the user to continue this one with `ganger resume`"))
    }

    fn settings_for(&self, offer: Option<&str>) -> Result<Settings> {
        Settings::load(self.flags_for(offer)?, self.settings.config.as_deref())
    }

    /// What the user said of the server's own model does not hold for another: its address must not get another
    /// provider's key.
    fn flags_for(&self, offer: Option<&str>) -> Result<Flags> {
        let mut flags = self.flags.clone();
        let Some(offer) = offer.filter(|offer| *offer != self.worker) else { return Ok(flags) };
        let is_same_provider = offer.split(':').next() == self.worker.split(':').next();
        flags.retain(|key, _| !OF_ONE_MODEL.contains(&key.as_str()));
        flags.retain(|key, _| is_same_provider || !OF_ONE_PROVIDER.contains(&key.as_str()));
        flags.insert(self.key_of_offer(offer)?.into(), offer.into());
        Ok(flags)
    }
}
