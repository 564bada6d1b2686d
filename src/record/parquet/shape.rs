//! A Parquet schema as the tree of lists, structs and maps that it stands for.

use std::ops::Range;

use parquet::basic::{self, ConvertedType, LogicalType, Repetition, Type as Physical};
use parquet::schema::types::Type;

use crate::record::MAX_NESTING;
use crate::record::types::{ColumnType, TimeUnit};

const MAX_DECIMAL_DIGITS: u32 = 1000;

pub(super) struct Node {
    /// The definition level from which it is not null.
    pub(super) defined_at: i16,
    /// The stored columns below it.
    pub(super) leaves: Range<usize>,
    pub(super) shape: Shape,
}

pub(super) enum Shape {
    Leaf(ColumnType),
    HalfFloat,
    Interval,
    Struct(Vec<(String, Node)>),
    List(Items),
    /// Each item is a struct of a key and a value.
    Map(Items),
}

pub(super) struct Items {
    pub(super) item: Box<Node>,
    pub(super) levels: Levels,
}

/// The definition level from which a list has an item, and the repetition level of its further items.
#[derive(Clone, Copy, Default)]
pub(super) struct Levels {
    pub(super) definition: i16,
    pub(super) repetition: i16,
    depth: usize,
}

type Parsed<T> = Result<T, &'static str>;

pub(super) fn columns(schema: &Type) -> Parsed<Vec<(String, Node)>> {
    members(schema, Levels::default(), &mut 0)
}

fn members(group: &Type, levels: Levels, next_leaf: &mut usize) -> Parsed<Vec<(String, Node)>> {
    group
        .get_fields()
        .iter()
        .map(|member| Ok((member.name().into(), field(member, levels, next_leaf)?)))
        .collect()
}

fn field(field: &Type, mut levels: Levels, next_leaf: &mut usize) -> Parsed<Node> {
    match field.get_basic_info().repetition() {
        Repetition::REQUIRED => {}
        Repetition::OPTIONAL => levels.definition += 1,
        Repetition::REPEATED => {
            let item = content(field, levels.repeated(), next_leaf)?;
            let leaves = item.leaves.clone();
            let shape = Shape::List(Items { item: item.into(), levels: levels.repeated() });
            return Ok(Node { defined_at: levels.definition, leaves, shape });
        }
    }
    content(field, levels, next_leaf)
}

/// A field whose own repetition is already counted in `levels`.
fn content(kind: &Type, mut levels: Levels, next_leaf: &mut usize) -> Parsed<Node> {
    levels.depth += 1;
    if levels.depth > MAX_NESTING / 2 {
        return Err("its columns are nested too deep");
    }
    let first = *next_leaf;
    let shape = if kind.is_primitive() {
        *next_leaf += 1;
        leaf(kind)?
    } else {
        group(kind, levels, next_leaf)?
    };
    if *next_leaf == first {
        return Err("a struct has no members");
    }
    Ok(Node { defined_at: levels.definition, leaves: first..*next_leaf, shape })
}

fn group(group: &Type, levels: Levels, next_leaf: &mut usize) -> Parsed<Shape> {
    let is_repeated = |field: &Type| field.get_basic_info().repetition() == Repetition::REPEATED;
    let annotation = group.get_basic_info().converted_type();
    let is_map = matches!(annotation, ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE);
    let inner = match group.get_fields() {
        [inner] if is_repeated(inner) && (is_map || annotation == ConvertedType::LIST) => inner,
        _ => return members(group, levels, next_leaf).map(Shape::Struct),
    };
    let levels = levels.repeated();
    let parts = if inner.is_group() { inner.get_fields() } else { &[] };
    // Older programs wrote a list with two levels, in which the repeated field is the item itself.
    let is_old = inner.name() == "array" || inner.name() == format!("{}_tuple", group.name());
    let item = match parts {
        [only] if !is_old && !is_repeated(only) => field(only, levels, next_leaf)?,
        _ => content(inner, levels, next_leaf)?,
    };
    let items = Items { item: item.into(), levels };
    Ok(if is_map && parts.len() == 2 { Shape::Map(items) } else { Shape::List(items) })
}

