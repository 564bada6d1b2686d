//! Reads the styles and outlines of an `.xlsb` workbook. The records are those of \[MS-XLSB\].

use std::io::{self, BufRead, BufReader, Read};

use super::outline::Outline;
use super::styles::Styles;
use super::xls::{long, short, wide_text};
use super::xml::too_long;
use crate::record::MAX_RECORD_BYTES;

const ROW: u32 = 0x00;
const NUMBERS: [u32; 3] = [0x02, 0x05, 0x09];
/// These leave out their column, which is the next one.
const SHORT_NUMBERS: [u32; 2] = [0x0d, 0x10];
const FORMAT: u32 = 0x2c;
const STYLE: u32 = 0x2f;
const COLUMNS: u32 = 0x3c;
const SHEET: u32 = 0x9c;
const MERGE: u32 = 0xb0;
const BEGIN_CELL_STYLES: u32 = 0x269;

pub(super) struct Records<R> {
    bytes: BufReader<R>,
    data: Vec<u8>,
}

impl<R: Read> Records<R> {
    pub(super) fn new(bytes: R) -> Self {
        Self { bytes: BufReader::new(bytes), data: Vec::new() }
    }

    /// The type and content of the next record.
    pub(super) fn next(&mut self) -> io::Result<Option<(u32, &[u8])>> {
        if self.bytes.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let (kind, length) = (self.number(2)?, self.number(4)? as usize);
        if length > MAX_RECORD_BYTES {
            return Err(too_long());
        }
        self.data.resize(length, 0);
        self.bytes.read_exact(&mut self.data)?;
        Ok(Some((kind, &self.data)))
    }

    /// Seven bits to a byte, whose eighth says that another follows.
    fn number(&mut self, most_bytes: u32) -> io::Result<u32> {
        let (mut number, mut byte) = (0, [0]);
        for index in 0..most_bytes {
            self.bytes.read_exact(&mut byte)?;
            number |= u32::from(byte[0] & 0x7f) << (7 * index);
            if byte[0] < 0x80 {
                break;
            }
        }
        Ok(number)
    }
}

/// The text at `at`, and where it ends.
fn text(data: &[u8], at: usize) -> (String, usize) {
    let letters = (long(data, at) as usize).min(data.len());
    (wide_text(data, at + 4, letters), at + 4 + 2 * letters)
}

/// Each sheet's name, and the id of the link to its part.
pub(super) fn sheet_ids(book: impl Read) -> io::Result<Vec<(String, String)>> {
    let (mut records, mut ids) = (Records::new(book), Vec::new());
    while let Some((kind, data)) = records.next()? {
        if kind == SHEET {
            let (id, end) = text(data, 8);
            ids.push((text(data, end).0, id));
        }
    }
    Ok(ids)
}

pub(super) fn styles(part: impl Read) -> io::Result<Styles> {
    let (mut records, mut styles, mut in_cell_styles) = (Records::new(part), Styles::default(), false);
    while let Some((kind, data)) = records.next()? {
        match kind {
            FORMAT if !in_cell_styles => styles.define(short(data, 0).into(), &text(data, 2).0),
            BEGIN_CELL_STYLES => in_cell_styles = true,
            STYLE if in_cell_styles => styles.add_style(short(data, 2).into()),
            _ => {}
        }
    }
    Ok(styles)
}

pub(super) fn outline(sheet: impl Read, styles: &Styles) -> io::Result<Outline> {
    let (mut records, mut outline) = (Records::new(sheet), Outline::default());
    let (mut row, mut next_column) = (0, 0_u16);
    while let Some((kind, data)) = records.next()? {
        match kind {
            ROW => {
                (row, next_column) = (long(data, 0), 0);
                if short(data, 10) & 0x1000 != 0 {
                    outline.hide_rows(row, row);
                }
            }
            0x01..=0x12 => {
                let (column, style) = if kind < 0x0c {
                    (short(data, 0), short(data, 4))
                } else {
                    (next_column, short(data, 0))
                };
                next_column = column.saturating_add(1);
                if (NUMBERS.contains(&kind) || SHORT_NUMBERS.contains(&kind))
                    && styles.format(style.into()).is_some()
                {
                    outline.set_style(row, column, style)?;
                }
            }
            COLUMNS if short(data, 16) & 1 != 0 => outline.hide_columns(long(data, 0), long(data, 4)),
            MERGE => outline.merge((long(data, 0), long(data, 8)), (long(data, 4), long(data, 12)))?,
            _ => {}
        }
    }
    Ok(outline.sorted())
}
