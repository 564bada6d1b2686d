//! Gathers a sheet's cells into rows in a temporary file, holding one row in memory at a time.

use std::io::{BufWriter, Write};

use tempfile::NamedTempFile;

use super::Sheet;
use super::book::Book;
use super::cell::Cell;
use super::links::{CellLinks, MAX_LINKS};
use super::outline::{Marks, Outline};
use crate::error::{Error, Result};
use crate::record::archive::MAX_UNPACKED_GIB;
use crate::record::details::Runs;
use crate::record::source::{Converted, Source};
use crate::record::typed::Typed;
use crate::record::{MAX_COLUMNS, MAX_RECORD_BYTES, MAX_RECORD_MIB, MAX_SHEET_ROWS};
use crate::text::{abridged, counted};

const MOST_NAMED: usize = 10;

pub(super) struct SheetCopy<'a> {
    pub(super) filled_rows: u64,
    source: &'a Source,
    out: BufWriter<NamedTempFile>,
    written_bytes: u64,
    row: u32,
    cells: Vec<String>,
    row_bytes: usize,
    columns: Vec<ColumnState>,
    filled: Marks,
    any_repeated: bool,
    notes: Vec<String>,
    links: CellLinks,
}

#[derive(Clone, Default)]
struct ColumnState {
    has_typed: bool,
    /// Text such as `12`, which must not come back as a number.
    has_lookalike: bool,
    is_filled: bool,
    formats: Runs,
    /// The first two different ones that its numbers are shown with.
    units: Vec<String>,
    /// The last row and the text of the latest merged cell.
    merged: Option<(u32, String)>,
}

impl<'a> SheetCopy<'a> {
    pub(super) fn of(book: &mut Book<'a>, sheet: &str) -> Result<Self> {
        let source = book.source;
        let mut grid = Self {
            filled_rows: 0,
            source,
            out: BufWriter::new(NamedTempFile::new().map_err(|cause| source.uncopied(&cause))?),
            written_bytes: 0,
            row: 0,
            cells: Vec::new(),
            row_bytes: 0,
            columns: Vec::new(),
            filled: Marks::default(),
            any_repeated: false,
            notes: Vec::new(),
            links: CellLinks::new(),
        };
        let outline = book.each_cell(sheet, &mut |cell| grid.add(cell))?;
        grid.end_row()?;
        grid.note_outline(&outline);
        grid.note_units();
        Ok(Self { links: outline.links, ..grid })
    }

    pub(super) fn finish(self) -> Result<Converted> {
        let notes = self.notes;
        let typed = self.columns.iter().map(|column| column.has_typed && !column.has_lookalike).collect();
        let formats = self.columns.into_iter().map(|column| column.formats).collect();
        let copy = self.out.into_inner().map_err(|cause| self.source.uncopied(cause.error()))?;
        Ok(Converted {
            text: copy.into_temp_path(),
            notes,
            sheet: Some(Sheet { typed, formats, links: self.links, ..Sheet::default() }),
            pictures: Vec::new(),
        })
    }

    fn note_outline(&mut self, outline: &Outline) {
        if self.any_repeated {
            self.notes.push("cells that are merged down a column were repeated in each of their rows".into());
        }
        if outline.uncalculated > 0 {
            self.notes.push(format!(
                "has {} with no saved result, read as empty; open and save it in a spreadsheet to fill them",
                counted(outline.uncalculated, "formula")
            ));
        }
        if outline.listed_links.max(outline.links.len()) >= MAX_LINKS {
            self.notes.push("has too many links for an export to keep them".into());
        }
        let mut filled_columns = Marks::default();
        (0..)
            .zip(&self.columns)
            .filter(|(_, column)| column.is_filled)
            .for_each(|(at, _)| filled_columns.set(at, at));
        let rows = outline.hidden_rows.runs_shared_with(&self.filled);
        let columns = outline.hidden_columns.runs_shared_with(&filled_columns);
        self.notes.extend(hidden_note(&rows, "hidden or filtered row", |row| (row + 1).to_string()));
        self.notes.extend(hidden_note(&columns, "hidden column", column_letters));
    }

