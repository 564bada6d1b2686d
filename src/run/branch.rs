//! The branch that a run with worktrees merges its work onto: checking it, and making it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::setup::Setup;
use crate::config::Settings;
use crate::error::{Error, Result};
use crate::git::{Branch, Repository, Worktree};
use crate::journal::OwnedRun;
use crate::pattern::job::ModelOverride;
use crate::pattern::{Behavior, Pattern};
use crate::worker::Branching;

const DEFAULT_MAX_FIXES: u32 = 2;

/// An empty command stands for none, where the config has one.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct BranchSpec {
    pub name: Option<String>,
    /// Where a new branch starts. The default is `HEAD`.
    pub base: Option<String>,
    pub setup: Option<String>,
    pub copy: Vec<String>,
    pub verify: Option<String>,
    pub max_fixes: Option<u32>,
    /// For a build.
    pub reviewer: Option<ModelOverride>,
}

/// A branch that has been checked, and where it starts.
pub(super) struct BranchStart {
    pub branching: Branching,
    start: String,
    is_new: bool,
    notes: Vec<String>,
}

impl BranchSpec {
    /// Any run but a build has a branch only if it names one. Its workers work in the counterpart of its folder.
    pub(super) fn check_if_named(&self, settings: &Settings) -> Result<Option<BranchStart>> {
        if self.reviewer.is_some() {
            return Err(only_for_builds());
        }
        let Some(name) = &self.name else { return self.check_is_empty().map(|()| None) };
        let folder = settings.folder.path()?;
        let repository = Repository::around(&folder)?;
        let folder = from_top(&repository, &folder).unwrap_or_default();
        self.with_defaults(settings).check(repository, name, folder, &[]).map(Some)
    }

    fn check_is_empty(&self) -> Result<()> {
        (*self == Self::default()).then_some(()).ok_or_else(|| {
            Error::usage("--base, --setup, --copy, --verify and --max-fixes need --branch")
                .with_hint("start the run with --branch NAME, to name the branch that gets the work")
        })
    }

    pub(super) fn with_defaults(&self, settings: &Settings) -> Self {
        let config = settings.build().clone();
        self.clone().or(Self {
            setup: config.setup,
            copy: config.copy,
            verify: config.verify,
            max_fixes: config.max_fixes,
            reviewer: ModelOverride::of(config.review_agent, config.review_model),
            ..Self::default()
        })
    }

    fn or(self, weaker: Self) -> Self {
        Self {
            name: self.name.or(weaker.name),
            base: self.base.or(weaker.base),
            setup: self.setup.or(weaker.setup),
            copy: if self.copy.is_empty() { weaker.copy } else { self.copy },
            verify: self.verify.or(weaker.verify),
            max_fixes: self.max_fixes.or(weaker.max_fixes),
            reviewer: self.reviewer.or(weaker.reviewer),
        }
    }

    /// Gives a stored run these options, above those that it was given and then today's config. Returns all that
    /// are now in force, and notes for the user.
    pub(super) fn revise(self, setup: &mut Setup, pattern: &mut Pattern) -> Result<(Self, Vec<String>)> {
        if self.reviewer.is_some() && !matches!(pattern, Pattern::Build(_)) {
            return Err(only_for_builds());
        }
        let Some(branching) = pattern.get_mut().and_then(Behavior::branching_mut) else {
            return self.check_is_empty().map(|()| (self, Vec::new()));
        };
        let in_force = match setup.branch.take() {
            Some(given) => setup.branch.insert(self.or(given)).with_defaults(&setup.settings),
            None => self,
        };
        in_force.apply(branching).map(|notes| (in_force, notes))
    }

    /// Sets the options that it has, and returns notes for the user.
    fn apply(&self, branching: &mut Branching) -> Result<Vec<String>> {
        for (given, command) in [(&self.setup, &mut branching.setup), (&self.verify, &mut branching.verify)] {
            *command = given.clone().or(command.take()).filter(|command| !command.trim().is_empty());
        }
        branching.max_fixes = self.max_fixes.unwrap_or(branching.max_fixes);
        let mut notes = Vec::new();
        if self.copy.is_empty() {
            return Ok(notes);
        }
        branching.copy =
            self.copy.iter().map(|glob| branching.folder.join(glob).to_string_lossy().into_owned()).collect();
        for glob in &branching.copy {
            let found =
                branching.branch.repository.untracked(std::slice::from_ref(glob)).map_err(|error| {
                    Error::usage(format!("--copy {glob}: {error}"))
                        .with_hint("name files within the repository")
                })?;
            notes.extend(
                found.is_empty().then(|| format!("--copy {glob} matches no ignored or untracked file")),
            );
        }
        Ok(notes)
    }

