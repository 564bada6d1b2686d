//! Claude Code.

use std::io;

use serde_json::{Value, json};

use super::{CliInvocation, CliSpec, count, first_set, first_text, list, text, text_of};
use crate::agent::stream::{ReportedError, Stream, StreamEnd, sum};
use crate::agent::{AgentFormat, TEAM};
use crate::graph::{Money, Usage};

pub(super) const CLI: CliSpec = CliSpec {
    name: "claude",
    format: AgentFormat::Claude,
    package: "@anthropic-ai/claude-code",
    login: "run `claude auth login` or set ANTHROPIC_API_KEY",
    resume: "--resume",
    billing,
    provider: Some("anthropic"),
    needs_price: false,
    sandbox_needs: Some(SANDBOX_NEEDS),
    setup_phase: None,
    invoke,
    read,
    collect: |_, _| {},
    status_of_exit: |_| None,
};

const SANDBOX_NEEDS: &[&str] = &["bwrap", "socat"];
/// A schema goes in an argument, and Linux allows one 128 KiB.
const SCHEMA_BYTES: usize = 100_000;
/// A single 401 may only mean that its token needs refreshing.
const MAX_AUTH_FAILURES: u32 = 2;

fn billing() -> String {
    let others = [
        "CLAUDE_CODE_USE_BEDROCK",
        "CLAUDE_CODE_USE_VERTEX",
        "CLAUDE_CODE_USE_FOUNDRY",
        "ANTHROPIC_AUTH_TOKEN",
    ];
    match first_set(&others) {
        Some(name) => format!("bills by the token, through {name}"),
        None => "has no API key set, so its login pays: your subscription, if you signed in with one".into(),
    }
}

fn invoke(call: &mut CliInvocation<'_>) -> io::Result<()> {
    let (turn, grants) = (call.turn, call.turn.grants);
    call.add(&["--print", "--output-format", "stream-json", "--verbose"]);
    // Its mode for bypassing permissions does not work as root.
    call.add(&["--permission-mode", if grants.write { "acceptEdits" } else { "dontAsk" }]);
    let approved = [call.may_run_commands().then_some("Bash"), grants.web.then_some("WebFetch,WebSearch")];
    let files = [Some("Read,Glob,Grep"), grants.write.then_some("Edit,Write,NotebookEdit")];
    let joined = |tools: &[Option<&str>]| tools.iter().flatten().copied().collect::<Vec<_>>().join(",");
    // Restricting the tools on offer cannot be overridden by the user's settings.
    call.set("--tools", joined(&[files, approved].concat()));
    let team = turn.team.map(|_| format!("mcp__{TEAM}"));
    let allowed = joined(&[&approved[..], &[team.as_deref()]].concat());
    call.set_if_given("--allowedTools", Some(allowed.as_str()).filter(|tools| !tools.is_empty()));
    if let Some((command, args)) = turn.team {
        let servers = json!({"mcpServers": {TEAM: {"command": command, "args": args}}});
        let file = call.write("mcp.json", &servers.to_string())?;
        call.set("--mcp-config", file);
    }
    if call.is_read_only() {
        // The repository's settings can name hooks and helpers, which it would run unasked.
        call.add(&["--strict-mcp-config", "--setting-sources=user"]);
    }
    if call.needs_sandbox(SANDBOX_NEEDS) {
        let hosts: &[&str] = if grants.web { &["*"] } else { &[] };
        let unwritable =
            Vec::from_iter((!grants.write).then(|| std::path::absolute(turn.folder)).transpose()?);
        let sandbox = json!({
            "enabled": true, "failIfUnavailable": true, "allowUnsandboxedCommands": false,
            "network": {"allowedDomains": hosts, "allowLocalBinding": true},
            "filesystem": {"denyWrite": unwritable},
        });
        let file = call.write("settings.json", &json!({"sandbox": sandbox}).to_string())?;
        call.set("--settings", file);
    }
    call.set_if_given("--model", turn.model);
    call.set_if_given("--effort", turn.reasoning_effort);
    call.set_if_given("--resume", call.resumed);
    for folder in call.outside_folders() {
        call.set("--add-dir", folder);
    }
    if let Some(mut schema) = turn.schema.filter(|schema| schema["type"] == "object").cloned() {
        // Its validator refuses drafts that it does not know by name.
        _ = schema.as_object_mut().map(|keywords| keywords.shift_remove("$schema"));
        call.set_if_given(
            "--json-schema",
            Some(schema.to_string().as_str()).filter(|text| text.len() <= SCHEMA_BYTES),
        );
    }
    Ok(())
}

