//! One open file as one document, whatever its format.

use std::fs::File;
use std::path::Path;

use super::format::{self, Format};
use super::input::Input;
use super::sink::Sink;
use super::source::Source;
use super::{InputFormat, PictureFile, ReadOptions, Record, page_marks, text};
use crate::error::{Error, Result};

pub(crate) struct WholeDocument {
    /// With LF for every line ending. A blank file has none.
    pub(crate) text: String,
    /// On what was guessed or left out.
    pub(crate) notes: Vec<String>,
    pub(crate) pictures: Vec<PictureFile>,
}

impl WholeDocument {
    pub(crate) fn is_all_pictures(&self) -> bool {
        self.pictures.len() >= page_marks(&self.text).count().max(1)
    }
}

/// Whether a file of this name is a PDF, an Office file or a workbook, whose text has to be extracted.
pub(crate) fn needs_extraction(name: &Path) -> bool {
    format_of(name).is_some_and(|format| format != Format::Image)
}

pub(crate) fn is_image(name: &Path) -> bool {
    format_of(name) == Some(Format::Image)
}

fn format_of(name: &Path) -> Option<Format> {
    format::binary_format(&Source::file(name.into()).extension())
}

pub(crate) fn whole_document(file: File, name: &str) -> Result<WholeDocument> {
    let options = ReadOptions { format: Some(InputFormat::Text), ..ReadOptions::default() };
    // The readers open files by name, so they get a copy of the one that was allowed.
    let input = Input::named(Source::spool(Path::new(name), name.into(), file)?, &options)?;
    let mut ignore = |_: Record| Ok::<_, Error>(());
    let mut sink = Sink::new(&mut ignore);
    let (file, converted) = input.open(&options, &mut sink)?;
    let pictures = converted.map(|converted| converted.pictures.clone()).unwrap_or_default();
    Ok(WholeDocument { text: text::content_or_blank(&file)?, notes: sink.layout.notes, pictures })
}
