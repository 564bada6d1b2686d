//! A build: a plan's subtasks, done in worktrees and merged onto a branch.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Checked;
use crate::config::Settings;
use crate::error::Result;
use crate::git::Repository;
use crate::pattern::job::ModelOverride;
use crate::pattern::{Build, Pattern};
use crate::run::setup::Setup;
use crate::run::{BranchSpec, Runner};

const SLUG_WORDS: usize = 6;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct BuildSpec {
    /// A plan.json, or its folder.
    pub plan: PathBuf,
    pub branch: BranchSpec,
}

impl BuildSpec {
    pub(super) fn check(self, settings: Settings, runner: &Runner) -> Result<Checked> {
        let repository = Repository::around(&settings.folder.path()?)?;
        let (draft, notes) = Build::read_plan(&settings.folder.join(&self.plan), &repository)?;
        notes.iter().for_each(|note| runner.observer.note(note));
        let title = draft.plan.title.clone().unwrap_or_else(|| self.plan.display().to_string());
        let name = self.branch.name.clone().unwrap_or_else(|| format!("ganger/{}", slug(&title)));
        let source = settings.folder.absolute(&self.plan);
        let options = self.branch.with_defaults(&settings);
        let start = options.check(repository, &name, PathBuf::new(), &draft.files(&source))?;
        let build = Arc::new(Build {
            draft,
            source,
            branching: start.branching.clone(),
            routes: settings.routes(),
            reviewer: options.reviewer.filter(ModelOverride::is_named),
        });
        let remarks = [build.describe_builders(), build.describe_checks(settings.grants()?.unsandboxed)];
        Checked::new(
            &title,
            Pattern::Build(Arc::clone(&build)),
            Setup { branch: Some(self.branch.clone()), ..Setup::new(settings) },
            move |run, is_dry_run| {
                run.write(|tx| build.import(tx))?;
                let notes = start.begin(run, is_dry_run)?;
                Ok(notes
                    .into_iter()
                    .chain(build.find_earlier(run)?)
                    .chain(build.take_over_unfinished(run, is_dry_run)?)
                    .chain(remarks.into_iter().flatten())
                    .collect())
            },
        )
        .identified_by(&self.branch.base)
    }
}

fn slug(title: &str) -> String {
    let words = title.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
    let slug: String =
        Vec::from_iter(words.take(SLUG_WORDS)).join("-").to_lowercase().chars().take(60).collect();
    if slug.is_empty() { "build".into() } else { slug }
}
