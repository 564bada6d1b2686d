//! `ganger mcp`: its tools, and the protocol around them.

use std::process::Command;

use serde_json::{Value, json};

use crate::jobs::{MERGED, REDUCE, REQUEST, diligent, held_until, plan, results, splitting};
use crate::latch::Latch;
use crate::planner::{Planner, QUESTION};
use crate::process::Launch;
use crate::sandbox::Sandbox;
use crate::stand_in::Answer;

pub fn rows() -> Value {
    json!({"prompt": "Label {{text}}", "inputs": ["rows.csv"]})
}

fn group() -> Value {
    json!([{"id": "a", "type": "security", "prompt": "Do item-0."}, {"id": "b", "prompt": "Do item-1.", "needs": ["a"]}])
}

fn joined(pages: &[Value]) -> String {
    pages.iter().filter_map(|page| page["text"].as_str()).collect()
}

#[test]
fn a_group_ends_in_its_monitors_summary_or_its_merge() {
    let sandbox = Sandbox::new(diligent);
    let mut client = sandbox.mcp(&[]);
    let summary = &client.finish("start_group", json!({"tasks": group()}))["result"];
    assert_eq!(summary["workers_completed"], 2);
    assert_eq!(summary["worker_findings"][0]["analysis_type"], "security");
    assert!(sandbox.calls()[1].prompt.contains("result-0."));

    let merged = client.finish("start_group", json!({"tasks": group(), "merge": REDUCE}));
    assert_eq!(merged["result"], MERGED);
    // To the other commands it is a run like any other.
    assert_eq!(sandbox.status()["run"], merged["run"]);
    assert_eq!(sandbox.runs().len(), 2);
    sandbox.ganger(&["audit"]).exits(0);
    client.hang_up();
}

#[test]
fn a_request_is_split_and_merged() {
    let sandbox = Sandbox::new(splitting(plan(&[&[], &[]]), diligent));
    let status = sandbox.mcp(&[]).finish("start_run", json!({"request": REQUEST, "tasks": 2}));
    assert_eq!(status["result"], MERGED);
}

#[test]
fn runs_outlive_their_client_and_the_same_call_makes_another() {
    let release = Latch::new(1);
    let sandbox = Sandbox::new(held_until(&release)).with_rows(3);
    let mut client = sandbox.mcp(&[]);
    let runs = [client.start("start_map", rows()), client.start("start_map", rows())];
    assert_ne!(runs[0], runs[1]);
    client.server.kill();
    release.arrive();

    let mut client = sandbox.mcp(&[]);
    assert_eq!(client.call("status", json!({}))["runs"].as_array().unwrap().len(), 2);
    for run in runs {
        assert_eq!(client.wait(&run)["status"], "succeeded");
        assert_eq!(client.call("results", json!({"run": run}))["rows"][2]["output"], "result-2.");
    }
}

#[test]
fn wait_is_bounded_tells_of_progress_and_can_be_cancelled() {
    let release = Latch::new(1);
    let sandbox = Sandbox::new(held_until(&release)).with_rows(3);
    let mut client = sandbox.mcp(&[]);
    let run = client.start("start_map", rows());
    assert_eq!(client.call("wait", json!({"run": run, "seconds": 0}))["status"], "running");

    let [dropped, kept] = ["dropped", "kept"].map(|token| {
        let call = json!({"name": "wait", "arguments": {"run": run}, "_meta": {"progressToken": token}});
        let id = client.send("tools/call", call);
        let note = client.receive(|message| message["params"]["progressToken"] == token);
        assert_eq!([&note["params"]["progress"], &note["params"]["total"]], [0.0, 3.0]);
        id
    });
    client.notify("notifications/cancelled", json!({"requestId": dropped}));
    client.request("ping", json!({}));
    release.arrive();
    client.receive(|message| message["id"] == kept);
    client.wait(&run);
    assert_eq!(client.others.last().unwrap()["params"]["progress"], 3.0);
    assert!(client.others.iter().all(|message| message["params"]["progressToken"] == "kept"));
}

#[test]
fn cancel_stops_a_run_and_resume_does_the_rest() {
    let sandbox = Sandbox::new(diligent);
    let mut client = sandbox.mcp(&["--allow-unsandboxed-commands"]);
    let task = json!({"id": "a", "command": "touch started; until test -e go; do sleep 0.01; done"});
    let run = client.start("start_group", json!({"tasks": [task]}));
    sandbox.wait_for("started");
    assert_eq!(client.call("cancel", json!({"run": run}))["status"], "cancelled");
    sandbox.write("go", "");
    sandbox.mcp(&[]).refuses("resume", json!({"run": run}), "runs no commands");
    client.call("resume", json!({"run": run}));
    assert_eq!(client.wait(&run)["status"], "succeeded");
}

