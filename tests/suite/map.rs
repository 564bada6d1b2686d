//! `ganger map`: inputs, structured answers, outputs and wire formats.

use std::fs::File;

use serde_json::json;

use crate::jobs::*;
use crate::latch::Latch;
use crate::process::{Launch, wait_until};
use crate::sandbox::Sandbox;
use crate::stand_in::Answer;

const FIELDS: &str = "mood: good|bad, stars: int";

#[test]
fn a_csv_row_fills_the_prompt_and_comes_back_with_its_cells() {
    let sandbox = Sandbox::new(diligent);
    sandbox.write("in.csv", "Id,Review Text\n007,\"item-0., {{id}}\"\n");
    let run = sandbox.ganger(&["map", "{{id}}: {{review_text}}", "in.csv"]).exits(0);
    let input = json!({"Id": "007", "Review Text": "item-0., {{id}}"});
    let row =
        json!({"index": 0, "input": input, "status": "succeeded", "output": "result-0.", "error": null});
    assert_eq!(run.json(), row);
    assert_eq!(sandbox.calls()[0].prompt, "007: item-0., {{id}}");
}

#[test]
fn json_lines_keep_their_types_and_may_come_from_stdin() {
    let sandbox = Sandbox::new(diligent);
    sandbox.write("in.jsonl", "{\"text\": \"item-0.\", \"n\": 1}\n{\"text\": \"item-1.\", \"n\": [2]}\n");
    for input in ["in.jsonl", "-"] {
        let stdin = File::open(sandbox.path("in.jsonl")).unwrap();
        let run = sandbox.command(&["map", "Label {{text}}", input]).stdin(stdin).finish().exits(0);
        assert_eq!(run.column("output"), results(2));
        assert_eq!(run.column("input")[1]["n"], json!([2]));
    }
}

#[test]
fn a_text_file_is_one_record_or_one_for_each_line() {
    let sandbox = Sandbox::new(diligent);
    sandbox.write("a.txt", "item-0.\nitem-1.\n");
    sandbox.write("b.txt", "item-2.\n");
    let files = sandbox.ganger(&["map", "{{path}}: {{text}}", "a.txt", "b.txt", "-j", "1"]).exits(0);
    assert_eq!(files.column("output"), ["result-0.", "result-2."]);
    assert!(sandbox.calls()[0].prompt.starts_with("a.txt: item-0.\nitem-1."));
    assert_eq!(
        sandbox.ganger(&["map", "Label", "a.txt", "b.txt", "--lines"]).exits(0).column("output"),
        results(3)
    );
}

#[test]
fn fields_become_a_schema_and_then_columns() {
    let sandbox = Sandbox::new(|_| Answer::json(json!({"mood": "good", "stars": 4}))).with_rows(1);
    assert_eq!(sandbox.map(&["--fields", FIELDS, "-o", "out.csv"]).exits(0).stdout, "");
    assert_eq!(
        sandbox.calls()[0].schema.as_ref().unwrap()["properties"]["mood"]["enum"],
        json!(["good", "bad"])
    );
    let table = sandbox.read("out.csv");
    let lines: Vec<_> = table.trim_start_matches('\u{feff}').lines().collect();
    assert_eq!(lines, ["text,mood,stars,ganger_status,ganger_error", "item-0.,good,4,succeeded,"]);
}

#[test]
fn a_reply_that_breaks_the_schema_is_shown_its_fault_and_asked_for_again() {
    let sandbox = Sandbox::new(|call| Answer::json(json!({"stars": 6 - call.number}))).with_rows(1);
    let schema = json!({"type": "object", "properties": {"stars": {"type": "integer", "maximum": 5}}});
    sandbox.write("schema.json", schema.to_string());
    assert_eq!(sandbox.map(&["--schema", "schema.json"]).exits(0).json()["output"], json!({"stars": 5}));
    assert!(sandbox.calls()[1].prompt.split_once("cannot be used").unwrap().1.contains("stars"));
}

