//! The guides' commands, typed as written, against a stand-in that fills in whatever schema it is given.

use std::fs;
use std::path::Path;
use std::process::Command;

use calamine::{Data, Reader, Xlsx, open_workbook};
use serde_json::{Value, json};

use crate::process::{Finished, Launch};
use crate::sandbox::Sandbox;
use crate::stand_in::{Answer, Call};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn example(schema: &Value, prompt: &str) -> Value {
    let kind = schema["type"].as_str().or(schema["type"][0].as_str());
    match (kind, schema["enum"].as_array()) {
        (_, Some(choices)) => choices[usize::from(!prompt.contains("invoice"))].clone(),
        (Some("object"), _) => {
            let fields = schema["properties"].as_object().unwrap().iter();
            fields.map(|(name, field)| (name.clone(), example(field, prompt))).collect()
        }
        (Some("array"), _) => json!([example(&schema["items"], prompt), example(&schema["items"], prompt)]),
        (Some("boolean"), _) => json!(true),
        (Some("number"), _) if schema["maximum"] == 1 => json!(0.9),
        (Some("number" | "integer"), _) => json!(24.5),
        _ if schema["format"] == "date" => json!("2027-03-14"),
        _ => json!("Payment is due"),
    }
}

fn filling(call: &Call) -> Answer {
    let record = call.prompt.lines().next_back().unwrap_or_default();
    call.schema.as_ref().map_or(Answer::text("Some words."), |schema| Answer::json(example(schema, record)))
}

/// Runs every `sh` block of a guide in one shell, beside a copy of the examples.
fn follow(guide: &str) -> (Sandbox, Finished) {
    let sandbox = Sandbox::new(filling);
    for entry in
        ignore::Walk::new(format!("{ROOT}/examples")).flatten().filter(|entry| entry.path().is_file())
    {
        let name = entry.path().strip_prefix(ROOT).unwrap().to_str().unwrap();
        sandbox.write(name, fs::read(entry.path()).unwrap());
    }
    let text = fs::read_to_string(format!("{ROOT}/docs/guides/{guide}.md")).unwrap();
    let script =
        String::from_iter(text.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap()));
    let (ganger, mut shell) = (sandbox.command(&[]), Command::new("sh"));
    let path = format!("{}:/usr/bin:/bin", Path::new(ganger.get_program()).parent().unwrap().display());
    shell
        .env_clear()
        .envs(ganger.get_envs().filter_map(|(name, value)| Some((name, value?))))
        .env("PATH", path);
    let finished = shell.args(["-ec", &script]).current_dir(sandbox.path(".")).finish().exits(0);
    (sandbox, finished)
}

fn sheet(sandbox: &Sandbox, name: &str) -> Vec<Vec<Data>> {
    let mut book: Xlsx<_> = open_workbook(sandbox.path(name)).unwrap();
    book.worksheet_range_at(0).unwrap().unwrap().rows().map(<[_]>::to_vec).collect()
}

#[test]
fn label_filter_and_summarise() {
    let (sandbox, _) = follow("pipelines");
    assert!(sandbox.calls()[0].prompt.contains("billing: Invoices, charges"));
    assert_eq!(sheet(&sandbox, "replies.xlsx").len(), 1 + 2);
    assert!(sandbox.read("themes.csv").contains("billing,Some words.,succeeded,,2 of 2 inputs"));
}

#[test]
fn invoices_to_a_row_for_each_item() {
    let (sandbox, _) = follow("invoices");
    let rows = sheet(&sandbox, "items.xlsx");
    assert_eq!(rows[0][..6], ["path", "vendor", "due", "name", "amount", "evidence"]);
    assert!(
        rows.len() == 1 + 4 && matches!(rows[1][2..5], [Data::DateTime(_), _, Data::Float(24.5)]),
        "{rows:?}"
    );
    assert_eq!(sandbox.read("large.csv").lines().count(), 1 + 4);
}

#[test]
fn from_a_sample_to_the_full_run() {
    let (sandbox, shell) = follow("quality");
    shell
        .prints("PRECISION")
        .prints("rows changed")
        .prints("corrected 1 cell")
        .says("apply to 1 row")
        .says("cascade: kept");
    assert!(sheet(&sandbox, "routed.xlsx")[0].contains(&Data::String("ganger_corrected".into())));
}
