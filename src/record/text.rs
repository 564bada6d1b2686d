//! Reads plain text: a whole file as one document, or each line as a record.

use serde_json::{Map, Value};

use super::decode::{TextFile, is_blank, without_ending};
use super::sink::Sink;
use super::source::{Converted, Source};
use super::{MAX_RECORD_BYTES, Record};
use crate::error::{Error, Result};

/// A record for each line that is not blank.
pub(super) fn read_lines(file: &TextFile<'_>, sink: &mut Sink<'_>) -> Result<()> {
    let column = sink.columns.share("text")?;
    file.each_line(|line, number| {
        sink.row(file.place(number), Map::from_iter([(column.clone(), line.into())]))
    })
}

/// One record. If the file cannot be read, the record says why, and the other inputs go on.
pub(super) fn read_document(
    file: &TextFile<'_>,
    converted: Option<&Converted>,
    sink: &mut Sink<'_>,
) -> Result<()> {
    let (notes, pictures) = match converted {
        Some(converted) => (converted.notes.clone(), converted.pictures.clone()),
        None => (Vec::from_iter(file.encoding_note()), Vec::new()),
    };
    match if pictures.is_empty() { content(file) } else { content_or_blank(file) } {
        Ok(content) => document(file.source, content, Record { notes, pictures, ..Record::default() }, sink),
        // It is not empty, if its reader left something out.
        Err(_) if converted.is_some() && !notes.is_empty() => {
            let problem = Error::usage(format!("{} has no text: {}", file.name(), notes.join("; ")));
            unreadable(
                file.source,
                &problem.with_hint("save it as a PDF, whose pages can go as pictures"),
                sink,
            )
        }
        Err(problem) => unreadable(file.source, &problem, sink),
    }
}

pub(super) fn unreadable(source: &Source, problem: &Error, sink: &mut Sink<'_>) -> Result<()> {
    document(source, String::new(), Record { problem: Some(problem.in_words()), ..Record::default() }, sink)
}

fn document(source: &Source, content: String, rest: Record, sink: &mut Sink<'_>) -> Result<()> {
    let fields = Map::from_iter([
        (sink.columns.share("path")?, source.name().into()),
        (sink.columns.share("text")?, Value::String(content)),
    ]);
    sink.record(Record { origin: source.name().into(), fields, is_document: true, ..rest })
}

/// The whole text, with LF for every line ending.
pub(super) fn content(file: &TextFile<'_>) -> Result<String> {
    Some(content_or_blank(file)?)
        .filter(|content| !content.is_empty())
        .ok_or_else(|| emptiness(file.source.name()))
}

pub(super) fn emptiness(name: &str) -> Error {
    Error::usage(format!("{name} is empty")).with_hint("check that it is the right file")
}

/// The same, but a blank file gives no text instead of an error.
pub(super) fn content_or_blank(file: &TextFile<'_>) -> Result<String> {
    let mut text = file.open()?;
    let (mut content, mut line) = (String::new(), String::new());
    while text.read_line(&mut line)? {
        let visible = without_ending(&line);
        content.push_str(visible);
        if visible.len() < line.len() {
            content.push('\n');
        }
        if content.len() > MAX_RECORD_BYTES {
            return Err(file.too_large(1).with_hint("split it, or pass --lines for a record a line"));
        }
    }
    if is_blank(&content) {
        return Ok(String::new());
    }
    // A small binary may hold no NUL. Logs have escapes and old texts form feeds, so those do not count.
    let controls = content.bytes().filter(|byte| matches!(byte, 1..=8 | 14..=26 | 28..=31)).count();
    if controls > 2 && controls > content.len() / 50 {
        return Err(Error::usage(format!("{} is binary, not text", file.name())).with_hint("leave it out"));
    }
    Ok(content)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::record::testing::{Folder, read, read_all, read_with};
    use crate::record::{Inputs, ReadOptions};

    #[test]
    fn each_line_with_text_is_a_record() {
        let options = ReadOptions { lines: true, skip_rows: Some(1), ..Default::default() };
        let read = read_with("a.log", "title\none\r\n \n two\u{85}too\rthree", options).unwrap();
        assert_eq!(read.fields(), json!([{"text": "one"}, {"text": " two\u{85}too"}, {"text": "three"}]));
        assert!(read.records[2].origin.ends_with("a.log line 5"));
    }

    #[test]
    fn an_unreadable_document_is_reported_and_the_rest_go_on() {
        let folder = Folder::new();
        let paths = [folder.file("a.dat", b"\x89data\0\0"), folder.file("b.md", "one\r\n\r\ntwo")];
        let read = read_all(&Inputs::open(&paths, ReadOptions::default()).unwrap()).unwrap();
        let [image, notes] = &read.records[..] else { panic!("{read:?}") };
        assert!(image.problem.as_ref().unwrap().contains("binary") && !read.notes("is not UTF-8"));
        assert!(notes.is_document && notes.problem.is_none());
        assert_eq!(json!(notes.fields), json!({"path": paths[1], "text": "one\n\ntwo"}));
    }

    #[test]
    fn a_table_saved_as_text_is_pointed_out() {
        assert!(read("a.txt", "text\tlabel\ngood\t1\n").notes("--input-format tsv or csv"));
    }
}
