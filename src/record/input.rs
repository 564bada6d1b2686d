//! One input, and the way from its bytes to the reader of its format.

use std::fs::File;

use super::decode::TextFile;
use super::format::{self, Format};
use super::sink::Sink;
use super::source::{Converted, Source};
use super::spool::{Spool, Spooled};
use super::{InputFormat, ReadOptions, document, json, kind, parquet, sqlite, table, text, workbook};
use crate::error::{Error, ErrorKind, Result};

#[derive(Debug)]
pub(super) struct Input {
    pub(super) source: Source,
    /// `None` means that it is detected from the content. An error is reported on the file's record.
    format: Result<Option<Format>>,
    /// The file is one record, even if it is a table.
    pub(super) is_whole: bool,
    /// Set if the source holds records that ganger wrote itself.
    spooled: Option<Spooled>,
}

impl Input {
    /// A file that the user named, which is refused if it is of a kind that is not read.
    pub(super) fn named(source: Source, options: &ReadOptions) -> Result<Self> {
        let input = Self::found(source, options);
        input.format.clone().map(|_| input)
    }

    /// A file from a folder or a pattern.
    pub(super) fn found(source: Source, options: &ReadOptions) -> Self {
        let is_whole = options.format == Some(InputFormat::Text) && !options.lines;
        Self { format: format::by_name(&source, options), source, is_whole, spooled: None }
    }

    pub(super) fn spooled(spool: Spool) -> Result<Self> {
        let (source, spooled) = spool.finish()?;
        Ok(Self { source, format: Ok(Some(Format::JsonLines)), is_whole: false, spooled: Some(spooled) })
    }

    pub(super) fn has_rows(&self) -> bool {
        !self.is_whole && matches!(self.format, Ok(Some(format)) if format.has_rows())
    }

    pub(super) fn is_workbook(&self) -> bool {
        matches!(self.format, Ok(Some(Format::Workbook)))
    }

    pub(super) fn is_database(&self) -> bool {
        self.has_rows() && matches!(self.format, Ok(Some(Format::Sqlite)))
    }

    /// The bytes that decide its records. For a database these are the selected rows, since its file may lag behind.
    pub(super) fn content(&self, options: &ReadOptions) -> Result<File> {
        match self.is_database().then(|| self.convert(options)).transpose()?.flatten() {
            Some(rows) => File::open(&rows.text).map_err(|cause| self.source.uncopied(&cause)),
            None => self.source.bytes(),
        }
    }

    pub(super) fn read(&self, options: &ReadOptions, sink: &mut Sink<'_>) -> Result<()> {
        if self.has_rows() && matches!(self.format, Ok(Some(Format::Parquet | Format::Sqlite))) {
            return match self.convert(options)? {
                Some(rows) => sqlite::read(&self.source, rows, sink),
                None => parquet::read(&self.source, sink),
            };
        }
        if let Some(spooled) = &self.spooled {
            return spooled.read(&self.source, sink);
        }
        let (file, converted) = match self.open(options, sink) {
            Err(problem) if problem.kind() == ErrorKind::Usage && !self.has_rows() => {
                return text::unreadable(&self.source, &problem, sink);
            }
            opened => opened?,
        };
        let format = match self.format.clone()? {
            _ if self.is_whole => Format::Document,
            Some(format) => format,
            None => format::by_content(&file, sink)?,
        };
        match format {
            Format::Csv | Format::Tsv => {
                let first = sink.layout.records;
                table::read(&file, format, options, sink).map(|()| sink.end_csv(first))
            }
            Format::Workbook => {
                table::read(&file, format, options, sink)?;
                file.sheet().into_iter().flat_map(|sheet| &sheet.later).try_for_each(|copy| {
                    let file = TextFile::converted(&self.source, copy, options.skip_rows.unwrap_or(0));
                    copy.notes.iter().for_each(|note| sink.note(file.name(), note));
                    table::read(&file, format, options, sink)
                })
            }
            Format::Parquet | Format::Sqlite => Err(self.not_a_document()),
            Format::JsonLines => json::read_lines(&file, sink),
            Format::Json => json::read_values(&file, sink),
            Format::Lines => text::read_lines(&file, sink),
            Format::Document | Format::Html | Format::Pdf | Format::Office | Format::Image => {
                // Spreadsheets save tab-separated tables under this extension.
                if !self.is_whole && self.source.extension() == "txt" && table::looks_like_table(&file) {
                    sink.note(
                        file.name(),
                        "was read as one document; if it is the table it looks like, pass --input-format tsv or csv, \
                         and --column-names if it has no header",
                    );
                }
                text::read_document(&file, converted, sink)
            }
        }
    }

    /// What it converts to, unless it is text already. Only the first call does the work.
    pub(super) fn convert(&self, options: &ReadOptions) -> Result<Option<&Converted>> {
        let (source, format) = (&self.source, self.format.clone()?);
        kind::check(source, format)?;
        match format {
            Some(Format::Parquet | Format::Sqlite) if self.is_whole => Err(self.not_a_document()),
            Some(Format::Sqlite) => source.converted(|| sqlite::convert(source, options.query.as_deref())),
            Some(Format::Workbook)
                if self.is_whole && options.sheet.as_deref().is_some_and(workbook::means_all) =>
            {
                Err(Error::usage(format!(
                    "--sheet all gives rows, but {} is read as one record",
                    source.name()
                ))
                .with_hint("name the workbooks alone, without --input-format"))
            }
            Some(Format::Workbook) => {
                source.converted(|| workbook::convert(source, options.sheet.as_deref()))
            }
            Some(format @ (Format::Html | Format::Pdf | Format::Office | Format::Image)) => {
                source.converted(|| document::convert(source, format, options))
            }
            _ => return Ok(None),
        }
        .map(Some)
    }

    fn not_a_document(&self) -> Error {
        Error::usage(format!(
            "{} is a table with no text form, so it cannot be one record",
            self.source.name()
        ))
        .with_hint("name it alone, without --input-format, to read its rows")
    }

    /// The input as text: its own, or what it converts to.
    pub(super) fn open(
        &self,
        options: &ReadOptions,
        sink: &mut Sink<'_>,
    ) -> Result<(TextFile<'_>, Option<&Converted>)> {
        let source = &self.source;
        let Some(converted) = self.convert(options)? else {
            let file = TextFile::new(source, options)?;
            file.encoding_note().into_iter().for_each(|note| sink.note(source.name(), note));
            return Ok((file, None));
        };
        let skipped = options.skip_rows.filter(|_| self.is_workbook()).unwrap_or(0);
        let file = TextFile::converted(source, converted, skipped);
        converted.notes.iter().for_each(|note| sink.note(file.name(), note));
        Ok((file, Some(converted)))
    }
}
