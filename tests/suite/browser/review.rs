//! Finding, correcting, scoring and exporting rows.

use serde_json::json;

use super::{keep_output, play, play_in};
use crate::jobs::{REDUCE, diligent, item};
use crate::pictures::png;
use crate::sandbox::Sandbox;
use crate::stand_in::{Answer, Call};

const FIELDS: [&str; 4] = ["--fields", "label: relevant|irrelevant, why: quote", "--gold", "label=truth"];

/// Of 39 rows, each fourth is relevant. The first prompt gets rows 1 and 2 wrong, and the second rows 2, 3 and 4.
fn labelled_twice() -> Sandbox {
    let model = |call: &Call| {
        let n = item(call).unwrap();
        let wrong = if call.prompt.contains("Sort") { 1..=2 } else { 2..=4 };
        let label = if n.is_multiple_of(4) != wrong.contains(&n) { "relevant" } else { "irrelevant" };
        let confidence = if wrong.contains(&n) { n as f64 / 10.0 } else { 0.9 };
        Answer::json(json!({"label": label, "why": "lasts two days", "ganger_confidence": confidence}))
    };
    let sandbox = Sandbox::new(model);
    let row = |n: usize| {
        let truth = if n.is_multiple_of(4) { "relevant" } else { "irrelevant" };
        format!(
            "{n},\"item-{n}. 📱 The battery lasts two days, which is more than I had hoped for at this price.\",{truth}\n"
        )
    };
    sandbox.write("reviews.csv", "id,text,truth\n".to_owned() + &(0..39).map(row).collect::<String>());
    for (prompt, name) in [("Sort {{text}}", "first"), ("Label {{text}}", "second")] {
        let map = ["map", prompt, "reviews.csv", "--confidence", "--price", "1,2", "--name", name];
        sandbox.ganger(&[&map[..], &FIELDS].concat()).exits(0);
    }
    sandbox
}

#[track_caller]
fn review_in(browser: &str) {
    let sandbox = labelled_twice();
    play_in(browser, &sandbox, "review", |_| {});
    let rows = sandbox.ganger(&["result", "second", "--where", "ganger_corrected IS NOT NULL"]).exits(0);
    assert_eq!(rows.column("index"), [2, 3, 4]);
    let labels = Vec::from_iter(rows.column("output").into_iter().map(|output| output["label"].clone()));
    assert_eq!(labels, ["irrelevant", "relevant", "irrelevant"]);
}

#[test]
#[ignore = "needs a browser: run .ci/browser"]
fn rows_are_reviewed_from_the_keyboard() {
    review_in("chromium");
}

#[test]
#[ignore = "needs a browser: run .ci/browser"]
fn rows_are_reviewed_in_firefox_too() {
    review_in("firefox-esr");
}

#[test]
#[ignore = "needs a browser: run .ci/browser"]
fn scores_and_a_comparison_are_those_of_the_commands_and_lead_to_their_rows() {
    let sandbox = labelled_twice();
    for command in [&["status"][..], &["stats", "last"], &["score", "last"], &["diff", "first", "second"]] {
        keep_output(&sandbox, command);
    }
    play(&sandbox, "scores");
}

#[test]
#[ignore = "needs a browser: run .ci/browser"]
fn a_search_means_a_whole_label_and_minds_no_capital_composition_or_space() {
    let model = |call: &Call| {
        Answer::json(
            json!({"label": if item(call).unwrap().is_multiple_of(4) { "relevant" } else { "irrelevant" }}),
        )
    };
    let sandbox = Sandbox::new(model);
    let words = ["", "École", "E\u{301}cole", "Привет", "a battery"];
    let rows = (0..39).map(|n| format!("item-{n}. {}\n", words.get(n).unwrap_or(&"")));
    sandbox.write("rows.csv", "text\n".to_owned() + &rows.collect::<String>());
    sandbox
        .map(&FIELDS[..1].iter().chain(&["label: relevant|irrelevant"]).copied().collect::<Vec<_>>())
        .exits(0);
    play(&sandbox, "search");
}

#[test]
#[ignore = "needs a browser: run .ci/browser"]
fn a_row_shows_its_picture_and_an_export_says_what_it_cut() {
    let sandbox = Sandbox::new(|_| Answer::text("long ".repeat(7000)));
    sandbox.write("scan.png", png(300, 100));
    sandbox.ganger(&["map", "Read {{text}}", "scan.png"]).exits(0);
    play(&sandbox, "pictureAndExport");
}

#[test]
#[ignore = "needs a browser: run .ci/browser"]
fn lists_keep_the_users_place_and_say_what_is_reused() {
    let sandbox = Sandbox::new(|call| match call.schema {
        Some(_) => Answer::json((1..=10).map(|n| (format!("r{n}"), "fine")).collect()),
        None => diligent(call),
    });
    let sandbox = sandbox.with_rows(1).with_job("task = [{id = 'a', command = 'true'}]");
    (0..20).for_each(|_| _ = sandbox.job(&[]).exits(0));
    sandbox.map(&[]).exits(0);
    let sandbox = sandbox.with_rows(121);
    sandbox.map(&["--batch-size", "10", "--name", "packed"]).exits(0);
    play(&sandbox, "places");
}

#[test]
#[ignore = "needs a browser: run .ci/browser"]
fn each_group_shows_its_answer_and_leads_to_its_rows() {
    let sandbox = Sandbox::new(|call| match item(call) {
        Some(n) => Answer::json(json!({"team": (["red", "blue"][n % 2])})),
        None => diligent(call),
    });
    let sandbox = sandbox.with_rows(5);
    sandbox.map(&["--fields", "team: red|blue", "--group-by", "team", "--reduce", REDUCE]).exits(0);
    play(&sandbox, "groups");
}
