//! The field type `quote`, whose words code finds in the record.

use serde_json::{Value, json};

use crate::pdf;
use crate::pictures::png;
use crate::sandbox::Sandbox;
use crate::stand_in::Answer;

fn quoting(words: &'static str) -> Sandbox {
    Sandbox::new(move |_| Answer::json(json!({"why": words})))
}

fn quote(sandbox: &Sandbox, file: &str) -> (Value, Value) {
    let row = sandbox.ganger(&["map", "Why? {{text}}", file, "--fields", "why: quote"]).exits(0).json();
    (row["output"]["why"].clone(), row)
}

#[test]
fn a_quote_comes_with_its_page_and_its_offsets_in_characters() {
    let sandbox = quoting("rent is  due");
    sandbox.write("a.pdf", pdf::with_pages(&[&pdf::text("Dear tenant"), &pdf::text("The rent is due")]));
    sandbox.write("b.txt", "Café: Rent is\ndue");
    let (found, row) = quote(&sandbox, "a.pdf");
    let [start, end] = ["start", "end"].map(|key| found[key].as_u64().unwrap() as usize);
    assert_eq!(
        (&row["input"]["text"].as_str().unwrap()[start..end], &found["page"]),
        ("rent is due", &json!(2))
    );
    let expected = json!({"text": "Rent is\ndue", "page": null, "start": 6, "end": 17});
    assert_eq!(quote(&sandbox, "b.txt").0, expected);
    assert_eq!(quote(&sandbox, "b.txt").0, expected, "when the answer is reused");
    assert_eq!(sandbox.calls().len(), 2);
    assert!(!sandbox.calls()[0].body.to_string().contains(r#""format":"quote""#));
}

#[test]
fn an_invented_quote_is_asked_for_again_and_then_fails_the_row() {
    let sandbox = Sandbox::new(|call| {
        let is_mended = call.prompt.contains("item-0") && call.prompt.contains("word for word");
        Answer::json(json!({"why": if is_mended { "item-0" } else { "made up" }}))
    })
    .with_rows(2);
    let rows =
        sandbox.map(&["--fields", "why: quote"]).exits(3).says("does not hold \"made up\"").json_lines();
    assert_eq!((&rows[0]["output"]["why"]["text"], &rows[1]["output"]), (&json!("item-0"), &Value::Null));
}

#[test]
fn in_a_batch_each_quote_must_be_from_its_own_record() {
    let sandbox = Sandbox::new(|call| match call.prompt.contains("r1:") {
        true => Answer::json(json!({"r1": {"why": "item-0"}, "r2": {"why": "item-0"}})),
        false => Answer::json(json!({"why": "item-1"})),
    })
    .with_rows(2);
    let outputs = sandbox.map(&["--fields", "why: quote", "--batch-size", "2"]).exits(0).column("output");
    assert_eq!(Vec::from_iter(outputs.iter().map(|output| &output["why"]["text"])), ["item-0", "item-1"]);
}

#[test]
fn a_quote_from_a_picture_is_marked_as_unchecked() {
    let sandbox = quoting("No entry");
    sandbox.write("a.png", png(10, 10));
    let (found, row) = quote(&sandbox, "a.png");
    assert_eq!(
        found,
        json!({"text": "No entry", "page": null, "start": null, "end": null, "checked": false})
    );
    assert!(row["notes"].to_string().contains("not checked"));
}

#[test]
fn work_with_no_record_refuses_a_quote() {
    let sandbox = quoting("").with_job("[[task]]\nid = 'a'\nprompt = 'Why?'\nfields = 'why: quote'");
    sandbox.job(&[]).exits(2).says("only a map");
}
