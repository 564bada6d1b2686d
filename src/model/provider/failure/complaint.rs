//! Reads a server's error, and decides what kind of failure it is.
//!
//! A status alone does not tell: a spent quota comes as a 429 or a 400, and so may a long prompt or a bad key.

use std::time::Duration;

use reqwest::StatusCode;
use serde_json::Value;

use super::{overflow, wait};
use crate::graph::{Failure, FailureKind};
use crate::model::provider::schema::Rejection;
use crate::model::{Message, Request};

const QUOTA: &[&str] = &[
    "insufficient_quota",
    "billing_error",
    "billing_not_active",
    "billing_hard_limit",
    "credit balance",
    "credit_balance",
    "credits are depleted",
    "insufficient balance",
    "insufficient credits",
    "spend_limit",
    "spend limit",
    "spending limit",
    "spending cap",
    "api usage limits",
];
const UNPAID: &[&str] = &["balance is too low", "arrearage", "recharge", "top up"];
/// With a 429 these mean the same, unless the limit is soon back.
const SPENT: &[&str] = &[
    "quota exceeded",
    "quota_exceeded",
    "quota has been",
    "quota exhausted",
    "quota_exhausted",
    "quota reached",
    "quota limit",
    "current quota",
    "your quota",
    "out of quota",
    "usage limit",
    "usage_limit",
    "usage cap",
    "daily",
    "weekly",
    "monthly",
    "per week",
    "per month",
    "out of credits",
    "out of tokens",
    "no credits",
    "credit limit",
    "credits exhausted",
    "credits_exhausted",
    "insufficient funds",
    "insufficient_balance",
    "budget exceeded",
    "budget_exceeded",
    "budget has been",
    "allowance",
    "payment required",
    "plan limit",
];
/// Google gives its limits for a minute in the words of a spent quota.
const SOON_BACK: &[&str] =
    &["minute", "per min", "per second", "per-second", "persecond", "concurren", "resource_exhausted"];
/// A "quota" that is back within this time is a rate limit.
const SHORT_WAIT: Duration = Duration::from_secs(300);
const DAILY_LIMIT: &[&str] = &["perday", "per day", "per-day", "per_day"];
const PRESSURE: &[&str] = &[
    "overloaded",
    "rate_limit",
    "rate limit",
    "resource_exhausted",
    "slow_down",
    "high demand",
    "server busy",
];
const BAD_KEY: &[&str] = &[
    "api_key_invalid",
    "invalid_api_key",
    "authentication_error",
    "api key not valid",
    "api key expired",
    "incorrect api key",
    "invalid api key",
];
const TOO_LONG: &[&str] = &[
    "context_length_exceeded",
    "exceed_context_size",
    "context length",
    "context window",
    "context size",
    "context limit",
    "maximum model length",
    "maximum prompt length",
    "prompt is too long",
    "input is too long",
    "input token count",
    "input tokens exceed",
    "string_above_max_length",
    "reduce the length of the messages",
    // One request above a limit on tokens a minute: no wait would let it through.
    "request too large",
];
const FILTERED: &[&str] =
    &["content_policy", "content_filter", "moderation", "flagged", "guardrail", "invalid_prompt"];
const NEVER_SERVED: &[&str] = &[
    "model_not_found",
    "model_decommissioned",
    "invalid model",
    "unknown model",
    "not a valid model",
    "model not exist",
    "model not found",
    "unsupported_parameter",
    "unsupported_value",
    "unsupported parameter",
    "unknown parameter",
    "unrecognized request argument",
    "failed_precondition",
    "does not support tools",
    "tool choice requires",
    "requires more system memory",
];
/// A server that objects to one of these settings will do so for every task.
const SETTINGS: &[&str] = &[
    "temperature",
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "maxoutputtokens",
    "reasoning",
    "thinking",
    "effort",
];
/// Groq's codes for a reply that broke a schema, which say nothing against the schema.
const BAD_GENERATION: &[&str] = &["json_validate_failed", "tool_use_failed"];
const SCHEMA_MODE: &[&str] = &[
    "schema",
    "response_format",
    "response format",
    "text.format",
    "output_config.format",
    "output_config: extra",
    "output format",
    "invalid format",
    "structured output",
    "json mode",
    "response_mime_type",
    "grammar",
];
const THIS_SCHEMA: &[&str] =
    &["invalid schema", "invalid json schema", "format.schema", "too complex", "too large", "too many"];
