//! One field of an answer: reading what a person wrote for it, and telling whether two values are the same.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::{Schema, alternatives};
use crate::text::{abridged, one_line, plain};

/// What an output that is not an object is called.
pub(crate) const WHOLE_OUTPUT: &str = "output";
const MOST_CHOICES_NAMED: usize = 8;
/// Bounds the walk through a schema that refers to itself.
const DEEPEST: usize = 4;

#[derive(Clone)]
pub(crate) struct Field {
    pub name: String,
    /// It is the whole output.
    pub is_whole: bool,
    kind: Kind,
}

#[derive(Clone)]
enum Kind {
    Choice(Vec<Value>),
    Bool,
    Number,
    Date,
    Text,
    Quote,
    List(Box<Kind>),
    Json,
}

/// How far a number may be from the right one.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Tolerance {
    Absolute(f64),
    Relative(f64),
}

impl Default for Tolerance {
    /// Enough for the noise of arithmetic.
    fn default() -> Self {
        Self::Relative(1e-6)
    }
}

impl FromStr for Tolerance {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number =
            text.trim().trim_end_matches('%').parse().ok().filter(|it: &f64| it.is_finite() && *it >= 0.0);
        let number = number.ok_or("give a difference such as 0.01, or a share such as 2%")?;
        Ok(if text.trim().ends_with('%') { Self::Relative(number / 100.0) } else { Self::Absolute(number) })
    }
}

impl Field {
    pub fn new(name: &str, root: &Value, schema: &Value) -> Self {
        Self { name: name.into(), is_whole: false, kind: Kind::of(root, schema, DEEPEST) }
    }

    /// The fields of an answer, or else the one that is all of it.
    pub fn all(schema: Option<&Schema>) -> Vec<Self> {
        let Some(root) = schema.map(Schema::json) else {
            return vec![Self { name: WHOLE_OUTPUT.into(), is_whole: true, kind: Kind::Text }];
        };
        match root["properties"].as_object().filter(|fields| !fields.is_empty()) {
            Some(fields) => fields.iter().map(|(name, schema)| Self::new(name, root, schema)).collect(),
            None => vec![Self { is_whole: true, ..Self::new(WHOLE_OUTPUT, root, root) }],
        }
    }

    /// Those on which two good answers would be the same: all but free text, unless there is nothing else.
    pub fn comparable(schema: Option<&Schema>) -> Vec<Self> {
        let all = Self::all(schema);
        let exact = Vec::from_iter(all.iter().filter(|field| !field.is_free_text()).cloned());
        if exact.is_empty() { all } else { exact }
    }

    pub fn is_free_text(&self) -> bool {
        matches!(self.kind.member(), Kind::Text | Kind::Quote)
    }

    pub fn of<'a>(&self, output: &'a Value) -> &'a Value {
        if self.is_whole { output } else { &output[&self.name] }
    }

    /// The value that a cell stands for, or why it cannot be one.
    pub fn read(&self, cell: &Value) -> Result<Value, String> {
        self.kind.read(cell)
    }

    /// Whether an output has this value. Lists are sets, and text may differ in its capitals and white space.
    pub fn has(&self, output: &Value, right: &Value, tolerance: Tolerance) -> bool {
        is_same(right, self.of(output), tolerance)
    }

    /// A value as a person would write it in a cell, from which [`Self::read`] gets it back.
    #[cfg(feature = "cli")]
    pub fn written(&self, value: &Value) -> String {
        let Value::Array(members) = value else { return plain(as_words(value)).into() };
        let is_plain = |member: &Value| match as_words(member) {
            Value::String(text) => !text.is_empty() && !text.contains([';', '[']),
            other => other.is_number() || other.is_boolean(),
        };
        match matches!(self.kind, Kind::List(_)) && members.iter().all(is_plain) {
            true => Vec::from_iter(members.iter().map(as_words).map(plain)).join("; "),
            false => value.to_string(),
        }
    }

    /// What a value, or each member of it, may be, if that is a fixed set.
    #[cfg(feature = "cli")]
    pub fn choices(&self) -> Option<Vec<String>> {
        match self.kind.member() {
            Kind::Choice(choices) => Some(choices.iter().map(|choice| plain(choice).into()).collect()),
            Kind::Bool => Some(vec!["true".into(), "false".into()]),
            _ => None,
        }
    }

    #[cfg(feature = "cli")]
    pub fn is_list(&self) -> bool {
        matches!(self.kind, Kind::List(_))
    }

    /// Whether it is written as JSON.
    #[cfg(feature = "cli")]
    pub fn is_json(&self) -> bool {
        matches!(self.kind.member(), Kind::Json | Kind::List(_))
    }

    /// A value as a table of confusions names it.
    pub fn in_short(&self, value: &Value) -> String {
        self.labels(value).map_or_else(|| one_line(&plain(value), 200), |all| all.join("; "))
    }

    /// The labels that a value holds, if this field has a fixed set of them.
    pub fn labels(&self, value: &Value) -> Option<Vec<String>> {
        let members = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let mut labels = Vec::from_iter(
            members.iter().filter(|member| !member.is_null()).map(|member| plain(member).into_owned()),
        );
        labels.sort();
        labels.dedup();
        matches!(self.kind.member(), Kind::Choice(_) | Kind::Bool).then_some(labels)
    }
}

