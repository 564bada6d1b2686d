//! Records that are longer than the model's window.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::jobs::{marks, refusal, with_window};
use crate::sandbox::Sandbox;
use crate::stand_in::{Answer, Call};

const PARAGRAPHS: usize = 120;

fn document() -> String {
    let paragraph = |n| format!("Opening fact-{n}. {}The close.\n\n", "More words here. ".repeat(20));
    (0..PARAGRAPHS).map(paragraph).collect()
}

/// Answers with every fact that it is shown.
fn collecting(call: &Call) -> Answer {
    let facts: String = marks(&call.prompt, "fact").into_iter().map(|n| format!("fact-{n}. ")).collect();
    if call.schema.is_some() { Answer::json(json!({"facts": facts})) } else { Answer::text(facts) }
}

#[test]
fn a_long_document_is_cut_between_paragraphs_and_comes_back_as_one_row() {
    for (tells, options) in
        [(true, &["--context-tokens", "1500"][..]), (true, &[]), (false, &["--fields", "facts"])]
    {
        let sandbox = Sandbox::new(with_window(1500, tells, collecting));
        sandbox.write("long.md", document());
        sandbox.write("short.md", "Only fact-999.");
        let command =
            [&["map", "List the facts in {{path}}: {{text}}", "long.md", "short.md"], options].concat();
        let outputs = sandbox.ganger(&command).exits(0).column("output");
        assert_eq!(outputs.len(), 2);
        assert_eq!(marks(&outputs[0].to_string(), "fact"), Vec::from_iter(0..PARAGRAPHS));
        assert_eq!(marks(&outputs[1].to_string(), "fact"), [999]);
        for part in sandbox.calls().iter().filter(|call| call.prompt.contains("one part of")) {
            assert!(part.prompt.contains("long.md: Opening") && part.prompt.contains("The close.\n\n\n"));
        }
    }
}

#[test]
fn a_failed_part_fails_its_row_and_resume_asks_for_that_part_alone() {
    let is_refusing = AtomicBool::new(true);
    let sandbox = Sandbox::new(move |call| {
        match call.prompt.contains("fact-60.") && is_refusing.swap(false, Ordering::Relaxed) {
            true => refusal(),
            false => collecting(call),
        }
    });
    sandbox.write("long.md", document());
    let row =
        sandbox.ganger(&["map", "List the facts.", "long.md", "--context-tokens", "1500"]).exits(1).json();
    assert_eq!(row["status"], "failed");
    assert!(row["error"].as_str().unwrap().contains("content filter"), "{row}");

    let before = sandbox.calls().len();
    let row = sandbox.ganger(&["resume", "last"]).exits(0).json();
    assert_eq!(marks(&row["output"].to_string(), "fact"), Vec::from_iter(0..PARAGRAPHS));
    assert_eq!(sandbox.calls().len() - before, 2, "the part, and the combining");
}

#[test]
fn instructions_longer_than_the_window_fail_the_rows_without_endless_calls() {
    let sandbox = Sandbox::new(with_window(500, true, collecting)).with_rows(40);
    let prompt = format!("{} {{{{text}}}}", "Mind this rule. ".repeat(300));
    sandbox.ganger(&["map", &prompt, "rows.csv", "-j", "2"]).exits(1).says("too long for the model's window");
    assert!(sandbox.calls().len() <= 4);
}

#[test]
fn a_dry_run_counts_the_parts() {
    let sandbox = Sandbox::new(collecting);
    sandbox.write("long.md", document());
    let command = ["map", "List the facts.", "long.md", "--context-tokens", "1500", "--json"];
    let estimate = sandbox.ganger(&[&command[..], &["--dry-run"]].concat()).exits(0).json();
    let calls = sandbox.ganger(&command).exits(0).json()["usage"]["calls"].as_u64().unwrap();
    assert_eq!(estimate["estimate"]["calls"], calls - 1, "all but the combining");
}
