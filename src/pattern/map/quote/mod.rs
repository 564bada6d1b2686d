//! The field type `quote`. The model writes some words, and code finds them in the record.

mod search;

use std::collections::HashMap;

use serde_json::{Value, json};

use self::search::Searchable;
use crate::error::{Error, Result};
use crate::model::{Schema, alternatives};
use crate::picture::Picture;
use crate::record::page_at;
use crate::text::one_line;

/// The `format` of a string that is a quote.
pub(super) const FORMAT: &str = "quote";
/// Bounds the walk through a schema that refers to itself.
const DEEPEST: usize = 64;
const MOST_FAULTS: usize = 5;

pub(super) fn schema() -> Value {
    json!({"type": "string", "format": FORMAT, "description": "words copied exactly from the text"})
}

/// The schema as a model gets it, unless it has no quotes.
pub(super) fn unmarked(schema: &Schema) -> Option<Schema> {
    fn unmark(schema: &mut Value) {
        match schema {
            Value::Object(keywords) => {
                keywords.retain(|keyword, value| keyword != "format" || value != FORMAT);
                keywords.values_mut().for_each(unmark);
            }
            Value::Array(branches) => branches.iter_mut().for_each(unmark),
            _ => {}
        }
    }
    let mut json = Value::clone(schema.json());
    unmark(&mut json);
    (json != **schema.json()).then(|| Schema::try_from(json).ok()).flatten()
}

/// For work that has no record to find a quote in.
pub(crate) fn refuse_quotes(schema: Schema) -> Result<Schema> {
    match unmarked(&schema) {
        None => Ok(schema),
        Some(_) => Err(Error::usage("only a map can check a `quote`, since only it has a record to look in")
            .with_hint("use the type str, or `ganger map`")),
    }
}

/// Visits each quote in an answer or an output, in order.
pub(super) fn each(schema: &Schema, answer: &mut Value, visit: &mut dyn FnMut(&mut Value)) {
    fn walk(
        root: &Value,
        schema: &Value,
        value: &mut Value,
        depth: usize,
        visit: &mut dyn FnMut(&mut Value),
    ) {
        let Some(depth) = depth.checked_sub(1).filter(|_| schema.is_object()) else { return };
        match value {
            Value::String(_) | Value::Object(_) if schema["format"] == FORMAT => return visit(value),
            Value::Array(items) => {
                items.iter_mut().for_each(|item| walk(root, &schema["items"], item, depth, visit))
            }
            Value::Object(fields) => fields
                .iter_mut()
                .for_each(|(name, field)| walk(root, &schema["properties"][name], field, depth, visit)),
            _ => {}
        }
        alternatives(root, schema).for_each(|other| walk(root, other, value, depth, visit));
    }
    walk(schema.json(), schema.json(), answer, DEEPEST, visit);
}

/// What the model was shown of a record.
pub(super) struct Source<'a> {
    values: Vec<(&'a str, Searchable<'a>)>,
    pictures: &'a [Picture],
    /// For words that were quoted before, where they ended. The same words again mean their next place.
    ends: HashMap<String, usize>,
}

impl<'a> Source<'a> {
    /// `values` have their columns' names.
    pub fn new(values: impl IntoIterator<Item = (&'a str, &'a str)>, pictures: &'a [Picture]) -> Self {
        let values = values.into_iter().map(|(name, text)| (name, Searchable::new(text))).collect();
        Self { values, pictures, ends: HashMap::new() }
    }

    /// The answer with each quote's place, looking from the byte `from` on first. The error is for the model.
    pub fn locate(&mut self, schema: &Schema, answer: &Value, from: usize) -> Result<Value, String> {
        let (mut answer, mut missing) = (answer.clone(), Vec::new());
        each(schema, &mut answer, &mut |quote| {
            let Some(words) = quote.as_str().map(str::to_owned) else { return };
            match self.place(&words, from).or_else(|| self.unchecked(&words)) {
                Some(place) => *quote = place,
                None => missing.push(format!("{:?}", one_line(&words, 200))),
            }
        });
        if missing.is_empty() {
            return Ok(answer);
        }
        let missing = missing[..missing.len().min(MOST_FAULTS)].join(", ");
        Err(format!(
            "a quote must be copied word for word from one place, and the text does not hold {missing}"
        ))
    }

    /// Offsets count characters, as Python's slices do.
    fn place(&mut self, words: &str, from: usize) -> Option<Value> {
        let from = from.max(self.ends.get(words).copied().unwrap_or(0));
        let (column, text, range) = self
            .values
            .iter()
            .find_map(|(name, value)| Some((*name, value.text, value.find(words, from)?)))?;
        self.ends.insert(words.to_owned(), range.end);
        let (page, start, found) =
            (page_at(text, range.start), text[..range.start].chars().count(), &text[range]);
        let mut place =
            json!({"text": found, "page": page, "start": start, "end": start + found.chars().count()});
        if self.values.len() > 1 {
            place["column"] = column.into();
        }
        Some(place)
    }

    /// Code cannot read a picture.
    fn unchecked(&self, words: &str) -> Option<Value> {
        let page = match self.pictures {
            _ if words.trim().is_empty() => return None,
            [] => return None,
            [only] => page_at(&only.caption, 0),
            _ => None,
        };
        Some(json!({"text": words, "page": page, "start": null, "end": null, "checked": false}))
    }
}

/// Whether a located answer has a quote that code could not check.
pub(super) fn has_unchecked(answer: &Value) -> bool {
    match answer {
        Value::Object(fields) => {
            answer["checked"] == false && fields.contains_key("start") || fields.values().any(has_unchecked)
        }
        Value::Array(items) => items.iter().any(has_unchecked),
        _ => false,
    }
}
