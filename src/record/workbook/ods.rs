//! Streams the cells of an OpenDocument spreadsheet.
//!
//! The parser of the other kinds gives none of its formats, and fills in every cell up to the farthest one.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};

use quick_xml::events::{BytesStart, Event};

use super::cell::Cell;
use super::format::NumberFormat;
use super::ods_styles::OdsStyles;
use super::outline::{Outline, over_limit};
use super::xml::{self, Xml, attribute, parsed, too_long};
use crate::record::archive::Archive;
use crate::record::{MAX_COLUMNS, MAX_RECORD_BYTES, typed};

const MAX_SHEETS: usize = 65_536;
const MAX_NAME_BYTES: usize = 1024;

pub(super) struct Ods {
    /// Unpacked, so that a sheet is read without those before it.
    content: File,
    styles: OdsStyles,
    /// The name of each, whether it is visible, and where it starts.
    pub(super) sheets: Vec<(String, bool, u64)>,
}

impl Ods {
    pub(super) fn open(mut archive: Archive) -> io::Result<Self> {
        let mut styles = OdsStyles::default();
        if let Ok(part) = archive.by_name("styles.xml") {
            let mut xml = Xml::new(part);
            while let Some(event) = xml.next()? {
                styles.add(&event)?;
            }
        }
        let mut content = tempfile::tempfile()?;
        io::copy(&mut archive.by_name("content.xml")?, &mut content)?;
        content.rewind()?;
        let (mut xml, mut sheets, mut depth) = (Xml::new(&content), Vec::new(), 0);
        while let start = xml.position
            && let Some(event) = xml.next()?
        {
            match &event {
                Event::Start(tag) if tag.local_name().as_ref() == "table" => {
                    let name = attribute(tag, "name").unwrap_or_default();
                    if sheets.len() == MAX_SHEETS || name.len() > MAX_NAME_BYTES {
                        return Err(over_limit(
                            "it has too many sheets, or a sheet's name is too long".into(),
                        ));
                    }
                    let style = attribute(tag, "style-name").unwrap_or_default();
                    let is_visible = !styles.hidden_sheet_styles.iter().any(|hidden| *hidden == style);
                    sheets.extend((depth == 0).then(|| (name.into_owned(), is_visible, start)));
                    depth += 1;
                }
                Event::End(tag) if tag.local_name().as_ref() == "table" => depth -= 1,
                _ if sheets.is_empty() => styles.add(&event)?,
                _ => {}
            }
        }
        if sheets.is_empty() {
            return Err(io::Error::other("it holds no sheet"));
        }
        Ok(Self { content, styles, sheets })
    }

    pub(super) fn rows(&self, sheet: &str) -> io::Result<Rows<'_>> {
        let start = self.sheets.iter().find(|(name, ..)| name == sheet).map_or(0, |(.., start)| *start);
        (&self.content).seek(SeekFrom::Start(start))?;
        let xml = Xml::new(&self.content);
        Ok(Rows { xml, styles: &self.styles, outline: Outline::default(), column_styles: Vec::new(), row: 0 })
    }
}

/// One pass over a sheet.
pub(super) struct Rows<'a> {
    xml: Xml<&'a File>,
    styles: &'a OdsStyles,
    pub(super) outline: Outline,
    column_styles: Vec<Option<&'a NumberFormat>>,
    row: u32,
}

