//! Parses one JSON value without the losses that a parser allows itself: rounded numbers and repeated keys.

use std::borrow::Cow;
use std::ops::Range;

use serde_json::Value;

use crate::error::Error;
use crate::record::MAX_NESTING;

/// No `f64` needs more digits than this, so a longer decimal did not come from one.
const FLOAT_DIGITS: usize = 17;

pub(super) struct Parsed {
    pub(super) value: Value,
    /// A number was too long to hold, and has become a string.
    pub(super) quoted_a_number: bool,
}

pub(super) struct Fault {
    pub(super) error: Error,
    /// How many lines below the start of the value.
    pub(super) lines_in: usize,
}

pub(super) fn exactly(json: &str, syntax_hint: &str) -> Result<Parsed, Fault> {
    let refuse =
        |message: &str, hint: &str| Fault { error: Error::usage(message).with_hint(hint), lines_in: 0 };
    let outline = Outline::of(json);
    if outline.depth > MAX_NESTING {
        return Err(refuse(&format!("this value is nested more than {MAX_NESTING} deep"), "flatten it"));
    }
    let value = serde_json::from_str(&quote(json, &outline.long_numbers)).map_err(|cause| {
        // The parser counts lines from the start of the value, not of the file.
        let message = cause.to_string();
        let reason = message.rsplit_once(" at line ").map_or(&*message, |(reason, _)| reason);
        let fault = refuse(&format!("this is not valid JSON: {reason}"), syntax_hint);
        Fault { lines_in: cause.line().saturating_sub(1), ..fault }
    })?;
    if count_keys(&value) < outline.keys {
        return Err(refuse("an object has the same key twice", "remove or rename one of the two"));
    }
    Ok(Parsed { value, quoted_a_number: !outline.long_numbers.is_empty() })
}

/// What the text of a value shows, and its parsed form no longer would.
#[derive(Default)]
struct Outline {
    depth: usize,
    keys: usize,
    long_numbers: Vec<Range<usize>>,
}

impl Outline {
    fn of(json: &str) -> Self {
        let bytes = json.as_bytes();
        let mut outline = Self::default();
        let (mut at, mut depth) = (0, 0_usize);
        while let Some(byte) = bytes.get(at) {
            let start = at;
            at += 1;
            match byte {
                b'"' => at = end_of_string(bytes, at),
                b':' => outline.keys += 1,
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth = depth.saturating_sub(1),
                b'-' | b'0'..=b'9' => {
                    let in_number =
                        |byte: &&u8| matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-');
                    at += bytes[at..].iter().take_while(in_number).count();
                    if would_be_rounded(&json[start..at]) {
                        outline.long_numbers.push(start..at);
                    }
                }
                _ => {}
            }
            outline.depth = outline.depth.max(depth);
        }
        outline
    }
}

fn end_of_string(bytes: &[u8], mut at: usize) -> usize {
    while let Some(found) = bytes.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        if bytes[at + found] == b'"' {
            return at + found + 1;
        }
        at += found + 2;
    }
    bytes.len()
}

fn would_be_rounded(number: &str) -> bool {
    if number.len() <= FLOAT_DIGITS || number.parse::<f64>().is_err() {
        return false;
    }
    if !number.contains(['.', 'e', 'E']) {
        return number.parse::<i64>().is_err() && number.parse::<u64>().is_err();
    }
    let mantissa = number.split(['e', 'E']).next().unwrap_or(number);
    mantissa.trim_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit).count() > FLOAT_DIGITS
}

fn quote<'a>(json: &'a str, numbers: &[Range<usize>]) -> Cow<'a, str> {
    if numbers.is_empty() {
        return json.into();
    }
    let mut quoted = String::new();
    let mut copied = 0;
    for number in numbers {
        quoted.extend([&json[copied..number.start], "\"", &json[number.clone()], "\""]);
        copied = number.end;
    }
    (quoted + &json[copied..]).into()
}

fn count_keys(value: &Value) -> usize {
    match value {
        Value::Object(object) => object.len() + object.values().map(count_keys).sum::<usize>(),
        Value::Array(items) => items.iter().map(count_keys).sum(),
        _ => 0,
    }
}
