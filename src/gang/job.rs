//! A job, and the steps that move it on.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, MutexGuard, PoisonError};

use serde_json::Value;
use tokio::sync::{Mutex, broadcast};
use tokio_util::sync::CancellationToken;

use super::event::Subscribers;
use super::{Answer, Event, Progress, Spent, blocking, crashed, respelt};
use crate::config::Settings;
use crate::engine::ModelRegistry;
use crate::error::{Error, ErrorKind, Result};
use crate::graph::{PauseReason, RunStatus};
use crate::journal::{OwnedRun, RunTx};
use crate::pattern::{Pattern, Rendered, Role, Stage};
use crate::run::{self, ActiveRun, Summary};

/// One request and its tasks. Clones are the same job, so one can watch or cancel while another executes.
///
/// Dropping the future of a step stops it: no further call starts, and those in flight get ten seconds to
/// finish, since they are paid for either way. The next step goes on from there.
#[derive(Clone)]
pub struct Job(pub(super) Arc<State>);

pub(super) struct State {
    pub run: Arc<OwnedRun>,
    pub pattern: Pattern,
    active: Arc<ActiveRun>,
    /// Held by whatever is changing the run.
    pub turn: Arc<Mutex<()>>,
    cancelled: std::sync::Mutex<CancellationToken>,
    subscribers: Arc<Subscribers>,
}

impl Job {
    pub(super) fn new(active: Arc<ActiveRun>, subscribers: Arc<Subscribers>) -> Self {
        let (run, pattern) = (Arc::clone(&active.run), active.session.pattern.clone());
        let (turn, cancelled) = Default::default();
        Self(Arc::new(State { run, pattern, active, turn, cancelled, subscribers }))
    }

    /// For a job that someone still holds. It lifts an earlier cancel.
    pub(super) fn resumed(self) -> Self {
        let mut cancelled = self.cancelled();
        if cancelled.is_cancelled() {
            *cancelled = CancellationToken::new();
        }
        drop(cancelled);
        self
    }

    /// What [`Gang::resume`](super::Gang::resume) takes.
    pub fn id(&self) -> &str {
        &self.0.run.id
    }

    /// The events from now on, until the last clone of the job is dropped. A subscriber that falls over a
    /// thousand behind is told how many it missed; it never holds the workers up.
    pub fn subscribe(&self) -> broadcast::Receiver<Event> {
        self.0.subscribers.events.subscribe()
    }

    /// What the user should hear of the job so far, such as guesses about its input and files that were withheld.
    pub fn notes(&self) -> Vec<String> {
        self.0.subscribers.notes().clone()
    }

    /// Has the workers do every pending task. One that fails is no error: it is counted, and can be reassigned.
    pub async fn execute(&self) -> Result<Progress> {
        // Rows that are groups are what their merges give.
        self.advance(if self.0.pattern.is_rows() { Stage::Merge } else { Stage::Work }).await?;
        self.progress().await
    }

    /// Does whatever is left, and merges the results. It is an error if there are none.
    pub async fn aggregate(&self) -> Result<Answer> {
        if self.0.pattern.is_rows() {
            return Err(
                Error::usage("a map has nothing to merge").with_hint("use `Job::execute` and `Job::outputs`")
            );
        }
        let summary = self.advance(Stage::Merge).await?;
        let text = match summary.rendered()?.filter(|_| summary.record.status != RunStatus::Failed) {
            Some((_, Rendered::Text(text))) => text,
            Some((_, Rendered::Findings(findings))) => serde_json::to_string(&findings)?,
            Some((result, Rendered::Json)) => result.to_string(),
            None => return Err(self.failed().await?),
        };
        let (failures, spent) = (self.failures().await?, Spent::of(summary.record.progress.spending));
        Ok(Answer { job: self.id().to_owned(), text, failures, spent })
    }

    /// How the job stands, as `ganger status --json` prints it: with its result, tallies and open questions.
    pub async fn summary(&self) -> Result<Value> {
        let run = Arc::clone(&self.0.run);
        blocking(move || Ok(serde_json::to_value(Summary::of(&run)?)?)).await
    }

    /// Answers one of the job's questions. A job that paused for them goes on with its next step.
    pub async fn answer(&self, question: &str, text: &str) -> Result<()> {
        let (run, question, text) = (Arc::clone(&self.0.run), question.to_owned(), text.to_owned());
        blocking(move || run.answer(&question, &text)).await
    }

