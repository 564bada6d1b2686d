//! The reduce tree: whatever the window, every result reaches it once and whole, or the run says why not.

use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::jobs::{REDUCE, is_merge, item, marks, refusal, refusing_once, with_window};
use crate::sandbox::Sandbox;
use crate::stand_in::{Answer, Call};

/// A result of about `bytes` bytes, with a mark in its middle and another at its end.
fn long_result(row: usize, bytes: usize) -> Answer {
    let filler = "filler ".repeat(bytes / 14);
    Answer::text(format!("{filler}middle-{row}. {filler}end-{row}."))
}

/// Writes results of the given sizes, and merges by naming the call, which it keeps in `read`.
fn model(read: &Arc<Mutex<Vec<Call>>>, sizes: Vec<usize>) -> impl Fn(&Call) -> Answer + use<> {
    let read = Arc::clone(read);
    move |call| match item(call) {
        Some(row) => long_result(row, sizes[row]),
        None => {
            read.lock().unwrap().push(call.clone());
            Answer::text(format!("notes-{}.", call.number))
        }
    }
}

/// The marks of one kind that lie beneath the merge whose reply was `notes`.
fn beneath(notes: &str, read: &[Call], kind: &str) -> Vec<usize> {
    let calls = marks(notes, "notes")
        .into_iter()
        .map(|number| read.iter().find(|call| call.number == number).unwrap());
    calls.flat_map(|call| [marks(&call.prompt, kind), beneath(&call.prompt, read, kind)].concat()).collect()
}

#[track_caller]
fn assert_all_arrive_once(window: usize, tells: bool, sizes: Vec<usize>, options: &[&str]) -> Sandbox {
    let (read, rows) = (Arc::default(), sizes.len());
    let sandbox = Sandbox::new(with_window(window, tells, model(&read, sizes))).with_rows(rows);
    let answer = sandbox.map(&[&["--reduce", REDUCE], options].concat()).exits(0).says("covers all").stdout;
    for kind in ["middle", "end"] {
        let mut arrived = beneath(&answer, &read.lock().unwrap(), kind);
        arrived.sort_unstable();
        assert_eq!(arrived, Vec::from_iter(0..rows), "window {window}, {kind}");
    }
    sandbox
}

#[test]
fn a_few_large_results_do_not_overflow_the_parent() {
    let sandbox = assert_all_arrive_once(8000, true, vec![8000; 200], &["--context-tokens", "8000"]);
    assert!(sandbox.calls().iter().all(|call| call.prompt.len() <= 4 * 8000));
}

#[test]
fn facts_in_the_middle_and_at_the_end_of_results_longer_than_the_window_reach_the_merge() {
    assert_all_arrive_once(1000, true, vec![50, 30_000, 50, 9000], &[]);
}

#[test]
fn a_window_that_ganger_is_not_told_costs_few_extra_calls() {
    for tells in [true, false] {
        let calls = assert_all_arrive_once(4000, tells, vec![1200; 300], &[]).calls().len();
        assert!(calls <= 300 + 100, "{calls} calls");
    }
}

#[test]
fn every_input_reaches_the_tree_exactly_once() {
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let largest = random.choice([100, 2000, 12_000]).unwrap();
        let sizes = (0..random.usize(1..50)).map(|_| random.usize(..largest)).collect();
        let workers = random.usize(1..20).to_string();
        assert_all_arrive_once(random.usize(1000..4000), random.bool(), sizes, &["-j", &workers]);
    }
}

#[test]
fn summaries_that_do_not_shrink_end_the_tree_with_the_reason() {
    let sandbox = Sandbox::new(|_| long_result(0, 1500)).with_rows(6);
    let run = sandbox.map(&["--reduce", REDUCE, "--context-tokens", "1000"]);
    assert_eq!(run.exits(3).says("no shorter than what they summarise").stdout, "");
    assert_eq!(sandbox.calls().len(), 6 + 6);
}

#[test]
fn the_rows_beneath_a_failed_merge_are_named_as_lacking() {
    let sandbox = Sandbox::new(|call| match item(call) {
        Some(row) => long_result(row, 800),
        None if call.prompt.contains("end-2.") => refusal(),
        None => Answer::text("notes"),
    });
    let sandbox = sandbox.with_rows(6);
    let summary = sandbox.map(&["--reduce", REDUCE, "--context-tokens", "1000", "--json"]).exits(3).json();
    assert_eq!(summary["coverage"], json!({"inputs": 6, "covered": 4, "lacking": [2, 3]}));
}

#[test]
fn resume_redoes_only_the_merges_above_the_row_that_had_failed() {
    let sandbox = Sandbox::new(refusing_once(&[70])).with_rows(200);
    sandbox.map(&["--reduce", REDUCE, "--context-tokens", "1000"]).exits(3).says("it lacks row-70");
    let before = sandbox.calls();
    assert!(before.iter().filter(|call| is_merge(call)).count() > 2);

    sandbox.ganger(&["resume", "last"]).exits(0).says("covers all 200");
    let after = &sandbox.calls()[before.len()..];
    let mut read_again: Vec<_> = after.iter().flat_map(|call| marks(&call.prompt, "result")).collect();
    read_again.retain(|row| *row != 70);
    read_again.sort_unstable();
    let its_group = before.iter().find(|call| call.prompt.contains("result-69.")).unwrap();
    assert_eq!(read_again, marks(&its_group.prompt, "result"));
    assert!(after.iter().any(|call| call.prompt.contains("result-70.")));
}

#[test]
fn counts_and_sums_come_from_code_and_reach_both_the_model_and_the_user() {
    let sandbox = Sandbox::new(|call| match item(call) {
        Some(n) => Answer::json(
            json!({"mood": if n < 3 { "up" } else { "down" }, "late": n == 0, "n": n, "why": "x"}),
        ),
        None => Answer::text("done"),
    });
    let sandbox = sandbox.with_rows(4);
    let run =
        sandbox.map(&["--fields", "mood: up|down, late: bool, n: int, why", "--reduce", REDUCE]).exits(0);
    let merge = sandbox.calls().pop().unwrap().prompt;
    for figures in
        ["mood: up 3 (75%), down 1 (25%)", "late: false 3 (75%), true 1 (25%)", "n: sum 6, mean 1.5"]
    {
        assert!(merge.contains(figures) && run.stderr.contains(figures), "{figures}: {merge}");
    }
    assert!(!run.stderr.contains("why:"));
}

#[test]
fn a_tree_can_grow_again_when_resume_brings_many_more_results() {
    let refused = Mutex::new(Vec::from_iter(4..60));
    let sandbox = Sandbox::new(move |call| match item(call) {
        Some(row) if refused.lock().unwrap().extract_if(.., |other| *other == row).count() > 0 => refusal(),
        Some(row) => long_result(row, 800),
        None => Answer::text("notes ".repeat(100)),
    });
    let sandbox = sandbox.with_rows(60);
    sandbox.map(&["--reduce", REDUCE, "--context-tokens", "1000"]).exits(3).says("covers 4 of 60");
    sandbox.ganger(&["resume", "last"]).exits(0).says("covers all 60");
}
