//! What a file really is, whatever it is called.

use std::io::BufReader;

use encoding_rs::Encoding;
use file_format::FileFormat;

use super::format::{Format, binary_format, typed_table};
use super::source::Source;
use crate::error::{Error, Result};

/// The kind of a file that is not text, if its content tells.
pub(super) fn of(source: &Source) -> Option<FileFormat> {
    let head = source.head();
    // A PDF can be valid text throughout.
    if head.starts_with(b"%PDF-") {
        return Some(FileFormat::PortableDocumentFormat);
    }
    // Many signatures are a few letters, with which a table's header may start too.
    if is_text(&head) {
        return None;
    }
    let kind = FileFormat::from_reader(BufReader::new(source.bytes().ok()?)).ok()?;
    (kind != FileFormat::ArbitraryBinaryData).then_some(kind)
}

/// Refuses a file that is not of the kind that it is about to be read as.
pub(super) fn check(source: &Source, format: Option<Format>) -> Result<()> {
    source.content_path()?;
    let (name, expected) = (source.name(), format.filter(|format| format.is_binary()));
    let misnamed = |kind: &str, extension: &str| {
        let error = Error::usage(format!("{name} is not what its name says: it is {kind}"));
        Err(error.with_hint(format!("rename it to end in {extension}, or get the right file")))
    };
    let Some(kind) = of(source) else {
        let head = source.head();
        let text = String::from_utf8_lossy(&head).to_lowercase();
        return match expected {
            Some(_) if head.is_empty() => Err(super::text::emptiness(name)),
            Some(Format::Pdf) if text.contains("%pdf-") => Ok(()),
            Some(_) if is_text(&head) => match text.trim_start_matches(['\u{feff}', ' ', '\r', '\n']) {
                text if text.contains("<html") || text.starts_with("<table") => {
                    misnamed("a web page", ".html")
                }
                text if text.starts_with(r"{\rtf") => misnamed("rich text", ".rtf"),
                text if text.starts_with('<') => misnamed("XML or HTML", ".xml or .html"),
                _ => misnamed("plain text", ".csv or .txt"),
            },
            _ => Ok(()),
        };
    };
    let described = format!("{} (.{})", kind.name(), kind.extension());
    let is_container = matches!(kind, FileFormat::Zip | FileFormat::CompoundFileBinary);
    let is_old_workbook = |extension: &str| extension == "xls";
    match (binary_format(kind.extension()).or(typed_table(kind.extension())), expected) {
        _ if kind == FileFormat::Gzip && source.extension() != "tar" => misnamed(&described, ".gz"),
        // The reader can tell an encrypted or damaged file from another kind.
        (_, Some(Format::Workbook | Format::Office)) if is_container => Ok(()),
        (Some(Format::Workbook), _)
            if is_old_workbook(kind.extension()) != is_old_workbook(&source.extension()) =>
        {
            misnamed(&described, &format!(".{}", kind.extension()))
        }
        (Some(found), Some(expected)) if found == expected => Ok(()),
        (Some(_), _) => misnamed(&described, &format!(".{}", kind.extension())),
        (None, _) => Err(Error::usage(format!("{name} is {described}, which ganger does not read"))
            .with_hint("leave it out, or save its content as a table, a PDF, a PNG or plain text")),
    }
}

fn is_text(head: &[u8]) -> bool {
    let is_control = |byte: &u8| matches!(byte, 0..=8 | 14..=25 | 28..=31);
    Encoding::for_bom(head).is_some() || !head.iter().any(is_control)
}

#[cfg(test)]
mod tests {
    use crate::record::testing::{read, refusal, zipped};

    #[test]
    fn a_file_of_the_wrong_kind_is_named_as_what_it_is() {
        let workbook = zipped(&[("xl/workbook.xml", "<workbook/>")]);
        for (name, content, kind) in [
            ("a.csv", &workbook[..], "Spreadsheet (.xlsx)"),
            ("a.json", b"Rar!\x1a\x07\x00 and more", "(.rar), which ganger does not read"),
            ("a.xlsx", b"id,text\n1,a\n", "it is plain text"),
            ("a.xls", b"<html><table><tr><td>1", "it is a web page"),
            ("a.pdf", b"<!doctype html><html>Not found", "it is a web page"),
            ("a.docx", br"{\rtf1 a}", "it is rich text"),
        ] {
            let message = refusal(name, content);
            assert!(message.contains(kind) && !message.contains("encoding"), "{message}");
        }
    }

    #[test]
    fn a_header_that_starts_like_a_signature_is_text() {
        for header in ["BMI", "MZ", "ID3", "GIF89a"] {
            assert_eq!(read("a.csv", format!("{header},b\n1,2\n")).records.len(), 1);
        }
    }
}
