//! A map's prompt, whose placeholders are a record's columns.

use serde_json::{Map, Value};

use crate::error::{Error, Result, closest};
use crate::pattern::placeholder::{Piece, Template, descend, is_blank, is_code};
use crate::record::{column_key, find_column};
use crate::text::plain;

impl Template {
    pub fn new(prompt: &str, columns: &[String]) -> Result<Self> {
        let template = Self::parse(prompt, |name, _| resolve(name, columns))?;
        if template.paths().next().is_some() {
            return Ok(template);
        }
        Ok(Self(vec![Piece::Text(format!("{}\n\n", prompt.trim_end())), Piece::Record]))
    }

    /// The prompt for one record, or what the record lacks.
    pub fn fill(&self, record: &Map<String, Value>) -> Result<String, String> {
        let mut prompt = String::new();
        for piece in &self.0 {
            match piece {
                Piece::Text(text) => prompt += text,
                Piece::Value(path) => {
                    prompt += &plain(
                        look_up(record, path).ok_or_else(|| format!("it has no `{}`", path.join(".")))?,
                    );
                }
                Piece::Record => prompt += &listing(record),
            }
        }
        Ok(prompt)
    }

    /// Whether the prompt would say nothing about this record.
    pub fn is_blank_for(&self, record: &Map<String, Value>) -> bool {
        self.each_used(record).all(|(_, value)| is_blank(value))
    }

    /// The placeholders for which this record has nothing.
    pub fn lacking(&self, record: &Map<String, Value>) -> impl Iterator<Item = String> {
        let lacking = self.paths().filter(|path| look_up(record, path).is_none_or(is_blank));
        std::collections::BTreeSet::from_iter(lacking.map(|path| path.join("."))).into_iter()
    }

    /// The length of the text that every record's prompt starts with.
    pub fn shared_bytes(&self) -> usize {
        self.0.first().map_or(0, Piece::text_bytes)
    }

    /// The length of the text that is the same in every prompt, but comes too late for a prompt cache.
    pub fn uncacheable_bytes(&self) -> usize {
        self.0.iter().skip(1).map(Piece::text_bytes).sum()
    }

    pub fn uses(&self, column: &str) -> bool {
        self.takes_whole_record() || self.paths().any(|path| path[0] == column)
    }

    pub fn takes_whole_record(&self) -> bool {
        matches!(self.0.last(), Some(Piece::Record))
    }

    /// The prompt with names in square brackets where the values go.
    pub fn outline(&self) -> String {
        let pieces = self.0.iter().map(|piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Value(path) => format!("[{}]", path.join(".")),
            Piece::Record => "[the whole record]".into(),
        });
        pieces.collect()
    }

    /// The values that the prompt uses of a record, by their names in the outline.
    pub fn used(&self, record: &Map<String, Value>) -> Map<String, Value> {
        self.each_used(record).map(|(path, value)| (path.join("."), value.clone())).collect()
    }

    /// The JSON pointer to the longest value that the prompt uses.
    pub fn longest(&self, record: &Map<String, Value>) -> String {
        let longest = self.each_used(record).max_by_key(|(_, value)| plain(value).len());
        let keys = longest.map_or(&[][..], |(path, _)| path);
        keys.iter().map(|key| format!("/{}", key.replace('~', "~0").replace('/', "~1"))).collect()
    }

    fn each_used<'a>(
        &'a self,
        record: &'a Map<String, Value>,
    ) -> impl Iterator<Item = (&'a [String], &'a Value)> {
        let paths = self.0.iter().flat_map(|piece| match piece {
            Piece::Text(_) => Vec::new(),
            Piece::Value(path) => vec![path.as_slice()],
            Piece::Record => record.keys().map(std::slice::from_ref).collect(),
        });
        paths.filter_map(|path| Some((path, look_up(record, path)?)))
    }
}

impl Piece {
    fn text_bytes(&self) -> usize {
        if let Self::Text(text) = self { text.len() } else { 0 }
    }
}

/// The path that a placeholder names, or nothing if the braces are part of some JSON or code.
fn resolve(name: &str, columns: &[String]) -> Result<Option<Vec<String>>> {
    let find = |name: &str| find_column(name, columns);
    if let Some(column) = find(name) {
        return Ok(Some(vec![column.clone()]));
    }
    let mut path: Vec<String> = name.split('.').map(str::to_owned).collect();
    if let Some(column) = find(&path[0]) {
        path[0].clone_from(column);
        return Ok(Some(path));
    }
    if is_code(name) {
        return Ok(None);
    }
    let known = columns.iter().map(|column| format!("`{column}`")).collect::<Vec<_>>().join(", ");
    let hint = match closest(name, columns.iter().map(String::as_str)) {
        Some(column) => format!("did you mean {{{{{}}}}}?", column_key(column)),
        None => {
            "use one of those; if the file has no header row, name its columns with --column-names".into()
        }
    };
    let message = format!("the prompt uses {{{{{name}}}}}, but the input has no such column; it has {known}");
    Err(Error::usage(message).with_hint(hint))
}

fn look_up<'a>(record: &'a Map<String, Value>, path: &[String]) -> Option<&'a Value> {
    let (column, keys) = path.split_first()?;
    descend(record.get(column)?, keys)
}

fn listing(record: &Map<String, Value>) -> String {
    match record.get("text") {
        Some(text) if record.len() == 1 => plain(text).into_owned(),
        _ => record
            .iter()
            .map(|(name, value)| format!("{name}: {}", plain(value)))
            .collect::<Vec<_>>()
            .join("\n"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn fill(prompt: &str, record: Value) -> Result<String, String> {
        let record = record.as_object().unwrap();
        Template::new(prompt, &record.keys().cloned().collect::<Vec<_>>()).unwrap().fill(record)
    }

    #[test]
    fn matches_columns_loosely_and_reaches_into_values() {
        let record = json!({"Review Text": "fine", "Price ($)": "3", "user": {"tags": ["a", "b"]}});
        assert_eq!(fill("{{review_text}} {{ price ($) }} {{user.tags.1}}", record).unwrap(), "fine 3 b");
    }

    #[test]
    fn values_and_json_are_never_template_source() {
        let filled =
            fill(r#"{"a": {"b": 1}} {{"c": 2}} {% x %} {{{text}}}"#, json!({"text": "{{text}} {{other}}"}));
        assert_eq!(filled.unwrap(), r#"{"a": {"b": 1}} {{"c": 2}} {% x %} {{{text}} {{other}}}"#);
    }

    #[test]
    fn a_prompt_with_no_placeholder_gets_the_record() {
        assert_eq!(fill("Rate it.", json!({"name": "x", "n": 2})).unwrap(), "Rate it.\n\nname: x\nn: 2");
    }

    #[test]
    fn a_missing_key_is_a_fault_of_that_record() {
        assert_eq!(fill("{{user.name}}", json!({"user": {}})).unwrap_err(), "it has no `user.name`");
    }
}