impl Kind {
    fn of(root: &Value, schema: &Value, depth: usize) -> Self {
        let direct = || [schema].into_iter().chain(alternatives(root, schema));
        let forms =
            Vec::from_iter(direct().chain(direct().skip(1).flat_map(|form| alternatives(root, form))));
        let get = |key: &str| forms.iter().find_map(|form| form.get(key));
        let is = |kind: &str| {
            forms.iter().any(|form| {
                form["type"] == kind || form["type"].as_array().is_some_and(|all| all.contains(&kind.into()))
            })
        };
        match (get("enum").and_then(Value::as_array), get("items"), get("format").and_then(Value::as_str)) {
            (Some(choices), ..) => {
                Self::Choice(choices.iter().filter(|choice| !choice.is_null()).cloned().collect())
            }
            (_, Some(member), _) if depth > 0 => Self::List(Box::new(Self::of(root, member, depth - 1))),
            (.., Some("date")) => Self::Date,
            (.., Some("quote")) => Self::Quote,
            _ if is("string") => Self::Text,
            _ if is("boolean") => Self::Bool,
            _ if is("number") || is("integer") => Self::Number,
            _ => Self::Json,
        }
    }

    fn member(&self) -> &Self {
        if let Self::List(member) = self { member } else { self }
    }

    fn read(&self, cell: &Value) -> Result<Value, String> {
        let whole = plain(cell);
        let text = whole.trim();
        let is_not = |what: &str| format!("`{}` is not {what}", one_line(text, 80));
        let json = || serde_json::from_str::<Value>(text).ok();
        match self {
            Self::List(member) => match json().filter(Value::is_array) {
                Some(Value::Array(members)) => members.iter().map(|cell| member.read(cell)).collect(),
                _ => {
                    let split = |marks: &[char]| -> Result<Value, String> {
                        let pieces = text.split(marks).filter(|piece| !piece.trim().is_empty());
                        pieces.map(|piece| member.read(&piece.into())).collect()
                    };
                    split(&[';']).or_else(|fault| split(&[';', ',', '|']).or(Err(fault)))
                }
            },
            _ if text.is_empty() => Ok(Value::Null),
            Self::Choice(choices) => {
                let written = number(text).unwrap_or(text.into());
                let exact = choices.iter().find(|choice| plain(choice) == text);
                let alike = || choices.iter().find(|choice| is_same(choice, &written, Tolerance::default()));
                let all = || {
                    abridged(
                        &Vec::from_iter(choices.iter().map(|choice| plain(choice).into())),
                        MOST_CHOICES_NAMED,
                    )
                };
                exact.or_else(alike).cloned().ok_or_else(|| is_not(&format!("among the choices {}", all())))
            }
            Self::Bool => match text.to_lowercase().as_str() {
                "true" | "yes" | "y" | "1" | "1.0" => Ok(true.into()),
                "false" | "no" | "n" | "0" | "0.0" => Ok(false.into()),
                _ => Err(is_not("true or false")),
            },
            Self::Number => number(text).ok_or_else(|| is_not("a number such as 1250.5")),
            Self::Date => {
                let day = text.strip_suffix("00:00:00").map_or(text, |day| day.trim_end_matches(['T', ' ']));
                let date = day.parse::<jiff::civil::Date>().or(Err(is_not("a date such as 2024-02-29")))?;
                Ok(date.to_string().into())
            }
            Self::Text => Ok(text.into()),
            Self::Quote => Ok(json().filter(Value::is_object).unwrap_or(text.into())),
            Self::Json => json().ok_or_else(|| is_not("JSON")),
        }
    }
}

