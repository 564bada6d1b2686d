//! Turns a fetched body into text for a model.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;

use super::markup;
use crate::text::one_line;

/// Guessing an encoding is slow, and needs no more than this.
const EVIDENCE_BYTES: usize = 16 << 10;

/// The error completes a sentence that begins with the page's address.
pub(super) fn text(bytes: &[u8], content_type: &str) -> Result<String, String> {
    let content_type = content_type.to_lowercase();
    let mut parts = content_type.split(';').map(str::trim);
    let media = parts.next().unwrap_or_default();
    let charset = parts.find_map(|part| part.strip_prefix("charset="));
    let declared = charset.and_then(|label| Encoding::for_label(label.trim_matches('"').as_bytes()));
    let (text, ..) = declared.unwrap_or_else(|| guess_encoding(bytes)).decode(bytes);

    // Servers send text under many types, so only the content can rule it out. A PDF need hold no NUL.
    if text.contains('\0') || text.starts_with("%PDF-") {
        return Err(format!("is not text (its type is {:?})", one_line(media, 100)));
    }
    let is_unlabelled_markup = media.is_empty() && text.trim_start().starts_with('<');
    if !(matches!(media, "text/html" | "application/xhtml+xml") || is_unlabelled_markup) {
        return Ok(text.into_owned());
    }
    match markup::markdown(&text) {
        None => Err("has markup too tangled to read".into()),
        Some(text) if text.trim().is_empty() => Err("shows no text unless its scripts are run".into()),
        Some(text) => Ok(text),
    }
}

fn guess_encoding(bytes: &[u8]) -> &'static Encoding {
    let from_first_foreign = &bytes[Encoding::ascii_valid_up_to(bytes).saturating_sub(100)..];
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&from_first_foreign[..from_first_foreign.len().min(EVIDENCE_BYTES)], false);
    detector.guess(None, Utf8Detection::Allow)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(content_type: &str, bytes: &[u8]) -> Result<String, String> {
        text(bytes, content_type)
    }

    #[test]
    fn text_is_decoded_and_otherwise_left_alone() {
        assert_eq!(read("text/plain; Charset=\"KOI8-R\"", b"\xc4\xc1").unwrap(), "да");
        assert_eq!(read("application/json", "[\"<b>é</b>\"]".as_bytes()).unwrap(), "[\"<b>é</b>\"]");
        assert_eq!(read("", b"<p><b>caf\xe9 au lait</b>").unwrap(), "**café au lait**");
    }

    #[test]
    fn what_has_no_text_is_an_error() {
        assert!(read("image/png", b"\x89PNG\0\0").unwrap_err().contains("image/png"));
        assert!(read("application/pdf", b"%PDF-1.4").unwrap_err().contains("not text"));
        assert!(read("text/html", b"<script>draw()</script>").unwrap_err().contains("scripts"));
    }
}
