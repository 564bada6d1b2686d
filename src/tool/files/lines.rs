//! Reads text line by line in bounded memory.

use std::io::{self, BufRead, BufReader, Read};

/// Whether what is about to be read looks like anything but text. As for git, a NUL near the start tells.
pub(super) fn is_binary(reader: &mut BufReader<impl Read>) -> io::Result<bool> {
    Ok(reader.fill_buf()?.contains(&0))
}

/// The next line without its ending. One of more than `most` bytes is cut, and says so.
pub(super) fn next_line(reader: &mut impl BufRead, most: u64) -> io::Result<Option<String>> {
    let mut bytes = Vec::new();
    if reader.take(most).read_until(b'\n', &mut bytes)? == 0 {
        return Ok(None);
    }
    let dropped = if bytes.ends_with(b"\n") { 0 } else { reader.skip_until(b'\n')? };
    let mut line = String::from_utf8_lossy(&bytes).trim_end_matches(['\r', '\n']).to_owned();
    if dropped > 0 {
        line.push_str(" [the rest of this line is cut]");
    }
    Ok(Some(line))
}
