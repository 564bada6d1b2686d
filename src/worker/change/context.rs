//! One attempt's worktree, with methods that run commands in it and journal them.

use std::fs::{self, File};
use std::sync::Arc;

use serde_json::{Value, json};

use super::checks::Author;
use super::{Change, MOST_FILES_NAMED, Problem, TAKEOVER, own_call, refused};
use crate::error::{Error, Result};
use crate::git::Worktree;
use crate::graph::{Failure, FailureKind};
use crate::text::abridged;
use crate::tool::{Workspace, files, shell};
use crate::worker::{Assignment, Host, WorkerEnv};

/// A command's output, as an error if the command failed.
pub(super) type CommandResult = Result<String, String>;

pub(super) struct ChangeContext<'a> {
    pub change: &'a Change,
    pub assignment: &'a Assignment,
    pub host: &'a dyn Host,
    /// The run's environment, pointed at the worktree.
    pub env: WorkerEnv,
    pub worktree: Arc<Worktree>,
}

impl<'a> ChangeContext<'a> {
    pub async fn new(
        change: &'a Change,
        assignment: &'a Assignment,
        env: &WorkerEnv,
        host: &'a dyn Host,
    ) -> Result<Self, Failure> {
        let (caller, branching) = (&assignment.caller, &change.branching);
        let unusable = |cause| refused(Error::system(format!("cannot make a folder for worktrees: {cause}")));
        let home = fs::create_dir_all(&env.worktrees).and_then(|()| env.worktrees.canonicalize());
        let home = home.map_err(unusable)?;
        let worktree = Worktree::of(&branching.branch, &change.start, &home, &caller.run, &caller.task);
        let task_scratch = env.task_scratch(&caller.task).map_err(unusable)?;
        // The processes of an attempt that was killed may still be dying in the worktree.
        blocking(move || Ok(File::open(task_scratch.lock()).and_then(|file| file.lock()).is_ok())).await?;
        let is_at_top = branching.folder.as_os_str().is_empty();
        let env = WorkerEnv {
            folder: worktree.folder.join(&branching.folder).components().collect(),
            paths: Vec::from_iter((!is_at_top).then(|| worktree.folder.clone())),
            repository: Some(branching.branch.repository.clone()),
            ..env.clone()
        };
        Ok(Self { change, assignment, host, env, worktree: Arc::new(worktree) })
    }

    /// Makes the worktree usable, unless an earlier attempt has.
    pub async fn prepare(&self) -> Result<(), Failure> {
        if self.git(Worktree::reopen).await? {
            return Ok(());
        }
        let mut is_first = false;
        let preflight = self.env.preflight.get_or_try_init(|| async {
            is_first = true;
            match self.set_up(true).await {
                Err(failure) if failure.kind != FailureKind::Setup => Err(failure),
                tried => Ok(tried),
            }
        });
        preflight.await?.clone()?;
        if is_first { Ok(()) } else { self.set_up(false).await }
    }

    async fn set_up(&self, is_first: bool) -> Result<(), Failure> {
        let mut prepared =
            self.create(if is_first { FailureKind::Setup } else { FailureKind::Refused }).await;
        if is_first && prepared.is_ok() {
            prepared = self.try_verify().await;
        }
        if prepared.is_err() {
            // The setup's error is reported, not the clean-up's.
            _ = self.git(Worktree::retire).await;
        }
        prepared
    }

    pub async fn work_so_far(&self) -> Result<(String, Vec<String>), Failure> {
        let title = self.change.title.clone();
        self.git(move |worktree| worktree.work_so_far(&title)).await
    }

    /// A note on the work that the worktree holds already, if it holds any.
    pub async fn describe_earlier_work(&self) -> Result<Option<String>, Failure> {
        let (base, files) = self.work_so_far().await?;
        if files.is_empty() {
            return Ok(None);
        }
        let values = json!({"files": abridged(&files, MOST_FILES_NAMED), "base": base});
        let note = self.env.prompts.render("takeover", &values).map_err(refused)?;
        self.record(TAKEOVER, note.clone()).await.map(|()| Some(note))
    }

    /// `kind` is that of a failure of `--setup`.
    async fn create(&self, kind: FailureKind) -> Result<(), Failure> {
        let (copy, folder) = (self.change.branching.copy.clone(), self.env.folder.clone());
        let create = self.git(move |worktree| {
            worktree.create(&copy)?;
            fs::create_dir_all(&folder).map_err(|cause| Error::unreadable(&folder, &cause))?;
            Ok(Ok(worktree.folder.display().to_string()))
        });
        _ = self.step("worktree", json!({"branch": self.worktree.branch}), create).await?;
        if let Some(setup) = &self.change.branching.setup
            && let Err(output) = self.run_command("setup", setup, Author::User).await?
        {
            return Err(Failure::new(kind, Problem::of_command("--setup", setup, &output).summary));
        }
        let copy = self.change.branching.copy.clone();
        self.git(move |worktree| worktree.finish_setup(&copy)).await
    }

