//! Reads the outline of an `.xlsx` sheet.

use std::io::{self, Read};

use quick_xml::events::Event;

use super::outline::Outline;
use super::xml::{Xml, attribute, is_set, parsed, too_long};
use crate::record::MAX_RECORD_BYTES;

pub(super) fn outline(sheet: impl Read) -> io::Result<Outline> {
    let (mut xml, mut outline) = (Xml::new(sheet), Outline::default());
    let (mut row, mut cell_start) = (0_u32, None);
    let (mut lacks_result, mut is_text, mut in_value) = (false, false, false);
    loop {
        let position = xml.position;
        if cell_start.is_some_and(|start| position - start > MAX_RECORD_BYTES as u64) {
            return Err(too_long());
        }
        match xml.next()? {
            Some(Event::Start(tag)) => match tag.local_name().as_ref() {
                "row" => {
                    row = parsed(&tag, "r").unwrap_or(row.saturating_add(1)).max(1);
                    if is_set(&tag, "hidden") || parsed(&tag, "ht") == Some(0.0) {
                        outline.hide_rows(row - 1, row - 1);
                    }
                }
                "col" if is_set(&tag, "hidden") || parsed(&tag, "width") == Some(0.0) => {
                    let [first, last] =
                        ["min", "max"].map(|end| parsed(&tag, end).unwrap_or(1_u32).saturating_sub(1));
                    outline.hide_columns(first, last);
                }
                "c" => {
                    (cell_start, is_text) =
                        (Some(position), attribute(&tag, "t").is_some_and(|kind| kind == "str"))
                }
                "f" => lacks_result = cell_start.is_some(),
                // A formula's result may be the empty text.
                "v" => (in_value, lacks_result) = (true, lacks_result && !is_text),
                "is" => lacks_result = false,
                "hyperlink" => outline.listed_links += 1,
                "mergeCell" => {
                    let range = attribute(&tag, "ref").unwrap_or_default();
                    if let Some((Some(first), Some(last))) =
                        range.split_once(':').map(|(a, b)| (place(a), place(b)))
                    {
                        outline.merge(first, last)?;
                    }
                }
                _ => {}
            },
            Some(Event::End(tag)) => {
                in_value = false;
                if tag.local_name().as_ref() == "c" {
                    outline.uncalculated += u64::from(std::mem::take(&mut lacks_result));
                    cell_start = None;
                }
            }
            Some(_) => lacks_result &= !in_value,
            None => return Ok(outline),
        }
    }
}

/// The row and column of a reference such as `B7`.
fn place(reference: &str) -> Option<(u32, u32)> {
    let (letters, row) = reference.split_at(reference.find(|c: char| c.is_ascii_digit())?);
    let add = |column: u32, letter: char| column.checked_mul(26)?.checked_add(letter.to_digit(36)? - 9);
    Some((row.parse::<u32>().ok()?.checked_sub(1)?, letters.chars().try_fold(0, add)?.checked_sub(1)?))
}
