//! Counts and sums over the rows' outputs. Code computes them, so no figure depends on a model's counting.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::quote;
use crate::journal::Item;
use crate::long_number;
use crate::model::{Schema, alternatives};
use crate::quality::WHOLE_OUTPUT;
use crate::text::{counted, plain};
#[cfg(feature = "cli")]
use crate::text::{grouped, table};

/// Bounds the walk through a schema that refers to itself.
const DEEPEST: usize = 8;
/// Bounds the tallies of outputs whose keys the model chooses.
const MOST_FIELDS: usize = 200;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub field: String,
    /// How often each choice, or true and false, was given.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub counts: BTreeMap<String, u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub numbers: Option<Numbers>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Numbers {
    pub count: u64,
    sum: f64,
    min: f64,
    max: f64,
}

#[derive(Default)]
pub(super) struct Counter {
    /// The fields whose values come from a fixed list. Free text is not counted.
    choices: HashSet<String>,
    /// The fields for numbers, in which a long one is a string.
    numeric: HashSet<String>,
    /// Their pages and offsets are not worth adding up.
    quotes: HashSet<String>,
    pub tallies: Vec<Tally>,
}

impl Counter {
    pub fn new(schema: &Schema) -> Self {
        let mut counter = Self::default();
        counter.find_choices(schema.json(), schema.json(), "", DEEPEST);
        counter
    }

    pub fn add_item(&mut self, item: &Item) {
        item.output.iter().for_each(|output| self.add("", output));
    }

    fn find_choices(&mut self, root: &Value, schema: &Value, field: &str, depth: usize) {
        let Some(depth) = depth.checked_sub(1) else { return };
        if schema.get("enum").or(schema.get("const")).is_some() {
            self.choices.insert(field.to_owned());
        }
        if schema["format"] == quote::FORMAT {
            self.quotes.insert(field.to_owned());
        }
        let kinds = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
        if kinds.iter().any(|kind| kind == "number" || kind == "integer") {
            self.numeric.insert(field.to_owned());
        }
        for inner in alternatives(root, schema).chain(schema.get("items")) {
            self.find_choices(root, inner, field, depth);
        }
        for (name, inner) in schema["properties"].as_object().into_iter().flatten() {
            self.find_choices(root, inner, &join(field, name), depth);
        }
    }

    fn add(&mut self, field: &str, value: &Value) {
        match value {
            Value::Object(_) if self.quotes.contains(field) => {}
            Value::Object(object) => {
                object.iter().for_each(|(name, value)| self.add(&join(field, name), value))
            }
            Value::Array(items) => items.iter().for_each(|item| self.add(field, item)),
            Value::Null => {}
            _ => {
                let is_choice = value.is_boolean() || self.choices.contains(field);
                let long = long_number::rounded(value).filter(|_| self.numeric.contains(field));
                let number = value.as_f64().or(long);
                let Some(tally) = (is_choice || number.is_some()).then(|| self.tally(field)).flatten() else {
                    return;
                };
                if is_choice {
                    *tally.counts.entry(plain(value).into_owned()).or_default() += 1;
                }
                if let Some(number) = number {
                    tally
                        .numbers
                        .get_or_insert(Numbers { count: 0, sum: 0.0, min: number, max: number })
                        .add(number);
                }
            }
        }
    }

    fn tally(&mut self, field: &str) -> Option<&mut Tally> {
        let field = if field.is_empty() { WHOLE_OUTPUT } else { field };
        let position =
            self.tallies.iter().position(|tally| tally.field == field).unwrap_or(self.tallies.len());
        if position == self.tallies.len() && position < MOST_FIELDS {
            self.tallies.push(Tally { field: field.to_owned(), counts: BTreeMap::new(), numbers: None });
        }
        self.tallies.get_mut(position)
    }
}

fn join(field: &str, name: &str) -> String {
    if field.is_empty() { name.to_owned() } else { format!("{field}.{name}") }
}

impl Numbers {
    /// Each with its name.
    pub fn figures(self) -> [(&'static str, String); 4] {
        let Self { count, sum, min, max } = self;
        let [sum, mean] = [sum, sum / count as f64].map(without_float_noise);
        [("sum", sum), ("mean", mean), ("min", min.to_string()), ("max", max.to_string())]
    }

    fn add(&mut self, number: f64) {
        // JSON cannot hold infinity.
        let sum = (self.sum + number).clamp(f64::MIN, f64::MAX);
        *self = Self { count: self.count + 1, sum, min: self.min.min(number), max: self.max.max(number) };
    }
}

impl Tally {
    /// For a person: a table if there are many choices, and otherwise one line.
    #[cfg(feature = "cli")]
    pub fn shown(&self) -> String {
        const MOST_ON_A_LINE: usize = 5;
        const MOST_ROWS: usize = 20;
        if self.counts.len() <= MOST_ON_A_LINE {
            return self.to_string();
        }
        let (ranked, widest) = (self.ranked(), grouped(self.counts.values().sum()).len());
        let row = |label: String, count| {
            [
                format!("  {label}"),
                format!("{:>widest$}", grouped(count)),
                format!("{:>4}", self.share(count)),
            ]
        };
        let (first, rest) = ranked.split_at(ranked.len().min(MOST_ROWS));
        let mut rows = Vec::from_iter(first.iter().map(|(choice, count)| row((*choice).clone(), *count)));
        rows.extend(rest.first().map(|_| {
            row(format!("{} more, in `status --json`", rest.len()), rest.iter().map(|(_, count)| count).sum())
        }));
        let numbers = self.numbers.map(|numbers| format!(" {numbers}")).unwrap_or_default();
        format!("{}:{numbers}\n{}", self.field, table(&rows))
    }

    /// The commonest choice first.
    pub fn ranked(&self) -> Vec<(&String, u64)> {
        let mut counts = Vec::from_iter(self.counts.iter().map(|(choice, count)| (choice, *count)));
        counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        counts
    }

    pub fn share(&self, count: u64) -> String {
        let total: u64 = self.counts.values().sum();
        match format!("{:.0}%", 100.0 * count as f64 / total as f64) {
            share if share == "0%" => "<1%".into(),
            share if share == "100%" && count < total => ">99%".into(),
            share => share,
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = self
            .ranked()
            .into_iter()
            .map(|(choice, count)| format!("{choice} {count} ({})", self.share(count)));
        let figures = Vec::from_iter(counts.chain(self.numbers.map(|numbers| numbers.to_string())));
        write!(f, "{}: {}", self.field, figures.join(", "))
    }
}

impl fmt::Display for Numbers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.figures().iter().try_for_each(|(name, figure)| write!(f, "{name} {figure}, "))?;
        write!(f, "from {}", counted(self.count, "value"))
    }
}

/// To six decimals, or to four digits if that takes more.
fn without_float_noise(number: f64) -> String {
    let decimals = if number == 0.0 { 0.0 } else { 3.0 - number.abs().log10().floor() }.max(6.0) as usize;
    format!("{number:.decimals$}").trim_end_matches('0').trim_end_matches('.').to_owned()
}
