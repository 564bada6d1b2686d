//! Writes a table as an Excel workbook, holding one row in memory at a time.

use std::io::{self, Write};

use rust_xlsxwriter::{Format, Workbook, Worksheet, XlsxError};
use serde_json::Value;

use super::Row;
use super::table::{TableLayout, cell};
use crate::record::typed::Typed;
use crate::record::{Layout, MAX_SHEET_ROWS};
use crate::text::{counted, grouped};

/// Excel counts in UTF-16 units.
const MAX_CELL_UNITS: usize = 32_767;
const CUT_MARK: &str = " [cut here: too long for Excel]";
/// Wide enough for a date and time, which would otherwise show as `####`.
const COLUMN_WIDTH: f64 = 20.0;

pub(super) struct SheetWriter {
    book: Workbook,
    table: TableLayout,
    /// For each input column, whether its text stands for a workbook's numbers and dates.
    typed: Vec<bool>,
    rows: u32,
    cut_cells: u64,
}

impl SheetWriter {
    pub(super) fn new(table: TableLayout, layout: &Layout) -> io::Result<Self> {
        let typed = layout.columns.iter().map(|column| layout.typed_columns.contains(column)).collect();
        let mut writer = Self { book: Workbook::new(), table, typed, rows: 0, cut_cells: 0 };
        writer.write_header().map_err(io::Error::other)?;
        Ok(writer)
    }

    fn write_header(&mut self) -> Result<(), XlsxError> {
        let sheet = self.book.add_worksheet_with_constant_memory()?;
        sheet.set_name("Results")?.set_freeze_panes(1, 0)?;
        let bold = Format::new().set_bold();
        for (column, name) in (0..=u16::MAX).zip(&self.table.header) {
            sheet.set_column_width(column, COLUMN_WIDTH)?.write_string_with_format(0, column, name, &bold)?;
        }
        Ok(())
    }

    pub(super) fn write(&mut self, row: &Row<'_>) -> io::Result<()> {
        self.rows += 1;
        if u64::from(self.rows) >= MAX_SHEET_ROWS {
            return Err(io::Error::other("a sheet has no room for so many rows, but .csv and .jsonl do"));
        }
        let sheet = self.book.worksheet_from_index(0).map_err(io::Error::other)?;
        let ending = self.table.ending(row);
        let values = self.table.values(row).chain(ending.iter().map(Some));
        for (column, value) in (0..=u16::MAX).zip(values) {
            let Some(value) = value else { continue };
            let is_typed = self.typed.get(usize::from(column)) == Some(&true);
            let is_cut = write_cell(sheet, self.rows, column, value, is_typed).map_err(io::Error::other)?;
            self.cut_cells += u64::from(is_cut);
        }
        Ok(())
    }

    /// Returns a note for the user if any cell was truncated.
    pub(super) fn finish(mut self, out: impl Write + Send) -> io::Result<Option<String>> {
        self.book.save_to_writer(out).map_err(io::Error::other)?;
        Ok((self.cut_cells > 0).then(|| {
            format!(
                "{} had to be cut at Excel's limit of {} characters; `ganger result -o FILE.jsonl` has all the text",
                counted(self.cut_cells, "cell"),
                grouped(MAX_CELL_UNITS as u64)
            )
        }))
    }
}

/// Returns whether the value had to be cut.
fn write_cell(
    sheet: &mut Worksheet,
    row: u32,
    column: u16,
    value: &Value,
    is_typed: bool,
) -> Result<bool, XlsxError> {
    const MAX_DIGITS: f64 = 1e15;
    let typed = match value {
        Value::Bool(truth) => Some(Typed::Bool(*truth)),
        // Excel would round a longer integer, which is mostly an id.
        Value::Number(number) => {
            number.as_f64().filter(|n| number.is_f64() || n.abs() < MAX_DIGITS).map(Typed::Number)
        }
        Value::String(text) if is_typed => Typed::parse_exact(text),
        _ => None,
    };
    match typed {
        Some(Typed::Number(number)) => sheet.write_number(row, column, number)?,
        Some(Typed::Bool(truth)) => sheet.write_boolean(row, column, truth)?,
        Some(Typed::Moment(moment, format)) => {
            sheet.write_datetime_with_format(row, column, moment, &Format::new().set_num_format(format))?
        }
        None => {
            let text = cell(value);
            let shortened = shortened(&text);
            sheet.write_string(row, column, shortened.as_deref().unwrap_or(&text))?;
            return Ok(shortened.is_some());
        }
    };
    Ok(false)
}

/// As much of `text` as a cell holds, ending in a mark. `None` if all of it fits.
fn shortened(text: &str) -> Option<String> {
    text.encode_utf16().nth(MAX_CELL_UNITS)?;
    let mut units = CUT_MARK.len();
    let fits = |c: &char| {
        units += c.len_utf16();
        units <= MAX_CELL_UNITS
    };
    Some(text.chars().take_while(fits).chain(CUT_MARK.chars()).collect())
}
