//! A run's life, from its [`Spec`] to its delivered result. Every front end goes through this module.
//!
//! [`Runner::launch`] and [`Runner::resume`] check everything that can be checked, and return an [`ActiveRun`],
//! which is then worked on or detached. Nothing here prints, exits or changes the process's folder: it returns
//! values, and sends [`Event`]s to the front end's [`Observer`].

mod attach;
mod batches;
mod branch;
mod cancel;
mod deliver;
#[cfg(feature = "cli")]
mod describe;
#[cfg(feature = "cli")]
mod detach;
mod dry_run;
mod event;
mod fleet;
#[cfg(feature = "cli")]
mod follow;
mod kinds;
mod launch;
#[cfg(feature = "cli")]
mod listing;
mod program;
mod quality;
#[cfg(feature = "cli")]
mod remove;
mod resume;
#[cfg(feature = "cli")]
pub(crate) mod review;
mod session;
mod setup;
mod signals;
mod steer;
mod summary;

use std::sync::Arc;

pub(crate) use attach::Attachment;
pub(crate) use batches::BatchReport;
pub(crate) use branch::BranchSpec;
pub(crate) use deliver::{Form, RowOptions, RowReader, export, row};
pub(crate) use dry_run::DryRun;
pub(crate) use event::{Event, Level, Observer};
pub(crate) use kinds::{
    BuildSpec, JobFileSpec, JobSource, Kind, MapSpec, PlanSpec, RequestSpec, SpawnSpec, Spec, TasksSpec,
    ValuesSpec,
};
pub(crate) use program::Program;
pub(crate) use quality::{Diff, GoldOptions, correct, score};
pub(crate) use resume::Resume;
pub(crate) use session::ActiveRun;
#[cfg(feature = "temporal")]
pub(crate) use session::allow_connections;
pub(crate) use steer::{Action, Steering};
pub(crate) use summary::Summary;
#[cfg(feature = "cli")]
pub(crate) use {
    cancel::cancel,
    deliver::{RUN_PREFIX, send_rows},
    detach::DETACHED_COMMAND,
    event::{Opening, Standing, Started},
    fleet::check_fleet,
    follow::{OwnerExit, answer, follow, wait_for_last_writes},
    listing::{call_line, task_line},
    quality::{Changed, map_of},
    remove::{merged_runs, remove},
    setup::Setup,
    steer::{Steered, assignees, find_task, steer},
    summary::{FailedTask, timestamp, usage},
};

use crate::config;
use crate::error::{Error, Result};
use crate::journal::{Journal, Run};

/// Starts and resumes runs for one front end.
#[derive(Clone)]
pub(crate) struct Runner {
    pub observer: Arc<dyn Observer>,
    /// Set for the library. Without it, runs are kept in the user's store.
    pub program: Option<Arc<Program>>,
}

/// What came of checking a spec, or a resume.
pub(crate) enum Launched {
    Ready(Arc<ActiveRun>),
    DryRun(Box<DryRun>),
}

impl Runner {
    #[cfg(feature = "cli")]
    pub fn new(observer: Arc<dyn Observer>) -> Self {
        Self { observer, program: None }
    }

    fn journal(&self) -> Result<Journal> {
        self.program.as_ref().map_or_else(users_store, |program| Ok(program.journal.clone()))
    }
}

impl Launched {
    /// For a caller that asked for no dry run.
    pub fn ready(self) -> Result<Arc<ActiveRun>> {
        match self {
            Self::Ready(active) => Ok(active),
            Self::DryRun(_) => Err(Error::usage("a dry run cannot be worked on")),
        }
    }
}

pub(crate) fn users_store() -> Result<Journal> {
    let journal = Journal::open(&config::home()?)?;
    // A store that cannot be written can still be read.
    _ = journal.close_abandoned(false);
    Ok(journal)
}

/// The run with this id, name or start of an id. `last` is never one that the caller's own runs started.
pub(crate) fn find(journal: &Journal, name: &str) -> Result<Run> {
    let last = (name == "last").then(|| journal.last_of(&config::parent())).transpose()?.flatten();
    last.map_or_else(|| journal.find(name), Ok)
}
