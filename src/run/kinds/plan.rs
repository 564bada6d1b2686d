//! A plan: from a feature request to checked files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Checked, not_empty};
use crate::config::Settings;
use crate::error::{Error, Result};
use crate::folder::WorkDir;
use crate::git::Repository;
use crate::pattern::Pattern;
use crate::pattern::planning::{Phase, Planning};
use crate::plan::Draft;
use crate::run::setup::Setup;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct PlanSpec {
    pub request: String,
    /// The folder for the plan's files.
    pub output: PathBuf,
    /// The phase after which to pause.
    pub until: Option<Phase>,
    /// `output` holds a finished plan, and the request is for a change to it.
    #[serde(default)]
    pub is_revision: bool,
}

impl PlanSpec {
    pub(super) fn check(self, mut settings: Settings) -> Result<Checked> {
        let request = not_empty(&self.request, "request")?;
        let output = settings.folder.absolute(&self.output);
        // A plan's paths start from the top of the repository.
        settings.folder = WorkDir::new(Repository::around(&settings.folder.path()?)?.top());
        let most_subtasks = settings.max_tasks()?;
        let setup = Setup { paths: vec![".".into()], until: self.until, ..Setup::new(settings) };
        if self.is_revision {
            let folder = plan_folder(&output)?;
            let draft = Draft::read(&folder)?;
            let planning = Arc::new(Planning::revising(&draft.plan, request.clone(), folder, most_subtasks));
            return Checked::new(
                &request,
                Pattern::Plan(Arc::clone(&planning)),
                setup,
                move |run, is_dry_run| {
                    run.write(|tx| planning.import_revision(tx, &draft, is_dry_run)).map(|()| Vec::new())
                },
            )
            .identified_by(&());
        }
        let planning = Arc::new(Planning::new(request.clone(), output, most_subtasks));
        Checked::new(&request, Pattern::Plan(Arc::clone(&planning)), setup, move |run, _| {
            check_is_free(&planning.folder)?;
            run.write(|tx| planning.import(tx)).map(|()| Vec::new())
        })
        .identified_by(&())
    }
}

fn plan_folder(named: &Path) -> Result<PathBuf> {
    let folder = named.parent().filter(|_| named.ends_with("plan.json")).unwrap_or(named);
    folder.join("plan.json").is_file().then(|| folder.into()).ok_or_else(|| {
        Error::usage(format!("there is no plan.json in {}", folder.display()))
            .with_hint("give --revise the folder of a plan")
    })
}

/// A plan may hold its owner's edits, so none is ever overwritten.
fn check_is_free(folder: &Path) -> Result<()> {
    let taken = ["plan.json", "PLAN.md", "specs"]
        .map(|name| folder.join(name))
        .into_iter()
        .find(|path| path.exists());
    match taken.or_else(|| folder.is_file().then(|| folder.into())) {
        Some(path) => Err(Error::usage(format!("{} is already there", path.display()))
            .with_hint("name another folder with -o, change that plan with --revise, or continue it with `ganger resume`")),
        None => Ok(()),
    }
}
