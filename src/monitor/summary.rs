//! Each worker's findings, their combined metrics, and how many reported against how many were expected.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Number, Value};

/// Further workers are counted, and their metrics summed, but they are not listed.
const MOST_LISTED: usize = 10_000;
const MOST_LISTED_BYTES: usize = 16 << 20;

/// What one worker reported.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Finding {
    pub worker_id: String,
    pub role: Option<String>,
    pub analysis_type: Option<String>,
    pub summary: Option<String>,
    pub path: Option<String>,
    /// Set if, and only if, the worker failed.
    pub error: Option<String>,
    pub metrics: Map<String, Value>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct MonitorSummary {
    pub analysis_target: String,
    /// `success`, `partial` or `timeout`.
    pub monitor_status: String,
    /// The same in capitals.
    pub completion_status: String,
    pub workers_completed: u64,
    pub workers_failed: u64,
    pub workers_expected: u64,
    pub workers_missing: Vec<String>,
    /// How many are left out of the lists, which are bounded.
    pub workers_unlisted: u64,
    pub total_poll_time_seconds: f64,
    pub worker_findings: Vec<Finding>,
    pub combined_metrics: Map<String, Value>,
}

/// A summary in the making. Each worker is added once.
pub(crate) struct Tracker {
    summary: MonitorSummary,
    listed_bytes: usize,
}

impl Tracker {
    pub fn new(target: String, expected: u64) -> Self {
        let summary =
            MonitorSummary { analysis_target: target, workers_expected: expected, ..Default::default() };
        Self { summary, listed_bytes: 0 }
    }

    pub fn add(&mut self, finding: Finding) {
        let summary = &mut self.summary;
        if finding.error.is_some() {
            summary.workers_failed += 1;
        } else {
            summary.workers_completed += 1;
            combine(&mut summary.combined_metrics, &finding.metrics);
        }
        self.listed_bytes += finding.summary.as_ref().map_or(0, String::len);
        if summary.worker_findings.len() < MOST_LISTED && self.listed_bytes <= MOST_LISTED_BYTES {
            summary.worker_findings.push(finding);
        } else {
            summary.workers_unlisted += 1;
        }
    }

    pub fn add_missing(&mut self, worker: String) {
        match self.summary.workers_missing.len() {
            ..MOST_LISTED => self.summary.workers_missing.push(worker),
            _ => self.summary.workers_unlisted += 1,
        }
    }

    pub fn finish(self, waited: Duration, has_timed_out: bool) -> MonitorSummary {
        let summary = self.summary;
        let is_whole = summary.workers_failed == 0
            && summary.workers_missing.is_empty()
            && summary.workers_completed >= summary.workers_expected;
        let status = match (has_timed_out, is_whole) {
            (true, _) => "timeout",
            (false, true) => "success",
            (false, false) => "partial",
        };
        MonitorSummary {
            monitor_status: status.into(),
            completion_status: status.to_uppercase(),
            total_poll_time_seconds: waited.as_millis() as f64 / 1000.0,
            ..summary
        }
    }
}

/// Sums the numbers that share a name, within objects too. Of other values, the first stands.
fn combine(combined: &mut Map<String, Value>, metrics: &Map<String, Value>) {
    for (name, value) in metrics {
        match (combined.get_mut(name), value) {
            (Some(Value::Number(total)), Value::Number(number)) => *total = sum(total, number),
            (Some(Value::Object(inner)), Value::Object(more)) => combine(inner, more),
            (Some(_), _) => {}
            (None, _) => drop(combined.insert(name.clone(), value.clone())),
        }
    }
}

/// Whole numbers stay whole, and so exact.
fn sum(a: &Number, b: &Number) -> Number {
    let whole = a.as_i128().zip(b.as_i128()).and_then(|(a, b)| Number::from_i128(a + b));
    whole.or_else(|| Number::from_f64(a.as_f64()? + b.as_f64()?)).unwrap_or_else(|| a.clone())
}
