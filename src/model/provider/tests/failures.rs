//! How errors and broken connections are classified.

use std::time::Duration;

use serde_json::json;

use super::*;
use crate::graph::FailureKind::{Auth, Passing, Pressure, Provider, Quota, Refused, TooLong, Unreachable};
use crate::graph::{FailureKind, Overflow};

async fn failure(api: Api, answer: Answer) -> Failure {
    outcome(api, answer).await.unwrap_err()
}

async fn check(api: Api, cases: &[(FailureKind, u16, &str, &str)]) {
    for &(kind, status, code, message) in cases {
        let answer = Answer::error(status, message);
        let failure = failure(api, if code.is_empty() { answer } else { answer.code(code) }).await;
        assert_eq!((failure.kind, failure.unconfirmed), (kind, false), "{failure}");
        assert!(
            failure.message.contains(&status.to_string()) && failure.message.ends_with(message),
            "{failure}"
        );
    }
}

#[tokio::test]
async fn errors_of_openai_and_compatible_servers() {
    let cases = [
        (Pressure, 429, "rate_limit_exceeded", "Rate limit reached on tokens per min (TPM)"),
        (Pressure, 503, "server_is_overloaded", "Try again later."),
        (Quota, 429, "insufficient_quota", "You exceeded your current quota"),
        (Quota, 429, "project_spend_limit_exceeded", "Limit reached."),
        (Quota, 429, "rate_limit_exceeded", "Rate limit reached on requests per day (RPD)"),
        (Quota, 402, "", "Insufficient Balance"),
        (Auth, 401, "invalid_api_key", "Incorrect API key provided."),
        (Auth, 403, "", "Country, region, or territory not supported"),
        (Provider, 404, "model_not_found", "The model does not exist"),
        (Provider, 400, "", "a/b is not a valid model ID"),
        (Provider, 400, "unsupported_value", "'temperature' does not support 0.5 with this model."),
        (Provider, 308, "", "Moved."),
        (TooLong, 400, "context_length_exceeded", "Your input exceeds the context window of this model."),
        (Passing, 500, "", "The server had an error."),
        (Passing, 503, "", "The server had an error."),
        (Passing, 408, "", "Timed out."),
        (Passing, 400, "json_validate_failed", "Generated JSON does not match the expected schema."),
        (Refused, 400, "content_policy_violation", "The request was refused."),
        (Refused, 403, "", "This model requires moderation and your input was flagged"),
        (Refused, 422, "", "Unprocessable."),
    ];
    check(Api::ChatCompletions, &cases).await;
    check(Api::Responses, &cases).await;
}

#[tokio::test]
async fn errors_of_anthropic() {
    let cases = [
        (Pressure, 529, "", "Overloaded"),
        (Pressure, 429, "", "This request would exceed your rate limit."),
        (Quota, 400, "", "Your credit balance is too low"),
        (Quota, 400, "", "You have reached your specified API usage limits."),
        (Quota, 402, "billing_error", "Check your payment details."),
        (Auth, 401, "", "invalid x-api-key"),
        (Provider, 404, "", "model: big-high"),
        (Provider, 400, "", "`temperature` is deprecated for this model."),
        (TooLong, 413, "request_too_large", "Too many bytes."),
        (Refused, 400, "", "messages: text content blocks must be non-empty"),
    ];
    check(Api::Anthropic, &cases).await;
}

#[tokio::test]
async fn errors_of_gemini_and_ollama() {
    let gemini = [
        (Auth, 400, "API_KEY_INVALID", "API key not valid."),
        (Pressure, 429, "", "You exceeded your current quota, please check your plan and billing details."),
        (Pressure, 503, "", "The model is overloaded."),
        (Provider, 404, "", "models/big-high is not found"),
    ];
    check(Api::Gemini, &gemini).await;
    let ollama = [
        (Provider, 404, "", "model 'big-high' not found"),
        (Provider, 400, "", "\"big-high\" does not support thinking"),
        (Pressure, 503, "", "server busy, please try again."),
        (TooLong, 400, "", "the input length exceeds the context length"),
    ];
    check(Api::Ollama, &ollama).await;
}

#[tokio::test]
async fn geminis_details_tell_a_minute_from_a_day() {
    for (period, kind) in [("Minute", Pressure), ("Day", Quota)] {
        let quota = json!({ "quotaId": format!("GenerateRequestsPer{period}PerProjectPerModel") });
        let details = json!([{ "violations": [quota] }, { "retryDelay": "1.5s" }]);
        let body = json!({ "error": { "code": 429, "message": "You exceeded your current quota", "details": details } });
        let failure = failure(Api::Gemini, Answer::raw(429, body)).await;
        assert_eq!((failure.kind, failure.retry_after), (kind, Some(Duration::from_millis(1_500))));
    }
}

