//! Turns what Python and JavaScript write for JSON, though it is not JSON, into the nearest thing that is.

use std::borrow::Cow;

/// Valid JSON has none of these outside its strings.
const WORDS: [(&str, &str); 3] =
    [("NaN", "null"), ("Infinity", "\"Infinity\""), ("-Infinity", "\"-Infinity\"")];
const ESCAPE_BYTES: usize = r"\u0000".len();

pub(super) struct Mended<'a> {
    /// On the same lines as before.
    pub(super) json: Cow<'a, str>,
    pub(super) had_non_number: bool,
    pub(super) had_half_pair: bool,
}

pub(super) fn mended(json: &str) -> Mended<'_> {
    let bytes = json.as_bytes();
    let (mut had_non_number, mut had_half_pair) = (false, false);
    let (mut text, mut copied, mut at, mut in_string) = (String::new(), 0, 0, false);
    while let Some(byte) = bytes.get(at) {
        let (length, replacement) = match byte {
            b'"' => {
                in_string = !in_string;
                (1, None)
            }
            b'\\' if in_string => match (code_unit(json, at), code_unit(json, at + ESCAPE_BYTES)) {
                (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => (2 * ESCAPE_BYTES, None),
                (Some(0xd800..=0xdfff), _) => {
                    had_half_pair = true;
                    (ESCAPE_BYTES, Some("\u{fffd}"))
                }
                _ => (2, None),
            },
            _ if in_string => (memchr::memchr2(b'"', b'\\', &bytes[at..]).unwrap_or(bytes.len() - at), None),
            b'N' | b'I' | b'-' => {
                let word = WORDS.iter().find(|(word, _)| bytes[at..].starts_with(word.as_bytes()));
                had_non_number |= word.is_some();
                word.map_or((1, None), |(word, replacement)| (word.len(), Some(*replacement)))
            }
            _ => (1, None),
        };
        if let Some(replacement) = replacement {
            text.extend([&json[copied..at], replacement]);
            copied = at + length;
        }
        at += length;
    }
    let json = if copied == 0 { json.into() } else { (text + &json[copied..]).into() };
    Mended { json, had_non_number, had_half_pair }
}

/// The value of the `\u` escape at `at`, if there is one.
fn code_unit(json: &str, at: usize) -> Option<u16> {
    u16::from_str_radix(json.get(at..at + ESCAPE_BYTES)?.strip_prefix(r"\u")?, 16).ok()
}
