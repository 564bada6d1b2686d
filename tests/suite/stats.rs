//! `ganger stats`.

use serde_json::{Value, json};

use crate::jobs::{diligent, refusing_once};
use crate::sandbox::Sandbox;
use crate::trace::{nested_runs, with_agent};

fn stats(sandbox: &Sandbox, options: &[&str]) -> Value {
    sandbox.ganger(&[&["stats", "--json"], options].concat()).exits(0).json()
}

/// These fields of the row with this name.
fn row(rows: &Value, name: &str, fields: &[&str]) -> Value {
    let row = rows.as_array().unwrap().iter().find(|row| row["name"] == name).unwrap();
    fields.iter().map(|field| row.get(field).unwrap().clone()).collect()
}

#[test]
fn spending_is_broken_down_and_an_unknown_cost_is_not_zero() {
    let sandbox = with_agent();
    let all = stats(&sandbox, &[]);
    let fields = ["count", "input_tokens", "cost_usd"];
    assert_eq!(row(&all["agents"], "codex", &fields), json!([1, 1030, 0.75]));
    assert_eq!(row(&all["agents"], "model", &fields), json!([1, 4, null]));
    assert_eq!(row(&all["models"], "small", &fields), json!([1, 30, 0.25]));
    assert_eq!(row(&all["phases"], "execute", &fields), json!([2, 1034, null]));
    assert_eq!(row(&all["tools"], "shell", &["count", "total_seconds"]), json!([1, 2.0]));
    sandbox.ganger(&["stats"]).exits(0).prints("unknown").prints("at least $0.75");
}

#[test]
fn mean_percentile_and_errors_are_exact() {
    let sandbox = Sandbox::new(refusing_once(&[3])).with_rows(20);
    sandbox.map(&[]).exits(3);
    sandbox.database().execute_batch("UPDATE attempts SET ended_at = started_at + 1000 * id").unwrap();
    let all = stats(&sandbox, &[]);
    let fields = ["count", "errors", "total_seconds", "mean_seconds", "p95_seconds"];
    assert_eq!(row(&all["agents"], "model", &fields), json!([20, 1, 210.0, 10.5, 19.0]));
    assert_eq!(row(&all["phases"], "execute", &fields[..2]), json!([20, 1]));
    assert_eq!(row(&all["phases"], "process_result", &fields[..2]), json!([19, 0]));
}

#[test]
fn filters_choose_delegations() {
    let sandbox = with_agent();
    for (options, agents) in [
        (&["--agent", "codex"][..], &["codex"][..]),
        (&["--model", "small"], &["codex"]),
        (&["--model", "stand-in"], &["model"]),
        (&["--since", "2026-03-01", "--until", "2026-03-01"], &["codex"]),
        (&["--since", "2026-03-01T13:00:01+01:00", "--until", "2026-03-01"], &[]),
        (&["--until", "2026-02-28"], &[]),
        (&["--since", "1h"], &["model"]),
    ] {
        let found = stats(&sandbox, options);
        let names = found["agents"].as_array().unwrap().iter().map(|row| row["name"].as_str().unwrap());
        assert_eq!(Vec::from_iter(names), agents, "{options:?}");
    }
    sandbox.ganger(&["stats", "--agent", "gemini"]).exits(0).says("No recorded work matches");
    sandbox.ganger(&["stats", "--since", "March"]).exits(2).says("a date such as 2026-03-01");
}

#[test]
fn a_run_counts_with_those_nested_in_it() {
    let (sandbox, outer) = nested_runs();
    assert_eq!(stats(&sandbox, &[&outer])["total"]["count"], 3);
    assert_eq!(stats(&sandbox, &["last"])["total"]["count"], 1);
}

#[test]
fn an_empty_store_says_what_to_type() {
    Sandbox::new(diligent).ganger(&["stats"]).exits(0).says("ganger run");
}
