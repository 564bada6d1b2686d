//! Lays out cells as a pipe table, each value in its own column whatever is merged beside it.

use super::{LeftOut, Tally, one_line};

/// Follows a copy of a merged cell's number, so that the amount is not counted twice.
const SAME_CELL: &str = "(same cell)";
const MAX_COPIED_BYTES: usize = 100;
/// Roughly how many bytes the merged cells of one document may add.
const MAX_ADDED_BYTES: usize = 32 << 20;
const MAX_COLUMN_SPAN: usize = 1000;
/// Short rows are filled with empty cells up to this width.
const MAX_PADDED_COLUMNS: usize = 32;
/// With more rows than this marked as headings, the mark is only a style.
const MAX_HEADING_ROWS: usize = 5;
const INNER_LABEL: &str = "[inner table ";

pub(crate) struct Cell {
    /// Markdown, of any number of paragraphs.
    pub text: String,
    pub columns: usize,
    pub rows: usize,
    pub is_heading: bool,
}

impl Cell {
    pub fn new(text: String, columns: Option<i64>, rows: Option<i64>) -> Self {
        let span = |span: Option<i64>| span.and_then(|span| span.try_into().ok()).unwrap_or(1).max(1);
        Self { text, columns: span(columns).min(MAX_COLUMN_SPAN), rows: span(rows), is_heading: false }
    }
}

#[derive(Clone, Copy)]
enum Slot {
    Free,
    /// The first place that the cell with this index covers.
    Start(usize),
    Covered(usize),
}

/// Writes the tables of one document.
#[derive(Default)]
pub(crate) struct Tables {
    inner_tables: usize,
    added_bytes: usize,
}

impl Tables {
    pub fn write(&mut self, rows: Vec<Vec<Cell>>, tally: &mut Tally) -> String {
        let mut grid = self.place(&rows, tally);
        let (texts, is_heading): (Vec<_>, Vec<_>) =
            rows.into_iter().flatten().map(|cell| (cell.text, cell.is_heading)).unzip();
        let start = |slot: &Slot| match *slot {
            Slot::Start(cell) if !texts[cell].is_empty() => Some(cell),
            _ => None,
        };
        // Rows and columns in which no text starts are only spacing.
        grid.retain(|row| row.iter().any(|slot| start(slot).is_some()));
        let mut is_used = vec![false; grid.iter().map(Vec::len).max().unwrap_or(0)];
        for (column, slot) in grid.iter().flat_map(|row| row.iter().enumerate()) {
            is_used[column] |= start(slot).is_some();
        }
        for row in &mut grid {
            let mut is_used = is_used.iter();
            row.retain(|_| is_used.next() == Some(&true));
        }
        let width = is_used.iter().filter(|is_used| **is_used).count();
        // Such a table only arranges the page.
        if width < 2 || (grid.len() == 1 && texts.iter().any(|text| is_table(text))) {
            let cells = grid.iter().flatten().filter_map(start);
            return cells.map(|cell| texts[cell].as_str()).collect::<Vec<_>>().join("\n\n");
        }

        let (mut blocks, mut lines, mut inner) = (Vec::new(), Vec::new(), Vec::new());
        let flat: Vec<_> = texts.iter().map(|text| self.flatten(text, &mut inner)).collect();
        let whole = |row: &[Slot]| {
            let is_covered =
                |slot: &Slot| matches!((row[0], *slot), (Slot::Start(a), Slot::Covered(b)) if a == b);
            start(&row[0]).filter(|_| row.len() == width && row[1..].iter().all(is_covered))
        };
        // A title is not the heading row.
        blocks.extend(grid.iter().map_while(|row| whole(row)).map(|cell| flat[cell].clone()));
        let grid = &grid[blocks.len()..];
        let is_headings = |row: &&Vec<Slot>| {
            // The corner is often a plain empty cell.
            let mut cells =
                row.iter().filter_map(|slot| slot.cell()).skip_while(|&cell| texts[cell].is_empty());
            row.len() > 1 && whole(row).is_none() && cells.all(|cell| is_heading[cell])
        };
        let marked = grid.iter().take_while(is_headings).count();
        let count = if marked < grid.len() && marked <= MAX_HEADING_ROWS { marked.max(1) } else { 1 };
        if let Some((headings, body)) = grid.split_at_checked(count) {
            let names = (0..width).map(|column| heading(headings, column, &flat)).collect();
            lines.extend([line(names, width), line(vec!["---".into(); width], width)]);
            for row in body {
                let cells = match whole(row) {
                    Some(cell) => vec![flat[cell].clone()],
                    None => row.iter().map(|slot| slot.text(&flat)).collect(),
                };
                lines.push(line(cells, width.min(MAX_PADDED_COLUMNS)));
            }
        }
        blocks.push(lines.join("\n"));
        blocks.extend(inner);
        blocks.join("\n\n")
    }