    /// Writes a map's rows, as they stand, to a `.jsonl`, `.csv`, `.xlsx` or `.parquet` file.
    pub async fn export(&self, file: impl AsRef<Path>) -> Result<()> {
        let (job, file) = (self.clone(), file.as_ref().to_owned());
        blocking(move || run::export(&job.0.run, &file, false, &Default::default(), &*job.0.subscribers))
            .await
            .map_err(respelt)
    }

    /// Gives the job up, and returns once its workers have ended. Its results can still be read, but only
    /// [`Gang::resume`](super::Gang::resume) goes on with it.
    pub async fn cancel(&self) -> Result<()> {
        self.cancelled().cancel();
        let _turn = self.0.turn.lock().await;
        self.0.active.cancel().await
    }

    /// Runs the job as far as `stage`.
    pub(super) async fn advance(&self, stage: Stage) -> Result<Summary> {
        let turn = Arc::clone(&self.0.turn).lock_owned().await;
        let cancelled = self.cancelled().clone();
        self.check_not(&cancelled)?;
        let (job, stop) = (self.clone(), cancelled.child_token());
        let _stop_if_dropped = stop.clone().drop_guard();
        // On a task of its own, so that the replies in flight are stored even if the caller goes away.
        let step = tokio::spawn(async move {
            let _turn = turn;
            job.0.active.work(stage, &stop).await
        });
        let summary = step.await.map_err(crashed)?.map_err(|error| respelt(error).of_job(self.id()))?;
        match (summary.record.status, &summary.record.pause) {
            (RunStatus::Cancelled, _) => cancelled.cancel(),
            (RunStatus::Paused, Some(pause)) => {
                let error = self.error(ErrorKind::Paused, format_args!("is paused: {}", pause.message));
                let next_step = match pause.reason {
                    PauseReason::Budget if self.0.run.is_shared() => format!(
                        "resume it with a gang that has a higher budget; a cap that no gang set is raised by \
                         `ganger resume {}` with --budget or --token-budget",
                        self.id()
                    ),
                    _ => "see to the cause, and resume the job".into(),
                };
                return Err(respelt(error).with_hint(format!("finished work is kept; {next_step}")));
            }
            (RunStatus::Interrupted, _) => {}
            _ => return Ok(summary),
        }
        self.check_not(&cancelled).map(|()| summary)
    }

    /// The error of a job that came to nothing.
    pub(super) async fn failed(&self) -> Result<Error> {
        let first = self.failures().await?.into_iter().next();
        let cause = first.map_or("it has no result".to_owned(), |failure| failure.to_string());
        let error = self.error(ErrorKind::Failed, format_args!("failed: {cause}"));
        Ok(error.with_hint("resume the job to list its failures and reassign them"))
    }

    fn cancelled(&self) -> MutexGuard<'_, CancellationToken> {
        self.0.cancelled.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn check_not(&self, cancelled: &CancellationToken) -> Result<()> {
        match cancelled.is_cancelled() {
            true => Err(self.error(ErrorKind::Cancelled, "was cancelled")),
            false => Ok(()),
        }
    }

    fn error(&self, kind: ErrorKind, what: impl fmt::Display) -> Error {
        Error::new(kind, format!("job {} {what}", self.id())).of_job(self.id())
    }

    pub(super) fn registry(&self) -> &ModelRegistry {
        &self.0.active.session.engine.registry
    }

    pub(super) fn settings(&self) -> &Settings {
        self.0.active.session.settings()
    }

    pub(super) fn roles(&self) -> &[Role] {
        &self.0.active.session.tool_config.roles
    }

    pub(super) async fn read<T: Send + 'static>(&self, body: impl Visit<T>) -> Result<T> {
        let job = self.clone();
        blocking(move || job.0.run.read(|tx| body(&job, tx))).await
    }

    /// Changes the course of a job that is still wanted.
    pub(super) async fn steer(&self, body: impl Visit<()>) -> Result<()> {
        let (job, turn) = (self.clone(), Arc::clone(&self.0.turn).lock_owned().await);
        blocking(move || {
            let _turn = turn;
            job.check_not(&job.cancelled())?;
            job.0.run.write(|tx| body(&job, tx))
        })
        .await
    }
}

/// The body of a transaction on a job's run.
pub(super) trait Visit<T>: FnOnce(&Job, &RunTx<'_>) -> Result<T> + Send + 'static {}
impl<T, F: FnOnce(&Job, &RunTx<'_>) -> Result<T> + Send + 'static> Visit<T> for F {}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job").field("id", &self.id()).finish_non_exhaustive()
    }
}
