//! Following runs: `runs`, `status`, `result`, `rm`, `--json`, `-v` and `-q`.

use serde_json::json;

use crate::jobs::*;
use crate::sandbox::Sandbox;
use crate::stand_in::Answer;

#[test]
fn json_prints_the_same_summary_as_status() {
    let sandbox = Sandbox::new(refusing_once(&[1])).with_rows(3);
    let summary = sandbox.map(&["--json"]).exits(3).json();
    let tasks = json!({
        "total": 3, "pending": 0, "running": 0, "waiting": 0, "succeeded": 2, "failed": 1, "skipped": 0, "cancelled": 0,
    });
    assert_eq!(summary["tasks"], tasks);
    assert_eq!([&summary["status"], &summary["failures"][0]["task"]], ["partial", "row-1"]);
    assert_eq!(summary["usage"]["calls"], 2);
    assert_eq!([summary.get("paused"), summary["usage"].get("cost_usd")], [Some(&json!(null)); 2]);
    let status = sandbox.status();
    for field in ["run", "status", "tasks", "usage", "failures", "result"] {
        assert_eq!(status[field], summary[field], "{field}");
    }
}

#[test]
fn cost_is_the_providers_count_of_tokens_at_the_given_price() {
    let sandbox = Sandbox::new(diligent).with_rows(2);
    let usage = &sandbox.map(&["--json", "--price", "1000000,2000000"]).exits(0).json()["usage"];
    assert_eq!([&usage["input_tokens"], &usage["output_tokens"]], [8, 6]);
    assert_eq!(usage["cost_usd"], 20.0);
}

#[test]
fn runs_are_listed_newest_first_and_found_by_the_start_of_their_id() {
    let sandbox = Sandbox::new(refusing_once(&[0])).with_rows(1);
    sandbox.ganger(&["runs"]).exits(0).says("no runs yet");
    sandbox.map(&[]).exits(1);
    sandbox.ganger(&["run", REQUEST, "--single"]).exits(0);
    let runs = sandbox.runs();
    assert_eq!([&runs[0]["status"], &runs[1]["status"]], ["succeeded", "failed"]);
    let failed = runs[1]["run"].as_str().unwrap();
    sandbox.ganger(&["runs"]).exits(0).prints(failed).prints(REQUEST);
    sandbox.ganger(&["status", &failed[..6]]).exits(0).prints("content filter").prints("ganger resume");
}

#[test]
fn result_and_resume_deliver_a_finished_run_again_with_no_call() {
    let sandbox = Sandbox::new(diligent).with_rows(2);
    let answer = sandbox.map(&["--reduce", REDUCE]).exits(0).stdout;
    assert_eq!(sandbox.ganger(&["result", "last"]).exits(0).stdout, answer);
    assert_eq!(sandbox.ganger(&["resume", "last"]).exits(0).stdout, answer);
    sandbox.ganger(&["result", "last", "-o", "out.csv"]).exits(0);
    assert_eq!(marks(&sandbox.read("out.csv"), "result"), [0, 1]);
    assert_eq!(sandbox.calls().len(), 3);
}

#[test]
fn result_lists_each_task_with_its_worker_and_says_when_there_is_no_answer() {
    let sandbox = Sandbox::new(|_| refusal());
    sandbox.ganger(&["run", REQUEST, "--single"]).exits(1);
    sandbox.ganger(&["result", "last"]).exits(1).says("no answer");
    let task = &sandbox.tasks()[0];
    assert_eq!([&task["worker"], &task["role"], &task["status"]], ["worker-1", "general", "failed"]);
    assert!(task["error"].as_str().unwrap().contains("content filter"));
}

#[test]
fn rm_deletes_all_the_runs_that_it_names_or_none() {
    let sandbox = Sandbox::new(diligent).with_rows(1);
    sandbox.map(&[]).exits(0);
    sandbox.ganger(&["rm", "last", "no-such"]).exits(2).says("no-such");
    assert_eq!(sandbox.runs().len(), 1);
    sandbox.ganger(&["rm", "last"]).exits(0);
    for verb in ["status", "result", "resume", "rm"] {
        sandbox.ganger(&[verb, "last"]).exits(2).says("ganger runs");
    }
}

#[test]
fn verbose_logs_each_workers_life_and_quiet_logs_nothing() {
    let sandbox = Sandbox::new(diligent).with_rows(2);
    sandbox.map(&["-v", "-j", "1"]).exits(0).says("worker-1 started row-0").says("worker-1 left row-1");
    assert!(!sandbox.map(&["--fresh"]).exits(0).stderr.contains("worker-1"));
    assert_eq!(sandbox.map(&["--fresh", "-q"]).exits(0).stderr, "");
}

#[test]
fn cost_adds_up_from_calls_to_tasks_to_roles_to_the_run() {
    let sandbox = Sandbox::new(|_| Answer::text("twelve bytes")).with_rows(3);
    let summary = sandbox.map(&["--reduce", "Sum up", "--price", "1000,2000", "--json"]).exits(0).json();
    let calls = sandbox.ganger(&["result", "--calls"]).exits(0).json_lines();
    // In thousandths of a dollar, which at this price are whole.
    let cost = |usage: &serde_json::Value| (usage["cost_usd"].as_f64().unwrap() * 1000.0).round() as usize;
    let billed: usize = sandbox.calls().iter().map(|call| call.prompt.len().div_ceil(4) + 2 * 3).sum();

    assert_eq!(cost(&summary["usage"]), billed);
    assert_eq!(calls.iter().map(cost).sum::<usize>(), billed);
    assert_eq!(sandbox.tasks().iter().map(|task| cost(&task["usage"])).sum::<usize>(), billed);
    assert_eq!(cost(&summary["roles"]["supervisor"]), cost(&calls[3]));
    assert_eq!(cost(&summary["roles"]["general"]), billed - cost(&calls[3]));
}
