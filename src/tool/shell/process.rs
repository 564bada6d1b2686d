//! Runs one command in a process group that does not outlive the call.

use std::io;
use std::pin::pin;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use futures_util::future::{join, maybe_done};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};
use tokio::time::timeout;

use super::output::Output;
use crate::text::span;

pub(super) const SH: &str = "/bin/sh";
pub(super) const TIME_LIMIT: Duration = Duration::from_secs(600);
/// How long to wait for pipes that a process which left the group still holds.
const LAST_OUTPUT: Duration = Duration::from_secs(2);

/// The command's output and exit status. Only a failure to start or to finish in time is an error.
pub(super) async fn run(command: std::process::Command) -> Result<String, String> {
    let (mut stdout, mut stderr) = (Output::default(), Output::default());
    let status = supervise(command.into(), &mut stdout, &mut stderr)
        .await
        .map_err(|cause| format!("cannot run the command: {cause}"))?;

    let (mut text, errors) = (stdout.into_text(), stderr.into_text());
    if !errors.is_empty() {
        text.extend(["[stderr]\n", &errors]);
    }
    match status {
        Some(status) => Ok(format!("{text}[{status}]")),
        None => Err(format!("{text}[stopped after {}; run something that ends sooner]", span(TIME_LIMIT))),
    }
}

/// `None` if it ran out of time.
async fn supervise(
    mut command: Command,
    stdout: &mut Output,
    stderr: &mut Output,
) -> io::Result<Option<ExitStatus>> {
    let group = Group::start()?;
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.process_group(group.id.as_raw_pid()).kill_on_drop(true).spawn()?;

    let pipes = join(stdout.drain(child.stdout.take()), stderr.drain(child.stderr.take()));
    let mut pipes = pin!(maybe_done(pipes));
    let mut ended = pin!(timeout(TIME_LIMIT, child.wait()));
    let status = tokio::select! {
        status = &mut ended => status,
        () = &mut pipes => ended.await,
    };
    drop(group);
    _ = timeout(LAST_OUTPUT, pipes).await;
    status.ok().transpose()
}

/// A process group that is killed when this is dropped, or when ganger dies with no chance to drop it.
struct Group {
    id: Pid,
    /// Waits on a pipe that closes with ganger. As it leads the group and is not reaped before the kill, the
    /// id cannot have passed to a stranger.
    _keeper: Child,
}

impl Group {
    fn start() -> io::Result<Self> {
        let mut keeper = Command::new(SH);
        keeper
            .args(["-c", "trap '' HUP INT TERM; read -r line; kill -s KILL 0"])
            .env_clear()
            .process_group(0);
        let keeper = keeper.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        let id = keeper.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        Ok(Self { id: id.ok_or_else(|| io::Error::other("it has no process id"))?, _keeper: keeper })
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // It fails only if they are all gone.
        _ = kill_process_group(self.id, Signal::KILL);
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[tokio::test]
    async fn the_group_ends_when_its_pipe_closes_as_it_would_with_ganger() {
        let mut group = Group::start().unwrap();
        let mut member =
            Command::new("sleep").arg("30").process_group(group.id.as_raw_pid()).spawn().unwrap();
        drop(group._keeper.stdin.take());
        assert_eq!(member.wait().await.unwrap().signal(), Some(Signal::KILL.as_raw()));
    }
}
