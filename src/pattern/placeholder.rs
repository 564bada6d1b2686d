//! A user's prompt, with `{{name}}` where values go.
//!
//! This is not a template language: users' prompts hold JSON and code, and their columns have names such as
//! `Price ($)`. Values are put in once and never scanned again.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Template(pub Vec<Piece>);

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Piece {
    Text(String),
    /// A name, then keys or indexes within its value.
    Value(Vec<String>),
    /// The whole record.
    Record,
}

impl Template {
    /// `resolve` is given each name in braces and the range of those braces. It returns the path that the name
    /// stands for, or nothing to leave it as text.
    pub fn parse<E>(
        prompt: &str,
        mut resolve: impl FnMut(&str, Range<usize>) -> Result<Option<Vec<String>>, E>,
    ) -> Result<Self, E> {
        let mut pieces = Vec::new();
        let (mut text_start, mut from) = (0, 0);
        while let Some(close) = prompt[from..].find("}}").map(|offset| from + offset) {
            let open = prompt[from..close].rfind("{{").map(|offset| from + offset);
            from = close + 2;
            if let Some(open) = open
                && let Some(path) = resolve(prompt[open + 2..close].trim(), open..from)?
            {
                pieces.extend([Piece::Text(prompt[text_start..open].into()), Piece::Value(path)]);
                text_start = from;
            }
        }
        pieces.push(Piece::Text(prompt[text_start..].into()));
        Ok(Self(pieces))
    }

    pub fn paths(&self) -> impl Iterator<Item = &[String]> {
        self.0.iter().filter_map(|piece| if let Piece::Value(path) = piece { Some(&**path) } else { None })
    }
}

/// The value that these keys and indexes lead to within `value`.
pub(crate) fn descend<'a>(value: &'a Value, keys: &[String]) -> Option<&'a Value> {
    keys.iter().try_fold(value, |value, key| match value {
        Value::Array(items) => items.get(key.parse::<usize>().ok()?),
        _ => value.get(key),
    })
}

/// Whether what stands between double braces is part of some JSON or code, rather than a name.
pub(crate) fn is_code(name: &str) -> bool {
    name.is_empty() || name.contains(['"', ':', '\n', '{', '}'])
}

/// Whether it would put nothing of use into a prompt.
pub(crate) fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => {
            text.chars().all(|c| c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}'))
        }
        Value::Array(items) => items.iter().all(is_blank),
        Value::Object(fields) => fields.values().all(is_blank),
        Value::Bool(_) | Value::Number(_) => false,
    }
}
