//! The inputs of one command: opened, fingerprinted, and each handed to its format's reader.

use std::io;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::decode::TextFile;
use super::format::{self, Format};
use super::sink::Sink;
use super::source::{self, Source};
use super::{Layout, ReadOptions, Record, json, table, text};
use crate::error::{Error, Result};

/// Files and streams that exist, with options that make sense for them.
#[derive(Debug)]
pub(crate) struct Inputs {
    /// A format of `None` is left for the content to tell.
    sources: Vec<(Source, Option<Format>)>,
    options: ReadOptions,
}

impl Inputs {
    /// Checks the options and the files, and copies `-` and pipes to temporary files.
    pub(crate) fn open(arguments: &[PathBuf], options: ReadOptions) -> Result<Self> {
        options.check()?;
        if arguments.is_empty() {
            return Err(Error::usage("there is no input").with_hint("name a file, or - for stdin"));
        }
        if arguments.iter().filter(|argument| source::is_stdin(argument)).count() > 1 {
            return Err(Error::usage("stdin can be read only once").with_hint("pass - a single time"));
        }
        Self::of(arguments.iter().map(|argument| Source::open(argument)).collect::<Result<_>>()?, options)
    }

    pub(super) fn of(sources: Vec<Source>, options: ReadOptions) -> Result<Self> {
        let with_format = |source| format::by_name(&source, &options).map(|format| (source, format));
        Ok(Self { sources: sources.into_iter().map(with_format).collect::<Result<_>>()?, options })
    }

    /// A hash of the names, the content and the options.
    pub(crate) fn digest(&self) -> Result<[u8; 32]> {
        let mut all = Sha256::new();
        all.update(serde_json::json!(self.options).to_string());
        for (source, _) in &self.sources {
            let mut content = Sha256::new();
            io::copy(&mut source.bytes()?, &mut content).map_err(|cause| source.unreadable(&cause))?;
            all.update(Sha256::digest(source.name()));
            all.update(content.finalize());
        }
        Ok(all.finalize().into())
    }

    /// Whether `path` is the same file as an input, through links too.
    pub(crate) fn contains(&self, path: &Path) -> bool {
        source::handle(path).is_some_and(|file| self.sources.iter().any(|(source, _)| source.is(&file)))
    }

    /// Streams every record to `each`, in order. An error may come after some records have.
    pub(crate) fn read(&self, each: &mut dyn FnMut(Record) -> Result<()>) -> Result<Layout> {
        let mut sink = Sink::new(each);
        for (source, format) in &self.sources {
            let before = sink.records();
            self.read_one(source, *format, &mut sink)?;
            if sink.records() == before {
                sink.note(source.name(), "has no records");
            }
        }
        sink.finish(match self.sources.as_slice() {
            [(only, _)] => only.name(),
            _ => "any of the inputs",
        })
    }

    fn read_one(&self, source: &Source, format: Option<Format>, sink: &mut Sink<'_>) -> Result<()> {
        let file = match TextFile::new(source, &self.options) {
            Err(problem) if format == Some(Format::Document) => {
                return text::unreadable(source, &problem, sink);
            }
            file => file?,
        };
        if let Some(encoding) = file.guessed_encoding() {
            sink.note(
                source.name(),
                format!("is not UTF-8, and was read as {encoding}; --encoding overrides that"),
            );
        }
        let format = match format {
            Some(format) => format,
            None => format::by_content(&file, sink)?,
        };
        match format {
            Format::Csv | Format::Tsv => table::read(&file, format == Format::Tsv, &self.options, sink),
            Format::JsonLines => json::read_lines(&file, sink),
            Format::Json => json::read_values(&file, sink),
            Format::Lines => text::read_lines(&file, sink),
            Format::Document => text::read_document(&file, sink),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use serde_json::json;

    use super::*;
    use crate::record::testing::{Folder, read_all, refusal};

    #[test]
    fn inputs_share_columns_that_differ_by_case_or_spacing() {
        let folder = Folder::new();
        let paths = [
            folder.file("a.csv", "Review Text,id\ngood,1\n"),
            folder.file("b.tsv", "stars\t review_text\n5\tfine\n"),
            folder.file("c.jsonl", "{\"ID\": 3}\n"),
            folder.file("d.csv", ""),
        ];
        let inputs = Inputs::open(&paths, ReadOptions::default()).unwrap();
        let read = read_all(&inputs).unwrap();
        assert_eq!(read.layout.columns, ["Review Text", "id", "stars"]);
        assert_eq!(
            read.fields(),
            json!([{"Review Text": "good", "id": "1"}, {"stars": "5", "Review Text": "fine"}, {"id": 3}])
        );
        assert!(read.notes("d.csv: has no records"));
        assert_eq!(read_all(&inputs).unwrap().fields(), read.fields());
    }

    #[test]
    fn the_digest_follows_names_content_and_options() {
        let folder = Folder::new();
        let digest = |name, content, lines| {
            let options = ReadOptions { lines, ..Default::default() };
            Inputs::open(&[folder.file(name, content)], options).unwrap().digest().unwrap()
        };
        let first = digest("a.txt", "one", false);
        assert_eq!(first, digest("a.txt", "one", false));
        assert_ne!(first, digest("b.txt", "one", false));
        assert_ne!(first, digest("a.txt", "two", false));
        assert_ne!(first, digest("a.txt", "one", true));
    }

    #[test]
    fn an_input_is_recognised_through_a_link() {
        let folder = Folder::new();
        let path = folder.file("in.csv", "a\n1\n");
        fs::hard_link(&path, folder.path("link.csv")).unwrap();
        let inputs = Inputs::open(&[path], ReadOptions::default()).unwrap();
        assert!(inputs.contains(&folder.path("link.csv")));
        assert!(!inputs.contains(&folder.file("copy.csv", "a\n1\n")));
        assert!(!inputs.contains(&folder.path("new.csv")));
    }

    #[test]
    fn what_cannot_be_read_is_refused_on_opening() {
        let folder = Folder::new();
        for (path, cause) in [
            (folder.path("absent.csv"), "there is no file"),
            (folder.path(""), "is a folder"),
            (folder.file("book.XLSX", "PK"), "is a workbook"),
            (folder.file("page.html", "<p>"), "is a web page"),
        ] {
            let error = Inputs::open(&[path], ReadOptions::default()).unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
        }
    }

    #[test]
    fn no_usable_record_is_an_error() {
        for (name, content) in [("a.csv", ""), ("a.csv", "a,b\n,\n"), ("a.json", "[]"), ("a.jsonl", "\n")] {
            assert!(refusal(name, content).contains("there are no records in"), "{name}");
        }
        assert!(refusal("a.txt", " \n").contains("a.txt is empty"));
    }
}
