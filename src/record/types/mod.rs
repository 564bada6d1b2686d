//! The types of columns, which JSON alone does not carry: a date and a decimal are both text in a record.

mod calendar;
mod fit;
mod scalar;
mod schema;

use serde::{Deserialize, Serialize};

pub(super) use self::scalar::{Scalar, base64, float};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ColumnType {
    /// It takes the type of its values.
    #[default]
    Unknown,
    Bool,
    Integer {
        bits: u8,
        is_signed: bool,
    },
    Float32,
    Float64,
    Decimal {
        precision: u32,
        scale: u32,
    },
    Date,
    Time(TimeUnit),
    Timestamp {
        unit: TimeUnit,
        is_utc: bool,
    },
    Text,
    Uuid,
    /// Base64 in a record.
    Binary,
    /// Any value, stored as its JSON.
    Json,
    List(Box<Self>),
    Struct(Vec<(String, Self)>),
    /// An object in a record, so its keys are text there.
    Map(Box<Self>, Box<Self>),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TimeUnit {
    Millis,
    Micros,
    Nanos,
}

impl ColumnType {
    pub(super) const INT64: Self = Self::Integer { bits: 64, is_signed: true };
    const UINT64: Self = Self::Integer { bits: 64, is_signed: false };
}

impl TimeUnit {
    pub(super) fn nanos(self) -> i128 {
        match self {
            Self::Millis => 1_000_000,
            Self::Micros => 1_000,
            Self::Nanos => 1,
        }
    }
}
