//! Reads users' files as records, and writes their results.
//!
//! A silent misread is the worst fault here. Whatever is guessed goes into [`Layout::notes`], and
//! whatever is ambiguous or malformed is an error that names the file, the line and the way out.

mod archive;
mod columns;
mod decode;
mod details;
mod document;
mod filter;
mod find;
mod format;
mod guard;
mod gzip;
mod input;
mod inputs;
mod json;
mod kind;
mod options;
mod output;
mod pages;
mod parquet;
mod sink;
mod source;
mod spool;
mod sqlite;
mod table;
#[cfg(test)]
mod testing;
mod text;
mod typed;
mod types;
mod unwind;
mod whole;
mod workbook;

use std::collections::BTreeSet;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub(crate) use columns::{column_key, comparable, content_key, find_column, unknown_column};
pub(crate) use details::Details;
pub(crate) use document::{
    EXTRACT_COMMAND, EXTRACT_SECONDS, PictureFile, allow_extraction, extract_for_parent, shallow_markdown,
};
pub(crate) use filter::Filter;
pub(crate) use inputs::Inputs;
pub(crate) use json::exact_json;
pub(crate) use options::READ_OPTIONS;
pub(crate) use options::{Attach, InputFormat, ReadOptions};
pub(crate) use output::{
    ExtraColumns, FinishedFile, FormulaEscaping, OutputFormat, Row, RowWriter, TableLayout, check_writable,
    content_hash, is_kept_copy, real_path, replace_file, write_json_line,
};
pub(crate) use pages::{page_at, page_mark, page_marks};
pub(crate) use spool::Spool;
pub(crate) use types::ColumnType;
pub(crate) use whole::{WholeDocument, is_image, needs_extraction, whole_document};
pub(crate) use workbook::sheet_names;

/// The most text in one row, line, JSON value or document.
const MAX_RECORD_BYTES: usize = MAX_RECORD_MIB << 20;
const MAX_RECORD_MIB: usize = 64;
/// As many as a worksheet holds.
const MAX_COLUMNS: usize = 16_384;
/// The rows of a worksheet, its header included.
const MAX_SHEET_ROWS: u64 = 1 << 20;
/// Below serde_json's own 128, so that a record can still be read back from inside a row.
const MAX_NESTING: usize = 100;

/// One row, line, JSON value or document.
#[derive(Clone, Debug, Default)]
pub(crate) struct Record {
    /// Where it came from: `reviews.csv line 7`, or a document's path.
    pub(crate) origin: String,
    /// Keyed by the names in [`Layout::columns`].
    pub(crate) fields: Map<String, Value>,
    pub(crate) is_document: bool,
    /// Why this document cannot be read. Its `text` is then empty.
    pub(crate) problem: Option<String>,
    /// The columns that were taken out of `fields`, to be kept from the model.
    pub(crate) gold: Map<String, Value>,
    /// What its reader guessed or left out.
    pub(crate) notes: Vec<String>,
    pub(crate) pictures: Vec<PictureFile>,
    /// The file that a row is in, if there are several inputs.
    pub(crate) file: Option<String>,
}

impl Record {
    /// Whether it is a document with nothing in it, as opposed to one that cannot be read.
    pub(crate) fn is_empty_document(&self) -> bool {
        self.problem.as_ref().is_some_and(|problem| *problem == text::emptiness(&self.origin).in_words())
    }

    /// Roughly how much it holds.
    pub(crate) fn bytes(&self) -> usize {
        let values = self.fields.values().map(|value| value.as_str().map_or(64, str::len));
        values.chain(self.pictures.iter().map(|file| file.picture.size)).sum()
    }
}

/// What is known of the inputs once all of them have been read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Layout {
    /// The columns of all inputs, in the order first seen.
    pub(crate) columns: Vec<String>,
    /// Notes for the user on what was guessed or skipped.
    pub(crate) notes: Vec<String>,
    /// The columns that held a workbook's numbers, dates or truth values, which records have as text.
    #[serde(default)]
    pub(crate) typed_columns: BTreeSet<String>,
    /// How many records there are, before any are selected.
    #[serde(default)]
    pub(crate) records: u64,
    /// The positions of the records that came from CSV files.
    #[serde(skip)]
    pub(crate) csv_records: Vec<Range<u64>>,
    /// Stored apart, since the rest is part of the fingerprint by which a command finds its run.
    #[serde(skip)]
    pub(crate) details: Details,
}
