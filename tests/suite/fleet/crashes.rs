//! Workers, owners and the server die or stop. Nothing finished is lost, or bought again.

use serde_json::json;

use super::{caller, has_bought_each_row_once, tool_results};
use crate::jobs::*;
use crate::latch::Latch;
use crate::process::{Launch, is_alive, wait_until};
use crate::sandbox::Sandbox;
use crate::stand_in::Answer;
use crate::temporal::Temporal;

/// Its child's id is in `pid`, in the worker's folder.
const BUSY_AGENT: &str = "begin; tool started in_progress; sleep 600 & echo $! > id; mv id pid; wait";

/// Holds the calls from this number on until the latch opens.
fn held_from(first: usize, gate: &Latch) -> Sandbox {
    let gate = gate.clone();
    Sandbox::new(move |call| {
        if call.number >= first {
            gate.wait();
        }
        diligent(call)
    })
}

#[test]
#[ignore = "needs a Temporal server"]
fn a_killed_workers_task_goes_on_elsewhere_from_its_last_step_and_forfeits_its_lease() {
    let sandbox = Sandbox::new(|call| match (caller(call), tool_results(call)) {
        ("a", 2) => Answer::hang(),
        (_, 3) => Answer::text(MERGED),
        (_, step) => Answer::tools(&[("remember", json!({"content": format!("note {step}")}))]),
    });
    let temporal = Temporal::start();
    let first = sandbox.worker(&temporal, "a", &[]);
    let run = sandbox.owner(&temporal, &["run", "Think", "--single", "--token-budget", "1000000"]).start();
    sandbox.provider.wait_for_calls(3);
    let _second = sandbox.worker(&temporal, "b", &[]);
    first.kill();
    run.wait().exits(0).prints(MERGED);

    let calls = sandbox.calls();
    let steps = Vec::from_iter(calls.iter().map(|call| (caller(call), tool_results(call))));
    assert_eq!(steps, [("a", 0), ("a", 1), ("a", 2), ("b", 2), ("b", 3)]);
    assert_eq!(sandbox.status()["usage"]["unconfirmed_calls"], 1);
    sandbox.ganger(&["trace"]).exits(0).prints("the worker a died");
}

#[test]
#[ignore = "needs a Temporal server"]
fn calls_that_end_while_the_owner_is_dead_are_collected_by_the_next() {
    let (temporal, gate) = (Temporal::start(), Latch::new(1));
    let sandbox = held_from(5, &gate).with_rows(20);
    // Four of the owner's eight wait in the queue.
    let worker = sandbox.worker(&temporal, "a", &["-j", "4", "-v"]);
    let mut map = sandbox.fleet_map(&temporal, &["-j", "8", "--token-budget", "1000000"]);
    let run = map.start();
    sandbox.provider.wait_for_calls(9);
    // A call that is admitted but not yet leased would count as unconfirmed.
    let leased = "SELECT count(*) FROM leases JOIN steps USING (attempt) WHERE status = 'running'";
    crate::process::wait_until("eight calls are leased", || {
        sandbox.status()["tasks"]["succeeded"] == 5
            && sandbox.database().query_row(leased, [], |row| row.get(0)) == Ok(8)
    });
    run.kill();
    assert_eq!(sandbox.status()["status"], "interrupted");
    gate.arrive();
    worker.wait_until_it_says("finished row-8");

    assert_eq!(map.finish().exits(0).says("continuing unfinished run").column("output"), results(20));
    has_bought_each_row_once(&sandbox, 20);
    sandbox.ganger(&["audit"]).exits(0);
}

#[test]
#[ignore = "needs a Temporal server"]
fn an_owner_that_is_killed_again_and_again_repeats_no_step_of_a_conversation() {
    const STEPS: usize = 12;
    let sandbox = Sandbox::new(|call| match tool_results(call) {
        STEPS => Answer::text(format!("result-{}.", item(call).unwrap())),
        step => Answer::tools(&[(
            "shell",
            json!({"command": format!("echo {step} >> log-{}", item(call).unwrap())}),
        )]),
    });
    let job = String::from_iter((0..3).map(|n| format!("[[task]]\nid = 't{n}'\nprompt = 'item-{n}.'\n")));
    let (temporal, sandbox) = (Temporal::start(), sandbox.with_job(&job));
    let _worker = sandbox.worker(&temporal, "a", &["--allow", "write,shell"]);
    let mut job = sandbox.owner(&temporal, &["run", "-f", "job.toml", "--allow", "write,shell"]);
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..6 {
        let (before, run) = (sandbox.calls().len(), job.start());
        sandbox.provider.wait_for_calls(before + 1);
        std::thread::sleep(std::time::Duration::from_millis(random.u64(..60)));
        run.kill();
    }
    job.finish().exits(0).says("continuing unfinished run");
    assert_eq!(sandbox.calls().len(), 3 * (STEPS + 1));
    let each_once = String::from_iter((0..STEPS).map(|step| format!("{step}\n")));
    (0..3).for_each(|row| assert_eq!(sandbox.read(&format!("../a/work/log-{row}")), each_once));
    assert_eq!(sandbox.status()["usage"]["calls"], 3 * (STEPS + 1));
}

