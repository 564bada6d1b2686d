//! A PDF as a person sees it: the text of each page, and a picture of each page that has none.
//!
//! `hayro` parses the file, decodes its fonts and draws its pages. What is done here is to put the glyphs
//! in reading order, and to say what the text leaves out.

mod annotations;
mod characters;
mod columns;
mod lines;
mod marks;
mod page;
mod spans;
mod survey;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use hayro::RenderCache;
use hayro::hayro_interpret::InterpreterCache;
use hayro::hayro_syntax::object::{Array, Dict};
use hayro::hayro_syntax::{LoadPdfError, Pdf};
use image::RgbImage;

use self::page::{Kind, Remark};
use super::content::{Content, Unreadable};
use crate::record::{Attach, page_mark};

const MAX_LISTED_PAGES: usize = 10;
/// How near to the end of a whole file its closing mark stands.
const TAIL_BYTES: usize = 2048;

pub(super) fn read(
    bytes: Vec<u8>,
    attach: Attach,
    keep_picture: &mut dyn FnMut(u32, RgbImage),
) -> Result<Content, Unreadable> {
    let cut_short = is_cut_short(&bytes);
    let damaged = |problem| {
        Unreadable::new(
            if cut_short { "is cut short, or is not a PDF" } else { problem },
            "get a new copy of it",
        )
    };
    let pdf = Pdf::new(bytes).map_err(|cause| match cause {
        LoadPdfError::Decryption(_) => Unreadable::new("is encrypted", "save a copy with no password"),
        LoadPdfError::Invalid => damaged("is not a valid PDF"),
    })?;
    let (fonts, drawings) = (InterpreterCache::new(), RenderCache::new());
    let (mut texts, mut tables) = (Vec::new(), Vec::new());
    let mut remarks = BTreeMap::<Remark, Vec<u32>>::new();
    let mut has_content = false;
    for (number, page) in (1..).zip(pdf.pages().iter()) {
        let mut reading =
            catch_unwind(AssertUnwindSafe(|| page::read(page, &fonts, &mut tables))).unwrap_or_default();
        has_content |= reading.kind == Kind::Text;
        match (attach, reading.kind) {
            (Attach::Always, _) | (Attach::Auto, Kind::Picture) if reading.is_too_large() => {
                reading.remarks.push(Remark::TooLarge);
            }
            (Attach::Always, _) | (Attach::Auto, Kind::Picture) => {
                match catch_unwind(AssertUnwindSafe(|| page::draw(page, &reading, &drawings))) {
                    Ok(Some(picture)) => {
                        keep_picture(number, picture);
                        has_content |= reading.kind == Kind::Picture;
                        reading.remarks.retain(|remark| *remark != Remark::LargePicture);
                    }
                    _ => reading.remarks.push(Remark::NotDrawn),
                }
            }
            (Attach::Never, Kind::Picture) => reading.remarks.push(Remark::NoText),
            _ => {}
        }
        if reading.kind == Kind::Broken {
            reading.remarks.push(Remark::Broken);
        }
        for remark in reading.remarks {
            remarks.entry(remark).or_default().push(number);
        }
        texts.push(marked(number, &reading.text));
    }
    if !has_content && remarks.contains_key(&Remark::NoText) {
        return Err(Unreadable::new(
            "has no real text, and may be a scan",
            "send its pages as pictures with `--attach auto`, or run it through an OCR program first",
        ));
    }
    if !has_content && let Some(pages) = remarks.get(&Remark::TooLarge) {
        return Err(Unreadable::new(
            format!("has no real text, and {}", Remark::TooLarge.note(&listed(pages))),
            "scan or save it at a lower resolution, such as 300 dots an inch",
        ));
    }
    let failed =
        [Remark::Broken, Remark::Damaged, Remark::NotDrawn].iter().any(|it| remarks.contains_key(it));
    if !has_content && (failed || cut_short || texts.is_empty()) {
        return Err(damaged("has no page that can be read"));
    }
    let mut notes = file_notes(&pdf, cut_short);
    notes.extend(remarks.iter().map(|(remark, pages)| remark.note(&listed(pages))));
    Ok(Content { text: texts.join("\n\n"), notes })
}

fn is_cut_short(bytes: &[u8]) -> bool {
    let end = bytes.iter().rposition(|byte| *byte > b' ').map_or(0, |last| last + 1);
    !bytes[end.saturating_sub(TAIL_BYTES)..end].windows(5).any(|window| window == b"%%EOF")
}

/// The text under its page's mark, with any line that looks like a mark indented.
fn marked(number: u32, text: &str) -> String {
    let mut page = page_mark(number);
    for line in text.lines() {
        let digits = line.trim_matches(|c: char| !c.is_ascii_digit());
        let is_mark = digits.parse().is_ok_and(|number| page_mark(number) == line);
        page.push_str(if is_mark { "\n " } else { "\n" });
        page.push_str(line);
    }
    page
}

fn file_notes(pdf: &Pdf, cut_short: bool) -> Vec<String> {
    let root = pdf.xref().get::<Dict>(pdf.xref().root_id()).unwrap_or_default();
    let part = |key: &str| root.get::<Dict>(key).unwrap_or_default();
    let mut notes = Vec::new();
    if cut_short {
        notes.push("the file is cut short, so some of it may be missing".to_owned());
    }
    let found = pdf.pages().len();
    if let Some(count) = part("Pages").get::<usize>("Count").filter(|count| *count > found) {
        notes.push(format!("only {found} of its {count} pages were found, and they are numbered as found"));
    }
    if part("AcroForm").contains_key("XFA") {
        notes.push("it holds an XFA form, of which only what stands on the pages is read".to_owned());
    }
    let files = part("Names").get::<Dict>("EmbeddedFiles").unwrap_or_default();
    let is_filled = |key| files.get::<Array>(key).is_some_and(|it| it.raw_iter().count() > 0);
    if is_filled("Names") || is_filled("Kids") {
        notes.push("the files embedded in it are left out".to_owned());
    }
    notes
}

fn listed(pages: &[u32]) -> String {
    let listed = pages.iter().take(MAX_LISTED_PAGES).map(u32::to_string).collect::<Vec<_>>().join(", ");
    match pages.len() {
        1 => format!("page {listed}"),
        count if count > MAX_LISTED_PAGES => format!("pages {listed} and {} more", count - MAX_LISTED_PAGES),
        _ => format!("pages {listed}"),
    }
}
