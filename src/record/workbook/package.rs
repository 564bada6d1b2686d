//! Finds the sheets in an `.xlsx` or `.xlsb` archive, and checks what the parser would hold in memory.

use std::collections::HashMap;
use std::io::{self, Read};

use quick_xml::events::Event;

use super::book::check_held;
use super::xlsb::{self, Records};
use super::xml::{Xml, attribute, too_long};
use crate::record::MAX_RECORD_BYTES;
use crate::record::archive::Archive;

/// What the parser needs for a shared string besides its text, with the spare room of a list that doubles.
const STRING_OVERHEAD: u64 = 72;
/// For any element of the other parts, which may be a whole style.
const ELEMENT_OVERHEAD: u64 = 1024;

pub(super) struct Package {
    archive: Archive,
    /// The position of each part, by its path in lower case.
    parts: HashMap<String, usize>,
    /// The path of each sheet, by its name.
    sheets: HashMap<String, String>,
    pub(super) is_binary: bool,
}

impl Package {
    pub(super) fn open(archive: Archive) -> io::Result<Self> {
        let paths = archive.file_names_raw().map(|name| key(&String::from_utf8_lossy(name)));
        let parts: HashMap<_, _> = paths.zip(0..).collect();
        let is_binary = parts.contains_key("xl/workbook.bin");
        let mut package = Self { archive, parts, sheets: HashMap::new(), is_binary };
        package.check_size()?;
        package.find_sheets()?;
        Ok(package)
    }

    pub(super) fn part(&mut self, path: &str) -> io::Result<impl Read + use<'_>> {
        let missing = || io::Error::other(format!("it has no {path}"));
        Ok(self.archive.by_index(*self.parts.get(&key(path)).ok_or_else(missing)?)?)
    }

    pub(super) fn sheet(&mut self, name: &str) -> io::Result<impl Read + use<'_>> {
        let path = self.sheets.get(name).cloned().unwrap_or_else(|| format!("sheet {name:?}"));
        self.part(&path)
    }

    fn check_size(&mut self) -> io::Result<()> {
        let mut held = 0;
        for (path, &index) in &self.parts {
            let (stem, extension) =
                path.rsplit('/').next().and_then(|name| name.split_once('.')).unwrap_or_default();
            let overhead = match stem {
                "sharedstrings" => STRING_OVERHEAD,
                "" | "styles" | "workbook" | "theme1" => ELEMENT_OVERHEAD,
                // A sheet's links are listed there.
                _ if extension == "xml.rels" => STRING_OVERHEAD,
                _ => continue,
            };
            let part = self.archive.by_index(index)?;
            held += part.size();
            check_held(held)?;
            if extension == "bin" {
                let mut records = Records::new(part);
                while records.next()?.is_some() {
                    held += overhead;
                }
            } else if stem == "sharedstrings" && extension == "xml" {
                held += overhead * count_strings(part)?;
            } else if extension.ends_with("xml") || extension.ends_with("rels") {
                Xml::new(part).each_tag(|_| held += overhead)?;
            }
        }
        check_held(held)
    }

    fn find_sheets(&mut self) -> io::Result<()> {
        let usual = if self.is_binary { "xl/workbook.bin" } else { "xl/workbook.xml" };
        let mut book = usual.to_owned();
        if let Ok(part) = self.part("_rels/.rels") {
            Xml::new(part).each_tag(|tag| {
                if attribute(tag, "Type").is_some_and(|kind| kind.ends_with("/officeDocument")) {
                    book = key(&attribute(tag, "Target").unwrap_or(usual.into()));
                }
            })?;
        }
        let (folder, name) = book.split_at(book.rfind('/').map_or(0, |slash| slash + 1));
        let mut paths = HashMap::new();
        Xml::new(self.part(&format!("{folder}_rels/{name}.rels"))?).each_tag(|tag| {
            if let (Some(id), Some(target)) = (attribute(tag, "Id"), attribute(tag, "Target")) {
                let is_whole = target.starts_with('/') || target.starts_with(folder);
                paths.insert(id.into_owned(), format!("{}{target}", if is_whole { "" } else { folder }));
            }
        })?;
        let mut ids = Vec::new();
        if self.is_binary {
            ids = xlsb::sheet_ids(self.part(&book)?)?;
        } else {
            Xml::new(self.part(&book)?).each_tag(|tag| {
                if let (Some(name), Some(id)) = (attribute(tag, "name"), attribute(tag, "id")) {
                    ids.push((name.into_owned(), id.into_owned()));
                }
            })?;
        }
        self.sheets = ids.into_iter().filter_map(|(name, id)| Some((name, paths.remove(&id)?))).collect();
        Ok(())
    }
}

/// Refuses a string that no record could hold, since the parser joins its runs in a buffer that doubles.
fn count_strings(part: impl Read) -> io::Result<u64> {
    let (mut xml, mut count, mut start) = (Xml::new(part), 0, 0);
    while let Some(event) = xml.next()? {
        if matches!(event, Event::End(tag) if tag.local_name().as_ref() == "si") {
            (count, start) = (count + 1, xml.position);
        } else if xml.position - start > MAX_RECORD_BYTES as u64 {
            return Err(too_long());
        }
    }
    Ok(count)
}

fn key(path: &str) -> String {
    path.replace('\\', "/").trim_start_matches('/').to_ascii_lowercase()
}
