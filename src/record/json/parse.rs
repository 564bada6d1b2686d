//! Parses one JSON value losslessly: long numbers are not rounded, and a duplicate key is an error.

use std::borrow::Cow;

use serde_json::Value;

use crate::error::Error;
use crate::long_number::{self, end_of_string};
use crate::record::MAX_NESTING;

/// A record is copied a few times on its way to a model, and all the copies must fit in 2 GB.
const MAX_PARSED_MB: usize = 150;

pub(super) struct Parsed {
    pub(super) value: Value,
    /// A number was too long to hold, and has become a string.
    pub(super) quoted_a_number: bool,
}

pub(super) struct ParseError {
    pub(super) error: Error,
    /// How many lines below the start of the value.
    pub(super) lines_in: usize,
}

pub(super) fn exactly(json: &str, syntax_hint: &str) -> Result<Parsed, ParseError> {
    let refuse =
        |message: &str, hint: &str| ParseError { error: Error::usage(message).with_hint(hint), lines_in: 0 };
    let structure = Structure::of(json);
    if structure.depth > MAX_NESTING {
        return Err(refuse(&format!("this value is nested more than {MAX_NESTING} deep"), "flatten it"));
    }
    if json.len() + structure.overhead() > MAX_PARSED_MB * 1_000_000 {
        return Err(refuse(
            &format!(
                "this value would take more than {MAX_PARSED_MB} MB of memory, the limit for one record"
            ),
            "a record holds about a million values at most; split it, or drop its longest lists",
        ));
    }
    let quoted = long_number::quoted(json);
    let value = serde_json::from_str(&quoted).map_err(|cause| {
        // The parser counts lines from the start of the value, not of the file.
        let message = cause.to_string();
        let reason = message.rsplit_once(" at line ").map_or(&*message, |(reason, _)| reason);
        let problem = refuse(&format!("this is not valid JSON: {reason}"), syntax_hint);
        ParseError { lines_in: cause.line().saturating_sub(1), ..problem }
    })?;
    if count_keys(&value) < structure.keys {
        return Err(refuse("an object has the same key twice", "remove or rename one of the two"));
    }
    Ok(Parsed { value, quoted_a_number: matches!(quoted, Cow::Owned(_)) })
}

/// What a value holds, counted before parsing takes memory for it or drops any duplicate keys.
#[derive(Default)]
struct Structure {
    depth: usize,
    keys: usize,
    commas: usize,
    containers: usize,
}

impl Structure {
    fn of(json: &str) -> Self {
        let bytes = json.as_bytes();
        let mut structure = Self::default();
        let (mut at, mut depth) = (0, 0_usize);
        while let Some(byte) = bytes.get(at) {
            at += 1;
            match byte {
                b'"' => at = end_of_string(bytes, at),
                b':' => structure.keys += 1,
                b',' => structure.commas += 1,
                b'{' | b'[' => (depth, structure.containers) = (depth + 1, structure.containers + 1),
                b'}' | b']' => depth = depth.saturating_sub(1),
                _ => {}
            }
            structure.depth = structure.depth.max(depth);
        }
        structure
    }

    /// The bytes that the parsed form needs besides its text. Lists have spare room, the shortest for four values.
    fn overhead(&self) -> usize {
        let bytes = [(self.commas, 128), (self.keys, 64), (self.containers, 384)];
        bytes.into_iter().map(|(count, each)| count * each).sum()
    }
}

fn count_keys(value: &Value) -> usize {
    match value {
        Value::Object(object) => object.len() + object.values().map(count_keys).sum::<usize>(),
        Value::Array(items) => items.iter().map(count_keys).sum(),
        _ => 0,
    }
}
