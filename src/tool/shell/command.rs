//! Puts the sandbox, the environment and the scratch folder together into a tool.

use std::ffi::OsString;
use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use futures_util::TryFutureExt;
use schemars::JsonSchema;
use serde::Deserialize;
use tempfile::TempDir;

use super::environment::Host;
#[cfg(target_os = "linux")]
use super::linux::Sandbox;
use super::policy::Policy;
use super::process::{self, SH, TIME_LIMIT};
#[cfg(not(target_os = "linux"))]
use super::seatbelt::Sandbox;
use crate::blocking;
use crate::error::{Error, Result};
use crate::tool::{Grants, Tool, Workspace, tool, unblocked};

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// What `sh -c` runs.
    command: String,
}

struct Shell {
    folder: PathBuf,
    variables: Vec<(OsString, OsString)>,
    sandbox: Option<Sandbox>,
    /// Shared by the commands of a run, and removed with the tool.
    _scratch: TempDir,
}

pub(super) fn shell(workspace: &Workspace, host: &Host) -> Result<Arc<dyn Tool>> {
    let shell = Arc::new(Shell::new(workspace, host)?);
    let about = description(workspace.grants);
    let tool = tool("shell", &about, move |Arguments { command }, _| {
        Arc::clone(&shell).run(command).map_ok(|(output, _)| output)
    });
    Ok(tool.shared())
}

pub(super) async fn check(workspace: Workspace, script: String) -> Result<Result<String, String>> {
    let shell = blocking::run(move || Shell::new(&workspace, &Host::current())).await?;
    let ended = Arc::new(shell).run(script).await;
    Ok(ended.and_then(|(output, has_succeeded)| if has_succeeded { Ok(output) } else { Err(output) }))
}

impl Shell {
    fn new(workspace: &Workspace, host: &Host) -> Result<Self> {
        let (scratch, home) = scratch_folder(host, workspace.grants).map_err(|cause| {
            Error::system(format!("cannot make a scratch folder for commands: {cause}"))
                .with_hint("set TMPDIR to a folder that you can write in")
        })?;
        let confined = !workspace.grants.unsandboxed;
        let sandbox = confined.then(|| Sandbox::new(Policy::new(workspace, host, &home))).transpose();
        let sandbox = sandbox.map_err(|cause| {
            Error::usage(format!("commands cannot be sandboxed on this machine: {cause}")).with_hint(
                "take shell out of --allow, or pass --no-sandbox to run them with all your own rights",
            )
        })?;
        let variables = host.variables_for(&home, workspace.grants.web);
        Ok(Self { folder: workspace.folder.clone(), variables, sandbox, _scratch: scratch })
    }

    async fn run(self: Arc<Self>, script: String) -> Result<(String, bool), String> {
        let shell = Arc::clone(&self);
        let command = unblocked(move || shell.prepare(&script))
            .await
            .map_err(|cause| format!("cannot set up the sandbox: {cause}"))?;
        process::run(command).await
    }

    fn prepare(&self, script: &str) -> io::Result<Command> {
        let mut command = match &self.sandbox {
            Some(sandbox) => sandbox.sh()?,
            None => Command::new(SH),
        };
        command.args(["-c", "--", script]).current_dir(&self.folder).env_clear().envs(self.variables.clone());
        Ok(command)
    }
}

/// A private folder, and its real path.
fn scratch_folder(host: &Host, grants: Grants) -> io::Result<(TempDir, PathBuf)> {
    let private = Permissions::from_mode(0o700);
    let scratch = tempfile::Builder::new().prefix("ganger-").permissions(private).tempdir()?;
    let path = scratch.path().canonicalize()?;
    if !grants.web {
        host.lend_crates(&path)?;
    }
    Ok((scratch, path))
}

/// Tells the model the rules, so that it does not spend steps on finding them out.
fn description(grants: Grants) -> String {
    let mut text = format!(
        "Run a command with sh in the working folder, and get its output and exit status. It has no input and \
         {} minutes to finish. What it starts in the background ends with it.",
        TIME_LIMIT.as_secs() / 60
    );
    if !grants.unsandboxed {
        text.push_str(match grants.write {
            true => " It can write only in $TMPDIR and the paths you were given. It cannot change .git, so do not commit.",
            false => " It can read the paths you were given, and write only in $TMPDIR.",
        });
        text.push_str(if grants.web { "" } else { " It has no network." });
    }
    text
}