    fn place(&mut self, rows: &[Vec<Cell>], tally: &mut Tally) -> Vec<Vec<Slot>> {
        let mut grid = vec![Vec::new(); rows.len()];
        let mut index = 0;
        for (top, row) in rows.iter().enumerate() {
            let mut left = 0;
            for cell in row {
                while grid[top].get(left).is_some_and(|slot| !matches!(slot, Slot::Free)) {
                    left += 1;
                }
                let (mut height, mut width) = (cell.rows.min(rows.len() - top), cell.columns);
                let copies =
                    (height * width - 1) * (cell.text.len().min(MAX_COPIED_BYTES) + size_of::<Slot>());
                let cost = copies + (height - 1) * left;
                if self.added_bytes + cost > MAX_ADDED_BYTES {
                    tally.add(LeftOut::Spans);
                    (height, width) = (1, 1);
                } else {
                    self.added_bytes += cost;
                }
                for covered in &mut grid[top..top + height] {
                    covered.resize(covered.len().max(left + width), Slot::Free);
                    covered[left..left + width].fill(Slot::Covered(index));
                }
                grid[top][left] = Slot::Start(index);
                left += width;
                index += 1;
            }
        }
        grid
    }

    /// A row is one line, so a table within a cell is moved to `inner`, and a label says where it was.
    fn flatten(&mut self, text: &str, inner: &mut Vec<String>) -> String {
        let mut kept = String::new();
        for block in text.split("\n\n") {
            if !is_table(block) {
                kept.extend([block, "\n"]);
            } else if block.starts_with(INNER_LABEL) {
                inner.push(block.into());
            } else {
                self.inner_tables += 1;
                let label = format!("{INNER_LABEL}{}]\n", self.inner_tables);
                kept.push_str(&label);
                inner.push(label + block);
            }
        }
        one_line(&kept).replace('|', "\\|")
    }
}

/// Markdown has one row of headings, and only that is repeated when a long table is split.
fn heading(rows: &[Vec<Slot>], column: usize, cells: &[String]) -> String {
    let mut slots: Vec<Slot> = rows.iter().filter_map(|row| row.get(column).copied()).collect();
    slots.dedup_by_key(|slot| slot.cell());
    let name = |slot: &Slot| match slot.cell() {
        Some(cell) if rows.len() > 1 && cells[cell].len() <= MAX_COPIED_BYTES => cells[cell].clone(),
        _ => slot.text(cells),
    };
    one_line(&slots.iter().map(name).collect::<Vec<_>>().join("\n"))
}

impl Slot {
    fn cell(self) -> Option<usize> {
        match self {
            Self::Free => None,
            Self::Start(cell) | Self::Covered(cell) => Some(cell),
        }
    }

    fn text(self, cells: &[String]) -> String {
        match self {
            Self::Free => String::new(),
            Self::Covered(cell) if cells[cell].len() > MAX_COPIED_BYTES => SAME_CELL.into(),
            Self::Covered(cell) if cells[cell].contains(char::is_numeric) => {
                format!("{} {SAME_CELL}", cells[cell])
            }
            Self::Start(cell) | Self::Covered(cell) => cells[cell].clone(),
        }
    }
}

fn is_table(text: &str) -> bool {
    text.contains("|\n| --- |")
}

fn line(mut cells: Vec<String>, width: usize) -> String {
    cells.resize(cells.len().max(width), String::new());
    format!("| {} |", cells.join(" | "))
}