#[test]
fn a_plan_goes_on_after_its_last_answer_and_is_kept_in_the_store() {
    let planner = Planner::of(2);
    let sandbox = Sandbox::new(move |call| planner.answer(call)).with_repository(&[("src/lib.rs", "")]);
    let mut client = sandbox.mcp(&[]);
    let run = client.start("start_plan", json!({"request": "Add tokens"}));
    assert_eq!(client.wait(&run)["questions"][0]["text"], QUESTION);
    client.refuses("answer", json!({"run": run, "question": "q7"}), "the open ones are q1");
    client.call("answer", json!({"run": run, "question": "q1", "text": "Ed448"}));
    assert_eq!(client.wait(&run)["status"], "succeeded");
    assert!(sandbox.calls().iter().any(|call| call.prompt.contains("Ed448")));
    assert!(joined(&client.pages(&run, "plan")).contains("ST-002"));
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");

    let into_folder = json!({"request": "Add tokens", "output": "out"});
    client.refuses("start_plan", into_folder.clone(), "--allow write");
    sandbox.mcp(&["--allow", "write", "--yes"]).finish("start_plan", into_folder);
    assert!(sandbox.path("out/PLAN.md").exists());
}

#[test]
fn wait_returns_for_a_question_while_other_tasks_work() {
    let release = Latch::new(1);
    let held = held_until(&release);
    let sandbox =
        Sandbox::new(move |call| match call.prompt.contains("item-1.") || call.prompt.contains("Blue") {
            true => held(call),
            false => Answer::tools(&[("ask_user", json!({"question": "Which?", "suggested_answer": "Red"}))]),
        });
    let sandbox = sandbox.with_rows(2);
    let mut client = sandbox.mcp(&[]);
    let run =
        client.start("start_map", json!({"prompt": "{{text}}", "inputs": ["rows.csv"], "role": "general"}));
    let status = client.call("wait", json!({"run": run, "seconds": 600}));
    assert_eq!([&status["status"], &status["questions"][0]["id"]], ["running", "q1"]);
    client.call("answer", json!({"run": run, "question": "q1", "text": "Blue"}));
    release.arrive();
    assert_eq!(client.wait(&run)["status"], "succeeded");
}

#[test]
fn pages_are_bounded_and_leave_nothing_out() {
    let sandbox = Sandbox::new(diligent).with_rows(400);
    let mut client = sandbox.mcp(&[]);
    let run = client.finish("start_map", rows())["run"].clone();
    for (part, key) in [("rows", "output"), ("tasks", "result")] {
        let pages = client.pages(&run, part);
        let entries = pages.iter().flat_map(|page| page[part].as_array().unwrap());
        assert_eq!(Vec::from_iter(entries.map(|entry| entry[key].as_str().unwrap())), results(400));
        assert!(pages.len() > 1);
    }
    client.refuses("results", json!({"run": run, "cursor": "rows:-1"}), "cursor");

    let long = "\"é\"\n語".repeat(9000);
    let answer = long.clone();
    let sandbox = Sandbox::new(move |_| Answer::text(answer.clone()));
    let mut client = sandbox.mcp(&[]);
    let run = client.finish("start_run", json!({"request": "Talk", "tasks": 1}))["run"].clone();
    assert_eq!(joined(&client.pages(&run, "answer")), long);
    assert_eq!(serde_json::from_str::<Value>(&joined(&client.pages(&run, "tasks"))).unwrap()["result"], long);
}

#[test]
fn a_callers_text_stays_text() {
    let sandbox = Sandbox::new(diligent);
    sandbox.write("note", "private");
    sandbox.write("-", "a file");
    sandbox.write("--no-sandbox", "another");
    let mut client = sandbox.mcp(&[]);
    for text in ["@note", "--help", "-", "a\"}, {id = \"x\", command = \"touch made\"}]\n'''\\ \u{7f}\u{1} b"]
    {
        client.finish("start_run", json!({"request": text, "tasks": 1}));
        assert!(sandbox.calls().last().unwrap().prompt.contains(text));
        client.finish("start_group", json!({"tasks": [{"id": "a", "prompt": text}], "title": text}));
        assert!(sandbox.calls().last().unwrap().prompt.contains(text));
    }
    let map = client
        .finish("start_map", json!({"prompt": "@note", "inputs": ["-", "--no-sandbox"], "reduce": "@note"}));
    assert_eq!(map["records"]["total"], 2);
    assert!(!sandbox.path("made").exists() && !sandbox.store_holds("private"));
}