impl Rows<'_> {
    /// The filled cells of the next row, and how many times the row is repeated.
    pub(super) fn next(&mut self) -> io::Result<Option<(Vec<Cell>, u32)>> {
        let (mut cells, mut column, mut bytes, mut repeats, mut row_style) = (Vec::new(), 0_u32, 0, 1, None);
        loop {
            let tag = match self.xml.next()? {
                Some(Event::Start(tag)) => tag.into_owned(),
                Some(Event::End(tag)) if tag.local_name().as_ref() == "table-row" => {
                    self.row = self.row.saturating_add(repeats);
                    return Ok(Some((cells, repeats)));
                }
                Some(Event::End(tag)) if tag.local_name().as_ref() == "table" => return Ok(None),
                Some(_) => continue,
                None => return Err(io::ErrorKind::UnexpectedEof.into()),
            };
            let count = |name| parsed(&tag, name).unwrap_or(1_u32).max(1);
            let is_hidden =
                || attribute(&tag, "visibility").is_some_and(|visibility| visibility != "visible");
            let format = |name| attribute(&tag, name).map(|style| self.styles.format(&style));
            match tag.local_name().as_ref() {
                "table-column" => {
                    let first = self.column_styles.len();
                    let end =
                        first.saturating_add(count("number-columns-repeated") as usize).min(MAX_COLUMNS);
                    self.column_styles.resize(end, format("default-cell-style-name").flatten());
                    if is_hidden() {
                        self.outline.hide_columns(first as u32, end as u32 - 1);
                    }
                }
                "table-row" => {
                    (repeats, row_style) = (count("number-rows-repeated"), format("default-cell-style-name"));
                    if is_hidden() {
                        self.outline.hide_rows(self.row, self.row.saturating_add(repeats - 1));
                    }
                }
                name @ ("table-cell" | "covered-table-cell") => {
                    let of_column = self.column_styles.get(column as usize).copied();
                    let own_format = format("style-name").or(row_style);
                    let shown = shown_text(&mut self.xml)?;
                    let (is_drawn, shown) = (shown.is_some(), shown.unwrap_or_default());
                    let first = column;
                    column = column.saturating_add(count("number-columns-repeated"));
                    if name == "covered-table-cell" {
                        continue;
                    }
                    let mut cell = value(&tag, &shown, own_format.or(of_column).flatten());
                    if cell.text.is_empty() {
                        let lacks_result = !is_drawn
                            && attribute(&tag, "formula").is_some()
                            && attribute(&tag, "value-type").is_none();
                        self.outline.uncalculated += u64::from(lacks_result);
                        continue;
                    }
                    for at in first..column {
                        bytes += cell.text.len();
                        if bytes > MAX_RECORD_BYTES {
                            return Err(too_long());
                        } else if at as usize >= MAX_COLUMNS {
                            return Err(io::Error::other("a cell is outside its sheet"));
                        } else if at > first && own_format.is_none() {
                            cell =
                                value(&tag, &shown, self.column_styles.get(at as usize).copied().flatten());
                        }
                        let spanned = count("number-rows-spanned") - 1;
                        let is_downward = spanned > 0 && count("number-columns-spanned") == 1;
                        let merged_to = is_downward.then(|| self.row.saturating_add(spanned));
                        cells.push(Cell { row: self.row, column: at, merged_to, ..cell.clone() });
                    }
                }
                "shapes" => _ = shown_text(&mut self.xml)?,
                _ => {}
            }
        }
    }
}

fn value(tag: &BytesStart<'_>, shown: &str, format: Option<&NumberFormat>) -> Cell {
    let stored = |name| attribute(tag, name).filter(|value| !value.is_empty());
    // LibreOffice marks an error with a second attribute of the same name.
    let is_error = tag
        .attributes()
        .flatten()
        .any(|kind| kind.key.local_name().as_ref() == "value-type" && kind.value == "error");
    let typed = match attribute(tag, "value-type").as_deref() {
        _ if is_error => Some(Cell::typed(shown.into())),
        // It also saves a boolean that came from an Excel file as a number with such a formula.
        Some("float") if matches!(stored("formula").as_deref(), Some("of:=TRUE()" | "of:=FALSE()")) => {
            Some(Cell::typed(if parsed(tag, "value") == Some(0.0) { "FALSE" } else { "TRUE" }.into()))
        }
        Some("float" | "currency" | "percentage") => {
            parsed(tag, "value").map(|number| Cell::number(number, format, false))
        }
        Some("date") => stored("date-value").map(|date| Cell::typed(typed::iso_moment(&date))),
        Some("time") => stored("time-value").map(|time| Cell::typed(typed::iso_duration(&time))),
        Some("boolean") => stored("boolean-value").map(|truth| Cell::typed(truth.to_uppercase())),
        _ => None,
    };
    typed.unwrap_or_else(|| Cell::text(stored("string-value").map_or_else(|| shown.into(), String::from)))
}

/// Reads to the end of the open element, and returns its paragraphs, if any, without those of comments and drawings.
fn shown_text(xml: &mut Xml<&File>) -> io::Result<Option<String>> {
    let (mut text, mut depth, mut paragraphs, mut in_paragraph) = (String::new(), 0, 0, false);
    while let Some(event) = xml.next()? {
        match &event {
            Event::Start(tag) => {
                match tag.local_name().as_ref() {
                    "p" | "h" if depth == 0 => {
                        text.extend((paragraphs > 0).then_some('\n'));
                        (paragraphs, in_paragraph) = (paragraphs + 1, true);
                    }
                    "s" if in_paragraph => {
                        text += &" ".repeat(parsed(tag, "c").unwrap_or(1).min(MAX_RECORD_BYTES))
                    }
                    "tab" if in_paragraph => text.push('\t'),
                    "line-break" if in_paragraph => text.push('\n'),
                    _ => {}
                }
                depth += 1;
            }
            Event::End(_) if depth == 0 => break,
            Event::End(_) => (depth, in_paragraph) = (depth - 1, in_paragraph && depth > 1),
            _ if in_paragraph => text += &xml::text(&event)?,
            _ => {}
        }
        if text.len() > MAX_RECORD_BYTES {
            return Err(too_long());
        }
    }
    Ok((paragraphs > 0).then_some(text))
}
