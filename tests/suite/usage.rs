//! Wrong usage exits 2 and names its cause, before any call, download or run.

use crate::jobs::*;
use crate::process::Launch;
use crate::sandbox::Sandbox;

/// With the embedded model too, since a late check would start its download.
#[track_caller]
fn is_refused(args: &[&str], cause: &str) {
    let sandbox = Sandbox::new(diligent);
    sandbox.write("in.csv", "title,body\na,b\n");
    sandbox.write("empty.csv", "title,body\n");
    sandbox.write("torn.jsonl", "{\"body\": 1}\n{\"body\": \n");
    sandbox.write("schema.json", r#"{"type": "nonsense"}"#);
    sandbox.write("typo.toml", "max_token = 5");
    assert_eq!(sandbox.ganger(args).exits(2).says(cause).stdout, "");
    if cfg!(feature = "local") {
        sandbox.bare(args).finish().exits(2).says(cause);
    }
    assert!(sandbox.calls().is_empty() && !sandbox.store().exists());
}

#[test]
fn a_missing_file_is_named() {
    is_refused(&["map", "Label", "in.csv", "gone.csv"], "gone.csv");
    is_refused(&["map", "@gone.txt", "in.csv"], "gone.txt");
    is_refused(&["run", REQUEST, "gone.md"], "gone.md");
    is_refused(&["run", REQUEST, "--config", "gone.toml"], "gone.toml");
}

#[test]
fn an_unknown_column_is_answered_with_those_that_exist() {
    for named in ["review", "title", "body"] {
        is_refused(&["map", "Label {{review}}", "in.csv"], named);
    }
}

#[test]
fn an_input_that_is_empty_or_broken_is_named() {
    is_refused(&["map", "Label", "empty.csv"], "empty.csv");
    is_refused(&["map", "Label", "torn.jsonl"], "torn.jsonl");
    is_refused(&["run", " "], "empty");
}

#[test]
fn a_bad_schema_is_named() {
    is_refused(&["map", "Label", "in.csv", "--schema", "schema.json"], "schema.json");
    is_refused(&["map", "Label", "in.csv", "--schema", "in.csv"], "JSON Schema");
    is_refused(&["map", "Label", "in.csv", "--fields", "stars: [int"], "--fields");
}

#[test]
fn a_bad_option_is_named() {
    for option in ["--workers", "--temperature", "--max-tokens", "--task-timeout", "--retries", "--colour"] {
        is_refused(&["map", "Label", "in.csv", option, "lots"], option);
    }
    is_refused(&["run", REQUEST, "-j", "0"], "--workers");
    is_refused(&["run", REQUEST, "-m", "opnai:m"], "did you mean `openai:m`");
    is_refused(&["run", REQUEST, "--single", "--role", "wizard"], "wizard");
    is_refused(&["run", REQUEST, "--config", "typo.toml"], "did you mean `max_tokens`");
}

#[test]
fn a_bad_limit_on_tasks_is_named_even_where_nothing_is_split() {
    is_refused(&["run", REQUEST, "--single", "--max-tasks", "lots"], "--max-tasks");
    is_refused(&["map", "Label", "in.csv", "--max-tasks", "lots"], "--max-tasks");
}

#[test]
fn an_output_that_cannot_be_written_is_found_out_first() {
    is_refused(&["map", "Label", "in.csv", "-o", "in.csv"], "never overwritten");
    is_refused(&["map", "Label", "in.csv", "-o", "out.docx"], "out.docx");
    is_refused(&["map", "Label", "in.csv", "-o", "in.csv/out.csv"], "out.csv");
}
