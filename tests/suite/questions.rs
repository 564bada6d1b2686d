//! `ask_user` and `ganger answer`.

use serde_json::json;

use crate::jobs::{item, marks};
use crate::latch::Latch;
use crate::process::{Launch, wait_until};
use crate::sandbox::Sandbox;
use crate::stand_in::{Answer, Call};

const ROLE: [&str; 2] = ["--role", "general"];

/// The first two rows ask the same question, and each repeats the answer that it gets.
fn curious(call: &Call) -> Answer {
    match (item(call), marks(&call.prompt, "answer").last()) {
        (Some(0 | 1), None) => {
            Answer::tools(&[("ask_user", json!({"question": "Which?", "suggested_answer": "answer-9."}))])
        }
        (_, answer) => Answer::text(format!("{answer:?}")),
    }
}

#[test]
fn an_answer_goes_to_its_own_task_and_is_never_asked_for_again() {
    let sandbox = Sandbox::new(curious).with_rows(3);
    let statuses = || sandbox.ganger(&["result", "last", "--tasks"]).column("status");
    sandbox.map(&[&ROLE[..], &["-j", "1"]].concat()).exits(4).says("ganger answer");
    assert_eq!(statuses(), ["waiting", "waiting", "succeeded"]);

    sandbox.ganger(&["answer", "last", "q2", "answer-2."]).exits(0);
    sandbox.ganger(&["answer", "last", "q2", "again"]).exits(2).says("has been answered");
    sandbox.ganger(&["answer", "last", "q7", "what"]).exits(2).says("the open ones are q1");
    let rows = sandbox.ganger(&["resume", "last"]).exits(4).column("output");
    assert_eq!(rows, [json!(null), json!("Some(2)"), json!("None")]);
    assert_eq!(statuses(), ["waiting", "succeeded", "succeeded"]);
    assert_eq!(sandbox.status()["questions"].as_array().unwrap().len(), 1);

    assert_eq!(sandbox.ganger(&["resume", "last", "--yes"]).exits(0).column("output")[0], "Some(9)");
    assert_eq!(sandbox.calls().len(), 5);
    sandbox.ganger(&["audit"]).exits(0);
}

#[test]
fn a_run_that_is_still_at_work_hears_its_answers() {
    let answered = Latch::new(2);
    let sandbox = Sandbox::new(move |call| {
        if item(call) == Some(2) {
            answered.wait();
        } else if !marks(&call.prompt, "answer").is_empty() {
            answered.arrive();
        }
        curious(call)
    });
    let sandbox = sandbox.with_rows(3);
    let ganger = sandbox.map_command(&ROLE).start();
    sandbox.provider.wait_for_calls(3);
    wait_until("both have asked", || sandbox.status()["tasks"]["waiting"] == 2);
    for id in ["q1", "q2"] {
        sandbox.ganger(&["answer", "last", id]).exits(0);
    }
    assert_eq!(ganger.wait().exits(0).column("output"), ["Some(9)", "Some(9)", "None"]);
}
