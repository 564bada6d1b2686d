//! Splits text into rows of cells, strictly.
//!
//! The usual CSV parsers accept any quoting, so one stray quote swallows the rows that follow it.

use crate::error::{Error, Result};
use crate::record::decode::{Text, is_blank, without_ending};
use crate::record::{MAX_COLUMNS, MAX_RECORD_BYTES};

/// How a table writes its cells.
#[derive(Clone, Copy)]
pub(super) struct CsvDialect {
    /// `None` for a table of one column.
    pub(super) separator: Option<char>,
    /// A quote at the start of a cell opens a quoted cell. Otherwise it is plain text.
    pub(super) quoted: bool,
    /// Spaces after a separator are no part of the cells.
    pub(super) padded: bool,
}

/// The cells of one row, in a buffer that the next row can reuse.
#[derive(Clone, Default)]
pub(super) struct Cells {
    /// Where the row starts.
    pub(super) line: usize,
    /// A quoted cell holds a line break.
    pub(super) spans_lines: bool,
    text: String,
    ends: Vec<usize>,
}

impl Cells {
    pub(super) fn len(&self) -> usize {
        self.ends.len()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &str> {
        self.ends.iter().scan(0, |start, &end| Some(&self.text[std::mem::replace(start, end)..end]))
    }

    pub(super) fn filled(&self) -> impl Iterator<Item = &str> {
        self.iter().filter(|cell| !is_blank(cell))
    }

    pub(super) fn is_blank(&self) -> bool {
        is_blank(&self.text)
    }

    /// A copy with only the start of each long cell, which is enough to judge the row by.
    pub(super) fn abridged(&self) -> Self {
        const KEPT_BYTES: usize = 400;
        let mut copy = Self { line: self.line, spans_lines: self.spans_lines, ..Self::default() };
        for cell in self.iter() {
            copy.text.push_str(&cell[..cell.floor_char_boundary(KEPT_BYTES)]);
            copy.ends.push(copy.text.len());
        }
        copy
    }

    pub(super) fn repeats(&self, other: &Self) -> bool {
        self.ends == other.ends && self.text == other.text
    }
}

pub(super) struct RowReader<'a> {
    text: Text<'a>,
    dialect: CsvDialect,
    line: String,
}

impl<'a> RowReader<'a> {
    pub(super) fn new(text: Text<'a>, dialect: CsvDialect) -> Self {
        Self { text, dialect, line: String::new() }
    }

    /// Replaces `cells` with the next row, blank or not. False at the end of the file.
    pub(super) fn read(&mut self, cells: &mut Cells) -> Result<bool> {
        cells.text.clear();
        cells.ends.clear();
        cells.spans_lines = false;
        cells.line = self.text.line();
        if !self.text.read_line(&mut self.line)? {
            return Ok(false);
        }
        if let Some(width) = self.text.file.sheet_width() {
            return self.sheet_row(width, cells).map(|()| true);
        }
        // Concatenated files have byte-order marks in the middle.
        let mut next = Some(self.skip(0, '\u{feff}'));
        while let Some(start) = next {
            if cells.len() == MAX_COLUMNS {
                let message = format!("this row has more than {MAX_COLUMNS} cells");
                return Err(self.error_at(cells.line, &message, "check --delimiter and --input-format"));
            }
            let start = if self.dialect.padded { self.skip(start, ' ') } else { start };
            next = if self.dialect.quoted && self.line[start..].starts_with('"') {
                self.quoted_cell(start + 1, cells)?
            } else {
                self.plain_cell(start, cells)
            };
            cells.ends.push(cells.text.len());
        }
        Ok(true)
    }

    /// A sheet's row is already split into cells. It is padded to the width of the widest row.
    fn sheet_row(&self, width: usize, cells: &mut Cells) -> Result<()> {
        for cell in serde_json::from_str::<Vec<String>>(&self.line)? {
            cells.text.push_str(&cell);
            cells.ends.push(cells.text.len());
        }
        // One far cell can make a million blank rows, each 16,384 cells wide.
        if !cells.text.is_empty() {
            cells.ends.resize(width, cells.text.len());
        }
        Ok(())
    }

    /// Copies a cell, and returns where the next one starts.
    fn plain_cell(&self, start: usize, cells: &mut Cells) -> Option<usize> {
        let rest = without_ending(&self.line[start..]);
        let split = self.dialect.separator.and_then(|separator| rest.split_once(separator));
        cells.text.push_str(split.map_or(rest, |(cell, _)| cell));
        split.map(|(_, after)| start + rest.len() - after.len())
    }

    /// Copies a cell from just past its opening quote, and returns where the next one starts.
    fn quoted_cell(&mut self, mut at: usize, cells: &mut Cells) -> Result<Option<usize>> {
        const HINT: &str =
            "put the whole cell in quotes and double each quote in it, or pass --lines for plain text";
        let opened_on = if cells.spans_lines { self.current_line() } else { cells.line };
        loop {
            let rest = &self.line[at..];
            let Some(quote) = rest.find('"') else {
                cells.text.push_str(rest);
                cells.spans_lines = true;
                if cells.text.len() > MAX_RECORD_BYTES {
                    return Err(self
                        .text
                        .file
                        .too_large(cells.line)
                        .with_hint("look there for a quote left open"));
                }
                if !self.text.read_line(&mut self.line)? {
                    return Err(self.error_at(opened_on, "a quote opens a cell and is never closed", HINT));
                }
                at = 0;
                continue;
            };
            cells.text.push_str(&rest[..quote]);
            at += quote + 1;
            if !self.line[at..].starts_with('"') {
                break;
            }
            cells.text.push('"');
            at += 1;
        }
        let at = if self.dialect.separator == Some(' ') { at } else { self.skip(at, ' ') };
        match without_ending(&self.line[at..]).chars().next() {
            None => Ok(None),
            Some(next) if Some(next) == self.dialect.separator => Ok(Some(at + next.len_utf8())),
            Some(_) => Err(self.error_at(
                opened_on,
                "a quote opens a cell and is not closed at the cell's end",
                HINT,
            )),
        }
    }

    fn current_line(&self) -> usize {
        self.text.line() - usize::from(self.line.ends_with(['\r', '\n']))
    }

    fn skip(&self, at: usize, unwanted: char) -> usize {
        self.line.len() - self.line[at..].trim_start_matches(unwanted).len()
    }

    fn error_at(&self, line: usize, message: &str, hint: &str) -> Error {
        Error::usage(message).with_hint(hint).at(self.text.file.place(line))
    }
}
