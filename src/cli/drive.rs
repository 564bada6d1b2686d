//! Seeing a run through once it has been checked: here, in the background, or as a dry run.

use std::sync::Arc;

use serde_json::json;

use super::interrupts::Interrupts;
use super::summary::Report;
use super::view::{Stdout, View};
use super::{Exit, events, terminal};
use crate::config::Settings;
use crate::error::{Error, Result};
use crate::journal::Run;
use crate::pattern::Stage;
use crate::run::{Event, Launched, Observer, Runner, Setup, Summary, users_store};

pub(super) struct Driver {
    pub runner: Runner,
    view: Arc<View>,
    interrupts: Interrupts,
    detaches: bool,
}

impl Driver {
    pub fn new(settings: &Settings, interrupts: Interrupts) -> Result<Self> {
        let stdout = if settings.is_on("json")? { Stdout::Summary } else { Stdout::Result };
        Self::printing(stdout, settings, interrupts)
    }

    fn printing(stdout: Stdout, settings: &Settings, interrupts: Interrupts) -> Result<Self> {
        let view = Arc::new(View::of_work(stdout, settings, interrupts.stop.clone())?);
        Ok(Self { runner: Runner::new(view.clone()), view, interrupts, detaches: settings.is_on("detach")? })
    }

    pub async fn drive(&self, launched: Launched) -> Result<Exit> {
        let is_json = self.view.stdout == Stdout::Summary;
        match launched {
            Launched::DryRun(dry_run) => match events::stream() {
                Some(events) => events.end_with(&json!({"type": "ended", "summary": dry_run})),
                None if is_json => terminal::print_json(&dry_run)?,
                None => terminal::print(&terminal::inert(&dry_run.to_string()))?,
            },
            // A run that is not in the store cannot be handed to another process.
            Launched::Ready(active) if self.detaches && active.run.is_shared() => {
                self.interrupts.protect(&active.run.id);
                let summary = active.detach().await?;
                match events::stream() {
                    Some(events) => events.observe(Event::Ended { summary: &summary }),
                    None if is_json => terminal::print_json(&summary)?,
                    None => terminal::print(&summary.id)?,
                }
            }
            Launched::Ready(active) => {
                return self.show(&active.run, active.work(Stage::Merge, &self.interrupts.stop)).await;
            }
        }
        self.view.flush().map(|_| Exit::Succeeded)
    }

    async fn show(&self, run: &Run, work: impl Future<Output = Result<Summary>>) -> Result<Exit> {
        self.interrupts.protect(&run.id);
        self.view.attach(run);
        let summary = work.await;
        self.view.close().await;
        let report = Report { summary: &summary?, run };
        if events::stream().is_some() && !self.view.flush()? {
            terminal::say(&terminal::note("nothing reads stdout, so the last events are lost"));
            terminal::say(&report.closing(report.record.elapsed()));
            // The reader is still there, and the user stopped the wait for it.
            if !terminal::reader_has_left() {
                return Ok(Exit::Interrupted);
            }
        }
        Ok(report.record.status.into())
    }
}

/// What the process does that a run was detached to.
pub(super) async fn take_over(id: &str) -> Result<Exit> {
    #[cfg(unix)]
    rustix::process::setsid()
        .map_err(|cause| Error::system(format!("cannot leave the terminal: {cause}")))?;
    let interrupts = Interrupts::listen();
    terminal::print("")?;
    let run = users_store()?.find(id)?;
    let driver = Driver::printing(Stdout::Nothing, &Setup::of(&run.record()?)?.settings, interrupts)?;
    driver.show(&run, driver.runner.take_over(run.clone(), &driver.interrupts.stop)).await
}
