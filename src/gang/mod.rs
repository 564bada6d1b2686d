//! The library's front end: a [`Gang`] makes [`Job`]s, and runs them on one shared engine.
//!
//! It turns calls into specs for `run`, and what comes back into the public types. Every touch of the journal goes
//! through [`blocking`], so that SQLite never holds up the caller's runtime.

mod builder;
mod event;
mod job;
mod memory;
mod model;
mod quality;
mod report;
mod spec;
mod start;
mod steer;
mod task;

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::sync::Mutex;

pub use builder::GangBuilder;
pub use event::Event;
pub use job::Job;
pub use memory::Memory;
pub use model::ModelSettings;
pub use report::{
    Answer, Estimate, JobSummary, Progress, Spent, Status, TaskFailure, TaskReport, TaskStatus, WorkerReport,
};
pub use spec::Spec;
pub use steer::Reassignment;
pub use task::Task;

use crate::blocking::run as blocking;
use crate::config;
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};
use crate::journal::now;
use crate::run::{self, Program, Resume, Runner};

/// A supervisor and its workers.
///
/// Clones are cheap. They and all their jobs share one worker limit, one pace and one budget, so a server
/// keeps a single gang.
#[derive(Clone)]
pub struct Gang(Arc<Shared>);

struct Shared {
    program: Arc<Program>,
    /// What the workers of a request or of tasks may read.
    paths: Vec<PathBuf>,
    /// The jobs that someone holds, since a run can have only one owner.
    held: Mutex<HashMap<String, Weak<job::State>>>,
}

impl Gang {
    /// A gang with no configuration: the embedded model, five workers and a store in memory.
    pub async fn new() -> Result<Self> {
        Self::builder().build().await
    }

    /// Starts setting a gang up.
    pub fn builder() -> GangBuilder {
        GangBuilder::default()
    }

    /// The jobs in the store, the newest first.
    pub async fn jobs(&self) -> Result<Vec<JobSummary>> {
        let journal = self.0.program.journal.clone();
        blocking(move || journal.runs(u32::MAX)?.iter().map(JobSummary::of).collect()).await
    }

    /// Takes a stored job up again, by its id or its name. Its next step goes on from the work that it has finished.
    ///
    /// A program's job goes on with this gang's settings. A run of the `ganger` command keeps its own, within
    /// this gang's worker limit and budget. A cap that the command or an MCP server set holds for both.
    pub async fn resume(&self, id: &str) -> Result<Job> {
        let (gang, name) = (self.clone(), id.to_owned());
        let found = blocking(move || run::find(&gang.0.program.journal, &name)).await;
        let run = found.map_err(|error| match error.kind() {
            ErrorKind::Usage => error.with_hint("`Gang::jobs` lists them"),
            _ => error,
        })?;
        let mut held = self.0.held.lock().await;
        if let Some(state) = held.get(&run.id).and_then(Weak::upgrade) {
            return Ok(Job(state).resumed());
        }
        let gang = self.clone();
        let resume = blocking(move || Resume::by_program(run, &gang.0.program, &gang.0.paths)).await?;
        let (runner, subscribers) = self.runner();
        let active = runner.resume(resume).await.map_err(respelt)?.ready()?;
        Ok(hold(&mut held, Job::new(active, subscribers)))
    }

    /// Deletes the jobs that ended at least `age` ago, and returns how many. Jobs that are unfinished, or
    /// that someone holds, are kept.
    pub async fn prune(&self, age: Duration) -> Result<usize> {
        let journal = self.0.program.journal.clone();
        let by = now().saturating_sub(age.as_millis().try_into().unwrap_or(i64::MAX));
        blocking(move || journal.prune_ended(by)).await
    }

    fn runner(&self) -> (Runner, Arc<event::Subscribers>) {
        let subscribers = Arc::<event::Subscribers>::default();
        (Runner { observer: subscribers.clone(), program: Some(Arc::clone(&self.0.program)) }, subscribers)
    }
}

fn hold(held: &mut HashMap<String, Weak<job::State>>, job: Job) -> Job {
    held.retain(|_, state| state.strong_count() > 0);
    held.insert(job.id().to_owned(), Arc::downgrade(&job.0));
    job
}

impl fmt::Debug for Gang {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Engine { registry, limits, .. } = &self.0.program.engine;
        let mut gang = f.debug_struct("Gang");
        gang.field("model", &registry.worker.name()).field("workers", &limits.workers).finish_non_exhaustive()
    }
}

fn crashed(cause: tokio::task::JoinError) -> Error {
    Error::system(format!("the work was cut short: {cause}"))
        .with_hint("finished work is kept; resume the job")
}

/// A program knows an option by the name that [`Spec::set`] takes.
fn spell(option: &str) -> Option<String> {
    (config::setting_named(option).is_some() || spec::is_option(option)).then(|| format!("`{option}`"))
}

/// A failure holds a provider's or a command's own words, which stay as they are.
fn respelt(error: Error) -> Error {
    if error.kind() == ErrorKind::Failed { error } else { error.respelt(spell) }
}
