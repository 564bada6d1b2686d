//! From settings to an engine: which model fills each seat, with what settings, within what limits.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Extras, Layer, Setting, Settings, parse, variable};
use crate::engine::{
    Budget, CALL_RETRIES, CALL_TIMEOUT, Crew, Engine, Gate, LONG_TIMEOUT, Limits, Member, Pace, Terms,
};
use crate::error::{Error, Result};
use crate::model::provider::{ProviderModel, ProviderSetup};
use crate::model::{Idle, Model, Price};
use crate::worker::Sampling;

/// Never a provider: a key that happens to be in the environment must not start spending by itself.
const DEFAULT_MODEL: &str = "local";
/// The seat of a model that a job's task names. It has no settings of its own.
const GUEST: &str = "guest";
const DEFAULT_WORKERS: usize = 5;
const DEFAULT_MAP_WORKERS: usize = 32;
const DEFAULT_MAX_STEPS: usize = 50;

/// The defaults that are worth listing, in words.
pub(super) fn defaults() -> impl Iterator<Item = (&'static str, String)> {
    let [timeout, local_timeout] = [CALL_TIMEOUT, LONG_TIMEOUT].map(humantime::format_duration);
    [
        ("model", DEFAULT_MODEL.to_owned()),
        ("workers", format!("{DEFAULT_WORKERS}; {DEFAULT_MAP_WORKERS} for map on a provider")),
        ("retries", format!("{CALL_RETRIES}; 0 for a command")),
        ("task_timeout", format!("{timeout}; {local_timeout} for a command or the embedded model")),
        ("budget", "none".to_owned()),
    ]
    .into_iter()
}

/// Says whether a setting that was made for one model suits another.
type Suits = fn(&str, &str) -> bool;
const ANY_MODEL: Suits = |_, _| true;
const SAME_PROVIDER: Suits = |a, b| provider(a) == provider(b);
const SAME_MODEL: Suits = |a, b| a == b;

impl Settings {
    /// Checks every setting. Nothing is sent or downloaded yet.
    pub fn engine(&self, is_map: bool) -> Result<Engine> {
        self.engine_with(is_map, &Extras::default())
    }

    pub fn engine_with(&self, is_map: bool, extras: &Extras) -> Result<Engine> {
        let worker_model = model_of("worker", &self.layers).unwrap_or(DEFAULT_MODEL);
        let is_local = provider(worker_model) == DEFAULT_MODEL;
        let default_workers = if is_map && !is_local { DEFAULT_MAP_WORKERS } else { DEFAULT_WORKERS };
        let workers = self.get("workers", parse::workers)?.unwrap_or(default_workers);

        let mut hired = Vec::new();
        let mut hire = |name: &str, model| -> Result<Arc<Member>> {
            let member =
                Arc::new(Seat { settings: self, extras, name, model, worker_model }.member(workers, &hired)?);
            hired.push(Arc::clone(&member));
            Ok(member)
        };
        let crew = Crew {
            worker: hire("worker", worker_model)?,
            supervisor: hire("supervisor", model_of("supervisor", &self.layers).unwrap_or(worker_model))?,
            fallback: model_of("fallback", &self.layers).map(|model| hire("fallback", model)).transpose()?,
            named: (extras.workers.iter())
                .map(|(name, table)| {
                    Ok((name.clone(), hire(table, model_of(table, &self.layers).unwrap_or(worker_model))?))
                })
                .collect::<Result<_>>()?,
            of_roles: (self.roles_with_settings().into_iter())
                .map(|role| {
                    let table = format!("roles.{role}");
                    Ok((
                        role.to_owned(),
                        hire(&table, model_of(&table, &self.layers).unwrap_or(worker_model))?,
                    ))
                })
                .collect::<Result<_>>()?,
            guests: (extras.guests.iter())
                .map(|model| Ok((model.clone(), hire(GUEST, model)?)))
                .collect::<Result<_>>()?,
            functions: extras.functions.clone(),
            reuses_answers: !self.is_on("fresh")?,
        };

        let limits = Limits {
            workers,
            terms: Terms {
                retries: self.get("retries", parse::whole)?,
                timeout: self.get("task_timeout", parse::duration)?,
            },
            max_steps: self.count("max_steps")?.unwrap_or(DEFAULT_MAX_STEPS),
            budget: Budget {
                cost: self.get("budget", parse::money)?,
                tokens: self.get("token_budget", parse::positive)?,
            },
        };
        if let Some(unpriced) = crew
            .members()
            .find(|member| limits.budget.cost.is_some() && member.price.is_none() && !member.is_idle())
        {
            return Err(Error::usage(format!(
                "--budget needs a price, and that of {} is not known",
                unpriced.name()
            ))
            .with_hint("give it as --price IN,OUT in dollars a million tokens, or use --token-budget"));
        }
        Ok(Engine::local(crew, limits))
    }

    pub(super) fn roles_with_settings(&self) -> BTreeSet<&str> {
        let keys = self.layers.iter().flat_map(|layer| layer.values.keys());
        keys.filter_map(|key| Some(key.strip_prefix("roles.")?.rsplit_once('.')?.0)).collect()
    }
}