const PICTURES: &[&str] = &["image", "vision", "multimodal", "multi-modal", "content must be a string"];
const NOT_TAKEN: &[&str] = &[
    "not support",
    "unsupported",
    "only supported",
    "unknown variant",
    "no endpoints",
    "not a multimodal",
    "not enabled",
    "missing data",
    "must be a string",
];
/// An Anthropic key that serves several workspaces must say which one pays.
const WORKSPACE_HEADER: &str = "anthropic-workspace-id";
/// A shorter text might be in the server's message by chance.
const SHORTEST_ECHO_BYTES: usize = 24;

/// A server's error.
pub(in crate::model::provider) struct Complaint {
    /// 200 if the error came in a success and names no status of its own.
    status: u16,
    /// The server's own words, without any echo of the request.
    words: String,
    /// The words and the error's codes in lower case, to search.
    evidence: String,
    error: Value,
    has_pictures: bool,
    /// How long it asks us to wait.
    pub wait: Option<Duration>,
}

impl Complaint {
    pub fn in_error(status: StatusCode, body: &str, request: &Request) -> Self {
        let error = match serde_json::from_str::<Value>(body) {
            Ok(body) => {
                // Google wraps some errors in a list.
                let body = body.get(0).unwrap_or(&body);
                body.get("error").filter(|error| error.is_object()).unwrap_or(body).clone()
            }
            Err(_) if body.trim_start().starts_with('<') => Value::Null,
            Err(_) => body.into(),
        };
        let mut complaint = Self::new(status.as_u16(), error, request);
        if complaint.words.trim().is_empty() {
            complaint.words = status.canonical_reason().unwrap_or("no reason given").to_owned();
        }
        complaint
    }

    pub fn in_success(error: &Value, request: &Request) -> Self {
        let code = error["code"].as_u64().or_else(|| error["code"].as_str()?.parse().ok());
        let status = code.filter(|code| (400..600).contains(code)).map_or(200, |code| code as u16);
        Self::new(status, error.clone(), request)
    }

    fn new(status: u16, error: Value, request: &Request) -> Self {
        let words = without_echo(words(&error), request);
        let codes = ["code", "type", "status", "param", "details"].map(|field| error[field].to_string());
        let evidence = format!("{words} {}", codes.join(" ")).to_lowercase();
        Self {
            status,
            words,
            evidence,
            wait: wait::in_error(&error),
            error,
            has_pictures: request.all_pictures().next().is_some(),
        }
    }

    /// The failure, with `lead` in front of the server's words.
    pub fn failure(&self, lead: &str) -> Failure {
        let kind = self.kind();
        Failure {
            retry_after: self.wait,
            overflow: overflow::read(&self.error, &self.evidence).filter(|_| kind == FailureKind::TooLong),
            ..Failure::new(kind, format!("{lead}: {}", self.words))
        }
    }

    pub fn schema_rejection(&self) -> Option<Rejection> {
        // llama-server answers 500 to a schema from which it cannot make a grammar.
        let could_be = matches!(self.status, 200 | 400 | 422 | 500 | 501)
            && matches!(self.kind(), FailureKind::Refused | FailureKind::Provider | FailureKind::Passing)
            && !self.says(FILTERED)
            && !self.says(BAD_GENERATION);
        let rejection =
            if self.says(THIS_SCHEMA) || self.status == 500 { Rejection::Schema } else { Rejection::Mode };
        (could_be && self.says(SCHEMA_MODE)).then_some(rejection)
    }

    pub fn rejects_streaming(&self) -> bool {
        // Whole words, because gateways blame their "upstream".
        let mut words = self.evidence.split(|c: char| !c.is_ascii_alphabetic());
        matches!(self.status, 400 | 403 | 422 | 501)
            && words.any(|word| matches!(word, "stream" | "streaming"))
    }

    /// Whether the request was refused for a reason that another setting might remove.
    pub fn may_be_about_a_setting(&self) -> bool {
        matches!(self.status, 400 | 422)
            && matches!(self.kind(), FailureKind::Refused | FailureKind::Provider)
            && !self.says(FILTERED)
    }

    /// Servers say so with any status, a 404 and a 500 among them.
    fn rejects_pictures(&self) -> bool {
        self.has_pictures && self.says(PICTURES) && self.says(NOT_TAKEN)
    }

    pub fn is_about_bound_thinking(&self) -> bool {
        self.status == 400 && self.says(&["bound to a different conversation"])
    }

    /// OpenRouter holds credit for the longest reply that one request allows, and there is too little.
    pub fn is_too_dear(&self) -> bool {
        self.status == 402 && self.error.to_string().contains("weight_exceeds_budget")
    }

