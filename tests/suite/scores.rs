//! `--gold`, `score`, `diff` and `--confidence`.

use serde_json::{Value, json};

use crate::jobs::{marks, refusal};
use crate::sandbox::Sandbox;
use crate::stand_in::{Answer, Call};

pub const FIELDS: [&str; 2] = ["--fields", "kind: even|odd"];

pub fn parity(n: usize) -> &'static str {
    ["even", "odd"][n % 2]
}

/// Calls the first eight rows even, unless it is told to take care. It fails at the last.
fn careless(call: &Call) -> Answer {
    match (marks(&call.prompt, "item").first(), &call.schema) {
        (Some(19), Some(_)) => refusal(),
        (Some(&n), Some(_)) => Answer::json(
            json!({"kind": if n < 8 && !call.prompt.contains("care") { "even" } else { parity(n) }}),
        ),
        _ => Answer::text("Merged."),
    }
}

fn with_gold(answer: fn(&Call) -> Answer) -> Sandbox {
    let sandbox = Sandbox::new(answer);
    let rows = (0..20).map(|n| format!("{},item-{n}.\n", parity(n).to_uppercase()));
    sandbox.write("rows.csv", format!("Truth,text\n{},item-20.\n", String::from_iter(rows)));
    sandbox
}

#[test]
fn rows_are_scored_against_a_column_that_no_model_sees() {
    let sandbox = with_gold(careless);
    let options = ["map", "Label it.", "rows.csv", "--gold", "kind=truth", "--reduce", "What of the truth?"];
    sandbox
        .ganger(&[&options[..], &FIELDS].concat())
        .exits(3)
        .says("kind: 75.0% right (15 of 20; 95% interval 53.1% to 88.8%)");
    assert!(
        sandbox.calls().iter().all(|call| !call.prompt.contains("ODD") && !call.prompt.contains("Truth"))
    );
    assert_eq!(
        sandbox.ganger(&["result", "--rows"]).column("input")[1].to_string(),
        r#"{"Truth":"ODD","text":"item-1."}"#
    );

    let score = &sandbox.ganger(&["score", "last", "--json"]).exits(0).json()["scores"][0];
    assert_eq!(score, &sandbox.status()["scores"][0]);
    assert_eq!(
        score["labels"][1],
        json!({"label": "odd", "precision": 1.0, "recall": 0.5, "f1": 2.0 / 3.0, "support": 10})
    );
    assert_eq!(
        score["confusions"],
        json!([{"gold": "odd", "got": "even", "rows": 4}, {"gold": "odd", "got": null, "rows": 1}])
    );
    sandbox.ganger(&["score"]).exits(0).prints("PRECISION").prints("(no answer)");
}

#[test]
fn gold_that_cannot_be_used_is_reported_before_anything_is_spent() {
    let sandbox = with_gold(careless);
    sandbox
        .map(&["--fields", "kind: even|uneven", "--gold", "kind=truth"])
        .exits(2)
        .says("`ODD` for kind (10 rows)");
    sandbox.map(&[&FIELDS[..], &["--gold", "kind=text"]].concat()).exits(2).says("must not see");
    sandbox.map(&[&FIELDS[..], &["--gold", "knid=truth"]].concat()).exits(2).says("did you mean `kind`");
    assert!(sandbox.calls().is_empty());
}

#[test]
fn two_runs_are_compared_row_by_row() {
    let sandbox = with_gold(careless);
    sandbox.map(&[&FIELDS[..], &["--name", "v1"]].concat()).exits(3);
    let mut lines = Vec::from_iter(sandbox.read("rows.csv").lines().map(String::from));
    lines[1..].reverse();
    sandbox.write("rows.csv", lines.join("\n"));
    sandbox
        .ganger(&[&["map", "With care: {{text}}", "rows.csv", "--name", "v2"], &FIELDS[..]].concat())
        .exits(3);

    let counts = |options: &[&str]| {
        let diff = sandbox.ganger(&[&["diff", "v1", "v2", "--json"], options].concat()).exits(0).json();
        json!(["rows", "changed", "fixed", "broken"].map(|key| &diff[key]))
    };
    assert_eq!(
        (counts(&[]), counts(&["--gold", "kind=truth"])),
        (json!([21, 4, null, null]), json!([21, 4, 4, 0]))
    );
    sandbox
        .ganger(&["diff", "v1", "v2", "--gold", "kind=truth", "-o", "changed.csv"])
        .exits(0)
        .prints("could be chance (p = 0.125)");
    assert!(sandbox.read("changed.csv").contains("ODD,item-7.,even,odd,fixed"));
    sandbox.ganger(&["diff", "v1", "v2", "-o", "rows.csv"]).exits(2).says("never overwritten");
}

fn with_logprobs(call: &Call) -> Answer {
    let token = |text: &str, chance: f64| json!({"token": text, "logprob": chance.ln()});
    let chosen = json!({"token": "odd", "logprob": 0.6_f64.ln(), "top_logprobs": [token("odd", 0.6), token("even", 0.2)]});
    let (text, tokens) =
        (r#"{"kind":"odd"}"#, json!([token(r#"{"kind":""#, 1.0), chosen, token("\"}", 1.0)]));
    assert!(call.body["top_logprobs"].is_number());
    let part = json!({"type": "output_text", "text": text, "logprobs": tokens});
    Answer::raw(
        200,
        json!({
            "choices": [{"message": {"content": text}, "logprobs": {"content": tokens}}],
            "output": [{"type": "message", "content": [part]}],
            "message": {"content": text}, "logprobs": tokens,
        }),
    )
}

#[test]
fn confidence_comes_from_log_probabilities_in_every_format_that_has_them() {
    let sandbox = Sandbox::new(with_logprobs).with_rows(1);
    for (api, path) in [("openai", "/v1"), ("openai-responses", "/v1"), ("ollama", "")] {
        sandbox.write_user_config(&format!("[providers.acme]\napi = '{api}'"));
        let model =
            ["--confidence", "-m", "acme:m", "--base-url", &(sandbox.provider.url() + path), "--fresh"];
        let row = sandbox.map(&[&FIELDS[..], &model].concat()).exits(0).says("from log probabilities").json();
        assert_eq!((&row["output"], &row["confidence"]), (&json!({"kind": "odd"}), &json!(0.75)), "{api}");
    }
}

#[test]
fn without_them_it_is_the_models_own_word() {
    let sandbox = Sandbox::new(|call| {
        let answer = json!({"kind": "odd", "ganger_confidence": 0.4});
        match (call.body["logprobs"] == true, call.prompt.contains("r1:")) {
            (true, _) => Answer::error(400, "`logprobs` is not supported with this model"),
            (_, true) => Answer::json(json!({"r1": answer, "r2": answer})),
            _ => Answer::json(answer),
        }
    })
    .with_rows(3);
    let options = [&FIELDS[..], &["--confidence", "--batch-size", "2"]].concat();
    assert_eq!(
        sandbox.map(&options).exits(0).says("own word").column("confidence"),
        vec![Value::from(0.4); 3]
    );
    sandbox.ganger(&["result", "--where", "ganger_confidence < 0.5", "-o", "out.csv"]).exits(0);
    assert!(sandbox.read("out.csv").contains("ganger_confidence\r\nitem-0.,odd,succeeded,,0.4"));
}
