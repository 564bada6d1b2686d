//! A condition on one value of a row.

use std::cmp::Ordering;

use serde_json::Value;

use super::{folded, review_of};
use crate::error::{Error, Result};
use crate::graph::TaskState;
use crate::journal::Item;
use crate::pattern::Gold;
use crate::quality::{Field, WHOLE_OUTPUT, as_words};
use crate::record::unknown_column;
use crate::text::plain;

/// Longer numbers are ids, which a float would blur.
const MOST_DIGITS: usize = 15;

pub(crate) struct Condition {
    test: Test,
    subject: Subject,
    /// That of the column or the field. `a.b` is the key `b` in the field `a`, as in tallies.
    name: String,
    value: String,
}

#[derive(Clone, Copy, PartialEq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
enum Test {
    Is,
    Not,
    Has,
    Min,
    Max,
}

#[derive(Clone, Copy, PartialEq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
enum Subject {
    Input,
    /// With its corrections.
    Output,
    Confidence,
    Review,
    /// The right answer, and the model's own, as a score's confusions name them.
    Gold,
    Got,
    /// `right`, `wrong` or `unanswered`.
    Verdict,
}

impl Condition {
    /// `key` is such as `is.output.label` or `max.confidence`. None if it does not start with a test.
    pub fn parse(key: &str, value: &str) -> Option<Result<Self>> {
        let (test, rest) = key.split_once('.')?;
        let (test, (subject, name)) = (test.parse().ok()?, rest.split_once('.').unwrap_or((rest, "")));
        let subject =
            subject.parse().map_err(|_| Error::usage(format!("a row has no `{subject}` to filter by")));
        Some(subject.map(|subject| Self { test, subject, name: name.into(), value: value.into() }))
    }

    /// Right answers may be in a column of the input.
    pub(super) fn needs_input(&self) -> bool {
        !matches!(self.subject, Subject::Output | Subject::Confidence | Subject::Review)
    }
}

/// A condition that suits the run.
pub(super) struct Matcher<'a> {
    condition: &'a Condition,
    folded: String,
    number: Option<f64>,
    field: Option<&'a Field>,
    /// Labels may differ in their capitals alone.
    is_exact: bool,
    gold: &'a Gold,
}

impl<'a> Matcher<'a> {
    pub fn new(
        condition: &'a Condition,
        columns: &[String],
        fields: &'a [Field],
        gold: &'a Gold,
    ) -> Result<Self> {
        use Subject::*;
        let Condition { subject, name, value, .. } = condition;
        let field = fields.iter().find(|field| field.name == *name).filter(|_| *subject != Input);
        let holds_it = |field: &Field| field.is_whole || within(name, &field.name).is_some();
        match subject {
            Input if !columns.contains(name) => return Err(unknown_column(name, columns)),
            Output if fields.iter().any(holds_it) => {}
            Output | Gold | Got | Verdict if field.is_none() => {
                return Err(unknown_column(name, &Vec::from_iter(fields.iter().map(|it| it.name.clone()))));
            }
            _ => {}
        }
        let number = number(value);
        if *subject == Confidence && number.is_none() && !value.is_empty() {
            return Err(
                Error::usage(format!("`{value}` is no confidence")).with_hint("give a number from 0 to 1")
            );
        }
        let is_label = field.and_then(Field::choices).is_some_and(|choices| choices.contains(value));
        let is_exact = is_label || matches!(subject, Gold | Got);
        Ok(Self { condition, folded: folded(value), number, field, is_exact, gold })
    }

    /// A list fits if some member does.
    pub fn fits(&self, item: &Item) -> bool {
        let Condition { test, subject, name, .. } = self.condition;
        let mut texts = Vec::new();
        match (subject, &item.output) {
            (Subject::Input, _) => {
                collect(item.input.get(name).or(item.gold.get(name)).unwrap_or(&Value::Null), "", &mut texts)
            }
            (Subject::Output, None) => return false,
            (Subject::Output, Some(output)) => {
                let is_whole = name == WHOLE_OUTPUT && self.field.is_some_and(|field| field.is_whole);
                collect(output, if is_whole { "" } else { name }, &mut texts)
            }
            (Subject::Confidence, _) => texts.extend(item.confidence().map(|known| known.to_string())),
            (Subject::Review, _) => texts.push(review_of(item).into()),
            _ => match self.scored(item) {
                Some(text) => texts.push(text),
                None => return false,
            },
        }
        if texts.is_empty() {
            texts.push(String::new());
        }
        texts.iter().any(|text| self.passes(text)) != (*test == Test::Not)
    }

    /// None for a row that does not count towards the field's score.
    fn scored(&self, item: &Item) -> Option<String> {
        let field = self.field.filter(|_| matches!(item.state, TaskState::Succeeded | TaskState::Failed))?;
        let (right, _) = self.gold.of(item, field)?;
        Some(match (self.condition.subject, item.models_output()) {
            (Subject::Gold, _) => field.in_short(&right),
            (Subject::Got, output) => field.in_short(field.of(output?)),
            (_, None) => "unanswered".into(),
            (_, Some(output)) if field.has(output, &right, self.gold.tolerance) => "right".into(),
            _ => "wrong".into(),
        })
    }

    fn passes(&self, text: &str) -> bool {
        // Anything but a number is ordered as text, which suits dates.
        let order = || match self.number {
            Some(bound) => text.trim().parse::<f64>().ok()?.partial_cmp(&bound),
            None => (!text.is_empty()).then(|| folded(text).cmp(&self.folded)),
        };
        match self.condition.test {
            Test::Is | Test::Not if self.is_exact => text == self.condition.value,
            Test::Is | Test::Not => {
                folded(text) == self.folded || self.number.is_some() && number(text) == self.number
            }
            Test::Has => folded(text).contains(&self.folded),
            Test::Min => order().is_some_and(Ordering::is_ge),
            Test::Max => order().is_some_and(Ordering::is_le),
        }
    }
}

fn number(text: &str) -> Option<f64> {
    let is_id = text.trim().len() > MOST_DIGITS && !text.contains('.');
    text.trim().parse().ok().filter(|number: &f64| number.is_finite() && !is_id)
}

/// What is left of `path` beneath `key`, if it leads there.
fn within<'a>(path: &'a str, key: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(key)?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('.') }
}

/// Adds the text of each value at `path`, going into every member of a list.
fn collect(value: &Value, path: &str, texts: &mut Vec<String>) {
    match as_words(value) {
        Value::Array(members) => members.iter().for_each(|member| collect(member, path, texts)),
        Value::Object(fields) => {
            for (key, inner) in fields {
                let rest = if path.is_empty() { Some("") } else { within(path, key) };
                rest.into_iter().for_each(|rest| collect(inner, rest, texts));
            }
        }
        Value::Null => {}
        other => texts.extend(path.is_empty().then(|| plain(other).into())),
    }
}
