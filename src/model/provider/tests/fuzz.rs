//! Mutated answers, streams and errors, given to the readers of every wire format.

use std::collections::BTreeSet;

use reqwest::StatusCode;
use reqwest::header::{HeaderMap, HeaderValue};

use super::*;
use crate::model::provider::endpoint::Endpoint;
use crate::model::provider::failure::Fault;
use crate::model::provider::stream::Assembly;
use crate::model::tool::Opaque;
use crate::seeded::{assert_fits_ledger, fuzz, fuzz_text};
use crate::worker::Step;

const ANSWERS: [&str; 5] = [
    r#"{"choices":[{"finish_reason":"stop","message":{"content":"Hi","tool_calls":[{"id":"a","function":{"name":"f","arguments":"{\"n\":1}"}}]}}],"usage":{"prompt_tokens":9,"completion_tokens":2,"total_tokens":11,"prompt_tokens_details":{"cached_tokens":3}}}"#,
    r#"{"status":"completed","output":[{"type":"message","content":[{"type":"output_text","text":"Hi"}]},{"type":"function_call","call_id":"a","name":"f","arguments":"{}"}],"usage":{"input_tokens":9,"output_tokens":2}}"#,
    r#"{"stop_reason":"max_tokens","content":[{"type":"text","text":"Hi"},{"type":"tool_use","id":"a","name":"f","input":{}}],"usage":{"input_tokens":9,"cache_read_input_tokens":4,"output_tokens":2}}"#,
    r#"{"candidates":[{"finishReason":"STOP","content":{"parts":[{"text":"Hm","thought":true},{"functionCall":{"name":"f","args":{}}}]}}],"usageMetadata":{"promptTokenCount":9,"thoughtsTokenCount":2}}"#,
    r#"{"done":true,"message":{"content":"Hi","tool_calls":[{"function":{"name":"f","arguments":{}}}]},"prompt_eval_count":9,"eval_count":2}"#,
];

const STREAMS: [&str; 5] = [
    r#"{"choices":[{"delta":{"content":"Hi","reasoning_details":[{"type":"reasoning.text","index":0,"text":"Hm"}]}}]}
{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a","function":{"name":"f","arguments":"{\"n\""}}]}}]}
{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":":1}"}}]},"finish_reason":"tool_calls"}]}
{"usage":{"prompt_tokens":9,"completion_tokens":2}}
[DONE]"#,
    r#"{"type":"response.output_item.done","item":{"type":"function_call","call_id":"a","name":"f","arguments":"{}"}}
{"type":"response.completed","response":{"status":"completed","output":[],"usage":{"input_tokens":9}}}"#,
    r#"{"type":"message_start","message":{"usage":{"input_tokens":9}}}
{"type":"content_block_start","index":0,"content_block":{"type":"tool_use","id":"a","name":"f"}}
{"type":"content_block_delta","index":0,"delta":{"partial_json":"{}"}}
{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":2}}
{"type":"message_stop"}"#,
    r#"{"candidates":[{"content":{"parts":[{"text":"Hi"}]}}]}
{"candidates":[{"content":{"parts":[{"functionCall":{"name":"f"}}]},"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":9}}"#,
    r#"{"done":false,"message":{"content":"Hi","thinking":"Hm"}}
{"done":true,"done_reason":"stop","message":{"content":""},"eval_count":2}"#,
];

const ERRORS: [&str; 6] = [
    r#"{"error":{"code":"context_length_exceeded","message":"The maximum context length is 8,192 tokens. You requested 9000."}}"#,
    r#"{"error":{"code":429,"status":"RESOURCE_EXHAUSTED","message":"Slow down","details":[{"retryDelay":"2.5s"}]}}"#,
    r#"{"type":"error","error":{"type":"authentication_error","message":"dummy-key-0123 is no key"}}"#,
    r#"{"detail":[{"msg":"response_format is unknown"}],"n_ctx":512}"#,
    "<html><title>502 Bad Gateway</title></html>",
    "120",
];

fn endpoints() -> [Endpoint; 5] {
    APIS.map(|api| model_at("http://127.0.0.1:1", api).route.endpoint.clone())
}

fn read(api: Api, body: &Value) -> Result<Reply, Fault> {
    Ok(api.decode(body)?.into_reply(&ask("Go."), |turn| Opaque { origin: String::new(), turn, after: None }))
}

fn check(endpoint: &Endpoint, body: Result<Value, Fault>) {
    let request = ask("Go.");
    match body.and_then(|body| read(endpoint.api, &body)) {
        Ok(reply) => {
            reply.usage.into_iter().for_each(|usage| assert_fits_ledger(usage, reply.cost));
            let ids = BTreeSet::from_iter(reply.tool_calls.iter().map(|call| &call.id));
            assert_eq!(ids.len(), reply.tool_calls.len(), "two calls share an id");
            // The next worker reads it back from the journal.
            let stored = serde_json::to_string(&Step::Reply(reply)).unwrap();
            serde_json::from_str::<Step>(&stored).unwrap();
        }
        Err(fault) => {
            let Failure { message, retry_after, .. } = fault.into_failure(endpoint, &request);
            assert!(message.chars().count() <= 321 && !message.contains(char::is_control), "{message:?}");
            assert!(!message.contains(KEY), "{message}");
            assert!(retry_after.is_none_or(|wait| wait.as_secs() <= 24 * 60 * 60));
        }
    }
}

#[test]
fn fuzz_answers() {
    let endpoints = endpoints();
    fuzz(&ANSWERS, move |bytes| {
        let Ok(body) = serde_json::from_slice::<Value>(bytes) else { return };
        endpoints.iter().for_each(|endpoint| check(endpoint, Ok(body.clone())));
    });
}

#[test]
fn fuzz_streams() {
    let endpoints = endpoints();
    fuzz(&STREAMS, move |bytes| {
        for endpoint in &endpoints {
            let mut assembly = Assembly::new(endpoint.api);
            let read = bytes.split(|byte| *byte == b'\n').try_for_each(|event| assembly.read(event));
            check(endpoint, read.and_then(|()| assembly.finish()));
        }
    });
}

#[test]
fn fuzz_errors() {
    let [endpoint, ..] = endpoints();
    fuzz_text(&ERRORS, move |body| {
        for status in [400, 429, 503].map(|status| StatusCode::from_u16(status).unwrap()) {
            let wait = HeaderValue::from_str(body).map(|wait| (reqwest::header::RETRY_AFTER, wait));
            let headers = Box::new(HeaderMap::from_iter(wait));
            check(&endpoint, Err(Fault::Status { status, headers, body: body.into() }));
        }
        check(&endpoint, serde_json::from_str(body).or(Err(Fault::Junk)));
    });
}

#[test]
fn absurd_token_counts_still_fit_the_ledger() {
    let body =
        serde_json::json!({"content": [], "usage": {"input_tokens": u64::MAX, "output_tokens": u64::MAX}});
    assert_fits_ledger(read(Api::Anthropic, &body).ok().unwrap().usage.unwrap(), None);
}

#[test]
fn deeply_nested_arguments_leave_the_journal_readable() {
    let [chat, _, anthropic, ..] = endpoints();
    let nested = "[".repeat(124) + &"]".repeat(124);
    let as_value = format!(r#"{{"content":[{{"type":"tool_use","input":{nested}}}]}}"#);
    check(&anthropic, Ok(serde_json::from_str(&as_value).unwrap()));
    check(&chat, Ok(serde_json::from_str(&ANSWERS[0].replace(r#"{\"n\":1}"#, &nested)).unwrap()));
}
