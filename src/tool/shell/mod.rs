//! The `shell` tool, which runs a model's commands in a sandbox.
//!
//! `policy` says what a command may touch, `linux` and `seatbelt` enforce that, and `process` runs it.

#[cfg(unix)]
mod command;
#[cfg(unix)]
mod environment;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(unix)]
mod policy;
#[cfg(unix)]
mod process;
// Tests build it everywhere, so that it is at least compiled.
#[cfg(all(unix, any(test, not(target_os = "linux"))))]
mod seatbelt;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;

use std::sync::Arc;

use super::{Tool, Workspace};
use crate::error::Result;

/// `shell`, if it is granted. A sandbox that cannot be enforced is an error, unless the user turned it off.
pub(crate) fn tools(workspace: &Arc<Workspace>) -> Result<Vec<Arc<dyn Tool>>> {
    if !workspace.grants.shell {
        return Ok(Vec::new());
    }
    #[cfg(unix)]
    return Ok(vec![command::shell(workspace, &environment::Host::current())?]);
    #[cfg(not(unix))]
    Err(crate::error::Error::usage("workers can run commands only on Linux and macOS")
        .with_hint("take shell out of --allow"))
}

/// Runs a command as `shell` would. Its output is the inner error unless it succeeds.
pub(crate) async fn check(workspace: Workspace, script: String) -> Result<Result<String, String>> {
    #[cfg(unix)]
    return command::check(workspace, script).await;
    #[cfg(not(unix))]
    Err(crate::error::Error::usage("commands run only on Linux and macOS"))
}

/// The well-known files of credentials on this machine, which no tool may read.
pub(crate) fn credentials() -> Vec<std::path::PathBuf> {
    #[cfg(unix)]
    return policy::credentials(&environment::Host::current());
    #[cfg(not(unix))]
    Vec::new()
}
