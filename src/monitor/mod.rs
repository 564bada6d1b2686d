//! What a monitor says of a group of workers, whether ganger started them or not.

mod summary;

pub(crate) use summary::{Finding, MonitorSummary, Tracker};
