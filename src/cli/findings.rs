//! A monitor's summary, as a report for a terminal.

use std::time::Duration;

use console::Style;
use serde_json::{Map, Value};

use super::terminal::{inert, table};
use crate::monitor::{Finding, MonitorSummary};
use crate::text::{clip, counted, grouped, one_line, span};

/// `--json` has the rest.
const MOST_SHOWN: usize = 50;
const SUMMARY_BYTES: usize = 2000;
const LINE_BYTES: usize = 400;

pub(super) fn report(summary: &MonitorSummary) -> String {
    let mut findings = Vec::from_iter(&summary.worker_findings);
    // Failures come first, so that a long list does not hide them.
    findings.sort_by_key(|finding| finding.error.is_none());
    let mut sections = Vec::from_iter(findings.iter().take(MOST_SHOWN).map(|finding| describe(finding)));
    let unshown = (summary.workers_completed + summary.workers_failed).saturating_sub(sections.len() as u64);
    sections.extend((unshown > 0).then(|| format!("and {} more; --json lists them", grouped(unshown))));
    if !summary.combined_metrics.is_empty() {
        let rows = metrics(&summary.combined_metrics).into_iter();
        let rows = Vec::from_iter(rows.map(|[name, value]| [format!("  {name}"), value]));
        sections.push(format!("{}\n{}", strong("Combined metrics", Style::new()), table(&rows)));
    }
    let label = strong("missing:", Style::new().yellow());
    sections.extend(missing(summary).map(|workers| format!("{label} {}", inert(&workers))));
    sections.push(verdict(summary));
    sections.join("\n\n")
}

/// Who has not reported, by name where that is known.
pub(super) fn missing(summary: &MonitorSummary) -> Option<String> {
    let absent = summary.workers_expected.saturating_sub(summary.workers_completed + summary.workers_failed);
    let names = Vec::from_iter(summary.workers_missing.iter().take(MOST_SHOWN).map(|name| line(name)));
    let others = absent.max(summary.workers_missing.len() as u64) - names.len() as u64;
    match (names.is_empty(), others) {
        (true, 0) => None,
        (true, _) => Some(counted(others, "unnamed worker")),
        (false, 0) => Some(names.join(", ")),
        (false, _) => Some(format!("{} and {} more", names.join(", "), grouped(others))),
    }
}

fn describe(finding: &Finding) -> String {
    let (mark, style) =
        if finding.error.is_some() { ("failed", Style::new().red()) } else { ("done", Style::new().green()) };
    let mut heading = format!("{} {}", strong(mark, style), strong(&line(&finding.worker_id), Style::new()));
    let kind = finding.analysis_type.as_ref().or(finding.role.as_ref());
    heading.extend(kind.map(|kind| format!(" ({})", line(kind))));
    let mut lines = Vec::new();
    for text in [&finding.error, &finding.summary, &finding.path].into_iter().flatten() {
        lines.extend(inert(&clip(text.trim(), SUMMARY_BYTES)).lines().map(str::to_owned));
    }
    let figures = Vec::from_iter(metrics(&finding.metrics).iter().map(|metric| metric.join(": ")));
    lines.extend((!figures.is_empty()).then(|| line(&figures.join(", "))));
    lines.iter().fold(heading, |text, line| text + "\n  " + line)
}

/// Names and values, with a dotted name for each value within an object.
fn metrics(values: &Map<String, Value>) -> Vec<[String; 2]> {
    let rows = |(name, value): (&String, &Value)| match value {
        Value::Object(inner) => {
            metrics(inner).into_iter().map(|[key, value]| [format!("{}.{key}", line(name)), value]).collect()
        }
        Value::String(text) => vec![[line(name), line(text)]],
        _ => vec![[line(name), line(&value.to_string())]],
    };
    values.iter().flat_map(rows).collect()
}

fn verdict(summary: &MonitorSummary) -> String {
    let style =
        if summary.monitor_status == "success" { Style::new().green() } else { Style::new().yellow() };
    format!(
        "{} {}: {} of {} completed and {} failed, after {}",
        strong(&line(&summary.completion_status), style),
        line(&summary.analysis_target),
        grouped(summary.workers_completed),
        counted(summary.workers_expected, "worker"),
        grouped(summary.workers_failed),
        span(Duration::try_from_secs_f64(summary.total_poll_time_seconds).unwrap_or_default()),
    )
}

fn line(text: &str) -> String {
    inert(&one_line(text, LINE_BYTES)).into_owned()
}

fn strong(text: &str, style: Style) -> String {
    style.bold().apply_to(text).to_string()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::monitor::Tracker;

    #[test]
    fn the_report_is_whole_and_inert() {
        let mut tracker = Tracker::new("work".into(), 4);
        let metrics = serde_json::from_value(json!({"lines": {"rs": 12}})).unwrap();
        let summary = Some("clean\u{1b}[2J\nand tidy".into());
        tracker.add(Finding { worker_id: "a".into(), summary, metrics, ..Finding::default() });
        tracker.add(Finding { worker_id: "b".into(), error: Some("no disk".into()), ..Finding::default() });
        tracker.add_missing("c".into());
        assert_eq!(
            console::strip_ansi_codes(&report(&tracker.finish(Duration::from_secs(3), true))),
            "failed b\n  no disk\n\ndone a\n  clean␛[2J\n  and tidy\n  lines.rs: 12\n\n\
             Combined metrics\n  lines.rs  12\n\nmissing: c and 1 more\n\n\
             TIMEOUT work: 1 of 4 workers completed and 1 failed, after 3.0s"
        );
    }
}
