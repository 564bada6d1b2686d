//! Takes one batch to the provider and brings its results back. It only reads the journal: each step is reported to
//! the dispatcher, and the next begins once that is on disk.
//!
//! A create is sent once. If its outcome is unknown, the provider's batches are searched, and only a batch that is
//! surely absent gives its calls back.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::dispatcher::{BatchUpdate, Report};
use crate::blocking;
use crate::error::Result;
use crate::graph::{Failure, FailureKind, Timestamp};
use crate::journal::{Batch, BatchState, Run, RunTx, StepId, now};
use crate::model::Request;
use crate::model::provider::batch::{BatchApi, Contents, Phase, Search, Status};
use crate::text::counted;

const FIRST_POLL: Duration = Duration::from_millis(100);
const LONGEST_POLL: Duration = Duration::from_secs(60);
/// In milliseconds. A provider may still be working on a create after its connection has gone.
const CREATE_TIME: Timestamp = 20_000;
/// With the waits between them, these take about five minutes. Whoever cancels is waiting, and gets fewer.
const MOST_FAILURES: u32 = 20;
const MOST_FAILURES_TO_CANCEL: u32 = 8;
/// How often results that fall short are downloaded, and how often files are deleted.
const MOST_TRIES: u32 = 4;
/// If more answers than this cannot be read, the user decides whether they are paid for again.
const MOST_LOST: u64 = 10;
const RESULTS_AT_ONCE: usize = 500;

pub(super) struct Courier {
    pub batch: Batch,
    pub api: Arc<BatchApi>,
    pub run: Run,
    pub reports: mpsc::UnboundedSender<Report>,
    /// Held while a batch's calls are in memory.
    pub turn: Arc<Mutex<()>>,
    pub cancelled: CancellationToken,
}

/// Waits that grow.
struct Backoff {
    wait: Duration,
}

impl Courier {
    /// `is_new` is false for a batch that an earlier owner of the run left.
    pub async fn deliver(self, is_new: bool) {
        let last = self.see_through(is_new).await.unwrap_or_else(BatchUpdate::Stuck);
        _ = self.tell(last).await;
    }

    async fn see_through(&self, is_new: bool) -> Result<BatchUpdate, Failure> {
        let Batch { state, provider_id, sent_at, .. } = &self.batch;
        let sent = match (provider_id, sent_at) {
            (Some(id), _) => Ok(id.clone()),
            (None, Some(sent_at)) => self.find(*sent_at).await?.ok_or(None),
            (None, None) if is_new => self.send().await?,
            (None, None) => Err(None),
        };
        let id = match sent {
            Ok(id) => id,
            Err(cause) => {
                self.delete_files(&[], cause.is_none()).await?;
                return Ok(BatchUpdate::Unsent(cause));
            }
        };
        if provider_id.is_none() {
            self.tell(BatchUpdate::Created(id.clone())).await?;
        }
        let mut status = self.wait_for_end(&id).await?;
        if let Phase::Rejected(cause) = status.phase {
            self.delete_files(&status.files, true).await?;
            return Ok(BatchUpdate::Unsent(Some(cause)));
        }
        if *state != BatchState::Collected {
            let loss = self.collect_all(&id, &mut status).await?;
            let is_cut_short = matches!(status.phase, Phase::Ended { is_cut_short: true }) && loss.is_none();
            self.tell(BatchUpdate::Collected { is_cut_short }).await?;
            if let Some(loss) = loss {
                let notice =
                    format!("{loss}; those calls count as unconfirmed, and any files stay with the provider");
                return self.tell(BatchUpdate::Notice(notice)).await.map(|()| BatchUpdate::Done);
            }
        }
        self.delete_files(&status.files, true).await.map(|()| BatchUpdate::Done)
    }

