//! One task's own checkout and branch. Every step can be repeated after a crash.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Branch;
use super::branch::NAMESPACE;
use super::program::Git;
use super::scratch::{HeadState, remove};
use super::setup_files::{SetupFiles, Stamp};
use crate::error::{Error, Result};
use crate::text::abridged;

const MAX_NAMED: usize = 5;

#[derive(Debug, Clone)]
pub(crate) struct Worktree {
    pub folder: PathBuf,
    /// Its own branch.
    pub branch: String,
    /// The branch that its work is merged into, and that branch's commit when the run began.
    pub(super) target: Branch,
    pub(super) start: String,
    /// `RUN/TASK`.
    pub(super) task_key: String,
}

/// Stored beside the worktree, out of the worker's reach. It is first written when setup finishes.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct WorktreeState {
    pub git_folder: PathBuf,
    #[serde(rename = "supplies")]
    pub setup_files: SetupFiles,
    /// A command is running. All work is committed, so any other change is the command's.
    #[serde(rename = "is_lent")]
    pub is_running_command: bool,
    /// The files of the last merge that conflicted, as git left them.
    pub conflicts: BTreeMap<String, Stamp>,
    /// What the scratch repository was last rebuilt to. `None` during a rebuild.
    #[serde(default, rename = "shown")]
    pub scratch_head: Option<HeadState>,
    /// The worker has moved to an earlier commit than it was given.
    #[serde(default)]
    pub is_behind: bool,
    /// Setup files that the worker changed were removed, so setup must run again.
    #[serde(default, rename = "lacks_supplies")]
    pub needs_setup: bool,
    /// Messages that say where any uncommitted work was saved.
    #[serde(default)]
    pub kept: BTreeSet<String>,
    /// Why the previous attempt at the task failed.
    #[serde(rename = "fault")]
    last_error: Option<String>,
}

