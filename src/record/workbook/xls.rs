//! Reads the styles and outlines of an `.xls` workbook, and works out how much memory the parser will need for it.
//!
//! The records are those of \[MS-XLS\].

use std::io::{self, Read, Seek};

use super::book::check_held;
use super::outline::Outline;
use super::styles::Styles;

const FORMULA: u16 = 0x06;
const END: u16 = 0x0a;
const CONTINUE: u16 = 0x3c;
const COLUMNS: u16 = 0x7d;
const SHEET: u16 = 0x85;
const NUMBERS: u16 = 0xbd;
const STYLE: u16 = 0xe0;
const MERGES: u16 = 0xe5;
const STRINGS: u16 = 0xfc;
const SHARED_STRING: u16 = 0xfd;
const NUMBER: u16 = 0x203;
const ROW: u16 = 0x208;
const SHORT_NUMBER: u16 = 0x27e;
const FORMAT: u16 = 0x41e;
const BEGIN: u16 = 0x809;
const EXCEL_97: u16 = 0x600;

/// What the parser needs for a cell while it gathers them, in a list that doubles.
const CELL_OVERHEAD: u64 = 80;

#[derive(Default)]
pub(super) struct Survey {
    pub(super) styles: Styles,
    /// In the order of the sheets.
    pub(super) outlines: Vec<Outline>,
    /// The bytes that the parser will hold, besides its grids.
    pub(super) held: u64,
    /// The part of that which is needed for one sheet at a time.
    most_gathered: u64,
    string_bytes: Vec<u32>,
}

impl Survey {
    pub(super) fn of(file: impl Read + Seek) -> io::Result<Self> {
        let mut file = cfb::CompoundFile::open(file)?;
        let mut stream = file.open_stream("Workbook").or_else(|_| file.open_stream("Book"))?;
        // The parser holds the stream in a buffer that doubles, and the text in it once more.
        let mut survey = Self { held: stream.len().saturating_mul(3), ..Self::default() };
        check_held(survey.held)?;
        let mut bytes = Vec::with_capacity(stream.len() as usize);
        stream.read_to_end(&mut bytes)?;
        for start in survey.read_globals(&bytes) {
            survey.read_sheet(bytes.get(start..).unwrap_or_default())?;
            check_held(survey.held)?;
        }
        Ok(survey)
    }

    /// Returns where each sheet starts.
    fn read_globals(&mut self, bytes: &[u8]) -> Vec<usize> {
        let (mut starts, mut is_unicode) = (Vec::new(), true);
        let mut records = records(bytes).take_while(|(kind, _)| *kind != END).peekable();
        while let Some((kind, data)) = records.next() {
            match kind {
                BEGIN => is_unicode = short(data, 0) >= EXCEL_97,
                FORMAT => {
                    let code = match (is_unicode, short(data, 2).into()) {
                        (true, letters) if short(data, 4) & 1 != 0 => wide_text(data, 5, letters),
                        (true, letters) => narrow_text(data, 5, letters),
                        (false, letters) => narrow_text(data, 3, letters & 0xff),
                    };
                    self.styles.define(short(data, 0).into(), &code);
                }
                STYLE => self.styles.add_style(short(data, 2).into()),
                SHEET => starts.push(long(data, 0) as usize),
                STRINGS => {
                    let more = std::iter::from_fn(|| records.next_if(|(kind, _)| *kind == CONTINUE));
                    self.string_bytes =
                        string_bytes(data.get(8..).unwrap_or_default(), more.map(|(_, data)| data));
                    self.held += CELL_OVERHEAD * self.string_bytes.len() as u64;
                }
                _ => {}
            }
        }
        starts
    }

