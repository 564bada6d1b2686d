//! Writes a table as an Excel workbook, holding one row in memory at a time.

use std::collections::BTreeMap;
use std::io::{self, Write};

use rust_xlsxwriter::{Format, Workbook, Worksheet, XlsxError};
use serde_json::Value;

use super::Row;
use super::table::{TableLayout, cell};
use crate::record::details::{CellFormat, Links, Runs};
use crate::record::typed::{self, Typed};
use crate::record::{ColumnType, Layout, MAX_SHEET_ROWS};
use crate::text::{counted, grouped};

/// Excel counts in UTF-16 units.
const MAX_CELL_UNITS: usize = 32_767;
const CUT_MARK: &str = " [cut here: too long for Excel]";
/// Wide enough for a date and time, which would otherwise show as `####`.
const COLUMN_WIDTH: f64 = 20.0;
/// Excel calls a sheet with more of them damaged.
const MAX_LINKS: u64 = 65_530;

pub(super) struct SheetWriter {
    book: Workbook,
    table: TableLayout,
    columns: Vec<Column>,
    rows: u32,
    cut_cells: u64,
    links: u64,
    lost_links: u64,
}

#[derive(Default)]
struct Column {
    kind: ColumnType,
    /// Its text stands for a workbook's numbers and dates.
    is_from_sheet: bool,
    formats: Runs,
    /// Those of the input's own cells, by record. No text ever becomes a link.
    links: BTreeMap<u64, String>,
}

impl SheetWriter {
    /// `types` are those of the table's first columns.
    pub(super) fn new(table: TableLayout, layout: &Layout, types: Vec<ColumnType>) -> io::Result<Self> {
        let mut columns = Vec::from_iter(types.into_iter().map(|kind| Column { kind, ..Column::default() }));
        columns.resize_with(table.header.len(), Column::default);
        for (column, name) in columns.iter_mut().zip(&table.input_columns) {
            column.is_from_sheet = layout.typed_columns.contains(name);
            column.formats = layout.details.formats.get(name).cloned().unwrap_or_default();
            column.links = layout.details.links.get(name).map(Links::by_position).unwrap_or_default();
        }
        let book = Workbook::new();
        let mut writer = Self { book, table, columns, rows: 0, cut_cells: 0, links: 0, lost_links: 0 };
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
        for ((at, column), value) in (0..=u16::MAX).zip(&self.columns).zip(values) {
            let Some(value) = value else { continue };
            let mut format = column.formats.at(row.index).map(|format| match format {
                CellFormat::BuiltIn(id) => Format::new().set_num_format_index(*id),
                CellFormat::Code(code) => Format::new().set_num_format(&**code),
            });
            let mut plain = Format::new();
            if let Some(link) = column.links.get(&row.index).filter(|_| *value != "") {
                // The value then takes the place of the link's own text.
                if self.links < MAX_LINKS && sheet.write_url(self.rows, at, link.as_str()).is_ok() {
                    self.links += 1;
                    (plain, format) = (plain.set_hyperlink(), format.map(Format::set_hyperlink));
                } else {
                    self.lost_links += 1;
                }
            }
            let is_cut =
                column.write(sheet, (self.rows, at), value, plain, format).map_err(io::Error::other)?;
            self.cut_cells += u64::from(is_cut);
        }
        Ok(())
    }

    /// Returns a note for the user if any cell was truncated or lost its link.
    pub(super) fn finish(mut self, out: impl Write + Send) -> io::Result<Option<String>> {
        let last_column = u16::try_from(self.columns.len().saturating_sub(1)).unwrap_or(u16::MAX);
        let sheet = self.book.worksheet_from_index(0).map_err(io::Error::other)?;
        sheet.autofilter(0, 0, self.rows, last_column).map_err(io::Error::other)?;
        self.book.save_to_writer(out).map_err(io::Error::other)?;
        let cut = (self.cut_cells > 0).then(|| {
            format!(
                "{} had to be cut at Excel's limit of {} characters; `ganger result -o FILE.jsonl` has all the text",
                counted(self.cut_cells, "cell"),
                grouped(MAX_CELL_UNITS as u64)
            )
        });
        let unlinked = (self.lost_links > 0).then(|| {
            format!(
                "{} could not be kept: a sheet holds {} links to web pages, mail or files",
                counted(self.lost_links, "link"),
                grouped(MAX_LINKS)
            )
        });
        Ok(cut.into_iter().chain(unlinked).reduce(|cut, unlinked| format!("{cut}; and {unlinked}")))
    }
}

impl Column {
    /// `own` is the format that the input had for a number or a date. Returns whether the value had to be cut.
    fn write(
        &self,
        sheet: &mut Worksheet,
        (row, column): (u32, u16),
        value: &Value,
        plain: Format,
        own: Option<Format>,
    ) -> Result<bool, XlsxError> {
        match self.typed(value) {
            Some(Typed::Number(number)) => {
                let format = own.unwrap_or_else(|| match self.kind {
                    ColumnType::Decimal { scale: scale @ 1..=30, .. } => {
                        plain.set_num_format(format!("0.{}", "0".repeat(scale as usize)))
                    }
                    _ => plain,
                });
                sheet.write_number_with_format(row, column, number, &format)?
            }
            Some(Typed::Bool(truth)) => sheet.write_boolean_with_format(row, column, truth, &plain)?,
            Some(Typed::Moment(moment, iso)) => {
                let format = own.unwrap_or_else(|| plain.set_num_format(iso));
                sheet.write_datetime_with_format(row, column, moment, &format)?
            }
            None => {
                let text = cell(value);
                let shortened = shortened(&text);
                if !text.is_empty() {
                    sheet.write_string_with_format(
                        row,
                        column,
                        shortened.as_deref().unwrap_or(&text),
                        &plain,
                    )?;
                }
                return Ok(shortened.is_some());
            }
        };
        Ok(false)
    }

    /// `None` for what Excel would change, which is written as text.
    fn typed(&self, value: &Value) -> Option<Typed> {
        const MAX_DIGITS: f64 = 1e15;
        match (value, &self.kind) {
            (Value::Bool(truth), _) => Some(Typed::Bool(*truth)),
            // Excel would round a longer integer, which is mostly an id.
            (Value::Number(number), _) => {
                number.as_f64().filter(|n| number.is_f64() || n.abs() < MAX_DIGITS).map(Typed::Number)
            }
            (Value::String(text), _) if self.is_from_sheet => Typed::parse_exact(text),
            (Value::String(text), ColumnType::Date | ColumnType::Time(_) | ColumnType::Timestamp { .. }) => {
                self.kind.scalar_of(value).and_then(|_| Typed::parse_exact(text))
            }
            (Value::String(text), ColumnType::Decimal { .. }) => {
                let short =
                    if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text };
                let is_exact = |number: &f64| number.abs() < MAX_DIGITS && typed::number(*number) == short;
                short.parse().ok().filter(is_exact).map(Typed::Number)
            }
            _ => None,
        }
    }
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
