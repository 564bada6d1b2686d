//! Takes rows apart into the levels and values of Parquet's stored columns.

use std::borrow::Cow;
use std::io::{self, Write};

use parquet::column::writer::{ColumnWriter, ColumnWriterImpl};
use parquet::data_type::DataType;
use parquet::file::writer::SerializedFileWriter;
use serde_json::Value;

use super::schema::leaves;
use crate::record::types::{ColumnType, Scalar};

pub(super) struct RowGroup {
    leaves: Vec<Leaf>,
    /// About how much memory it takes.
    pub(super) bytes: usize,
}

#[derive(Clone, Default)]
struct Leaf {
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
    values: Vec<Scalar>,
}

/// Where a value goes.
#[derive(Clone, Copy, Default)]
struct Place {
    leaf: usize,
    /// The definition level of what holds it.
    definition: i16,
    /// The repetition level of its first entry in each column.
    repetition: i16,
    /// How many lists and maps it is in.
    lists: i16,
}

impl RowGroup {
    pub(super) fn new(leaves: usize) -> Self {
        Self { leaves: vec![Leaf::default(); leaves], bytes: 0 }
    }

    pub(super) fn add_row<'a>(
        &mut self,
        values: impl Iterator<Item = (&'a ColumnType, Cow<'a, Value>)>,
    ) -> io::Result<()> {
        self.add_members(values, Place::default())
    }

    fn add_members<'a>(
        &mut self,
        members: impl Iterator<Item = (&'a ColumnType, Cow<'a, Value>)>,
        mut place: Place,
    ) -> io::Result<()> {
        for (kind, value) in members {
            self.add(kind, &value, place)?;
            place.leaf += leaves(kind);
        }
        Ok(())
    }

    fn add(&mut self, kind: &ColumnType, value: &Value, place: Place) -> io::Result<()> {
        let inside = Place { definition: place.definition + 1, ..place };
        let item = |at: usize| Place {
            definition: inside.definition + 1,
            repetition: if at == 0 { place.repetition } else { place.lists + 1 },
            lists: place.lists + 1,
            ..place
        };
        match (kind, value) {
            (_, Value::Null) => self.mark(kind, place),
            (ColumnType::List(_), Value::Array(items)) if items.is_empty() => self.mark(kind, inside),
            (ColumnType::Map(..), Value::Object(pairs)) if pairs.is_empty() => self.mark(kind, inside),
            (ColumnType::List(kind), Value::Array(items)) => {
                items.iter().enumerate().try_for_each(|(at, value)| self.add(kind, value, item(at)))?;
            }
            (ColumnType::Map(keys, values), Value::Object(pairs)) => {
                for (at, (key, value)) in pairs.iter().enumerate() {
                    self.add_scalar(keys, &keys.key_value(key), item(at))?;
                    self.add(values, value, Place { leaf: place.leaf + 1, ..item(at) })?;
                }
            }
            (ColumnType::Struct(members), Value::Object(_)) => {
                self.add_members(
                    members.iter().map(|(name, kind)| (kind, Cow::Borrowed(&value[name]))),
                    inside,
                )?;
            }
            _ => self.add_scalar(kind, value, inside)?,
        }
        Ok(())
    }

    fn add_scalar(&mut self, kind: &ColumnType, value: &Value, place: Place) -> io::Result<()> {
        let scalar = kind.scalar_of(value).ok_or_else(misfit)?;
        // The list of values doubles as it grows, and is copied when it is written.
        self.bytes +=
            2 * size_of::<Scalar>() + if let Scalar::Bytes(bytes) = &scalar { bytes.len() } else { 0 };
        self.leaves[place.leaf].values.push(scalar);
        self.mark(kind, place);
        Ok(())
    }

    /// Adds an entry to each column below `kind`.
    fn mark(&mut self, kind: &ColumnType, place: Place) {
        for leaf in self.leaves.iter_mut().skip(place.leaf).take(leaves(kind)) {
            leaf.definitions.push(place.definition);
            leaf.repetitions.push(place.repetition);
            self.bytes += 8;
        }
    }

    /// Leaves it empty.
    pub(super) fn write_to(&mut self, file: &mut SerializedFileWriter<impl Write + Send>) -> io::Result<()> {
        if std::mem::take(&mut self.bytes) == 0 {
            return Ok(());
        }
        let mut group = file.next_row_group()?;
        for leaf in self.leaves.iter_mut().map(std::mem::take) {
            let mut column = group.next_column()?.ok_or_else(misfit)?;
            leaf.write_to(column.untyped())?;
            column.close()?;
        }
        group.close()?;
        Ok(())
    }
}

impl Leaf {
    fn write_to(self, column: &mut ColumnWriter<'_>) -> io::Result<()> {
        let int = |scalar| if let Scalar::Int(number) = scalar { Some(number) } else { None };
        let float = |scalar| if let Scalar::Float(number) = scalar { Some(number) } else { None };
        let bytes = |scalar| if let Scalar::Bytes(bytes) = scalar { Some(bytes) } else { None };
        match column {
            ColumnWriter::BoolColumnWriter(out) => self.write(out, |it| Some(it == Scalar::Bool(true))),
            ColumnWriter::Int32ColumnWriter(out) => self.write(out, |it| Some(int(it)? as i32)),
            ColumnWriter::Int64ColumnWriter(out) => self.write(out, int),
            ColumnWriter::FloatColumnWriter(out) => self.write(out, |it| Some(float(it)? as f32)),
            ColumnWriter::DoubleColumnWriter(out) => self.write(out, float),
            ColumnWriter::ByteArrayColumnWriter(out) => self.write(out, bytes),
            ColumnWriter::FixedLenByteArrayColumnWriter(out) => self.write(out, |it| Some(bytes(it)?.into())),
            ColumnWriter::Int96ColumnWriter(_) => Err(misfit()),
        }
    }

    fn write<T: DataType>(
        self,
        out: &mut ColumnWriterImpl<'_, T>,
        stored: impl Fn(Scalar) -> Option<T::T>,
    ) -> io::Result<()> {
        let values = self.values.into_iter().map(stored).collect::<Option<Vec<_>>>().ok_or_else(misfit)?;
        out.write_batch(&values, Some(&self.definitions), Some(&self.repetitions))?;
        Ok(())
    }
}

fn misfit() -> io::Error {
    io::Error::other("a value does not fit its column")
}
