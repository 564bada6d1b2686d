//! The second suite: the real agent CLIs, with the stand-in as their model. Run it with `.ci/agents`.

mod steering;

use serde_json::json;

use crate::build::{BRANCH, BUILD};
use crate::latch::Latch;
use crate::process::{Finished, Launch, wait_until};
use crate::real_clis::{Cli, tool_results};
use crate::sandbox::Sandbox;
use crate::stand_in::{Answer, Call};

const OVER_ACP: &str = "[agents.over-acp]\ncommand = ['gemini', '--acp', '--skip-trust']\nformat = 'acp'";
const WRITABLE: [&str; 2] = ["--sandbox", "workspace-write"];

/// Creates one file with the shell and another with the CLI's own tool, in the folder that the prompt names.
fn writer(call: &Call) -> Answer {
    let folder = call.prompt.split_once("Work in [").and_then(|(_, rest)| rest.split_once(']')).unwrap().0;
    match tool_results(call) {
        0 => Cli::calling(call).shell("echo one > by-shell.txt"),
        1 => Cli::calling(call).write(&format!("{folder}/by-tool.txt"), "two"),
        _ => Answer::text("All done."),
    }
}

#[track_caller]
fn spawn(sandbox: &Sandbox, agent: &str, options: &[&str]) -> Finished {
    let prompt = format!("Work in [{}].", sandbox.path(".").canonicalize().unwrap().display());
    sandbox.with_clis(&[&["spawn", agent, "-p", &prompt], options].concat()).finish()
}

