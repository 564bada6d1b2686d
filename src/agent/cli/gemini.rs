//! Gemini CLI.

use std::io;

use serde_json::{Value, json};

use super::{CliInvocation, CliSpec, count, first_set, first_text, text, text_of};
use crate::agent::AgentFormat;
use crate::agent::stream::{ReportedError, Stream, StreamEnd};
use crate::graph::Usage;

pub(super) const CLI: CliSpec = CliSpec {
    name: "gemini",
    format: AgentFormat::Gemini,
    package: "@google/gemini-cli",
    login: "set GEMINI_API_KEY, or run `gemini` to sign in with an organisation's account",
    resume: "--resume",
    billing,
    provider: Some("gemini"),
    needs_price: false,
    // Its sandbox is a container, or a setting that only its user or an administrator can turn on.
    sandbox_needs: None,
    setup_phase: None,
    invoke,
    read,
    collect: |_, _| {},
    status_of_exit,
};

fn billing() -> String {
    match first_set(&["GEMINI_API_KEY", "GOOGLE_API_KEY"]) {
        Some(key) => format!("bills {key} by the token, unless its settings choose a login"),
        None => "has no API key set, so its login pays".into(),
    }
}

/// It exits with the status modulo 256, or with 41 if it has no login.
fn status_of_exit(code: i32) -> Option<u16> {
    match code {
        41 => Some(401),
        144..=173 | 244..=248 => u16::try_from(code + 256).ok(),
        _ => None,
    }
}

/// It takes MCP servers only from settings that are the user's or an administrator's, so it gets no team tools.
fn invoke(call: &mut CliInvocation<'_>) -> io::Result<()> {
    let grants = call.turn.grants;
    // Not "plan", which is a mode that the model has a tool to leave.
    let mode = match (call.may_run_commands(), grants.write) {
        (true, _) => "yolo",
        (false, true) => "auto_edit",
        (false, false) => "default",
    };
    call.add(&["--output-format", "stream-json", "--skip-trust", "--approval-mode", mode]);
    let rule = |tools: Value, decision: &str| {
        format!("[[rule]]\ntoolName = {tools}\ndecision = \"{decision}\"\npriority = 900\n")
    };
    let mut policy =
        rule(json!(["google_web_search", "web_fetch"]), if grants.web { "allow" } else { "deny" });
    policy += &rule(json!(["enter_plan_mode", "exit_plan_mode"]), "deny");
    if !grants.write {
        policy += &rule(json!(["write_file", "replace"]), "deny");
    }
    if !call.may_run_commands() {
        policy += &rule(json!("run_shell_command"), "deny");
    }
    if call.is_read_only() {
        policy += &(rule(json!("*"), "deny") + "mcpName = \"*\"\n");
    }
    // This tier outranks whatever the user's own settings allow.
    let file = call.write("policy.toml", &policy)?;
    call.set("--admin-policy", file);
    // It does not start in a folder without trusting it, and then runs the hooks and helpers that are set there.
    if call.is_read_only() && call.turn.folder.join(".gemini").exists() {
        call.folder = call.turn.task_scratch;
        call.set("--include-directories", std::path::absolute(call.turn.folder)?);
    }
    call.set_if_given("--model", call.turn.model);
    call.set_if_given("--resume", call.resumed);
    for folder in call.outside_folders() {
        call.set("--include-directories", folder);
    }
    Ok(())
}

fn read(stream: &mut Stream<'_>, event: &Value) {
    let id = text(&event["tool_id"]);
    match text(&event["type"]) {
        "init" => {
            stream.set_session_id(text(&event["session_id"]));
            stream.set_model(&event["model"]);
        }
        "message" if event["role"] == "assistant" => stream.append_answer(text(&event["content"])),
        "tool_use" => stream.start_tool(id, text(&event["tool_name"]), event["parameters"].clone()),
        "tool_result" => {
            stream.end_tool(id, first_text([&event["output"], &event["error"]]), event["status"] == "error");
        }
        "error" if event["severity"] != "warning" => {
            stream.state.last_error = Some(ReportedError::new(text_of(&event["message"]), &Value::Null));
        }
        "result" => {
            match event["stats"]["models"].as_object().filter(|models| !models.is_empty()) {
                Some(models) => {
                    for (model, stats) in models {
                        stream.state.model = Some(model.clone());
                        stream.report_usage(usage(stats), None);
                    }
                }
                None => stream.report_usage(usage(&event["stats"]), None),
            }
            match &event["error"] {
                _ if event["status"] == "success" => stream.end(StreamEnd::Finished),
                Value::Null => stream.fail(),
                error => stream.end(StreamEnd::Failed(ReportedError::new(text_of(error), &Value::Null))),
            }
        }
        _ => {}
    }
}

fn usage(stats: &Value) -> Usage {
    let (input, visible) = (count(&stats["input_tokens"]), count(&stats["output_tokens"]));
    // Reasoning shows only in the total.
    let reasoning = count(&stats["total_tokens"]).saturating_sub(input + visible);
    Usage {
        input,
        cache_read: count(&stats["cached"]),
        cache_write: 0,
        output: visible + reasoning,
        reasoning,
    }
}
