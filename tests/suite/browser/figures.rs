//! Numbers, totals and budgets, as the page shows them.

use serde_json::json;

use super::{keep_output, play};
use crate::jobs::{diligent, item};
use crate::latch::Latch;
use crate::sandbox::Sandbox;
use crate::stand_in::{Answer, Call};

#[test]
#[ignore = "needs a browser: run .ci/browser"]
fn small_and_long_numbers_and_the_order_of_columns_are_kept() {
    let model = |call: &Call| {
        let rate = (item(call).unwrap() + 1) as f64 / 1000.0;
        Answer::json(json!({"rate": rate, "code": 1_234_567_890_123_456_789_u64}))
    };
    let sandbox = Sandbox::new(model)
        .with_job(r#"task = [{id = "a", prompt = "item-1.", fields = "rate: float, code: int"}]"#);
    sandbox.job(&[]).exits(0);
    let row =
        |n| format!(r#"{{"id": 1234567890123456789, "2024": "late", "2023": "early", "text": "item-{n}."}}"#);
    sandbox.write("rows.jsonl", Vec::from_iter((0..4).map(row)).join("\n"));
    sandbox.ganger(&["map", "Rate {{text}}", "rows.jsonl", "--fields", "rate: float, code: int"]).exits(0);
    keep_output(&sandbox, &["status"]);
    play(&sandbox, "numbers");
}

#[test]
#[ignore = "needs a browser: run .ci/browser"]
fn nested_runs_are_in_the_tree_and_the_totals() {
    let sandbox = Sandbox::new(diligent)
        .with_agent("boss", "ganger spawn codex -p good; ganger spawn codex -p bad --retries 0; echo done")
        .with_agent("codex", r#"case "$prompt" in *bad*) fail "it broke" ;; *) answer fine ;; esac"#);
    sandbox.write_user_config("agents.boss.command = ['boss']");
    sandbox.spawn("boss", &[]).exits(0);
    keep_output(&sandbox, &["stats", "last"]);
    play(&sandbox, "nested");
}

#[test]
#[ignore = "needs a browser: run .ci/browser"]
fn a_budget_is_only_raised_and_unconfirmed_cost_is_marked() {
    let lost = Latch::new(1);
    let model = move |call: &Call| if lost.arrive() { diligent(call) } else { Answer::half("result") };
    let sandbox = Sandbox::new(model).with_rows(40);
    sandbox.map(&["--price", "100,100", "--budget", "0.04", "--max-tokens", "20", "-j", "1"]).exits(4);
    keep_output(&sandbox, &["status"]);
    play(&sandbox, "budget");
}
