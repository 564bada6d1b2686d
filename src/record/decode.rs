//! Turns an input's bytes into a stream of text that knows its line, and never replaces a character.

use std::fs::File;
use std::io::{self, BufRead, BufReader};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::source::{Converted, Source};
use super::workbook::Sheet;
use super::{MAX_RECORD_BYTES, MAX_RECORD_MIB, ReadOptions};
use crate::error::{Error, Result};
use crate::text::guess_encoding;

const CHUNK_BYTES: usize = 64 << 10;

/// An input whose encoding has been decided.
pub(super) struct TextFile<'a> {
    pub(super) source: &'a Source,
    /// Text converted from the source, which is read instead of the source's own bytes.
    converted: Option<&'a Converted>,
    encoding: &'static Encoding,
    is_guess: bool,
    skipped_lines: usize,
}

impl<'a> TextFile<'a> {
    pub(super) fn new(source: &'a Source, options: &ReadOptions) -> Result<Self> {
        let named = options.named_encoding()?;
        let encoding = match named {
            Some(encoding) => encoding,
            None => guess_encoding(source.bytes()?).map_err(|cause| source.unreadable(&cause))?,
        };
        Ok(Self {
            source,
            converted: None,
            encoding,
            is_guess: named.is_none() && ![UTF_8, UTF_16LE, UTF_16BE].contains(&encoding),
            skipped_lines: options.skip_rows.unwrap_or(0),
        })
    }

    pub(super) fn converted(source: &'a Source, converted: &'a Converted, skipped_lines: usize) -> Self {
        Self { source, converted: Some(converted), encoding: UTF_8, is_guess: false, skipped_lines }
    }

    /// How many columns there are, if this is the copy of a sheet.
    pub(super) fn sheet_width(&self) -> Option<usize> {
        Some(self.sheet()?.typed.len())
    }

    pub(super) fn sheet(&self) -> Option<&'a Sheet> {
        self.converted?.sheet.as_ref()
    }

    pub(super) fn name(&self) -> &'a str {
        self.sheet()
            .and_then(|sheet| sheet.one_of_all.as_ref())
            .map_or(self.source.name(), |sheet| &sheet.place)
    }

    pub(super) fn place(&self, line: usize) -> String {
        let unit = if self.sheet_width().is_some() { "row" } else { "line" };
        format!("{} {unit} {line}", self.name())
    }

    pub(super) fn encoding_note(&self) -> Option<String> {
        let encoding = self.encoding.name();
        // A binary file has no encoding to speak of.
        let is_text = || {
            self.open_at(1)
                .is_ok_and(|mut text| text.buffer().is_ok() && !matches!(text.upcoming, Upcoming::Binary))
        };
        (self.is_guess && is_text())
            .then(|| format!("is not UTF-8, and was read as {encoding}; --encoding overrides that"))
    }

    /// The first line that `--skip-rows` leaves.
    pub(super) fn first_line(&self) -> usize {
        self.skipped_lines.saturating_add(1)
    }

    pub(super) fn open(&self) -> Result<Text<'_>> {
        self.open_at(self.first_line())
    }

    pub(super) fn open_at(&self, line: usize) -> Result<Text<'_>> {
        let bytes = match self.converted {
            Some(converted) => File::open(&converted.text).map_err(|cause| self.source.uncopied(&cause))?,
            None => self.source.bytes()?,
        };
        let mut text = Text {
            file: self,
            bytes: BufReader::with_capacity(CHUNK_BYTES, bytes),
            // A byte-order mark overrules the encoding, and is dropped.
            decoder: self.encoding.new_decoder(),
            decoded: String::new(),
            consumed: 0,
            upcoming: Upcoming::More,
            line: 1,
            after_return: false,
        };
        while text.line < line && text.read_line(&mut String::new())? {}
        Ok(text)
    }

    /// Calls `visit` with each line that is not blank, without its ending, and with its number.
    pub(super) fn each_line(&self, mut visit: impl FnMut(&str, usize) -> Result<()>) -> Result<()> {
        let (mut text, mut line) = (self.open()?, String::new());
        while let number = text.line()
            && text.read_line(&mut line)?
        {
            if !is_blank(&line) {
                visit(without_ending(&line), number)?;
            }
        }
        Ok(())
    }

    pub(super) fn too_large(&self, line: usize) -> Error {
        Error::usage(format!("this record is larger than the limit of {MAX_RECORD_MIB} MiB"))
            .with_hint("split it, or check that --input-format is right for this file")
            .at(self.place(line))
    }
}