    /// The environment, with variables that point to the worktree in its current state.
    pub async fn env_in_worktree(&self) -> Result<WorkerEnv, Failure> {
        Ok(WorkerEnv { variables: self.git(|worktree| Ok(worktree.variables())).await?, ..self.env.clone() })
    }

    /// The same, with tools that reach the worktree in place of those that reach the user's checkout.
    pub async fn env_for_worker(&self, uses_tools: bool) -> Result<WorkerEnv, Failure> {
        let mut env = self.env_in_worktree().await?;
        if uses_tools {
            let workspace = Arc::new(self.workspace().await?);
            let tools =
                blocking(move || Ok([files::tools(&workspace).0, shell::tools(&workspace)?].concat()));
            env.tools.extend(tools.await?);
        }
        Ok(env)
    }

    /// Commits what a worker that failed has done, and says where that is.
    pub async fn keep_work(&self, failure: Failure) -> Failure {
        use FailureKind::*;
        if !matches!(failure.kind, Passing | BadAnswer | TooLong | Refused | OutOfSteps) {
            return failure;
        }
        let (title, may_be_retried) = (self.change.title.clone(), failure.kind == Passing);
        let kept = self.git(move |worktree| {
            // An unfinished merge is not committed, so that the branch holds no conflict markers.
            if worktree.merge_head()?.is_none() {
                worktree.commit(&title)?;
            }
            worktree.save_ignored_files()?;
            let (has_work, mut notes) = (worktree.has_work()?, worktree.kept());
            if !has_work && notes.is_empty() && !may_be_retried {
                worktree.remove()?;
            }
            notes
                .splice(..0, has_work.then(|| format!("its work is kept on the branch {}", worktree.branch)));
            Ok(notes)
        });
        let notes = kept
            .await
            .unwrap_or_else(|_| vec![format!("its work is kept in {}", self.worktree.folder.display())]);
        Failure { message: [vec![failure.message.clone()], notes].concat().join("; "), ..failure }
    }

    /// Runs `action` as a step. It starts only once that step, and so all earlier ones, are in the journal.
    pub async fn step(
        &self,
        name: &str,
        arguments: Value,
        action: impl Future<Output = Result<CommandResult, Failure>>,
    ) -> Result<CommandResult, Failure> {
        let call = own_call(name, arguments);
        let ticket = self.host.admit_tool(&call, None).await?;
        let outcome = action.await;
        let result = match &outcome {
            Ok(Ok(text)) => call.result(text),
            Ok(Err(text)) => call.error(text),
            Err(failure) => call.error(&failure.message),
        };
        self.host.commit_tool(ticket, &result);
        outcome
    }

    /// Puts `text` in the journal as the output of a step.
    pub async fn record(&self, name: &str, text: String) -> Result<(), Failure> {
        let call = own_call(name, json!({}));
        let result = call.result(text);
        let ticket = self.host.admit_tool(&call, Some(result.clone())).await?;
        self.host.commit_tool(ticket, &result);
        Ok(())
    }

    pub async fn git<T: Send + 'static>(
        &self,
        action: impl FnOnce(&Worktree) -> Result<T> + Send + 'static,
    ) -> Result<T, Failure> {
        let worktree = Arc::clone(&self.worktree);
        blocking(move || action(&worktree)).await
    }

    pub async fn workspace(&self) -> Result<Workspace, Failure> {
        let top = &self.worktree.folder;
        // The store cannot be hidden whole, since the worktree is in it.
        let store = self.env.parent_context.store.iter().filter_map(|store| store.canonicalize().ok());
        let in_store = store.flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path());
        let workspace = Workspace {
            folder: self.env.folder.clone(),
            paths: vec![top.clone()],
            hidden: in_store.filter(|path| !top.starts_with(path)).chain(shell::credentials()).collect(),
            named: self.change.branching.copy.iter().map(|name| top.join(name)).collect(),
            passed: self.env.passed.clone(),
            grants: self.env.grants,
            ..Workspace::default()
        };
        self.git(move |worktree| {
            let consulted = [worktree.scratch_repositories()?, worktree.object_stores()?].concat();
            Ok(Workspace { consulted, variables: worktree.variables(), ..workspace }.find_secrets())
        })
        .await
    }
}

pub(super) async fn blocking<T: Send + 'static>(
    action: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T, Failure> {
    crate::blocking::run(action).await.map_err(refused)
}
