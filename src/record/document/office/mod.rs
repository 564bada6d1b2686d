//! Reads Word and PowerPoint files as Markdown that says what a person sees in them.

mod package;
mod places;
mod slides;
#[cfg(test)]
mod tests;
mod word;

use self::package::Package;
use super::content::{Content, Unreadable};

pub(crate) const EXTENSIONS: &[&str] =
    &["docx", "docm", "dotx", "dotm", "pptx", "pptm", "ppsx", "ppsm", "potx", "potm"];

/// The container of the formats before 2007, and of any Office file with a password.
const COMPOUND_FILE: &[u8] = b"\xd0\xcf\x11\xe0";

/// The content decides how the file is read. The extension only chooses the advice if it cannot be.
pub(super) fn read(bytes: Vec<u8>, extension: &str) -> Result<Content, Unreadable> {
    let save_as = format!(
        "open it, and save it as {} or PDF",
        if extension.starts_with('p') { ".pptx" } else { ".docx" }
    );
    let other_kind = |kind| Err(Unreadable::new(format!("is {kind}, which ganger does not read"), &save_as));
    if bytes.starts_with(COMPOUND_FILE) {
        let stream: Vec<u8> = "EncryptedPackage".encode_utf16().flat_map(u16::to_le_bytes).collect();
        return match memchr::memmem::find(&bytes, &stream) {
            Some(_) => Err(Unreadable::new("is encrypted", "save a copy without the password")),
            None => other_kind("in an Office format from before 2007"),
        };
    }
    if bytes.starts_with(b"{\\rtf") {
        return other_kind("an RTF file");
    }
    let mut package = Package::open(bytes)?;
    if package.has("mimetype") && package.has("content.xml") {
        return other_kind("an OpenDocument file");
    }
    let named = package.links("")?.of_kind("officeDocument").map(String::from);
    let usual = || ["word/document.xml", "ppt/presentation.xml"].into_iter().find(|it| package.has(it));
    let Some(path) = named.or_else(|| usual().map(String::from)) else {
        return Err(Unreadable::new(
            "is a zip archive with no Word or PowerPoint document in it",
            "unpack it",
        ));
    };
    let main = package.part(&path)?;
    match &*main.name {
        "document" => word::read(&mut package, &path, &main),
        "presentation" => slides::read(&mut package, &path, &main),
        "workbook" => Err(Unreadable::new("is an Excel workbook", "give it a name that ends in .xlsx")),
        _ => other_kind("another kind of Office file"),
    }
}
