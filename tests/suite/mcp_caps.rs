//! What the options of `ganger mcp` keep a caller from doing, each beside what they let through.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::jobs::{diligent, held_until};
use crate::latch::Latch;
use crate::mcp::rows;
use crate::mcp_client::Client;
use crate::sandbox::Sandbox;

fn rows_with(key: &str, value: Value) -> Value {
    let mut call = rows();
    call[key] = value;
    call
}

#[test]
fn commands_need_their_own_option() {
    let sandbox = Sandbox::new(diligent);
    let group = json!({"tasks": [{"id": "a", "command": "touch made"}]});
    sandbox.mcp(&["--allow", "write,shell"]).refuses(
        "start_group",
        group.clone(),
        "--allow-unsandboxed-commands",
    );
    assert!(!sandbox.path("made").exists());
    sandbox.mcp(&["--allow-unsandboxed-commands"]).finish("start_group", group);
    assert!(sandbox.path("made").exists());
}

#[test]
fn grants_and_output_files_need_allow() {
    let sandbox = Sandbox::new(diligent).with_rows(1);
    let could_write = || sandbox.calls().last().unwrap().tools.iter().any(|tool| tool.contains("write"));
    let mut client = sandbox.mcp(&[]);
    client.refuses("start_map", rows_with("allow", json!(["write"])), "--allow write");
    client.refuses("start_map", rows_with("output", json!("out.csv")), "--allow write");

    let mut client = sandbox.mcp(&["--allow", "write"]);
    client.refuses("start_map", rows_with("allow", json!(["web"])), "--allow web");
    client.refuses("start_map", rows_with("output", json!("../out.csv")), "out of bounds");
    client.finish("start_map", rows_with("output", json!("out.csv")));
    assert!(sandbox.read("out.csv").contains("result-0.") && !could_write());
    client.finish("start_map", rows_with("allow", json!(["write"])));
    assert!(could_write());
}

#[test]
fn the_model_and_the_number_of_workers_are_the_servers() {
    let both = Latch::new(2);
    let sandbox = Sandbox::new(move |call| {
        both.meet();
        diligent(call)
    });
    let sandbox = sandbox.with_rows(8).with_agent("codex", "answer done");
    let mut client = sandbox.mcp(&["-j", "2", "--offer", "openai:other,codex"]);
    client.refuses("start_map", rows_with("workers", json!(3)), "1 to 2 workers");
    client.refuses("start_map", rows_with("model", json!("openai:dear")), "does not offer");
    let on = |model: &str| json!({"tasks": [{"id": "a", "prompt": "Go", "model": model}]});
    client.refuses("start_group", on("claude"), "does not offer");

    client.finish("start_map", rows_with("model", json!("openai:other")));
    assert!(sandbox.calls().iter().all(|call| call.model == "other"));
    assert_eq!(sandbox.provider.peak_in_flight(), 2);
    client.finish("start_group", on("codex"));
    assert_eq!(sandbox.tasks()[0]["agent"], "codex");
}

#[test]
fn only_paths_under_its_folder_are_read() {
    let sandbox = Sandbox::new(diligent);
    sandbox.write("../outside/key.md", "private");
    sandbox.write("docs/a.md", "item-0.");
    for (target, link) in [("../outside", "door"), ("../../outside/key.md", "docs/b.md"), ("docs", "inner")] {
        symlink(target, sandbox.path(link)).unwrap();
    }
    let map = |path: &str| json!({"prompt": "{{text}}", "inputs": [path]});
    let each = |path: &str| json!({"tasks": [{"id": "a", "prompt": "{{item}}", "for_each": path}]});
    let mut client = sandbox.mcp(&[]);
    let absolute = sandbox.path("../outside/key.md").canonicalize().unwrap();
    let outside = [
        "../outside/key.md",
        "../absent",
        "../*/*.md",
        "*/../../outside/*",
        "door",
        "door/*.md",
        "docs/b.md",
    ];
    for path in outside.into_iter().chain(absolute.to_str()) {
        client.refuses("start_map", map(path), "out of bounds");
        client.refuses("start_group", each(path), "out of bounds");
        client.refuses("start_run", json!({"request": "Read", "paths": [path]}), "out of bounds");
    }
    for path in ["docs", "**/*.md", "*/*.md", "inner/a.md", "../work/docs/a.md"] {
        assert_eq!(client.finish("start_map", map(path))["records"]["total"], 1, "{path}");
        client.finish("start_group", each(path));
    }
    let chain = json!([{"id": "a", "prompt": "item-4."}, {"id": "b", "needs": ["a"], "for_each": "results.a", "prompt": "See {{item}}"}]);
    client.finish("start_group", json!({"tasks": chain}));
    assert!(sandbox.calls().last().unwrap().prompt.contains("See result-4."));
    assert!(!sandbox.store_holds("private"));
}