/// The settings as one seat sees them.
struct Seat<'a> {
    settings: &'a Settings,
    extras: &'a Extras,
    name: &'a str,
    model: &'a str,
    worker_model: &'a str,
}

impl Seat<'_> {
    fn member(&self, workers: usize, hired: &[Arc<Member>]) -> Result<Member> {
        let model = self.open_model()?;
        let profile = model.profile();
        let twin = hired.iter().find(|member| {
            let other = member.model.profile();
            (&other.name, &other.endpoint) == (&profile.name, &profile.endpoint)
        });
        let pace = Pace {
            requests_per_minute: self.get("rpm", SAME_PROVIDER, parse::positive)?,
            tokens_per_minute: self.get("tpm", SAME_PROVIDER, parse::positive)?,
            patience: self.settings.get("patience", parse::duration)?,
        };
        let most = profile.parallel_calls.unwrap_or(workers);
        let gate = twin.map_or_else(|| Arc::new(Gate::new(most, pace)), |twin| Arc::clone(&twin.gate));
        // Two seats must not load the same weights twice.
        let twin = twin.filter(|_| profile.speed.is_some());
        let sampling = Sampling {
            temperature: self.get("temperature", ANY_MODEL, parse::temperature)?,
            max_tokens: self.get("max_tokens", ANY_MODEL, parse::positive)?,
            reasoning_effort: self.get("reasoning_effort", ANY_MODEL, parse::effort)?,
        };
        Ok(Member {
            model: twin.map_or(model, |twin| Arc::clone(&twin.model)),
            sampling,
            price: self.price()?,
            gate,
        })
    }

    fn open_model(&self) -> Result<Arc<dyn Model>> {
        let is_idle = match self.name {
            "supervisor" => self.extras.is_supervisor_idle,
            "fallback" | GUEST => false,
            _ => self.extras.are_workers_idle,
        };
        if is_idle {
            return Ok(Arc::new(Idle::default()));
        }
        if let Some(own) = self.extras.models.get(self.model) {
            return Ok(Arc::clone(own));
        }
        let base_url = self.get("base_url", SAME_PROVIDER, parse::text)?;
        let context_tokens = self.get("context_tokens", SAME_MODEL, parse::positive)?;
        if provider(self.model) != DEFAULT_MODEL {
            let providers = &self.settings.tables.providers;
            let setup =
                ProviderSetup { base_url: base_url.as_deref(), providers, env: &variable, context_tokens };
            return Ok(Arc::new(ProviderModel::new(self.model, &setup)?));
        }
        if base_url.is_some() {
            return Err(Error::usage("--base-url is where a provider is, but the model is the embedded one")
                .with_hint("name the server's model too, as in -m openai:NAME"));
        }
        embedded(self.model.split_once(':').map(|(_, source)| source))
    }

    fn price(&self) -> Result<Option<Price>> {
        let stated = self.get("price", SAME_MODEL, parse::price)?;
        let listed = self.settings.get(&format!("prices.{}", self.model), parse::price)?;
        let for_the_unknown = self.settings.get("price", parse::price)?;
        Ok(stated.or(listed).or_else(|| Price::known(self.model)).or(for_the_unknown))
    }

    /// The strongest value for this seat. One that was set beside another model is passed over unless it
    /// suits this one: an address in the config must not receive the key of a provider named by a flag.
    fn get<T>(&self, key: &str, suits: Suits, parse: parse::Parser<T>) -> Result<Option<T>> {
        let layers = &self.settings.layers;
        let in_layer = |depth: usize| -> Option<Setting<'_>> {
            let made_for = |seat, otherwise| model_of(seat, &layers[depth..]).unwrap_or(otherwise);
            let own = layers[depth].get(&format!("{}.{key}", self.name));
            let own = own.filter(|_| suits(made_for(self.name, self.model), self.model));
            own.or(layers[depth]
                .get(key)
                .filter(|_| suits(made_for("worker", self.worker_model), self.model)))
        };
        (0..layers.len()).find_map(in_layer).map(|setting| setting.parse(parse)).transpose()
    }
}

/// The model that these layers name for a seat. The basic `model` is the workers'.
fn model_of<'a>(seat: &str, layers: &'a [Layer]) -> Option<&'a str> {
    let in_layer = |layer: &'a Layer| {
        layer.get(&format!("{seat}.model")).or(layer.get("model").filter(|_| seat == "worker"))
    };
    layers.iter().find_map(in_layer).map(|setting| setting.text.trim())
}

fn provider(model: &str) -> &str {
    model.split_once(':').map_or(model, |(provider, _)| provider)
}

#[cfg(feature = "local")]
fn embedded(source: Option<&str>) -> Result<Arc<dyn Model>> {
    use crate::model::local::{LocalModel, LocalSettings};
    Ok(Arc::new(LocalModel::new(source, LocalSettings::from_env(crate::model::http::client()?))?))
}

#[cfg(not(feature = "local"))]
fn embedded(_source: Option<&str>) -> Result<Arc<dyn Model>> {
    Err(Error::usage("this ganger was built without the embedded model")
        .with_hint("name a provider's model, as in -m openai:gpt-5-mini, or build with the feature `local`"))
}
