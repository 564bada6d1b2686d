//! Classifies an agent's error messages. These lists add the CLIs' own phrases to those of the providers.

use std::time::Duration;

use jiff::ZonedDateTime;
use regex::regex;

use crate::graph::{Failure, FailureKind};
use crate::model::provider::failure_in_words;

const QUOTA_EXHAUSTED: &[&str] = &[
    "usage limit",
    "usage_limit",
    "hit your limit",
    "opus limit",
    "sonnet limit",
    "fable limit",
    "session limit",
    "weekly limit",
    "monthly limit",
    "daily limit",
    "hour limit",
    "out of extra usage",
    "out of credits",
    "quota exceeded",
    "quota_exceeded",
    "quota exhausted",
    "current quota",
    "daily quota",
    "no quota",
    "exhausted your",
    "premium request allowance",
    "spend cap",
    "upgrade to plus",
];
/// A brief throttle, whatever limit its words mention.
const THROTTLED: &[&str] = &["not your usage limit", "at capacity"];
const NOT_LOGGED_IN: &[&str] = &[
    "not logged in",
    "/login",
    "log in again",
    "sign in again",
    "unauthorized",
    "authentication failed",
    "authentication_failed",
    "authentication required",
    "failed to authenticate",
    "no authentication information",
    "invalid auth method",
    "set an auth method",
    "providerautherror",
    "api key is missing",
    "missing environment variable",
];
/// Gemini CLI, to an individual's login. It may come with any status.
const LOGIN_ENDED: &[&str] = &["client is no longer supported"];
const BAD_INVOCATION: &[&str] = &[
    "unknown option",
    "unknown argument",
    "unexpected argument",
    "cannot be used multiple times",
    "invalid value",
    "allowed choices",
    "modelnotfound",
    "issue with the selected model",
    "from --model flag is not available",
    "model is not supported",
    "error loading config",
    "offline mode requires",
];
const UNREACHABLE: &[&str] = &[
    "connection refused",
    "connectionrefused",
    "econnrefused",
    "enotfound",
    "eai_again",
    "unable to connect",
    "cannot connect",
    "could not connect",
    "connection failed",
    "error sending request",
    "fetch failed",
];
const TRANSIENT: &[&str] = &[
    "stream disconnected",
    "stream ended",
    "finish_reason",
    "connection reset",
    "connection error",
    "econnreset",
    "socket hang up",
    "timed out",
    "server_error",
    "internal server error",
    "operation cancelled",
];
/// Codex's message for any HTTP 500. It also mentions high demand, so it would look like a rate limit.
const SERVER_ERROR: &[&str] = &["may cause temporary errors"];
const EMPTY: &[&str] = &["empty response", "no response was returned"];
const UNKNOWN_SESSION: &[&str] = &[
    "no rollout found",
    "thread not found",
    "error resuming session",
    "no conversation found",
    "session not found",
    "no session",
];

/// Prefixes of the messages that say that a quota or rate limit was reached.
const NOTICE_STARTS: &[&str] = &[
    "api error:",
    "you've hit your ",
    "you have hit your ",
    "you've reached your ",
    "you have reached your ",
    "you exceeded your ",
    "you have exceeded your ",
    "you have exhausted your ",
    "you have no quota",
    "you're out of ",
    "your credit balance is too low",
    "quota exceeded for ",
    "rate limit reached for ",
];
/// These count only as a whole clause, since a real answer may start "Quota exceeded errors are…".
const NOTICE_CLAUSES: &[&str] = &[
    "claude ai usage limit reached",
    "claude usage limit reached",
    "usage limit reached",
    "usage limit exceeded",
    "session limit reached",
    "weekly limit reached",
    "5-hour limit reached",
    "credit balance is too low",
    "quota exceeded",
    "quota exhausted",
    "rate limit exceeded",
    "rate limit reached",
];
const VENDOR_NOTICES: &[&str] =
    &["api error:", "[api error:", "claude ai usage limit reached", "claude usage limit reached"];
const MAX_NOTICE_BYTES: usize = 500;
/// A "quota" that resets within this time is really a rate limit.
const SHORT_WAIT: Duration = Duration::from_secs(300);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(24 * 60 * 60);
/// A date further off than this has passed.
const LONGEST_LIMIT_DAYS: usize = 62;
/// A status with no meaning of its own, so that the message alone decides.
const NO_STATUS: u16 = 499;

/// The failure that `message` describes. `status` is that of the model's server, if the agent gave it.
pub(super) fn classify(message: &str, status: Option<u16>) -> Failure {
    let text = message.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    let status = status.or_else(|| status_in(&text));
    let wait = retry_after_in(&text).or_else(|| until_reset(message, &ZonedDateTime::now()));
    let mut failure = failure_in_words(status.unwrap_or(NO_STATUS), message, wait);
    failure.kind = match failure.kind {
        _ if says(THROTTLED) => FailureKind::Pressure,
        _ if says(LOGIN_ENDED) => FailureKind::Auth,
        kind @ (FailureKind::Auth | FailureKind::Quota | FailureKind::TooLong) => kind,
        _ if says(QUOTA_EXHAUSTED) && wait.is_some_and(|wait| wait <= SHORT_WAIT) => FailureKind::Pressure,
        _ if says(QUOTA_EXHAUSTED) => FailureKind::Quota,
        _ if says(SERVER_ERROR) => FailureKind::Passing,
        _ if says(BAD_INVOCATION) => FailureKind::Provider,
        kind if kind != FailureKind::Refused || status.is_some() => kind,
        _ if says(NOT_LOGGED_IN) => FailureKind::Auth,
        _ if says(&["too many requests"]) => FailureKind::Pressure,
        _ if says(UNREACHABLE) => FailureKind::Unreachable,
        _ if says(EMPTY) => FailureKind::BadAnswer,
        _ if says(TRANSIENT) => FailureKind::Passing,
        kind => kind,
    };
    failure.retry_after = wait.filter(|_| matches!(failure.kind, FailureKind::Pressure | FailureKind::Quota));
    failure
}

