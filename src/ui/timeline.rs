//! A lane for each worker, with a bar for each attempt, or for each stretch of them where they are too many.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use serde_json::{Value, json};

use super::axis::Axis;
use super::critical;
use super::options::Options;
use crate::error::{Error, Result};
use crate::graph::{TaskId, Timestamp};
use crate::journal::{AttemptSpan, Digest, EventStatus, Run, RunTx, now};

const MOST_BARS: usize = 1000;
const MOST_LANES: usize = 64;
const MOST_GAPS: usize = 100;
const BUCKETS: usize = 120;

/// `from` and `to` are in milliseconds of the [`Axis`].
pub(super) fn timeline(run: &Run, digest: &Digest, options: &Options) -> Result<Value> {
    let (spans, now) = (digest.spans(), now());
    let axis = Axis::of(spans, now);
    let length = spans.iter().map(|span| axis.place(span.ended.unwrap_or(now))).max().unwrap_or(0).max(1);
    let offset =
        |name| Ok::<_, Error>(options.number::<u64>(name)?.map(|given| given.try_into().unwrap_or(i64::MAX)));
    let from = offset("from")?.unwrap_or(0).min(length - 1);
    let to = offset("to")?.unwrap_or(length).clamp(from + 1, length);
    let frame = Frame { axis, now, shown: from..to, critical: critical::path(run, spans)? };

    let shown =
        Vec::from_iter(spans.iter().filter(|span| frame.start(span) <= to && frame.end(span) >= from));
    // By length first, so that `worker-2` comes before `worker-10`.
    let mut by_worker = BTreeMap::<_, Vec<&AttemptSpan>>::new();
    shown.iter().for_each(|span| by_worker.entry((span.worker.len(), &*span.worker)).or_default().push(span));
    let is_bucketed = shown.len() > MOST_BARS;
    run.read(|tx| {
        let mut lanes = Vec::new();
        for ((_, worker), spans) in by_worker.iter().take(MOST_LANES) {
            let bars =
                if is_bucketed { frame.stretches(spans) } else { frame.bars(tx, spans.iter().copied())? };
            lanes.push(json!({"worker": worker, "bars": bars}));
        }
        let critical = shown.iter().copied().filter(|span| frame.critical.contains(&span.task));
        Ok(json!({
            "from": from,
            "to": to,
            "length": length,
            "attempts": shown.len(),
            "workers": by_worker.len(),
            "is_bucketed": is_bucketed,
            "critical": frame.bars(tx, critical.take(MOST_BARS))?,
            "lanes": lanes,
            "gaps": Vec::from_iter(frame.axis.gaps().filter(|(at, _)| (from..=to).contains(at)).take(MOST_GAPS)),
        }))
    })
}

struct Frame {
    axis: Axis,
    now: Timestamp,
    shown: Range<i64>,
    critical: HashSet<TaskId>,
}

/// How one worker spent a slice of the time shown.
#[derive(Clone, Copy, Default)]
struct Bucket {
    busy: i64,
    waited: i64,
    has_failure: bool,
}

impl Bucket {
    fn status(&self) -> Option<&'static str> {
        match self {
            Self { has_failure: true, .. } => Some("failed"),
            Self { busy: 0, .. } => None,
            Self { busy, waited, .. } if waited * 2 > *busy => Some("held"),
            _ => Some("completed"),
        }
    }
}

impl Frame {
    fn start(&self, span: &AttemptSpan) -> i64 {
        self.axis.place(span.started)
    }

    fn end(&self, span: &AttemptSpan) -> i64 {
        self.axis.place(span.ended.unwrap_or(self.now))
    }

    fn waits(&self, span: &AttemptSpan) -> impl Iterator<Item = (i64, i64)> {
        span.waits.iter().map(|(from, to)| (self.axis.place(*from), self.axis.place(*to)))
    }

    fn bars<'a>(&self, tx: &RunTx<'_>, spans: impl Iterator<Item = &'a AttemptSpan>) -> Result<Vec<Value>> {
        let bar = |span: &AttemptSpan| {
            Ok(json!({
                "from": self.start(span),
                "to": self.end(span),
                "status": span.status,
                "attempt": span.attempt.0,
                "name": tx.task_name(span.task)?,
                "is_critical": self.critical.contains(&span.task),
                "waits": Vec::from_iter(self.waits(span)),
            }))
        };
        spans.map(bar).collect()
    }

    fn stretches(&self, spans: &[&AttemptSpan]) -> Vec<Value> {
        let Range { start, end } = self.shown;
        let width = (end - start - 1) / BUCKETS as i64 + 1;
        let place = |time: i64| ((time.clamp(start, end - 1) - start) / width) as usize;
        let edge = |place: usize| end.min(start + place as i64 * width);
        // An attempt shorter than a millisecond still shows.
        let overlaps = |from: i64, to: i64| {
            (place(from)..=place(to)).map(move |at| (at, (to.min(edge(at + 1)) - from.max(edge(at))).max(1)))
        };
        let mut buckets = [Bucket::default(); BUCKETS];
        for span in spans {
            overlaps(self.start(span), self.end(span)).for_each(|(at, time)| buckets[at].busy += time);
            let waits = self.waits(span).flat_map(|(from, to)| overlaps(from, to));
            waits.for_each(|(at, time)| buckets[at].waited += time);
            buckets[place(self.end(span))].has_failure |= span.status == EventStatus::Failed;
        }
        let mut next = 0;
        let stretches = buckets.chunk_by(|a, b| a.status() == b.status()).filter_map(|alike| {
            let from = edge(next);
            next += alike.len();
            Some(json!({"from": from, "to": edge(next), "status": alike[0].status()?, "waits": []}))
        });
        stretches.collect()
    }
}
