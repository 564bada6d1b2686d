//! The branch that collects a run's work: one commit for each task, which names that task.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Repository;
use super::program::Git;
use crate::error::{Error, Result};

/// The branches of worktrees are beneath this name.
pub(super) const NAMESPACE: &str = "ganger";
const TRAILER: &str = "Ganger-Task";
/// Git holds a branch's lock only for an instant, so a lock this old was left by a crash.
const STALE_AFTER: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Branch {
    pub repository: Repository,
    pub name: String,
}

/// What a task did to the branch.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Changes {
    /// None if it changed nothing.
    pub commit: Option<String>,
    pub files: Vec<String>,
    pub lines_added: u64,
    pub lines_removed: u64,
    /// Messages that say where any work that is not in the commit was saved.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kept: Vec<String>,
}

impl Changes {
    /// Takes in a later merge of the same task. The same commit again adds nothing.
    pub fn add(&mut self, later: Self) {
        if later.commit.is_some() && later.commit != self.commit {
            self.files.extend(later.files);
            self.files.sort();
            self.files.dedup();
            self.lines_added += later.lines_added;
            self.lines_removed += later.lines_removed;
            self.commit = later.commit;
        }
        self.kept.retain(|place| !later.kept.contains(place));
        self.kept.extend(later.kept);
    }
}

impl Branch {
    /// Checks that ganger may move a branch of this name. It need not exist.
    pub fn named(repository: Repository, name: &str) -> Result<Self> {
        let branch = Self { repository, name: name.into() };
        let is_valid = branch.git().args(["check-ref-format", &branch.reference()]).text_if_ok()?.is_some();
        if !is_valid || name.starts_with('-') || ["HEAD", "@", NAMESPACE].contains(&name) {
            return Err(Error::usage(format!("a branch cannot be called `{name}`"))
                .with_hint("give --branch a name such as feature/login"));
        }
        if branch.repository.commit(&format!("refs/heads/{NAMESPACE}"))?.is_some() {
            return Err(Error::usage(format!(
                "the branch `{NAMESPACE}` conflicts with the names of workers' branches"
            ))
            .with_hint(format!("rename it with `git branch -m {NAMESPACE} NAME`")));
        }
        branch.check_unused()?;
        Ok(branch)
    }

    pub fn find_tip(&self) -> Result<Option<String>> {
        self.repository.commit(&self.reference())
    }

    pub fn tip(&self) -> Result<String> {
        self.find_tip()?.ok_or_else(|| Error::usage(format!("the branch {} is gone", self.name)))
    }

    /// Compare-and-swap: moves the branch only if it is still at `from`, and returns whether it did. With no `from`,
    /// the branch must not exist.
    pub fn advance(&self, from: Option<&str>, to: &str) -> Result<bool> {
        self.check_unused()?;
        let lock = self.repository.git_folder().join(self.reference() + ".lock");
        let made = || lock.metadata().and_then(|file| file.modified()).ok();
        if let Some(first) = made() {
            std::thread::sleep(STALE_AFTER);
            if made() == Some(first) {
                _ = std::fs::remove_file(&lock);
            }
        }
        let update = ["update-ref", "--no-deref", &self.reference(), to, from.unwrap_or_default()];
        match self.git().args(update).run() {
            Err(_) if self.find_tip()?.as_deref() != from => Ok(false),
            moved => moved.map(|()| true),
        }
    }

    /// Creates a commit of `tree` on top of `tip`, without moving any branch.
    pub(super) fn propose(&self, tip: &str, tree: &str, title: &str, task_key: &str) -> Result<String> {
        let trailer = format!("{TRAILER}: {task_key}");
        self.repository
            .with_author(self.git())?
            .args(["commit-tree", tree, "-p", tip, "-m", title, "-m", &trailer])
            .text()
    }

    /// The commits that tasks made since `start`, each with its task's key. `files`, if any, filters them.
    pub(super) fn task_commits(&self, start: &str, files: &[String]) -> Result<Vec<(String, String)>> {
        let format = format!("--format=%H %(trailers:key={TRAILER},valueonly,separator=%x20)");
        let range = format!("{start}..{}", self.tip()?);
        let log = ["--literal-pathspecs", "log", "--no-show-signature", "--no-follow", &format, &range, "--"];
        let log = self.git().args(log).args(files).text()?;
        let task_commits = log.lines().filter_map(|line| line.trim().split_once(' '));
        Ok(task_commits.map(|(commit, task_key)| (commit.into(), task_key.into())).collect())
    }

    pub(super) fn changes_in(&self, commit: &str) -> Result<Changes> {
        let mut changes = Changes { commit: Some(commit.into()), ..Changes::default() };
        for line in
            self.git().args(["diff-tree", "-r", "-z", "--numstat", "--no-commit-id", commit]).list()?
        {
            let mut cells = line.splitn(3, '\t');
            // A binary file has a dash for each count.
            let mut count = || cells.next().and_then(|count| count.parse::<u64>().ok()).unwrap_or(0);
            changes.lines_added += count();
            changes.lines_removed += count();
            changes.files.extend(cells.next().map(str::to_owned));
        }
        Ok(changes)
    }

    /// Moving a branch under a checkout would make that checkout look as if it undid the work.
    fn check_unused(&self) -> Result<()> {
        let _lock = self.repository.lock_worktrees();
        // During a rebase the checkout is detached, so `worktree list` does not show the branch.
        let own = self.repository.git_folder();
        let others = std::fs::read_dir(own.join("worktrees"))
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let heads = others.chain([own.into()]).flat_map(|folder| {
            ["rebase-merge", "rebase-apply"].map(|way| folder.join(way).join("head-name"))
        });
        if heads
            .filter_map(|head| std::fs::read_to_string(head).ok())
            .any(|name| name.trim() == self.reference())
        {
            return Err(Error::usage(format!("the branch {} is being rebased", self.name))
                .with_hint("finish that first"));
        }
        let list = self.git().args(["worktree", "list", "--porcelain"]).text()?;
        let line = format!("branch {}", self.reference());
        let Some(entry) = list.split("\n\n").find(|entry| entry.lines().any(|other| other == line)) else {
            return Ok(());
        };
        let place = entry.lines().next().unwrap_or_default().trim_start_matches("worktree ");
        Err(Error::usage(format!("the branch {} is checked out in {place}", self.name)).with_hint(
            "ganger never changes a checkout: switch that one to another branch, or name another --branch",
        ))
    }

    pub(super) fn reference(&self) -> String {
        format!("refs/heads/{}", self.name)
    }

    fn git(&self) -> Git {
        self.repository.git()
    }
}
