//! Agents that speak the Agent Client Protocol, played by a shell script.

use std::process::Command;

use serde_json::{Value, json};

use crate::process::{Launch, wait_until};
use crate::sandbox::Sandbox;
use crate::stand_in::Answer;

/// Writes down all that it hears. A test supplies `prompt`, and may replace `load`.
const AGENT: &str = r#"
hear() { read -r line && printf '%s\n' "$line" >> heard; }
send() { printf '{"jsonrpc":"2.0",%s}\n' "$1"; }
reply() { send '"id":'"$id"',"result":'"$1"; }
fail() { send '"id":'"$id"',"error":{"code":'"$1"',"message":"'"$2"'"}'; }
update() { send '"method":"session/update","params":{"sessionId":"s1","update":{'"$1"'}}'; }
say() { update '"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"'"$1"'"}'; }
finish() { reply '{"stopReason":"end_turn","usage":{"inputTokens":70,"outputTokens":7,"totalTokens":77}}'; }
load() { say 'Replayed.'; reply null; }
. ./part.sh
while hear; do
    id=${line#*'"id":'}; id=${id%%,*}
    case $line in
        *'"initialize"'*) reply '{"protocolVersion":1,"agentCapabilities":{"loadSession":true}}' ;;
        *session/new*) reply '{"sessionId":"s1","configOptions":[{"id":"m","category":"model","currentValue":"small"}]}' ;;
        *session/load*) load ;;
        *session/set_config_option*) reply '{}' ;;
        *session/prompt*) prompt ;;
    esac
done
"#;

/// Its request names only the call, whose kind came earlier.
const EDITOR: &str = r#"prompt() {
    say 'Let me see.'
    update '"sessionUpdate":"tool_call","toolCallId":"t","title":"Write","kind":"edit","rawInput":{"path":"made"}'
    options='{"optionId":"ever","kind":"allow_always"},{"optionId":"yes","kind":"allow_once"},{"optionId":"no","kind":"reject_once"}'
    send '"id":"p","method":"session/request_permission","params":{"toolCall":{"toolCallId":"t"},"options":['"$options"']}'
    hear
    case $line in *'"yes"'*)
        : > made
        update '"sessionUpdate":"tool_call_update","toolCallId":"t","status":"completed"'
    esac
    say 'All '; say 'done.'; finish
}"#;

/// Its first turn never ends.
const SLOW_STARTER: &str = r#"prompt() {
    if test -e began; then say 'Fresh.'; finish; return; fi
    : > began
    update '"sessionUpdate":"tool_call","toolCallId":"t","kind":"think","status":"in_progress"'
}"#;

fn agent(part: &str) -> Sandbox {
    let sandbox = Sandbox::new(|_| Answer::error(500, "no model is needed"));
    sandbox.write("agent.sh", AGENT);
    sandbox.write("part.sh", part);
    sandbox.write_user_config("[agents.mine]\ncommand = ['/bin/sh', 'agent.sh']\nformat = 'acp'");
    sandbox
}

fn spawn(sandbox: &Sandbox, options: &[&str]) -> Command {
    sandbox.bare(&[&["spawn", "mine", "-p", "Do it."], options].concat())
}

