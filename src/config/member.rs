//! Building one member of the model registry: its model or agent CLI, with the settings that apply to it.

use std::sync::Arc;
use std::time::Duration;

use super::choice::{Choice, DEFAULT_MODEL, model_of, provider};
use super::{Origin, RegistryOptions, Setting, Settings, parse, variable};
use crate::agent::Agent;
use crate::engine::{Backend, Gate, Member, Pace};
use crate::error::{Error, Result};
use crate::model::provider::{ProviderModel, ProviderSetup, without_credentials};
use crate::model::remote::{ANY, RemoteModel};
use crate::model::{Model, Price, Profile};
use crate::worker::{Delegate, Sampling};

/// Stands in for the table of a model that a job's task names, which has no settings of its own.
pub(super) const OVERRIDE: &str = "override";
/// An agent may say nothing for as long as one of its tools runs, such as a build.
const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(10 * 60);
/// The flex tier may have no capacity for a long while.
const FLEX_PATIENCE: Duration = Duration::from_secs(60 * 60);
/// The smallest window among the agent CLIs' usual models.
const AGENT_WINDOW: u64 = 128_000;

/// Says whether a setting that was made for one model suits another.
type Suits = fn(&str, &str) -> bool;
const ANY_MODEL: Suits = |_, _| true;
const SAME_PROVIDER: Suits = |a, b| provider(a) == provider(b);
const SAME_MODEL: Suits = |a, b| a == b;

/// The settings for one member. `table` is the config table that overrides the basic ones, such as `supervisor`.
pub(super) struct MemberSettings<'a> {
    pub settings: &'a Settings,
    pub options: &'a RegistryOptions,
    pub table: &'a str,
    pub choice: Choice<'a>,
    pub workers: Choice<'a>,
}

