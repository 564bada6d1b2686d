//! The names of columns: how they are matched, kept apart, and shared among inputs.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::MAX_COLUMNS;
use super::output::cell;
use crate::error::{Error, Result, closest};
use crate::text::abridged;

/// All the names together. They are kept to the end, and every record has a copy of its own.
const MAX_NAMES_MIB: usize = 4;

/// What a column is matched by: trimmed, in lower case, with `_` for each run of whitespace.
pub(crate) fn column_key(name: &str) -> String {
    joined_words(name, '_').to_lowercase()
}

pub(crate) fn find_column<'a>(name: &str, columns: &'a [String]) -> Option<&'a String> {
    let exact = columns.iter().find(|column| *column == name);
    exact.or_else(|| columns.iter().find(|column| column_key(column) == column_key(name)))
}

/// A hash of a record's values in these columns, which a trip through a spreadsheet leaves as it is.
pub(crate) fn content_key(columns: &[String], record: &Map<String, Value>) -> [u8; 16] {
    let mut hash = Sha256::new();
    for column in columns {
        hash.update(comparable(record.get(column).unwrap_or(&Value::Null)));
        hash.update([0]);
    }
    let digest = hash.finalize();
    std::array::from_fn(|index| digest[index])
}

/// A value as a cell, without what a spreadsheet changes: its white space, and the spelling of numbers and truth.
pub(crate) fn comparable(value: &Value) -> String {
    const EXACT_DIGITS: usize = 15;
    let text = joined_words(&cell(value), ' ');
    match text.parse::<f64>() {
        Ok(number)
            if number.is_finite() && text.bytes().filter(u8::is_ascii_digit).count() <= EXACT_DIGITS =>
        {
            number.to_string()
        }
        _ if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") => text.to_lowercase(),
        _ => text,
    }
}

pub(crate) fn unknown_column(name: &str, columns: &[String]) -> Error {
    const MOST_NAMED: usize = 40;
    let error = Error::usage(format!("there is no column `{name}` among {}", abridged(columns, MOST_NAMED)));
    match closest(name, columns.iter().map(String::as_str)) {
        Some(column) => error.with_hint(format!("did you mean `{}`?", column_key(column))),
        None => error.with_hint("use one of those"),
    }
}

/// A header's cell without the stray spaces and line breaks that nobody sees in a spreadsheet.
pub(super) fn tidy(name: &str) -> String {
    joined_words(name, ' ')
}

fn joined_words(name: &str, joint: char) -> String {
    let is_invisible = |c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}');
    let mut joined = String::with_capacity(name.len());
    for word in name.split(is_invisible).filter(|word| !word.is_empty()) {
        joined.extend((!joined.is_empty()).then_some(joint));
        joined.push_str(word);
    }
    joined
}

/// The names in use in one table.
#[derive(Default)]
pub(super) struct TakenNames {
    keys: HashSet<String>,
    /// The last ordinal tried for each name, so that thousands of repeats do not start over.
    ordinals: HashMap<String, usize>,
}

impl TakenNames {
    /// Takes `name` if it is free, and says whether it was.
    pub(super) fn take(&mut self, name: &str) -> bool {
        self.keys.insert(column_key(name))
    }

    /// Takes `name`, or else the first free one of `name_2`, `name_3`...
    pub(super) fn take_like(&mut self, name: &str) -> String {
        let mut candidate = name.to_owned();
        while !self.take(&candidate) {
            let ordinal = self.ordinals.entry(column_key(name)).or_insert(1);
            *ordinal += 1;
            candidate = format!("{name}_{ordinal}");
        }
        candidate
    }
}

/// The columns of all inputs so far. The first spelling of a name stands for the later ones.
#[derive(Default)]
pub(super) struct Columns {
    in_order: Vec<String>,
    name_bytes: usize,
    known: HashSet<String>,
    by_key: HashMap<String, String>,
}

impl Columns {
    /// The column that `name` belongs to, which is added if it is new.
    pub(super) fn share(&mut self, name: &str) -> Result<String> {
        match self.by_key.get(&column_key(name)) {
            Some(first) => Ok(first.clone()),
            None => self.add(name.to_owned()),
        }
    }

    /// Respells an object's keys as the columns that they belong to.
    pub(super) fn share_keys(&mut self, object: Map<String, Value>) -> Result<Map<String, Value>> {
        if object.keys().all(|key| self.known.contains(key)) {
            return Ok(object);
        }
        let own_keys: HashSet<String> = object.keys().cloned().collect();
        let mut shared = Map::with_capacity(object.len());
        for (key, value) in object {
            let mut column = if self.known.contains(&key) { key.clone() } else { self.share(&key)? };
            // One object may hold both `id` and `ID`, and neither may replace the other.
            if column != key && (own_keys.contains(&column) || shared.contains_key(&column)) {
                column = self.add(key)?;
            }
            shared.insert(column, value);
        }
        Ok(shared)
    }

    pub(super) fn into_names(self) -> Vec<String> {
        self.in_order
    }

    fn add(&mut self, name: String) -> Result<String> {
        if self.in_order.len() == MAX_COLUMNS {
            return Err(Error::usage(format!("the inputs have more than {MAX_COLUMNS} different columns"))
                .with_hint("make each record an object with the same few keys, and nest the rest"));
        }
        self.name_bytes += name.len();
        if self.name_bytes > MAX_NAMES_MIB << 20 {
            return Err(Error::usage(format!(
                "the names of the columns exceed the limit of {MAX_NAMES_MIB} MiB"
            ))
            .with_hint("shorten them, or pass --column-names if the table has no header"));
        }
        self.by_key.entry(column_key(&name)).or_insert_with(|| name.clone());
        self.known.insert(name.clone());
        self.in_order.push(name.clone());
        Ok(name)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_key_ignores_case_and_spacing() {
        assert_eq!(column_key("\u{feff} Review \u{a0}\nText "), "review_text");
    }

    #[test]
    fn names_have_a_limit_together() {
        let mut columns = Columns::default();
        assert!(columns.share(&"a".repeat(3 << 20)).is_ok());
        assert!(columns.share(&"b".repeat(3 << 20)).unwrap_err().to_string().contains("limit of 4 MiB"));
    }

    #[test]
    fn keys_are_respelt_unless_that_would_lose_a_value() {
        let mut columns = Columns::default();
        let mut share = |value: Value| json!(columns.share_keys(value.as_object().unwrap().clone()).unwrap());
        assert_eq!(share(json!({"id": 1})), json!({"id": 1}));
        assert_eq!(share(json!({"Id": 2})), json!({"id": 2}));
        assert_eq!(share(json!({"ID": 3, "id": 4})), json!({"ID": 3, "id": 4}));
        assert_eq!(columns.into_names(), ["id", "ID"]);
    }
}
