//! Small helpers for text that people read.

use std::borrow::Cow;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use serde_json::Value;
use unicode_width::UnicodeWidthStr;

use crate::error::{Error, Result};

/// A file in UTF-8, or in the encoding that its byte order mark names.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    decode(path, &std::fs::read(path).map_err(|cause| Error::unreadable(path, &cause))?)
}

/// The same for bytes that were read from `path`.
pub(crate) fn decode(path: &Path, bytes: &[u8]) -> Result<String> {
    match UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(Error::usage(format!("{} is not UTF-8 text", path.display())).with_hint("save it as UTF-8")),
    }
}

/// The encoding of text that does not declare one, judged from the start of its non-ASCII content.
pub(crate) fn guess_encoding(mut bytes: impl Read) -> io::Result<&'static Encoding> {
    /// The detector is slow, so it gets two chunks at most.
    const CHUNK_BYTES: u64 = 512 << 10;
    let mut read_chunk = |sample: &mut Vec<u8>| bytes.by_ref().take(CHUNK_BYTES).read_to_end(sample);
    let mut sample = Vec::new();
    while read_chunk(&mut sample)? > 0 && sample.is_ascii() {
        sample.clear();
    }
    let is_last = (read_chunk(&mut sample)? as u64) < CHUNK_BYTES;
    if let Some((encoding, _)) = Encoding::for_bom(&sample) {
        return Ok(encoding);
    }
    if str::from_utf8(&sample).is_ok() {
        return Ok(UTF_8);
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&sample, is_last);
    Ok(detector.guess(None, Utf8Detection::Allow))
}

/// At most `bytes` bytes of `text`, with a mark where it was cut.
pub(crate) fn clip(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    format!("{}…", &text[..text.floor_char_boundary(bytes)]).into()
}

/// `text` on one line, clipped to `bytes`.
pub(crate) fn one_line(text: &str, bytes: usize) -> String {
    clip(text.trim(), bytes).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The message of the innermost cause. The errors around it often say only that a request failed.
pub(crate) fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

/// The first `most` items, and how many more there are.
pub(crate) fn abridged(items: &[String], most: usize) -> String {
    match items.split_at_checked(most) {
        Some((first, rest @ [_, ..])) => {
            format!("{} and {} more", first.join(", "), grouped(rest.len() as u64))
        }
        _ => items.join(", "),
    }
}

/// A number with its thousands marked.
pub(crate) fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// `1 row`, `2,000 rows`.
pub(crate) fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// A duration, rounded for people to read.
pub(crate) fn span(duration: std::time::Duration) -> String {
    match duration.as_secs() {
        0..10 => format!("{:.1}s", duration.as_secs_f64()),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds @ 3600..86_400 => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{}d {}h", seconds / 86_400, seconds / 3600 % 24),
    }
}

/// Rows of cells, with each column as wide on a terminal as its widest cell.
pub(crate) fn table<const COLUMNS: usize>(rows: &[[String; COLUMNS]]) -> String {
    let widest = |column: usize| rows.iter().map(|row| row[column].width()).max().unwrap_or(0);
    let widths: [usize; COLUMNS] = std::array::from_fn(widest);
    let line = |row: &[String; COLUMNS]| {
        let padded =
            row.iter().zip(widths).map(|(cell, width)| cell.clone() + &" ".repeat(width - cell.width()));
        Vec::from_iter(padded).join("  ").trim_end().to_owned()
    };
    Vec::from_iter(rows.iter().map(line)).join("\n")
}

/// Cuts `text` into parts of at most `most` bytes, each at the strongest boundary in its second half.
pub(crate) fn cut(text: &str, most: usize) -> Vec<Range<usize>> {
    const BOUNDARIES: [(&str, usize); 7] =
        [("\n#", 1), ("\n\n", 2), ("\n", 1), (". ", 2), ("。", 3), (", ", 2), (" ", 1)];
    let mut parts = Vec::new();
    let mut start = 0;
    while text.len() - start > most {
        let end = text.floor_char_boundary(start + most).max(text.ceil_char_boundary(start + 1));
        let middle = text.ceil_char_boundary(start + most / 2).min(end);
        let boundary =
            BOUNDARIES.iter().find_map(|(mark, kept)| Some(middle + text[middle..end].rfind(mark)? + kept));
        let end = boundary.unwrap_or(end);
        parts.push(start..end);
        start = end;
    }
    if start < text.len() {
        parts.push(start..text.len());
    }
    parts
}

/// In lower case.
pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A value as a prompt or a cell shows it: text as it is, nothing for null, anything else as JSON.
pub(crate) fn plain(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        Value::Null => "".into(),
        other => other.to_string().into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_fit_and_add_up_to_the_whole() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces = ["word", " ", ". ", "\n", "\n\n", "\n# Title", "é", "日本語。", "🙂"];
        for _ in 0..500 {
            let text: String = (0..random.usize(..200)).map(|_| random.choice(pieces).unwrap()).collect();
            let most = random.usize(4..80);
            let parts = cut(&text, most);
            assert!(parts.iter().all(|part| (1..=most).contains(&part.len())));
            assert_eq!(parts.into_iter().map(|part| &text[part]).collect::<String>(), text);
        }
    }

    #[test]
    fn columns_line_up_after_wide_letters() {
        let rows = [["日本語", "a"], ["abcd", "b"]].map(|row| row.map(String::from));
        assert_eq!(table(&rows), "日本語  a\nabcd    b");
    }

    #[test]
    fn prefers_a_paragraph_to_a_later_sentence() {
        let text = "One two three.\n\nFour. Five six seven.";
        assert_eq!(&text[cut(text, 24)[0].clone()], "One two three.\n\n");
    }
}
