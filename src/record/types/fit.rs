//! Widens a column's type until it holds every value, so that none is lost or rounded.

use serde_json::{Map, Value};

use super::{ColumnType, TimeUnit};

/// An object with more keys than this is a lookup table, and not a record.
const MAX_MEMBERS: usize = 256;

/// What it took to hold a value.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::record) struct Change {
    /// The earlier values have to be admitted again: a float does not hold every integer.
    pub(in crate::record) is_widened: bool,
    pub(in crate::record) is_to_text: bool,
}

impl Change {
    const NONE: Self = Self { is_widened: false, is_to_text: false };
    const TO_TEXT: Self = Self { is_to_text: true, ..Self::NONE };

    fn and(self, other: Self) -> Self {
        Self {
            is_widened: self.is_widened || other.is_widened,
            is_to_text: self.is_to_text || other.is_to_text,
        }
    }
}

impl ColumnType {
    pub(in crate::record) fn admit(&mut self, value: &Value) -> Change {
        if *self == Self::Unknown {
            *self = match value {
                Value::Null => Self::Unknown,
                Value::Bool(_) => Self::Bool,
                Value::Number(number) if number.is_f64() => Self::Float64,
                Value::Number(_) => Self::INT64,
                Value::String(_) => Self::Text,
                Value::Array(_) => Self::List(Box::default()),
                Value::Object(_) => Self::Struct(Vec::new()),
            };
        }
        match (&mut *self, value) {
            (_, Value::Null) | (Self::Json, _) | (Self::Text, Value::String(_)) => Change::NONE,
            (Self::Text, _) => Change::TO_TEXT,
            (Self::List(item), Value::Array(items)) => together(items.iter().map(|value| item.admit(value))),
            (Self::Struct(members), Value::Object(object)) => {
                admit_members(members, object).unwrap_or_else(|| {
                    *self = Self::Json;
                    Change::NONE
                })
            }
            (Self::Map(keys, values), Value::Object(object)) => together(
                object.iter().map(|(key, value)| keys.admit(&keys.key_value(key)).and(values.admit(value))),
            ),
            _ => {
                if self.scalar_of(value).is_some() {
                    return Change::NONE;
                }
                let wider = self.wider(value).into_iter().find(|wider| wider.scalar_of(value).is_some());
                *self = wider.unwrap_or(Self::Text);
                Change { is_widened: *self != Self::Text, is_to_text: *self == Self::Text }
            }
        }
    }

    /// What the key of an object stands for, in a map with keys of this type.
    pub(in crate::record) fn key_value(&self, key: &str) -> Value {
        let is_json = matches!(self, Self::Bool | Self::Integer { .. } | Self::Float32 | Self::Float64);
        let parsed = is_json.then(|| serde_json::from_str(key).ok()).flatten();
        parsed.filter(|value: &Value| !value.is_null()).unwrap_or_else(|| key.into())
    }

    /// No type leads back to itself, so widening ends.
    fn wider(&self, value: &Value) -> Vec<Self> {
        const MAX_PRECISION: u32 = 38;
        let finer = |unit: TimeUnit| {
            [TimeUnit::Micros, TimeUnit::Nanos].into_iter().filter(move |other| other.nanos() < unit.nanos())
        };
        match *self {
            Self::Integer { bits: 64, is_signed: false } | Self::Float32 => vec![Self::Float64],
            Self::Integer { .. } => vec![Self::INT64, Self::UINT64, Self::Float64],
            Self::Date => vec![Self::Timestamp { unit: TimeUnit::Micros, is_utc: false }],
            Self::Time(unit) => finer(unit).map(Self::Time).collect(),
            Self::Timestamp { unit, is_utc } => {
                finer(unit).map(|unit| Self::Timestamp { unit, is_utc }).collect()
            }
            Self::Decimal { precision, scale } => {
                let fraction =
                    value.as_str().and_then(|text| text.split_once('.')).map_or(0, |(_, it)| it.len());
                let scale = scale.max(fraction.try_into().unwrap_or(u32::MAX));
                vec![Self::Decimal { precision: precision.max(MAX_PRECISION), scale }]
            }
            _ => Vec::new(),
        }
    }
}

/// `None` if there are too many.
fn admit_members(members: &mut Vec<(String, ColumnType)>, object: &Map<String, Value>) -> Option<Change> {
    let mut change = Change::NONE;
    for (key, value) in object {
        let at = members.iter().position(|(name, _)| name == key).unwrap_or(members.len());
        if at == members.len() {
            (at < MAX_MEMBERS).then(|| members.push((key.clone(), ColumnType::Unknown)))?;
        }
        change = change.and(members[at].1.admit(value));
    }
    Some(change)
}

fn together(changes: impl Iterator<Item = Change>) -> Change {
    changes.fold(Change::NONE, Change::and)
}
