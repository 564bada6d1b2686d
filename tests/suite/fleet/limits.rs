//! The run's budget and pace hold across the fleet, and each worker's settings hold against any task.

use serde_json::json;

use crate::jobs::*;
use crate::process::Launch;
use crate::sandbox::Sandbox;
use crate::stand_in::Answer;
use crate::temporal::Temporal;

#[test]
#[ignore = "needs a Temporal server"]
fn workers_together_stay_under_the_budget() {
    let sandbox =
        Sandbox::new(|call| Answer::text("x".repeat(call.max_tokens.unwrap() as usize * 4))).with_rows(10);
    let temporal = Temporal::start();
    let _workers = ["a", "b"].map(|name| sandbox.worker(&temporal, name, &[]));
    let mut map =
        sandbox.fleet_map(&temporal, &["--budget", "1", "--price", "1,1000", "--max-tokens", "300"]);
    map.finish().exits(4).says("--budget");
    assert_eq!(sandbox.calls().len(), 3);
    sandbox.bare(&["resume", "last", "--budget", "10"]).finish().exits(0);
    assert_eq!(sandbox.calls().len(), 10);
}

#[test]
#[ignore = "needs a Temporal server"]
fn a_providers_refusals_reach_the_run_as_they_do_on_one_machine() {
    let sandbox = Sandbox::new(|call| match (call.number, item(call)) {
        (0..6, _) => Answer::error(429, "slow down"),
        (6..9, _) => Answer::error(500, "oops"),
        (_, Some(3)) => refusal(),
        _ => diligent(call),
    });
    let (temporal, sandbox) = (Temporal::start(), sandbox.with_rows(10));
    let _worker = sandbox.worker(&temporal, "a", &["-j", "2"]);
    sandbox.fleet_map(&temporal, &[]).finish().exits(3).says("content filter");
    assert_eq!(sandbox.calls().len(), 19);
}

#[test]
#[ignore = "needs a Temporal server"]
fn a_worker_grants_only_what_its_own_settings_do() {
    let writes = |call: &_| match super::tool_results(call) {
        0 => Answer::tools(&[("write_file", json!({"path": "docs/new.txt", "content": "written"}))]),
        _ => Answer::text(MERGED),
    };
    let (temporal, sandbox) = (Temporal::start(), Sandbox::new(writes));
    for file in ["docs/a", "../a/work/docs/a", "../a/work/other/a"] {
        sandbox.write(file, "");
    }
    // The run's address for the provider would be a stray request to the stand-in.
    let elsewhere = format!("{}/elsewhere", sandbox.provider.url());
    let options = [
        "--single",
        "--role",
        "coder",
        "--allow",
        "write",
        "-m",
        "openai:stand-in",
        "--base-url",
        &elsewhere,
    ];
    let mut run = sandbox.owner(&temporal, &[&["run", "Write", "docs"], &options[..]].concat());
    for (offered, refusal) in
        [(&["other", "--allow", "write"][..], "it offers tasks no path `docs`"), (&["docs"], "--allow write")]
    {
        let _worker = sandbox.worker(&temporal, "a", offered);
        run.finish().exits(4).says("the worker a cannot take a task").says(refusal);
        assert!(sandbox.calls().is_empty());
    }
    let _worker = sandbox.worker(&temporal, "a", &["docs", "--allow", "write"]);
    run.finish().exits(0).says("--base-url is not used");
    assert_eq!(sandbox.read("../a/work/docs/new.txt"), "written");
    sandbox
        .owner(&temporal, &["spawn", "codex", "-p", "x"])
        .args(["--", "--yolo"])
        .finish()
        .exits(2)
        .says("no arguments");
}

#[test]
#[ignore = "needs a Temporal server"]
fn a_worker_refuses_a_newer_payload_and_work_that_was_put_on_the_wrong_queue() {
    let (temporal, sandbox) = (Temporal::start(), Sandbox::new(diligent));
    let worker = sandbox.worker(&temporal, "a", &[]);
    let submit = |id: &str, input: serde_json::Value| {
        let start =
            ["activity", "start", "--type", "ganger.attempt", "--task-queue", "ganger", "--activity-id", id];
        let options = ["--start-to-close-timeout", "1m", "--input", &input.to_string()];
        temporal.client(&[&start[..], &options].concat()).finish().exits(0);
    };
    submit("newer", json!({"version": 4, "body": {"something": "new"}}));
    worker.wait_until_it_says("a message has version 4");

    let command = json!({"run": {"command": "touch ran", "variables": [], "inputs": []}});
    let ask =
        json!({"ask": {"seat": "worker", "prompt": "Hello", "tools": [], "is_checked_in_parts": false}});
    for (work, doer, refusal) in
        [(command, None, "--allow-commands"), (ask, Some("openai:dear"), "does not serve")]
    {
        let order = json!({
            "attempt": refusal, "doer": doer,
            "assignment": {
                "work": work, "seat": "worker", "sampling": {}, "is_budgeted": false, "max_steps": 1,
                "timeout": {"secs": 60, "nanos": 0}, "event": "attempt-1", "history": [],
                "caller": {"run": "r", "task": refusal, "worker": "w"},
            },
            "needs": {"paths": [], "write": true, "shell": true, "web": true, "owners_tools": []},
            "heritage": {"depth": 0, "max_depth": 1, "trace_id": "", "is_sampled": false},
        });
        submit(refusal.trim_start_matches('-'), json!({"version": 1, "body": {"begin": order}}));
        worker.wait_until_it_says(refusal);
    }
    assert!(sandbox.calls().is_empty() && !sandbox.path("../a/work/ran").exists());
}
