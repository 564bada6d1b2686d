//! A day's use of Claude Code and Codex together, in a repository of ganger's own source.

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use crate::build::BUILD;
use crate::latch::Latch;
use crate::process::{Finished, Launch, wait_until};
use crate::real_clis::{Cli, tool_results};
use crate::sandbox::Sandbox;
use crate::stand_in::{Answer, Call};

fn in_repository(sandbox: Sandbox, subtasks: Value) -> Sandbox {
    let mut copy = Command::new("cp");
    copy.current_dir(env!("CARGO_MANIFEST_DIR"))
        .args(["-R", "src", "docs", "Cargo.toml"])
        .arg(sandbox.path("."));
    assert!(copy.status().unwrap().success());
    sandbox.with_subtasks(subtasks)
}

/// The word in the last `[[...]]` of its prompt.
fn word(call: &Call) -> &str {
    call.prompt.rsplit_once("Word[[").unwrap().1.split_once("]]").unwrap().0
}

fn subtask(id: &str, agent: &str) -> Value {
    json!({"id": id, "title": format!("Word[[{id}]]"), "agent": agent})
}

#[track_caller]
fn ganger(sandbox: &Sandbox, args: &[&str]) -> Finished {
    sandbox.with_clis(args).finish()
}

#[test]
#[ignore = "needs the agent CLIs"]
fn workers_are_told_cancelled_and_reassigned_while_another_finishes() {
    let stuck = Latch::new(4);
    let is_stuck = stuck.clone();
    let sandbox = Sandbox::new(move |call| {
        let (cli, id) = (Cli::calling(call), word(call));
        let (is_told, takes_over) =
            (call.prompt.contains("Sign it"), call.prompt.contains("Another worker has begun"));
        match tool_results(call) {
            0 if takes_over => cli.shell(&format!("echo {} >> {id}.txt", cli.name())),
            0 => cli.shell(&format!("echo begun >> {id}.txt")),
            1 if is_told => cli.shell(&format!("echo signed >> {id}.txt")),
            1 if !takes_over && id != "free" => {
                is_stuck.arrive();
                Answer::hang()
            }
            _ => Answer::text("All done."),
        }
    });
    let subtasks = [
        ("told", "claude"),
        ("told2", "codex"),
        ("stopped", "claude"),
        ("moved", "codex"),
        ("free", "codex"),
    ];
    let sandbox = in_repository(sandbox, subtasks.map(|(id, agent)| subtask(id, agent)).into());
    let build = sandbox.with_clis(&BUILD).start();
    stuck.wait();
    ganger(&sandbox, &["tell", "last", "told", "Sign it"]).exits(0);
    ganger(&sandbox, &["tell", "last", "told2", "Sign it"]).exits(0);
    ganger(&sandbox, &["reassign", "last", "moved", "--agent", "claude"]).exits(0);
    ganger(&sandbox, &["cancel", "last", "--task", "stopped"]).exits(0);
    build.wait().exits(3).says("bills ANTHROPIC_API_KEY").says("codex bills the provider");

    assert_eq!(sandbox.statuses(), ["merged", "merged", "cancelled", "merged", "merged"]);
    // A new conversation would have begun the file again.
    assert_eq!([sandbox.built("told.txt"), sandbox.built("told2.txt")], ["begun\nsigned"; 2]);
    assert_eq!(sandbox.built("moved.txt"), "begun\nclaude");

    // With a prompt added, the command goes on from the conversation, as it would for a person.
    let attach = ganger(&sandbox, &["attach", "last", "stopped", "--json"]).exits(0).json();
    let (words, template) = (attach["command"].as_array().unwrap(), sandbox.with_clis(&[]));
    let mut claude = Command::new(words[0].as_str().unwrap());
    claude.args(words[1..].iter().filter_map(Value::as_str)).args(["--print", "Word[[free]]"]).env_clear();
    claude.envs(template.get_envs().filter_map(|(name, value)| Some((name, value?))));
    claude
        .current_dir(attach["folder"].as_str().unwrap())
        .stdin(std::process::Stdio::null())
        .finish()
        .exits(0);
    assert!(sandbox.calls().last().unwrap().prompt.contains("echo begun >> stopped.txt"));
}

