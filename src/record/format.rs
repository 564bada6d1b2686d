//! Decides which reader an input gets: by the options, else by its name, else by its content.

use super::decode::TextFile;
use super::sink::Sink;
use super::source::Source;
use super::{InputFormat, ReadOptions, json, table};
use crate::error::{Error, Result};

/// A way to turn an input into records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Csv,
    Tsv,
    JsonLines,
    Json,
    Lines,
    Document,
}

/// The format that the options or the file's name call for, or `None` for a pipe with neither.
pub(super) fn by_name(source: &Source, options: &ReadOptions) -> Result<Option<Format>> {
    let named = match options.format {
        Some(format) => Some(format),
        None => by_extension(source)?,
    };
    Ok(Some(match named {
        _ if options.lines => Format::Lines,
        Some(InputFormat::Csv) => Format::Csv,
        Some(InputFormat::Tsv) => Format::Tsv,
        None if options.describes_table() => Format::Csv,
        Some(_) if options.describes_table() => {
            return Err(Error::usage(format!(
                "--delimiter and --column-names describe a table, but {} is not read as one",
                source.name()
            ))
            .with_hint("drop them, or pass --input-format csv"));
        }
        Some(InputFormat::Jsonl) => Format::JsonLines,
        Some(InputFormat::Json) => Format::Json,
        None if source.is_piped() => return Ok(None),
        Some(InputFormat::Text) | None => Format::Document,
    }))
}

fn by_extension(source: &Source) -> Result<Option<InputFormat>> {
    let (kind, way_out) = match source.extension().as_str() {
        "csv" | "psv" => return Ok(Some(InputFormat::Csv)),
        "tsv" | "tab" => return Ok(Some(InputFormat::Tsv)),
        "jsonl" | "ndjson" => return Ok(Some(InputFormat::Jsonl)),
        "json" => return Ok(Some(InputFormat::Json)),
        "xlsx" | "xlsm" | "xlsb" | "xls" | "ods" | "numbers" => ("a workbook", "save the sheet as CSV"),
        "parquet" | "arrow" | "feather" => ("a columnar table", "export it as CSV or JSON Lines"),
        "pdf" => ("a PDF", "extract its text first, with a tool such as pdftotext"),
        "docx" | "doc" | "odt" | "rtf" => ("a word processor's file", "save it as plain text"),
        "html" | "htm" => ("a web page", "pass --input-format text to read its markup as it is"),
        "gz" | "zip" | "zst" | "bz2" | "xz" => ("a compressed file", "unpack it, or pipe its content to -"),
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
            let inputs = Inputs::of(vec![source], ReadOptions::default()).unwrap();
            assert_eq!(read_all(&inputs).unwrap().fields(), expected);
        }
    }
}
