//! Takes one batch to the provider and brings its results back. It only reads the journal: each step is reported to
//! the dispatcher, and the next begins once that is on disk.
//!
//! A create is sent once. If its outcome is unknown, the provider's batches are searched, and only a batch that is
//! surely absent gives its calls back.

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

const FIRST_POLL: Duration = Duration::from_millis(100);
const LONGEST_POLL: Duration = Duration::from_secs(60);
/// In milliseconds. A provider may still be working on a create after its connection has gone.
const CREATE_TIME: Timestamp = 20_000;
/// With the waits between them, these take about five minutes. Whoever cancels is waiting, and gets fewer.
const MOST_FAILURES: u32 = 20;
const MOST_FAILURES_TO_CANCEL: u32 = 8;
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
struct Pace {
    wait: Duration,
    failures: u32,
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
        let Status { phase, results, files, .. } = self.wait_for_end(&id).await?;
        let is_cut_short = match phase {
            Phase::Rejected(cause) => {
                self.delete_files(&files, true).await?;
                return Ok(BatchUpdate::Unsent(Some(cause)));
            }
            Phase::Gone if *state != BatchState::Collected && !self.cancelled.is_cancelled() => {
                let message = format!(
                    "the provider knows no batch {id}; use the key that sent it, or give it up with `ganger cancel`"
                );
                return Err(Failure::new(FailureKind::Provider, message));
            }
            Phase::Ended { is_cut_short } => is_cut_short,
            Phase::Gone | Phase::Running => false,
        };
        if *state != BatchState::Collected {
            for url in &results {
                self.patiently(|| self.collect(url)).await?;
            }
            self.tell(BatchUpdate::Collected { is_cut_short }).await?;
        }
        self.delete_files(&files, true).await.map(|()| BatchUpdate::Done)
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
        let (mut pace, sure_at) = (Pace::new(), sent_at.min(now()) + CREATE_TIME);
        loop {
            let (others, is_late) = (self.read(|tx| tx.known_batches()).await?, now() >= sure_at);
            match self
                .patiently(|| self.api.find(&self.batch.label, (self.batch.calls, sent_at), &others))
                .await?
            {
                Search::Found(id) => return Ok(Some(id)),
                Search::Absent if is_late => return Ok(None),
                Search::Absent => {
                    pace.wait = pace.wait.min(Duration::from_secs(2));
                    pace.wait().await;
                }
                Search::Undecided => pace.wait().await,
            }
        }
    }

    async fn wait_for_end(&self, id: &str) -> Result<Status, Failure> {
        let (mut pace, mut done, mut has_cancelled) = (Pace::new(), self.batch.done, false);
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
                pace.wait().await;
            } else if self.cancelled.run_until_cancelled(pace.wait()).await.is_none() {
                // It is refused if the batch has just ended, or is being cancelled already.
                if let Err(failure) = self.patiently(|| self.api.cancel(id)).await {
                    self.tell(BatchUpdate::Notice(format!("batch {id} was not cancelled: {failure}")))
                        .await?;
                }
                (pace, has_cancelled) = (Pace::new(), true);
            }
        }
    }

    /// Results that the journal has already are skipped, so this can be repeated.
    async fn collect(&self, url: &reqwest::Url) -> Result<(), Failure> {
        let (batch, _turn) = (self.batch.id, self.turn.lock().await);
        let mut results = self.api.results(url, &self.batch.label).await?;
        loop {
            let mut some = Vec::new();
            while some.len() < RESULTS_AT_ONCE
                && let Some(result) = results.next().await?
            {
                some.push(result);
            }
            if some.is_empty() {
                return Ok(());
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
        match self.api.delete_files(label, files).await {
            Err(failure) if is_failure_news => {
                self.tell(BatchUpdate::Notice(format!(
                    "the provider may keep the files of {label}: {failure}"
                )))
                .await
            }
            _ => Ok(()),
        }
    }

    /// Repeats a step that is safe to repeat, while it fails for reasons that pass.
    async fn patiently<T, F: Future<Output = Result<T, Failure>>>(
        &self,
        step: impl Fn() -> F,
    ) -> Result<T, Failure> {
        use FailureKind::{Passing, Pressure, Unreachable};
        let mut pace = Pace::new();
        loop {
            let most = if self.cancelled.is_cancelled() { MOST_FAILURES_TO_CANCEL } else { MOST_FAILURES };
            match step().await {
                Err(Failure { kind: Passing | Pressure | Unreachable, .. }) if pace.failures < most => {
                    pace.failures += 1
                }
                outcome => return outcome,
            }
            pace.wait().await;
        }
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

impl Pace {
    fn new() -> Self {
        Self { wait: FIRST_POLL, failures: 0 }
    }

    async fn wait(&mut self) {
        tokio::time::sleep(self.wait).await;
        self.wait = self.wait.mul_f64(1.5).min(LONGEST_POLL);
    }
}
