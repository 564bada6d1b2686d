//! From one table to the next: runs as inputs, filters, groups, exploded lists and shared calls.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::jobs::{marks, refusal};
use crate::pdf;
use crate::sandbox::Sandbox;
use crate::stand_in::{Answer, Call};

const FIELDS: [&str; 2] = ["--fields", "team: red|green|blue, size: int"];
const GROUPED: [&str; 4] = ["--group-by", "team", "--reduce", "Sum up {{team}}"];

fn label(n: usize) -> Value {
    json!({"team": (["red", "green", "blue"][n % 3]), "size": n})
}

/// Labels a record or a batch, and answers a merge with the records that it was shown.
fn labelling(call: &Call) -> Answer {
    let items = marks(&call.prompt, "item");
    match &call.schema {
        None => Answer::text(String::from_iter(items.iter().map(|n| format!("item-{n}.")))),
        Some(schema) if schema["properties"]["r1"].is_null() => Answer::json(label(items[0])),
        Some(_) => Answer::json((1..).zip(items).map(|(id, n)| (format!("r{id}"), label(n))).collect()),
    }
}

fn write_items(sandbox: &Sandbox, items: impl IntoIterator<Item = usize>) {
    sandbox.write(
        "rows.csv",
        items.into_iter().fold("text\n".to_owned(), |rows, n| rows + &format!("item-{n}.\n")),
    );
}

#[test]
fn a_runs_rows_are_the_next_ones_input_flat_and_typed() {
    let sandbox =
        Sandbox::new(|call| if call.prompt.contains("item-3.") { refusal() } else { labelling(call) })
            .with_rows(12);
    sandbox.map(&[&FIELDS[..], &["--name", "first"]].concat()).exits(3);
    let next =
        sandbox.ganger(&["map", "{{text}} {{team}}", "run:first", "--where", "team = 'red' and size > 2"]);
    let inputs = next.exits(0).says("no result for 1 of its 12").says("picks 2 of 11").column("input");
    assert_eq!(inputs, [6, 9].map(|n| json!({"text": format!("item-{n}."), "team": "red", "size": n})));
    assert_eq!(sandbox.calls().len(), 14);
    let picked = sandbox.ganger(&["result", "first", "--where", "size >= 10 or ganger_status = 'failed'"]);
    assert_eq!(picked.exits(0).column("index"), [3, 10, 11]);
}

#[test]
fn a_name_that_is_wrong_is_refused_before_any_call() {
    let sandbox = Sandbox::new(labelling).with_rows(2);
    for (options, words) in [
        (&["--where", "txet = 'a'"][..], "did you mean `text`"),
        (&["--where", "text = 'a'"], "picks none"),
        (&["--keep", "txet"], "--keep"),
        (&["--explode", "size"], "not a list"),
        (&["--group-by", "team"], "needs --reduce"),
        (&["--group-by", "taem", "--reduce", "Go"], "did you mean `team`"),
        (&["--reduce", "Of {{taem}}"], "--reduce"),
        (&["run:nobody"], "no run"),
    ] {
        sandbox.map(&[&FIELDS[..], options].concat()).exits(2).says(words);
    }
    assert!(sandbox.calls().is_empty() && sandbox.runs().is_empty());
}

#[test]
fn each_group_has_its_own_answer_tallies_and_coverage() {
    for options in
        [&[][..], &["--batch-size", "7"], &["--batch-size", "2", "--context-tokens", "700", "--dedupe"]]
    {
        let sandbox = Sandbox::new(labelling).with_rows(90);
        let rows =
            sandbox.map(&[&FIELDS[..], &GROUPED, options].concat()).exits(0).says("cover").json_lines();
        assert_eq!(Vec::from_iter(rows.iter().map(|row| &row["input"]["team"])), ["red", "green", "blue"]);
        for (first, row) in rows.iter().enumerate() {
            assert_eq!(
                marks(row["output"].as_str().unwrap(), "item"),
                Vec::from_iter((first..90).step_by(3))
            );
            assert_eq!(
                (&row["coverage"]["covered"], &row["tallies"][1]["numbers"]["min"]),
                (&json!(30), &json!(first as f64))
            );
        }
        assert!(sandbox.calls().iter().any(|call| call.prompt.contains("Sum up green")));
        assert_eq!(sandbox.ganger(&["result", "--rows"]).exits(0).json_lines().len(), 90);
    }
}

#[test]
fn only_changed_rows_and_their_groups_are_paid_for_again() {
    let sandbox = Sandbox::new(labelling).with_rows(30);
    let options = [&FIELDS[..], &GROUPED].concat();
    sandbox.map(&options).exits(0);
    write_items(&sandbox, [33, 36].into_iter().chain(1..30));
    sandbox.map(&options).exits(0);
    assert_eq!(sandbox.calls().len(), 30 + 3 + 2 + 1);
}

#[test]
fn a_row_that_is_tried_again_joins_its_group_and_no_other_is_merged_again() {
    let is_refusing = AtomicBool::new(true);
    let sandbox = Sandbox::new(move |call| {
        let is_refused = call.prompt.contains("item-4.") && is_refusing.swap(false, Ordering::Relaxed);
        if is_refused { refusal() } else { labelling(call) }
    })
    .with_rows(9);
    sandbox.map(&[&FIELDS[..], &GROUPED].concat()).exits(3).says("lacks row-4");
    assert_eq!(sandbox.ganger(&["resume", "last"]).exits(0).column("output")[1], "item-1.item-4.item-7.");
    assert_eq!(sandbox.calls().len(), 9 + 3 + 1 + 1);
}