    /// Returns what was given up on, if anything was. More than a few answers are given up only by cancelling.
    async fn collect_all(&self, id: &str, status: &mut Status) -> Result<Option<String>, Failure> {
        let (mut backoff, mut tries) = (Backoff::new(), 1);
        let (loss, is_small) = loop {
            if matches!(status.phase, Phase::Gone) {
                break (format!("the provider knows no batch {id}, at least under this key"), false);
            }
            let (mut read, mut cause) = (0, String::new());
            for url in &status.results {
                match self.patiently(|| self.collect(url)).await {
                    Ok(answers) => read += answers,
                    Err(failure) if failure.kind == FailureKind::Provider => cause = format!(": {failure}"),
                    Err(failure) => return Err(failure),
                }
            }
            let lost @ 1.. = status.answered.saturating_sub(read) else { return Ok(None) };
            if tries == MOST_TRIES {
                break (
                    format!("{} of batch {id} cannot be read{cause}", counted(lost, "answer")),
                    lost <= MOST_LOST,
                );
            }
            backoff.wait().await;
            (*status, tries) = (self.wait_for_end(id).await?, tries + 1);
        };
        if is_small || self.cancelled.is_cancelled() {
            return Ok(Some(loss));
        }
        Err(Failure::new(FailureKind::Provider, format!("{loss}; `ganger cancel` gives up what is missing")))
    }

    /// The batch's id, or else why the provider surely does not have it.
    async fn send(&self) -> Result<Result<String, Option<Failure>>, Failure> {
        let turn = self.turn.lock().await;
        if self.cancelled.is_cancelled() {
            return Ok(Err(None));
        }
        let creation = match self.api.upload(self.contents().await?).await {
            Ok(creation) => creation,
            Err(failure) => return Ok(Err(Some(failure))),
        };
        self.tell(BatchUpdate::Creating).await?;
        let created = self.api.create(creation).await;
        drop(turn);
        match created {
            Err(failure) if failure.unconfirmed => Ok(self.find(now()).await?.ok_or(Some(failure))),
            created => Ok(created.map_err(Some)),
        }
    }

    async fn contents(&self) -> Result<Contents, Failure> {
        let (batch, mut contents, mut after) =
            (self.batch.id, self.api.contents(&self.batch.label), StepId(0));
        loop {
            let page = self.read(move |tx| {
                let mut page = Vec::new();
                for call in tx.batch_calls(batch, after)? {
                    let mut request: Request = tx.request_of(call)?;
                    request.pictures.iter_mut().try_for_each(|picture| tx.load_picture(picture))?;
                    page.push((call.step, request));
                }
                Ok(page)
            });
            let page = page.await?;
            let Some((last, _)) = page.last() else { return Ok(contents) };
            after = *last;
            page.into_iter().try_for_each(|(step, request)| self.api.add(&mut contents, step.0, &request))?;
        }
    }

    async fn find(&self, sent_at: Timestamp) -> Result<Option<String>, Failure> {
        let (mut backoff, sure_at) = (Backoff::new(), sent_at.min(now()) + CREATE_TIME);
        let mut explanation = Some(
            "the reply to a new batch was lost. The provider has one of that size, which must end before it can be told from another job's",
        );
        loop {
            let (others, is_late) = (self.read(|tx| tx.known_batches()).await?, now() >= sure_at);
            match self
                .patiently(|| self.api.find(&self.batch.label, (self.batch.calls, sent_at), &others))
                .await?
            {
                Search::Found(id) => return Ok(Some(id)),
                Search::Absent if is_late => return Ok(None),
                Search::Absent => {
                    backoff.wait = backoff.wait.min(Duration::from_secs(2));
                    backoff.wait().await;
                }
                Search::Undecided => {
                    if let Some(explanation) = explanation.take() {
                        self.tell(BatchUpdate::Notice(explanation.into())).await?;
                    }
                    backoff.wait().await;
                }
            }
        }
    }

    async fn wait_for_end(&self, id: &str) -> Result<Status, Failure> {
        let (mut backoff, mut done, mut has_cancelled) = (Backoff::new(), self.batch.done, false);
        loop {
            let status = self.patiently(|| self.api.status(id)).await?;
            if status.done > done {
                done = status.done;
                self.tell(BatchUpdate::Progress(done)).await?;
            }
            if !matches!(status.phase, Phase::Running) {
                return Ok(status);
            }
            if has_cancelled {
                backoff.wait().await;
            } else if self.cancelled.run_until_cancelled(backoff.wait()).await.is_none() {
                // It is refused if the batch has just ended, or is being cancelled already.
                match self.patiently(|| self.api.cancel(id)).await {
                    Err(failure) if is_transient(&failure) => return Err(failure),
                    Err(failure) => {
                        self.tell(BatchUpdate::Notice(format!("batch {id} was not cancelled: {failure}")))
                            .await?
                    }
                    Ok(()) => {}
                }
                (backoff, has_cancelled) = (Backoff::new(), true);
            }
        }
    }

