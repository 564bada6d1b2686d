//! Starting and resuming runs for a caller, within the server's budget.

use std::sync::{Arc, Mutex, PoisonError};

use serde_json::Value;

use super::policy::{Flags, RunOptions};
use super::{Server, reading, status};
use crate::config::Settings;
use crate::error::{Result, respell};
use crate::journal::Run;
use crate::run::{Event, Kind, Launched, Level, Observer, Resume, Runner, Spec, Steering};
use crate::text::clip;

const NOTES_BYTES: usize = 2000;

impl Server {
    /// Starts a run in the background, and returns its status.
    pub(super) async fn start(&self, work: Kind, flags: Flags, choices: &RunOptions) -> Result<Value> {
        let settings = Settings::load(self.for_run(flags)?, self.policy.settings.config.as_deref())?;
        let spec = Spec { name: choices.name.clone(), ..Spec::new(work, settings) };
        let notes = Arc::<Notes>::default();
        notes.reply(Runner::new(notes.clone()).launch(spec).await?).await
    }

    pub(super) async fn resume(&self, run: &Run, flags: Flags, steering: Option<Steering>) -> Result<Value> {
        let mut resume =
            Resume::new(run.clone(), self.for_run(flags)?, self.policy.settings.config.as_deref())?;
        resume.steering = steering;
        let notes = Arc::<Notes>::default();
        notes.reply(Runner::new(notes.clone()).resume(resume).await?).await
    }

    /// Nobody reads the progress of a run in the background, so its log gets none.
    fn for_run(&self, mut flags: Flags) -> Result<Flags> {
        flags
            .extend([("allowance".into(), self.allowance()?.0.to_string()), ("quiet".into(), "true".into())]);
        Ok(flags)
    }
}

/// Collects the notes for the caller as its run starts, such as a guess about the input.
#[derive(Default)]
struct Notes(Mutex<Vec<String>>);

impl Notes {
    async fn reply(&self, launched: Launched) -> Result<Value> {
        let active = launched.ready()?;
        let run = Run::clone(&active.run);
        active.detach().await?;
        let (mut reply, notes) = (status::of(&run)?, self.0.lock().unwrap_or_else(PoisonError::into_inner));
        if !notes.is_empty() {
            reply["notes"] = clip(&respell(&notes.join("\n"), reading::spell), NOTES_BYTES).into();
        }
        Ok(reply)
    }
}

impl Observer for Notes {
    fn observe(&self, event: Event<'_>) {
        let line = match event {
            Event::Note { level: Level::Note, text } => format!("note: {text}"),
            Event::Note { level: Level::Warning, text } => format!("warning: {text}"),
            _ => return,
        };
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(line);
    }
}
