//! Finds how long a server asks us to wait.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use serde_json::Value;

/// Keeps a nonsensical wait from overflowing a clock.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 60 * 60);

pub(super) fn in_headers(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let date = |name| httpdate::parse_http_date(header(name)?).ok();
    let until_date = || {
        // The server's own date makes a wrong clock on this machine harmless.
        let now = date("date").unwrap_or_else(SystemTime::now);
        Some(date("retry-after")?.duration_since(now).unwrap_or_default().min(LONGEST_WAIT))
    };
    let milliseconds = header("retry-after-ms").and_then(|text| duration(text, 1000.0));
    milliseconds.or_else(|| duration(header("retry-after")?, 1.0)).or_else(until_date)
}

/// Gemini puts the wait among an error's details.
pub(super) fn in_error(error: &Value) -> Option<Duration> {
    let delay = error["details"].as_array()?.iter().find_map(|detail| detail["retryDelay"].as_str())?;
    duration(delay.strip_suffix('s')?, 1.0)
}

fn duration(number: &str, units_per_second: f64) -> Option<Duration> {
    let seconds = number.trim().parse::<f64>().ok()? / units_per_second;
    Duration::try_from_secs_f64(seconds).ok().map(|wait| wait.min(LONGEST_WAIT))
}
