//! Chooses a workbook's sheet, and copies it as text for the table reader.

mod book;
mod cell;
mod format;
mod grid;
#[cfg(test)]
mod kinds_tests;
mod links;
mod ods;
mod ods_styles;
mod outline;
mod package;
mod sheet;
mod styles;
#[cfg(test)]
mod tests;
mod xls;
mod xlsb;
mod xlsx;
mod xml;

use std::path::Path;

use self::book::Book;
use self::grid::SheetCopy;
pub(super) use self::sheet::Sheet;
use self::sheet::SheetName;
use super::source::{Converted, Source};
use super::unwind::contained;
use crate::error::{Error, Result};
use crate::text::counted;

/// `wanted` is a sheet's name, its number from 1, or `all`.
pub(super) fn convert(source: &Source, wanted: Option<&str>) -> Result<Converted> {
    contained(source, || copy_sheet(source, wanted))
}

pub(super) fn means_all(sheet: &str) -> bool {
    sheet.trim().eq_ignore_ascii_case("all")
}

/// The visible sheets of a workbook, and none if it does not open.
pub(crate) fn sheet_names(path: &Path) -> Vec<String> {
    let source = Source::file(path.into());
    contained(&source, || Ok(Book::open(&source)?.visible_names())).unwrap_or_default()
}

fn copy_sheet(source: &Source, wanted: Option<&str>) -> Result<Converted> {
    let mut book = Book::open(source)?;
    if let Some(wanted) = wanted {
        let name = match find(source, &book.names(), wanted) {
            Err(_) if means_all(wanted) => return copy_all(&mut book),
            name => name?,
        };
        let mut converted = SheetCopy::of(&mut book, &name)?.finish()?;
        if means_all(wanted) && book.names().len() > 1 {
            converted.notes.push(format!("has a sheet named {name:?}, so only that one was read"));
        }
        return Ok(converted);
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
        return Err(no_data(source));
    };
    let sizes = sizes.iter().map(|(name, rows)| format!("{name:?} ({})", counted(*rows, "row")));
    let sizes = sizes.collect::<Vec<_>>().join(", ");
    // A small sheet in front is as often a cover or a summary as it is the table.
    if let Some((larger, _)) = others.iter().find(|(_, rows)| *rows > first.filled_rows) {
        return Err(Error::usage(format!("{} has several sheets with data: {sizes}", source.name()))
            .with_hint(format!("say which, as in --sheet {larger:?}, or pass --sheet all")));
    }
    let mut converted = first.finish()?;
    if !others.is_empty() {
        converted
            .notes
            .push(format!("only {name:?} was read, of the sheets {sizes}; --sheet picks another, or all"));
    }
    Ok(converted)
}

fn copy_all(book: &mut Book<'_>) -> Result<Converted> {
    let (source, visible) = (book.source, book.visible_names());
    let mut copies = Vec::new();
    for name in &visible {
        let grid = SheetCopy::of(book, name)?;
        if grid.filled_rows > 0 {
            let mut copy = grid.finish()?;
            let place = format!("{} sheet {name:?}", source.name());
            copy.sheet.get_or_insert_default().one_of_all = Some(SheetName { name: name.clone(), place });
            copies.push(copy);
        }
    }
    let mut copies = copies.into_iter();
    let mut first = copies.next().ok_or_else(|| no_data(source))?;
    first.sheet.get_or_insert_default().later = copies.collect();
    let others = Vec::from_iter(book.names().into_iter().filter(|name| !visible.contains(name)));
    if !others.is_empty() {
        first.notes.push(format!("the workbook's hidden sheets and charts were not read: {others:?}"));
    }
    Ok(first)
}

fn no_data(source: &Source) -> Error {
    Error::usage(format!("{} has no visible sheet with anything in it", source.name()))
        .with_hint("check that this is the right file; a hidden sheet needs --sheet")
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
