//! Getting a worker's finished work onto the result branch: commit, verify, and merge.

use std::path::Path;

use serde_json::json;

use super::checks::Author;
use super::context::ChangeContext;
use super::{COMMIT, MERGE, Problem, describe};
use crate::git::{CatchUp, Changes, Worktree};
use crate::graph::Failure;
use crate::plan::FileSet;
use crate::text::{abridged, one_line};

const MOST_NAMED: usize = 5;
const VERIFY: &str = "verify";

/// The inner error is one that a worker could fix.
type MergeStep = Result<Result<(), Problem>, Failure>;

pub(super) enum Unmerged {
    Faulty(Problem),
    /// The diff with this hash awaits its reviewer.
    Unreviewed(String),
}

impl ChangeContext<'_> {
    pub async fn commit_and_merge(&self, has_committed: bool) -> Result<Result<(), Unmerged>, Failure> {
        if let Err(problem) = self.commit_and_check(has_committed).await? {
            return Ok(Err(Unmerged::Faulty(problem)));
        }
        if let Err(unmerged) = self.check_review().await? {
            return Ok(Err(unmerged));
        }
        let _alone = self.env.merge_target.lock().await?;
        Ok(self.merge().await?.map_err(Unmerged::Faulty))
    }

    /// Brings in what the branch has gained, unless a conflict is being resolved already.
    pub async fn catch_up(&self) -> MergeStep {
        if self.git(Worktree::merge_head).await?.is_some() {
            return Ok(Ok(()));
        }
        self.work_so_far().await?;
        match self.git(Worktree::catch_up).await? {
            CatchUp::Conflict(files) => self.conflict(files).await.map(Err),
            CatchUp::Done { .. } => Ok(Ok(())),
        }
    }

    async fn commit_and_check(&self, has_committed: bool) -> MergeStep {
        // If a merge is unfinished after the commit, it conflicted later, and no worker has been told.
        let conflicts =
            self.git(if has_committed { Worktree::unmerged } else { Worktree::unresolved }).await?;
        if !conflicts.is_empty() {
            return self.conflict(conflicts).await.map(Err);
        }
        let title = self.change.title.clone();
        let commit = self.git(move |worktree| {
            Ok(Ok(if worktree.commit(&title)? { "committed" } else { "nothing to commit" }.into()))
        });
        _ = self.step(COMMIT, json!({}), commit).await?;
        if let Err(problem) = self.redo_setup().await? {
            return Ok(Err(problem));
        }
        if let Some(problem) = self.missing_work().await? {
            return Ok(Err(problem));
        }
        if self.git(Worktree::is_behind).await?
            && let CatchUp::Conflict(files) = self.git(Worktree::catch_up).await?
        {
            return self.conflict(files).await.map(Err);
        }
        self.verify_own("its check").await
    }

    /// Moves ignored files aside and repeats `--copy` and `--setup`, so that checks cannot pass because of
    /// files that will not be merged.
    async fn redo_setup(&self) -> MergeStep {
        if !self.git(Worktree::save_ignored_files).await? {
            return Ok(Ok(()));
        }
        let (copy, setup) = (self.change.branching.copy.clone(), &self.change.branching.setup);
        let renew = async {
            self.git(move |worktree| worktree.copy_all(&copy)).await?;
            let Some(setup) = setup else { return Ok(Ok(String::new())) };
            self.run_command("setup", setup, Author::User).await
        };
        let result = self.discarding_writes(true, renew).await?;
        Ok(result.map(drop).map_err(|output| {
            Problem::of_command("on its work, the setup", setup.as_deref().unwrap_or_default(), &output)
        }))
    }

    /// A task that was given files, and changed none of them or only ignored ones, is not done.
    async fn missing_work(&self) -> Result<Option<Problem>, Failure> {
        let files = &self.change.files;
        // A follow-up to merged work may change any file, or none.
        if files.is_empty() || self.git(Worktree::merged).await?.is_some() {
            return Ok(None);
        }
        let (changed, aside) =
            self.git(|worktree| Ok((worktree.changed_files()?, worktree.saved_ignored_files()))).await?;
        if let Some(name) = aside.iter().find(|name| files.iter().any(|file| *name == Path::new(file))) {
            let summary = format!(
                "git ignores {}, which is one of its files, so that cannot be merged",
                name.display()
            );
            return Ok(Some(Problem { details: summary.clone(), summary, is_fixable: true }));
        }
        let own = FileSet::new(files);
        // A submodule shows as one path.
        let is_own =
            |path: &String| own.holds(path) || files.iter().any(|file| Path::new(file).starts_with(path));
        let summary = format!("it wrote none of its files ({})", abridged(files, MOST_NAMED));
        let is_missing = changed.is_some_and(|changed| !changed.iter().any(is_own));
        Ok(is_missing.then(|| Problem { details: summary.clone(), summary, is_fixable: false }))
    }

    pub async fn verify_own(&self, what: &str) -> MergeStep {
        let Some(command) = &self.change.verify else { return Ok(Ok(())) };
        let result = self.discarding_writes(false, self.run_command(VERIFY, command, Author::Plan)).await?;
        Ok(result.map(drop).map_err(|output| Problem::of_command(what, command, &output)))
    }

    async fn merge(&self) -> MergeStep {
        loop {
            let (tip, has_moved) = match self.git(Worktree::catch_up).await? {
                CatchUp::Done { tip, has_moved } => (tip, has_moved),
                CatchUp::Conflict(files) => return self.conflict(files).await.map(Err),
            };
            let other = tip.clone();
            if !self.git(move |worktree| worktree.differs_from(&other)).await? {
                // A git that outlived an earlier attempt may have merged it since this one began.
                let unchanged = |worktree: &Worktree| Changes { kept: worktree.kept(), ..Changes::default() };
                let changes = self
                    .git(move |worktree| Ok(worktree.merged()?.unwrap_or_else(|| unchanged(worktree))))
                    .await?;
                return self.record(MERGE, describe(&changes)).await.map(Ok);
            }
            if let Err(problem) = self.verify_merged(has_moved).await? {
                return Ok(Err(problem));
            }
            let title = self.change.title.clone();
            let merge = async {
                let from = tip.clone();
                let (commit, changes) = self.git(move |worktree| worktree.propose(&from, &title)).await?;
                let has_moved =
                    self.env.merge_target.advance(&self.change.branching.branch, &tip, &commit).await?;
                Ok(if has_moved {
                    Ok(describe(&changes))
                } else {
                    Err("something else has moved the branch".into())
                })
            };
            if self.step(MERGE, json!({"branch": self.change.branching.branch.name}), merge).await?.is_ok() {
                return Ok(Ok(()));
            }
        }
    }

    async fn verify_merged(&self, has_moved: bool) -> MergeStep {
        let result = self.check_merged(has_moved).await?;
        // The work, or what was merged in, may need dependencies that this worktree was set up without.
        let Some(setup) = self.change.branching.setup.as_ref().filter(|_| result.is_err()) else {
            return Ok(result);
        };
        if let Err(output) =
            self.discarding_writes(true, self.run_command("setup", setup, Author::User)).await?
        {
            return Ok(Err(Problem::of_command("on the merged work, the setup", setup, &output)));
        }
        self.check_merged(has_moved).await
    }

    async fn check_merged(&self, has_moved: bool) -> MergeStep {
        if has_moved && let Err(problem) = self.verify_own("on the merged work, its own check").await? {
            return Ok(Err(problem));
        }
        let Some(command) = &self.change.branching.verify else { return Ok(Ok(())) };
        let result = self.discarding_writes(false, self.run_command(VERIFY, command, Author::User)).await?;
        Ok(result
            .map(drop)
            .map_err(|output| Problem::of_command("on the merged work, the check", command, &output)))
    }

    /// Runs a command, and makes sure that nothing it writes is ever committed.
    pub async fn discarding_writes<T>(
        &self,
        keeps_new_files: bool,
        command: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        self.git(Worktree::begin_command).await?;
        let result = command.await;
        self.git(move |worktree| worktree.end_command(keeps_new_files)).await?;
        result
    }

    async fn conflict(&self, files: Vec<String>) -> Result<Problem, Failure> {
        let names = files.join(", ");
        let rivals = self.git(move |worktree| worktree.conflicting_tasks(&files)).await?.join(", ");
        let rivals = if rivals.is_empty() { &self.change.branching.branch.name } else { &rivals };
        let task = &self.assignment.caller.task;
        let details = self.env.prompts.render("conflict", &json!({"files": names, "rivals": rivals}));
        Ok(Problem {
            summary: format!("{task} conflicts with {} in {}", one_line(rivals, 100), one_line(&names, 200)),
            details: details.map_err(super::refused)?,
            is_fixable: true,
        })
    }
}
