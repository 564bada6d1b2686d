//! A process group that does not outlive ganger, or a program that uses the library.
//!
//! Its leader is a keeper: a shell that waits on a pipe from us, and then kills its own group. The system closes
//! that pipe however we end, so even `kill -9` leaves no member behind. And since the keeper is not reaped
//! before the kill, the group's id cannot have passed to a stranger.

use std::io;
use std::process::Stdio;

use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

/// What the members get when their group is dropped, or ganger dies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    /// SIGKILL at once.
    Abrupt,
    /// SIGTERM, and SIGKILL a second later.
    Warned,
}

pub(crate) struct Group {
    keeper: Child,
    ending: Ending,
}

impl Group {
    pub fn start(ending: Ending) -> io::Result<Self> {
        // A line on the pipe skips the warning.
        let warning = match ending {
            Ending::Abrupt => ":",
            Ending::Warned => "kill -s TERM 0; sleep 1",
        };
        let script = format!("trap '' HUP INT TERM; read -r line || {{ {warning}; }}; kill -s KILL 0");
        let mut keeper = Command::new("/bin/sh");
        keeper.args(["-c", &script]).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        keeper.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { keeper: spawn_in_group(&mut keeper, 0)?, ending })
    }

    /// Starts `command` as a member.
    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        spawn_in_group(command, self.id().ok_or_else(|| io::Error::other("its process group has ended"))?)
    }

    /// Ends the members as a drop would, and waits until SIGKILL has been sent.
    pub async fn end(mut self) {
        // Waiting closes the pipe. It fails only if the keeper is gone already.
        _ = self.keeper.wait().await;
    }

    /// Like `end`, but never with a warning.
    pub async fn kill(mut self) {
        if let Some(pipe) = &mut self.keeper.stdin {
            _ = pipe.write_all(b"\n").await;
        }
        self.end().await;
    }

    /// `None` once the keeper is reaped.
    fn id(&self) -> Option<i32> {
        self.keeper.id()?.try_into().ok()
    }
}

#[cfg(unix)]
impl Drop for Group {
    fn drop(&mut self) {
        use rustix::process::{Pid, Signal, kill_process_group};

        // This does not rely on the keeper, which a member may have stopped or killed.
        if let (Ending::Abrupt, Some(id)) = (self.ending, self.id().and_then(Pid::from_raw)) {
            // It fails only if they are all gone.
            _ = kill_process_group(id, Signal::KILL);
        }
    }
}

/// Group 0 is a new one.
#[cfg(unix)]
fn spawn_in_group(command: &mut Command, group: i32) -> io::Result<Child> {
    command.process_group(group).spawn()
}

#[cfg(not(unix))]
fn spawn_in_group(_: &mut Command, _: i32) -> io::Result<Child> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "running other programs needs a Unix system"))
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[tokio::test]
    async fn the_group_ends_when_its_pipe_closes_as_it_would_with_ganger() {
        for (ending, signal) in [(Ending::Abrupt, libc::SIGKILL), (Ending::Warned, libc::SIGTERM)] {
            let mut group = Group::start(ending).unwrap();
            let mut member = group.spawn(Command::new("sleep").arg("30")).unwrap();
            drop(group.keeper.stdin.take());
            assert_eq!(member.wait().await.unwrap().signal(), Some(signal));
        }
    }
}
