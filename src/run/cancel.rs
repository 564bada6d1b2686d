//! Giving a run up, whoever owns it. What has finished is kept.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::session::ActiveRun;
use super::setup::Setup;
use super::signals::Signaller;
use super::{Observer, fleet};
use crate::blocking;
use crate::error::{Error, Result};
use crate::graph::RunStatus;
use crate::journal::{BatchState, Command, OwnedRun};
use crate::pattern::{Pattern, Stage};

/// Asks any owner to stop, and returns once its workers have ended.
#[cfg(feature = "cli")]
pub(crate) async fn cancel(run: crate::journal::Run, observer: Arc<dyn Observer>) -> Result<()> {
    let watcher = Arc::clone(&observer);
    let owned = blocking::run(move || {
        loop {
            if let Some(owned) = run.clone().try_own()? {
                return Ok(owned);
            }
            run.send(&Command::Cancel)?;
            if !super::OwnerExit::of(&run).comes_within(std::time::Duration::from_secs(1))? {
                watcher.info(&format!("asked run {} to stop; waiting for its workers to end", run.id));
                run.wait_for_owner()?;
            }
        }
    });
    let owned = owned.await?;
    if has_batches_to_end(&owned)? {
        observer.info(
            "cancelling the run's batches; the provider may take ten minutes to hand over what is done",
        );
        return super::Runner::new(observer).take_up_batches(owned).await?.cancel().await;
    }
    blocking::run(move || cancel_owned(&owned, &*observer)).await
}

impl ActiveRun {
    /// For when this process is doing no work on it.
    pub async fn cancel(self: &Arc<Self>) -> Result<()> {
        if has_batches_to_end(&self.run)? {
            self.run.write(|tx| tx.send(&Command::Cancel))?;
            let summary = self.work(Stage::Merge, &CancellationToken::new()).await?;
            if let Some(pause) = summary.record.pause {
                return Err(
                    Error::system(pause.message).with_hint("cancel it again once the provider answers")
                );
            }
        }
        self.blocking(|active| cancel_owned(&active.run, active.session.observer())).await
    }
}

fn has_batches_to_end(run: &OwnedRun) -> Result<bool> {
    run.read(|tx| {
        Ok(tx.batches()?.iter().any(|batch| batch.state != BatchState::Done) || tx.next_returned()?.is_some())
    })
}

/// An owner that was at work has done most of this. One that died or paused has not.
fn cancel_owned(run: &OwnedRun, observer: &dyn Observer) -> Result<()> {
    blocking::wait_for(fleet::recall(run, observer));
    // Any write would move the end of a run that has already ended.
    let is_open =
        matches!(run.record()?.status, RunStatus::Running | RunStatus::Paused | RunStatus::Interrupted);
    if is_open || run.has_been_sent(None)? {
        run.write(|tx| tx.take_commands().and_then(|_| tx.cancel()))?;
    }
    let record = run.record()?;
    // Work on a branch stays claimed, since a new run would merge it twice.
    if matches!(record.status, RunStatus::Partial | RunStatus::Failed)
        && Pattern::from_stored(&record.pattern).is_ok_and(|pattern| pattern.branching().is_none())
    {
        run.release()?;
    }
    if record.status == RunStatus::Cancelled
        && let Some(mut signaller) = Signaller::for_run(&Setup::of(&record)?.settings, run)?
    {
        signaller.catch_up(run, observer)?;
    }
    Ok(())
}
