//! Reads CSV, TSV and sheets: detects the table's shape, validates all rows, and then makes a record of each.

mod asides;
mod detect;
#[cfg(test)]
mod fuzz;
mod header;
mod kind;
mod rows;
mod sample;
mod survey;
#[cfg(test)]
mod tests;

use serde_json::Map;

use self::asides::Asides;
pub(super) use self::detect::looks_like_table;
pub(super) use self::kind::is_currency;
use self::rows::Cells;
use self::survey::{BodyRows, RowCount, Survey};
use super::columns::{TakenNames, column_key, tidy};
use super::decode::TextFile;
use super::format::Format;
use super::sink::Sink;
use super::{ReadOptions, guard};
use crate::error::Result;
use crate::text::abridged;

const MOST_NAMED: usize = 10;
/// Says which sheet a row is from, when all are read.
const SHEET_COLUMN: &str = "sheet";

pub(super) fn read(
    file: &TextFile<'_>,
    format: Format,
    options: &ReadOptions,
    sink: &mut Sink<'_>,
) -> Result<()> {
    let (is_tsv, is_sheet) = (format != Format::Csv, format == Format::Workbook);
    let shape = detect::shape(file, is_tsv, options, sink)?;
    let survey = Survey::take(file, shape, options)?;
    let mut body = BodyRows::open(file, survey.shape, options)?;
    let export = body.header.as_ref().filter(|_| !is_sheet).and_then(GangerExport::with_header);
    let mut names = match &body.header {
        Some(header) => name_columns(file, header, &survey.in_use, export.is_some(), sink),
        None => options.column_names.iter().flatten().map(|name| Some(tidy(name))).collect(),
    };
    if let Some(name) = export.and_then(|export| names.get_mut(export.own_apostrophes?)) {
        *name = None;
    }
    let sheet_name =
        file.sheet().and_then(|sheet| sheet.one_of_all.as_ref()).map(|sheet| sheet.name.as_str());
    let sheet_column = sheet_name.map(|_| add_sheet_column(file, &mut names, sink)).transpose()?;
    let share = |name: Option<String>| name.map(|name| sink.columns.share(&name)).transpose();
    let columns =
        names.into_iter().map(share).collect::<Result<Vec<_>>>().map_err(|error| error.at(file.name()))?;

    let mut cells = Cells::default();
    let mut asides = Asides::default();
    while body.read(&mut cells)? {
        asides.watch(&cells, body.is_after_gap);
        let mut fields = Map::with_capacity(columns.len());
        fields.extend(sheet_column.clone().zip(sheet_name.map(Into::into)));
        for (position, (column, cell)) in
            columns.iter().zip(cells.iter().chain(std::iter::repeat(""))).enumerate()
        {
            if let Some(column) = column {
                let cell = export.and_then(|export| export.unguarded(&cells, position, cell)).unwrap_or(cell);
                fields.insert(column.clone(), cell.into());
            }
        }
        if let Some(sheet) = file.sheet() {
            sheet.describe_row(cells.line, &columns, &mut sink.layout);
        }
        sink.row(file.place(cells.line), fields)?;
    }
    if let Some(sheet) = file.sheet() {
        sheet.describe_columns(&columns, &mut sink.layout);
    }

    asides.note(file, body.header.as_ref(), sink);
    if !survey.shape.dialect.quoted {
        sink.note(file.name(), "its quotes do not enclose cells, so they were read as plain text");
    }
    note_rows(file, survey.short_rows, "has too few cells, and the missing ones were left empty", sink);
    note_rows(file, body.repeated_headers, "repeats the header, and was skipped", sink);
    Ok(())
}

/// Prompts and scripts rely on its name, so a column of the sheet's own that has it is renamed.
fn add_sheet_column(
    file: &TextFile<'_>,
    names: &mut [Option<String>],
    sink: &mut Sink<'_>,
) -> Result<String> {
    let mut taken = TakenNames::default();
    names.iter().flatten().for_each(|name| _ = taken.take(name));
    if let Some(name) = names.iter_mut().flatten().find(|name| column_key(name) == SHEET_COLUMN) {
        *name = taken.take_like(name);
        sink.note(file.name(), format!("its own column {SHEET_COLUMN} is called {name}"));
    }
    sink.columns.share(SHEET_COLUMN)
}

/// A table of results that ganger wrote. The apostrophes that it added to escape formulas are removed on reading.
#[derive(Clone, Copy)]
struct GangerExport {
    own_apostrophes: Option<usize>,
}

impl GangerExport {
    fn with_header(header: &Cells) -> Option<Self> {
        let position = |name| header.iter().position(|other| other == name);
        let has_status = guard::STATUS_COLUMNS.into_iter().all(|name| position(name).is_some());
        has_status.then(|| Self { own_apostrophes: position(guard::OWN_APOSTROPHES) })
    }

    fn unguarded<'a>(self, row: &Cells, position: usize, cell: &'a str) -> Option<&'a str> {
        guard::unguarded(cell).filter(|_| {
            let own = self.own_apostrophes.and_then(|column| row.iter().nth(column)).unwrap_or_default();
            own.split(' ').all(|number| number.parse() != Ok(position + 1))
        })
    }
}

/// A unique name for each column, or `None` for one with neither a name nor content.
fn name_columns(
    file: &TextFile<'_>,
    header: &Cells,
    in_use: &[bool],
    is_guarded: bool,
    sink: &mut Sink<'_>,
) -> Vec<Option<String>> {
    let place = file.place(header.line);
    // Names from the header are reserved first, so that a generated name never displaces one.
    let mut taken = TakenNames::default();
    let written: Vec<_> = header
        .iter()
        .map(|name| {
            tidy(&sink.masked_name(&place, guard::unguarded(name).filter(|_| is_guarded).unwrap_or(name)))
        })
        .map(|name| (!name.is_empty() && taken.take(&name), name))
        .collect();
    let mut made_up = Vec::new();
    let mut names = Vec::new();
    for (index, ((is_own, name), in_use)) in written.into_iter().zip(in_use).enumerate() {
        names.push(if is_own {
            Some(name)
        } else if name.is_empty() && !in_use {
            None
        } else {
            let name = taken.take_like(&if name.is_empty() { format!("column_{}", index + 1) } else { name });
            made_up.push(name.clone());
            Some(name)
        });
    }
    if !made_up.is_empty() {
        sink.note(&place, format!("columns with a repeated name or none are called {names}; pass --skip-rows if the header is further down", names = abridged(&made_up, MOST_NAMED)));
    }
    names
}

fn note_rows(file: &TextFile<'_>, rows: RowCount, what: &str, sink: &mut Sink<'_>) {
    match rows.count {
        0 => {}
        1 => sink.note(file.place(rows.first_line), what),
        count => sink.note(file.place(rows.first_line), format!("{what} ({count} such rows in all)")),
    }
}
