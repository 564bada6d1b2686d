//! Edits, follow-ups and failures in turn: what a later build keeps, checks and does again.

use serde_json::{Value, json};

use crate::build::coder;
use crate::sandbox::Sandbox;
use crate::stand_in::Answer;

fn edit(sandbox: &Sandbox, subtasks: &Value) {
    sandbox.write("../plan.json", json!({"version": 1, "title": "Demo", "subtasks": subtasks}).to_string());
}

/// `b` copies what `a` writes, and mends its copy with `fix`.
fn chain(version: u32, fix: &str) -> Value {
    json!([
        {"id": "a", "title": format!("DO<echo {version} > a.txt>.")},
        {"id": "b", "title": format!("DO<cp a.txt b.txt>. FIX<{fix}>."), "needs": ["a"], "verify": "cmp a.txt b.txt"},
    ])
}

fn with_another(mut subtasks: Value) -> Value {
    subtasks.as_array_mut().unwrap().push(json!({"id": "c", "title": "DO<touch c.txt>."}));
    subtasks
}

#[test]
fn a_fix_that_was_left_unmerged_does_not_pass_for_a_branch_that_needs_none() {
    let sandbox = Sandbox::new(|call| {
        match call.model == "stand-in" && call.prompt.contains("<fault>") && call.prompt.contains("shell(") {
            true => Answer::error(400, "content policy: no"),
            false => coder(call),
        }
    });
    let sandbox = sandbox.with_subtasks(chain(1, "cp a.txt b.txt"));
    sandbox.build(&[]).exits(0);
    edit(&sandbox, &chain(2, "cp a.txt b.txt"));
    sandbox.build(&[]).exits(3);
    sandbox.ganger(&["reassign", "last", "b", "-m", "openai:other"]).exits(0);
    assert_eq!(sandbox.built("b.txt"), "2");
}

#[test]
fn a_second_check_that_failed_is_not_forgotten() {
    let sandbox = Sandbox::new(coder).with_subtasks(chain(1, "true"));
    sandbox.build(&[]).exits(0);
    edit(&sandbox, &chain(2, "true"));
    sandbox.build(&[]).exits(3);
    edit(&sandbox, &with_another(chain(2, "true")));
    sandbox.build(&[]).exits(3);
    assert_eq!(sandbox.statuses(), ["kept", "failed", "merged"]);
}

#[test]
fn an_edit_is_not_taken_as_built_because_a_follow_up_checked_its_subtask() {
    let mut subtasks = chain(1, "true");
    let sandbox = Sandbox::new(coder).with_subtasks(subtasks.clone());
    sandbox.build(&[]).exits(0);
    subtasks[1]["title"] = "DO<touch new.txt>.".into();
    edit(&sandbox, &subtasks);
    sandbox.ganger(&["tell", "last", "a", "Anything else?"]).exits(0);
    sandbox.build(&[]).exits(0).says("being changed: b");
    sandbox.built("new.txt");
}

#[test]
fn an_edit_that_the_code_meets_already_succeeds_and_a_dropped_subtask_is_named() {
    let sandbox = Sandbox::new(coder).with_subtasks(chain(1, "true"));
    sandbox.build(&[]).exits(0);
    edit(
        &sandbox,
        &json!([{"id": "a", "title": "DO<echo 1 > a.txt>.", "files": ["a.txt"], "verify": "test -s a.txt"}]),
    );
    sandbox.build(&[]).exits(0).says("still on the branch: b");
}

#[test]
fn the_next_build_keeps_merged_work_unfinished_work_and_messages() {
    let sandbox = Sandbox::new(|call| match (call.model.as_str(), call.prompt.contains("<message>")) {
        ("stand-in", true) => Answer::error(400, "content policy: no"),
        _ => coder(call),
    });
    let unfinished = json!({"id": "d", "title": "DO<echo once >> d.txt>.", "verify": "test -e c.txt"});
    let mut subtasks = chain(1, "true");
    subtasks.as_array_mut().unwrap().push(unfinished);
    let sandbox = sandbox.with_subtasks(subtasks.clone());
    sandbox.build(&["--max-fixes", "0"]).exits(3);
    sandbox.ganger(&["tell", "last", "a", "Sign it"]).prints("The work is on the branch");

    let before = sandbox.calls().len();
    let mut subtasks = with_another(subtasks);
    subtasks[2]["needs"] = json!(["c"]);
    edit(&sandbox, &subtasks);
    sandbox.build(&["-m", "openai:other"]).exits(0).says("d goes on from its work");
    let prompts = Vec::from_iter(sandbox.calls().split_off(before).into_iter().map(|call| call.prompt));
    let has = |words: &str| prompts.iter().any(|prompt| prompt.contains(words));
    assert!(has("Sign it") && has("It changed: d.txt") && !has("subtask is b"), "{prompts:#?}");
}

#[test]
fn the_users_answer_reaches_whoever_takes_over_and_the_reviewer() {
    let sandbox = Sandbox::new(|call| match call.model.as_str() {
        "stand-in" => Answer::tools(&[(
            "ask_user",
            json!({"question": "Which colour?", "context": "", "suggested_answer": "Blue"}),
        )]),
        "reviewer" => Answer::json(json!({"objections": []})),
        _ => coder(call),
    });
    let sandbox = sandbox.with_subtasks(json!([{"id": "a", "title": "DO<touch a>."}]));
    sandbox.build(&["--review-model", "openai:reviewer"]).exits(4);
    sandbox.ganger(&["answer", "last", "q1", "Reddish"]).exits(0);
    sandbox.ganger(&["reassign", "last", "a", "-m", "openai:other"]).exits(0);
    sandbox.ganger(&["resume", "last"]).exits(0);
    assert!(
        sandbox.calls().len() == 4 && sandbox.calls()[1..].iter().all(|call| call.prompt.contains("Reddish"))
    );
}
