//! Spans gathered into lines, and lines written out with a tab between cells.

use unicode_normalization::UnicodeNormalization;

use super::characters;
use super::spans::{CELL_GAP, Span};

/// How wide a space in justified text can be, as a share of the font's size: in a column, and elsewhere.
const COLUMN_SPACE: f64 = 2.5;
const SENTENCE_SPACE: f64 = 1.2;

/// How many earlier tables are remembered. The lines of a letterhead or a footer count as tables too.
const EARLIER_TABLES: usize = 16;

/// The left and right edge of each column of a table.
pub(super) type Columns = Vec<(f64, f64)>;

/// Spans at one height, from left to right.
pub(super) struct Line {
    pub spans: Vec<Span>,
    pub baseline: f64,
    pub size: f64,
    pub in_column: bool,
}

impl Line {
    /// The distance down to the next line, as a share of the font's size.
    pub(super) fn step_to(&self, next: &Line) -> f64 {
        (next.baseline - self.baseline) / self.size.min(next.size)
    }

    fn cells(&self) -> Vec<Span> {
        let is_words = |span: &Span| span.text.starts_with(char::is_alphabetic);
        let is_prose = self.in_column && self.spans.iter().all(is_words);
        let mut cells = Vec::<Span>::new();
        for span in &self.spans {
            let widest = match (is_prose, span.text.starts_with(char::is_lowercase)) {
                (true, _) => COLUMN_SPACE,
                (false, true) => SENTENCE_SPACE,
                (false, false) => CELL_GAP,
            };
            match cells.last_mut() {
                Some(cell) if span.left - cell.right < widest * cell.size.min(span.size) => cell.join(span),
                _ => cells.push(span.clone()),
            }
        }
        cells
    }
}

pub(super) fn gather(mut spans: Vec<Span>, in_column: bool) -> Vec<Line> {
    spans.sort_by(|a, b| a.baseline.total_cmp(&b.baseline));
    let mut lines = Vec::<Line>::new();
    for span in spans {
        let reach = |line: &Line| (0.5 * line.size.max(span.size)).min(0.8 * line.size.min(span.size));
        match lines.last_mut() {
            Some(line) if span.baseline - line.baseline < reach(line) => line.spans.push(span),
            _ => lines.push(Line { baseline: span.baseline, size: span.size, spans: vec![span], in_column }),
        }
    }
    for line in &mut lines {
        line.spans.sort_by(|a, b| a.left.total_cmp(&b.left));
    }
    lines
}

/// `earlier` holds the tables so far, since one may go on after a gap or on the next page.
pub(super) fn text(lines: &[Line], earlier: &mut Vec<Columns>) -> String {
    let mut written = Vec::new();
    let mut columns = Vec::new();
    let mut previous: Option<&Line> = None;
    for line in lines {
        let step = previous.replace(line).map_or(0.0, |previous| previous.step_to(line));
        if step > 2.5 {
            written.push(String::new());
        }
        if !(0.0..5.0).contains(&step) {
            end_table(&mut columns, earlier);
        }
        let cells = line.cells();
        let mut row = String::new();
        let mut at = 0;
        for (cell, place) in cells.iter().zip(places(&cells, &mut columns, earlier)) {
            row.extend(std::iter::repeat_n('\t', place - at));
            row.push_str(&cell.text);
            at = place;
        }
        written.push(characters::reordered(&row).trim_end().nfc().collect());
    }
    end_table(&mut columns, earlier);
    written.join("\n")
}

fn end_table(columns: &mut Columns, earlier: &mut Vec<Columns>) {
    if !columns.is_empty() {
        earlier.insert(0, std::mem::take(columns));
        earlier.truncate(EARLIER_TABLES);
    }
}

/// The column of each cell. An empty cell must keep its tab, or a credit would read as a debit.
///
/// `columns` are those of the table that the lines above belong to.
fn places(cells: &[Span], columns: &mut Columns, earlier: &mut Vec<Columns>) -> Vec<usize> {
    if cells.len() > 1 && fit(cells, columns).is_none() {
        end_table(columns, earlier);
        let resumed = (0..earlier.len()).filter(|&at| resumes(cells, &earlier[at]));
        if let Some(at) = resumed.rev().max_by_key(|&at| earlier[at].len()) {
            *columns = earlier.remove(at);
        } else if cells.len() > 2 {
            *columns = cells.iter().map(|cell| (cell.left, cell.right)).collect();
        }
    }
    let Some(places) = fit(cells, columns) else { return (0..cells.len()).collect() };
    for (cell, &at) in cells.iter().zip(&places).filter(|_| cells.len() > 1) {
        columns[at] = (columns[at].0.min(cell.left), columns[at].1.max(cell.right));
    }
    places
}

/// Whether the cells are one more row of a table that has ended. To be under its columns is too little proof.
fn resumes(cells: &[Span], columns: &Columns) -> bool {
    let is_flush = |(cell, at): &(&Span, usize)| {
        let (left, right) = (cell.left - columns[*at].0, cell.right - columns[*at].1);
        [left, right, left.midpoint(right)].iter().any(|offset| offset.abs() < 0.2 * cell.size)
    };
    let flush = fit(cells, columns).map_or(0, |places| cells.iter().zip(places).filter(is_flush).count());
    flush >= (cells.len() - 1).max(2) && cells.iter().any(|cell| cell.text.contains(char::is_numeric))
}

/// The column that each cell is under, if each has one to itself.
fn fit(cells: &[Span], columns: &Columns) -> Option<Vec<usize>> {
    let under = |cell: &Span| {
        let mut found =
            (0..columns.len()).filter(|&at| cell.left < columns[at].1 && cell.right > columns[at].0);
        // A number set to the right can be clear of a heading set to the left.
        let after = || columns.iter().rposition(|column| column.1 <= cell.left).filter(|_| cells.len() > 1);
        match (found.next(), found.next()) {
            (Some(only), None) => Some(only),
            (None, _) => after().filter(|&at| is_set_right(cell, columns.get(at + 1))),
            _ => None,
        }
    };
    cells.iter().map(under).collect::<Option<Vec<_>>>().filter(|places| places.is_sorted_by(|a, b| a < b))
}

/// Whether the cell is a number that ends just before the next column starts, or has none after it.
fn is_set_right(cell: &Span, next: Option<&(f64, f64)>) -> bool {
    cell.text.contains(|c: char| c.is_ascii_digit())
        && next.is_none_or(|next| next.0 - cell.right < 1.5 * cell.size)
}
