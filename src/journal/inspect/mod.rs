//! The queries behind `trace`, `stats`, `audit`, the dashboard and the trace exporter. No run depends on them.

mod audit;
mod backlog;
mod browse;
mod digest;
mod events;
mod feed;
mod listing;
mod shares;
mod spans;
mod stats;
mod trace;

pub(crate) use audit::Compliance;
pub(crate) use backlog::{Backlog, Delegation, Detail};
pub(crate) use digest::Digest;
pub(crate) use events::{EventKind, EventStatus, EventTree, TraceEvent};
pub(crate) use feed::{EventChange, Feed};
pub(crate) use listing::LedgerEntry;
pub(crate) use spans::AttemptSpan;
pub(crate) use stats::{Breakdown, StatsFilter};
pub(crate) use trace::Totals;

/// The attempts that one transaction reads. A long one would block checkpoints of the write-ahead log.
const ATTEMPTS_A_READ: usize = 500;
