//! Writes a value as one line of JSON that is safe to show in a terminal.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

/// Writes `value` and a line break in a single write, so that a reader never sees half of it.
pub(crate) fn write_json_line(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    let mut line = Vec::with_capacity(512);
    value.serialize(&mut Serializer::with_formatter(&mut line, Inert))?;
    line.push(b'\n');
    out.write_all(&line)
}

/// Also escapes what JSON allows raw but a terminal obeys (DEL and C1), or some readers end a line at.
struct Inert;

impl Formatter for Inert {
    fn write_string_fragment<W: ?Sized + Write>(&mut self, out: &mut W, fragment: &str) -> io::Result<()> {
        let bytes = fragment.as_bytes();
        let mut written = 0;
        // The first bytes of those characters in UTF-8.
        for at in memchr::memchr3_iter(0x7f, 0xc2, 0xe2, bytes) {
            if let Some(c @ ('\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}')) = fragment[at..].chars().next() {
                out.write_all(&bytes[written..at])?;
                write!(out, "\\u{:04x}", u32::from(c))?;
                written = at + c.len_utf8();
            }
        }
        out.write_all(&bytes[written..])
    }
}