/// The failure, if the answer is only a message that a quota or rate limit was reached.
pub(super) fn limit_in_answer(answer: &str) -> Option<Failure> {
    let answer = Some(answer.trim()).filter(|answer| answer.len() <= MAX_NOTICE_BYTES)?;
    let text = answer.to_lowercase().replace('’', "'");
    let text = text.trim_start_matches('[').trim_start_matches("error:").trim_start();
    let is_clause = |rest: &str| !rest.trim_start_matches(' ').starts_with(char::is_alphanumeric);
    let is_notice = NOTICE_STARTS.iter().any(|start| text.starts_with(start))
        || NOTICE_CLAUSES.iter().any(|clause| text.strip_prefix(clause).is_some_and(is_clause));
    is_notice
        .then(|| classify(answer, None))
        .filter(|failure| matches!(failure.kind, FailureKind::Quota | FailureKind::Pressure))
}

/// The same for a plain-text agent. Its real answer may be a sentence about a limit, as in a translation, so only a
/// vendor's exact message counts.
pub(super) fn limit_in_plain_answer(answer: &str, prompt: &str) -> Option<Failure> {
    limit_in_answer(answer).filter(|_| is_vendor_notice(answer) && !prompt.contains(answer.trim()))
}

pub(super) fn is_vendor_notice(answer: &str) -> bool {
    let text = answer.trim().to_lowercase();
    VENDOR_NOTICES.iter().any(|start| text.starts_with(start))
}

/// Whether a CLI says that it cannot find the session that it was asked to resume.
pub(super) fn is_unknown_session(message: &str) -> bool {
    let text = message.to_lowercase();
    UNKNOWN_SESSION.iter().any(|phrase| text.contains(phrase))
}

fn status_in(text: &str) -> Option<u16> {
    let pattern = regex!(r#"(?:status|http|error|code|rejected)[ :("]{1,4}([45]\d\d)\b"#);
    pattern.captures(text)?.get(1)?.as_str().parse().ok()
}

fn retry_after_in(text: &str) -> Option<Duration> {
    let pattern = regex!(r"(?:again|retry|resets?)[ -](?:in|after):? (\d+(?:\.\d+)?) ?(ms|milli|s|m|h|d)");
    let (_, [number, unit]) = pattern.captures(text)?.extract();
    let seconds_each = match unit {
        "s" => 1.0,
        "m" => 60.0,
        "h" => 3600.0,
        "d" => 86_400.0,
        _ => 0.001,
    };
    Some(Duration::try_from_secs_f64(number.parse::<f64>().ok()? * seconds_each).ok()?.min(MAX_RETRY_AFTER))
}

/// The time until the moment in "resets 3:45pm (Europe/Paris)", "try again at Jan 3rd, 2027 3:45 PM" or
/// "limit reached|1798761600". With no zone, that is on this machine's clock, and with no date, the next such hour.
pub(super) fn until_reset(message: &str, now: &ZonedDateTime) -> Option<Duration> {
    if let Some(found) = regex!(r"limit reached\|(\d{10})\b").captures(message) {
        let seconds = found[1].parse::<i64>().ok()? - now.timestamp().as_second();
        return seconds.try_into().ok().map(Duration::from_secs);
    }
    let pattern = regex!(
        r"(?i)(?:resets?|again)(?: at| on)? (?:(?<month>[a-z]{3})[a-z]* (?<day>\d\d?)[a-z]{0,2},?(?: \d{4},?)?(?: at)? )?(?<hour>\d\d?)(?::(?<minute>\d\d))? ?(?<half>[ap])m\b(?: \((?<zone>[\w/+-]+)\))?"
    );
    let found = pattern.captures(message)?;
    let number = |group| found.name(group).map_or(Some(0), |digits| digits.as_str().parse::<i8>().ok());
    let hour = number("hour")? % 12 + if found["half"].eq_ignore_ascii_case("p") { 12 } else { 0 };
    let now = found.name("zone").map_or(Some(now.clone()), |zone| now.in_tz(zone.as_str()).ok())?;
    let mut today =
        now.with().time(jiff::civil::Time::new(hour, number("minute")?, 0, 0).ok()?).build().ok()?;
    if let Some(month) = found.name("month") {
        let date = format!("{} {}", month.as_str(), number("day")?);
        let mut days = std::iter::successors(Some(today), |day| day.tomorrow().ok()).take(LONGEST_LIMIT_DAYS);
        today = days.find(|day| day.strftime("%b %-d").to_string().eq_ignore_ascii_case(&date))?;
    }
    // The minute that is named may have just begun, with the limit not quite lifted.
    let minute = Duration::from_secs(60);
    let reset = if today.checked_add(minute).ok()? > now { today } else { today.tomorrow().ok()? };
    Some(Duration::try_from(now.duration_until(&reset)).unwrap_or(minute))
}