#[test]
fn reduce_prints_one_answer_from_all_results_while_the_rows_go_to_a_file() {
    let sandbox = Sandbox::new(diligent).with_rows(5);
    assert_eq!(sandbox.map(&["--reduce", REDUCE, "-o", "out.jsonl"]).exits(0).stdout.trim(), MERGED);
    assert_eq!(sandbox.calls().len(), 6);
    assert_eq!(marks(&sandbox.calls()[5].prompt, "result"), [0, 1, 2, 3, 4]);
    assert_eq!(marks(&sandbox.read("out.jsonl"), "result"), [0, 1, 2, 3, 4]);
}

#[test]
fn a_failed_reduce_says_how_to_get_the_rows_that_were_paid_for() {
    let sandbox = Sandbox::new(|call| if is_merge(call) { refusal() } else { diligent(call) }).with_rows(2);
    sandbox.map(&["--reduce", REDUCE]).exits(3).says("--rows");
    assert_eq!(sandbox.ganger(&["result", "--rows"]).exits(0).column("output"), results(2));
}

#[test]
fn resume_writes_the_file_that_the_first_command_named_without_needing_the_input() {
    let sandbox = Sandbox::new(refusing_once(&[1])).with_rows(3);
    sandbox.map(&["-o", "out.jsonl"]).exits(3);
    assert_eq!(sandbox.read("out.jsonl").lines().count(), 3);
    std::fs::remove_file(sandbox.path("rows.csv")).unwrap();
    sandbox.bare(&["resume", "last"]).finish().exits(0);
    assert_eq!(marks(&sandbox.read("out.jsonl"), "result"), [0, 1, 2]);
}

#[test]
fn rows_stream_out_in_input_order_whichever_finishes_first() {
    let release = Latch::new(1);
    let held = held_until(&release);
    let sandbox = Sandbox::new(move |call| if item(call) == Some(1) { held(call) } else { diligent(call) });
    let sandbox = sandbox.with_rows(4);
    let process = sandbox.start_map(&[]);
    wait_until("the first row", || process.stdout().ends_with('\n'));
    wait_until("the later rows are done", || sandbox.status()["tasks"]["succeeded"] == 3);
    assert_eq!(marks(&process.stdout(), "result"), [0]);
    release.arrive();
    assert_eq!(process.wait().exits(0).column("output"), results(4));
}

#[test]
fn exactly_32_calls_are_in_flight_from_the_first_row_to_the_last() {
    let waves: Vec<_> = (0..10).map(|_| Latch::new(32)).collect();
    let sandbox = Sandbox::new(move |call| {
        waves[call.number / 32].meet();
        diligent(call)
    });
    let sandbox = sandbox.with_rows(320);
    assert_eq!(sandbox.map(&["-j", "32"]).exits(0).column("output"), results(320));
    assert_eq!((sandbox.provider.peak_in_flight(), sandbox.calls().len()), (32, 320));
}

#[test]
fn every_wire_format_carries_a_prompt_a_schema_and_an_answer() {
    for (model, suffix, path) in FORMATS {
        let sandbox =
            Sandbox::new(|call| Answer::json(json!({"mood": "bad", "stars": item(call)}))).with_rows(3);
        sandbox.write_user_config("[providers.modern]\napi = 'openai-responses'");
        let url = sandbox.provider.url() + suffix;
        let run = sandbox.map(&["--fields", FIELDS, "-m", model, "--base-url", &url]).exits(0);
        assert_eq!(run.column("output"), [0, 1, 2].map(|n| json!({"mood": "bad", "stars": n})), "{model}");
        assert_eq!(Vec::from_iter(sandbox.calls().into_iter().map(|call| call.path)), [path; 3]);
        assert!(sandbox.calls()[0].schema.is_some(), "{model}");
    }
}

#[test]
fn a_dry_run_shows_the_first_prompt_and_leaves_no_trace() {
    let sandbox = Sandbox::new(diligent).with_rows(3);
    sandbox.map(&["--dry-run"]).exits(0).prints("3 tasks").prints("Label item-0.");
    assert_eq!((sandbox.calls().len(), sandbox.runs().len()), (0, 0));
}
