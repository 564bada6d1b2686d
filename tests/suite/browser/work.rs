//! Questions, graphs, plans, builds and steering.

use serde_json::json;

use super::{cue, play, play_in};
use crate::build::{BUILD, coder};
use crate::jobs::{diligent, marks};
use crate::planner::Planner;
use crate::process::Launch;
use crate::sandbox::Sandbox;
use crate::stand_in::{Answer, Call};

#[test]
#[ignore = "needs a browser: run .ci/browser"]
fn a_double_click_answers_one_question_and_nothing_stale_is_left() {
    let suggestion = format!("{}and that is its end", "a long suggestion, ".repeat(20));
    let model = move |call: &Call| match marks(&call.prompt, "answer").last() {
        None => {
            Answer::tools(&[("ask_user", json!({"question": "Which one?", "suggested_answer": suggestion}))])
        }
        Some(_) => diligent(call),
    };
    let sandbox = Sandbox::new(model).with_rows(2);
    sandbox.map(&["--role", "general", "-j", "1"]).exits(4);
    play_in("chromium", &sandbox, "questions", |browser| {
        cue(browser, "one is open");
        sandbox.ganger(&["answer", "last", "q2", "answer-2."]).exits(0);
    });
    assert_eq!(sandbox.query("SELECT status FROM attempts"), ["completed"; 2]);
}

#[test]
#[ignore = "needs a browser: run .ci/browser"]
fn a_box_of_many_tasks_says_what_is_wrong_in_it_and_opens_them() {
    let steps = (0..70).map(|n| match n {
        7 => "{id = 'a-rather-long-name-for-a-step-7', command = 'true', needs = ['broken']}".to_owned(),
        _ => format!("{{id = 'a-rather-long-name-for-a-step-{n}', command = 'true'}}"),
    });
    let job = format!("task = [{{id = 'broken', command = 'false'}}, {}]", Vec::from_iter(steps).join(", "));
    let sandbox = Sandbox::new(diligent).with_job(&job);
    sandbox.job(&["--retries", "0"]).exits(3);
    play(&sandbox, "boxes");
}

#[test]
#[ignore = "needs a browser: run .ci/browser"]
fn a_plan_shows_its_edits_questions_and_decisions() {
    let planner = Planner::of(3);
    let sandbox = Sandbox::new(move |call| planner.answer(call)).with_repository(&[("src/lib.rs", "")]);
    sandbox.ganger(&["plan", "Add tokens", "-o", "out", "--yes", "--until", "implementation"]).exits(4);
    play_in("chromium", &sandbox, "editedPlan", |browser| {
        cue(browser, "saw the spec");
        let plan: serde_json::Value = serde_json::from_str(&sandbox.read("out/plan.json")).unwrap();
        let spec = format!("out/{}", plan["subtasks"][1]["spec"].as_str().unwrap());
        sandbox.write(&spec, sandbox.read(&spec) + "\nMind the clock.\n");
    });
}

#[test]
#[ignore = "needs a browser: run .ci/browser"]
fn a_partly_failed_build_says_so_everywhere() {
    let sandbox = Sandbox::new(coder).with_subtasks(json!([]));
    let plan = json!({"version": 1, "title": "Demo", "criteria": [{"id": "AC-1", "text": "It works"}], "subtasks": [
        {"id": "greeting", "title": "DO<echo hello > a.txt>."},
        {"id": "farewell", "title": "DO<echo bye > b.txt>.", "covers": ["AC-1"], "verify": "echo wrong words; test ! -e b.txt"},
        {"id": "both", "title": "Join them", "needs": ["farewell"]},
    ]});
    sandbox.write("../plan.json", plan.to_string());
    sandbox.build(&["--max-fixes", "0", "--no-sandbox"]).exits(3);
    play(&sandbox, "failedBuild");
}

#[test]
#[ignore = "needs a browser: run .ci/browser"]
fn tasks_are_told_stopped_and_reassigned_and_their_diffs_read() {
    let sandbox = Sandbox::new(diligent).with_lingering_agents().with_subtasks(json!([
        {"id": "a", "title": "Linger"}, {"id": "b", "title": "Linger"}, {"id": "c", "title": "Linger"},
    ]));
    let build = sandbox.among_agents(&[&BUILD[..], &["--agent", "codex"]].concat()).start();
    ["a", "b", "c"].iter().for_each(|task| sandbox.wait_for(&format!("../{task}.begun")));
    play(&sandbox, "steering");
    build.wait().exits(3);
    assert_eq!(sandbox.statuses(), ["merged", "cancelled", "merged"]);
    assert_eq!(sandbox.built("c.txt"), "begun\nfinished by other");
    assert!(sandbox.built("a.txt").starts_with("begun\ntold"));
}

#[test]
#[ignore = "needs a browser: run .ci/browser"]
fn a_missing_key_and_a_stale_token_are_named_as_such() {
    let sandbox = Sandbox::new(|_| Answer::error(401, "Incorrect API key provided")).with_rows(1);
    let mut map = sandbox.map_command(&["--key-env", "ACME_KEY"]);
    map.env("ACME_KEY", "a-dummy-key").finish().exits(4);
    play(&sandbox, "access");
}
