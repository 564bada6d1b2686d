//! Writes a table as CSV that a spreadsheet opens safely, and that ganger reads back exactly.

use std::borrow::Cow;
use std::io::{self, Write};
use std::ops::Range;

use super::Row;
use super::table::{TableLayout, cell};
use crate::record::guard::{OWN_APOSTROPHES, could_run, looks_like_formula, unguarded};
use crate::text::counted;

/// Which cells get an apostrophe in front.
#[derive(Clone)]
pub(crate) enum FormulaEscaping {
    None,
    /// All that look like formulas. The records at these positions came from CSV, so their own cells were no safer
    /// there, and get one only if they could run.
    Sparing(Vec<Range<u64>>),
}

pub(super) struct CsvWriter<W: Write> {
    out: csv::Writer<W>,
    table: TableLayout,
    guarding: FormulaEscaping,
    lists_apostrophes: bool,
    pub has_met_own_apostrophe: bool,
    guarded_cells: u64,
}

impl<W: Write> CsvWriter<W> {
    pub fn new(
        mut out: W,
        table: TableLayout,
        guarding: FormulaEscaping,
        lists_apostrophes: bool,
    ) -> io::Result<Self> {
        // Without this mark, Excel reads UTF-8 as the local code page.
        out.write_all("\u{feff}".as_bytes())?;
        let out = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(out);
        let has_csv = matches!(&guarding, FormulaEscaping::Sparing(records) if !records.is_empty());
        let header = table.header.clone();
        let mut writer =
            Self { out, table, guarding, lists_apostrophes, has_met_own_apostrophe: false, guarded_cells: 0 };
        writer.write_cells(header.into_iter().map(Cow::from), has_csv)?;
        writer.end_row(OWN_APOSTROPHES).map(|()| writer)
    }

    pub fn write(&mut self, row: &Row<'_>) -> io::Result<()> {
        let is_from_csv = match &self.guarding {
            FormulaEscaping::Sparing(records) => records.iter().any(|records| records.contains(&row.index)),
            FormulaEscaping::None => false,
        };
        let values = self.table.values(row).map(|value| value.map(cell).unwrap_or_default());
        let ending = self.table.ending(row);
        let cells = Vec::from_iter(values.chain(ending.iter().map(cell)));
        let own = (1_usize..).zip(&cells).filter(|(_, cell)| unguarded(cell).is_some());
        let own = Vec::from_iter(own.map(|(number, _)| number.to_string()));
        self.has_met_own_apostrophe |= !own.is_empty();
        self.write_cells(cells, is_from_csv)?;
        self.end_row(&own.join(" "))
    }

    /// Also returns a note for the user if any cell was escaped.
    pub fn finish(self) -> io::Result<(W, Option<String>)> {
        let note = (self.guarded_cells > 0).then(|| {
            let cells = counted(self.guarded_cells, "cell");
            format!(
                "{cells} got a ' in front, so that no spreadsheet runs a formula; --csv-exact leaves it out"
            )
        });
        Ok((self.out.into_inner().map_err(csv::IntoInnerError::into_error)?, note))
    }

    fn write_cells<'a>(
        &mut self,
        cells: impl IntoIterator<Item = Cow<'a, str>>,
        is_from_csv: bool,
    ) -> io::Result<()> {
        for (column, cell) in cells.into_iter().enumerate() {
            let mut cell = if cell.contains('\0') { cell.replace('\0', "\u{2400}").into() } else { cell };
            let needs_guard = match self.guarding {
                FormulaEscaping::None => false,
                _ if is_from_csv && column < self.table.input_columns.len() => could_run(&cell),
                _ => looks_like_formula(&cell),
            };
            if needs_guard {
                cell.to_mut().insert(0, '\'');
                self.guarded_cells += 1;
            }
            self.out.write_field(cell.as_bytes())?;
        }
        Ok(())
    }

    fn end_row(&mut self, own_apostrophes: &str) -> io::Result<()> {
        Ok(self.out.write_record(self.lists_apostrophes.then_some(own_apostrophes))?)
    }
}