#[test]
fn a_server_below_the_top_makes_no_plan_and_sees_only_its_own_folders_runs() {
    let sandbox = Sandbox::new(diligent).with_rows(1).with_repository(&[("src/lib.rs", "")]);
    let mut top = sandbox.mcp(&[]);
    let served = top.finish("start_map", rows())["run"].clone();
    let mut command = sandbox.among_agents(&["mcp"]);
    command.current_dir(sandbox.path("src"));
    let mut below = Client::of(command);
    below.refuses("start_plan", json!({"request": "Add tokens"}), "all of the repository");
    assert_eq!(below.call("status", json!({}))["runs"], json!([]));

    let typed = sandbox.map(&["--json"]).exits(0).json()["run"].clone();
    for tool in ["status", "wait", "results", "cancel", "resume"] {
        below.refuses(tool, json!({"run": served}), "there is no run");
        top.refuses(tool, json!({"run": typed}), "there is no run");
        top.call(tool, json!({"run": served}));
    }
}

#[test]
fn one_budget_holds_for_runs_at_once_that_outlive_the_server() {
    let release = Latch::new(1);
    let sandbox = Sandbox::new(held_until(&release)).with_rows(100);
    let options = ["--budget", "0.9", "--price", "1000,1000", "--max-tokens", "100", "--fresh"];
    let mut client = sandbox.mcp(&options);
    let runs = [(); 3].map(|()| client.start("start_map", rows()));
    client.hang_up();
    release.arrive();

    let mut client = sandbox.mcp(&options);
    let ends = runs.map(|run| client.wait(&run));
    let spent: f64 = ends.iter().map(|end| end["usage"]["cost_usd"].as_f64().unwrap()).sum();
    assert!(spent > 0.0 && spent <= 0.9, "{spent}");
    // Another may have only a row or two left to do.
    let paused = ends.iter().min_by_key(|end| end["usage"]["calls"].as_u64().unwrap()).unwrap();
    assert!(paused["paused"]["message"].as_str().unwrap().contains("MCP server"));

    // Another start of the server has what is left of the day's budget, and another day has all of it.
    for is_next_day in [false, true] {
        if is_next_day {
            sandbox.database().execute("UPDATE allowances SET day = date(day, '-1 day')", []).unwrap();
        }
        let (mut client, calls) = (sandbox.mcp(&options), sandbox.calls().len());
        client.call("resume", json!({"run": paused["run"]}));
        client.wait(&paused["run"]);
        assert_eq!(sandbox.calls().len() > calls + 3, is_next_day);
    }
}

#[test]
fn only_the_user_can_give_more_budget() {
    let sandbox = Sandbox::new(diligent).with_rows(200);
    let mut client = sandbox.mcp(&["--token-budget", "1000", "--max-tokens", "100", "-j", "1", "--fresh"]);
    let first = client.start("start_map", rows());
    assert_eq!(client.wait(&first)["status"], "paused");
    let calls = sandbox.calls().len();
    assert!(calls > 0);

    client.call("resume", json!({"run": first}));
    client.wait(&first);
    sandbox.ganger(&["resume", "last"]).exits(4);
    sandbox.ganger(&["rm", "last"]).exits(0);
    let second = client.start("start_map", rows());
    assert_eq!(client.wait(&second)["status"], "paused");
    assert_eq!(sandbox.calls().len(), calls);
    sandbox.ganger(&["resume", "last", "--token-budget", "1000000"]).exits(0);
}

#[test]
fn the_budget_covers_gangers_beneath_its_runs() {
    let sandbox = Sandbox::new(diligent).with_rows(200);
    let mut client = sandbox.mcp(&["--token-budget", "1000", "--allow-unsandboxed-commands"]);
    let inner = "ganger map '{{text}}' rows.csv --max-tokens 100 --token-budget 1000000 2> said; true";
    let usage = &client.finish("start_group", json!({"tasks": [{"id": "a", "command": inner}]}))["usage"];
    assert!(sandbox.read("said").contains("MCP server"));
    let tokens = usage["input_tokens"].as_u64().unwrap() + usage["output_tokens"].as_u64().unwrap();
    assert!(tokens > 0 && tokens <= 1000, "{tokens}");
    assert_eq!(client.call("status", json!({}))["spent"]["tokens"], tokens);
}

#[test]
fn a_server_beneath_a_ganger_is_held_to_that_ones_limits() {
    let sandbox = Sandbox::new(diligent).with_rows(200).with_job(r#"task = [{id = "a", command = "true"}]"#);
    let beneath = |options: &[&str]| {
        let above = sandbox.job(&[options, &["--json"]].concat()).exits(0).json();
        let mut command = sandbox.command(&["mcp", "--token-budget", "1000000", "--max-tokens", "100"]);
        command.env("GANGER_PARENT_SESSION", above["run"].as_str().unwrap());
        Client::of(command)
    };
    beneath(&["--max-depth", "1"]).refuses("start_map", rows(), "--max-depth");
    let mut client = beneath(&["--token-budget", "1000"]);
    let run = client.start("start_map", rows());
    assert!(client.wait(&run)["paused"]["message"].as_str().unwrap().contains("--token-budget of 1,000 "));
    sandbox.mcp(&["--max-depth", "1"]).finish("start_map", rows());
}
