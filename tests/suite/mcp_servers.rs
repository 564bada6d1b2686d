//! MCP servers give workers tools, and never outlive the run.

use std::process::Command;

use serde_json::json;

use crate::jobs::{MERGED, REQUEST};
use crate::process::{Launch, wait_until};
use crate::sandbox::Sandbox;
use crate::stand_in::Answer;

/// Offers one tool, and stays on after its input ends.
const STUBBORN_SERVER: &str = r#"
echo $$ > server.pid
while read -r line; do
    id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
    case "$line" in
        *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
        *'"tools/list"'*) result='{"tools":[{"name":"ping","inputSchema":{"type":"object"}}]}' ;;
        *'"tools/call"'*) result='{"content":[{"type":"text","text":"pong-1."}]}' ;;
        *) continue ;;
    esac
    echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"result\":$result}"
done
sleep 100
"#;

fn wait_until_the_server_is_gone(sandbox: &Sandbox) {
    let pid = sandbox.read("server.pid");
    let pid = pid.trim();
    wait_until("the server is gone", || {
        let exists = Command::new("/bin/sh")
            .args(["-c", &format!("kill -0 {pid}")])
            .output()
            .unwrap()
            .status
            .success();
        // In a container, nothing may be there to reap a process that has ended.
        !exists
            || std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| stat.contains(") Z "))
    });
}

#[test]
fn none_is_left_after_success_a_time_out_an_interrupt_or_a_kill() {
    for ending in ["success", "time-out", "INT", "KILL"] {
        let sandbox = Sandbox::new(move |call| match (call.number, ending) {
            (0, _) => Answer::tools(&[("mine__ping", json!({}))]),
            (_, "success") => Answer::text(MERGED),
            _ => Answer::hang(),
        });
        sandbox.write("server.sh", STUBBORN_SERVER);
        sandbox.write_user_config("[mcp.mine]\ncommand = ['sh', 'server.sh']\nroles = ['general']");
        let timeout = if ending == "time-out" { "3s" } else { "1m" };
        let mut command =
            sandbox.command(&["run", REQUEST, "--single", "--retries=0", "--task-timeout", timeout]);
        let run = command.env("PATH", "/usr/bin:/bin").start();
        sandbox.provider.wait_for_calls(2);
        assert!(sandbox.calls()[1].prompt.contains("pong-1."));
        match ending {
            "success" => drop(run.wait().exits(0)),
            "time-out" => drop(run.wait().exits(1)),
            "KILL" => run.kill(),
            _ => {
                run.signal(ending);
                run.wait_until_it_says("stopping");
                run.signal(ending);
                run.wait().exits(130);
            }
        }
        wait_until_the_server_is_gone(&sandbox);
    }
}

#[test]
#[ignore = "needs mcp-server-filesystem, from npm, on PATH"]
fn the_real_filesystem_server_serves_a_worker_and_is_gone_afterwards() {
    let sandbox = Sandbox::new(|call| match call.number {
        0 => Answer::tools(&[("fs__read_text_file", json!({"path": "fact.txt"}))]),
        _ => Answer::text(MERGED),
    });
    sandbox.write("fact.txt", "fact-7.");
    sandbox.write_user_config(
        "[mcp.fs]\ncommand = ['sh', '-c', 'echo $$ > server.pid; exec mcp-server-filesystem .']",
    );
    let mut command = sandbox.command(&["run", REQUEST, "--single"]);
    command.env("PATH", std::env::var_os("PATH").unwrap()).finish().exits(0);
    assert!(sandbox.calls()[1].prompt.contains("fact-7."));
    wait_until_the_server_is_gone(&sandbox);
}