fn read(stream: &mut Stream<'_>, event: &Value) {
    match (text(&event["type"]), text(&event["subtype"])) {
        ("system", "init") => {
            stream.set_session_id(text(&event["session_id"]));
            stream.set_model(&event["model"]);
        }
        ("system", "api_retry") => read_retry(stream, event),
        ("assistant", _) if event["error"].is_string() => {
            let message = first_text([&event["message"]["content"], &event["error"]]);
            stream.state.last_error = Some(ReportedError::new(message, &event["api_error_status"]));
        }
        ("assistant", _) => read_message(stream, &event["message"]),
        ("user", _) => {
            for block in
                list(&event["message"]["content"]).iter().filter(|block| block["type"] == "tool_result")
            {
                stream.end_tool(
                    text(&block["tool_use_id"]),
                    text_of(&block["content"]),
                    block["is_error"] == true,
                );
            }
        }
        ("result", _) => read_result(stream, event),
        _ => {}
    }
}

fn read_retry(stream: &mut Stream<'_>, event: &Value) {
    let message = match &event["error_status"] {
        Value::Null => format!("a connection error ({})", text(&event["error"])),
        status => format!("its model's server answered {status} ({})", text(&event["error"])),
    };
    let reported = ReportedError::new(message, &event["error_status"]);
    stream.state.failed_calls = if reported.status == Some(401) { stream.state.failed_calls + 1 } else { 0 };
    if stream.state.failed_calls >= MAX_AUTH_FAILURES {
        stream.end(StreamEnd::Stuck(reported));
    } else {
        stream.retry(reported);
    }
}

fn read_message(stream: &mut Stream<'_>, message: &Value) {
    stream.set_model(&message["model"]);
    let state = &mut stream.state;
    (state.last_error, state.failed_calls) = (None, 0);
    // Each block of a message is an event, and repeats the message's usage.
    if state.last_message != text(&message["id"]) {
        state.last_message = text(&message["id"]).into();
        state.pending_usage = sum(state.pending_usage, usage(&message["usage"]));
    }
    for block in list(&message["content"]) {
        match text(&block["type"]) {
            "tool_use" => stream.start_tool(text(&block["id"]), text(&block["name"]), block["input"].clone()),
            "text" => stream.append_answer(text(&block["text"])),
            _ => {}
        }
    }
}

fn read_result(stream: &mut Stream<'_>, event: &Value) {
    // The cost and each model's tokens are the whole conversation's. `usage` is this run's, less any subagents.
    let total = event["total_cost_usd"].as_f64().filter(|dollars| *dollars >= 0.0).map(Money::reported);
    stream.state.pending_usage = Usage::default();
    let of_models = event["modelUsage"].as_object().into_iter().flat_map(|models| models.values());
    let of_models = of_models.map(model_usage).reduce(sum).map(|total| stream.new_usage(total));
    stream.report_usage(
        of_models.unwrap_or_else(|| usage(&event["usage"])),
        total.map(|total| stream.new_cost(total)),
    );
    if event["is_error"] == true || text(&event["subtype"]).starts_with("error") {
        let message = first_text([&event["result"], &event["errors"], &event["subtype"]]);
        return stream.end(StreamEnd::Failed(ReportedError::new(message, &event["api_error_status"])));
    }
    match &event["structured_output"] {
        Value::Null
            if stream.state.last_error.as_ref().is_some_and(|last| event["result"] == last.message) =>
        {
            return stream.fail();
        }
        Value::Null => stream.set_answer(text(&event["result"])),
        value => stream.set_answer(&value.to_string()),
    }
    stream.end(StreamEnd::Finished);
}

fn usage(usage: &Value) -> Usage {
    let cache_read = count(&usage["cache_read_input_tokens"]);
    let cache_write = count(&usage["cache_creation_input_tokens"]);
    Usage {
        input: count(&usage["input_tokens"]) + cache_read + cache_write,
        cache_read,
        cache_write,
        output: count(&usage["output_tokens"]),
        reasoning: count(&usage["output_tokens_details"]["thinking_tokens"]),
    }
}

fn model_usage(counts: &Value) -> Usage {
    let [uncached, cache_read, cache_write, output, reasoning] =
        ["inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens", "outputTokens", "thinkingTokens"]
            .map(|name| count(&counts[name]));
    Usage { input: uncached + cache_read + cache_write, cache_read, cache_write, output, reasoning }
}
