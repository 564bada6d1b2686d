//! Handing a run to a process of its own, which outlives the terminal or the server that started it.
//!
//! The run's lock goes to that process as its stdin, so the run is never without an owner. The process is
//! `ganger __work RUN`: it writes a line to stdout once it is on its own, and calls [`Runner::take_over`].

use std::io::{self, Read};
use std::process::{Command, Stdio};
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::event::Opening;
use super::session::{ActiveRun, Session};
use super::setup::Setup;
use super::{Runner, Summary};
use crate::blocking;
use crate::error::{Error, Result};
use crate::journal::{OwnedRun, Run};
use crate::pattern::{Pattern, Stage};

pub(crate) const DETACHED_COMMAND: &str = "__work";

impl ActiveRun {
    /// Returns once the other process no longer depends on this one.
    pub async fn detach(self: Arc<Self>) -> Result<Summary> {
        self.session.setup.settings.check_storable()?;
        if let Some(tools) = self.blocking(Self::begin).await?.tools {
            tools.servers.stop().await;
        }
        self.blocking(|Self { session, run, .. }| {
            if !run.read(|tx| tx.caps_above())?.is_empty() {
                session
                    .observer()
                    .note("this run ends with the task that started it, which should wait for it");
            }
            spawn(run).map_err(|cause| {
                Error::system(format!("cannot start a process in the background: {cause}"))
                    .with_hint(format!("continue with `ganger resume {}`", run.id))
            })?;
            Summary::of(run)
        })
        .await
    }
}

impl Runner {
    /// Does the work of a run that was detached to this process.
    pub async fn take_over(&self, run: Run, stop: &CancellationToken) -> Result<Summary> {
        let (runner, owned) = (self.clone(), run.clone().inherit());
        let work = async {
            let active = blocking::run(move || {
                let record = owned.record()?;
                let mut setup = Setup { assignees: super::steer::assignees(&owned)?, ..Setup::of(&record)? };
                setup.settings = setup.settings.reloaded()?;
                let pattern = Pattern::from_stored(&record.pattern)?;
                super::resume::check_folder(&mut setup, &pattern, &record.folder)?;
                Session::new(&runner, setup, pattern)?.ready(owned, Opening::New)
            });
            active.await?.work(Stage::Merge, stop).await
        };
        let outcome = work.await;
        if let Err(error) = &outcome {
            // Nobody is there to hear it, so whoever follows the run is told.
            run.inherit().write(|tx| tx.set_owners_error(error))?;
        }
        outcome
    }
}

fn spawn(run: &OwnedRun) -> io::Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    command
        .args([DETACHED_COMMAND, &run.id])
        .stdin(run.share_lock()?)
        .stdout(Stdio::piped())
        .stderr(run.open_log()?);
    #[cfg(unix)]
    keep_descriptors_from_children();
    let mut child = command.spawn()?;
    let started = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?.read_exact(&mut [0]);
    // A server outlives its runs, whose processes would otherwise stay as zombies.
    std::thread::spawn(move || child.wait());
    started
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