impl MemberSettings<'_> {
    pub fn member(&self, workers: usize, added: &[Arc<Member>]) -> Result<Member> {
        let backend = self.backend()?;
        let profile = backend.profile();
        let twin = added.iter().find(|member| {
            let other = member.profile();
            (&other.name, &other.endpoint) == (&profile.name, &profile.endpoint)
        });
        let pace = Pace {
            requests_per_minute: self.get("rpm", SAME_PROVIDER, parse::positive)?,
            tokens_per_minute: self.get("tpm", SAME_PROVIDER, parse::positive)?,
            patience: self
                .settings
                .get("patience", parse::duration)?
                .or(profile.is_flex.then_some(FLEX_PATIENCE)),
        };
        let most = profile.parallel_calls.unwrap_or(workers);
        let gate = twin.map_or_else(|| Arc::new(Gate::new(most, pace)), |twin| Arc::clone(&twin.gate));
        // Two members must not load the same weights twice.
        let twin = twin.filter(|_| profile.speed.is_some());
        let sampling = Sampling {
            temperature: self.get("temperature", ANY_MODEL, parse::temperature)?,
            max_tokens: self.get("max_tokens", ANY_MODEL, parse::positive)?,
            reasoning_effort: self.get("reasoning_effort", ANY_MODEL, parse::effort)?,
        };
        let price = self.price(&backend)?;
        Ok(Member { backend: twin.map_or(backend, |twin| twin.backend.clone()), sampling, price, gate })
    }

    fn backend(&self) -> Result<Backend> {
        let is_idle = match self.table {
            "supervisor" => self.options.is_supervisor_idle,
            "fallback" | OVERRIDE => false,
            _ => self.options.are_workers_idle,
        };
        match self.choice {
            _ if is_idle => Ok(Backend::Idle),
            Choice::Model(model) => self.open_model(model).map(Backend::Model),
            Choice::Agent(agent, model) => Ok(Backend::Agent(Arc::new(self.delegate(agent, model)?))),
        }
    }

    fn delegate(&self, name: &str, model: Option<&str>) -> Result<Delegate> {
        let own_model = self.settings.text(&format!("agents.{name}.model"))?;
        let model = model.map(str::to_owned).or(own_model);
        let label = model.as_ref().map_or_else(|| name.to_owned(), |model| format!("{name}:{model}"));
        let window = self.get("context_tokens", SAME_MODEL, parse::positive)?.unwrap_or(AGENT_WINDOW);
        let agent = match self.settings.agent(name) {
            Err(_) if self.options.fleet.is_some() => Agent::elsewhere(name),
            agent => agent?,
        };
        Ok(Delegate {
            agent,
            profile: Profile { endpoint: "agent".into(), ..Profile::new(label).with_context_tokens(window) },
            model,
            args: if self.table == "worker" { self.options.agent_args.clone() } else { Vec::new() },
            idle_timeout: self.settings.get("idle_timeout", parse::duration)?.unwrap_or(DEFAULT_IDLE_TIMEOUT),
            patience: self.settings.get("patience", parse::duration)?,
        })
    }

    fn open_model(&self, model: &str) -> Result<Arc<dyn Model>> {
        if let Some(own) = self.options.models.get(model) {
            return Ok(Arc::clone(own));
        }
        let base_url = self.get("base_url", SAME_PROVIDER, parse::text)?;
        let context_tokens = self.get("context_tokens", SAME_MODEL, parse::positive)?;
        if let Some(fleet) = &self.options.fleet {
            let is_named = self.table == OVERRIDE
                || [self.table, "worker"].iter().any(|table| self.settings.names_backend(table));
            return Ok(Arc::new(RemoteModel::new(if is_named { model } else { ANY }, fleet, context_tokens)));
        }
        let is_flex = self.get("service_tier", SAME_PROVIDER, parse::service_tier)?.unwrap_or(false);
        if provider(model) != DEFAULT_MODEL {
            let providers = &self.settings.tables.providers;
            let (key_env, earlier) = (self.key_env()?, self.settings.addresses.get(provider(model)));
            let setup = ProviderSetup {
                base_url: base_url.as_deref(),
                key_env: key_env.as_deref(),
                headers: self.headers(),
                earlier,
                context_tokens,
                is_flex,
                ..ProviderSetup::new(providers, &variable)
            };
            return Ok(Arc::new(ProviderModel::new(model, &setup)?));
        }
        if is_flex {
            return Err(Error::usage("the embedded model has no flex tier")
                .with_hint("leave out --service-tier, or name a model of OpenAI or Gemini with -m"));
        }
        if base_url.is_some() {
            return Err(Error::usage("--base-url is where a provider is, but the model is the embedded one")
                .with_hint("name the server's model too, as in -m openai:NAME"));
        }
        embedded(model.split_once(':').map(|(_, source)| source), self.settings)
    }

    fn key_env(&self) -> Result<Option<String>> {
        let name = |setting: Setting<'_>| {
            parse::variable_name(setting.text.trim()).map_err(|wanted| {
                Error::usage(format!("{setting} is not the name of a variable"))
                    .with_hint(format!("give {wanted}"))
            })
        };
        self.paired_with_address("key_env").map(name).transpose()
    }

    /// A stored setting lacks its credentials, which the config or the environment may still have.
    fn headers(&self) -> Option<&str> {
        let Setting { key, text, .. } = self.paired_with_address("header")?;
        let mut originals = self.settings.layers.iter().filter_map(|layer| Some(layer.get(key)?.text));
        originals.find(|original| *original != text && without_credentials(original) == text).or(Some(text))
    }

    /// A credential that was set together with one address is not sent to an address from a stronger layer.
    fn paired_with_address(&self, key: &str) -> Option<Setting<'_>> {
        let (depth, setting) = self.find(key, SAME_PROVIDER, 0)?;
        let [used, beside] =
            [0, depth].map(|from| self.find("base_url", SAME_PROVIDER, from).map(|(_, url)| url.text));
        (used == beside || beside.is_none() && *setting.origin == Origin::Environment).then_some(setting)
    }

    fn price(&self, backend: &Backend) -> Result<Option<Price>> {
        let stated = self.get("price", SAME_MODEL, parse::price)?;
        let name = match self.choice {
            Choice::Model(model) if backend.profile().name != ANY => model,
            _ => &backend.profile().name,
        };
        let stated = stated.or(self.settings.get(&format!("prices.{name}"), parse::price)?);
        // An agent says later which model it used, and often what that cost.
        let Backend::Model(_) = backend else { return Ok(stated) };
        let for_the_unknown = self.settings.get("price", parse::price)?;
        let listed = || Price::known(name).map(|price| price.at(&backend.profile().endpoint));
        Ok(stated.or_else(listed).or(for_the_unknown))
    }

    fn get<T>(&self, key: &str, suits: Suits, parse: parse::Parser<T>) -> Result<Option<T>> {
        self.find(key, suits, 0).map(|(_, setting)| setting.parse(parse)).transpose()
    }

    /// The strongest value for this member from the layer at depth `from` on, with its depth. A value that was
    /// set together with another model is skipped unless it suits this one: an address in the config must not
    /// receive the key of a provider named by a flag.
    fn find(&self, key: &str, suits: Suits, from: usize) -> Option<(usize, Setting<'_>)> {
        let layers = &self.settings.layers;
        let in_layer = |depth: usize| -> Option<Setting<'_>> {
            let (layer, beneath) = (&layers[depth], &layers[depth..]);
            let (own, basic) = (layer.get(&format!("{}.{key}", self.table)), layer.get(key));
            match (self.choice, self.workers) {
                (Choice::Agent(agent, _), _) => {
                    let is_a_providers = layer.origin != Origin::Flags
                        && model_of("worker", beneath)
                            .is_some_and(|model| self.settings.names_provider(model));
                    own.or(layer.get(&format!("agents.{agent}.{key}"))).or(basic.filter(|_| !is_a_providers))
                }
                (Choice::Model(model), workers) => {
                    let made_for = match (model_of("worker", beneath), workers) {
                        (named, Choice::Model(workers)) => named.unwrap_or(workers),
                        (named, Choice::Agent(..)) => {
                            named.filter(|named| self.settings.names_provider(named)).unwrap_or(model)
                        }
                    };
                    let own = own.filter(|_| suits(model_of(self.table, beneath).unwrap_or(model), model));
                    own.or(basic.filter(|_| suits(made_for, model)))
                }
            }
        };
        (from..layers.len()).find_map(|depth| Some((depth, in_layer(depth)?)))
    }
}

#[cfg(feature = "local")]
fn embedded(source: Option<&str>, settings: &Settings) -> Result<Arc<dyn Model>> {
    use crate::model::local::{LocalModel, LocalSettings};
    let usual = LocalSettings::from_env(crate::model::http::client()?);
    Ok(Arc::new(LocalModel::new(source, LocalSettings { folder: settings.folder.clone(), ..usual })?))
}

#[cfg(not(feature = "local"))]
fn embedded(_: Option<&str>, _: &Settings) -> Result<Arc<dyn Model>> {
    Err(Error::usage("this ganger was built without the embedded model").with_hint(concat!(
        "name a provider's model, as in -m ",
        crate::model::example_model!(),
        ", or build with the feature `local`"
    )))
}
