//! What a sheet says about its cells besides their values.

use std::collections::HashMap;
use std::io;

use super::links::CellLinks;
use crate::record::{MAX_COLUMNS, MAX_SHEET_ROWS};

const MAX_MERGES: usize = 4 << 20;
const MAX_STYLED_CELLS: usize = 16 << 20;

/// Rows and columns count from 0.
#[derive(Clone, Default)]
pub(super) struct Outline {
    /// By hand, by a filter or in a closed group.
    pub(super) hidden_rows: Marks,
    pub(super) hidden_columns: Marks,
    /// Formulas that were saved without a result.
    pub(super) uncalculated: u64,
    /// How many links the sheet lists, and those that are kept.
    pub(super) listed_links: usize,
    pub(super) links: CellLinks,
    /// The last row of each cell that is merged down one column, by where it starts.
    merges: HashMap<(u32, u32), u32>,
    /// The row, column and style of each formatted number, where the parser does not give styles.
    styled: Vec<(u32, u16, u16)>,
}

impl Outline {
    pub(super) fn hide_rows(&mut self, first: u32, last: u32) {
        self.hidden_rows.set(first, last.min(MAX_SHEET_ROWS as u32));
    }

    pub(super) fn hide_columns(&mut self, first: u32, last: u32) {
        self.hidden_columns.set(first, last.min(MAX_COLUMNS as u32));
    }

    pub(super) fn merge(&mut self, first: (u32, u32), last: (u32, u32)) -> io::Result<()> {
        // A merge across columns is a title or a heading, whose text belongs in its first cell alone.
        if first.1 == last.1 {
            self.merges.insert(first, last.0);
        }
        within(self.merges.len(), MAX_MERGES, "merged cells")
    }

    pub(super) fn merged_to(&self, position: (u32, u32)) -> Option<u32> {
        self.merges.get(&position).copied()
    }

    pub(super) fn set_style(&mut self, row: u32, column: u16, style: u16) -> io::Result<()> {
        self.styled.push((row, column, style));
        within(self.styled.len(), MAX_STYLED_CELLS, "formatted numbers")
    }

    /// About how much memory it takes.
    pub(super) fn bytes(&self) -> u64 {
        let marks = self.hidden_rows.0.len() + self.hidden_columns.0.len();
        (marks + 16 * self.merges.capacity() + 8 * self.styled.capacity()) as u64
    }

    /// Call it once all the styles are set.
    pub(super) fn sorted(mut self) -> Self {
        self.styled.sort_unstable();
        self
    }

    pub(super) fn style(&self, position: (u32, u32)) -> Option<usize> {
        let found = self.styled.binary_search_by_key(&position, |&(row, column, _)| (row, column.into()));
        found.ok().map(|at| self.styled[at].2.into())
    }
}

fn within(count: usize, limit: usize, what: &str) -> io::Result<()> {
    if count < limit {
        Ok(())
    } else {
        Err(over_limit(format!("a sheet has more than {} million {what}", limit >> 20)))
    }
}

/// Says that a workbook is too large to read, as opposed to damaged.
pub(super) fn over_limit(limit: String) -> io::Error {
    io::Error::new(io::ErrorKind::FileTooLarge, limit)
}

/// A set of rows or of columns.
#[derive(Clone, Default)]
pub(super) struct Marks(Vec<bool>);

impl Marks {
    pub(super) fn set(&mut self, first: u32, last: u32) {
        if first <= last {
            self.0.resize(self.0.len().max(last as usize + 1), false);
            self.0[first as usize..=last as usize].fill(true);
        }
    }

    /// The first and last of each run that is in both sets.
    pub(super) fn runs_shared_with(&self, other: &Self) -> Vec<(u32, u32)> {
        let mut runs = Vec::new();
        for (at, _) in (0..).zip(self.0.iter().zip(&other.0)).filter(|(_, (one, other))| **one && **other) {
            match runs.last_mut() {
                Some((_, last)) if *last + 1 == at => *last = at,
                _ => runs.push((at, at)),
            }
        }
        runs
    }
}
