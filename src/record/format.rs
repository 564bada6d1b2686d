//! Decides which reader an input gets: by the options, else by its name, else by its content.

use super::decode::TextFile;
use super::sink::Sink;
use super::source::Source;
use super::{InputFormat, ReadOptions, document, json, kind, table};
use crate::error::{Error, Result};

/// A way to turn an input into records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Csv,
    Tsv,
    JsonLines,
    Json,
    Lines,
    Workbook,
    Parquet,
    Sqlite,
    Document,
    Html,
    Pdf,
    Office,
    Image,
}

impl Format {
    /// Whether a file of this format holds many records.
    pub(super) fn has_rows(self) -> bool {
        !matches!(self, Self::Document | Self::Html | Self::Pdf | Self::Office | Self::Image)
    }

    /// Whether its bytes are not text.
    pub(super) fn is_binary(self) -> bool {
        matches!(self, Self::Workbook | Self::Parquet | Self::Sqlite | Self::Pdf | Self::Office | Self::Image)
    }
}

/// The format that the options or the file's name call for, or `None` for a pipe with neither.
pub(super) fn by_name(source: &Source, options: &ReadOptions) -> Result<Option<Format>> {
    let named = match options.format {
        Some(InputFormat::Csv) => Some(Format::Csv),
        Some(InputFormat::Tsv) => Some(Format::Tsv),
        Some(InputFormat::Jsonl) => Some(Format::JsonLines),
        Some(InputFormat::Json) => Some(Format::Json),
        Some(InputFormat::Text) => Some(binary_format_of(source).unwrap_or(Format::Document)),
        None => binary_format_of(source).map_or_else(|| by_extension(source), |format| Ok(Some(format)))?,
    };
    Ok(match named {
        Some(format) if options.lines && format.is_binary() => {
            return Err(Error::usage(format!("--lines reads plain text, which {} is not", source.name()))
                .with_hint("drop --lines, or save it as text"));
        }
        Some(Format::Parquet | Format::Sqlite) if options.skip_rows.is_some() => {
            return Err(Error::usage(format!(
                "--skip-rows passes over lines, and {} has none",
                source.name()
            ))
            .with_hint("drop --skip-rows"));
        }
        _ if options.lines => Some(Format::Lines),
        Some(Format::Csv | Format::Tsv | Format::Workbook) => named,
        None if options.describes_table() => Some(Format::Csv),
        Some(_) if options.describes_table() => {
            return Err(Error::usage(format!(
                "--delimiter and --column-names describe a table, but {} is not read as one",
                source.name()
            ))
            .with_hint("drop them, or pass --input-format csv"));
        }
        None if !source.is_nameless() => Some(Format::Document),
        _ => named,
    })
}

/// A document or a typed table whose name says nothing is told by its content.
fn binary_format_of(source: &Source) -> Option<Format> {
    let extension = source.extension();
    binary_format(&extension).or(typed_table(&extension)).or_else(|| {
        let (says_nothing, found) = (matches!(by_extension(source), Ok(None)), kind::of(source)?);
        binary_format(found.extension())
            .filter(|format| *format == Format::Pdf || says_nothing && !format.has_rows())
            .or(typed_table(found.extension()).filter(|_| says_nothing))
    })
}

/// Many programs call their files `.db`, so those are told by their content.
pub(super) fn typed_table(extension: &str) -> Option<Format> {
    match extension {
        "parquet" => Some(Format::Parquet),
        "sqlite" | "sqlite3" => Some(Format::Sqlite),
        _ => None,
    }
}

pub(super) fn binary_format(extension: &str) -> Option<Format> {
    match extension {
        "xlsx" | "xlsm" | "xlsb" | "xls" | "ods" => Some(Format::Workbook),
        "pdf" => Some(Format::Pdf),
        "png" | "jpg" | "jpeg" | "jfif" | "webp" | "gif" | "bmp" | "tif" | "tiff" => Some(Format::Image),
        _ => document::OFFICE_EXTENSIONS.contains(&extension).then_some(Format::Office),
    }
}

/// Refuses the kinds of file that are known and not read.
fn by_extension(source: &Source) -> Result<Option<Format>> {
    let (kind, way_out) = match source.extension().as_str() {
        "csv" | "psv" => return Ok(Some(Format::Csv)),
        "tsv" | "tab" => return Ok(Some(Format::Tsv)),
        "jsonl" | "ndjson" => return Ok(Some(Format::JsonLines)),
        "json" => return Ok(Some(Format::Json)),
        "html" | "htm" | "xhtml" => return Ok(Some(Format::Html)),
        "numbers" => ("a Numbers workbook", "export it as .xlsx"),
        "arrow" | "feather" => ("an Arrow table", "export it as Parquet"),
        "doc" | "odt" | "rtf" => ("a word processor's file", "save it as .docx or plain text"),
        "heic" | "heif" | "avif" => ("a kind of image", "save it as JPEG or PNG"),
        "tar" | "tgz" => ("an archive", "unpack it, and name the folder"),
        "zip" | "zst" | "bz2" | "xz" => ("a compressed file", "unpack it, or pipe its content to -"),
        _ => return Ok(None),
    };
    Err(Error::usage(format!("{} is {kind}, which ganger does not read", source.name())).with_hint(way_out))
}

/// Guesses the format of what came through a pipe.
pub(super) fn by_content(file: &TextFile<'_>, sink: &mut Sink<'_>) -> Result<Format> {
    if json::starts_like_json(file.open()?.buffer()?) {
        return Ok(Format::Json);
    }
    if table::looks_like_table(file) {
        sink.note(file.name(), "was read as a table; --input-format or --lines overrides that");
        return Ok(Format::Csv);
    }
    sink.note(file.name(), "was read as one document; --input-format or --lines overrides that");
    Ok(Format::Document)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use serde_json::json;

    use super::*;
    use crate::record::Inputs;
    use crate::record::input::Input;
    use crate::record::testing::read_all;

    #[test]
    fn a_pipe_is_told_by_its_content() {
        let prose = "Dear all, hello.\nThanks, and goodbye.\n";
        for (content, expected) in [
            ("{\"a\": 1}\n{\"a\": 2}\n", json!([{"a": 1}, {"a": 2}])),
            ("[\n {\"a\": 1}\n]", json!([{"a": 1}])),
            ("a;b\n1;2\n", json!([{"a": "1", "b": "2"}])),
            ("[info] started", json!([{"path": "stdin", "text": "[info] started"}])),
            (prose, json!([{"path": "stdin", "text": prose}])),
        ] {
            let source = Source::spool(Path::new("-"), "stdin".into(), content.as_bytes()).unwrap();
            let input = Input::named(source, &ReadOptions::default()).unwrap();
            let inputs = Inputs::of(vec![input], Vec::new(), ReadOptions::default()).unwrap();
            assert_eq!(read_all(&inputs).unwrap().fields(), expected);
        }
    }
}