fn leaf(leaf: &Type) -> Parsed<Shape> {
    use ConvertedType as Old;
    let unit = |unit: &basic::TimeUnit| match unit {
        basic::TimeUnit::MILLIS => TimeUnit::Millis,
        basic::TimeUnit::MICROS => TimeUnit::Micros,
        basic::TimeUnit::NANOS => TimeUnit::Nanos,
    };
    let integer = |bits, is_signed| ColumnType::Integer { bits, is_signed };
    let info = leaf.get_basic_info();
    // The crate fills in the older annotation wherever the newer one has a counterpart.
    Ok(Shape::Leaf(match (info.logical_type_ref(), info.converted_type()) {
        (Some(LogicalType::Float16), _) => return Ok(Shape::HalfFloat),
        (_, Old::INTERVAL) => return Ok(Shape::Interval),
        (Some(LogicalType::Unknown), _) => ColumnType::Unknown,
        (Some(LogicalType::Uuid), _) => ColumnType::Uuid,
        (Some(LogicalType::Time(time)), _) => ColumnType::Time(unit(&time.unit)),
        (Some(LogicalType::Timestamp(stamp)), _) => {
            ColumnType::Timestamp { unit: unit(&stamp.unit), is_utc: stamp.is_adjusted_to_u_t_c }
        }
        (_, Old::UTF8 | Old::ENUM) => ColumnType::Text,
        (_, Old::JSON) => ColumnType::Json,
        (_, Old::DATE) => ColumnType::Date,
        (_, Old::TIME_MILLIS) => ColumnType::Time(TimeUnit::Millis),
        (_, Old::TIME_MICROS) => ColumnType::Time(TimeUnit::Micros),
        (_, Old::TIMESTAMP_MILLIS) => ColumnType::Timestamp { unit: TimeUnit::Millis, is_utc: true },
        (_, Old::TIMESTAMP_MICROS) => ColumnType::Timestamp { unit: TimeUnit::Micros, is_utc: true },
        (_, Old::DECIMAL) => match (leaf.get_precision().try_into(), leaf.get_scale().try_into()) {
            (Ok(precision @ 1..=MAX_DECIMAL_DIGITS), Ok(scale)) if scale <= precision => {
                ColumnType::Decimal { precision, scale }
            }
            _ => return Err("a decimal column has too many digits"),
        },
        (_, Old::INT_8) => integer(8, true),
        (_, Old::INT_16) => integer(16, true),
        (_, Old::UINT_8) => integer(8, false),
        (_, Old::UINT_16) => integer(16, false),
        (_, Old::UINT_32) => integer(32, false),
        (_, Old::UINT_64) => integer(64, false),
        _ => match leaf.get_physical_type() {
            Physical::BOOLEAN => ColumnType::Bool,
            Physical::INT32 => integer(32, true),
            Physical::INT64 => ColumnType::INT64,
            // Microseconds reach the year 9999. An export turns to nanoseconds if a value needs them.
            Physical::INT96 => ColumnType::Timestamp { unit: TimeUnit::Micros, is_utc: false },
            Physical::FLOAT => ColumnType::Float32,
            Physical::DOUBLE => ColumnType::Float64,
            Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY => ColumnType::Binary,
        },
    }))
}

impl Levels {
    fn repeated(self) -> Self {
        Self { definition: self.definition + 1, repetition: self.repetition + 1, ..self }
    }
}

impl Node {
    pub(super) fn column_type(&self) -> ColumnType {
        match &self.shape {
            Shape::Leaf(kind) => kind.clone(),
            Shape::HalfFloat => ColumnType::Float32,
            Shape::Interval => ColumnType::Text,
            Shape::Struct(members) => ColumnType::Struct(
                members.iter().map(|(name, node)| (name.clone(), node.column_type())).collect(),
            ),
            Shape::List(items) => ColumnType::List(items.item.column_type().into()),
            Shape::Map(items) => match items.pair() {
                Some((key, value)) => {
                    let key = if matches!(key.shape, Shape::Leaf(_)) {
                        key.column_type()
                    } else {
                        ColumnType::Text
                    };
                    ColumnType::Map(key.into(), value.column_type().into())
                }
                None => ColumnType::Unknown,
            },
        }
    }
}

impl Items {
    /// The key and the value of a map.
    pub(super) fn pair(&self) -> Option<(&Node, &Node)> {
        let Shape::Struct(members) = &self.item.shape else { return None };
        let [(_, key), (_, value)] = &members[..] else { return None };
        Some((key, value))
    }
}