    /// The next step, where the server's own words do not give it.
    pub fn advice(&self) -> Option<&'static str> {
        if self.rejects_pictures() {
            return Some("the model cannot see pictures; name one that can with -m or --fallback-model; ");
        }
        if self.is_too_dear() {
            return Some("a lower --max-tokens needs less credit; ");
        }
        self.says(&[WORKSPACE_HEADER])
            .then_some("name the workspace with --header 'anthropic-workspace-id: ID'; ")
    }

    fn kind(&self) -> FailureKind {
        match self.status {
            401 | 407 => FailureKind::Auth,
            400 if self.says(&[WORKSPACE_HEADER]) => FailureKind::Auth,
            // These concern one request.
            _ if self.rejects_pictures() || self.is_too_dear() || self.is_about_bound_thinking() => {
                FailureKind::Refused
            }
            // OpenRouter holds credit for the calls in flight, and frees it as they end.
            402 if self.error["metadata"]["limit_source"] == "openrouter_in_flight_budget" => {
                FailureKind::Pressure
            }
            402 => FailureKind::Quota,
            // A rate limit's message may suggest paying for a higher one.
            _ if self.says(QUOTA) || self.says(UNPAID) && !self.says(PRESSURE) => FailureKind::Quota,
            413 => FailureKind::TooLong,
            429 if self.says(DAILY_LIMIT) => FailureKind::Quota,
            429 if self.says(&["request too large"]) => FailureKind::TooLong,
            429 if self.says(SPENT) && self.wait.map_or(!self.says(SOON_BACK), |wait| wait > SHORT_WAIT) => {
                FailureKind::Quota
            }
            429 | 498 | 529 => FailureKind::Pressure,
            _ if self.says(BAD_KEY) => FailureKind::Auth,
            200 | 400..=403 | 405..=499 if self.says(FILTERED) => FailureKind::Refused,
            403 if self.says(&["quota"]) && self.says(SPENT) => FailureKind::Quota,
            403 => FailureKind::Auth,
            300..=399 | 404 | 405 | 410 | 501 => FailureKind::Provider,
            _ if self.says(TOO_LONG) => FailureKind::TooLong,
            _ if self.says(NEVER_SERVED) => FailureKind::Provider,
            _ if self.says(PRESSURE) => FailureKind::Pressure,
            _ if self.says(BAD_GENERATION) => FailureKind::Passing,
            400 | 422 if self.says(SETTINGS) && !self.says(SCHEMA_MODE) => FailureKind::Provider,
            200 if self.says(&["unexpected endpoint"]) => FailureKind::Provider,
            408 => FailureKind::Passing,
            400..=499 => FailureKind::Refused,
            _ => FailureKind::Passing,
        }
    }

    pub fn says(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.evidence.contains(phrase))
    }
}

/// What a server's error means when another program passes it on as text.
pub(crate) fn failure_in_words(status: u16, words: &str, wait: Option<Duration>) -> Failure {
    let complaint = Complaint {
        status,
        words: String::new(),
        evidence: words.to_lowercase(),
        error: Value::Null,
        has_pictures: false,
        wait,
    };
    Failure { message: words.into(), ..complaint.failure("") }
}

fn words(error: &Value) -> String {
    match error {
        Value::String(text) => text.clone(),
        Value::Array(errors) => errors.iter().map(words).collect::<Vec<_>>().join("; "),
        // A validation error of FastAPI's, whose `input` is the request.
        Value::Object(fields) if fields.contains_key("loc") => {
            format!("{} {}", error["loc"], words(&error["msg"]))
        }
        Value::Object(_) => {
            let said =
                ["message", "detail", "error", "code", "type"].into_iter().map(|field| words(&error[field]));
            let said = said.into_iter().find(|text| !text.is_empty()).unwrap_or_default();
            // OpenRouter passes on the error of the provider behind it.
            match error["metadata"]["raw"].as_str() {
                Some(raw) => {
                    let inner = serde_json::from_str(raw).map_or_else(|_| raw.into(), |inner| words(&inner));
                    format!("{said}: {inner}")
                }
                None => said,
            }
        }
        _ => String::new(),
    }
}

fn without_echo(mut words: String, request: &Request) -> String {
    // Python servers print the offending part of the request after one of these.
    if let Some(start) = ["'input':", "input_value="].iter().filter_map(|mark| words.find(mark)).min() {
        words.truncate(start);
    }
    let turns = request.messages.iter().map(Message::text);
    for text in
        request.system.as_deref().into_iter().chain(turns).filter(|text| text.len() >= SHORTEST_ECHO_BYTES)
    {
        words = words.replace(text, "[request]");
        // An echo that is shortened or escaped has no end that could be found.
        if let Some(start) = words.find(&text[..text.floor_char_boundary(SHORTEST_ECHO_BYTES)]) {
            words.replace_range(start.., "[request]");
        }
    }
    words
}
