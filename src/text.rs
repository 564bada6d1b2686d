//! Small helpers for text that people read.

use std::borrow::Cow;
use std::path::Path;

use crate::error::{Error, Result};

/// A file in UTF-8, or in the encoding that its byte order mark names.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).map_err(|cause| Error::unreadable(path, &cause))?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(Error::usage(format!("{} is not UTF-8 text", path.display())).with_hint("save it as UTF-8")),
    }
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

/// A length of time, as precisely as a person cares to know it.
pub(crate) fn span(duration: std::time::Duration) -> String {
    match duration.as_secs() {
        0..10 => format!("{:.1}s", duration.as_secs_f64()),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds @ 3600..86_400 => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{}d {}h", seconds / 86_400, seconds / 3600 % 24),
    }
}
