//! Building an engine from settings: its models and its limits.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::choice::{Choice, DEFAULT_MODEL, provider};
use super::member::{MemberSettings, OVERRIDE};
use super::{RegistryOptions, Settings, parse};
use crate::agent::Agent;
use crate::engine::{Budget, Engine, Limits, Member, ModelRegistry, RetryPolicy, RouteKey};
use crate::error::{Error, Result};
use crate::model::provider::is_ollama_cloud;
use crate::model::remote::ANY;
use crate::pattern::ESCALATED;
use crate::pattern::job::ModelOverride;
use crate::worker::ModelId;

pub(super) const DEFAULT_WORKERS: usize = 5;
pub(super) const DEFAULT_MAP_WORKERS: usize = 32;
const DEFAULT_MAX_STEPS: usize = 50;
const DEFAULT_MAX_DEPTH: u32 = 3;

impl Settings {
    /// Checks every setting. Nothing is sent or downloaded yet.
    pub fn engine(&self, is_map: bool, options: &RegistryOptions) -> Result<Engine> {
        // Ollama serves one call at a time unless it is set up for more, and calls in its queue would time out.
        let serves_many =
            |model| !matches!(provider(model), DEFAULT_MODEL | "ollama") || is_ollama_cloud(model);
        let is_wide = matches!(Choice::for_workers(self), Choice::Model(model)
            if serves_many(model) || options.fleet.is_some());
        let default_workers = if is_map && is_wide { DEFAULT_MAP_WORKERS } else { DEFAULT_WORKERS };
        let limits = Limits {
            workers: self.workers()?.unwrap_or(default_workers),
            retry_policy: RetryPolicy {
                retries: self.get("retries", parse::whole)?,
                timeout: self.get("task_timeout", parse::duration)?,
            },
            max_steps: self.count("max_steps")?.unwrap_or(DEFAULT_MAX_STEPS),
            max_tasks: self.get("max_tasks", parse::positive)?,
            max_depth: self.get("max_depth", parse::positive)?.unwrap_or(DEFAULT_MAX_DEPTH),
            budget: Budget {
                cost: self.get("budget", parse::cost_cap)?.flatten(),
                tokens: self.get("token_budget", parse::token_cap)?.flatten(),
            },
        };
        let registry = self.registry(options, limits.workers)?;
        if let Some(unpriced) =
            registry.members().find(|member| limits.budget.cost.is_some() && member.lacks_price())
        {
            return Err(Error::usage(format!(
                "--budget needs a price, and that of {} is not known",
                unpriced.name()
            ))
            .with_hint("give it as --price IN,OUT in dollars a million tokens, or use --token-budget"));
        }
        registry.members().for_each(|member| limits.budget.size_calls_of(member));
        Ok(Engine::local(registry, limits))
    }

    /// One more model or agent CLI for a run, which shares the pacing of any twin among those `in_use`.
    pub fn member_for(&self, wanted: &ModelOverride, in_use: Vec<Arc<Member>>) -> Result<Arc<Member>> {
        let options = RegistryOptions {
            model_overrides: [wanted.clone()].into(),
            are_workers_idle: true,
            is_supervisor_idle: true,
            in_use,
            ..RegistryOptions::default()
        };
        let registry = self.engine(false, &options)?.registry;
        let member = registry.member(registry.route_named(&wanted.name()).unwrap_or(ModelId::Worker));
        member.delegate().map(|delegate| delegate.agent.locate()).transpose()?;
        Ok(Arc::clone(member))
    }

    pub fn are_workers_agents(&self) -> bool {
        matches!(Choice::for_workers(self), Choice::Agent(..))
    }

    pub fn workers(&self) -> Result<Option<usize>> {
        self.get("workers", parse::workers)
    }

    fn registry(&self, options: &RegistryOptions, most_workers: usize) -> Result<ModelRegistry> {
        let workers = Choice::for_workers(self);
        let named = |table: &str| Choice::for_table(table, self, workers);
        let mut added = options.in_use.clone();
        let mut add = |name: &str, choice| -> Result<Arc<Member>> {
            let member = Arc::new(
                MemberSettings { settings: self, options, table: name, choice, workers }
                    .member(most_workers, &added)?,
            );
            added.push(Arc::clone(&member));
            Ok(member)
        };
        let worker = add("worker", workers)?;
        let supervisor = add("supervisor", named("supervisor").unwrap_or(workers))?;
        let fallback = named("fallback").map(|choice| add("fallback", choice)).transpose()?;
        let mut others = Vec::new();
        for (name, table) in &options.workers {
            others.push((RouteKey::Worker(name.clone()), add(table, named(table).unwrap_or(workers))?));
        }
        for role in self.roles_with_settings() {
            let table = format!("roles.{role}");
            others.push((RouteKey::Role(role.into()), add(&table, named(&table).unwrap_or(workers))?));
        }
        for wanted in &options.model_overrides {
            let choice = match (&wanted.agent, wanted.model.as_deref()) {
                (Some(agent), model) => Choice::Agent(agent, model),
                (None, model) => model.map_or(workers, |model| workers.with_model(model, self)),
            };
            others.push((RouteKey::Override(wanted.name()), add(OVERRIDE, choice)?));
        }
        if let Some(model) = &options.strong_model {
            others.push((RouteKey::Role(ESCALATED.into()), add(OVERRIDE, workers.with_model(model, self))?));
        }
        let mut registry = ModelRegistry::new(worker, supervisor, fallback.as_slice(), others);
        registry.functions = options.functions.clone();
        registry.prompts = self.prompts()?;
        // If a fleet's workers choose the model, an earlier run's answers may have come from another.
        registry.reuses_answers = !self.is_on("fresh")? && added.iter().all(|member| member.name() != ANY);
        Ok(registry)
    }

    pub(super) fn roles_with_settings(&self) -> BTreeSet<&str> {
        let keys = self.layers.iter().flat_map(|layer| layer.values.keys());
        keys.filter_map(|key| Some(key.strip_prefix("roles.")?.rsplit_once('.')?.0)).collect()
    }

    /// The built-in agents, then those of the config.
    pub fn agent_names(&self) -> Vec<&str> {
        let mut names: Vec<&str> = Vec::new();
        names.extend(Agent::built_in_names().map(|name| -> &str { name }));
        let configured: Vec<_> =
            self.tables.agents.keys().map(String::as_str).filter(|name| !names.contains(name)).collect();
        names.extend(configured);
        names
    }

    pub fn agent(&self, name: &str) -> Result<Agent> {
        let mut agents = self.tables.agents.clone();
        let program = agents.get_mut(name).and_then(|agent| agent.command.first_mut());
        if let Some(path) = program.filter(|program| program.contains('/')) {
            *path = self.folder.join(&path).to_string_lossy().into_owned();
        }
        Agent::named(name, &agents)
    }
}
