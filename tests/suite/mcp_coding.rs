//! Coding agents over MCP: what a caller may start on a branch, and how it steers one task.

use serde_json::json;

use crate::build::{BRANCH, coder};
use crate::sandbox::Sandbox;

const CODING: [&str; 6] = ["--agent", "codex", "--offer", "other", "--allow", "write,shell"];

fn sandbox(subtasks: &serde_json::Value) -> Sandbox {
    let sandbox = Sandbox::new(coder).with_lingering_agents().with_repository(&[]);
    sandbox.write("plan.json", json!({"version": 1, "title": "Demo", "subtasks": subtasks}).to_string());
    sandbox
}

#[test]
fn a_caller_builds_and_steers_each_task() {
    let sandbox = sandbox(&json!([{"id": "a", "title": "Linger"}, {"id": "b", "title": "Linger"}]));
    let mut client = sandbox.mcp(&CODING);
    let run = client.start("start_build", json!({"plan": "plan.json"}));
    ["../a.begun", "../b.begun"].iter().for_each(|name| sandbox.wait_for(name));
    client.call("cancel", json!({"run": run, "task": "b"}));
    client.call("tell", json!({"run": run, "task": "a", "text": "Add a line"}));
    assert_eq!(client.wait(&run)["status"], "partial");
    assert!(
        client.call("attach", json!({"run": run, "task": "b"}))["command"]
            .to_string()
            .contains("resume thread-1")
    );
    client.refuses("reassign", json!({"run": run, "task": "b", "model": "claude"}), "does not offer");
    client.call("reassign", json!({"run": run, "task": "b", "model": "other"}));
    assert_eq!(client.wait(&run)["status"], "succeeded");
    assert_eq!([sandbox.built("a.txt"), sandbox.built("b.txt")], ["begun\ntold", "begun\nfinished by other"]);

    let status = client.finish("spawn", json!({"agent": "other", "prompt": "Do it", "branch": BRANCH}));
    assert!(status["branch"].to_string().contains("git merge ganger/demo"), "{status}");
}

#[test]
fn a_caller_gets_no_more_than_the_server_allows() {
    let sandbox = sandbox(&json!([{"id": "a", "title": "Do it", "agent": "claude"}]));
    sandbox.git(&["branch", "release"]);
    let mut client = sandbox.mcp(&["--agent", "codex"]);
    client.refuses("start_build", json!({"plan": "plan.json"}), "does not allow `write`");
    client.refuses("start_run", json!({"request": "Do it", "branch": "new"}), "does not allow `write`");

    let mut client = sandbox.mcp(&CODING);
    client.refuses("start_build", json!({"plan": "plan.json"}), "does not offer `claude`");
    client.refuses("start_build", json!({"plan": "../plan.json"}), "");
    client.refuses("spawn", json!({"agent": "claude", "prompt": "Do it"}), "does not offer `claude`");
    let spawn = |branch: &str, verify: Option<&str>| json!({"agent": "codex", "prompt": "Do it", "branch": branch, "verify": verify});
    client.refuses("spawn", spawn("release", None), "may be the user's own");
    client.refuses("spawn", spawn("new", Some("true")), "does not allow `web`");
    client.refuses("spawn", spawn("origin/main", None), "may be the user's own");

    sandbox.write_user_config("[build]\nverify = 'false'\nreview_agent = 'codex'");
    let mut client = sandbox.mcp(&["--agent", "codex", "--offer", "claude", "--allow", "write,shell,web"]);
    client.refuses("spawn", spawn("new", Some("true")), "sets the verify");
    client.refuses("start_build", json!({"plan": "plan.json", "reviewer": "claude"}), "sets the reviewer");
    assert!(sandbox.runs().is_empty());
}
