//! What the run layer asks of a pattern. Every method has a default that suits a pattern of plain prompts.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::findings;
use super::job::ModelOverride;
use super::planning::Phase;
use super::sources::Sources;
use crate::engine::{Estimate, Expander, ModelRegistry};
use crate::error::Result;
use crate::folder::WorkDir;
use crate::graph::Task;
use crate::journal::{OwnedRun, RunTx};
use crate::model::Schema;
use crate::monitor::MonitorSummary;
use crate::plan::Complexity;
use crate::record::Layout;
use crate::tool::Grants;
use crate::worker::Branching;

/// Everything about a pattern but the growth of its graph, which is the [`Expander`]'s part.
pub(crate) trait Behavior: Expander {
    fn needs(&self) -> Needs<'_> {
        Needs::default()
    }

    /// How its work gets onto a branch, if its workers have worktrees.
    fn branching(&self) -> Option<&Branching> {
        None
    }

    fn branching_mut(&mut self) -> Option<&mut Branching> {
        None
    }

    /// What the user can change about this task.
    fn steerable(&self, _task: &Task) -> Steerable {
        Steerable::Assignee
    }

    /// Whether it runs `setup` or `verify` commands, which need the sandbox.
    fn has_checks(&self) -> bool {
        self.branching().is_some_and(Branching::has_commands)
    }

    /// What its workers may do, given what the user allows.
    fn grants(&self, allowed: Grants) -> Grants {
        if self.branching().is_some() { allowed.with_write().with_shell() } else { allowed }
    }

    /// Where it keeps the index of the run's files, if its workers start with their text.
    fn sources(&self) -> Option<&Sources> {
        None
    }

    /// The paths that its results rest on, given those that its workers may read. If these change, the results
    /// are out of date.
    fn watched(&self, _folder: &WorkDir, paths: &[PathBuf], may_write: bool) -> Vec<PathBuf> {
        match paths {
            _ if self.branching().is_some() => Vec::new(),
            [] if may_write => vec![".".into()],
            _ => paths.into(),
        }
    }

    /// The files that the user's commands name. With `for_results`, only commands that have a result count.
    fn command_files(&self, _tx: &RunTx<'_>, _for_results: bool) -> Result<CommandFiles> {
        Ok(CommandFiles::default())
    }

    /// The folder in which it keeps files that the user may edit while it runs.
    fn own_folder(&self) -> Option<&Path> {
        None
    }

    /// Synchronises those files with the run, in both directions.
    fn sync_files(&self, _run: &OwnedRun) -> Result<()> {
        Ok(())
    }

    /// Called whenever a process starts to work on the run.
    fn begin(&self, _run: &OwnedRun, _folder: &WorkDir, _until: Option<Phase>) -> Result<()> {
        Ok(())
    }

    /// Takes in what the user has changed before a resume. Returns notes for the user.
    fn revise(&mut self, _revision: &Revision) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// The form of its rows, if it has one for each input record.
    fn rows(&self) -> Option<Rows<'_>> {
        None
    }

    /// How its result is shown to a person.
    fn render(&self, result: &Value) -> Rendered {
        Rendered::plain(result)
    }

    /// What the user is told once its work has ended, besides the result.
    fn closing_note(&self, tx: &RunTx<'_>) -> Result<Option<String>> {
        let noun = if self.rows().is_some() { "record" } else { "task" };
        self.branching().map(|branching| branching.describe_merges(tx, noun)).transpose()
    }

    /// What the user should know before anything is spent on these models.
    fn cautions(&self, _tx: &RunTx<'_>, _registry: &ModelRegistry) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// A line for each of its tasks, for a dry run.
    fn outline(&self) -> Vec<String> {
        Vec::new()
    }

    /// What a dry run's estimate leaves out, while the run has this many tasks.
    fn estimate_caveat(&self, _tasks: u64, _estimate: &Estimate) -> Option<&'static str> {
        None
    }

    /// Each worker's findings so far.
    fn monitor_summary(&self, tx: &RunTx<'_>) -> Result<MonitorSummary> {
        findings::summarise(tx, None)
    }
}

/// What has to be set up for a pattern's tasks.
#[derive(Default)]
pub(crate) struct Needs<'a> {
    /// Whether any worker has tools. Those that do get them through `Role::assign`.
    pub tools: bool,
    /// The role that the user chose for the workers.
    pub role: Option<&'a str>,
    /// A model that has no task needs no key and no download.
    pub skips_workers_model: bool,
    pub skips_supervisor: bool,
    /// No task asks a model anything.
    pub skips_all_models: bool,
    /// The models that its tasks name in place of the workers'.
    pub model_overrides: BTreeSet<ModelOverride>,
    /// The model for its tasks in the role [`ESCALATED`](super::ESCALATED).
    pub strong_model: Option<&'a str>,
    /// Whether it has commands of the user's, which run with the user's own rights.
    pub commands: bool,
    /// Whether it cannot go on once the run's folder is gone, even if it was given no paths.
    pub folder: bool,
    /// Its tasks are plain model calls, so the default number of workers is higher.
    pub is_light: bool,
    /// It is one task, so the limit on workers means nothing.
    pub is_one_task: bool,
}

/// Each allows what those before it do.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Steerable {
    /// No model does it.
    Nothing,
    /// Code has built on its answer, or will, in a way that a message would upset.
    Assignee,
    Messages,
}

/// Words of commands, each of which may be a path.
#[derive(Default)]
pub(crate) struct CommandFiles {
    pub named: BTreeSet<PathBuf>,
    /// Those that output is redirected to.
    pub written: BTreeSet<PathBuf>,
}

/// What the options of a resume change for a pattern.
pub(crate) struct Revision {
    pub sets_timeout: bool,
    pub sets_retries: bool,
    pub max_tasks: Option<usize>,
    pub is_unsandboxed: bool,
    /// For a build. What is not given stays as it is.
    pub reviewer: Option<ModelOverride>,
    pub routes: BTreeMap<Complexity, ModelOverride>,
}

pub(crate) struct Rows<'a> {
    pub layout: &'a Layout,
    pub schema: Option<&'a Schema>,
    /// Set if its result is a row for each value of this column or field.
    pub group_by: Option<&'a str>,
    /// The names of an output's fields, unless it is plain text or some other single value.
    pub fields: Option<Vec<String>>,
    /// Whether the rows are the run's result. Otherwise it has one answer as well.
    pub are_result: bool,
}

/// A result in the form that suits it.
pub(crate) enum Rendered {
    Text(String),
    Findings(Box<MonitorSummary>),
    Json,
}

impl Rendered {
    pub(super) fn plain(result: &Value) -> Self {
        result.as_str().map_or(Self::Json, |text| Self::Text(text.into()))
    }
}
