//! What shapes a model registry besides settings: a program's own models, named workers and functions, or a job's needs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Settings;
use crate::engine::Member;
use crate::error::{Error, Result};
use crate::model::Model;
use crate::pattern::Needs;
use crate::pattern::job::ModelOverride;
use crate::worker::Functions;

#[derive(Clone, Default)]
pub(crate) struct RegistryOptions {
    /// The program's own models, by name. They take precedence over providers' models.
    pub(super) models: BTreeMap<String, Arc<dyn Model>>,
    /// Each named worker, with the table that holds its settings.
    pub(super) workers: Vec<(String, String)>,
    pub functions: Functions,
    /// Models that are already in use in this process. The same model again shares their pacing and weights.
    pub in_use: Vec<Arc<Member>>,
    pub(super) model_overrides: BTreeSet<ModelOverride>,
    pub(super) strong_model: Option<String>,
    /// The user's own arguments for the workers' agent CLI.
    pub(super) agent_args: Vec<String>,
    pub(super) are_workers_idle: bool,
    pub(super) is_supervisor_idle: bool,
    /// Set if the model registry works in a fleet, and needs no key and no program on this machine.
    pub(super) fleet: Option<String>,
}

impl RegistryOptions {
    /// These options, with what one run adds to them.
    pub fn for_run(self, needs: Needs<'_>, agent_args: &[String], settings: &Settings) -> Result<Self> {
        Ok(Self {
            agent_args: agent_args.into(),
            fleet: settings.fleet()?.map(|fleet| fleet.endpoint()),
            are_workers_idle: needs.skips_workers_model || needs.skips_all_models,
            is_supervisor_idle: needs.skips_supervisor || needs.skips_all_models,
            model_overrides: needs.model_overrides,
            strong_model: needs.strong_model.map(str::to_owned),
            ..self
        })
    }

    /// The model registry of a fleet's worker, which also serves the models and agent CLIs in `names`. If its settings name
    /// no model, it has the embedded one only for want of anything else to do.
    #[cfg(feature = "temporal")]
    pub fn serving(names: &[String], runs_commands: bool, settings: &Settings) -> Self {
        let model_overrides = names.iter().map(|name| match name.split_once(':') {
            _ if settings.names_provider(name) => ModelOverride { agent: None, model: Some(name.clone()) },
            Some((agent, model)) => ModelOverride { agent: Some(agent.into()), model: Some(model.into()) },
            None => ModelOverride { agent: Some(name.clone()), model: None },
        });
        Self {
            model_overrides: model_overrides.collect(),
            are_workers_idle: !settings.names_backend("worker") && (runs_commands || !names.is_empty()),
            is_supervisor_idle: !settings.names_backend("supervisor"),
            ..Self::default()
        }
    }

    pub fn has_own_model(&self, name: &str) -> bool {
        self.models.contains_key(name)
    }

    pub fn add_model(&mut self, model: &Arc<dyn Model>) -> Result<()> {
        let name = model.profile().name.trim();
        if name.is_empty() || model.profile().parallel_calls == Some(0) {
            return Err(Error::usage(
                "a model of your own needs a name, and must take at least one call at once",
            )
            .with_hint("mend its profile"));
        }
        match self.models.insert(name.to_owned(), Arc::clone(model)) {
            Some(other) if !Arc::ptr_eq(&other, model) => {
                Err(Error::usage(format!("two models are called `{name}`"))
                    .with_hint("name them apart, or clone one `ModelSettings` to share a model"))
            }
            _ => Ok(()),
        }
    }

    /// Adds a named worker, and returns the table for its settings.
    pub fn name_worker(&mut self, name: &str) -> Result<String> {
        // A task's assignee is a worker or a model, and a colon tells a provider's model.
        if name.trim().is_empty() || name.contains(':') || self.workers.iter().any(|(other, _)| other == name)
        {
            return Err(Error::usage(format!("a worker cannot be called `{name}`"))
                .with_hint("give each a name of its own, with no colon"));
        }
        let table = format!("named_worker.{name}");
        self.workers.push((name.to_owned(), table.clone()));
        Ok(table)
    }
}
