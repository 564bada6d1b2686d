//! Scans a whole table before any record is emitted, to validate its rows and decide whether it uses quoting.

use super::detect::TableShape;
use super::rows::{Cells, CsvDialect, RowReader};
use crate::error::{Error, Result};
use crate::record::decode::{TextFile, is_blank};
use crate::record::{InputFormat, ReadOptions};

/// One pass over the rows below a header that are not blank.
pub(super) struct BodyRows<'a> {
    rows: RowReader<'a>,
    /// `None` if the user named the columns.
    pub(super) header: Option<Cells>,
    pub(super) repeated_headers: RowCount,
    /// A blank row came before the one last read.
    pub(super) is_after_gap: bool,
}

impl<'a> BodyRows<'a> {
    pub(super) fn open(file: &'a TextFile<'a>, shape: TableShape, options: &ReadOptions) -> Result<Self> {
        let rows = RowReader::new(file.open_at(shape.start)?, shape.dialect);
        let mut body =
            Self { rows, header: None, repeated_headers: RowCount::default(), is_after_gap: false };
        if options.column_names.is_none() {
            let mut header = Cells::default();
            body.read(&mut header)?;
            body.header = Some(header);
        }
        Ok(body)
    }

    pub(super) fn read(&mut self, cells: &mut Cells) -> Result<bool> {
        self.is_after_gap = false;
        while self.rows.read(cells)? {
            // Concatenated exports repeat their headers.
            if self.header.as_ref().is_some_and(|header| header.len() > 1 && cells.repeats(header)) {
                self.repeated_headers.add(cells.line);
            } else if cells.is_blank() {
                self.is_after_gap = true;
            } else {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// How many rows are of some kind, and the line of the first.
#[derive(Clone, Copy, Default)]
pub(super) struct RowCount {
    pub(super) count: usize,
    pub(super) first_line: usize,
}

impl RowCount {
    fn add(&mut self, line: usize) {
        if self.count == 0 {
            self.first_line = line;
        }
        self.count += 1;
    }
}

/// The result of scanning the whole table in one dialect.
pub(super) struct Survey {
    pub(super) shape: TableShape,
    /// For each column, whether any record has something in it.
    pub(super) in_use: Vec<bool>,
    pub(super) short_rows: RowCount,
    multiline_rows: RowCount,
    full_rows: usize,
    last_line: usize,
}

impl Survey {
    /// Surveys the table with its quotes as quotes or, if it has tabs and that fails, as plain text.
    pub(super) fn take(file: &TextFile<'_>, shape: TableShape, options: &ReadOptions) -> Result<Self> {
        let (quoted, quoted_outcome) = Self::attempt(file, shape, options);
        // Spreadsheets quote the cells between tabs, and most other programs do not.
        let may_be_plain = shape.dialect.separator == Some('\t') && options.format != Some(InputFormat::Csv);
        let is_settled =
            quoted_outcome.is_ok() && (quoted.multiline_rows.count == 0 || quoted.in_use.len() < 2);
        if is_settled || !may_be_plain {
            return quoted_outcome.map(|()| quoted);
        }
        let plain_shape = TableShape { dialect: CsvDialect { quoted: false, ..shape.dialect }, ..shape };
        let (plain, plain_outcome) = Self::attempt(file, plain_shape, options);
        match (quoted_outcome, plain_outcome) {
            (Ok(()), Err(_)) => Ok(quoted),
            (Ok(()), Ok(())) if options.format.is_none() => {
                Err(Error::usage("a quote here could join several lines into one cell, or be plain text")
                    .with_hint("pass --input-format tsv for plain text, or --input-format csv to join them")
                    .at(file.place(quoted.multiline_rows.first_line)))
            }
            (_, Ok(())) => Ok(plain),
            // The dialect that got further is more likely right, so its error is the one to report.
            (Err(_), Err(error)) if plain.last_line > quoted.last_line => Err(error),
            (Err(error), Err(_)) => Err(error),
        }
    }

    fn attempt(file: &TextFile<'_>, shape: TableShape, options: &ReadOptions) -> (Self, Result<()>) {
        let none = RowCount::default();
        let mut survey = Self {
            shape,
            in_use: Vec::new(),
            short_rows: none,
            multiline_rows: none,
            full_rows: 0,
            last_line: 0,
        };
        let outcome = survey.walk(file, options);
        (survey, outcome)
    }

    fn walk(&mut self, file: &TextFile<'_>, options: &ReadOptions) -> Result<()> {
        let mut body = BodyRows::open(file, self.shape, options)?;
        let named = options.column_names.as_ref().map(Vec::len);
        let width = named.or(body.header.as_ref().map(Cells::len)).unwrap_or(0);
        self.in_use = vec![false; width];
        let mut cells = Cells::default();
        while body.read(&mut cells)? {
            self.last_line = cells.line;
            let overflows = cells.iter().skip(width).any(|cell| !is_blank(cell));
            // Without quotes, a short row may be half of a cell that had a line break.
            if overflows || (cells.len() < width && !self.shape.dialect.quoted) {
                return Err(wrong_width(cells.len(), width, named.is_some()).at(file.place(cells.line)));
            }
            if cells.len() < width {
                self.short_rows.add(cells.line);
            } else {
                self.full_rows += 1;
            }
            if cells.spans_lines {
                self.multiline_rows.add(cells.line);
            }
            for (in_use, cell) in self.in_use.iter_mut().zip(cells.iter()) {
                *in_use = *in_use || !is_blank(cell);
            }
        }
        if named.is_some() && self.full_rows == 0 && self.short_rows.count > 0 {
            return Err(Error::usage(format!("no row has the {width} cells that --column-names names"))
                .with_hint("give one name for each column, or name the separator with --delimiter")
                .at(file.place(self.short_rows.first_line)));
        }
        Ok(())
    }
}

fn wrong_width(cells: usize, width: usize, is_named: bool) -> Error {
    let (expectation, hint) = if is_named {
        ("--column-names has", "give one name for each column, or name the separator with --delimiter")
    } else {
        (
            "the header has",
            "put quotes around a cell that holds the separator, name the separator with --delimiter, \
             or pass --skip-rows if the header is further down",
        )
    };
    let noun = if cells == 1 { "cell" } else { "cells" };
    Error::usage(format!("this row has {cells} {noun}, but {expectation} {width}")).with_hint(hint)
}