#[test]
#[ignore = "needs a Temporal server"]
fn calls_that_end_or_go_on_while_the_server_is_down_are_not_repeated() {
    let (mut temporal, gates) = (Temporal::start(), [Latch::new(1), Latch::new(1)]);
    let [early, late] = gates.clone();
    let sandbox = Sandbox::new(move |call| {
        gates
            .iter()
            .skip(call.number % 2)
            .take(usize::from((4..8).contains(&call.number)))
            .for_each(Latch::wait);
        diligent(call)
    });
    let sandbox = sandbox.with_rows(16);
    let _worker = sandbox.worker(&temporal, "a", &[]);
    let run = sandbox.fleet_map(&temporal, &["-j", "4", "--patience", "10m"]).start();
    sandbox.provider.wait_for_calls(8);
    temporal.kill();
    early.arrive();
    run.wait_until_it_says("the Temporal server is not answering");
    temporal.time_out_activities();
    temporal.restart();
    sandbox.provider.wait_for_calls(16);
    late.arrive();
    assert_eq!(run.wait().exits(0).column("output"), results(16));
    has_bought_each_row_once(&sandbox, 16);
}

#[test]
#[ignore = "needs a Temporal server"]
fn a_server_that_stays_down_pauses_the_run_which_loses_nothing() {
    let (mut temporal, gate) = (Temporal::start(), Latch::new(1));
    let sandbox = held_from(4, &gate).with_rows(12);
    let worker = sandbox.worker(&temporal, "a", &[]);
    let run = sandbox.fleet_map(&temporal, &["-j", "4", "--patience", "6s"]).start();
    sandbox.provider.wait_for_calls(8);
    temporal.kill();
    gate.arrive();
    run.wait().exits(4).says("cannot reach the Temporal server at").says("ganger resume");
    assert_eq!(sandbox.status()["paused"]["reason"], "fleet");
    sandbox.bare(&["resume", "last"]).finish().exits(4).says("cannot reach");

    temporal.restart();
    worker.wait_until_it_says("the Temporal server answers");
    assert_eq!(sandbox.bare(&["resume", "last"]).finish().exits(0).column("output"), results(12));
    has_bought_each_row_once(&sandbox, 12);
}

#[test]
#[ignore = "needs a Temporal server"]
fn cancel_ends_a_remote_agents_processes_whether_or_not_the_owner_lives() {
    let (temporal, sandbox) = (Temporal::start(), Sandbox::new(diligent).with_agent("codex", BUSY_AGENT));
    let _worker = sandbox.worker(&temporal, "a", &["--agent", "codex"]);
    for owner_lives in [true, false] {
        let run = sandbox.owner(&temporal, &["spawn", "codex", "-p", "Do it"]).start();
        sandbox.wait_for("../a/work/pid");
        let child = sandbox.read("../a/work/pid");
        let running = "SELECT task FROM agent_events WHERE kind = 'tool_call' AND status = 'running'";
        wait_until("its tool call is seen while it runs", || !sandbox.query(running).is_empty());
        let run = owner_lives.then_some(run);
        assert!(is_alive(&child));
        sandbox.bare(&["cancel", "last"]).finish().exits(0);
        if let Some(run) = run {
            assert!(!is_alive(&child));
            run.wait().exits(130);
        }
        wait_until("the agent's child ends", || !is_alive(&child));
        assert_eq!(sandbox.status()["status"], "cancelled");
        std::fs::remove_file(sandbox.path("../a/work/pid")).unwrap();
    }
}

#[test]
#[ignore = "needs a Temporal server"]
fn a_worker_that_is_told_to_stop_finishes_its_calls_and_takes_no_more() {
    let (temporal, gate) = (Temporal::start(), Latch::new(1));
    let sandbox = held_from(0, &gate).with_rows(6);
    let first = sandbox.worker(&temporal, "a", &["-j", "2", "--grace", "1m"]);
    let run = sandbox.fleet_map(&temporal, &[]).start();
    sandbox.provider.wait_for_calls(2);
    first.signal("TERM");
    first.wait_until_it_says("stopping");
    gate.arrive();
    first.wait().exits(0);
    assert_eq!(sandbox.calls().len(), 2);
    let _second = sandbox.worker(&temporal, "b", &[]);
    run.wait().exits(0);
    has_bought_each_row_once(&sandbox, 6);
}

