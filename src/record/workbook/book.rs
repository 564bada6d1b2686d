//! The sheets and cells of any kind of workbook.

use std::fs::File;
use std::io::{self, BufReader};

use calamine::{Data, Reader, SheetType, SheetVisible, Xls, XlsError, XlsOptions, Xlsb, Xlsx};

use super::cell::Cell;
use super::ods::Ods;
use super::outline::{Outline, over_limit};
use super::package::Package;
use super::styles::Styles;
use super::{links, xls, xlsb, xlsx};
use crate::error::{Error, Result};
use crate::record::archive;
use crate::record::source::Source;

/// The most that is held of a workbook at once: its shared strings and styles, or the whole of an `.xls`.
const MAX_HELD_MIB: u64 = 600;

type Bytes = BufReader<File>;

pub(super) struct Book<'a> {
    pub(super) source: &'a Source,
    /// The name of each, and whether it is a visible worksheet.
    sheets: Vec<(String, bool)>,
    content: Content,
}

enum Content {
    Xlsx(Box<Xlsx<Bytes>>, Package),
    Xlsb(Box<Xlsb<Bytes>>, Package, Styles),
    Xls(Box<Xls<Bytes>>, xls::Survey),
    Ods(Box<Ods>),
}

impl<'a> Book<'a> {
    /// Detects the format from the content, since programs often save one format with another's extension.
    pub(super) fn open(source: &'a Source) -> Result<Self> {
        let content = if source.starts_with(b"PK") { open_archive(source)? } else { open_xls(source)? };
        let listed = |sheets: &[calamine::Sheet]| {
            let is_visible = |sheet: &calamine::Sheet| {
                sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible
            };
            sheets.iter().map(|sheet| (sheet.name.clone(), is_visible(sheet))).collect()
        };
        let sheets = match &content {
            Content::Xlsx(book, _) => listed(book.sheets_metadata()),
            Content::Xlsb(book, ..) => listed(book.sheets_metadata()),
            Content::Xls(book, _) => listed(book.sheets_metadata()),
            Content::Ods(book) => {
                book.sheets.iter().map(|(name, is_visible, _)| (name.clone(), *is_visible)).collect()
            }
        };
        Ok(Self { source, sheets, content })
    }

    pub(super) fn names(&self) -> Vec<String> {
        self.sheets.iter().map(|(name, _)| name.clone()).collect()
    }

    pub(super) fn visible_names(&self) -> Vec<String> {
        self.sheets.iter().filter(|(_, is_visible)| *is_visible).map(|(name, _)| name.clone()).collect()
    }

    /// Visits the cells row by row.
    pub(super) fn each_cell(
        &mut self,
        sheet: &str,
        each: &mut dyn FnMut(Cell) -> Result<()>,
    ) -> Result<Outline> {
        let source = self.source;
        let refused = |cause| refusal(source, &cause);
        let mut place = |cell, (row, column), outline: &Outline| {
            each(Cell { row, column, merged_to: outline.merged_to((row, column)), ..cell })
        };
        match &mut self.content {
            Content::Xlsx(book, package) => {
                let mut outline = package.sheet(sheet).and_then(xlsx::outline).map_err(refused)?;
                if (1..=links::MAX_LINKS).contains(&outline.listed_links) {
                    // A broken link is no reason to refuse the cells.
                    outline.links =
                        book.hyperlinks_by_sheet_name(sheet).map(links::by_cell).unwrap_or_default();
                }
                let (is_1904, damaged) = (book.has_1904_epoch(), |cause| source.damaged(cause));
                let mut cells = book.worksheet_cells_reader(sheet).map_err(damaged)?;
                let styles = Styles::of_xlsx(cells.styles());
                while let Some((found, style)) = cells.next_cell_with_style_id().map_err(damaged)? {
                    let cell = Cell::of(found.get_value().clone().into(), styles.format(style), is_1904);
                    place(cell, found.get_position(), &outline)?;
                }
                Ok(outline)
            }
            Content::Xlsb(book, package, styles) => {
                let outline =
                    package.sheet(sheet).and_then(|part| xlsb::outline(part, styles)).map_err(refused)?;
                let (is_1904, damaged) = (book.has_1904_epoch(), |cause| source.damaged(cause));
                let mut cells = book.worksheet_cells_reader(sheet).map_err(damaged)?;
                while let Some(found) = cells.next_cell().map_err(damaged)? {
                    let format = outline.style(found.get_position()).and_then(|style| styles.format(style));
                    place(
                        Cell::of(found.get_value().clone().into(), format, is_1904),
                        found.get_position(),
                        &outline,
                    )?;
                }
                Ok(outline)
            }
            Content::Xls(book, survey) => {
                let index = self.sheets.iter().position(|(name, _)| name == sheet);
                let outline = index.and_then(|index| survey.outlines.get(index)).cloned().unwrap_or_default();
                let range = book.worksheet_range(sheet).map_err(|cause| source.damaged(cause))?;
                let (top, left) = range.start().unwrap_or_default();
                for (row, column, value) in range.used_cells() {
                    let position = (top + row as u32, left + column as u32);
                    let format = outline.style(position).and_then(|style| survey.styles.format(style));
                    place(Cell::of(value.clone(), format, book.has_1904_epoch()), position, &outline)?;
                }
                Ok(outline)
            }
            Content::Ods(book) => {
                let mut rows = book.rows(sheet).map_err(refused)?;
                while let Some((cells, repeats)) = rows.next().map_err(refused)? {
                    for offset in (0..repeats).take_while(|_| !cells.is_empty()) {
                        for cell in &cells {
                            each(Cell { row: cell.row.saturating_add(offset), ..cell.clone() })?;
                        }
                    }
                }
                Ok(rows.outline)
            }
        }
    }
}

