//! Reads a Word file: its page headers, body, page footers, notes and comments, in that order.

mod body;
mod fields;
mod numbering;
mod styles;

use std::collections::{HashMap, HashSet};

use self::body::Writer;
use self::numbering::Numbering;
use self::styles::Styles;
use super::package::Package;
use crate::record::document::content::{Content, Unreadable};
use crate::record::document::markup::{Element, Text};

pub(super) fn read(package: &mut Package, path: &str, document: &Element) -> Result<Content, Unreadable> {
    let links = package.links(path)?;
    let (styles, numbering) = (package.linked(&links, "styles")?, package.linked(&links, "numbering")?);
    let has_even_pages = package.linked(&links, "settings")?.has_on("evenAndOddHeaders");
    let mut writer = Writer::new(Styles::new(&styles), Numbering::new(&numbering));
    let body = writer.capture(document);

    let sections: Vec<_> = document.descendants().filter(|it| it.is("sectPr")).collect();
    let has_first_pages = sections.iter().any(|section| section.has_on("titlePg"));
    // A file keeps the header of a first or an even page even when that is switched off.
    let is_used = |reference: &&Element| match reference.get("type") {
        Some("first") => has_first_pages,
        Some("even") => has_even_pages,
        _ => true,
    };
    let mut text = Text::default();
    for (name, label, after) in
        [("headerReference", "[Page header]", &*body), ("footerReference", "[Page footer]", "")]
    {
        let (mut paths, mut seen) = (HashSet::new(), HashSet::new());
        for reference in sections.iter().flat_map(|section| section.all(name)).filter(is_used) {
            let path = links.from(reference)?;
            if paths.insert(path) {
                let margin = writer.capture(&package.part(path)?);
                if seen.insert(margin.clone()) {
                    text.labelled(label, &margin);
                }
            }
        }
        text.block(after);
    }

    for kind in ["footnote", "endnote", "comment"] {
        let part = package.linked(&links, &format!("{kind}s"))?;
        let by_id: HashMap<_, _> = part.all(kind).filter_map(|note| Some((note.get("id")?, note))).collect();
        for (id, mark) in writer.references.remove(kind).unwrap_or_default() {
            if let Some(note) = by_id.get(id.as_str()) {
                let author = note.get("author").filter(|it| !it.is_empty()).map(|it| format!(" ({it})"));
                text.labelled(&format!("{mark}:{}", author.unwrap_or_default()), &writer.capture(note));
            }
        }
    }
    // Marks alone would pass for the text of a file that holds only a scan.
    Ok(Content {
        text: if writer.has_words { text.finish() } else { String::new() },
        notes: writer.tally.notes(),
    })
}
