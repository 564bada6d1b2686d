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

#[test]
fn code_joins_the_lists_of_a_long_table_whose_parts_all_have_its_headings() {
    let sandbox = Sandbox::new(|call| {
        let item = |n| json!({"number": n, "evidence": format!("fact-{n}.")});
        let items = Vec::from_iter(marks(&call.prompt, "fact").into_iter().map(item));
        match call.prompt.contains("one part of") {
            true => Answer::json(json!({"title": "Stock", "items": items})),
            false => Answer::json(json!({"title": "Stock"})),
        }
    });
    let rows =
        String::from_iter((0..300).map(|n| format!("<tr><td>fact-{n}.</td><td>in the warehouse</td></tr>")));
    sandbox.write("stock.html", format!("<table><tr><th>Item</th><th>Place</th></tr>{rows}</table>"));
    let fields = "title, items: [{number: int, evidence: quote}]";
    let command = ["map", "{{text}}", "stock.html", "--fields", fields, "--context-tokens", "1500"];
    let row = sandbox.ganger(&command).exits(0).json();

    let (text, items) = (row["input"]["text"].as_str().unwrap(), row["output"]["items"].as_array().unwrap());
    assert_eq!(items.len(), 300);
    for (n, item) in items.iter().enumerate() {
        assert_eq!(item["evidence"]["start"], text.find(&format!("fact-{n}.")).unwrap());
    }
    let mut calls = sandbox.calls();
    assert!(!calls.pop().unwrap().prompt.contains("fact-"), "the lists are not retyped");
    assert!(calls.iter().all(|part| part.prompt.contains("| Item | Place |")));
    assert_eq!(
        row["notes"][0],
        format!("it was too long for one request, and was split into {} parts", calls.len())
    );
}
