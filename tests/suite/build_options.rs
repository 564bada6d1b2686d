//! Who builds and who reviews, what is tried before any work, `[build]`, and branches without a plan.

use serde_json::{Value, json};

use crate::build::{BRANCH, BUILD, coder};
use crate::jobs::is_split;
use crate::sandbox::Sandbox;
use crate::stand_in::{Answer, Call};

const REVIEWED: [&str; 2] = ["--review-model", "openai:reviewer"];

fn one_subtask() -> Value {
    json!([{"id": "a", "title": "DO<echo wrong > a.txt>. FIX<echo right > a.txt>."}])
}

fn reviewer(call: &Call) -> Answer {
    match call.model == "reviewer" {
        true => Answer::json(
            json!({"objections": Vec::from_iter(call.prompt.contains("\n+wrong").then_some("It is wrong"))}),
        ),
        false => coder(call),
    }
}

fn models(sandbox: &Sandbox) -> Vec<String> {
    sandbox.calls().into_iter().map(|call| call.model).collect()
}

#[test]
fn a_reviewers_objection_goes_back_and_only_the_mended_diff_is_merged() {
    let sandbox = Sandbox::new(reviewer).with_subtasks(one_subtask());
    sandbox.build(&REVIEWED).exits(0).says("openai:reviewer reviews each change");
    assert_eq!((sandbox.built("a.txt").as_str(), sandbox.commits_built()), ("right", 1));
    assert_eq!(models(&sandbox), ["stand-in", "stand-in", "reviewer", "stand-in", "stand-in", "reviewer"]);
    let calls = sandbox.calls();
    assert!(calls[3].prompt.contains("It is wrong"));
    assert!(calls[2].tools.iter().all(|tool| !["shell", "write_file", "edit_file"].contains(&&**tool)));
    sandbox.ganger(&["audit"]).exits(0);
}

#[test]
fn work_that_its_reviewer_never_passes_is_not_merged() {
    let sandbox =
        Sandbox::new(reviewer).with_subtasks(json!([{"id": "a", "title": "DO<echo wrong > a.txt>."}]));
    sandbox.build(&REVIEWED).exits(1).says("its reviewer objects: It is wrong");
    assert_eq!((sandbox.commits_built(), sandbox.workers_branches().len()), (0, 1));
    assert_eq!(models(&sandbox).iter().filter(|model| *model == "reviewer").count(), 1);
}

#[test]
fn a_failed_review_merges_nothing_and_the_builder_is_not_paid_again() {
    let sandbox =
        Sandbox::new(|call| if call.model == "mute" { Answer::text("Fine by me") } else { reviewer(call) });
    let sandbox = sandbox.with_subtasks(json!([{"id": "a", "title": "DO<echo right > a.txt>."}]));
    sandbox.build(&["--review-model", "openai:mute"]).exits(1).says("its reviewer failed");
    assert_eq!(sandbox.commits_built(), 0);
    sandbox.ganger(&[&["resume", "last"], &REVIEWED[..]].concat()).exits(0);
    assert_eq!(models(&sandbox).iter().filter(|model| *model == "stand-in").count(), 2);
}

#[test]
fn a_subtasks_own_builder_comes_before_its_route() {
    let sandbox = Sandbox::new(coder).with_subtasks(json!([
        {"id": "a", "title": "Easy", "estimated_complexity": "LOW"},
        {"id": "b", "title": "Hard", "estimated_complexity": "HIGH"},
        {"id": "c", "title": "Own", "estimated_complexity": "HIGH", "model": "openai:own"},
        {"id": "d", "title": "Plain"},
    ]));
    sandbox.write_user_config("[build.route]\nLOW = 'openai:small'\nHIGH = { model = 'openai:large' }");
    let run = sandbox.build(&["-j", "1"]).exits(0).says("openai:large builds b; openai:own builds c");
    assert!(!run.stderr.contains("only shown to its worker"));
    assert_eq!(models(&sandbox), ["small", "large", "own", "stand-in"]);
}

