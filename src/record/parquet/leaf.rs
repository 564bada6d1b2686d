//! The stored columns of one row group, and the rows that their levels and values make.

use std::collections::{BTreeSet, VecDeque};

use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{DataType, Int96};
use parquet::errors::ParquetError;
use parquet::file::reader::RowGroupReader;
use serde_json::{Map, Value};

use super::shape::{Items, Node, Shape};
use crate::error::{Error, Result};
use crate::record::types::{ColumnType, Scalar};
use crate::record::{MAX_RECORD_BYTES, MAX_RECORD_MIB};

/// What a value counts for against the size of a record, besides its text.
const VALUE_BYTES: usize = 64;

pub(super) struct Leaves {
    leaves: Vec<Leaf>,
    row_bytes: usize,
    pub(super) notes: BTreeSet<&'static str>,
}

struct Leaf {
    reader: ColumnReader,
    entries: Entries,
}

#[derive(Default)]
struct Entries {
    /// The definition and repetition level of each.
    levels: VecDeque<(i16, i16)>,
    /// Only those that are not null.
    values: VecDeque<Scalar>,
}

impl Leaves {
    pub(super) fn open(group: &dyn RowGroupReader) -> Result<Self, ParquetError> {
        let leaf = |at| Ok(Leaf { reader: group.get_column_reader(at)?, entries: Entries::default() });
        let leaves = (0..group.num_columns()).map(leaf).collect::<Result<_, ParquetError>>()?;
        Ok(Self { leaves, row_bytes: 0, notes: BTreeSet::new() })
    }

    /// Reads the next rows of every column.
    pub(super) fn fill(&mut self, rows: usize) -> Result<(), ParquetError> {
        self.leaves.iter_mut().try_for_each(|Leaf { reader, entries }| match reader {
            ColumnReader::BoolColumnReader(it) => entries.fill(it, rows, Scalar::Bool),
            ColumnReader::Int32ColumnReader(it) => entries.fill(it, rows, |n| Scalar::Int(n.into())),
            ColumnReader::Int64ColumnReader(it) => entries.fill(it, rows, Scalar::Int),
            ColumnReader::Int96ColumnReader(it) => entries.fill(it, rows, int96),
            ColumnReader::FloatColumnReader(it) => entries.fill(it, rows, |n| Scalar::Float(n.into())),
            ColumnReader::DoubleColumnReader(it) => entries.fill(it, rows, Scalar::Float),
            ColumnReader::ByteArrayColumnReader(it) => entries.fill(it, rows, Scalar::Bytes),
            ColumnReader::FixedLenByteArrayColumnReader(it) => {
                entries.fill(it, rows, |it| Scalar::Bytes(it.into()))
            }
        })
    }

    pub(super) fn row(&mut self, columns: &[(String, Node)]) -> Result<Vec<Value>> {
        self.row_bytes = 0;
        let value = |(name, node): &(String, Node)| {
            self.value(node).map_err(|problem| {
                Error::usage(format!("the column {name:?} has {problem}"))
                    .with_hint("write the file again without that value or column")
            })
        };
        columns.iter().map(value).collect()
    }

    fn value(&mut self, node: &Node) -> Result<Value, String> {
        self.count(VALUE_BYTES)?;
        if self.is_absent(node, node.defined_at)? {
            return Ok(Value::Null);
        }
        let kind = match &node.shape {
            Shape::Struct(members) => {
                let member = |(name, node): &(String, Node)| {
                    self.count(name.len())?;
                    Ok((name.clone(), self.value(node)?))
                };
                return members.iter().map(member).collect::<Result<_, _>>().map(Value::Object);
            }
            Shape::List(items) => return self.items(items).map(Value::Array),
            Shape::Map(items) => return self.items(items).map(object),
            Shape::Leaf(kind) => kind,
            Shape::HalfFloat => &ColumnType::Float32,
            Shape::Interval => &ColumnType::Binary,
        };
        let entries = self.entries(node.leaves.start)?;
        entries.levels.pop_front();
        let mut scalar = entries.values.pop_front().ok_or(UNEVEN)?;
        if let Scalar::Bytes(bytes) = &scalar {
            self.count(bytes.len())?;
            match (&node.shape, bytes.data()) {
                (Shape::HalfFloat, &[low, high]) => {
                    scalar = Scalar::Float(half::f16::from_le_bytes([low, high]).into())
                }
                (Shape::Interval, bytes) => return Ok(interval(bytes).ok_or(UNEVEN)?.into()),
                _ if *kind == ColumnType::Binary => {
                    _ = self.notes.insert("binary values are read as Base64 text")
                }
                _ => {}
            }
        }
        if matches!(scalar, Scalar::Float(number) if !number.is_finite()) {
            self.notes.insert("JSON has no NaN or Infinity, so NaN is read as null and Infinity as a string");
        }
        Ok(kind.value_of(&scalar)?)
    }

