//! Reuse between runs, and batches.

use serde_json::{Map, Value, json};

use crate::jobs::{REDUCE, diligent, is_merge, marks, refusal, results};
use crate::sandbox::Sandbox;
use crate::stand_in::{Answer, Call};

/// Answers a batch with what `answer` gives for each of its rows, and any other call as [`diligent`] does.
fn batching<A: Fn(usize, usize) -> Option<Value>>(answer: A) -> impl Fn(&Call) -> Answer + use<A> {
    move |call| {
        if call.schema.as_ref().is_none_or(|schema| schema["properties"]["r1"].is_null()) {
            return diligent(call);
        }
        let rows = marks(&call.prompt, "item").into_iter().enumerate();
        let answers =
            rows.filter_map(|(place, row)| Some((format!("r{}", place + 1), answer(row, call.number)?)));
        Answer::json(Map::from_iter(answers).into())
    }
}

fn result(row: usize, _call: usize) -> Option<Value> {
    Some(format!("result-{row}.").into())
}

fn rows_of_each_call(sandbox: &Sandbox) -> Vec<Vec<usize>> {
    sandbox.calls().iter().filter(|call| !is_merge(call)).map(|call| marks(&call.prompt, "item")).collect()
}

#[test]
fn ten_rows_added_to_a_finished_file_cost_ten_calls() {
    let sandbox = Sandbox::new(diligent).with_rows(200);
    sandbox.map(&[]).exits(0);
    let sandbox = sandbox.with_rows(210);
    assert_eq!(sandbox.map(&[]).exits(0).says("200 earlier answers reused").column("output"), results(210));
    assert_eq!(sandbox.calls().len(), 210);
    assert_eq!(sandbox.status()["usage"]["reused"], 200);
}

#[test]
fn a_sample_is_the_same_each_time_and_costs_nothing_extra_later() {
    let sandbox = Sandbox::new(batching(result)).with_rows(100);
    let sample = sandbox.map(&["--sample", "10"]).exits(0).column("index");
    assert_eq!(sandbox.map(&["--sample", "10"]).exits(0).column("index"), sample);
    assert!(sample.len() == 10 && sample != Vec::from_iter(0..10));

    assert_eq!(sandbox.map(&["--batch-size", "7"]).exits(0).column("output"), results(100));
    let mut asked = rows_of_each_call(&sandbox).concat();
    asked.sort_unstable();
    assert_eq!(asked, Vec::from_iter(0..100));
}

#[test]
fn identical_rows_each_get_a_call_and_each_reuse_their_own_answer() {
    let sandbox = Sandbox::new(|call| Answer::text(call.number.to_string()));
    sandbox.write("rows.csv", "text\nsame\nsame\n");
    assert_eq!(sandbox.map(&["-j", "1"]).exits(0).column("output"), ["0", "1"]);
    sandbox.write("rows.csv", "text\nsame\nsame\nsame\n");
    assert_eq!(sandbox.map(&["-j", "1"]).exits(0).column("output"), ["0", "1", "2"]);
}

#[test]
fn nothing_is_reused_when_fresh_or_changed_or_removed() {
    let sandbox = Sandbox::new(diligent).with_rows(1);
    sandbox.map(&[]).exits(0);
    sandbox.ganger(&["rm", "last"]).exits(0);
    let changes: [&[&str]; 4] = [&[], &["--fresh"], &["--temperature", "1"], &["-m", "openai:other"]];
    for (earlier, change) in changes.into_iter().enumerate() {
        sandbox.map(change).exits(0);
        assert_eq!(sandbox.calls().len(), earlier + 2, "{change:?}");
    }
}

#[test]
fn a_batch_holds_the_instructions_once_and_every_row_reaches_the_reduce() {
    let sandbox = Sandbox::new(batching(result)).with_rows(25);
    let summary = sandbox.map(&["--batch-size", "10", "--reduce", REDUCE, "--json"]).exits(0).json();
    assert_eq!(summary["records"]["succeeded"], 25);
    let calls = sandbox.calls();
    assert_eq!(calls.len(), 3 + 1);
    assert_eq!(calls[0].prompt.matches("Label").count(), 1);
    assert_eq!(marks(&calls[3].prompt, "result"), Vec::from_iter(0..25));
}

#[test]
fn only_missing_and_invalid_answers_are_asked_for_again() {
    let sandbox = Sandbox::new(batching(|row, call| match (row, call) {
        (1, 0) => None,
        (3, 0) => Some(json!({"n": "three"})),
        _ => Some(json!({"n": row})),
    }));
    let sandbox = sandbox.with_rows(5);
    let outputs = sandbox.map(&["--batch-size", "5", "--fields", "n: int"]).exits(0).column("output");
    assert_eq!(outputs, Vec::from_iter((0..5).map(|n| json!({"n": n}))));
    assert_eq!(rows_of_each_call(&sandbox), [vec![0, 1, 2, 3, 4], vec![1, 3]]);
}

#[test]
fn a_refused_record_fails_alone_and_the_rest_of_its_batch_is_merged() {
    let answer = batching(result);
    let sandbox =
        Sandbox::new(move |call| if call.prompt.contains("item-5.") { refusal() } else { answer(call) });
    let sandbox = sandbox.with_rows(8);
    let summary = sandbox.map(&["--batch-size", "8", "--reduce", REDUCE, "--json"]).exits(3).json();
    assert_eq!(summary["failures"][0]["task"], "row-5");
    assert_eq!([&summary["records"]["succeeded"], &summary["records"]["total"]], [7, 8]);
    assert_eq!(marks(&sandbox.calls().pop().unwrap().prompt, "result"), [0, 1, 2, 3, 4, 6, 7]);
}

#[test]
fn batched_answers_are_reused_record_by_record_when_the_batches_shift() {
    let sandbox = Sandbox::new(batching(result)).with_rows(20);
    sandbox.map(&["--batch-size", "5"]).exits(0);
    sandbox.write("rows.csv", sandbox.read("rows.csv").replace("text\n", "text\nitem-98.\nitem-99.\n"));
    let summary = sandbox.map(&["--batch-size", "5", "--json"]).exits(0).json();
    assert_eq!(summary["usage"]["reused"], 20);
    assert_eq!(rows_of_each_call(&sandbox)[4..], [vec![98, 99]]);
}