#[tokio::test]
async fn waits_are_read_from_headers() {
    let dates = [("date", "Sun, 01 Mar 2026 10:00:00 GMT"), ("retry-after", "Sun, 01 Mar 2026 10:00:07 GMT")];
    for (headers, milliseconds) in [
        (&[("retry-after", "2")][..], Some(2_000)),
        (&[("retry-after", "2"), ("retry-after-ms", "250")], Some(250)),
        (&dates, Some(7_000)),
        (&[("retry-after", "-1")], None),
        (&[("retry-after", "NaN")], None),
    ] {
        let answer = headers
            .iter()
            .fold(Answer::error(429, "Wait."), |answer, (name, value)| answer.header(*name, value));
        assert_eq!(
            failure(Api::ChatCompletions, answer).await.retry_after,
            milliseconds.map(Duration::from_millis)
        );
    }
}

#[tokio::test]
async fn an_overflow_gives_the_window_and_the_size() {
    for message in [
        "This model's maximum context length is 8192 tokens. However, your messages resulted in 9000 tokens.",
        "This model's maximum context length is 8,192 tokens. However, you requested 9,000 tokens",
        "maximum context length is 8192 tokens and your request has 9000 input tokens",
        "The decoder prompt (length 9000) is longer than the maximum model length of 8192.",
        "prompt is too long: 9000 tokens > 8192 maximum",
        "input length and `max_tokens` exceed context limit: 9000 + 100 > 8192, decrease input length",
        "The input token count (9000) exceeds the maximum number of tokens allowed (8192).",
        "request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it",
        "Request too large on tokens per min (TPM): Limit 8192, Requested 9000.",
    ] {
        let failure = failure(Api::ChatCompletions, Answer::error(400, message)).await;
        assert_eq!(failure.overflow, Some(Overflow { limit: 8192, used: Some(9000) }), "{message}");
    }
}

#[tokio::test]
async fn a_lost_reply_may_have_been_billed() {
    let junk = ["<html>Bad gateway</html>", "{\"choi", "{}", "[]", ""].map(|body| Answer::raw(200, body));
    for api in APIS {
        for answer in [Answer::reset(), Answer::half("Hello.")].iter().chain(&junk) {
            let failure = failure(api, answer.clone()).await;
            assert_eq!((failure.kind, failure.unconfirmed), (Passing, true), "{api:?} {answer:?}");
        }
    }
}

#[tokio::test]
async fn an_error_in_a_200_is_an_error() {
    for api in APIS {
        assert!(failure(api, Answer::error(200, "It broke.")).await.message.ends_with("It broke."));
    }
    let limited = json!({ "error": { "code": 429, "message": "Wait." } });
    let midway = json!({ "choices": [{ "message": { "content": "He" }, "error": { "code": 502, "message": "Gone." } }] });
    for (body, expected) in [(limited, (Pressure, false)), (midway, (Passing, true))] {
        let failure = failure(Api::ChatCompletions, Answer::raw(200, body)).await;
        assert_eq!((failure.kind, failure.unconfirmed), expected);
    }
}

#[tokio::test]
async fn a_failed_handshake_is_unreachable() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let model = model_at(&format!("https://{}", listener.local_addr().unwrap()), Api::ChatCompletions);
    std::thread::spawn(move || drop(listener.accept()));
    let failure = model.complete(&ask("Go.")).await.unwrap_err();
    assert_eq!((failure.kind, failure.unconfirmed), (Unreachable, false), "{failure}");
}

#[tokio::test]
async fn a_message_is_one_short_line_without_the_key_or_the_request() {
    let stand_in = StandIn::start(|call| {
        Answer::error(400, format!("Bad\n\u{1b}{KEY} in {} {}", call.prompt, "é".repeat(1_000)))
    });
    let request = ask("A private note on the rate limit of a bank.");
    let failure = model_at(&stand_in.url(), Api::ChatCompletions).complete(&request).await.unwrap_err();
    assert!(failure.message.starts_with("acme answered 400: Bad [key] in [request] éé"), "{failure}");
    assert_eq!((failure.kind, failure.message.chars().count()), (Refused, 321));
}

#[tokio::test]
async fn a_call_hangs_until_the_server_goes() {
    let stand_in = StandIn::start(|_| Answer::hang());
    let model = model_at(&stand_in.url(), Api::ChatCompletions);
    std::thread::spawn(move || stand_in.wait_for_calls(1));
    let failure = model.complete(&ask("Go.")).await.unwrap_err();
    assert_eq!((failure.kind, failure.unconfirmed), (Passing, true));
}

#[tokio::test]
async fn gateways_and_open_servers_have_errors_of_their_own() {
    let in_flight = json!({ "limit_source": "openrouter_in_flight_budget" });
    for (status, error, kind) in [
        (402, json!({ "message": "Insufficient credits", "metadata": in_flight }), FailureKind::Pressure),
        (403, json!({ "message": "Blocked by a guardrail" }), FailureKind::Refused),
        (404, json!({ "message": "No endpoints match your guardrail restrictions" }), FailureKind::Provider),
        (
            400,
            json!({ "message": "Failed to call a function.", "code": "tool_use_failed" }),
            FailureKind::Passing,
        ),
        (400, json!({ "message": "\"auto\" tool choice requires a parser" }), FailureKind::Provider),
    ] {
        let answer = Answer::raw(status, json!({ "error": error }));
        assert_eq!(outcome(Api::ChatCompletions, answer).await.unwrap_err().kind, kind, "{error}");
    }
}
