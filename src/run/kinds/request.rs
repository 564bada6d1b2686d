//! One request, which a supervisor splits among workers.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Checked, not_empty};
use crate::config::Settings;
use crate::error::{Error, Result};
use crate::pattern::{FileListing, Pattern, Role, Splitting, Supervise};
use crate::run::branch::BranchStart;
use crate::run::deliver::OwnOutput;
use crate::run::setup::Setup;
use crate::run::{BranchSpec, Runner};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct RequestSpec {
    pub request: String,
    /// What workers may read.
    pub paths: Vec<PathBuf>,
    /// How many tasks to split it into. By default, the supervisor decides.
    pub tasks: Option<usize>,
    /// The role of the only worker, if there is one task.
    pub role: Option<String>,
    #[serde(default)]
    pub branch: BranchSpec,
}

impl RequestSpec {
    pub(super) fn check(self, settings: Settings, runner: &Runner) -> Result<Checked> {
        let (request, grants) = (not_empty(&self.request, "request")?, settings.grants()?);
        let start = self.branch.check_if_named(&settings)?;
        let splitting = match (self.tasks, self.role) {
            (Some(0), _) => return Err(Error::usage("a run needs a task").with_hint("ask for 1 or more")),
            (Some(1), role) => Splitting::Never(
                role.unwrap_or_else(|| Role::suited_to(grants).unwrap_or(Role::GENERAL).into()),
            ),
            (_, Some(_)) => {
                return Err(Error::usage("a role is for a request that one worker does alone")
                    .with_hint("ask for 1 task, or let the supervisor choose the roles"));
            }
            (Some(count), None) => Splitting::Exactly(count),
            (None, None) => Splitting::AtMost(settings.max_tasks()?),
        };
        if let Some(start) = start {
            let setup = Setup { branch: Some(self.branch.clone()), ..Setup::new(settings) };
            return on_branch(&request, &self.paths, splitting, start, setup)?
                .identified_by(&self.branch.base);
        }
        let supervise = Arc::new(Supervise::new(request.clone(), splitting, None));
        let own = OwnOutput::of_spec(runner, &request, None)?;
        let listing = FileListing::of(&settings.folder, &self.paths, &|file| own.holds(file));
        // Files that workers may change cannot say whether this is the same input.
        let identity = serde_json::to_value((!grants.write).then_some(&listing))?;
        let setup = Setup { paths: self.paths, ..Setup::new(settings) };
        Checked::new(&request, Pattern::Supervise(Arc::clone(&supervise)), setup, move |run, _| {
            supervise.import(run, &listing).map(|()| Vec::new())
        })
        .identified_by(&identity)
    }
}

/// Each worker has the whole repository, so `paths` only say what the request is about.
fn on_branch(
    request: &str,
    paths: &[PathBuf],
    splitting: Splitting,
    start: BranchStart,
    setup: Setup,
) -> Result<Checked> {
    let mut names = Vec::new();
    for path in paths {
        setup.settings.folder.join(path).metadata().map_err(|cause| Error::unreadable(path, &cause))?;
        names.push(start.relative(path).display().to_string());
    }
    let about = (!names.is_empty()).then(|| format!("\n\nThis is about: {}", names.join(", ")));
    let branching = Some(start.branching.clone());
    let supervise =
        Arc::new(Supervise::new(format!("{request}{}", about.unwrap_or_default()), splitting, branching));
    Ok(Checked::new(request, Pattern::Supervise(Arc::clone(&supervise)), setup, move |run, is_dry_run| {
        supervise.import(run, &FileListing::default())?;
        start.begin(run, is_dry_run)
    }))
}
