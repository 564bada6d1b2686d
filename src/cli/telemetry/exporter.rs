//! Sending delegations as they end, a batch at a time, and keeping in the journal how far that has come.

use std::time::Duration;

use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::collector::{Collector, Fault};
use super::settings::Settings;
use super::spans::{Spell, Tracer};
use crate::error::{Error, Result};
use crate::journal::{self, Backlog, Run};

const FACT: &str = "trace export";
const BATCH_SPANS: usize = 512;
/// Well under the 4 MiB that gRPC servers take by default.
const BATCH_BYTES: usize = 1 << 20;
const POLL: Duration = Duration::from_millis(500);
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Stage {
    #[default]
    Unheard,
    Answering,
    Down,
    Done,
}

/// What the exporter tells the session, each time that a batch is taken or the stage changes.
#[derive(Clone, Default)]
pub(super) struct Standing {
    pub stage: Stage,
    /// Why the latest request failed, if it did.
    pub fault: Option<String>,
    /// Why some spans will never arrive.
    pub loss: Option<String>,
}

/// What the next process goes on from.
#[derive(Default, Serialize, Deserialize)]
struct Bookmark {
    backlog: Backlog,
    spell: Spell,
}

pub(super) struct Exporter {
    collector: Collector,
    tracer: Tracer,
    run: Run,
    started_at: i64,
    report: watch::Sender<Standing>,
    run_has_ended: CancellationToken,
}

impl Exporter {
    pub fn new(
        settings: Settings,
        run: &Run,
        traceparent: Option<String>,
        report: watch::Sender<Standing>,
        run_has_ended: CancellationToken,
    ) -> Result<Self> {
        let tracer = Tracer::new(&run.id, traceparent.as_deref(), settings.captures_content);
        let collector = Collector::new(settings)?;
        Ok(Self { collector, tracer, run: run.clone(), started_at: journal::now(), report, run_has_ended })
    }

    /// Blocks until the whole trace has gone, or the session has left.
    pub fn work(self) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|cause| Error::system(format!("cannot start a thread: {cause}")));
        let outcome = runtime.and_then(|runtime| {
            runtime.block_on(async {
                tokio::select! {
                    outcome = self.export() => outcome,
                    () = self.report.closed() => Ok(()),
                }
            })
        });
        self.report.send_modify(|standing| match outcome {
            Ok(()) => standing.stage = Stage::Done,
            Err(error) => (standing.stage, standing.fault) = (Stage::Down, Some(error.to_string())),
        });
    }

    async fn export(&self) -> Result<()> {
        self.deliver(&[]).await?;
        let run = self.run.apart()?;
        let mut bookmark: Bookmark = run.read(|tx| tx.fact(FACT))?.unwrap_or_default();
        bookmark.spell.reach_back_to(self.started_at);
        loop {
            // Asked first, so that no delegation can end between the last look and the run's own span.
            let has_ended = self.run_has_ended.is_cancelled();
            let (mut spans, is_behind) = self.gather(&run, &mut bookmark)?;
            let is_last = has_ended && !is_behind;
            if is_last {
                spans.push(self.tracer.of_spell(&bookmark.spell, &run.read(|tx| tx.record())?));
                bookmark.spell = bookmark.spell.next();
            }
            for batch in batches(&spans) {
                self.deliver(batch).await?;
            }
            if !spans.is_empty() {
                run.set_fact_quietly(FACT, &bookmark)?;
            }
            if is_last {
                return Ok(());
            }
            if !is_behind {
                _ = tokio::time::timeout(POLL, self.run_has_ended.cancelled()).await;
            }
        }
    }

    /// The spans of whole delegations, about a batch of them, and whether there may be more.
    fn gather(&self, run: &Run, Bookmark { backlog, spell }: &mut Bookmark) -> Result<(Vec<Span>, bool)> {
        let (mut spans, mut bytes) = (Vec::new(), 0);
        loop {
            let ended = backlog.ended(run)?;
            if ended.is_empty() {
                return Ok((spans, false));
            }
            for attempt in ended {
                let with_content = self.collector.settings.captures_content;
                let Some(delegation) = backlog.take(run, attempt, with_content)? else { continue };
                spell.reach_back_to(delegation.tree.event.started_ms);
                let new = self.tracer.of_delegation(spell, &delegation);
                bytes += new.iter().map(Span::encoded_len).sum::<usize>();
                spans.extend(new);
                // Short of a batch, so that the last delegation seldom spills into a second request.
                if 4 * spans.len() >= 3 * BATCH_SPANS || 4 * bytes >= 3 * BATCH_BYTES {
                    return Ok((spans, true));
                }
            }
        }
    }

    /// Tries until the collector has answered for good. What waits meanwhile waits in the journal.
    async fn deliver(&self, spans: &[Span]) -> Result<()> {
        let mut backoff = FIRST_BACKOFF;
        let loss = loop {
            let (is_down, fault) = match self.collector.send(spans).await {
                Ok(()) => break None,
                Err(Fault::Rejected(cause)) => break Some(cause).filter(|_| !spans.is_empty()),
                Err(Fault::Denied(cause)) => return Err(Error::system(cause)),
                Err(Fault::Busy(cause)) => (false, cause),
                Err(Fault::Down(cause)) => (true, cause),
            };
            // Being told to wait is no progress, so it does not renew the session's patience.
            self.report.send_if_modified(|standing| {
                standing.fault = Some(fault);
                standing.stage = if is_down { Stage::Down } else { standing.stage };
                is_down
            });
            tokio::time::sleep(backoff.mul_f64(1.0 - fastrand::f64() / 4.0)).await;
            backoff = LONGEST_BACKOFF.min(2 * backoff);
        };
        self.report.send_modify(|standing| {
            *standing =
                Standing { stage: Stage::Answering, fault: None, loss: loss.or(standing.loss.take()) };
        });
        Ok(())
    }
}

/// One delegation may have more spans than a request should.
fn batches(mut spans: &[Span]) -> impl Iterator<Item = &[Span]> {
    std::iter::from_fn(move || {
        let mut bytes = 0;
        let fits = |span: &&Span| {
            bytes += span.encoded_len();
            bytes <= BATCH_BYTES
        };
        let count = spans.iter().take(BATCH_SPANS).take_while(fits).count();
        let (batch, rest) = spans.split_at_checked(count.max(1))?;
        spans = rest;
        Some(batch)
    })
}
