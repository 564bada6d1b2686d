//! Writes a result for each record, as JSON Lines or as a table.

mod json_line;
mod replace;
mod table;
#[cfg(test)]
mod tests;
mod workbook;

use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub(crate) use self::json_line::write_json_line;
use self::replace::Replacement;
pub(crate) use self::replace::{check_writable, replace_file};
use self::table::TableLayout;
use self::workbook::SheetWriter;
use super::{Layout, MAX_SHEET_ROWS};
use crate::error::{Error, Result};
use crate::text::grouped;

/// The kinds of file that results can go to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum OutputFormat {
    Jsonl,
    Csv,
    Xlsx,
}

impl OutputFormat {
    /// The format that the extension of `path` names.
    pub(crate) fn of(path: &Path) -> Result<Self> {
        match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "jsonl" | "ndjson" => Ok(Self::Jsonl),
            "csv" => Ok(Self::Csv),
            "xlsx" => Ok(Self::Xlsx),
            _ => Err(Error::usage(format!("{} is not a kind of file that ganger writes", path.display()))
                .with_hint("end its name in .jsonl, .csv or .xlsx")),
        }
    }

    /// Refuses more rows than a file of this kind holds.
    pub(crate) fn check_room(self, rows: u64) -> Result<()> {
        if self != Self::Xlsx || rows < MAX_SHEET_ROWS {
            return Ok(());
        }
        let (rows, room) = (grouped(rows), grouped(MAX_SHEET_ROWS - 1));
        Err(Error::usage(format!("there are {rows} rows, and an Excel sheet has room for {room}"))
            .with_hint("give -o a name that ends in .csv or .jsonl"))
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
}

/// A file of results in the making. Dropping it leaves the old file as it was.
pub(crate) struct RowWriter {
    path: PathBuf,
    encoder: Encoder,
}

enum Encoder {
    Jsonl(BufWriter<Replacement>),
    Csv(Box<csv::Writer<Replacement>>, TableLayout),
    Xlsx(Replacement, Box<SheetWriter>),
}

impl RowWriter {
    /// `output_fields` are the keys of each output. With `None`, a table has one `output` column.
    pub(crate) fn create(path: &Path, layout: &Layout, output_fields: Option<&[String]>) -> Result<Self> {
        let format = OutputFormat::of(path)?;
        let start = |file| match format {
            OutputFormat::Jsonl => Ok(Encoder::Jsonl(BufWriter::new(file))),
            OutputFormat::Csv => {
                let table = TableLayout::new(layout, output_fields);
                Ok(Encoder::Csv(Box::new(table.start_csv(file)?), table))
            }
            OutputFormat::Xlsx => {
                let sheet = SheetWriter::new(TableLayout::new(layout, output_fields), layout)?;
                Ok(Encoder::Xlsx(file, Box::new(sheet)))
            }
        };
        let encoder = Replacement::of(path).and_then(start).map_err(|cause| unwritten(path, &cause))?;
        Ok(Self { path: path.into(), encoder })
    }

    pub(crate) fn write(&mut self, row: &Row<'_>) -> Result<()> {
        match &mut self.encoder {
            Encoder::Jsonl(out) => write_json_line(out, row),
            Encoder::Csv(out, table) => table.write_csv(out, row),
            Encoder::Xlsx(_, sheet) => sheet.write(row),
        }
        .map_err(|cause| unwritten(&self.path, &cause))
    }

    /// Puts the complete file in the place of the old one, and returns a note if anything had to be cut.
    pub(crate) fn finish(self) -> Result<Option<String>> {
        let mut note = None;
        match self.encoder {
            Encoder::Jsonl(out) => out.into_inner().map_err(io::IntoInnerError::into_error),
            Encoder::Csv(out, _) => out.into_inner().map_err(csv::IntoInnerError::into_error),
            Encoder::Xlsx(mut out, sheet) => sheet.finish(&mut out).map(|cut| {
                note = cut;
                out
            }),
        }
        .and_then(Replacement::commit)
        .map(|()| note)
        .map_err(|cause| unwritten(&self.path, &cause))
    }
}

fn unwritten(path: &Path, cause: &io::Error) -> Error {
    Error::system(format!("cannot write {}: {cause}", path.display())).with_hint(
        "check the disk and close any program that has the file open, then export with `ganger result`",
    )
}
