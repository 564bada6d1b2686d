//! Patterns: the kinds of run. Each builds a graph of tasks, and is stored with its run as kind, version and
//! parameters.
//!
//! To add one, write a serde struct that implements [`Expander`] and [`Behavior`], and list it in `patterns!`.

mod answer;
mod behavior;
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
mod sources;
mod spawn;
mod stage;
mod supervise;
mod window;

use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use behavior::{Behavior, Needs, Rendered, Revision, Rows, Steerable};
pub(crate) use build::Build;
pub(crate) use findings::finding;
use job::JobSpec;
pub(crate) use map::{
    Cascade, Coverage, ESCALATED, Gold, Map, MapInput, MapJob, Quality, Selection, Survey, Tally,
    parse_fields, refuse_quotes,
};
use planning::Planning;
pub use role::Role;
pub(crate) use role::StoredRole;
pub(crate) use sources::FileAccount;
pub(crate) use spawn::Spawn;
pub(crate) use stage::Stage;
pub(crate) use supervise::{FileListing, GraphTask, Splitting, Supervise, TaskAction, TaskGraph};

use crate::engine::Expander;
use crate::error::{Error, Result};
use crate::graph::Task;

/// Goes up when a stored pattern would grow its graph in a way that older versions do not understand.
/// Raise it only for the patterns that need it: it is part of the fingerprint by which a command finds its run.
const VERSION: u64 = 1;

macro_rules! patterns {
    ($($variant:ident($type:ty), stored as $kind:literal, started by $command:literal;)*) => {
        #[derive(Clone, Serialize, Deserialize)]
        #[serde(tag = "kind", content = "parameters")]
        pub(crate) enum Pattern {
            $(#[serde(rename = $kind)] $variant(Arc<$type>)),*
        }

        impl Pattern {
            /// The command that starts such a run, told without the cost of reading its whole pattern.
            pub fn command_of(stored: &Value) -> &'static str {
                let commands = [$(($kind, $command)),*];
                commands.into_iter().find(|(kind, _)| stored["kind"] == *kind).map_or("run", |(_, command)| command)
            }

            pub fn expander(&self) -> Arc<dyn Expander> {
                match self {
                    $(Self::$variant(pattern) => pattern.clone()),*
                }
            }

            /// `None` once the pattern has been cloned.
            pub fn get_mut(&mut self) -> Option<&mut dyn Behavior> {
                match self {
                    $(Self::$variant(pattern) => Some(Arc::get_mut(pattern)?)),*
                }
            }
        }

        impl Deref for Pattern {
            type Target = dyn Behavior;

            fn deref(&self) -> &Self::Target {
                match self {
                    $(Self::$variant(pattern) => &**pattern),*
                }
            }
        }
    };
}

patterns! {
    Supervise(Supervise), stored as "supervise", started by "run";
    Map(Map), stored as "map", started by "map";
    TaskGraph(TaskGraph), stored as "written", started by "run";
    Job(JobSpec), stored as "job", started by "run";
    Spawn(Spawn), stored as "spawn", started by "spawn";
    Plan(Planning), stored as "plan", started by "plan";
    Build(Build), stored as "build", started by "build";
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

    /// Whether a run's result is its rows, rather than one answer.
    pub fn is_rows(&self) -> bool {
        self.rows().is_some_and(|rows| rows.are_result)
    }

    /// Whether the task's role says how it is done.
    pub fn heeds_role(task: &Task) -> bool {
        task.kind == supervise::SUBTASK
    }
}
