//! Copilot CLI.

use std::path::Path;
use std::{fs, io};

use serde_json::{Value, json};

use super::invocation::inherited;
use super::{CliInvocation, CliSpec, count, first_set, first_text, text, text_of};
use crate::agent::classify::classify;
use crate::agent::stream::{ReportedError, Stream, StreamEnd, sum};
use crate::agent::{AgentFormat, AgentTurn, TEAM, TurnPhase};
use crate::graph::{Failure, FailureKind, Usage};

pub(super) const CLI: CliSpec = CliSpec {
    name: "copilot",
    format: AgentFormat::Copilot,
    package: "@github/copilot",
    login: "run `copilot login` or set COPILOT_GITHUB_TOKEN",
    resume: "--resume",
    billing,
    provider: None,
    needs_price: false,
    sandbox_needs: Some(SANDBOX_NEEDS),
    setup_phase: Some((TurnPhase::Authenticate, name_credential)),
    invoke,
    read,
    collect,
    status_of_exit: |_| None,
};

const SANDBOX_NEEDS: &[&str] = &["bwrap", "slirp4netns", "iptables", "ip6tables", "nsenter"];
/// It reports token usage in this file, not in its events.
const USAGE_FILE: &str = "usage.json";
const PROVIDER_KEYS: &[&str] =
    &["COPILOT_PROVIDER_BEARER_TOKEN", "COPILOT_PROVIDER_API_KEY_COMMAND", "COPILOT_PROVIDER_API_KEY"];
const GITHUB_TOKENS: &[&str] = &["COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"];

fn billing() -> String {
    match first_set(&["COPILOT_PROVIDER_BASE_URL"]) {
        Some(name) => format!("bills the provider at {name}"),
        None => "bills your Copilot subscription".into(),
    }
}

fn name_credential(turn: &AgentTurn<'_>) -> Result<String, Failure> {
    let (names, otherwise) = match inherited(turn, "COPILOT_PROVIDER_BASE_URL") {
        Some(_) => (PROVIDER_KEYS, "a provider of your own, with no key"),
        None => (GITHUB_TOKENS, "no token variable, so its stored login"),
    };
    let name = names.iter().find(|name| inherited(turn, name).is_some());
    Ok(name.map_or_else(|| otherwise.into(), |name| format!("the credential in {name}")))
}

fn invoke(call: &mut CliInvocation<'_>) -> io::Result<()> {
    let (turn, grants) = (call.turn, call.turn.grants);
    call.add(&["--output-format", "json", "--no-ask-user", "--no-auto-update"]);
    // Emptied, so that an earlier turn's figures are never read again.
    let file = call.write(USAGE_FILE, "")?;
    call.set("--usage-output-file", file);
    // A denial outranks whatever else allows. Commands that redirect their output need every tool allowed.
    call.add(&[if call.may_run_commands() { "--allow-all-tools" } else { "--deny-tool=shell" }]);
    call.add(&[if grants.write { "--allow-tool=write" } else { "--deny-tool=write" }]);
    call.add(&[if grants.web { "--allow-all-urls" } else { "--deny-tool=url" }]);
    if grants.unsandboxed {
        call.add(&["--allow-all-paths"]);
    }
    if call.needs_sandbox(SANDBOX_NEEDS) {
        call.add(&["--sandbox"]);
    }
    if call.is_read_only() {
        // With this on, it trusts the folder and runs its hooks.
        call.variables.push(("COPILOT_ALLOW_ALL".into(), "false".into()));
    }
    if let Some((command, args)) = turn.team {
        let servers = json!({"mcpServers": {TEAM: {"type": "local", "command": command, "args": args, "tools": ["*"]}}});
        call.set("--additional-mcp-config", servers.to_string());
        call.set("--allow-tool", TEAM);
    }
    call.set_if_given("--model", turn.model);
    call.set_if_given("--reasoning-effort", turn.reasoning_effort);
    for folder in call.outside_folders() {
        call.set("--add-dir", folder);
    }
    if let Some(id) = call.resumed {
        call.set("--resume", id);
    } else {
        // It reports its own id only in its last event, too late to resume after a crash.
        call.chosen_id = random_uuid();
        call.set("--session-id", call.chosen_id.clone());
    }
    Ok(())
}

fn random_uuid() -> String {
    let hex = |digits| (0..digits).map(|_| fastrand::digit(16)).collect::<String>();
    format!("{}-{}-4{}-8{}-{}", hex(8), hex(4), hex(3), hex(3), hex(12))
}

fn read(stream: &mut Stream<'_>, event: &Value) {
    let data = &event["data"];
    let id = text(&data["toolCallId"]);
    match text(&event["type"]) {
        "model.call_start" => stream.set_model(&data["model"]),
        "model.call_finished" if data["outcome"] == "success" => stream.enter(TurnPhase::Execute),
        "assistant.message_start" | "assistant.tool_call_delta" | "assistant.reasoning_delta" => {
            stream.enter(TurnPhase::Execute);
        }
        "assistant.message" if data["parentToolCallId"].is_null() => {
            stream.set_answer(text(&data["content"]))
        }
        "tool.execution_start" => stream.start_tool(id, text(&data["toolName"]), data["arguments"].clone()),
        "tool.execution_complete" => {
            let is_error = data["success"] == false || count(&data["shellExecution"]["exitCode"]) != 0;
            stream.end_tool(id, first_text([&data["error"], &data["result"]]), is_error);
        }
        "model.call_failure" => {
            let reported = read_error(stream, &data["errorMessage"], &data["statusCode"]);
            stream.retry(reported);
        }
        "session.error" => {
            stream.state.last_error = Some(read_error(stream, &data["message"], &data["statusCode"]))
        }
        "result" => {
            stream.set_session_id(text(&event["sessionId"]));
            if event["exitCode"] == 0 && stream.state.last_error.is_none() {
                stream.end(StreamEnd::Finished);
            } else {
                stream.fail();
            }
        }
        _ => {}
    }
}

/// Any error other than an authentication error shows that authentication succeeded.
fn read_error(stream: &mut Stream<'_>, message: &Value, status: &Value) -> ReportedError {
    let reported = ReportedError::new(text_of(message), status);
    if classify(&reported.message, reported.status).kind != FailureKind::Auth {
        stream.enter(TurnPhase::Execute);
    }
    reported
}

fn collect(stream: &mut Stream<'_>, task_scratch: &Path) {
    let report: Value = serde_json::from_slice(&fs::read(task_scratch.join(USAGE_FILE)).unwrap_or_default())
        .unwrap_or_default();
    let models = report["modelMetrics"].as_object().into_iter().flat_map(|models| models.values());
    let each = models.map(|metrics| &metrics["usage"]).map(|usage| Usage {
        input: count(&usage["inputTokens"]),
        cache_read: count(&usage["cacheReadTokens"]),
        cache_write: count(&usage["cacheWriteTokens"]),
        output: count(&usage["outputTokens"]),
        reasoning: count(&usage["reasoningTokens"]),
    });
    let total = each.fold(Usage::default(), sum);
    if stream.state.model.is_none() {
        stream.set_model(&report["currentModel"]);
    }
    stream.report_usage(stream.new_usage(total), None);
}
