//! Finding rows by some words in them, as a person means those.

use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

use crate::journal::Item;
use crate::quality::{Field, as_words};

/// Text without its capitals, its ways of composing a letter, or its amounts of white space.
pub(crate) fn folded(text: &str) -> String {
    let lower = match text.is_ascii() {
        true => text.to_ascii_lowercase(),
        // Going through the capital makes `ß` and `ss` one, and both sigmas.
        false => text.nfkc().flat_map(char::to_uppercase).flat_map(char::to_lowercase).nfc().collect(),
    };
    let is_tidy = !lower.contains("  ") && !lower.contains(|it: char| it != ' ' && it.is_whitespace());
    if is_tidy && lower.trim().len() == lower.len() {
        return lower;
    }
    Vec::from_iter(lower.split_whitespace()).join(" ")
}

pub(super) struct Search {
    words: String,
    /// The longest piece of them that JSON stores as it is.
    clue: String,
    /// All the labels of the run, if `words` is one of them. It then stands for itself, and not for part of
    /// another label or word: `relevant` finds neither `irrelevant` nor `not relevant`.
    labels: Option<Vec<String>>,
}

impl Search {
    pub fn new(text: &str, fields: &[Field]) -> Option<Self> {
        let words = Some(folded(text)).filter(|words| !words.is_empty())?;
        let labels = Vec::from_iter(fields.iter().filter_map(Field::choices).flatten().map(|it| folded(&it)));
        let clue =
            words.split(|it: char| !it.is_alphanumeric()).max_by_key(|piece| piece.len()).unwrap_or_default();
        Some(Self { labels: labels.contains(&words).then_some(labels), clue: clue.into(), words })
    }

    /// False only if the words cannot be in this text or JSON.
    pub fn may_find(&self, stored: &str) -> bool {
        !stored.is_ascii() || stored.to_ascii_lowercase().contains(&self.clue)
    }

    /// It looks at values, and not at the names of columns.
    pub fn finds(&self, item: &Item) -> bool {
        let mut values = item.output.iter().chain(item.input.values()).chain(item.gold.values());
        values.any(|value| self.is_in(value)) || item.error.iter().any(|error| self.is_in_text(error))
    }

    fn is_in(&self, value: &Value) -> bool {
        match as_words(value) {
            Value::Null => false,
            Value::String(text) => self.is_in_text(text),
            Value::Array(members) => members.iter().any(|member| self.is_in(member)),
            Value::Object(fields) => fields.values().any(|field| self.is_in(field)),
            other => self.is_in_text(&other.to_string()),
        }
    }

    fn is_in_text(&self, text: &str) -> bool {
        let text = folded(text);
        // Scripts without capitals may not put spaces between their words.
        let joins = |letter: Option<char>| letter.is_some_and(|it| it.is_lowercase() || it.is_numeric());
        match &self.labels {
            None => text.contains(&self.words),
            Some(labels) if labels.contains(&text) => text == self.words,
            Some(_) => text.match_indices(&self.words).any(|(at, found)| {
                !joins(text[..at].chars().next_back()) && !joins(text[at + found.len()..].chars().next())
            }),
        }
    }
}