#[test]
#[ignore = "needs a Temporal server"]
fn a_worker_that_is_told_to_stop_hands_back_what_outlasts_its_grace() {
    let agent = format!("if [ -e ../busy ]; then {BUSY_AGENT}; else answer elsewhere; fi");
    let (temporal, sandbox) = (Temporal::start(), Sandbox::new(diligent).with_agent("codex", &agent));
    sandbox.write("../a/busy", "");
    let first = sandbox.worker(&temporal, "a", &["--agent", "codex", "--grace", "0.1"]);
    let run = sandbox.owner(&temporal, &["spawn", "codex", "-p", "Do it", "--retries", "0"]).start();
    sandbox.wait_for("../a/work/pid");
    let _second = sandbox.worker(&temporal, "b", &["--agent", "codex"]);
    first.signal("TERM");
    first.wait().exits(0);
    assert!(!is_alive(&sandbox.read("../a/work/pid")));
    run.wait().exits(0).prints("elsewhere");
    assert!(!sandbox.ganger(&["trace"]).exits(0).stdout.contains("died"));
}

#[test]
#[ignore = "needs a Temporal server"]
fn tasks_that_no_worker_took_cost_nothing_and_can_be_resumed_on_this_machine() {
    let (temporal, sandbox) = (Temporal::start(), Sandbox::new(diligent).with_rows(5));
    let run = sandbox.fleet_map(&temporal, &[]).start();
    run.wait_until_it_says("waiting for a worker");
    run.signal("INT");
    run.wait().exits(130);
    let _worker = sandbox.worker(&temporal, "a", &[]);
    let mut resume =
        sandbox.bare(&["resume", "last", "--temporal", "none", "--base-url", &sandbox.base_url()]);
    resume.args(["--key-env", "OPENAI_API_KEY"]).env("OPENAI_API_KEY", "key-of-owner").finish().exits(0);
    has_bought_each_row_once(&sandbox, 5);
    assert!(sandbox.calls().iter().all(|call| caller(call) == "owner"));
}

#[test]
#[ignore = "needs a Temporal server"]
fn tasks_that_waited_for_a_dead_owner_go_on_within_their_workers_limit() {
    let task =
        "mkdir alone && touch began && while [ ! -e go ]; do sleep 0.05; done && sleep 0.2 && rmdir alone";
    let job = String::from_iter((0..4).map(|n| format!("[[task]]\nid = 't{n}'\ncommand = '{task}'\n")));
    let (temporal, sandbox) = (Temporal::start(), Sandbox::new(diligent).with_job(&job));
    let worker = sandbox.worker(&temporal, "a", &["--allow-commands", "-j", "1", "-v"]);
    let mut job = sandbox.owner(&temporal, &["run", "-f", "job.toml"]);
    let run = job.start();
    sandbox.wait_for("../a/work/began");
    run.kill();
    sandbox.write("../a/work/go", "");
    (0..4).for_each(|n| worker.wait_until_it_says(&format!("started t{n}")));
    job.finish().exits(0);
}

#[test]
#[ignore = "needs a Temporal server"]
fn a_run_that_leaves_its_fleet_ends_its_agents_there() {
    // So much output that its leg is over while it runs.
    let talks = "begin; touch began; while [ ! -e go ]; do sleep 0.05; done; for n in $(seq 3000); do tool started in_progress; tool completed completed; done";
    let agent = format!("if [ -e ../busy ]; then {talks}; {BUSY_AGENT}; else answer here; fi");
    let (temporal, sandbox) = (Temporal::start(), Sandbox::new(diligent).with_agent("codex", &agent));
    sandbox.write("../a/busy", "");
    let _worker = sandbox.worker(&temporal, "a", &["--agent", "codex"]);
    let run = sandbox.owner(&temporal, &["spawn", "codex", "-p", "Do it"]).start();
    sandbox.wait_for("../a/work/began");
    run.kill();
    sandbox.write("../a/work/go", "");
    sandbox.wait_for("../a/work/pid");
    let resume = sandbox.among_agents(&["resume", "last", "--temporal", "none"]).finish();
    resume.exits(0).says("the fleet still has 1 task").prints("here");
    wait_until("the agent's child ends", || !is_alive(&sandbox.read("../a/work/pid")));
}
