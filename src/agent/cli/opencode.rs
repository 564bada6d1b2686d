//! opencode.

use std::io;

use serde_json::{Map, Value, json};

use super::invocation::inherited;
use super::{CliInvocation, CliSpec, count, first_text, text};
use crate::agent::stream::{ReportedError, Stream, StreamEnd};
use crate::agent::{AgentFormat, TEAM};
use crate::graph::{Money, Usage};

pub(super) const CLI: CliSpec = CliSpec {
    name: "opencode",
    format: AgentFormat::Opencode,
    package: "opencode-ai",
    login: "run `opencode auth login`",
    resume: "--session",
    billing: || "bills the provider of its model, with the key or the login that it has for that".into(),
    provider: None,
    needs_price: false,
    sandbox_needs: None,
    setup_phase: None,
    invoke,
    read,
    collect: |_, _| {},
    status_of_exit: |_| None,
};

const SETTINGS: &str = "OPENCODE_CONFIG_CONTENT";
const AGENT: &str = "ganger";
/// It retries a truncated stream at once and for ever, so it is stopped after this many.
const MAX_TRUNCATED_STREAMS: u32 = 3;

fn invoke(call: &mut CliInvocation<'_>) -> io::Result<()> {
    let turn = call.turn;
    // Without `--auto` a question ends the turn, and without a title it asks a model for one.
    call.add(&["run", "--format", "json", "--auto", "--title", AGENT]);
    call.set("--dir", std::path::absolute(turn.folder)?);
    call.set_if_given("--model", turn.model);
    call.set_if_given("--variant", turn.reasoning_effort);
    call.set_if_given("--session", call.resumed);
    if call.is_read_only() {
        // A repository's config can name plugins and servers, which it would run unasked.
        call.variables.push(("OPENCODE_DISABLE_PROJECT_CONFIG".into(), "1".into()));
    }
    let permissions = permissions(call);
    call.variables.push(("OPENCODE_PERMISSION".into(), permissions.to_string().into()));
    let has_own_agent = call.user_args.iter().any(|argument| argument.split('=').next() == Some("--agent"));
    if has_own_agent && turn.team.is_none() {
        return Ok(());
    }
    let mut settings: Map<String, Value> = match inherited(turn, SETTINGS) {
        Some(given) => serde_json::from_slice(given.as_encoded_bytes())
            .map_err(|cause| io::Error::other(format!("{SETTINGS} is not a plain JSON object: {cause}")))?,
        None => Map::new(),
    };
    if let Some((command, args)) = turn.team {
        let command = Vec::from_iter([command].into_iter().chain(args));
        add_entry(&mut settings, "mcp", TEAM, json!({"type": "local", "command": command}));
    }
    // An agent's own permissions override that variable, so ganger defines an agent instead of using the default one.
    if !has_own_agent {
        add_entry(&mut settings, "agent", AGENT, json!({ "mode": "primary", "permission": permissions }));
        call.set("--agent", AGENT);
    }
    call.variables.push((SETTINGS.into(), Value::from(settings).to_string().into()));
    Ok(())
}

/// Puts `entry` under `name` in one of its tables of settings, beside the user's own.
fn add_entry(settings: &mut Map<String, Value>, table: &str, name: &str, entry: Value) {
    let mut entries = settings.get(table).and_then(Value::as_object).cloned().unwrap_or_default();
    entries.insert(name.into(), entry);
    settings.insert(table.into(), entries.into());
}

/// The last rule that matches decides.
fn permissions(call: &CliInvocation<'_>) -> Value {
    let (grants, shell) = (call.turn.grants, call.may_run_commands());
    let granted = [
        // The tools of MCP servers.
        ("*_*", !call.is_read_only()),
        ("edit", grants.write),
        ("bash", shell),
        // A subagent has permissions of its own.
        ("task", grants.write && shell),
        ("webfetch", grants.web),
        ("websearch", grants.web),
    ];
    let denied = granted.into_iter().filter(|(_, is_granted)| !is_granted);
    let mut rules: Map<_, _> = denied.map(|(tool, _)| (tool.to_owned(), json!("deny"))).collect();
    rules.extend(call.turn.team.map(|_| (format!("{TEAM}_*"), json!("allow"))));
    if !grants.unsandboxed {
        let allowed = call
            .outside_folders()
            .into_iter()
            .map(|folder| (folder.join("*").display().to_string(), "allow"));
        rules.insert(
            "external_directory".into(),
            [("*".to_owned(), "deny")].into_iter().chain(allowed).collect(),
        );
    }
    rules.into()
}

fn read(stream: &mut Stream<'_>, event: &Value) {
    stream.set_session_id(text(&event["sessionID"]));
    let part = &event["part"];
    match text(&event["type"]) {
        "step_start" => {
            stream.state.ending = None;
            stream.end_commentary();
        }
        "text" => stream.append_answer(text(&part["text"])),
        "tool_use" => {
            let (id, state) = (text(&part["callID"]), &part["state"]);
            // A call to a tool that is not offered shows as a completed call to "invalid".
            let is_invalid = part["tool"] == "invalid";
            let name = state["input"]["tool"].as_str().filter(|_| is_invalid).unwrap_or(text(&part["tool"]));
            let is_error = is_invalid || state["status"] == "error" || count(&state["metadata"]["exit"]) != 0;
            stream.start_tool(id, name, state["input"].clone());
            stream.end_tool(id, first_text([&state["error"], &state["output"]]), is_error);
        }
        "step_finish" => read_finish(stream, part),
        "error" => {
            let (error, data) = (&event["error"], &event["error"]["data"]);
            let words =
                [text(&error["name"]), &first_text([&data["message"], error]), text(&data["responseBody"])];
            let message = words.into_iter().filter(|words| !words.is_empty()).collect::<Vec<_>>().join(": ");
            stream.end(StreamEnd::Failed(ReportedError::new(message, &data["statusCode"])));
        }
        _ => {}
    }
}

fn read_finish(stream: &mut Stream<'_>, step: &Value) {
    let tokens = &step["tokens"];
    let (cache_read, cache_write) = (count(&tokens["cache"]["read"]), count(&tokens["cache"]["write"]));
    let reasoning = count(&tokens["reasoning"]);
    let input = count(&tokens["input"]) + cache_read + cache_write;
    let usage =
        Usage { input, cache_read, cache_write, output: count(&tokens["output"]) + reasoning, reasoning };
    // It says 0 for a model whose price it does not know.
    stream.report_usage(usage, step["cost"].as_f64().filter(|dollars| *dollars > 0.0).map(Money::reported));
    let reported = |message: &str| ReportedError::new(message, &Value::Null);
    match text(&step["reason"]) {
        _ if matches!(stream.state.ending, Some(StreamEnd::Failed(_))) => {}
        "stop" => stream.end(StreamEnd::Finished),
        "length" => {
            stream.state.last_error = Some(reported("its answer was cut off at the model's output limit"))
        }
        "content-filter" => {
            stream.state.last_error = Some(reported("its answer was stopped by a content filter"))
        }
        "unknown" => {
            let cut = reported("its model's stream ended before the reply was complete");
            stream.state.failed_calls += 1;
            if stream.state.failed_calls >= MAX_TRUNCATED_STREAMS {
                stream.end(StreamEnd::Stuck(cut))
            } else {
                stream.retry(cut)
            }
        }
        _ => {}
    }
}
