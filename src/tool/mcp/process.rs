//! A local server's processes, none of which outlives ganger.
//!
//! The server joins the process group of a guard: a shell that waits on a pipe from us, and then kills its own
//! group. The system closes that pipe however we end, so even `kill -9` leaves nothing behind. And since only a
//! member signals the group, its id cannot have passed to another.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::config::Program;

/// A line means that the server has left by itself. Without one, it gets a second's warning.
const GUARD: &str = "trap '' HUP INT TERM; read -r line || { kill -s TERM 0; sleep 1; }; kill -s KILL 0";
/// How long a server has to leave once its stdin is closed.
const GRACE: Duration = Duration::from_secs(1);
const STDERR_BYTES: usize = 2_000;

/// Dropping this closes the guard's pipe.
pub(super) struct Process {
    guard: Child,
    server: Child,
    stderr: JoinHandle<String>,
}

impl Process {
    /// Also returns the server's stdout and stdin.
    pub fn spawn(program: &Program, folder: &Path) -> io::Result<(Self, (ChildStdout, ChildStdin))> {
        // The guard comes first, so that the server is never without one.
        let mut guard = Command::new("/bin/sh");
        guard.args(["-c", GUARD]).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        guard.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let guard = spawn_in_group(&mut guard, 0)?;
        let group = guard.id().and_then(|id| id.try_into().ok()).ok_or(io::ErrorKind::NotFound)?;

        let mut server = Command::new(&program.name);
        server.args(&program.arguments).current_dir(folder).env_clear().envs(&program.variables);
        server.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut server = spawn_in_group(&mut server, group)?;
        let pipes = server.stdout.take().zip(server.stdin.take()).zip(server.stderr.take());
        let (pipes, stderr) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        Ok((Self { guard, server, stderr: tokio::spawn(read_end(stderr)) }, pipes))
    }

    /// Ends the whole group, and returns the end of its stderr. The server's stdin should be closed by now.
    pub async fn stop(mut self) -> String {
        // Each of these fails only if its process is gone already.
        let has_left = timeout(GRACE, self.server.wait()).await.is_ok();
        if let Some(mut pipe) = self.guard.stdin.take().filter(|_| has_left) {
            let _ = pipe.write_all(b"\n").await;
        }
        let _ = self.guard.wait().await;
        let _ = self.server.kill().await;
        // A daemon that has left the group may hold stderr open for ever.
        timeout(GRACE, self.stderr).await.ok().and_then(Result::ok).unwrap_or_default()
    }
}

/// Group 0 is a new one.
#[cfg(unix)]
fn spawn_in_group(command: &mut Command, group: i32) -> io::Result<Child> {
    command.process_group(group).spawn()
}

#[cfg(not(unix))]
fn spawn_in_group(_: &mut Command, _: i32) -> io::Result<Child> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "servers on stdio need a Unix system"))
}

/// Reads all the while, since a server would block on a full pipe, and keeps the last lines.
async fn read_end(mut stderr: ChildStderr) -> String {
    let (mut end, mut is_cut) = (Vec::with_capacity(4 * STDERR_BYTES), false);
    while stderr.read_buf(&mut end).await.is_ok_and(|bytes| bytes > 0) {
        is_cut |= end.len() > STDERR_BYTES;
        end.drain(..end.len().saturating_sub(STDERR_BYTES));
    }
    let end = String::from_utf8_lossy(&end);
    // A key that was cut in two would not be recognised, and so not hidden.
    let whole_words = end.trim_start_matches(|letter: char| is_cut && !letter.is_whitespace());
    whole_words.to_owned()
}