#[test]
fn a_command_that_cannot_run_stops_the_build_before_any_call() {
    let subtasks =
        Value::from_iter((0..3).map(|n| json!({"id": format!("s{n}"), "title": format!("DO<touch f{n}>.")})));
    let sandbox = Sandbox::new(coder).with_subtasks(subtasks);
    sandbox.build(&["--setup", "exit 7", "--verify", ".venv/bin/pytest"]).exits(4).says("--setup");
    sandbox.ganger(&["resume", "last", "--setup", "true"]).exits(4).says(".venv/bin/pytest");
    assert_eq!(sandbox.calls().len(), 0);
    sandbox.ganger(&["resume", "last", "--verify", "true"]).exits(0);
    assert_eq!(sandbox.commits_built(), 3);
}

#[test]
fn tests_that_already_fail_are_reported_and_the_plan_may_mend_them() {
    let sandbox =
        Sandbox::new(coder).with_subtasks(json!([{"id": "a", "title": "DO<echo new > shared.txt>."}]));
    sandbox.build(&["--verify", "grep new shared.txt"]).exits(0).says("before any work, --verify");
    assert_eq!(sandbox.built("shared.txt"), "new");
}

#[test]
fn the_config_saves_the_options_and_a_resume_reads_it_again() {
    let sandbox =
        Sandbox::new(coder).with_subtasks(json!([{"id": "a", "title": "DO<cat .env made > a.txt>."}]));
    sandbox.write(".env", "copied\n");
    let config = |setup: &str| {
        sandbox.write_user_config(&format!(
            "[build]\nsetup = '{setup}'\ncopy = ['.env']\nverify = 'false'\npass_env = ['GANGER_MODEL']"
        ));
    };
    config("no-such-program");
    sandbox.build(&["--verify", "true"]).exits(4);
    config("echo $GANGER_MODEL > made");
    sandbox.ganger(&["resume", "last"]).exits(0);
    assert_eq!(sandbox.built("a.txt"), "copied\nopenai:stand-in");

    sandbox.write("ganger.toml", "[build]\nsetup = 'curl'");
    sandbox.build(&[]).exits(2).says("--config ganger.toml");
}

#[test]
fn a_new_setup_reaches_the_worktree_of_a_task_that_failed() {
    let subtasks = json!([{"id": "a", "title": "DO<echo a > a.txt>.", "verify": "test -e a.txt -a -e deps"}]);
    let sandbox = Sandbox::new(coder).with_subtasks(subtasks);
    sandbox.build(&["--max-fixes", "0"]).exits(1);
    sandbox.ganger(&["resume", "last", "--setup", "touch deps"]).exits(0);
    assert_eq!(sandbox.git(&["diff", "--name-only", "main", BRANCH]), "a.txt");
}

#[test]
fn a_request_is_split_among_worktrees_with_no_plan() {
    let task = |id: &str, command: &str, needs: &[&str]| json!({"id": id, "role": "general", "prompt": format!("DO<{command}>."), "needs": needs});
    let split = json!({"tasks": [task("a", "echo a > a.txt", &[]), task("b", "cp a.txt b.txt", &["a"])]});
    let sandbox =
        Sandbox::new(move |call| if is_split(call) { Answer::json(split.clone()) } else { coder(call) });
    let sandbox = sandbox.with_repository(&[("src/old.rs", "")]);
    let run = sandbox.ganger(&["run", "Add two files", "src", "--branch", BRANCH, "--verify", "true"]);
    run.exits(0).says("2 tasks merged").says("git merge ganger/demo");
    assert_eq!(
        (sandbox.built("b.txt").as_str(), sandbox.git(&["status", "--porcelain"]).as_str()),
        ("a", "")
    );
    assert!(sandbox.calls()[0].prompt.contains("- src/old.rs"));
    sandbox.has_no_worktree();
}

#[test]
fn a_spawn_on_a_branch_is_verified_and_claims_no_work_that_it_has_not_merged() {
    let sandbox = Sandbox::new(coder).with_lingering_agents().with_subtasks(json!([]));
    sandbox
        .spawn("codex", &["--branch", BRANCH, "--verify", "test ! -e answer.txt"])
        .exits(1)
        .says("nothing was merged");
    sandbox.spawn("codex", &["--branch", BRANCH]).exits(0).prints("I did answer").says("1 task merged");
    sandbox.steer(&["tell", "last", "answer", "More"]).exits(0);
    assert_eq!(sandbox.built("answer.txt"), "done\ntold");
    assert!(!sandbox.path("answer.txt").exists());
    sandbox.spawn("codex", &["--verify", "true"]).exits(2).says("need --branch");
    sandbox.steer(&[&BUILD[..], &["--review-agent", "nobody"]].concat()).exits(2);
}
