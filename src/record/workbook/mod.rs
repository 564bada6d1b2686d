//! Chooses a workbook's sheet, and copies it as text for the table reader.

mod book;
mod cell;
mod format;
mod grid;
#[cfg(test)]
mod kinds_tests;
mod ods;
mod ods_styles;
mod outline;
mod package;
mod styles;
#[cfg(test)]
mod tests;
mod xls;
mod xlsb;
mod xlsx;
mod xml;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use self::book::Book;
use self::grid::SheetCopy;
use super::source::{Converted, Source};
use crate::error::{Error, Result};
use crate::text::counted;

/// Type information that a sheet's text copy lacks. Each line of the copy is a row, as a JSON array of strings.
#[derive(Debug)]
pub(super) struct Sheet {
    /// For each column, whether every cell that looks like a number, date or boolean had that type in the sheet.
    pub(super) typed: Vec<bool>,
}

/// `wanted` is a sheet's name, or its number from 1.
pub(super) fn convert(source: &Source, wanted: Option<&str>) -> Result<Converted> {
    // A damaged file can make the parser index out of bounds.
    catch_unwind(AssertUnwindSafe(|| copy_sheet(source, wanted)))
        .unwrap_or_else(|_| Err(source.damaged("its structure is broken")))
}

/// The visible sheets of a workbook, and none if it does not open.
pub(crate) fn sheet_names(path: &Path) -> Vec<String> {
    let names = || Some(Book::open(&Source::file(path.into())).ok()?.visible_names());
    catch_unwind(names).ok().flatten().unwrap_or_default()
}

fn copy_sheet(source: &Source, wanted: Option<&str>) -> Result<Converted> {
    let mut book = Book::open(source)?;
    if let Some(wanted) = wanted {
        let name = find(source, &book.names(), wanted)?;
        return SheetCopy::of(&mut book, &name)?.finish();
    }
    let (mut first, mut sizes) = (None, Vec::new());
    for name in book.visible_names() {
        let grid = SheetCopy::of(&mut book, &name)?;
        if grid.filled_rows > 0 {
            sizes.push((name, grid.filled_rows));
            first.get_or_insert(grid);
        }
    }
    let (Some(first), [(name, _), others @ ..]) = (first, &sizes[..]) else {
        return Err(Error::usage(format!("{} has no visible sheet with anything in it", source.name()))
            .with_hint("check that this is the right file; a hidden sheet needs --sheet"));
    };
    let sizes = sizes.iter().map(|(name, rows)| format!("{name:?} ({})", counted(*rows, "row")));
    let sizes = sizes.collect::<Vec<_>>().join(", ");
    // A small sheet in front is as often a cover or a summary as it is the table.
    if let Some((larger, _)) = others.iter().find(|(_, rows)| *rows > first.filled_rows) {
        return Err(Error::usage(format!("{} has several sheets with data: {sizes}", source.name()))
            .with_hint(format!("say which, as in --sheet {larger:?}")));
    }
    let mut converted = first.finish()?;
    if !others.is_empty() {
        converted.notes.push(format!("only {name:?} was read, of the sheets {sizes}; --sheet picks another"));
    }
    Ok(converted)
}

/// A name comes before a number, since sheets are called `2024` too.
fn find(source: &Source, names: &[String], wanted: &str) -> Result<String> {
    let key = |name: &str| name.trim().to_lowercase();
    let by_name =
        names.iter().find(|name| *name == wanted).or(names.iter().find(|name| key(name) == key(wanted)));
    let by_number = || names.get(wanted.parse::<usize>().ok()?.checked_sub(1)?);
    by_name.or_else(by_number).cloned().ok_or_else(|| {
        Error::usage(format!("{} has no sheet {wanted:?}", source.name()))
            .with_hint(format!("give --sheet one of {names:?}, or its number from 1"))
    })
}
