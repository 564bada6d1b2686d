//! `ganger correct`, and the life of a correction.

use serde_json::{Value, json};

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

const TEAM: [&str; 4] = ["--fields", "team: a|b|c", "--name", "teams"];

fn teams(sandbox: &Sandbox) -> Vec<Value> {
    let rows = sandbox.ganger(&["result", "teams"]).json_lines();
    rows.iter().map(|row| row["output"]["team"].clone()).collect()
}

/// Hands in a copy of the run's export, in which one text is replaced.
fn hand_in(sandbox: &Sandbox, file: &str, export: &str, [old, new]: [&str; 2]) -> crate::process::Finished {
    assert!(export.contains(old), "{export}");
    sandbox.write(file, export.replacen(old, new, 1));
    sandbox.ganger(&["correct", "teams", file])
}

fn export(sandbox: &Sandbox) -> String {
    sandbox.ganger(&["result", "teams", "-o", "export.csv"]);
    sandbox.read("export.csv")
}

#[test]
fn only_what_was_edited_in_a_sheet_counts_whenever_it_was_exported() {
    let sandbox =
        Sandbox::new(|call| Answer::json(json!({"team": if call.model == "new" { "c" } else { "a" }})));
    let sandbox = sandbox.with_rows(3);
    sandbox.map(&TEAM).exits(0);
    let first = export(&sandbox);
    hand_in(&sandbox, "one.csv", &first, ["item-0.,a", "item-0.,b"]).exits(0);
    let second = export(&sandbox);
    hand_in(&sandbox, "two.csv", &second, ["item-0.,b", "item-0.,c"]).exits(0);
    hand_in(&sandbox, "three.csv", &second, ["item-1.,a", "item-1.,b"]).exits(0);
    assert_eq!(teams(&sandbox), ["c", "b", "a"]);
    hand_in(&sandbox, "three.csv", &second, ["item-1.,a", "item-1.,a"]).exits(0);
    hand_in(&sandbox, "four.csv", &export(&sandbox), ["item-0.,c", "item-0.,b"]).exits(0);
    assert_eq!(teams(&sandbox), ["b", "a", "a"]);

    sandbox.map(&[&TEAM[..], &["-m", "openai:new"]].concat()).exits(0);
    hand_in(&sandbox, "old.csv", &first, ["item-0.,a", "item-0.,b"]).exits(2).says("the earlier run");
}

#[test]
fn a_persons_answer_stands_where_the_model_had_none_and_follows_renumbered_records() {
    let sandbox = Sandbox::new(|call| match call.prompt.contains("hard") {
        true => crate::jobs::refusal(),
        false => Answer::json(json!({"team": "a"})),
    });
    sandbox.write("rows.csv", "id,text\n1,easy\n2,hard\n3,\n4,hard\n");
    let options = [&TEAM[..], &["--dedupe"]].concat();
    sandbox.map(&options).exits(3);
    hand_in(&sandbox, "one.csv", &export(&sandbox).replace("\n3,,", "\n3,,c"), ["2,hard,", "2,hard,b"])
        .exits(0);
    assert_eq!(teams(&sandbox), ["a", "b", "c", "b"]);

    let calls = sandbox.calls().len();
    sandbox.write("rows.csv", "id,text\n7,hard\n8,easy\n");
    sandbox.map(&options).exits(0);
    assert_eq!((json!(teams(&sandbox)), sandbox.calls().len()), (json!(["b", "a"]), calls));
}

#[test]
fn what_a_spreadsheet_rewrites_is_no_edit() {
    let answer = json!({"sum": 0.300_000_000_000_000_04, "code": "1234567890123456789", "due": "2024-03-05"});
    let sandbox = Sandbox::new(move |_| Answer::json(answer.clone()));
    sandbox.write("rows.csv", "id,day,text\n1,2024-01-02,same\n2,2024-01-02,same\n");
    sandbox.map(&["--fields", "sum: float, code: str, due: date", "--name", "teams"]).exits(0);
    let saved = "id;day;text;sum;code;due\n1;1/2/2024;same;0,3;1,23457E+18;05.03.2024\n2;1/2/2024;same;0.3;x;3/5/24\n";
    hand_in(&sandbox, "saved.csv", saved, ["id", "id"]).exits(0);
    let rows = sandbox.ganger(&["result", "teams"]).json_lines();
    assert_eq!([&rows[0]["corrected"], &rows[1]["corrected"]], [&Value::Null, &json!(["code"])]);
}

#[test]
fn gold_is_neither_taken_for_an_answer_nor_passed_on_to_the_next_model() {
    let sandbox = Sandbox::new(|_| Answer::json(json!({"team": "a"})));
    sandbox.write("rows.csv", "text,team\nfirst,c\n");
    sandbox.map(&[&TEAM[..], &["--gold", "team=team"]].concat()).exits(0);
    sandbox.ganger(&["correct", "teams", "rows.csv"]).exits(2).says("team_output");
    sandbox.ganger(&["map", "Check this", "run:teams"]).exits(0).says("gold is left out");
    assert_eq!(sandbox.calls()[1].prompt, "Check this\n\ntext: first\nteam: a");
}