    fn items(&mut self, Items { item, levels }: &Items) -> Result<Vec<Value>, String> {
        let mut values = Vec::new();
        let mut has_more = !self.is_absent(item, levels.definition)?;
        while has_more {
            values.push(self.value(item)?);
            let next = self.entries(item.leaves.start)?.levels.front();
            has_more = next.is_some_and(|(_, repetition)| *repetition == levels.repetition);
        }
        Ok(values)
    }

    /// Passes over a null or an empty list, which is one entry in each column below it.
    fn is_absent(&mut self, node: &Node, defined_at: i16) -> Result<bool, String> {
        let (definition, _) = *self.entries(node.leaves.start)?.levels.front().ok_or(UNEVEN)?;
        if definition < defined_at {
            for leaf in node.leaves.clone() {
                self.entries(leaf)?.levels.pop_front().filter(|(own, _)| *own < defined_at).ok_or(UNEVEN)?;
            }
        }
        Ok(definition < defined_at)
    }

    fn entries(&mut self, leaf: usize) -> Result<&mut Entries, &'static str> {
        self.leaves.get_mut(leaf).map(|leaf| &mut leaf.entries).ok_or(UNEVEN)
    }

    fn count(&mut self, bytes: usize) -> Result<(), String> {
        self.row_bytes += bytes;
        if self.row_bytes > MAX_RECORD_BYTES {
            return Err(format!("a value that takes its row over the limit of {MAX_RECORD_MIB} MiB"));
        }
        Ok(())
    }
}

const UNEVEN: &str = "fewer values than its rows need, so the file is damaged";

impl Entries {
    fn fill<T: DataType>(
        &mut self,
        reader: &mut ColumnReaderImpl<T>,
        rows: usize,
        scalar: impl Fn(T::T) -> Scalar,
    ) -> Result<(), ParquetError> {
        let (mut definitions, mut repetitions, mut values) = (Vec::new(), Vec::new(), Vec::new());
        let (read, _, count) =
            reader.read_records(rows, Some(&mut definitions), Some(&mut repetitions), &mut values)?;
        if read != rows || !self.levels.is_empty() || !self.values.is_empty() {
            return Err(ParquetError::General("its columns differ in length".into()));
        }
        // A column that is never null or repeated stores no levels.
        definitions.resize(count, 0);
        repetitions.resize(count, 0);
        self.levels.extend(definitions.into_iter().zip(repetitions));
        self.values.extend(values.into_iter().map(scalar));
        Ok(())
    }
}

/// The nanoseconds of the day, and then the Julian day.
fn int96(value: Int96) -> Scalar {
    const JULIAN_1970: i128 = 2_440_588;
    let words = value.data();
    let nanos = (u64::from(words[1]) << 32 | u64::from(words[0])) as i64;
    Scalar::Moment((i128::from(words[2] as i32) - JULIAN_1970) * 86_400_000_000_000 + i128::from(nanos))
}

/// As an ISO 8601 duration.
fn interval(bytes: &[u8]) -> Option<String> {
    let [months, days, millis] = <[[u8; 4]; 3]>::try_from(bytes.as_chunks().0).ok()?.map(u32::from_le_bytes);
    Some(format!("P{months}M{days}DT{}S", f64::from(millis) / 1000.0))
}

/// A map's pairs as an object. They stay a list if a key repeats, since an object would lose one.
fn object(pairs: Vec<Value>) -> Value {
    let entry = |pair: &Value| {
        let mut parts = pair.as_object()?.values();
        let key = parts.next()?;
        Some((key.as_str().map_or_else(|| key.to_string(), String::from), parts.next()?.clone()))
    };
    let object = Map::from_iter(pairs.iter().filter_map(entry));
    if object.len() == pairs.len() { object.into() } else { pairs.into() }
}
