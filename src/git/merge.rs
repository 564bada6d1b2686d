//! Merges a worktree's work into its target branch. The merge happens in the worktree, so the target never has a
//! conflict.

use std::fs;

use super::PATCH;
use super::program::Git;
use super::setup_files::stamp;
use super::{Changes, Worktree};
use crate::error::Result;

/// The result of merging the target into a worktree.
pub(crate) enum CatchUp {
    /// The worktree now contains `tip`. `has_moved` is false if it already did.
    Done { tip: String, has_moved: bool },
    /// The merge is left open, with markers in these files.
    Conflict(Vec<String>),
}

impl Worktree {
    /// What its work changed, if that has been merged.
    pub fn merged(&self) -> Result<Option<Changes>> {
        let own = self
            .target
            .task_commits(&self.start, &[])?
            .into_iter()
            .find(|(_, task_key)| *task_key == self.task_key);
        own.map(|(commit, _)| self.changes_in(&commit)).transpose()
    }

    pub fn catch_up(&self) -> Result<CatchUp> {
        let tip = self.target.tip()?;
        self.update_state(|state| state.is_behind = false)?;
        if self.git()?.args(["merge-base", "--is-ancestor", &tip, "HEAD"]).text_if_ok()?.is_some() {
            return Ok(CatchUp::Done { tip, has_moved: false });
        }
        self.remove_setup_files_in(&tip)?;
        let merge = self.target.repository.with_author(self.git()?)?;
        let merge = merge.args(["merge", "--quiet", "--no-ff", "--no-edit", "--no-verify-signatures", &tip]);
        let Err(error) = merge.run() else {
            return self.sync_scratch().map(|()| CatchUp::Done { tip, has_moved: true });
        };
        let files = self.unmerged()?;
        if files.is_empty() {
            return Err(error);
        }
        self.sync_scratch()?;
        let left = files.iter().map(|name| (name.clone(), stamp(&self.folder.join(name))));
        self.update_state(|state| state.conflicts = left.collect())?;
        Ok(CatchUp::Conflict(files))
    }

    /// Whether it differs from a commit that it has caught up with.
    pub fn differs_from(&self, tip: &str) -> Result<bool> {
        Ok(self.git()?.args(["diff-tree", "--quiet", "-r", tip, "HEAD", "--"]).text_if_ok()?.is_none())
    }

    /// Squashes its work into one commit on top of `tip`, without moving the target. Also returns what that changes.
    pub fn propose(&self, tip: &str, title: &str) -> Result<(String, Changes)> {
        let tree = self.git()?.args(["rev-parse", "HEAD^{tree}"]).text()?;
        let commit = self.target.propose(tip, &tree, title, &self.task_key)?;
        let changes = self.changes_in(&commit)?;
        Ok((commit, changes))
    }

    /// Whether its files lack some of what it was given, since the worker moved to another commit.
    pub fn is_behind(&self) -> Result<bool> {
        Ok(self.state()?.is_behind)
    }

    /// The files that its commits change. None after a conflict, whose resolution may rightly undo all of that.
    pub fn changed_files(&self) -> Result<Option<Vec<String>>> {
        let range = format!("{}...HEAD", self.target.tip()?);
        let diff = [
            "diff",
            "--no-ext-diff",
            "--no-renames",
            "--ignore-submodules=dirty",
            "--name-only",
            "-z",
            &range,
            "--",
        ];
        self.state()?.conflicts.is_empty().then(|| self.git()?.args(diff).list()).transpose()
    }

    /// What its commits change.
    pub fn diff(&self) -> Result<String> {
        let range = format!("{}...HEAD", self.target.tip()?);
        let mut diff = self.git()?.arg("diff").args(PATCH).args([&range, "--"]).text()?;
        // Git says only that a binary file differs, so another version of it would look the same.
        for line in self.git()?.args(["diff", "--raw", "--no-abbrev", &range, "--"]).text()?.lines() {
            let name = line.split('\t').next_back().unwrap_or_default();
            if diff.contains(&format!("b/{name} differ")) {
                diff += &format!("\n{line}");
            }
        }
        Ok(diff)
    }

    /// Commits what is in it, and returns the commit that it began from, with the files that differ from that.
    pub fn work_so_far(&self, title: &str) -> Result<(String, Vec<String>)> {
        // What cannot be committed is left for the worker, who is told of it when its own work is.
        if self.merge_head()?.is_none() && !self.git()?.args(["status", "--porcelain"]).text()?.is_empty() {
            _ = self.commit(title);
        }
        let base = self.git()?.args(["merge-base", "HEAD", &self.target.tip()?]).text()?;
        let files = self.git()?.args(["diff", "--name-only", "-z", &base, "HEAD", "--"]).list()?;
        Ok((base, files))
    }

    fn changes_in(&self, commit: &str) -> Result<Changes> {
        Ok(Changes { kept: self.kept(), ..self.target.changes_in(commit)? })
    }

    /// The files that git could not merge, until the next commit.
    pub fn unmerged(&self) -> Result<Vec<String>> {
        unmerged(self.git()?)
    }

    /// The files of the last conflict that still show it.
    pub fn unresolved(&self) -> Result<Vec<String>> {
        let state = self.state()?;
        // Ask the scratch repository, where the worker's `git add` marks a file as resolved.
        let unmerged = unmerged(if state.scratch_head.is_some() {
            self.top(state.git_folder).scratch.git()
        } else {
            self.git()?
        })?;
        let left = state.conflicts;
        let mut files = Vec::from_iter(left.keys().chain(&unmerged).cloned());
        files.sort();
        files.dedup();
        let mut unresolved = Vec::new();
        for name in files {
            let file = self.folder.join(&name);
            let bytes = if file.is_file() { fs::read(&file).unwrap_or_default() } else { Vec::new() };
            let is_marker = |line: &[u8]| line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> ");
            // Many conflicts have no markers, such as those over a binary or a deleted file. Left as it is, one
            // would undo the other side's change.
            let is_left = unmerged.contains(&name)
                && (file.is_dir() || left.get(&name).is_none_or(|left| *left == stamp(&file)));
            if is_left || bytes.split(|byte| *byte == b'\n').any(is_marker) {
                unresolved.push(name);
            }
        }
        Ok(unresolved)
    }

    /// The tasks that changed these files on the target since this worktree branched off.
    pub fn conflicting_tasks(&self, files: &[String]) -> Result<Vec<String>> {
        let merge_base = self.git()?.args(["merge-base", "HEAD", &self.target.tip()?]).text()?;
        let mut task_commits = self.target.task_commits(&merge_base, files)?;
        if task_commits.is_empty() {
            // An agent has committed the merge itself.
            task_commits = self.target.task_commits(&self.start, files)?;
        }
        Ok(task_commits
            .iter()
            .rev()
            .filter_map(|(_, task_key)| Some(task_key.split_once('/')?.1.to_owned()))
            .collect())
    }

    /// The commit being merged, while a merge is open.
    pub fn merge_head(&self) -> Result<Option<String>> {
        self.git()?.args(["rev-parse", "--quiet", "--verify", "MERGE_HEAD"]).text_if_ok()
    }
}

fn unmerged(git: Git) -> Result<Vec<String>> {
    let entries = git.args(["ls-files", "-z", "--unmerged"]).list()?;
    let mut files: Vec<_> =
        entries.iter().filter_map(|entry| Some(entry.split_once('\t')?.1.to_owned())).collect();
    files.dedup();
    Ok(files)
}
