//! `--escalate`: a cheap model and a strong one.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::jobs::{marks, refusal};
use crate::sandbox::Sandbox;
use crate::scores::{FIELDS, parity};
use crate::stand_in::{Answer, Call};

const ROWS: usize = 600;
const CASCADE: [&str; 6] = ["--escalate", "openai:strong", "--agreement", "0.9", "--price", "1,1"];

/// The cheap model is wrong on every fifth row, and mostly knows it. It fails at row 7.
fn models(call: &Call) -> Answer {
    let items = marks(&call.prompt, "item");
    match (&call.schema, &*call.model, items[0]) {
        (None, ..) => Answer::text(format!("{} rows", items.len())),
        (_, "strong", n) => Answer::json(json!({"kind": parity(n)})),
        (.., 7) => refusal(),
        (.., n) => {
            let confidence = if n % 5 == 0 && n % 50 != 0 { 0.3 } else { 0.9 };
            Answer::json(
                json!({"kind": parity(n + usize::from(n % 5 == 0)), "ganger_confidence": confidence}),
            )
        }
    }
}

fn strong_rows(sandbox: &Sandbox) -> BTreeSet<usize> {
    sandbox
        .calls()
        .iter()
        .filter(|call| call.model == "strong")
        .map(|call| marks(&call.prompt, "item")[0])
        .collect()
}

#[test]
fn the_strong_model_is_paid_only_where_it_matters() {
    let sandbox = Sandbox::new(models).with_rows(ROWS);
    let run = sandbox.map(&[&FIELDS[..], &CASCADE].concat()).exits(0);
    let rows =
        run.says("not much cheaper").says("at least 90% of the rows").says("alone would cost").json_lines();
    let is_right = |(n, row): &(usize, &Value)| row["output"]["kind"] == parity(*n);
    assert!(rows.iter().enumerate().filter(is_right).count() >= ROWS * 9 / 10);

    let (asked, report) = (strong_rows(&sandbox), &sandbox.status()["cascade"]);
    assert!(asked.contains(&7) && asked.len() < ROWS / 2, "{}", asked.len());
    assert_eq!(json!([report["escalated"], report["kept"]]), json!([asked.len(), ROWS - asked.len()]));
    assert!(rows.iter().enumerate().all(|row| (row.1["escalated"] == true) == asked.contains(&row.0)));
    assert!(rows.iter().enumerate().filter(|row| asked.contains(&row.0)).all(|row| is_right(&row)));
}

#[test]
fn a_killed_cascade_goes_on_with_the_same_samples() {
    let options = [&FIELDS[..], &CASCADE, &["--reduce", "Count", "--dedupe"]].concat();
    let (whole, killed) = (Sandbox::new(models).with_rows(ROWS), Sandbox::new(models).with_rows(ROWS));
    whole.map(&options).exits(0).prints("600 rows");
    let process = killed.start_map(&[&options[..], &["-j", "1"]].concat());
    killed.provider.wait_for_calls(ROWS + 10);
    process.kill();
    let undecided = killed.ganger(&["result", "--rows"]).json_lines();
    assert!(undecided.iter().all(|row| row["status"] == "pending" || row["escalated"] == true));
    killed.map(&options).exits(0).prints("600 rows");
    assert_eq!(strong_rows(&killed), strong_rows(&whole));
    assert!(killed.calls().len() <= whole.calls().len() + 2, "the call in flight, and the row that failed");
}
