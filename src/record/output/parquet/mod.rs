//! Writes a table as Parquet.
//!
//! A file's types are fixed before its first row, and the last row may not fit them. So the rows wait in a temporary
//! file while the types are settled.

mod columns;
mod schema;

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};

use parquet::basic::Compression;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use serde_json::Value;

use self::columns::RowGroup;
use super::Row;
use super::table::TableLayout;
use crate::record::Layout;
use crate::record::typed::Typed;
use crate::record::types::{ColumnType, TimeUnit};
use crate::text::abridged;

/// The most memory that a row group takes before it is written.
const GROUP_BYTES: usize = 16 << 20;
const MOST_NAMED: usize = 10;

pub(super) struct ParquetWriter {
    table: TableLayout,
    columns: Vec<Column>,
    /// A JSON array for each.
    rows: BufWriter<File>,
}

struct Column {
    kind: ColumnType,
    /// Its text stands for a workbook's numbers and dates.
    is_from_sheet: bool,
    needs_another_pass: bool,
    has_become_text: bool,
}

impl ParquetWriter {
    /// `types` are those of the table's first columns.
    pub(super) fn new(table: TableLayout, layout: &Layout, types: Vec<ColumnType>) -> io::Result<Self> {
        let types = types.into_iter().chain(std::iter::repeat(ColumnType::Unknown));
        let column = |(at, kind)| Column {
            kind,
            is_from_sheet: table
                .input_columns
                .get(at)
                .is_some_and(|name| layout.typed_columns.contains(name)),
            needs_another_pass: false,
            has_become_text: false,
        };
        let columns = (0..table.header.len()).zip(types).map(column).collect();
        Ok(Self { table, columns, rows: BufWriter::new(tempfile::tempfile()?) })
    }

    pub(super) fn write(&mut self, row: &Row<'_>) -> io::Result<()> {
        let ending = self.table.ending(row);
        let values =
            Vec::from_iter(self.table.values(row).map(|value| value.unwrap_or(&Value::Null)).chain(&ending));
        self.columns.iter_mut().zip(&values).for_each(|(column, value)| column.admit(value));
        serde_json::to_writer(&mut self.rows, &values)?;
        self.rows.write_all(b"\n")
    }

    /// Returns a note for the user if a column had to become text.
    pub(super) fn finish(self, out: impl Write + Send) -> io::Result<Option<String>> {
        let Self { table, mut columns, rows } = self;
        let rows = rows.into_inner().map_err(io::IntoInnerError::into_error)?;
        while columns.iter().any(|column| column.needs_another_pass) {
            columns.iter_mut().for_each(|column| column.needs_another_pass = false);
            each_row(&rows, |values| {
                columns.iter_mut().zip(&values).for_each(|(column, value)| column.admit(value));
                Ok(())
            })?;
        }
        columns.iter_mut().for_each(|column| schema::settle(&mut column.kind));

        let schema = schema::of(table.header.iter().zip(columns.iter().map(|column| &column.kind)))?;
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true);
        let mut file = SerializedFileWriter::new(out, schema.into(), properties.build().into())?;
        let mut group = RowGroup::new(file.schema_descr().num_columns());
        each_row(&rows, |values| {
            group.add_row(
                columns.iter().zip(&values).map(|(column, value)| (&column.kind, column.typed(value))),
            )?;
            if group.bytes > GROUP_BYTES { group.write_to(&mut file) } else { Ok(()) }
        })?;
        group.write_to(&mut file)?;
        file.close()?;

        let mixed = table.header.into_iter().zip(columns).filter(|(_, column)| column.has_become_text);
        let mixed = Vec::from_iter(mixed.map(|(name, _)| name));
        Ok((!mixed.is_empty()).then(|| {
            format!(
                "in {}, values were written as text, since no other type holds them all exactly",
                abridged(&mixed, MOST_NAMED)
            )
        }))
    }
}

impl Column {
    fn admit(&mut self, value: &Value) {
        if self.is_from_sheet
            && self.kind == ColumnType::Unknown
            && let Some(text) = value.as_str()
            && let Some(Typed::Moment(..)) = Typed::parse_exact(text)
        {
            self.kind =
                if text.contains('-') { ColumnType::Date } else { ColumnType::Time(TimeUnit::Micros) };
        }
        let was_text = self.kind == ColumnType::Text;
        let change = self.kind.admit(&self.typed(value));
        self.needs_another_pass |= change.is_widened;
        let is_sheet_value = || value.as_str().and_then(Typed::parse_exact).is_some();
        self.has_become_text |= change.is_to_text || was_text && self.is_from_sheet && is_sheet_value();
    }

    /// A workbook's cell as the value that it was.
    fn typed<'a>(&self, value: &'a Value) -> Cow<'a, Value> {
        match value.as_str().filter(|_| self.is_from_sheet) {
            Some("") => Cow::Owned(Value::Null),
            Some(text) if self.kind != ColumnType::Text => match Typed::parse_exact(text) {
                Some(Typed::Bool(truth)) => Cow::Owned(truth.into()),
                Some(Typed::Number(number)) => {
                    Cow::Owned(text.parse::<i64>().map_or(number.into(), Value::from))
                }
                _ => Cow::Borrowed(value),
            },
            _ => Cow::Borrowed(value),
        }
    }
}

fn each_row(mut rows: &File, mut each: impl FnMut(Vec<Value>) -> io::Result<()>) -> io::Result<()> {
    rows.rewind()?;
    BufReader::new(rows).lines().try_for_each(|line| each(serde_json::from_str(&line?)?))
}