    fn read_sheet(&mut self, bytes: &[u8]) -> io::Result<()> {
        let (mut outline, mut depth, mut gathered) = (Outline::default(), 0, 0);
        for (kind, data) in records(bytes) {
            let (row, column) = (u32::from(short(data, 0)), short(data, 2));
            gathered += CELL_OVERHEAD;
            match kind {
                BEGIN => depth += 1,
                END if depth <= 1 => break,
                END => depth -= 1,
                // A chart within the sheet has numbers of its own.
                _ if depth > 1 => {}
                NUMBER | SHORT_NUMBER | FORMULA | NUMBERS => {
                    let count = if kind == NUMBERS { data.len().saturating_sub(6) / 6 } else { 1 };
                    gathered += CELL_OVERHEAD * count.saturating_sub(1) as u64;
                    self.held += CELL_OVERHEAD * u64::from(kind == FORMULA);
                    for (index, column) in (0..count).zip(column..=u16::MAX) {
                        let style = short(data, 4 + 6 * index);
                        if self.styles.format(style.into()).is_some() {
                            outline.set_style(row, column, style)?;
                        }
                    }
                }
                // The parser gives each cell its own copy.
                SHARED_STRING => {
                    self.held +=
                        self.string_bytes.get(long(data, 6) as usize).map_or(0, |&bytes| u64::from(bytes));
                }
                ROW if short(data, 12) & 0x20 != 0 => outline.hide_rows(row, row),
                COLUMNS if short(data, 8) & 1 != 0 => outline.hide_columns(row, column.into()),
                MERGES => {
                    for range in data.get(2..).unwrap_or_default().as_chunks::<8>().0 {
                        let [top, bottom, left, right] = [0, 2, 4, 6].map(|at| short(range, at).into());
                        outline.merge((top, left), (bottom, right))?;
                    }
                }
                _ => {}
            }
        }
        self.held += outline.bytes() + gathered.saturating_sub(self.most_gathered);
        self.most_gathered = self.most_gathered.max(gathered);
        self.outlines.push(outline.sorted());
        Ok(())
    }
}

/// The type and content of each record.
fn records(mut bytes: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    std::iter::from_fn(move || {
        let record = bytes.split_off(..4 + usize::from(short(bytes, 2)))?;
        Some((short(record, 0), &record[4..]))
    })
}

/// The most bytes that each shared string can take as UTF-8. A string may go on in the next record, in another width.
fn string_bytes<'a>(mut data: &'a [u8], mut more: impl Iterator<Item = &'a [u8]>) -> Vec<u32> {
    let mut next = || {
        if data.is_empty() {
            data = more.next()?;
        }
        let head = data.split_off(..3)?;
        let (mut letters, mut flags, mut bytes) = (usize::from(short(head, 0)), head[2], 0);
        let runs = if flags & 8 == 0 { 0 } else { 4 * usize::from(short(data.split_off(..2)?, 0)) };
        let mut trailer = runs + if flags & 4 == 0 { 0 } else { long(data.split_off(..4)?, 0) as usize };
        loop {
            let width = 1 + usize::from(flags & 1);
            let here = letters.min(data.len() / width);
            data = &data[here * width..];
            (letters, bytes) = (letters - here, bytes + here * (width + 1));
            if letters == 0 {
                break;
            }
            data = more.next()?;
            flags = *data.split_off_first()?;
        }
        while trailer > data.len() {
            trailer -= data.len();
            data = more.next()?;
        }
        data = &data[trailer..];
        Some(bytes as u32)
    };
    std::iter::from_fn(&mut next).collect()
}

/// Bytes past the end count as zeros. The parser reports a record that is too short.
pub(super) fn short(data: &[u8], at: usize) -> u16 {
    u16::from_le_bytes([at, at + 1].map(|at| data.get(at).copied().unwrap_or(0)))
}

pub(super) fn long(data: &[u8], at: usize) -> u32 {
    u32::from(short(data, at)) | u32::from(short(data, at + 2)) << 16
}

pub(super) fn wide_text(data: &[u8], at: usize, letters: usize) -> String {
    String::from_utf16_lossy(&Vec::from_iter((0..letters).map(|index| short(data, at + 2 * index))))
}

fn narrow_text(data: &[u8], at: usize, letters: usize) -> String {
    data.iter().skip(at).take(letters).map(|&byte| char::from(byte)).collect()
}