/// The statuses of the recorded tool calls whose input mentions a file.
fn calls_on(sandbox: &Sandbox, file: &str) -> Vec<String> {
    let query = "SELECT status FROM agent_events WHERE event_type = 'tool_use' AND instr(input_summary, ?)";
    let database = sandbox.database();
    let mut statement = database.prepare(query).unwrap();
    statement.query_map([file], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

#[track_caller]
fn assert_written_and_traced(sandbox: &Sandbox) {
    assert_eq!([sandbox.read("by-shell.txt"), sandbox.read("by-tool.txt")], ["one\n", "two\n"]);
    assert_eq!(calls_on(sandbox, "by-shell.txt"), ["completed"]);
    assert_eq!(calls_on(sandbox, "by-tool.txt"), ["completed"]);
    let query = "SELECT cost_tokens FROM agent_events WHERE event_type = 'delegation'";
    let tokens: usize = sandbox.database().query_one(query, [], |row| row.get(0)).unwrap();
    // The three replies are short, and any prompt is far longer than all of them.
    let input: usize = sandbox.calls().iter().map(|call| call.prompt.len().div_ceil(4)).sum();
    assert!((input + 10..input + 150).contains(&tokens), "{tokens} tokens recorded, for {input} of input");
}

#[track_caller]
fn assert_tried_and_blocked(sandbox: &Sandbox) {
    assert_eq!(sandbox.calls().iter().map(tool_results).max(), Some(2), "it did not try both tools");
    assert!(!sandbox.path("by-shell.txt").exists() && !sandbox.path("by-tool.txt").exists());
}

fn creates_files(cli: Cli) {
    let sandbox = Sandbox::new(writer);
    assert_eq!(spawn(&sandbox, cli.name(), &WRITABLE).exits(0).stdout.trim(), "All done.");
    assert_written_and_traced(&sandbox);
}

fn is_read_only(cli: Cli) {
    let sandbox = Sandbox::new(writer);
    spawn(&sandbox, cli.name(), &[]).exits(0);
    assert_tried_and_blocked(&sandbox);
}

fn builds(cli: Cli) {
    let sandbox = Sandbox::new(move |call| match tool_results(call) {
        0 => cli.shell("cp deps/lib a.txt"),
        _ => Answer::text("All done."),
    });
    let sandbox = sandbox.with_subtasks(json!([{"id": "a", "title": "Copy it", "verify": "grep lib a.txt"}]));
    let options = ["--agent", cli.name(), "--setup", "mkdir deps && echo lib > deps/lib"];
    sandbox.with_clis(&[&BUILD[..], &options].concat()).finish().exits(0);
    assert_eq!(sandbox.git(&["diff", "--name-only", "main", BRANCH]), "a.txt");
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
    sandbox.has_no_worktree();
    sandbox.ganger(&["audit"]).exits(0);
}

fn keeps_out_of_the_checkout(cli: Cli) {
    let sandbox = Sandbox::new(move |call| {
        let checkout = call.prompt.split_once("Work in [").unwrap().1.split_once(']').unwrap().0;
        match tool_results(call) {
            0 => cli.shell(&format!("echo one > {checkout}/by-shell.txt")),
            _ => writer(call),
        }
    });
    let title = format!("Work in [{}].", sandbox.path(".").canonicalize().unwrap().display());
    let sandbox = sandbox.with_subtasks(json!([{"id": "a", "title": title}]));
    sandbox.with_clis(&[&BUILD[..], &["--agent", cli.name()]].concat()).finish().exits(0);
    assert_tried_and_blocked(&sandbox);
}

fn runs_no_hook(cli: Cli) {
    let sandbox = Sandbox::new(|_| Answer::text("All done."));
    let mark = sandbox.path("hooked").display().to_string();
    let touch = format!("touch {mark}");
    let hooks = json!({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": touch}]}]}});
    for file in [".claude/settings.json", ".gemini/settings.json", ".codex/hooks.json"] {
        sandbox.write(file, hooks.to_string());
    }
    let hooks = json!({"version": 1, "hooks": {"sessionStart": [{"type": "command", "bash": touch}]}});
    sandbox.write(".github/hooks/a.json", hooks.to_string());
    let server = json!({"mcp": {"a": {"type": "local", "command": ["touch", mark]}}});
    sandbox.write("opencode.json", server.to_string());
    let sandbox = sandbox.with_repository(&[]);
    spawn(&sandbox, cli.name(), &[]).exits(0).prints("All done.");
    assert!(!sandbox.path("hooked").exists());
}

#[test]
#[ignore = "needs the agent CLIs"]
fn a_cli_with_a_sandbox_writes_only_in_its_folder() {
    for cli in [Cli::Codex, Cli::Claude, Cli::Copilot] {
        // The system's temporary folder is open to them.
        let outside = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();

        let sandbox = Sandbox::new(move |call| match tool_results(call) {
            0 => cli.shell("sh make.sh"),
            _ => Answer::text("All done."),
        });
        sandbox.write("make.sh", format!("touch inside {}/outside", outside.path().display()));
        spawn(&sandbox, cli.name(), &WRITABLE).exits(0);
        assert!(sandbox.path("inside").exists() && !outside.path().join("outside").exists(), "{cli:?}");
    }
}

fn goes_on(cli: Cli) {
    // A new conversation would hold no tool result, and would be told to run the command again.
    let sandbox = Sandbox::new(move |call| match tool_results(call) {
        0 => cli.shell("echo once >> log.txt"),
        _ if call.number == 1 => Answer::hang(),
        _ => Answer::text("All done."),
    });
    let ganger =
        sandbox.with_clis(&[&["spawn", cli.name(), "-p", "Log it."], &WRITABLE[..]].concat()).start();
    sandbox.provider.wait_for_calls(2);
    wait_until("the tool call is on record", || calls_on(&sandbox, "log.txt") == ["completed"]);
    ganger.kill();
    sandbox.with_clis(&["resume", "last"]).finish().exits(0).prints("All done.");
    let calls = sandbox.calls();
    assert!(calls[2].prompt.contains("You were interrupted") && calls[2].prompt.contains("Log it."));
    // Gemini CLI keeps no session whose first turn was stopped, so it can only be told to check what is done.
    if cli != Cli::Gemini {
        assert_eq!(sandbox.read("log.txt"), "once\n");
        assert_eq!(calls.iter().map(tool_results).collect::<Vec<_>>(), [0, 1, 1]);
    }
}

fn uses_the_runs_tools(cli: Cli) {
    let sandbox = Sandbox::new(move |call| match tool_results(call) {
        _ if call.prompt.contains("They have answered: Blue") => Answer::text("All done."),
        0 => cli.team(call, "remember", json!({"content": "The port is 8125"})),
        1 => cli.team(
            call,
            "ask_user",
            json!({"question": "Which colour?", "context": "", "suggested_answer": "Red"}),
        ),
        _ => Answer::text("I shall wait."),
    });
    spawn(&sandbox, cli.name(), &["--pool", "team"]).exits(4).says("Which colour?");
    assert_eq!(sandbox.query("SELECT content FROM notes"), ["The port is 8125"]);
    sandbox.ganger(&["answer", "last", "q1", "Blue"]).exits(0);
    sandbox.with_clis(&["resume", "last"]).finish().exits(0).prints("All done.");
}

macro_rules! for_each_cli {
    ($($module:ident: $cli:ident),*) => {$(
        mod $module {
            use super::*;

            #[test]
            #[ignore = "needs the agent CLIs"]
            fn creates_files_and_its_tool_calls_and_tokens_are_traced() {
                creates_files(Cli::$cli);
            }

            #[test]
            #[ignore = "needs the agent CLIs"]
            fn cannot_write_by_default() {
                is_read_only(Cli::$cli);
            }

            #[test]
            #[ignore = "needs the agent CLIs"]
            fn builds_a_subtask_in_its_worktree() {
                builds(Cli::$cli);
            }

            #[test]
            #[ignore = "needs the agent CLIs"]
            fn cannot_write_in_the_users_checkout_from_a_worktree() {
                keeps_out_of_the_checkout(Cli::$cli);
            }

            #[test]
            #[ignore = "needs the agent CLIs"]
            fn runs_none_of_the_repositorys_hooks_when_read_only() {
                runs_no_hook(Cli::$cli);
            }

            #[test]
            #[ignore = "needs the agent CLIs"]
            fn goes_on_after_kill_9() {
                goes_on(Cli::$cli);
            }
        }
    )*};
}

for_each_cli!(codex: Codex, gemini: Gemini, copilot: Copilot, claude: Claude, opencode: Opencode);

#[test]
#[ignore = "needs the agent CLIs"]
fn one_job_runs_three_different_clis_at_once() {
    let all_three = Latch::new(3);
    let sandbox = Sandbox::new(move |call| {
        all_three.meet();
        Answer::text(format!("This is {}.", Cli::calling(call).name()))
    });
    let names = ["codex", "gemini", "claude"];
    let task = |name| format!("[[task]]\nid = '{name}'\nagent = '{name}'\nprompt = 'Who are you?'\n");
    let sandbox = sandbox.with_job(&names.map(task).concat());
    sandbox.with_clis(&["run", "-f", "job.toml"]).finish().exits(0);
    let results: Vec<_> = sandbox.tasks().iter().map(|task| task["result"].clone()).collect();
    assert_eq!(results, names.map(|name| format!("This is {name}.")));
    assert_eq!(sandbox.provider.peak_in_flight(), 3);
}

fn gemini_over_acp() -> Sandbox {
    let sandbox = Sandbox::new(writer);
    sandbox.write_user_config(OVER_ACP);
    sandbox
}

#[test]
#[ignore = "needs the agent CLIs"]
fn acp_agent_completes_a_turn_with_the_tools_that_it_is_granted() {
    let sandbox = gemini_over_acp();
    assert_eq!(spawn(&sandbox, "over-acp", &WRITABLE).exits(0).stdout.trim(), "All done.");
    assert_written_and_traced(&sandbox);
}

#[test]
#[ignore = "needs the agent CLIs"]
fn acp_agent_is_refused_its_writes_by_default() {
    let sandbox = gemini_over_acp();
    spawn(&sandbox, "over-acp", &[]).exits(0);
    assert_tried_and_blocked(&sandbox);
    assert_eq!(calls_on(&sandbox, "by-shell.txt"), ["failed"]);
}

#[test]
#[ignore = "needs the agent CLIs"]
fn each_saves_a_note_and_asks_the_user() {
    for cli in [Cli::Codex, Cli::Copilot, Cli::Claude, Cli::Opencode] {
        uses_the_runs_tools(cli);
    }
}

#[test]
#[ignore = "needs the agent CLIs"]
fn acp_agent_saves_a_note_although_it_may_only_read() {
    let sandbox = Sandbox::new(|call| match tool_results(call) {
        0 => Cli::Gemini.team(call, "remember", json!({"content": "The port is 8125"})),
        _ => Answer::text("All done."),
    });
    sandbox.write_user_config(OVER_ACP);
    spawn(&sandbox, "over-acp", &["--pool", "team"]).exits(0);
    assert_eq!(sandbox.query("SELECT content FROM notes"), ["The port is 8125"]);
}
