//! What builds graphs. A pattern is stored with its run as kind, version and parameters.

mod answer;
mod branching;
mod build;
mod citations;
mod findings;
pub(crate) mod job;
mod map;
mod merge;
pub(crate) mod placeholder;
pub(crate) mod planning;
mod role;
mod spawn;
mod stage;
mod supervise;
mod window;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use build::{Build, BuildReport, SubtaskReport};
pub(crate) use findings::finding;
use job::JobSpec;
pub(crate) use map::{Coverage, Map, MapInput, MapJob, Selection, Tally, parse_fields};
use planning::Planning;
pub use role::Role;
pub(crate) use spawn::Spawn;
pub(crate) use stage::Stage;
pub(crate) use supervise::{Duty, Listing, Splitting, Supervise, Written, WrittenTask};

use crate::engine::Expander;
use crate::error::{Error, Result};
use crate::graph::Task;
use crate::journal::RunTx;
use crate::monitor::MonitorSummary;
use crate::worker::Branching;

/// Goes up when a stored pattern would grow its graph in a way that older versions do not understand.
const VERSION: u64 = 1;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "kind", content = "parameters", rename_all = "snake_case")]
pub(crate) enum Pattern {
    Supervise(Arc<Supervise>),
    Map(Arc<Map>),
    Written(Arc<Written>),
    Job(Arc<JobSpec>),
    Spawn(Arc<Spawn>),
    Plan(Arc<Planning>),
    Build(Arc<Build>),
}

impl Pattern {
    pub fn to_stored(&self) -> Result<Value> {
        let mut stored = serde_json::to_value(self)?;
        stored["version"] = VERSION.into();
        Ok(stored)
    }

    pub fn from_stored(stored: &Value) -> Result<Self> {
        if stored["version"].as_u64() > Some(VERSION) {
            return Err(Error::system("a newer ganger started this run").with_hint("upgrade ganger"));
        }
        Ok(Self::deserialize(stored)?)
    }

    /// The command that started a run, told without the cost of reading its whole pattern.
    pub fn verb_of(stored: &Value) -> &'static str {
        ["build", "map", "plan", "spawn"].into_iter().find(|verb| stored["kind"] == *verb).unwrap_or("run")
    }

    /// The role that the user chose for the workers, if they did.
    pub fn chosen_role(&self) -> Option<&str> {
        match self {
            Self::Map(map) => map.role.as_deref(),
            Self::Build(_) => Some(Role::CODER),
            Self::Written(_) | Self::Job(_) | Self::Spawn(_) | Self::Plan(_) => None,
            Self::Supervise(run) => {
                if let Splitting::Never(role) = &run.splitting {
                    Some(role)
                } else {
                    None
                }
            }
        }
    }

    /// How its work gets onto a branch, if its workers have worktrees.
    pub fn branching(&self) -> Option<&Branching> {
        match self {
            Self::Build(build) => Some(&build.branching),
            Self::Map(map) => map.branching.as_ref(),
            _ => None,
        }
    }

    pub fn expander(&self) -> Arc<dyn Expander> {
        match self {
            Self::Supervise(supervise) => supervise.clone(),
            Self::Map(map) => map.clone(),
            Self::Written(written) => written.clone(),
            Self::Job(job) => job.clone(),
            Self::Spawn(spawn) => spawn.clone(),
            Self::Plan(planning) => planning.clone(),
            Self::Build(build) => build.clone(),
        }
    }

    /// What the run's monitors have to report so far.
    pub fn monitor_summary(&self, tx: &RunTx<'_>) -> Result<MonitorSummary> {
        match self {
            Self::Job(job) => job.monitor_summary(tx),
            _ => findings::summarise(tx, None),
        }
    }

    /// Whether any of its workers has tools.
    pub fn uses_tools(&self) -> bool {
        match self {
            Self::Map(map) => map.role.is_some(),
            Self::Job(job) => job.roles().next().is_some(),
            Self::Supervise(_) | Self::Written(_) | Self::Plan(_) | Self::Build(_) => true,
            Self::Spawn(_) => false,
        }
    }

    pub fn asks_models(&self) -> bool {
        !matches!(self, Self::Written(written) if !written.has_prompts)
    }

    /// Whether the task's role says how it is done.
    pub fn heeds_role(task: &Task) -> bool {
        task.kind == supervise::SUBTASK
    }
}