fn heard(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.read("heard").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn methods(sandbox: &Sandbox) -> Vec<String> {
    heard(sandbox).iter().filter_map(|message| Some(message["method"].as_str()?.to_owned())).collect()
}

fn tool_status(sandbox: &Sandbox, name: &str) -> Option<String> {
    let query = "SELECT status FROM agent_events WHERE tool_name = ?";
    sandbox.database().query_one(query, [name], |row| row.get(0)).ok()
}

fn kill_during_first_turn(sandbox: &Sandbox) {
    let ganger = spawn(sandbox, &[]).start();
    sandbox.wait_for("began");
    wait_until("its tool call is on record", || tool_status(sandbox, "think").is_some());
    ganger.kill();
}

#[test]
fn an_edit_is_refused_by_default() {
    let sandbox = agent(EDITOR);
    spawn(&sandbox, &[]).finish().exits(0);
    assert_eq!(heard(&sandbox)[3]["result"]["outcome"], json!({ "outcome": "selected", "optionId": "no" }));
    assert_eq!(tool_status(&sandbox, "edit").unwrap(), "failed");
}

#[test]
fn a_granted_edit_is_traced_and_the_answer_is_what_follows_it() {
    let sandbox = agent(EDITOR);
    assert_eq!(spawn(&sandbox, &["--allow", "write"]).finish().exits(0).stdout.trim(), "All done.");
    assert!(sandbox.path("made").exists());
    assert_eq!(tool_status(&sandbox, "edit").unwrap(), "completed");
    let query = "SELECT cost_tokens FROM agent_events WHERE event_type = 'delegation'";
    assert_eq!(sandbox.database().query_one(query, [], |row| row.get(0)), Ok(77));
}

#[test]
fn stray_lines_are_passed_over_and_an_unknown_request_is_answered() {
    let sandbox = agent(
        r#"echo 'Starting up'; echo '[1]'; echo '{"id":1}'
        prompt() { send '"id":'$id',"method":"fs/read_text_file"'; hear; send '"method":"_ping"'; say Fine.; finish; }"#,
    );
    spawn(&sandbox, &[]).finish().exits(0).prints("Fine.");
    assert_eq!(heard(&sandbox).last().unwrap()["error"]["code"], -32601);
}

#[test]
fn the_model_is_set_before_the_prompt() {
    let sandbox = agent("prompt() { say Fine.; finish; }");
    spawn(&sandbox, &["-m", "large"]).finish().exits(0);
    assert_eq!(heard(&sandbox)[2]["params"], json!({ "sessionId": "s1", "configId": "m", "value": "large" }));
}

#[test]
fn a_missing_login_pauses_the_run_and_is_not_retried() {
    let sandbox = agent("prompt() { fail -32000 'Who are you?'; }");
    spawn(&sandbox, &[]).finish().says("Who are you?");
    assert_eq!(sandbox.status()["status"], "paused");
    assert_eq!(methods(&sandbox), ["initialize", "session/new", "session/prompt"]);
}

#[test]
fn a_refusal_is_a_failure_whatever_was_said() {
    let sandbox = agent(r#"prompt() { say No.; reply '{"stopReason":"refusal"}'; }"#);
    spawn(&sandbox, &[]).finish().exits(1).says("refused");
}

#[test]
fn an_agent_that_dies_is_reported_with_its_last_words() {
    let sandbox = agent("prompt() { echo 'out of cheese' >&2; exit 3; }");
    spawn(&sandbox, &["--retries", "0"]).finish().exits(1).says("out of cheese");
}

#[test]
fn ctrl_c_cancels_the_turn() {
    let sandbox = agent(SLOW_STARTER);
    let ganger = spawn(&sandbox, &[]).start();
    sandbox.wait_for("began");
    ganger.signal("INT");
    ganger.wait().exits(130);
    assert_eq!(methods(&sandbox).last().unwrap(), "session/cancel");
}

#[test]
fn after_a_crash_the_session_is_loaded_and_its_history_is_no_part_of_the_answer() {
    let sandbox = agent(SLOW_STARTER);
    kill_during_first_turn(&sandbox);
    assert_eq!(sandbox.bare(&["resume", "last"]).finish().exits(0).stdout.trim(), "Fresh.");
    assert_eq!(methods(&sandbox)[3..], ["initialize", "session/load", "session/prompt"]);
}

#[test]
fn a_session_that_cannot_be_loaded_is_begun_again() {
    let sandbox = agent(&format!("{SLOW_STARTER}\nload() {{ fail -32002 'No such session'; }}"));
    kill_during_first_turn(&sandbox);
    sandbox.bare(&["resume", "last"]).finish().exits(0).prints("Fresh.");
    assert_eq!(methods(&sandbox)[3..], ["initialize", "session/load", "session/new", "session/prompt"]);
    assert!(heard(&sandbox).last().unwrap().to_string().contains("Do it."));
}
