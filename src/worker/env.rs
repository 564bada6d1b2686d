//! What a run's workers have on the machine where they run.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;

use super::change::LocalMergeTarget;
use super::{MergeTarget, ParentContext};
use crate::folder::make_private;
use crate::git::Repository;
use crate::graph::Failure;
use crate::prompts::Prompts;
use crate::tool::{Grants, Toolbox};

#[derive(Clone)]
pub(crate) struct WorkerEnv {
    pub tools: Toolbox,
    pub prompts: Prompts,
    /// Where commands and agent CLIs work, what those agents are pointed to, and what they may do.
    pub folder: PathBuf,
    pub paths: Vec<PathBuf>,
    pub grants: Grants,
    /// The names of the variables that sandboxed commands see besides the usual ones.
    pub passed: Vec<String>,
    /// Commands and agent CLIs get these in place of the user's.
    pub variables: Vec<(OsString, OsString)>,
    /// The user's repository, if the folder is a worktree of it.
    pub repository: Option<Repository>,
    pub parent_context: ParentContext,
    /// The run's own folder for files that last no longer than an attempt. It may not exist.
    pub scratch: PathBuf,
    /// The run's own folder for worktrees. It may not exist.
    pub worktrees: PathBuf,
    pub merge_target: Arc<dyn MergeTarget>,
    /// What came of trying `--setup` and `--verify`, which the first worker with a new worktree does for all.
    pub preflight: Arc<OnceCell<Result<(), Failure>>>,
    /// An agent CLI with no role gets the common tools too.
    pub shares_tools_with_all: bool,
}

impl Default for WorkerEnv {
    fn default() -> Self {
        let (tools, folder, paths, grants, passed, variables, repository, parent_context, scratch, worktrees) =
            Default::default();
        Self {
            tools,
            prompts: Prompts::default(),
            folder,
            paths,
            grants,
            passed,
            variables,
            repository,
            parent_context,
            scratch,
            worktrees,
            merge_target: Arc::<LocalMergeTarget>::default(),
            preflight: Arc::default(),
            shares_tools_with_all: false,
        }
    }
}

/// One task's part of the scratch folder, removed when this is dropped.
pub(super) struct TaskScratch {
    pub folder: PathBuf,
}

impl WorkerEnv {
    pub(super) fn task_scratch(&self, task: &str) -> io::Result<TaskScratch> {
        // The same for every attempt, so that one finds the lock of another that is still dying.
        let name = format!("{:x}", Sha256::digest(task));
        let folder = self.scratch.join(&name[..16]);
        make_private(&folder)?;
        Ok(TaskScratch { folder })
    }
}

impl TaskScratch {
    /// Held for as long as any process of the task lives.
    pub fn lock(&self) -> PathBuf {
        self.folder.join(".lock")
    }
}

impl Drop for TaskScratch {
    fn drop(&mut self) {
        // What is left goes when the run is deleted.
        _ = std::fs::remove_dir_all(&self.folder);
    }
}
