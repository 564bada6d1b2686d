//! The top of a file as one separator would split it: how well that fits, and where the header is.

use super::header::is_two_cell_title;
use super::rows::{Cells, CsvDialect, RowReader};
use crate::record::decode::TextFile;

const MAX_ROWS: usize = 200;
const MAX_BYTES: usize = 1 << 20;
/// A header further down than this needs `--skip-rows`.
const MAX_TITLE_ROWS: usize = 10;

pub(super) struct Sample {
    pub(super) separator: char,
    /// The rows that are not blank.
    pub(super) rows: Vec<Cells>,
    /// For each of them, whether a blank row comes next.
    gaps: Vec<bool>,
    /// Its quotes are well formed with this separator.
    pub(super) quotes_fit: bool,
}

impl Sample {
    /// An error only ends the sample. Reading the table meets it again, and reports it.
    pub(super) fn take(file: &TextFile<'_>, line: usize, separator: char) -> Self {
        let attempt = |quoted| {
            let mut sample = Self { separator, rows: Vec::new(), gaps: Vec::new(), quotes_fit: quoted };
            let dialect = CsvDialect { separator: Some(separator), quoted, padded: false };
            let is_whole =
                file.open_at(line).and_then(|text| sample.fill(RowReader::new(text, dialect))).is_ok();
            (sample, is_whole)
        };
        let (quoted, is_whole) = attempt(true);
        if is_whole {
            return quoted;
        }
        let (plain, _) = attempt(false);
        // If quoting worked for several rows, the file is quoted, and its error is reported later.
        let quotes_mattered = quoted.rows.iter().zip(&plain.rows).any(|(a, b)| a.len() != b.len());
        if quotes_mattered && quoted.rows.len() > 2 { Self { quotes_fit: false, ..quoted } } else { plain }
    }

    fn fill(&mut self, mut rows: RowReader<'_>) -> crate::error::Result<()> {
        let mut cells = Cells::default();
        let mut bytes = 0;
        while self.rows.len() < MAX_ROWS
            && (bytes < MAX_BYTES || self.rows.len() < 3)
            && rows.read(&mut cells)?
        {
            if !cells.is_blank() {
                bytes += cells.iter().map(str::len).sum::<usize>();
                self.rows.push(cells.abridged());
                self.gaps.push(false);
            } else if let Some(gap) = self.gaps.last_mut() {
                *gap = true;
            }
        }
        Ok(())
    }

    pub(super) fn splits_any_row(&self) -> bool {
        self.rows.iter().any(|row| row.len() > 1)
    }

    /// Most separators have a space after them, as punctuation does.
    pub(super) fn is_prose(&self) -> bool {
        self.is_prose_from(0)
    }

    fn is_prose_from(&self, row: usize) -> bool {
        let (spaced, all) = spaced_cells(&self.rows[row..]);
        self.separator != '\t' && 2 * spaced > all
    }

    /// A space follows each separator of the first row and most of the others, as in a table that was typed.
    pub(super) fn is_padded(&self) -> bool {
        let Some(first) = self.rows.get(..1) else { return false };
        let (spaced, all) = spaced_cells(first);
        all > 0 && spaced == all && self.is_prose_from(1)
    }

    /// Whether a blank row sets `row` apart, in a file where not every row has one.
    pub(super) fn is_set_apart(&self, row: usize) -> bool {
        self.gaps.get(row) == Some(&true)
            && row + 1 < self.rows.len()
            && self.gaps.get(row + 1) == Some(&false)
    }

    /// Which of the rows is the header, if they are a table of several columns.
    pub(super) fn header(&self, may_have_title: bool) -> Option<usize> {
        let candidates = if may_have_title { self.rows.len().min(MAX_TITLE_ROWS + 1) } else { 0 };
        let headers = Vec::from_iter((1..candidates).filter(|&row| self.is_header_below_title(row)));
        // A row of two cells may itself be a line of the title.
        let wide = headers.iter().find(|&&row| self.rows[row].filled().count() > 2);
        let below_title = wide.or(headers.first()).copied();
        below_title.or_else(|| (self.rows.first()?.len() > 1).then_some(0))
    }

    fn is_header_below_title(&self, at: usize) -> bool {
        let (title, header, body) = (&self.rows[..at], &self.rows[at], &self.rows[at + 1..]);
        let names = header.filled().count();
        let numbers = header.filled().filter(|cell| is_number(cell)).count();
        let split_rows = body.iter().filter(|row| row.len() > 1).count();
        if names < 2 || numbers == names || 2 * split_rows <= body.len() || self.is_prose_from(at) {
            return false;
        }
        if self.is_set_apart(at - 1) {
            // A block of its own may hold lines such as `Exported,2024-05-01`, but nothing as wide as the table.
            let fits = 2 * body.iter().filter(|row| row.len() == header.len()).count() > body.len();
            let is_slight = |row: &Cells| row.filled().count() < names && (numbers == 0 || row.len() == 1);
            return fits && title.iter().all(is_slight);
        }
        // `text,` above `good,1` is a header that lacks a name, not a title that a spreadsheet padded.
        let is_title = |row: &Cells| match row.filled().collect::<Vec<_>>()[..] {
            [_] if row.len() == 1 => true,
            [only] => numbers == 0 && (names > 2 || only.trim().contains(' ')),
            [_, _] => is_two_cell_title(row, header, body),
            _ => false,
        };
        title.iter().all(is_title)
    }
}

/// How many of the cells that follow a separator start with a space, and how many there are.
fn spaced_cells(rows: &[Cells]) -> (usize, usize) {
    let cells = rows.iter().flat_map(|row| row.iter().skip(1)).filter(|cell| !cell.is_empty());
    cells.fold((0, 0), |(spaced, all), cell| (spaced + usize::from(cell.starts_with(' ')), all + 1))
}

fn is_number(cell: &str) -> bool {
    cell.contains(|c: char| c.is_ascii_digit()) && cell.trim().parse::<f64>().is_ok()
}