    /// Changes nothing. `quoted` are files that reach the workers in their prompts, committed or not.
    pub(super) fn check(
        &self,
        repository: Repository,
        name: &str,
        folder: PathBuf,
        quoted: &[PathBuf],
    ) -> Result<BranchStart> {
        let base =
            repository.commit(self.base.as_deref().unwrap_or("HEAD"))?.ok_or_else(|| match &self.base {
                Some(base) => Error::usage(format!("--base {base} is no commit of this repository"))
                    .with_hint("name a branch, a tag or a commit"),
                None => Error::usage("the repository has no commit to start from")
                    .with_hint("make a first commit"),
            })?;
        let mut notes = Vec::new();
        let quoted: HashSet<_> = quoted.iter().filter_map(|file| from_top(&repository, file)).collect();
        if self.base.is_none()
            && repository.uncommitted()?.iter().any(|file| !quoted.contains(Path::new(file)))
        {
            notes.push("the checkout has uncommitted changes, which workers will not see".into());
        }
        let branch = Branch::named(repository, name)?;
        let tip = branch.find_tip()?;
        if tip.as_ref().is_some_and(|tip| *tip != base) {
            notes.push(format!("the branch {name} exists, so the work goes on from its tip"));
        }
        let (copy, setup, verify) = Default::default();
        let mut branching = Branching { branch, folder, copy, setup, verify, max_fixes: DEFAULT_MAX_FIXES };
        notes.splice(..0, self.apply(&mut branching)?);
        Ok(BranchStart { branching, is_new: tip.is_none(), start: tip.unwrap_or(base), notes })
    }
}

impl BranchStart {
    /// Makes the branch for a new run, and returns what the user should hear.
    pub fn begin(&self, run: &OwnedRun, is_dry_run: bool) -> Result<Vec<String>> {
        run.write(|tx| Branching::set_start(tx, &self.start))?;
        if self.is_new && !is_dry_run {
            self.branching.branch.advance(None, &self.start)?;
        }
        Ok(self.notes.clone())
    }

    /// An absolute path into the checkout as a relative one, which names the same file in every worktree.
    pub fn relative(&self, path: &Path) -> PathBuf {
        let Branching { branch, folder, .. } = &self.branching;
        let Some(inner) = from_top(&branch.repository, path).filter(|_| path.is_absolute()) else {
            return path.into();
        };
        let ways = folder
            .ancestors()
            .enumerate()
            .find_map(|(ups, above)| Some((ups, inner.strip_prefix(above).ok()?)));
        let relative = ways.map(|(ups, rest)| Path::new(&"../".repeat(ups)).join(rest));
        relative.filter(|path| !path.as_os_str().is_empty()).unwrap_or_else(|| ".".into())
    }
}

/// Has the run's worktrees made anew when they are next needed, if they would now be set up or tried in another way. Their
/// work stays on their branches.
pub(super) fn retire_outdated(run: &OwnedRun, before: &Branching, now: &Branching) -> Result<()> {
    if (&before.setup, &before.copy, &before.verify) == (&now.setup, &now.copy, &now.verify) {
        return Ok(());
    }
    let start = run.read(Branching::start)?;
    let worktrees = Worktree::all(&now.branch, &start, &run.real_worktrees(), &run.id);
    worktrees.iter().try_for_each(|worktree| worktree.retire().map(drop))
}

fn only_for_builds() -> Error {
    Error::usage("--review-agent and --review-model are for a build").with_hint("leave them out")
}

/// Its end may be a pattern, and so need not exist.
fn from_top(repository: &Repository, path: &Path) -> Option<PathBuf> {
    let real = path
        .ancestors()
        .find_map(|start| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?)))?;
    Some(real.strip_prefix(repository.top()).ok()?.into())
}
