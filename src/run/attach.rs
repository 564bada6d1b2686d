//! Finding an agent CLI's own conversation about a task, so that a person can go on with it.

use std::path::PathBuf;

use super::steer::find_task;
use crate::agent::AgentSession;
use crate::config::Settings;
use crate::error::{Error, Result};
use crate::graph::{RunStatus, TaskState};
use crate::journal::Run;
use crate::pattern::Pattern;
use crate::worker::Change;

pub(crate) struct Attachment {
    pub folder: PathBuf,
    /// The program and its arguments.
    pub command: Vec<String>,
    /// What the person should know first.
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub notes: Vec<String>,
}

impl Attachment {
    pub fn find(run: &Run, settings: &Settings, task: &str) -> Result<Self> {
        let (record, task) = (run.record()?, run.read(|tx| find_task(tx, task))?);
        let (id, name) = (&run.id, &task.name);
        let refusal = |message: String| {
            Error::usage(message)
                .with_hint("`ganger trace` shows what it did, and `ganger tell` gives it a message")
        };
        let (agent, conversation) = run
            .read(|tx| tx.last_conversation::<AgentSession>(task.id, &Change::review_step()))?
            .ok_or_else(|| refusal(format!("no agent CLI has had a conversation about task `{name}`")))?;
        let command = (settings.agent(&agent)?.attach_command(&conversation)).ok_or_else(|| {
            refusal(format!("ganger knows no command that opens a conversation of {agent}"))
        })?;

        let (mut folder, mut notes) = (PathBuf::from(&record.folder), Vec::new());
        if task.state == TaskState::Running && record.status == RunStatus::Running {
            notes.push(format!(
                "a worker is still at work there; `ganger cancel {id} --task {name}` stops it"
            ));
        }
        if let Some(branching) = Pattern::from_stored(&record.pattern)?.branching() {
            match branching.worktree(run, name)?.folder.join(&branching.folder).canonicalize() {
                Ok(own) => folder = own,
                Err(_) => notes.push(format!(
                    "its worktree is gone, so this opens in your own checkout; `ganger tell {id} {name} TEXT` changes the branch {}",
                    branching.branch.name
                )),
            }
        }
        Ok(Self { folder, command, notes })
    }

    /// The same as one line for a shell.
    pub fn shell_line(&self) -> String {
        let folder = self.folder.to_string_lossy();
        format!("cd {} && {}", shell_words::quote(&folder), shell_words::join(&self.command))
    }
}