    /// A number loses its unit, which matters if that scales it or differs from row to row.
    fn note_units(&mut self) {
        let (mut percentages, mut mixed) = (Vec::new(), Vec::new());
        for (at, column) in (0..).zip(&self.columns) {
            if column.units.iter().any(|unit| unit == "%") {
                percentages.push(column_letters(at));
            }
            if let [one, other] = &column.units[..] {
                mixed.push(format!("{} ({one} and {other})", column_letters(at)));
            }
        }
        for (columns, what) in [
            (percentages, "percentages are read as fractions, so 50% is 0.5"),
            (mixed, "numbers are shown with different units or currencies, but are read without them"),
        ] {
            if !columns.is_empty() {
                self.notes.push(format!("in column {}, {what}", abridged(&columns, MOST_NAMED)));
            }
        }
    }

    fn add(&mut self, cell: Cell) -> Result<()> {
        let at = cell.column as usize;
        if cell.text.is_empty() {
            return Ok(());
        }
        if cell.row < self.row || u64::from(cell.row) >= MAX_SHEET_ROWS || at >= MAX_COLUMNS {
            return Err(self.source.damaged("a cell is out of order or outside its sheet"));
        }
        while self.row < cell.row {
            self.end_row()?;
        }
        self.row_bytes += cell.text.len();
        self.check_row()?;
        self.columns.resize(self.columns.len().max(at + 1), ColumnState::default());
        let column = &mut self.columns[at];
        column.is_filled = true;
        if !cell.unit.is_empty() && column.units.len() < 2 && !column.units.contains(&cell.unit) {
            column.units.push(cell.unit);
        }
        if !cell.is_text {
            column.formats.set(cell.row.into(), cell.format.as_ref());
        }
        column.has_typed |= !cell.is_text;
        column.has_lookalike |= cell.is_text && Typed::parse_exact(&cell.text).is_some();
        if let Some(last_row) = cell.merged_to {
            column.merged = Some((last_row, cell.text.clone()));
        }
        self.cells.resize(self.cells.len().max(at + 1), String::new());
        self.cells[at] = cell.text;
        Ok(())
    }

    fn end_row(&mut self) -> Result<()> {
        if !self.cells.is_empty() {
            self.filled_rows += 1;
            self.filled.set(self.row, self.row);
            self.repeat_merged_cells();
            self.check_row()?;
        }
        let line = serde_json::to_string(&self.cells)? + "\n";
        // One shared string can fill any number of cells, so the archive's own size is no bound.
        self.written_bytes += line.len() as u64;
        if self.written_bytes > MAX_UNPACKED_GIB << 30 {
            return Err(self.too_large(&format!("{MAX_UNPACKED_GIB} GiB in a sheet")));
        }
        self.out.write_all(line.as_bytes()).map_err(|cause| self.source.uncopied(&cause))?;
        self.cells.clear();
        (self.row, self.row_bytes) = (self.row + 1, 0);
        Ok(())
    }

    fn repeat_merged_cells(&mut self) {
        for (at, column) in self.columns.iter_mut().enumerate() {
            column.merged.take_if(|(last_row, _)| *last_row < self.row);
            if let Some((_, text)) = &column.merged
                && self.cells.get(at).is_none_or(String::is_empty)
            {
                self.cells.resize(self.cells.len().max(at + 1), String::new());
                self.cells[at].clone_from(text);
                self.row_bytes += text.len();
                self.any_repeated = true;
            }
        }
    }

    fn check_row(&self) -> Result<()> {
        if self.row_bytes > MAX_RECORD_BYTES {
            Err(self.too_large(&format!("{MAX_RECORD_MIB} MiB in a row")))
        } else {
            Ok(())
        }
    }

    fn too_large(&self, limit: &str) -> Error {
        Error::usage(format!("the text exceeds the limit of {limit}"))
            .with_hint("split the sheet, or save it as CSV")
            .at(format!("{} row {}", self.source.name(), self.row + 1))
    }
}

fn hidden_note(runs: &[(u32, u32)], noun: &str, name: fn(u32) -> String) -> Option<String> {
    let count = runs.iter().map(|(first, last)| u64::from(last - first + 1)).sum();
    let run = |&(first, last): &(u32, u32)| {
        if first == last { name(first) } else { format!("{} to {}", name(first), name(last)) }
    };
    let names = abridged(&Vec::from_iter(runs.iter().map(run)), MOST_NAMED);
    (count > 0).then(|| format!("has {} ({names}), read all the same", counted(count, noun)))
}

fn column_letters(column: u32) -> String {
    rust_xlsxwriter::column_number_to_name(column as u16)
}