#[test]
#[ignore = "needs the agent CLIs"]
fn one_edited_spec_of_five_is_built_again_and_reviewed_by_the_other_cli() {
    let sandbox = Sandbox::new(|call| match (Cli::calling(call), tool_results(call)) {
        (Cli::Codex, _) => Answer::json(json!({"objections": []})),
        (cli, 0) => cli.shell(&format!("echo {0} > {0}.txt", word(call))),
        _ => Answer::text("All done."),
    });
    let subtasks =
        (0..5).map(|n| json!({"id": format!("s{n}"), "title": "Write", "spec": format!("s{n}.md")}));
    let sandbox = in_repository(sandbox, subtasks.collect());
    (0..5).for_each(|n| sandbox.write(&format!("../s{n}.md"), format!("Word[[first{n}]]")));
    ganger(&sandbox, &[&BUILD[..], &["--agent", "claude"]].concat()).exits(0);
    let before = sandbox.calls().len();

    sandbox.write("../s2.md", "Word[[second]]");
    let build = ganger(&sandbox, &[&BUILD[..], &["--agent", "claude", "--review-agent", "codex"]].concat());
    build.exits(0).says("being changed: s2");
    assert_eq!(sandbox.statuses(), ["kept", "kept", "merged", "kept", "kept"]);
    let calls = sandbox.calls().split_off(before);
    assert_eq!(Vec::from_iter(calls.iter().map(Cli::calling)), [Cli::Claude, Cli::Claude, Cli::Codex]);
    assert!(calls.iter().all(|call| word(call) == "second") && calls[2].prompt.contains("+second"));
}

#[test]
#[ignore = "needs the agent CLIs"]
fn a_note_by_one_agent_is_read_by_the_other() {
    for (writer, reader) in [("claude", "codex"), ("codex", "claude")] {
        let sandbox = Sandbox::new(|call| match (Cli::calling(call), word(call), tool_results(call)) {
            (cli, "writer", 0) => cli.team(call, "remember", json!({"content": "The port is 8125"})),
            (cli, "reader", 0) => cli.team(call, "recall", json!({"query": "port"})),
            (cli, "reader", 1) if call.body.to_string().contains("8125") => cli.shell("echo 8125 > port.txt"),
            _ => Answer::text("All done."),
        });
        let mut subtasks = json!([subtask("writer", writer), subtask("reader", reader)]);
        subtasks[1]["needs"] = json!(["writer"]);
        let sandbox = in_repository(sandbox, subtasks);
        ganger(&sandbox, &BUILD).exits(0);
        assert_eq!(sandbox.built("port.txt"), "8125");
    }
}

#[test]
#[ignore = "needs the agent CLIs"]
fn a_subscriptions_limit_is_waited_out() {
    // Codex names the minute, so this one is about to end.
    let (now, was_limited) = (SystemTime::now(), AtomicBool::new(false));
    let resets_at =
        (now + Duration::from_secs(1)).duration_since(UNIX_EPOCH).unwrap().as_secs().next_multiple_of(60);
    let sandbox = Sandbox::new(move |call| match tool_results(call) {
        0 => Cli::Codex.shell("echo once >> a.txt"),
        _ if !was_limited.swap(true, Ordering::Relaxed)
            || UNIX_EPOCH.elapsed().unwrap().as_secs() < resets_at =>
        {
            let error = json!({"type": "usage_limit_reached", "message": "Limit", "plan_type": "plus", "resets_at": resets_at});
            Answer::raw(429, json!({"error": error}))
        }
        _ => Answer::text("All done."),
    });
    let sandbox = in_repository(sandbox, json!([subtask("a", "codex")]));
    let build = sandbox.with_clis(&[&BUILD[..], &["--patience", "5m"]].concat()).start();
    build.wait_until_it_says("waiting");
    wait_until("the limit is nearly reset", || UNIX_EPOCH.elapsed().unwrap().as_secs() + 15 >= resets_at);
    wait_until("the limit is reset", || UNIX_EPOCH.elapsed().unwrap().as_secs() >= resets_at);
    build.wait().exits(0);
    assert_eq!((sandbox.built("a.txt").as_str(), sandbox.calls().len()), ("once", 3));
}

#[test]
#[ignore = "needs the agent CLIs"]
fn an_agent_delegates_to_another_through_ganger() {
    let nested = format!("{} spawn codex -p 'Name the crate'", env!("CARGO_BIN_EXE_ganger"));
    let sandbox = Sandbox::new(move |call| match (Cli::calling(call), tool_results(call)) {
        (Cli::Codex, _) => Answer::text("It is called ganger."),
        (cli, 0) => cli.shell(&nested),
        _ => Answer::text(format!("Codex was heard: {}", call.body.to_string().contains("called ganger"))),
    });
    let sandbox = in_repository(sandbox, json!([]));
    let spawn = ganger(&sandbox, &["spawn", "claude", "-p", "Ask Codex", "--allow", "shell", "--no-sandbox"]);
    spawn.exits(0).prints("Codex was heard: true");
    let parents =
        "SELECT parent.agent || ' > ' || child.agent FROM agent_events AS child JOIN agent_events AS parent
        ON parent.event_id = child.parent_event_id WHERE child.kind = 'delegation'";
    assert_eq!(sandbox.query(parents), ["claude > codex"]);
}