/// Commas may mark thousands only beside a decimal point or another comma, since `1,250` may also be 1.25.
fn number(text: &str) -> Option<Value> {
    let is_grouped = regex::regex!(r"^-?\d{1,3}(?:(?:,\d{3})+\.\d+|(?:,\d{3}){2,})$").is_match(text);
    let number: f64 = if is_grouped { text.replace(',', "").parse() } else { text.parse() }.ok()?;
    let whole =
        text.parse::<i64>().ok().or((number.fract() == 0.0 && number.abs() < 1e15).then_some(number as i64));
    whole.map(Value::from).or_else(|| serde_json::Number::from_f64(number).map(Value::from))
}

fn is_same(right: &Value, given: &Value, tolerance: Tolerance) -> bool {
    let same = |right, given| is_same(right, given, tolerance);
    let words = |text: &str| Vec::from_iter(text.split_whitespace().map(str::to_lowercase));
    match (as_words(right), as_words(given)) {
        (Value::String(right), Value::String(given)) => words(right) == words(given),
        (Value::Number(right), Value::Number(given)) => {
            let (wanted, gap) = (
                right.as_f64().unwrap_or(0.0),
                (right.as_f64().unwrap_or(0.0) - given.as_f64().unwrap_or(0.0)).abs(),
            );
            match tolerance {
                // Whole numbers are often ids, which the allowance for noise must not blur.
                Tolerance::Relative(share) if share <= 1e-6 && !right.is_f64() && !given.is_f64() => {
                    right == given
                }
                Tolerance::Relative(share) => gap <= share * wanted.abs(),
                Tolerance::Absolute(most) => gap <= most * (1.0 + 1e-9),
            }
        }
        (Value::Array(right), Value::Array(given)) => {
            right.iter().all(|one| given.iter().any(|other| same(one, other)))
                && given.iter().all(|other| right.iter().any(|one| same(one, other)))
        }
        (Value::Object(right), Value::Object(given)) => {
            right.len() == given.len()
                && right.iter().all(|(key, one)| given.get(key).is_some_and(|other| same(one, other)))
        }
        (right, given) => right == given,
    }
}

/// A quote without its place. Any other value as it is.
pub(crate) fn as_words(value: &Value) -> &Value {
    if value.get("start").is_some() && value["text"].is_string() { &value["text"] } else { value }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_cell_is_read_as_its_fields_type() {
        let list = json!({"type": "array", "items": {"enum": ["a", "b c"]}});
        for (schema, cell, expected) in [
            (json!({"enum": ["Yes", "no"]}), json!(" YES "), Some(json!("Yes"))),
            (json!({"enum": [1, 2]}), json!("2.0"), Some(json!(2))),
            (json!({"enum": ["a"]}), json!("b"), None),
            (json!({"type": ["boolean", "null"]}), json!("TRUE"), Some(json!(true))),
            (json!({"type": "number"}), json!("1,250.50"), Some(json!(1250.5))),
            (json!({"type": "number"}), json!("1,250"), None),
            (
                json!({"type": "string", "format": "date"}),
                json!("2024-02-29T00:00:00"),
                Some(json!("2024-02-29")),
            ),
            (json!({"type": "string", "format": "date"}), json!("3/4/2024"), None),
            (list.clone(), json!("b c; a"), Some(json!(["b c", "a"]))),
            (list.clone(), json!("a, b c"), Some(json!(["a", "b c"]))),
            (list, json!(["a"]), Some(json!(["a"]))),
        ] {
            assert_eq!(Field::new("f", &schema, &schema).read(&cell).ok(), expected, "{cell}");
        }
    }

    #[test]
    fn lists_are_sets_and_numbers_have_a_tolerance() {
        let usual = Tolerance::default();
        assert!(
            is_same(&json!(["a", "B"]), &json!(["b", "a", "a"]), usual)
                && !is_same(&json!(["a"]), &json!([]), usual)
        );
        assert!(
            is_same(&json!(0.3), &json!(0.1 + 0.2), usual)
                && !is_same(&json!(90_000_001), &json!(90_000_002), usual)
        );
        assert!(is_same(&json!(100), &json!(102), "2%".parse().unwrap()));
        assert!(!is_same(&json!(1.0), &json!(1.02), "0.01".parse().unwrap()));
    }
}
