//! `--detach`: handing a run to a process of its own, which outlives the terminal.
//!
//! The run's lock goes to that process as its stdin, so the run is never without an owner.

use std::io::Read;
use std::process::{Command, Stdio};

use super::interrupts::Interrupts;
use super::session::Session;
use super::{Exit, journal, terminal};
use crate::error::{Error, Result};
use crate::journal::{OwnedRun, Run};

pub(super) const COMMAND: &str = "__work";

/// Returns once the other process no longer depends on this one's terminal.
pub(super) fn detach(run: &OwnedRun) -> Result<()> {
    let spawn = || -> std::io::Result<()> {
        let mut command = Command::new(std::env::current_exe()?);
        command
            .args([COMMAND, &run.id])
            .stdin(run.share_lock()?)
            .stdout(Stdio::piped())
            .stderr(run.open_log()?);
        #[cfg(unix)]
        keep_descriptors_from_children();
        let mut child = command.spawn()?;
        child.stdout.take().ok_or(std::io::ErrorKind::BrokenPipe)?.read_exact(&mut [0])
    };
    spawn().map_err(|cause| {
        Error::system(format!("cannot start a process in the background: {cause}"))
            .with_hint(format!("continue with `ganger resume {}`", run.id))
    })
}

/// Whoever reads a pipe that our caller left open would otherwise wait for the whole run.
#[cfg(unix)]
#[allow(unsafe_code)]
fn keep_descriptors_from_children() {
    let open = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    for descriptor in
        open.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).filter(|number| *number > 2)
    {
        // SAFETY: it only sets a flag, and fails harmlessly on a descriptor that has since closed.
        unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
}

/// What the other process does.
pub(super) async fn work(id: &str) -> Result<Exit> {
    #[cfg(unix)]
    rustix::process::setsid()
        .map_err(|cause| Error::system(format!("cannot leave the terminal: {cause}")))?;
    let interrupts = Interrupts::listen();
    terminal::print("")?;
    let run = journal()?.find(id)?;
    let work = async {
        let owned = run.clone().inherit();
        let mut session = Session::of_detached(&owned, interrupts)?;
        session.equip(&owned).await?;
        session.work(owned, "run").await
    };
    let outcome = work.await;
    if let Err(error) = &outcome {
        // Nobody is there to hear it, so `wait` says it.
        run.clone().inherit().write(|tx| tx.set_owners_error(error))?;
    }
    outcome
}

/// The error that stopped the run's process in the background, if one did.
pub(super) fn last_error(run: &Run) -> Result<Option<Error>> {
    run.read(|tx| tx.owners_error())
}