impl Worktree {
    /// `home` is the run's folder for worktrees. Nothing is made yet.
    pub fn of(target: &Branch, start: &str, home: &Path, run: &str, task: &str) -> Self {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '-' | '_');
        let mut name: String = task.chars().filter(|letter| is_plain(*letter)).take(60).collect();
        if name != task {
            name += &format!("_{:x}", Sha256::digest(task))[..9];
        }
        Self::named(target, start, home, run, &name)
    }

    fn named(target: &Branch, start: &str, home: &Path, run: &str, name: &str) -> Self {
        let task_key = format!("{run}/{name}");
        let branch = format!("{NAMESPACE}/{task_key}");
        Self { folder: home.join(name), branch, target: target.clone(), start: start.into(), task_key }
    }

    /// The worktrees that a run has left on disk.
    pub fn all(target: &Branch, start: &str, home: &Path, run: &str) -> Vec<Self> {
        let entries = fs::read_dir(home).into_iter().flatten().flatten();
        let folders = entries.filter(|entry| entry.path().is_dir() && entry.path().extension().is_none());
        folders
            .map(|entry| Self::named(target, start, home, run, &entry.file_name().to_string_lossy()))
            .collect()
    }

    /// Reopens an earlier attempt's worktree. Returns false if there is none whose setup finished.
    pub fn reopen(&self) -> Result<bool> {
        if !self.state_file().exists() || !self.folder.is_dir() {
            return Ok(false);
        }
        let state = self.state()?;
        self.remove_stale_locks(Some(&state.git_folder));
        if state.is_running_command {
            self.end_command(false)?;
        } else if state.scratch_head != Some(self.head_state()?) {
            self.sync_scratch()?;
        }
        Ok(true)
    }

    /// Checks out the target's tip, or else the work that is kept on its own branch, and copies these in.
    pub fn create(&self, copied: &[String]) -> Result<()> {
        self.remove_folder()?;
        self.remove_stale_locks(None);
        let repository = &self.target.repository;
        if repository.commit(&self.reference())?.is_none() {
            // Unlike `worktree add -b`, this writes nothing to the config, whose lock all would compete for.
            repository.git().args(["update-ref", &self.reference(), &self.target.tip()?, ""]).run()?;
        }
        let lock = repository.lock_worktrees();
        let add = repository.git().args(["worktree", "add", "--quiet", "--no-checkout"]);
        add.arg(&self.folder).arg(&self.branch).run()?;
        drop(lock);
        let admin_folder = self.admin_folder()?;
        let linked = repository.link_filter_data(&admin_folder);
        linked
            .map_err(|cause| Error::system(format!("cannot write in {}: {cause}", admin_folder.display())))?;
        let top = self.top(admin_folder);
        top.git().args(["reset", "--quiet", "--hard"]).run()?;
        self.check_out_submodules(&top)?;
        let head = top.git().args(["rev-parse", "HEAD"]).text()?;
        top.scratch.rebuild(&top, Some(&self.branch), &HeadState { head, merging: None })?;
        self.copy_all(copied)
    }

    /// Has it begin with another's commits, once it is created.
    pub fn start_from(&self, other: &Self) -> Result<()> {
        self.target.repository.git().args(["update-ref", &self.reference(), &other.reference(), ""]).run()
    }

    /// Copies in those of the user's untracked files that these globs match, unless they are there.
    pub fn copy_all(&self, globs: &[String]) -> Result<()> {
        self.target.repository.untracked(globs)?.iter().try_for_each(|name| {
            self.copy_in(name.as_ref()).map_err(|cause| Error::system(format!("cannot copy {name}: {cause}")))
        })
    }

    /// Marks setup as finished: any change from now on is the worker's.
    pub fn finish_setup(&self, copied: &[String]) -> Result<()> {
        let git_folder = self.admin_folder()?;
        let tracked =
            BTreeSet::from_iter(Git::at(&git_folder, &self.folder).args(["ls-files", "-z"]).list()?);
        let mut copied = self.target.repository.untracked(copied)?;
        copied.retain(|name| !tracked.contains(name));
        self.write(&WorktreeState {
            git_folder,
            setup_files: SetupFiles::of_copies(copied),
            is_running_command: true,
            ..WorktreeState::default()
        })?;
        self.end_command(true)
    }

    /// Messages that say where any uncommitted work was saved.
    pub fn kept(&self) -> Vec<String> {
        let names = Vec::from_iter(self.saved_ignored_files().iter().map(|name| name.display().to_string()));
        let aside = (!names.is_empty()).then(|| {
            format!(
                "git ignores {}, so that is not merged, but kept in {}",
                abridged(&names, MAX_NAMED),
                self.saved_folder().display()
            )
        });
        self.state().unwrap_or_default().kept.into_iter().chain(aside).collect()
    }

    /// The home folder of its checks.
    pub fn home(&self) -> PathBuf {
        self.folder.with_extension("home")
    }

    /// The folders that a worker's git writes in.
    pub fn scratch_repositories(&self) -> Result<Vec<PathBuf>> {
        Ok(self.checkouts()?.iter().flat_map(|checkout| checkout.scratch.folders()).collect())
    }

    /// The object stores that the scratch repositories share.
    pub fn object_stores(&self) -> Result<Vec<PathBuf>> {
        Ok(self
            .checkouts()?
            .iter()
            .map(|checkout| checkout.repository.git_folder().join("objects"))
            .collect())
    }

    /// The tracked files that pass through a filter, such as git-crypt's.
    pub fn filtered_files(&self) -> Result<Vec<PathBuf>> {
        let names = self
            .top(self.admin_folder()?)
            .git()
            .args(["ls-files", "-z", "--", ":(exclude,attr:!filter)"])
            .paths()?;
        Ok(names.iter().map(|name| self.folder.join(name)).collect())
    }

    pub fn last_error(&self) -> Result<Option<String>> {
        Ok(self.state()?.last_error)
    }

    /// Records why this attempt failed, for the next one.
    pub fn set_last_error(&self, last_error: &str) -> Result<()> {
        self.update_state(|state| state.last_error = Some(last_error.into()))
    }

    /// Whether its branch holds anything that the target lacks.
    pub fn has_work(&self) -> Result<bool> {
        let repository = &self.target.repository;
        let Some(head) = repository.commit(&self.reference())? else { return Ok(false) };
        let tip = self.target.find_tip()?;
        // What was merged may since have had a follow-up.
        let merged = if tip.is_some() { self.merged()?.and_then(|changes| changes.commit) } else { None };
        if let Some(commit) = merged
            && repository
                .git()
                .args(["diff-tree", "--quiet", "-r", &commit, &head, "--"])
                .text_if_ok()?
                .is_some()
        {
            return Ok(false);
        }
        let range = format!("{}..{head}", tip.as_ref().unwrap_or(&self.start));
        Ok(!repository.git().args(["rev-list", "--max-count=1", &range, "--"]).text()?.is_empty())
    }

    /// Removes the checkout, after saving its work. Returns messages that say where that was saved.
    pub fn retire(&self) -> Result<Vec<String>> {
        if self.reopen()? {
            self.commit("Keep unfinished work")?;
            self.save_ignored_files()?;
        }
        let (has_work, mut kept) = (self.has_work()?, self.kept());
        kept.extend(has_work.then(|| format!("unmerged work is kept on the branch {}", self.branch)));
        if has_work { self.remove_folder() } else { self.remove() }.map(|()| kept)
    }

    /// Removes the checkout and its branch.
    pub fn remove(&self) -> Result<()> {
        self.remove_folder()?;
        self.remove_stale_locks(None);
        let _lock = self.target.repository.lock_worktrees();
        self.target.repository.git().args(["update-ref", "-d", &self.reference()]).run()
    }

    /// Not by `git worktree remove`, which refuses one that is half made or whose `.git` was changed.
    fn remove_folder(&self) -> Result<()> {
        let gone = |removed: io::Result<()>| match removed {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
                Err(Error::system(format!("cannot remove the worktree {}: {cause}", self.folder.display())))
            }
            _ => Ok(()),
        };
        gone(fs::remove_file(self.state_file()))?;
        if let Ok(admin_folder) = self.admin_folder() {
            let _lock = self.target.repository.lock_worktrees();
            gone(fs::remove_dir_all(admin_folder))?;
        }
        [self.scratch_folder(), self.home(), self.folder.clone()]
            .iter()
            .try_for_each(|folder| gone(remove(folder)))
    }

    /// The worktree's folder under `.git/worktrees`. It is looked up there, since a worker can edit the worktree's
    /// `.git`.
    pub(super) fn admin_folder(&self) -> Result<PathBuf> {
        let own = Path::new(&self.task_key).join(".git");
        let entries = fs::read_dir(self.target.repository.git_folder().join("worktrees"));
        let mut folders = entries.into_iter().flatten().flatten().map(|entry| entry.path());
        folders
            .find(|folder| {
                fs::read_to_string(folder.join("gitdir"))
                    .is_ok_and(|to| Path::new(to.trim_end()).ends_with(&own))
            })
            .ok_or_else(|| {
                Error::system(format!("git has no worktree registered at {}", self.folder.display()))
            })
    }

    /// Removes stale lock files. That is safe, since only this task's attempts take these locks, one at a time.
    fn remove_stale_locks(&self, git_folder: Option<&Path>) {
        let own = git_folder
            .into_iter()
            .flat_map(|folder| ["index", "HEAD", "ORIG_HEAD"].map(|name| folder.join(name)));
        for file in own.chain([self.target.repository.git_folder().join(self.reference())]) {
            _ = fs::remove_file(file.with_extension("lock"));
        }
    }

    pub(super) fn git(&self) -> Result<Git> {
        Ok(Git::at(&self.state()?.git_folder, &self.folder))
    }

    pub(super) fn state(&self) -> Result<WorktreeState> {
        let file = self.state_file();
        Ok(serde_json::from_slice(&fs::read(&file).map_err(|cause| Error::unreadable(&file, &cause))?)?)
    }

    pub(super) fn update_state(&self, change: impl FnOnce(&mut WorktreeState)) -> Result<()> {
        let mut state = self.state()?;
        change(&mut state);
        self.write(&state)
    }

    fn write(&self, state: &WorktreeState) -> Result<()> {
        let (draft, file) = (self.folder.with_extension("new"), self.state_file());
        fs::write(&draft, serde_json::to_vec(state)?)
            .and_then(|()| fs::rename(&draft, &file))
            .map_err(|cause| Error::system(format!("cannot write {}: {cause}", file.display())))
    }

    fn state_file(&self) -> PathBuf {
        self.folder.with_extension("json")
    }

    pub(super) fn scratch_folder(&self) -> PathBuf {
        self.folder.with_extension("git")
    }

    pub(super) fn reference(&self) -> String {
        format!("refs/heads/{}", self.branch)
    }
}
