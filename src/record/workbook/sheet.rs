//! What a sheet's text copy lacks: types, number formats and links.

use super::links::CellLinks;
use crate::record::Layout;
use crate::record::details::Runs;
use crate::record::source::Converted;

/// Each line of the copy is a row, as a JSON array of strings.
#[derive(Debug, Default)]
pub(in crate::record) struct Sheet {
    /// For each column, whether every cell that looks like a number, date or boolean had that type in the sheet.
    pub(in crate::record) typed: Vec<bool>,
    /// For each column, by row from 0.
    pub(super) formats: Vec<Runs>,
    pub(super) links: CellLinks,
    /// Set when all the sheets are read.
    pub(in crate::record) one_of_all: Option<SheetName>,
    /// The first sheet then holds the others.
    pub(in crate::record) later: Vec<Converted>,
}

#[derive(Debug)]
pub(in crate::record) struct SheetName {
    pub(in crate::record) name: String,
    /// With the workbook's name, for messages.
    pub(in crate::record) place: String,
}

impl Sheet {
    /// Keeps the formats and links of the row on `line`, which is about to be the layout's next record.
    pub(in crate::record) fn describe_row(
        &self,
        line: usize,
        columns: &[Option<String>],
        layout: &mut Layout,
    ) {
        let (row, details) = (line.saturating_sub(1) as u32, &mut layout.details);
        for (runs, column) in self.formats.iter().zip(columns).filter(|(runs, _)| !runs.is_empty()) {
            if let Some(column) = column {
                details.formats.entry(column.clone()).or_default().set(layout.records, runs.at(row.into()));
            }
        }
        for (&(_, at), link) in self.links.range((row, 0)..=(row, u32::MAX)) {
            if let Some(Some(column)) = columns.get(at as usize) {
                details.links.entry(column.clone()).or_default().push(layout.records, link);
            }
        }
    }

    /// Call it after the last row, so that no format runs on into the next input.
    pub(in crate::record) fn describe_columns(&self, columns: &[Option<String>], layout: &mut Layout) {
        layout.details.formats.values_mut().for_each(|runs| runs.set(layout.records, None));
        let typed =
            columns.iter().zip(&self.typed).filter_map(|(name, &typed)| name.clone().filter(|_| typed));
        layout.typed_columns.extend(typed);
    }
}