    /// Returns how many answers the file has. Results that the journal has already are skipped, so this can be repeated.
    async fn collect(&self, url: &reqwest::Url) -> Result<u64, Failure> {
        let (batch, _turn) = (self.batch.id, self.turn.lock().await);
        let (mut results, mut answers) = (self.api.results(url, &self.batch.label).await?, HashSet::new());
        loop {
            let mut some = Vec::new();
            while some.len() < RESULTS_AT_ONCE
                && let Some(result) = results.next().await?
            {
                answers.extend(result.is_answer().then_some(result.number));
                some.push(result);
            }
            if some.is_empty() {
                return Ok(answers.len() as u64);
            }
            let api = Arc::clone(&self.api);
            let outcomes = self.read(move |tx| {
                let mut outcomes = Vec::new();
                for result in some {
                    let Some(call) = tx.batch_call(batch, StepId(result.number))? else { continue };
                    outcomes.push((call.step, api.reply(result, &tx.request_of(call)?)));
                }
                Ok(outcomes)
            });
            self.tell(BatchUpdate::Results(outcomes.await?)).await?;
        }
    }

    /// A failure is not worth a word if the upload has just failed in the same way.
    async fn delete_files(&self, files: &[String], is_failure_news: bool) -> Result<(), Failure> {
        let label = &self.batch.label;
        match retrying(|| MOST_TRIES, || self.api.delete_files(label, files)).await {
            Err(failure) if is_failure_news => {
                self.tell(BatchUpdate::Notice(format!(
                    "the provider may keep the files of {label}: {failure}"
                )))
                .await
            }
            _ => Ok(()),
        }
    }

    async fn patiently<T, F: Future<Output = Result<T, Failure>>>(
        &self,
        step: impl Fn() -> F,
    ) -> Result<T, Failure> {
        retrying(|| if self.cancelled.is_cancelled() { MOST_FAILURES_TO_CANCEL } else { MOST_FAILURES }, step)
            .await
    }

    async fn read<T: Send + 'static>(
        &self,
        body: impl FnOnce(&RunTx<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T, Failure> {
        let run = self.run.clone();
        let read = blocking::run(move || run.read(body)).await;
        read.map_err(|error| Failure::new(FailureKind::Provider, error.to_string()))
    }

    /// Returns once the update is on disk.
    async fn tell(&self, update: BatchUpdate) -> Result<(), Failure> {
        let (stored, confirmation) = oneshot::channel();
        _ = self.reports.send(Report::Batch { batch: self.batch.id, update, stored });
        confirmation.await.map_err(|_| Failure::interrupted())
    }
}

fn is_transient(failure: &Failure) -> bool {
    matches!(failure.kind, FailureKind::Passing | FailureKind::Pressure | FailureKind::Unreachable)
}

/// Repeats a step that is safe to repeat, while it fails for reasons that pass.
async fn retrying<T, F: Future<Output = Result<T, Failure>>>(
    most_failures: impl Fn() -> u32,
    step: impl Fn() -> F,
) -> Result<T, Failure> {
    let (mut backoff, mut failures) = (Backoff::new(), 0);
    loop {
        match step().await {
            Err(failure) if is_transient(&failure) && failures < most_failures() => failures += 1,
            outcome => return outcome,
        }
        backoff.wait().await;
    }
}

impl Backoff {
    fn new() -> Self {
        Self { wait: FIRST_POLL }
    }

    async fn wait(&mut self) {
        tokio::time::sleep(self.wait).await;
        self.wait = self.wait.mul_f64(1.5).min(LONGEST_POLL);
    }
}
