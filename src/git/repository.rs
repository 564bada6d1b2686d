//! The user's repository. Its checkout and index are only ever read.

use std::fs::File;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::program::Git;
use crate::error::{Error, Result};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Repository {
    top: PathBuf,
    /// The one that all its worktrees share.
    git_folder: PathBuf,
}

impl Repository {
    pub fn around(folder: &Path) -> Result<Self> {
        let top = Git::within(folder).args(["rev-parse", "--show-toplevel"]).answer()?.ok_or_else(|| {
            let folder = std::path::absolute(folder).unwrap_or_else(|_| folder.into());
            Error::usage(format!("{} is not in a git repository", folder.display())).with_hint(
                "run this in your project's checkout, or make one with `git init` and a first commit",
            )
        })?;
        let top = PathBuf::from(top);
        let git_folder = top.join(Git::within(&top).args(["rev-parse", "--git-common-dir"]).text()?);
        Ok(Self { git_folder: git_folder.canonicalize().unwrap_or(git_folder), top })
    }

    pub fn top(&self) -> &Path {
        &self.top
    }

    /// Those that are tracked, and those that are not but are not ignored either. Each path is from the top.
    pub fn files(&self) -> Result<Vec<String>> {
        let mut files =
            self.git().args(["ls-files", "-z", "--cached", "--others", "--exclude-standard"]).list()?;
        files.sort();
        files.dedup();
        Ok(files)
    }

    pub fn git_folder(&self) -> &Path {
        &self.git_folder
    }

    /// The id of the commit that `name` stands for, if any.
    pub fn commit(&self, name: &str) -> Result<Option<String>> {
        self.git()
            .args(["rev-parse", "--quiet", "--verify", "--end-of-options", &format!("{name}^{{commit}}")])
            .answer()
    }

    /// The files that differ from the last commit, or are new and not ignored. Each path is from the top.
    pub fn uncommitted(&self) -> Result<Vec<String>> {
        let status = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"];
        let entries = self.git().args(status).list()?;
        Ok(entries.iter().filter_map(|entry| entry.get("XY ".len()..).map(str::to_owned)).collect())
    }

    /// The untracked files, ignored or not, that these globs match or hold.
    pub fn untracked(&self, globs: &[String]) -> Result<Vec<String>> {
        if globs.is_empty() {
            return Ok(Vec::new());
        }
        self.git()
            .args(["ls-files", "-z", "--others", "--"])
            .args(globs.iter().map(|glob| format!(":(glob){glob}")))
            .list()
    }

    /// Lets `git` commit even if the user has never told git their name.
    pub(super) fn with_author(&self, git: Git) -> Result<Git> {
        let is_known = |who| self.git().args(["var", who]).answer().map(|name| name.is_some());
        if is_known("GIT_AUTHOR_IDENT")? && is_known("GIT_COMMITTER_IDENT")? {
            return Ok(git);
        }
        Ok(git.args(["-c", "user.name=ganger", "-c", "user.email=ganger@localhost"]))
    }

    /// Held while the list of worktrees is read or changed, since git fails on meeting one that is half made.
    pub(super) fn lock_worktrees(&self) -> Option<File> {
        File::open(&self.git_folder).ok().filter(|folder| folder.lock().is_ok())
    }

    pub(super) fn git(&self) -> Git {
        Git::within(&self.top)
    }
}
