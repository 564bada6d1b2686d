//! Which replies become results, which are asked for again, and with what.

use serde_json::json;

use crate::jobs::*;
use crate::sandbox::Sandbox;
use crate::stand_in::Answer;

const STARS: [&str; 2] = ["--fields", "stars: int"];

/// One row, whose first call gets `first` and whose later calls get `then`.
fn answering(first: Answer, then: Answer) -> Sandbox {
    Sandbox::new(move |call| if call.number == 0 { first.clone() } else { then.clone() }).with_rows(1)
}

fn limits(sandbox: &Sandbox) -> Vec<Option<u64>> {
    sandbox.calls().iter().map(|call| call.max_tokens).collect()
}

#[test]
fn dressed_json_gives_the_real_answer_with_no_second_call() {
    let replies = [
        "```json\n{\"stars\": 4}\n```",
        "Certainly! Here it is: {\"stars\": 4} Anything else?",
        "<think>Perhaps {\"stars\": 1}? No.</think>\n{\"stars\": 4}",
        "<think>Begin with {\"stars\": </think>Here:\n```\n{\"stars\": 4}\n```",
    ];
    let sandbox = Sandbox::new(move |call| Answer::text(replies[item(call).unwrap()])).with_rows(4);
    assert_eq!(sandbox.map(&STARS).exits(0).column("output"), vec![json!({"stars": 4}); 4]);
    assert_eq!(sandbox.calls().len(), 4);
}

#[test]
fn an_empty_cut_off_or_junk_reply_is_neither_a_result_nor_kept_for_reuse() {
    let bad = [
        Answer::text(""),
        Answer::text(" \n"),
        Answer::text("<think>and that was all"),
        Answer::cut_short("The first half of"),
        Answer::half("a reply that was torn in two"),
        Answer::raw(200, "<html>Welcome to the proxy</html>"),
        Answer::raw(200, json!({"choices": []})),
        Answer::raw(200, json!({"error": {"message": "the upstream fell over", "code": 500}})),
    ];
    let rows = bad.len();
    let sandbox = Sandbox::new(move |call| bad[item(call).unwrap()].clone()).with_rows(rows);
    let options = ["--retries", "0", "--max-tokens", "50", "--patience", "1m"];

    let run = sandbox.map(&options).exits(1);
    assert_eq!(run.column("status"), vec!["failed"; rows]);
    assert!(run.column("output").iter().all(|output| output.is_null()));
    assert!(run.column("error")[7].as_str().unwrap().contains("the upstream fell over"));

    let sent = sandbox.calls().len();
    sandbox.map(&options).exits(1);
    assert_eq!(sandbox.calls().len(), 2 * sent);
}

#[test]
fn an_empty_reply_is_asked_for_again_as_it_was() {
    let sandbox = answering(Answer::text(""), Answer::text("at last"));
    assert_eq!(sandbox.map(&[]).exits(0).column("output"), ["at last"]);
    let calls = sandbox.calls();
    assert_eq!(calls[0].body, calls[1].body);
}

#[test]
fn a_reply_that_breaks_the_schema_is_asked_for_again_with_the_error_shown() {
    let sandbox = answering(Answer::json(json!({"stars": "plenty"})), Answer::json(json!({"stars": 5})));
    assert_eq!(sandbox.map(&STARS).exits(0).column("output"), [json!({"stars": 5})]);

    let calls = sandbox.calls();
    assert_eq!(calls.len(), 2);
    for shown in ["item-0.", r#"{"stars":"plenty"}"#, r#"at /stars: "plenty" is not of type "integer""#] {
        assert!(calls[1].prompt.contains(shown), "no {shown} in {}", calls[1].prompt);
    }
}

#[test]
fn a_limit_that_ganger_chose_is_raised_even_if_the_cut_off_reply_fits_the_schema() {
    let sandbox = answering(Answer::cut_short(r#"{"stars": 1}"#), Answer::json(json!({"stars": 5})));
    let run = sandbox.map(&["--fields", "stars: int", "--token-budget", "100000"]).exits(0);
    assert_eq!(run.column("output"), [json!({"stars": 5})]);
    assert_eq!(limits(&sandbox), [Some(1024), Some(4096)]);
}

#[test]
fn the_users_limit_is_never_raised() {
    let sandbox = answering(Answer::cut_short("The first half of"), Answer::text("The whole"));
    sandbox.map(&["--max-tokens", "4", "--token-budget", "100000"]).exits(1).says("raise --max-tokens");
    assert_eq!(limits(&sandbox), [Some(4)]);
}

#[test]
fn a_raised_limit_that_the_model_refuses_fails_the_row_and_does_not_pause_the_run() {
    let sandbox = answering(Answer::cut_short("The first"), Answer::error(400, "max_tokens is too large"));
    sandbox.map(&["--token-budget", "100000"]).exits(1).says("cut off").says("max_tokens is too large");
}
