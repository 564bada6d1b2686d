//! Users' and models' values in a form that a browser leaves alone.
//!
//! JavaScript rounds long numbers, and moves the keys that look like numbers. So each number goes as text, and each
//! object as a list of pairs.

use serde_json::{Value, json};

use crate::text::plain;

/// An object becomes `{"fields": [[name, value], …]}`.
pub(super) fn value(value: &Value) -> Value {
    match value {
        Value::Null => Value::Null,
        Value::Array(members) => members.iter().map(self::value).collect(),
        Value::Object(fields) => {
            json!({"fields": Vec::from_iter(fields.iter().map(|(name, field)| (name, self::value(field))))})
        }
        other => plain(other).into(),
    }
}

/// Text as it is, and anything else as indented JSON.
pub(super) fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| format!("{value:#}"), str::to_owned)
}

/// Turns the arguments of each tool call in a step's input or output into text.
pub(super) fn with_written_arguments(mut body: Value) -> Value {
    fn write(body: &mut Value) {
        match body {
            Value::Array(members) => members.iter_mut().for_each(write),
            Value::Object(fields) => fields.iter_mut().for_each(|(name, field)| match name == "arguments" {
                true => *field = text(field).into(),
                false => write(field),
            }),
            _ => {}
        }
    }
    write(&mut body);
    body
}