fn open_archive(source: &Source) -> Result<Content> {
    let refused = |cause| refusal(source, &cause);
    let mut archive = archive::open(source)?;
    if archive.index_for_name("content.xml").is_some() {
        return Ok(Content::Ods(Ods::open(archive).map_err(refused)?.into()));
    }
    let bytes = BufReader::new(archive::tidy_bytes(source, &mut archive)?);
    let mut package = Package::open(archive).map_err(refused)?;
    if !package.is_binary {
        return Ok(Content::Xlsx(Xlsx::new(bytes).map_err(|cause| source.damaged(cause))?.into(), package));
    }
    let styles = package
        .part("xl/styles.bin")
        .map_or_else(|_| Ok(Styles::default()), xlsb::styles)
        .map_err(refused)?;
    Ok(Content::Xlsb(Xlsb::new(bytes).map_err(|cause| source.damaged(cause))?.into(), package, styles))
}

fn open_xls(source: &Source) -> Result<Content> {
    let bytes = (BufReader::new(source.bytes()?), BufReader::new(source.bytes()?));
    let opened = xls::Survey::of(bytes.0).and_then(|survey| {
        // The parser keeps a full grid for each sheet, and hands out a copy of it.
        let mut options = XlsOptions::default();
        options.max_cells = ((MAX_HELD_MIB << 20) - survey.held) as usize / (2 * size_of::<Data>());
        match Xls::new_with_options(bytes.1, options) {
            Ok(book) => Ok(Content::Xls(book.into(), survey)),
            Err(XlsError::CellLimitExceeded { .. }) => Err(over_limit(format!(
                "{}, as an .xls sheet is held up to its farthest cell",
                too_much_held()
            ))),
            Err(cause) => Err(io::Error::other(cause)),
        }
    });
    opened.map_err(|cause| match cause.kind() {
        io::ErrorKind::FileTooLarge => refusal(source, &cause),
        _ => source.damaged(cause).with_hint(
            "save it again as .xlsx with no password, or pass --input-format csv if it is really text",
        ),
    })
}

pub(super) fn check_held(bytes: u64) -> io::Result<()> {
    if bytes > MAX_HELD_MIB << 20 { Err(too_much_held()) } else { Ok(()) }
}

fn too_much_held() -> io::Error {
    over_limit(format!("reading it would take more than {MAX_HELD_MIB} MiB of memory"))
}

fn refusal(source: &Source, cause: &io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::FileTooLarge => {
            Error::usage(format!("{} is over the limit for a workbook: {cause}", source.name()))
                .with_hint("split it, or save the sheet as CSV")
        }
        io::ErrorKind::StorageFull => source.uncopied(cause),
        _ => source.damaged(cause),
    }
}
