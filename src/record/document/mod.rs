//! Reads PDFs, Office files, web pages and images as text and pictures.

mod content;
mod html;
mod image;
mod isolated;
mod markup;
mod office;
mod pdf;
mod pictures;

use std::fs::File;

pub(crate) use self::html::shallow_markdown;
use self::isolated::Parser;
pub(crate) use self::isolated::{EXTRACT_COMMAND, EXTRACT_SECONDS, allow_extraction, extract_for_parent};
pub(super) use self::office::EXTENSIONS as OFFICE_EXTENSIONS;
pub(crate) use self::pictures::PictureFile;
use super::decode::TextFile;
use super::format::Format;
use super::source::{Converted, Source};
use super::{ReadOptions, archive, text};
use crate::error::Result;

pub(super) fn convert(source: &Source, format: Format, options: &ReadOptions) -> Result<Converted> {
    let parser = match format {
        Format::Pdf => Parser::Pdf(options.attach.unwrap_or_default()),
        Format::Image => Parser::Image,
        Format::Office => {
            source.starts_with(b"PK").then(|| archive::open(source)).transpose()?;
            Parser::Office(source.extension())
        }
        _ => return from_html(source, options),
    };
    isolated::extract(&parser, source, source.bytes()?)
}

fn from_html(source: &Source, options: &ReadOptions) -> Result<Converted> {
    let file = TextFile::new(source, options)?;
    let markup = source.keep(&text::content(&file)?)?;
    let input = File::open(&markup).map_err(|cause| source.uncopied(&cause))?;
    let mut converted = isolated::extract(&Parser::Html, source, input)?;
    converted.notes.extend(file.encoding_note());
    Ok(converted)
}
