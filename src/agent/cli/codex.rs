//! Codex.

use std::path::PathBuf;
use std::{fs, io};

use serde_json::{Value, json};

use super::{CliInvocation, CliSpec, count, first_set, first_text, text, text_of};
use crate::agent::stream::{ReportedError, Stream, StreamEnd};
use crate::agent::{AgentFormat, AgentTurn, TEAM, TurnPhase};
use crate::graph::{Failure, FailureKind, Usage};
use crate::model::provider::as_strict;
use crate::tool::Grants;

pub(super) const CLI: CliSpec = CliSpec {
    name: "codex",
    format: AgentFormat::Codex,
    package: "@openai/codex",
    login: "run `codex login`",
    resume: "resume",
    billing,
    provider: Some("openai"),
    needs_price: true,
    sandbox_needs: None,
    setup_phase: Some((TurnPhase::SetUpSandbox, check_sandbox)),
    invoke,
    read,
    collect: |_, _| {},
    status_of_exit: |_| None,
};

fn billing() -> String {
    let home = std::env::var_os("CODEX_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".codex")));
    let read = |name: &str| {
        home.as_ref().and_then(|home| fs::read_to_string(home.join(name)).ok()).unwrap_or_default()
    };
    let config: toml::Table = read("config.toml").parse().unwrap_or_default();
    let provider =
        config.get("model_provider").and_then(toml::Value::as_str).filter(|name| *name != "openai");
    let login: Value = serde_json::from_str(&read("auth.json")).unwrap_or_default();
    match (provider, first_set(&["CODEX_API_KEY"])) {
        (Some(provider), _) => format!("bills the provider `{provider}` of its own config"),
        (_, Some(key)) => format!("bills {key} by the token, even if you have a subscription"),
        _ if login["tokens"].is_object() && login["auth_mode"] != "apikey" => {
            "bills your ChatGPT subscription".into()
        }
        _ if login["OPENAI_API_KEY"].is_string() => "bills the API key of its login by the token".into(),
        _ => "has no API key set, so its login pays; `codex login status` says of what kind that is".into(),
    }
}

fn sandbox(grants: Grants) -> &'static str {
    match grants {
        Grants { unsandboxed: true, .. } => "danger-full-access",
        Grants { write: true, .. } => "workspace-write",
        _ => "read-only",
    }
}

fn check_sandbox(turn: &AgentTurn<'_>) -> Result<String, Failure> {
    let (sandbox, folder) = (sandbox(turn.grants), turn.folder.display());
    let checked = fs::read_dir(turn.folder).map(drop);
    #[cfg(unix)]
    let checked = checked.and_then(|()| match turn.grants.write {
        true => Ok(rustix::fs::access(turn.folder, rustix::fs::Access::WRITE_OK)?),
        false => Ok(()),
    });
    checked.map(|()| format!("{sandbox} in {folder}")).map_err(|cause| {
        Failure::new(FailureKind::Provider, format!("cannot set up a {sandbox} sandbox in {folder}: {cause}"))
    })
}

fn invoke(call: &mut CliInvocation<'_>) -> io::Result<()> {
    let (turn, grants) = (call.turn, call.turn.grants);
    call.add(&["exec", "--json", "--skip-git-repo-check", "--sandbox", sandbox(grants)]);
    call.add(&["-c", r#"approval_policy="never""#]);
    call.add(&["-c", if grants.web { r#"web_search="live""# } else { r#"web_search="disabled""# }]);
    if let Some((command, args)) = turn.team {
        // By default a model sees them only once it searches for them, which it has no reason to do.
        let use_of_tools = r#"default_tools_approval_mode="approve",omit_tools_from=["deferred"]"#;
        call.add(&[
            "-c",
            &format!("mcp_servers.{TEAM}={{command={},args={},{use_of_tools}}}", json!(command), json!(args)),
        ]);
    }
    call.set_if_given("--model", turn.model);
    if let Some(effort) = turn.reasoning_effort {
        call.add(&["-c", &format!("model_reasoning_effort={}", json!(effort))]);
    }
    if grants.write {
        call.add(&["-c", &format!("sandbox_workspace_write.network_access={}", grants.web)]);
        // It can already read everywhere, so this is needed only for writing.
        for folder in call.outside_paths().filter(|path| path.is_dir()).collect::<Vec<_>>() {
            call.set("--add-dir", folder);
        }
    } else if !grants.unsandboxed {
        // A command that the user's rules allow would run outside the sandbox.
        call.add(&["--ignore-rules"]);
    }
    if let Some(schema) = turn.schema.and_then(as_strict) {
        let file = call.write("schema.json", &schema.to_string())?;
        call.set("--output-schema", file);
    }
    call.last = call.resumed.map_or(vec!["-"], |id| vec!["resume", id, "-"]);
    Ok(())
}

fn read(stream: &mut Stream<'_>, event: &Value) {
    match text(&event["type"]) {
        "thread.started" => {
            stream.set_session_id(text(&event["thread_id"]));
            stream.enter(TurnPhase::Execute);
        }
        "item.started" => read_item(stream, &event["item"], false),
        "item.completed" => read_item(stream, &event["item"], true),
        "error" => {
            let reported = ReportedError::new(text_of(&event["message"]), &Value::Null);
            if reported.message.starts_with("Reconnecting") {
                stream.retry(reported);
            } else {
                stream.state.last_error = Some(reported);
            }
        }
        "turn.failed" => {
            stream.end(StreamEnd::Failed(ReportedError::new(text_of(&event["error"]), &Value::Null)))
        }
        "turn.completed" => {
            let usage = &event["usage"];
            let total = Usage {
                input: count(&usage["input_tokens"]),
                cache_read: count(&usage["cached_input_tokens"]),
                cache_write: count(&usage["cache_write_input_tokens"]),
                output: count(&usage["output_tokens"]),
                reasoning: count(&usage["reasoning_output_tokens"]),
            };
            stream.report_usage(stream.new_usage(total), None);
            stream.end(StreamEnd::Finished);
        }
        _ => {}
    }
}

fn read_item(stream: &mut Stream<'_>, item: &Value, is_complete: bool) {
    let (id, kind) = (text(&item["id"]), text(&item["type"]));
    let (name, input) = match kind {
        "agent_message" if is_complete => {
            stream.end_commentary();
            return stream.set_answer(text(&item["text"]));
        }
        "command_execution" => (kind.into(), json!({ "command": item["command"] })),
        "file_change" => (kind.into(), json!({ "changes": item["changes"] })),
        "web_search" => (kind.into(), json!({ "query": item["query"] })),
        "collab_tool_call" => (text_of(&item["tool"]), json!({ "prompt": item["prompt"] })),
        "mcp_tool_call" => {
            (format!("{}.{}", text(&item["server"]), text(&item["tool"])), item["arguments"].clone())
        }
        _ => return,
    };
    stream.start_tool(id, &name, input);
    if is_complete {
        let output = first_text([&item["aggregated_output"], &item["error"], &item["result"]]);
        stream.end_tool(id, output, matches!(text(&item["status"]), "failed" | "declined"));
    }
}