/// One pass over a [`TextFile`]. A line ends with LF, CRLF or CR, and nothing else.
pub(super) struct Text<'a> {
    pub(super) file: &'a TextFile<'a>,
    bytes: BufReader<File>,
    decoder: Decoder,
    decoded: String,
    consumed: usize,
    upcoming: Upcoming,
    line: usize,
    after_return: bool,
}

/// What follows the decoded text. An error is held here until reading reaches it, so that its line number is right.
enum Upcoming {
    More,
    End,
    Malformed,
    Binary,
}

impl Text<'_> {
    /// The line of the next character, from 1.
    pub(super) fn line(&self) -> usize {
        self.line
    }

    /// Some of the text that comes next, which is empty only at the end.
    pub(super) fn buffer(&mut self) -> Result<&str> {
        while self.consumed == self.decoded.len() {
            let problem = match self.upcoming {
                Upcoming::More => {
                    self.decode_more().map_err(|cause| self.file.source.unreadable(&cause))?;
                    continue;
                }
                Upcoming::End => break,
                Upcoming::Malformed => {
                    Error::usage(format!("this is not valid {}", self.decoder.encoding().name()))
                        .with_hint("fix the line, or name the file's encoding, as in --encoding windows-1252")
                }
                Upcoming::Binary => Error::usage("this is binary data, not text").with_hint(
                    "if it is UTF-16 with no byte-order mark, pass --encoding utf-16le or utf-16be",
                ),
            };
            return Err(problem.at(self.file.place(self.line)));
        }
        Ok(&self.decoded[self.consumed..])
    }

    /// Moves past the first `length` bytes of [`Self::buffer`], and returns them.
    pub(super) fn consume(&mut self, length: usize) -> &str {
        let passed = &self.decoded[self.consumed..self.consumed + length];
        self.consumed += length;
        let bytes = passed.as_bytes();
        for at in memchr::memchr2_iter(b'\n', b'\r', bytes) {
            let after_return = at.checked_sub(1).map_or(self.after_return, |before| bytes[before] == b'\r');
            self.line += usize::from(bytes[at] == b'\r' || !after_return);
        }
        self.after_return = bytes.last().map_or(self.after_return, |last| *last == b'\r');
        passed
    }

    /// Replaces `line` with the next one, its ending included. False at the end of the file.
    pub(super) fn read_line(&mut self, line: &mut String) -> Result<bool> {
        line.clear();
        let number = self.line;
        loop {
            let buffer = self.buffer()?;
            let ending = memchr::memchr2(b'\n', b'\r', buffer.as_bytes());
            let length = ending.map_or(buffer.len(), |at| at + 1);
            line.push_str(self.consume(length));
            if line.len() > MAX_RECORD_BYTES {
                return Err(self.file.too_large(number));
            }
            if ending.is_some() || length == 0 {
                break;
            }
        }
        if line.ends_with('\r') && self.buffer()?.starts_with('\n') {
            line.push_str(self.consume(1));
        }
        Ok(!line.is_empty())
    }

    fn decode_more(&mut self) -> io::Result<()> {
        let bytes = self.bytes.fill_buf()?;
        let is_last = bytes.is_empty();
        self.decoded.clear();
        self.consumed = 0;
        // One byte decodes to three at most, and a partial character may be pending from the previous chunk.
        self.decoded.reserve(3 * bytes.len() + 16);
        let (result, read) =
            self.decoder.decode_to_string_without_replacement(bytes, &mut self.decoded, is_last);
        self.upcoming = match result {
            DecoderResult::Malformed(..)
                if bytes.contains(&0) && self.decoder.encoding().is_ascii_compatible() =>
            {
                Upcoming::Binary
            }
            DecoderResult::Malformed(..) => Upcoming::Malformed,
            DecoderResult::InputEmpty if is_last => Upcoming::End,
            DecoderResult::InputEmpty | DecoderResult::OutputFull => Upcoming::More,
        };
        self.bytes.consume(read);
        if let Some(nul) = self.decoded.find('\0') {
            self.decoded.truncate(nul);
            self.upcoming = Upcoming::Binary;
        }
        Ok(())
    }
}

