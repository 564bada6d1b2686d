//! The examples, run as programs against the stand-in provider.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::jobs::*;
use crate::planner::{Planner, asked};
use crate::process::Launch;
use crate::sandbox::Sandbox;
use crate::stand_in::{Answer, Call};

fn example(sandbox: &Sandbox, name: &str) -> Command {
    let folder = Path::new(env!("CARGO_BIN_EXE_ganger")).with_file_name("examples");
    let program = folder.join(name).with_extension(std::env::consts::EXE_EXTENSION);
    assert!(
        program.exists(),
        "`cargo test` builds the examples; with --test, run `cargo build --examples` first"
    );
    let sealed = sandbox.command(&[]);
    let mut command = Command::new(program);
    command.current_dir(sandbox.path(".")).env_clear();
    command.envs(sealed.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command
}

fn four_tasks(work: fn(&Call) -> Answer) -> Sandbox {
    Sandbox::new(splitting(plan(&[&[], &[], &[], &[]]), work))
}

#[test]
fn basic_use_fits_in_fifteen_lines_and_leaves_no_store() {
    assert!(include_str!("../../examples/basic.rs").lines().count() <= 15);
    let sandbox = four_tasks(diligent);
    example(&sandbox, "basic").finish().exits(0).prints(MERGED);
    assert_eq!(sandbox.calls().len(), 6);
    assert!(!sandbox.store().exists());
}

#[test]
fn configuration_reaches_the_provider() {
    let sandbox = four_tasks(diligent);
    let finished = example(&sandbox, "configuration").finish().exits(0);
    finished.prints("careful has t0, t2").prints("bold has t1, t3").prints("4 succeeded").prints(MERGED);
    for call in sandbox.calls() {
        let (temperature, max_tokens) = item(&call).map_or((0.2, 2000), |n| ([0.1, 0.9][n % 2], 500));
        assert_eq!((&call.body["temperature"], call.max_tokens), (&json!(temperature), Some(max_tokens)));
        assert_eq!(call.tools.iter().any(|tool| tool == "count_words"), item(&call).is_some());
    }
}

#[test]
fn reassignment_repeats_only_what_failed() {
    let sandbox =
        four_tasks(|call| if call.max_tokens == Some(16) { Answer::cut_short("A") } else { diligent(call) });
    let finished =
        example(&sandbox, "reassignment").finish().exits(0).prints("t1 failed: the reply was cut off");
    finished
        .prints("first pass: 2 succeeded, 2 failed")
        .prints("second pass: 4 succeeded, 0 failed")
        .prints(MERGED);
    let mut asked = items(&sandbox.calls());
    asked.sort_unstable();
    assert_eq!(asked, [0, 1, 1, 2, 3, 3]);
}

#[test]
fn the_document_pipeline_accounts_for_every_file() {
    let label = |n| json!({"topic": format!("topic-{n}"), "needs_action": n == 1});
    let sandbox = Sandbox::new(move |call| Answer::json(label(item(call).unwrap())));
    sandbox.write("a.txt", "item-0.");
    sandbox.write("b.txt", "item-1.");
    let finished = example(&sandbox, "documents").args(["a.txt", "gone.txt", "b.txt"]).finish().exits(0);
    let finished =
        finished.prints("a.txt: topic-0\n").prints("b.txt: topic-1 (needs action)").prints("gone.txt: ");
    finished.prints("2 of 3 documents in").prints("tokens a second");
}

#[test]
fn a_program_runs_a_job_file_of_commands_agents_and_documents() {
    let job = r#"
        vars = {word = "none"}
        task = [
            {id = "command", command = "echo item-1. $GANGER_VAR_WORD"},
            {id = "agent", agent = "plain", prompt = "Go", needs = ["command"]},
            {id = "page", for_each = "page.html", prompt = "Read {{item.text}}"},
        ]
        merge = {prompt = "Sum it all up"}
    "#;
    let sandbox = Sandbox::new(diligent).with_job(job);
    sandbox.write("page.html", "<p>item-<span>2</span>.</p>");
    sandbox.write_user_config("[agents.plain]\ncommand = ['sh', '-c', 'echo the agent saw $(cat)']");
    let mut program = example(&sandbox, "job_file");
    program.args(["job.toml", "word=given"]).env("PATH", "/bin:/usr/bin").finish().exits(0).prints(MERGED);

    let merge = sandbox.calls().pop().unwrap().prompt;
    assert!(merge.contains("the agent saw") && merge.matches("item-1. given").count() == 2, "{merge}");
    assert!(sandbox.calls()[0].prompt.contains("item-2."), "{}", sandbox.calls()[0].prompt);
}

#[test]
fn a_program_plans_a_feature_and_builds_it() {
    let planner = Planner::of(2);
    let sandbox = Sandbox::new(move |call| match asked(call) {
        Some(_) => planner.answer(call),
        None if call.body["messages"].as_array().unwrap().iter().any(|message| message["role"] == "tool") => {
            Answer::text("Done.")
        }
        None => {
            let file = planner.parts.iter().rfind(|part| call.prompt.contains(&part.files[0])).unwrap().files
                [0]
            .clone();
            Answer::tools(&[("write_file", json!({"path": file, "content": "made"}))])
        }
    });
    let sandbox = sandbox.with_repository(&[("README.md", "A shop\n"), (".gitignore", "plan\n")]);
    let mut program = example(&sandbox, "feature");
    program
        .arg("Add tokens")
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("TMPDIR", sandbox.path(".."));
    program
        .finish()
        .exits(0)
        .prints("ganger build plan/plan.json")
        .prints("The work is on the branch feature");
    assert_eq!(sandbox.git(&["diff", "--name-only", "HEAD", "feature"]).lines().count(), 2);
}