#[test]
fn a_list_is_exploded_into_rows() {
    let sandbox = Sandbox::new(|call| {
        let items = (0..marks(&call.prompt, "item")[0]).map(|n| json!({"name": format!("n{n}"), "cost": n}));
        Answer::json(json!({"name": "shop", "items": Vec::from_iter(items)}))
    });
    sandbox.write("rows.csv", "id,text\n7,item-2.\n8,item-0.\n");
    let options = ["--fields", "name, items: [{name, cost: int}]", "--explode", "items", "--keep", "ID"];
    let rows = sandbox.map(&options).exits(0).json_lines();
    let members =
        Vec::from_iter(rows.iter().map(|row| json!([row["input"], row["output"]["items"]["cost"]])));
    assert_eq!(members, [json!([{"id": "7"}, 0]), json!([{"id": "7"}, 1]), json!([{"id": "8"}, null])]);

    sandbox.ganger(&["result", "--where", "cost > 0 or text = 'item-0.'", "-o", "out.csv"]).exits(0);
    let table = "\u{feff}id,name,items_name,cost,ganger_status,ganger_error\r\n7,shop,n1,1,succeeded,\r\n8,shop,,,succeeded,\r\n";
    assert_eq!(sandbox.read("out.csv"), table);
}

#[test]
fn records_with_the_same_prompt_share_a_call_and_all_count() {
    for (options, calls) in [(&["--dedupe"][..], 3), (&["--dedupe", "--batch-size", "2"], 2)] {
        let sandbox = Sandbox::new(labelling);
        write_items(&sandbox, [0, 1, 0, 2, 1, 0]);
        let run = sandbox.map(&[&FIELDS[..], options, &["--reduce", "List them"]].concat());
        run.exits(0).prints("item-0.item-1.item-0.item-2.item-1.item-0.").says("red 3").says("all 6 inputs");
        assert_eq!(
            (sandbox.calls().len(), &sandbox.status()["records"]["succeeded"]),
            (calls + 1, &json!(6))
        );
    }
}

#[test]
fn only_the_records_that_need_a_call_are_packed() {
    let sandbox = Sandbox::new(labelling).with_rows(2575);
    let options = [&FIELDS[..], &["--batch-size", "25"]].concat();
    sandbox.map(&options).exits(0);
    let edited = || (0..2575).map(|n| if n % 25 == 7 { n + 9000 } else { n });
    write_items(&sandbox, edited());
    assert_eq!(sandbox.map(&options).exits(0).column("output"), Vec::from_iter(edited().map(label)));
    assert_eq!(sandbox.calls().len(), 103 + 5);
}

#[test]
fn with_several_inputs_each_row_names_its_file() {
    let sandbox = Sandbox::new(labelling).with_rows(1);
    sandbox.write("more.jsonl", r#"{"text": "item-5."}"#);
    assert_eq!(sandbox.map(&["more.jsonl"]).exits(0).column("file"), ["rows.csv", "more.jsonl"]);
    let grouped = sandbox.map(&["more.jsonl", "--group-by", "ganger_file", "--reduce", "Go"]).exits(0);
    assert_eq!(grouped.column("input")[1], json!({"ganger_file": "more.jsonl"}));
}

#[test]
fn resume_reads_a_document_again_that_could_not_be_read() {
    let sandbox = Sandbox::new(labelling);
    sandbox.write("docs/a.txt", "item-0.");
    sandbox.write("docs/b.pdf", "%PDF-1.4 and no more");
    sandbox.ganger(&["map", "{{text}}", "docs"]).exits(3);
    sandbox.write("docs/b.pdf", pdf::with_pages(&[&pdf::text("item-1.")]));
    assert_eq!(sandbox.ganger(&["resume", "last"]).exits(0).column("output"), ["item-0.", "item-1."]);
}

#[test]
fn a_scan_keeps_its_picture_in_the_next_run() {
    let sandbox = Sandbox::new(|call| Answer::text(call.pictures.len().to_string()));
    sandbox.write("scan.pdf", pdf::with_pages(&[pdf::SCAN]));
    sandbox.ganger(&["map", "Read {{text}}", "scan.pdf"]).exits(0);
    assert_eq!(sandbox.ganger(&["map", "Again {{text}}", "run:last"]).exits(0).column("output"), ["1"]);
}

#[test]
fn many_labels_are_a_table_and_small_figures_show() {
    let sandbox = Sandbox::new(|call| {
        let n = marks(&call.prompt, "item")[0];
        Answer::json(json!({"kind": format!("k{}", n.min(6)), "rate": 2e-9}))
    })
    .with_rows(250);
    let run = sandbox.map(&["--fields", "kind: k0|k1|k2|k3|k4|k5|k6, rate: float"]).exits(0);
    run.says("kind:\n  k6  244   98%\n  k0    1   <1%\n").says("mean 0.000000002,");
}