#[test]
fn bad_requests_are_answered_and_the_server_goes_on() {
    let sandbox = Sandbox::new(diligent).with_rows(1);
    let mut client = sandbox.mcp(&[]);
    client.send_line("{not json");
    client.server.wait_until_it_says("not JSON");
    client.send_line(r#"{"foo": "bar"}"#);
    client.receive(|message| message["error"]["code"] == -32600);
    assert!(client.request("tools/call", json!({"name": 7}))["error"].is_object());
    client.refuses("start", json!({}), "start_group");
    client.refuses("start_map", json!({"prompt": "x"}), "missing field `inputs`");
    client.refuses("start_run", json!({"request": "x", "budget": 9}), "unknown field `budget`");
    client.refuses(
        "start_map",
        json!({"prompt": "x", "inputs": ["absent.csv"]}),
        "there is no file absent.csv",
    );
    let tasks = json!([{"id": "a", "prompt": "x"}, {"id": "b", "prompt": "x", "needs": ["c"]}]);
    client.refuses("start_group", json!({"tasks": tasks}), "task `b`: ");
    client.refuses("wait", json!({"run": "nosuchid"}), "there is no run `nosuchid`");
    client.finish("start_map", rows());

    let tools = client.request("tools/list", json!({}))["result"]["tools"].clone();
    let reading = tools.as_array().unwrap().iter().filter(|tool| tool["annotations"]["readOnlyHint"] == true);
    assert_eq!(
        Vec::from_iter(reading.map(|tool| &tool["name"])),
        ["wait", "status", "results", "score", "attach"]
    );
    sandbox.ganger(&["mcp", "-j", "0"]).exits(2).says("--workers");
}

#[test]
fn the_tools_are_those_of_the_snapshot() {
    let sandbox = Sandbox::new(diligent);
    let tools = sandbox.mcp(&[]).request("tools/list", json!({}))["result"]["tools"].clone();
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/schema/mcp-tools.json");
    if std::env::var_os("GANGER_REWRITE").is_some() {
        std::fs::write(file, format!("{tools:#}\n")).unwrap();
    }
    assert!(
        serde_json::from_slice::<Value>(&std::fs::read(file).unwrap()).unwrap() == tools,
        "Tools and their arguments may only be added. If that is what happened, run this with GANGER_REWRITE=1."
    );
}

#[test]
#[ignore = "needs mcp-inspector, from the npm package @modelcontextprotocol/inspector, on PATH"]
fn the_official_client_starts_a_group_waits_and_reads_the_result() {
    let sandbox = Sandbox::new(diligent);
    let ganger = sandbox.command(&[]);
    let variables = ganger.get_envs().filter_map(|(name, value)| Some((name.to_str()?, value?.to_str()?)));
    let server = json!({"command": ganger.get_program().to_str(), "args": ["mcp"], "env": Value::from_iter(variables)});
    sandbox.write("servers.json", json!({"mcpServers": {"ganger": server}}).to_string());
    // Each call has a server of its own.
    let inspect = |arguments: &[&str]| {
        let mut inspector = Command::new("mcp-inspector");
        inspector
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", sandbox.path("../home"));
        inspector.current_dir(sandbox.path(".")).args([
            "--cli",
            "--config",
            "servers.json",
            "--server",
            "ganger",
        ]);
        inspector.args(arguments).finish().exits(0).json()
    };
    let call = |tool: &str, arguments: &[&str]| -> Value {
        let reply =
            inspect(&[&["--method", "tools/call", "--tool-name", tool, "--tool-arg"], arguments].concat());
        serde_json::from_str(reply["content"][0]["text"].as_str().unwrap()).unwrap()
    };
    assert_eq!(inspect(&["--method", "tools/list", "--strict"])["tools"].as_array().unwrap().len(), 16);
    let started = call("start_group", &[&format!("tasks={}", group()), &format!("merge={REDUCE}")]);
    let run = format!("run={}", started["run"]);
    assert_eq!(call("wait", &[&run])["status"], "succeeded");
    assert_eq!(call("results", &[&run])["text"], MERGED);
    assert_eq!(sandbox.calls().len(), 3);
}
