//! Writes a result for each record, as JSON Lines or as a table.

mod csv;
mod json_line;
mod parquet;
mod replace;
mod table;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod typed_tests;
mod workbook;

use std::collections::BTreeMap;
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use self::csv::CsvWriter;
pub(crate) use self::csv::FormulaEscaping;
pub(crate) use self::json_line::write_json_line;
use self::parquet::ParquetWriter;
use self::replace::Replacement;
pub(crate) use self::replace::{check_writable, content_hash, is_kept_copy, real_path, replace_file};
pub(crate) use self::table::{TableLayout, cell};
use self::workbook::SheetWriter;
use super::{ColumnType, Layout, MAX_SHEET_ROWS};
use crate::error::{Error, Result};
use crate::text::grouped;

/// The kinds of file that results can go to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum OutputFormat {
    Jsonl,
    Csv,
    Xlsx,
    Parquet,
}

impl OutputFormat {
    /// The format that the extension of `path` names.
    pub(crate) fn of(path: &Path) -> Result<Self> {
        match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "jsonl" | "ndjson" => Ok(Self::Jsonl),
            "csv" => Ok(Self::Csv),
            "xlsx" => Ok(Self::Xlsx),
            "parquet" => Ok(Self::Parquet),
            _ => Err(Error::usage(format!("{} is not a kind of file that ganger writes", path.display()))
                .with_hint("end its name in .jsonl, .csv, .xlsx or .parquet")),
        }
    }

    /// Refuses more rows than a file of this kind holds.
    pub(crate) fn check_room(self, rows: u64) -> Result<()> {
        if self != Self::Xlsx || rows < MAX_SHEET_ROWS {
            return Ok(());
        }
        let (rows, room) = (grouped(rows), grouped(MAX_SHEET_ROWS - 1));
        Err(Error::usage(format!("there are {rows} rows, and an Excel sheet has room for {room}"))
            .with_hint("give -o a name that ends in .csv, .jsonl or .parquet"))
    }
}

/// One record, and what became of it.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Row<'a> {
    pub(crate) index: u64,
    pub(crate) input: &'a Map<String, Value>,
    pub(crate) status: &'a str,
    pub(crate) output: Option<&'a Value>,
    pub(crate) error: Option<&'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub(crate) notes: &'a [String],
    #[serde(flatten)]
    pub(crate) extras: &'a Map<String, Value>,
}

/// Writes results to a temporary file. Dropping it leaves the old file as it was.
pub(crate) struct RowWriter {
    path: PathBuf,
    encoder: Encoder,
}

enum Encoder {
    Jsonl(BufWriter<Replacement>),
    Csv(Box<CsvWriter<Replacement>>),
    Xlsx(Replacement, Box<SheetWriter>),
    Parquet(Replacement, Box<ParquetWriter>),
}

/// The columns of a table that depend on its rows.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct ExtraColumns {
    /// The keys of each output. With `None`, there is one `output` column.
    pub(crate) fields: Option<Vec<String>>,
    /// By field, or under `output`. One that is not here takes the type of its values.
    pub(crate) field_types: BTreeMap<String, ColumnType>,
    pub(crate) has_notes: bool,
    /// The keys among the rows' extras.
    pub(crate) extras: Vec<String>,
    pub(crate) lists_apostrophes: bool,
}

/// A complete file of results that is yet to take the place of the old one.
pub(crate) struct FinishedFile(Replacement);

impl RowWriter {
    pub(crate) fn create(
        path: &Path,
        layout: &Layout,
        extra: &ExtraColumns,
        guarding: FormulaEscaping,
    ) -> Result<Self> {
        let (format, table) = (OutputFormat::of(path)?, TableLayout::new(layout, extra));
        let types = column_types(&table, layout, extra);
        let start = |file| match format {
            OutputFormat::Jsonl => Ok(Encoder::Jsonl(BufWriter::new(file))),
            OutputFormat::Csv => {
                Ok(Encoder::Csv(Box::new(CsvWriter::new(file, table, guarding, extra.lists_apostrophes)?)))
            }
            OutputFormat::Xlsx => Ok(Encoder::Xlsx(file, Box::new(SheetWriter::new(table, layout, types)?))),
            OutputFormat::Parquet => {
                Ok(Encoder::Parquet(file, Box::new(ParquetWriter::new(table, layout, types)?)))
            }
        };
        let encoder = Replacement::of(path).and_then(start).map_err(|cause| unwritten(path, &cause))?;
        Ok(Self { path: path.into(), encoder })
    }

    pub(crate) fn write(&mut self, row: &Row<'_>) -> Result<()> {
        match &mut self.encoder {
            Encoder::Jsonl(out) => write_json_line(out, row),
            Encoder::Csv(out) => out.write(row),
            Encoder::Xlsx(_, sheet) => sheet.write(row),
            Encoder::Parquet(_, table) => table.write(row),
        }
        .map_err(|cause| unwritten(&self.path, &cause))
    }

    /// Whether a cell began with an apostrophe that a reader would take for a guard.
    pub(crate) fn has_met_own_apostrophe(&self) -> bool {
        matches!(&self.encoder, Encoder::Csv(out) if out.has_met_own_apostrophe)
    }

    /// Also returns a note if any cell had to be changed.
    pub(crate) fn finish(self) -> Result<(FinishedFile, Option<String>)> {
        let finished = match self.encoder {
            Encoder::Jsonl(out) => {
                out.into_inner().map(|out| (out, None)).map_err(io::IntoInnerError::into_error)
            }
            Encoder::Csv(out) => out.finish(),
            Encoder::Xlsx(mut out, sheet) => sheet.finish(&mut out).map(|note| (out, note)),
            Encoder::Parquet(mut out, table) => table.finish(&mut out).map(|note| (out, note)),
        };
        finished.map(|(out, note)| (FinishedFile(out), note)).map_err(|cause| unwritten(&self.path, &cause))
    }
}

impl FinishedFile {
    /// The real path of the file that it is to become.
    pub(crate) fn target(&self) -> PathBuf {
        self.0.target.clone()
    }

    pub(crate) fn content_hash(&self) -> Result<[u8; 32]> {
        content_hash(self.0.draft.path()).map_err(|cause| unwritten(&self.0.target, &cause))
    }

    /// Returns where the old file is kept, if it was to be and held anything.
    pub(crate) fn put_in_place(self, keeps_old: bool) -> Result<Option<PathBuf>> {
        let target = self.target();
        let copy = if keeps_old { self.0.keep_old() } else { Ok(None) };
        copy.and_then(|copy| self.0.commit().map(|()| copy)).map_err(|cause| unwritten(&target, &cause))
    }
}

/// Those of the input's columns, and then of the output's.
fn column_types(table: &TableLayout, layout: &Layout, extra: &ExtraColumns) -> Vec<ColumnType> {
    let whole_output = ["output".to_owned()];
    let fields = extra.fields.as_deref().filter(|fields| !fields.is_empty()).unwrap_or(&whole_output);
    let inputs = table.input_columns.iter().map(|column| layout.details.types.get(column));
    let outputs = fields.iter().map(|field| extra.field_types.get(field));
    inputs.chain(outputs).map(|kind| kind.cloned().unwrap_or_default()).collect()
}

fn unwritten(path: &Path, cause: &io::Error) -> Error {
    Error::system(format!("cannot write {}: {cause}", path.display())).with_hint(
        "check the disk and close any program that has the file open, then export with `ganger result`",
    )
}
