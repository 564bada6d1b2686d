//! Turns a fetched body into text for a model.

use encoding_rs::Encoding;

use super::markup;
use crate::text::{guess_encoding, one_line};

/// The error completes a sentence that begins with the page's address.
pub(super) fn text(bytes: &[u8], content_type: &str) -> Result<String, String> {
    let content_type = content_type.to_lowercase();
    let mut parts = content_type.split(';').map(str::trim);
    let media = parts.next().unwrap_or_default();
    let charset = parts.find_map(|part| part.strip_prefix("charset="));
    let declared = charset.and_then(|label| Encoding::for_label(label.trim_matches('"').as_bytes()));
    let encoding = declared.map_or_else(|| guess_encoding(bytes), Ok);
    let (text, ..) = encoding.map_err(|cause| format!("cannot be read: {cause}"))?.decode(bytes);

    // Servers send text under many types, so only the content can rule it out. A PDF need hold no NUL.
    if text.contains('\0') || text.starts_with("%PDF-") {
        return Err(format!("is not text (its type is {:?})", one_line(media, 100)));
    }
    let is_unlabelled_markup = media.is_empty() && text.trim_start().starts_with('<');
    if !(matches!(media, "text/html" | "application/xhtml+xml") || is_unlabelled_markup) {
        return Ok(text.into_owned());
    }
    match markup::markdown(&text) {
        None => Err("has HTML that is too complex to convert".into()),
        Some(text) if text.trim().is_empty() => Err("shows no text unless its scripts are run".into()),
        Some(text) => Ok(text),
    }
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
        assert_eq!(read("", b"<p><b>caf\xe9 au lait</b>").unwrap(), "café au lait");
    }

    #[test]
    fn what_has_no_text_is_an_error() {
        assert!(read("image/png", b"\x89PNG\0\0").unwrap_err().contains("image/png"));
        assert!(read("application/pdf", b"%PDF-1.4").unwrap_err().contains("not text"));
        assert!(read("text/html", b"<script>draw()</script>").unwrap_err().contains("scripts"));
    }
}
