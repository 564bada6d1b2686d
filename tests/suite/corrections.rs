//! `ganger correct`, and the life of a correction.

use serde_json::json;

use crate::jobs::{marks, refusal};
use crate::sandbox::Sandbox;
use crate::scores::FIELDS;
use crate::stand_in::{Answer, Call};

/// Calls every row even, and fails at the fourth. A merge gives back its prompt.
fn all_even(call: &Call) -> Answer {
    match (&call.schema, marks(&call.prompt, "item").first()) {
        (None, _) => Answer::text(&call.prompt),
        (_, Some(3)) => refusal(),
        _ => Answer::json(json!({"kind": "even"})),
    }
}

fn map(sandbox: &Sandbox, prompt: &str, options: &[&str]) -> crate::process::Finished {
    sandbox.ganger(&[&["map", prompt, "rows.csv", "--name", "kinds"], &FIELDS[..], options].concat())
}

#[test]
fn an_edited_table_corrects_its_rows_though_it_was_sorted_and_filtered() {
    let sandbox = Sandbox::new(all_even);
    sandbox.write("rows.csv", "id,text\n007,item-0.\n008,item-1.\n009,item-2.\n010,item-3.\n");
    map(&sandbox, "Label {{text}}", &["--reduce", "Sum up"]).exits(3);
    sandbox.write("edited.csv", "id;text;kind;mine\n10;item-3.;odd;\n8;item-1.;ODD;\n7;item-0.;even;ok\n");
    sandbox.ganger(&["correct", "kinds", "edited.csv"]).exits(0).prints("2 cells in 2 rows").prints("mine");

    let row = &sandbox.ganger(&["result", "--rows"]).json_lines()[1];
    assert_eq!(
        json!([row["output"], row["corrected"], row["model_output"]]),
        json!([{"kind": "odd"}, ["kind"], {"kind": "even"}])
    );
    let calls = sandbox.calls().len();
    sandbox
        .ganger(&["resume", "kinds"])
        .exits(0)
        .prints("item-3.")
        .prints("even 2 (50%), odd 2")
        .says("no random sample");
    assert_eq!(sandbox.calls().len(), calls + 1);

    sandbox.ganger(&["result", "--rows", "-o", "out.xlsx"]).exits(0);
    sandbox.ganger(&["correct", "kinds", "out.xlsx"]).exits(0).prints("0 cells");
    sandbox.write("stale.csv", "id,text,kind\n008,item-1.,even\n");
    sandbox.ganger(&["correct", "kinds", "stale.csv"]).exits(0).prints("0 cells");
}

#[test]
fn nothing_is_corrected_unless_every_edit_is_sound() {
    let sandbox = Sandbox::new(all_even).with_rows(3);
    map(&sandbox, "Label {{text}}", &[]).exits(0);
    for (row, fault) in [
        ("item-1.,prime", "line 3: kind: `prime` is not among"),
        ("item-9.,odd", "no record"),
        ("item-1.,", "null"),
    ] {
        sandbox.write("edited.csv", format!("text,kind\nitem-0.,odd\n{row}\n"));
        sandbox.ganger(&["correct", "last", "edited.csv"]).exits(2).says(fault);
    }
    assert_eq!(sandbox.status()["tallies"][0]["counts"], json!({"even": 3}));
    assert!(sandbox.ganger(&["result"]).json_lines().iter().all(|row| row["corrected"].is_null()));
}

#[test]
fn a_correction_follows_its_record_and_outlives_rm() {
    let sandbox = Sandbox::new(all_even).with_rows(3);
    map(&sandbox, "Label {{text}}", &[]).exits(0);
    let first = sandbox.status()["run"].as_str().unwrap().to_owned();
    sandbox.write("edited.csv", "text,kind\nitem-1.,odd\n");
    sandbox.ganger(&["correct", "kinds", "edited.csv"]).exits(0);
    sandbox.ganger(&["rm", "kinds"]).exits(2).says("only copy of 1 correction");

    sandbox.write("rows.csv", "added,text\na,item-5.\nb,item-1.\n");
    let later = map(&sandbox, "Another prompt: {{text}}", &[])
        .exits(0)
        .says("apply to 1 row")
        .says("0.0% right (0 of 1");
    assert_eq!(later.column("output"), [json!({"kind": "even"}), json!({"kind": "odd"})]);
    assert_eq!(
        sandbox.map(&FIELDS).exits(0).column("output")[1],
        json!({"kind": "even"}),
        "without the name"
    );

    sandbox.ganger(&["rm", &first]).exits(0);
    sandbox.ganger(&["rm", "kinds"]).exits(2);
    sandbox.ganger(&["rm", "kinds", "--force"]).exits(0).says("1 correction");
}

#[test]
fn a_corrected_row_changes_its_group() {
    let sandbox = Sandbox::new(all_even).with_rows(3);
    map(&sandbox, "Label {{text}}", &["--group-by", "kind", "--reduce", "Sum up"]).exits(0);
    sandbox.write("edited.csv", "text,kind\nitem-1.,odd\n");
    sandbox.ganger(&["correct", "kinds", "edited.csv"]).exits(0).prints("resume");
    let answers = sandbox.ganger(&["resume", "kinds"]).exits(0).column("output");
    assert_eq!(
        Vec::from_iter(answers.iter().map(|answer| marks(answer.as_str().unwrap(), "item"))),
        [vec![0, 2], vec![1]]
    );
}

#[test]
fn a_member_of_an_exploded_list_is_corrected_in_its_place() {
    let answer = json!({"items": [{"name": "pen", "cost": 1}, {"name": "ink", "cost": 2}]});
    let sandbox = Sandbox::new(move |_| Answer::json(answer.clone())).with_rows(1);
    sandbox.map(&["--fields", "items: [{name, cost: int}]", "--explode", "items"]).exits(0);
    sandbox.write("edited.csv", "text,name,cost\nitem-0.,ink,20\n");
    sandbox.ganger(&["correct", "last", "edited.csv"]).exits(0);
    let costs = sandbox
        .ganger(&["result"])
        .column("output")
        .into_iter()
        .map(|output| output["items"]["cost"].clone());
    assert_eq!(Vec::from_iter(costs), [1, 20]);
}
