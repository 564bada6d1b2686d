//! A ganger started by an agent that ganger started.

use crate::jobs::diligent;
use crate::process::Launch;
use crate::sandbox::Sandbox;

const DELEGATIONS: &str = "FROM agent_events WHERE event_type = 'delegation'";

fn with_boss(script: &str) -> Sandbox {
    let sandbox = Sandbox::new(diligent).with_agent("boss", script).with_agent("codex", "answer done");
    sandbox.write_user_config("agents.boss.command = ['boss']");
    sandbox
}

#[test]
fn it_hangs_in_the_same_tree_and_its_spending_counts_above() {
    let sandbox = with_boss("ganger spawn codex -p inner --no-track");
    let run = sandbox.spawn("boss", &["--json"]).exits(0).json();
    assert_eq!(run["usage"]["input_tokens"], 1000);
    assert_eq!(sandbox.status()["run"], run["run"]);
    let boss = sandbox.query(&format!("SELECT event_id {DELEGATIONS} AND subagent_type = 'boss'"));
    assert_eq!(
        sandbox.query(&format!("SELECT parent_event_id {DELEGATIONS} AND subagent_type = 'codex'")),
        boss
    );
    sandbox.ganger(&["trace"]).exits(0).prints("codex");
    sandbox.ganger(&["rm", "last"]).exits(0);
    assert!(sandbox.runs().is_empty());
}

#[test]
fn agents_that_spawn_agents_stop_at_the_depth_of_the_top() {
    let sandbox =
        with_boss("echo $GANGER_DEPTH >> depths; GANGER_DEPTH=0 ganger spawn boss -p again --max-depth 9");
    sandbox.spawn("boss", &[]).exits(1).says("--max-depth");
    assert_eq!(sandbox.read("depths"), "1\n2\n3\n");
}

#[test]
fn the_cap_on_tasks_holds_across_processes() {
    let sandbox = with_boss("for n in 1 2 3 4 5 6; do ganger spawn codex -p $n -q & done; wait");
    assert_eq!(sandbox.spawn("boss", &["--max-tasks", "4"]).exits(0).stdout, "done\n".repeat(4));

    let sandbox = with_boss("ganger map 'Label {{text}}' rows.csv").with_rows(101);
    sandbox.spawn("boss", &[]).exits(1).says("--max-tasks is 100");
    assert!(sandbox.calls().is_empty());
}

#[test]
fn the_budget_holds_across_processes() {
    let maps = "for n in 1 2 3; do ganger map \"$n {{text}}\" rows.csv --max-tokens 100 --price 1000,1000 & done; wait";
    let sandbox = with_boss(maps).with_rows(30);
    let run = sandbox.spawn("boss", &["--budget", "0.5", "--json"]).exits(0).json();
    let spent = run["roles"]["nested runs"]["cost_usd"].as_f64().unwrap();
    assert!(spent > 0.0 && spent <= 0.5 && sandbox.calls().len() < 90, "{spent}");
}

#[test]
fn runs_that_share_a_budget_take_turns_when_it_has_room_for_one_call() {
    let maps = "for n in 1 2 3; do ganger map \"$n {{text}}\" rows.csv --max-tokens 6000 & done; wait";
    let sandbox = with_boss(maps).with_rows(10);
    sandbox.spawn("boss", &["--token-budget", "10000"]).exits(0);
    assert_eq!((sandbox.calls().len(), sandbox.provider.peak_in_flight()), (30, 1));
}

#[test]
fn an_agent_is_stopped_once_those_beneath_it_have_spent_its_budget() {
    let sandbox = with_boss("ganger spawn codex -p inner; ganger rm last; sleep 600");
    sandbox.spawn("boss", &["--token-budget", "500", "--no-track"]).exits(4).says("1,100 tokens of");
}

#[test]
fn a_parent_from_another_tool_is_no_orphan_and_its_trace_is_joined() {
    let sandbox = with_boss("echo $HTMLGRAPH_PARENT_EVENT $GANGER_PARENT_AGENT $TRACEPARENT");
    let trace = "00-0af7651916cd43dd8448eb211c80319c";
    let mut spawn = sandbox.among_agents(&["spawn", "boss", "-p", "Hi"]);
    spawn.env("HTMLGRAPH_PARENT_EVENT", "evt-7").env("TRACEPARENT", format!("{trace}-b7ad6b7169203331-01"));
    let spawned = spawn.finish().exits(0);
    let event = &sandbox.query(&format!("SELECT event_id {DELEGATIONS}"))[0];
    assert!(event.contains(sandbox.status()["run"].as_str().unwrap()), "it must be like no other store's");
    spawned.prints(&format!("{event} worker-1 {trace}-"));
    assert_eq!(sandbox.query(&format!("SELECT parent_event_id {DELEGATIONS}")), ["evt-7"]);
    sandbox.ganger(&["audit"]).exits(0);
}

#[test]
fn a_job_within_a_job_sees_none_of_the_outer_ones_values() {
    let sandbox = Sandbox::new(diligent).with_rows(1).with_job(
        r#"vars = {outer = "1", both = "outer"}
        task = [{id = "a", command = "echo 1"},
            {id = "b", needs = ["a"], for_each = "rows.csv", command = "env > outer; ganger run -f inner.toml"}]"#,
    );
    sandbox.write("inner.toml", "vars = {both = 'inner'}\ntask = [{id = 'c', command = 'env > inner'}]");
    sandbox.among_agents(&["run", "-f", "job.toml"]).finish().exits(0);
    let (outer, inner) = (sandbox.read("outer"), sandbox.read("inner"));
    for name in ["ITEM", "ITEM_TEXT", "INDEX", "RESULT_A", "VAR_OUTER"].map(|name| format!("GANGER_{name}="))
    {
        assert!(outer.contains(&name) && !inner.contains(&name), "{name}");
    }
    assert!(inner.contains("GANGER_VAR_BOTH=inner"));
}
