//! The Parquet schema for a table's column types. Everything in it may be null, except a map's keys.

use parquet::basic::{self, LogicalType, Repetition, Type as Physical};
use parquet::errors::Result;
use parquet::schema::types::Type;

use crate::record::types::{ColumnType, TimeUnit};

/// Other programs refuse a schema that is nested much deeper.
const MAX_DEPTH: usize = 16;
const MAX_LEAVES: usize = 2048;

/// Replaces the types that Parquet has no good form for.
pub(super) fn settle(kind: &mut ColumnType) {
    settle_at(kind, 0);
    if leaves(kind) > MAX_LEAVES {
        *kind = ColumnType::Json;
    }
}

fn settle_at(kind: &mut ColumnType, depth: usize) {
    match kind {
        ColumnType::Unknown => *kind = ColumnType::Text,
        ColumnType::Struct(members) if members.is_empty() => *kind = ColumnType::Json,
        ColumnType::Struct(_) | ColumnType::List(_) | ColumnType::Map(..) if depth == MAX_DEPTH => {
            *kind = ColumnType::Json;
        }
        ColumnType::Struct(members) => members.iter_mut().for_each(|(_, kind)| settle_at(kind, depth + 1)),
        ColumnType::List(item) => settle_at(item, depth + 1),
        ColumnType::Map(key, value) => [key, value].into_iter().for_each(|kind| settle_at(kind, depth + 1)),
        _ => {}
    }
}

/// How many stored columns it takes.
pub(super) fn leaves(kind: &ColumnType) -> usize {
    match kind {
        ColumnType::Struct(members) => members.iter().map(|(_, kind)| leaves(kind)).sum(),
        ColumnType::List(item) => leaves(item),
        ColumnType::Map(key, value) => leaves(key) + leaves(value),
        _ => 1,
    }
}

pub(super) fn of<'a>(columns: impl Iterator<Item = (&'a String, &'a ColumnType)>) -> Result<Type> {
    let fields = columns.map(|(name, kind)| field(name, kind, Repetition::OPTIONAL).map(Into::into));
    Type::group_type_builder("schema").with_fields(fields.collect::<Result<_>>()?).build()
}

fn field(name: &str, kind: &ColumnType, repetition: Repetition) -> Result<Type> {
    let group = |name, repetition, logical, fields: Vec<Type>| {
        let fields = fields.into_iter().map(Into::into).collect();
        Type::group_type_builder(name)
            .with_repetition(repetition)
            .with_logical_type(logical)
            .with_fields(fields)
            .build()
    };
    let optional = |name, kind| field(name, kind, Repetition::OPTIONAL);
    let unit = |unit: &TimeUnit| match unit {
        TimeUnit::Millis => basic::TimeUnit::MILLIS,
        TimeUnit::Micros => basic::TimeUnit::MICROS,
        TimeUnit::Nanos => basic::TimeUnit::NANOS,
    };
    let primitive = |physical, logical| {
        Type::primitive_type_builder(name, physical).with_repetition(repetition).with_logical_type(logical)
    };
    match kind {
        ColumnType::Struct(members) => {
            let members = members.iter().map(|(name, kind)| optional(name, kind)).collect::<Result<_>>()?;
            return group(name, repetition, None, members);
        }
        ColumnType::List(item) => {
            let items = group("list", Repetition::REPEATED, None, vec![optional("element", item)?])?;
            return group(name, repetition, Some(LogicalType::List), vec![items]);
        }
        ColumnType::Map(key, value) => {
            let pair = vec![field("key", key, Repetition::REQUIRED)?, optional("value", value)?];
            let pairs = group("key_value", Repetition::REPEATED, None, pair)?;
            return group(name, repetition, Some(LogicalType::Map), vec![pairs]);
        }
        ColumnType::Bool => primitive(Physical::BOOLEAN, None),
        &ColumnType::Integer { bits, is_signed } => primitive(
            if bits == 64 { Physical::INT64 } else { Physical::INT32 },
            Some(LogicalType::integer(bits as i8, is_signed)),
        ),
        ColumnType::Float32 => primitive(Physical::FLOAT, None),
        ColumnType::Float64 => primitive(Physical::DOUBLE, None),
        &ColumnType::Decimal { precision, scale } => {
            let logical = Some(LogicalType::decimal(scale as i32, precision as i32));
            let stored = if precision <= ColumnType::SHORT_DECIMAL {
                primitive(Physical::INT64, logical)
            } else {
                primitive(Physical::FIXED_LEN_BYTE_ARRAY, logical)
                    .with_length(ColumnType::decimal_bytes(precision) as i32)
            };
            stored.with_precision(precision as i32).with_scale(scale as i32)
        }
        ColumnType::Date => primitive(Physical::INT32, Some(LogicalType::Date)),
        ColumnType::Time(own) => primitive(
            if *own == TimeUnit::Millis { Physical::INT32 } else { Physical::INT64 },
            Some(LogicalType::time(false, unit(own))),
        ),
        ColumnType::Timestamp { unit: own, is_utc } => {
            primitive(Physical::INT64, Some(LogicalType::timestamp(*is_utc, unit(own))))
        }
        ColumnType::Text | ColumnType::Unknown => primitive(Physical::BYTE_ARRAY, Some(LogicalType::String)),
        ColumnType::Json => primitive(Physical::BYTE_ARRAY, Some(LogicalType::Json)),
        ColumnType::Uuid => {
            primitive(Physical::FIXED_LEN_BYTE_ARRAY, Some(LogicalType::Uuid)).with_length(16)
        }
        ColumnType::Binary => primitive(Physical::BYTE_ARRAY, None),
    }
    .build()
}