pub(super) fn without_ending(line: &str) -> &str {
    line.trim_end_matches(['\r', '\n'])
}

/// Whether nothing can be seen in `text`. Old Windows tools end a file with Ctrl-Z.
pub(super) fn is_blank(text: &str) -> bool {
    text.chars().all(|c| c.is_whitespace() || matches!(c, '\u{1a}' | '\u{feff}'))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::record::testing::{read, read_with, refusal};

    #[test]
    fn every_encoding_gives_the_same_text() {
        let table = "text\nLe café était très apprécié à Noël\n";
        let expected = json!([{"text": "Le café était très apprécié à Noël"}]);
        let marked = format!("\u{feff}{table}");
        let little: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [marked.as_bytes(), &little, &big] {
            assert_eq!(read("a.csv", bytes).fields(), expected);
        }

        let guessed = read("a.csv", encoding_rs::WINDOWS_1252.encode(table).0);
        assert_eq!(guessed.fields(), expected);
        assert!(guessed.notes("read as windows-1252"));

        let options = ReadOptions { encoding: Some("utf-16le".into()), ..Default::default() };
        assert_eq!(read_with("a.csv", &little[2..], options).unwrap().fields(), expected);
        assert!(refusal("a.csv", &little[2..]).contains("--encoding utf-16le"));
    }

    #[test]
    fn a_code_page_is_guessed_however_much_ascii_comes_first() {
        let russian = "Очень хороший телефон, всем советую";
        for (encoding, text) in [(encoding_rs::WINDOWS_1251, russian), (encoding_rs::WINDOWS_1252, "Un café")]
        {
            for text in [text.to_owned(), "plain\n".repeat(200_000) + text] {
                assert!(read("a.txt", encoding.encode(&text).0).records[0].fields["text"] == text);
            }
        }
    }

    /// A known weakness: with no words to go by, the detector takes `£` for the Polish `Ł`.
    #[test]
    fn a_wrong_guess_is_noted_and_can_be_overridden() {
        let prices = b"price\n\xa35\n\xa312\n";
        assert!(read("a.csv", prices).notes("read as windows-1250; --encoding overrides"));
        let options = ReadOptions { encoding: Some("windows-1252".into()), ..Default::default() };
        assert_eq!(read_with("a.csv", prices, options).unwrap().records[0].fields["price"], "£5");
    }

    #[test]
    fn damaged_utf8_is_refused_at_its_line_if_the_encoding_is_named() {
        let bytes = ["text\ncafé\nthé\n".as_bytes(), b"bad \xff\n"].concat();
        assert!(read("a.csv", &bytes).notes("is not UTF-8"));
        let options = ReadOptions { encoding: Some("utf-8".into()), ..Default::default() };
        let error = read_with("a.csv", bytes, options).unwrap_err();
        assert!(error.to_string().contains("a.csv line 4: this is not valid UTF-8"));
    }

    #[test]
    fn a_chunk_may_end_inside_a_character_or_a_line_ending() {
        for padding in CHUNK_BYTES - 10..CHUNK_BYTES - 5 {
            let long = "x".repeat(padding) + "é";
            let read = read("a.csv", format!("text\r\n{long}\r\nlast\r\n"));
            assert_eq!(read.fields(), json!([{"text": long}, {"text": "last"}]));
            assert!(read.records[1].origin.ends_with("line 3"));
        }
    }

    #[test]
    fn a_record_past_the_limit_is_refused() {
        let options = ReadOptions { lines: true, encoding: Some("utf-8".into()), ..Default::default() };
        let error = read_with("a.txt", "x".repeat(MAX_RECORD_BYTES + 1), options).unwrap_err();
        assert!(error.to_string().contains("line 1: this record is larger than the limit of 64 MiB"));
    }
}
