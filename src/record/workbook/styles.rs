//! The number format of each of a workbook's cell styles.

use std::collections::HashMap;

use super::format::{MAX_CODE_LETTERS, NumberFormat};
use crate::record::details::CellFormat;

/// The styles of an Excel workbook, which cells refer to by position.
#[derive(Default)]
pub(super) struct Styles {
    /// The id of each style's number format.
    format_ids: Vec<u32>,
    /// The formats that the workbook spells out, and the built-in ones that it uses.
    formats: HashMap<u32, NumberFormat>,
}

impl Styles {
    pub(super) fn of_xlsx(styles: &[calamine::Style]) -> Self {
        let mut all = Self::default();
        for format in styles.iter().map(|style| style.number_format.as_ref()) {
            let id = format.and_then(|format| format.format_id).unwrap_or(0);
            // The parser calls any built-in format that it does not know `General`.
            if let Some(format) = format.filter(|format| format.format_code != "General")
                && !all.formats.contains_key(&id)
            {
                all.define(id, &format.format_code);
            }
            all.add_style(id);
        }
        all
    }

    pub(super) fn define(&mut self, id: u32, code: &str) {
        let mut format = NumberFormat::parse(code);
        let is_kept = !["", "general", "@"].contains(&&*code.to_lowercase())
            && code.chars().count() <= MAX_CODE_LETTERS;
        format.kept = is_kept.then(|| CellFormat::Code(code.into()));
        self.formats.insert(id, format);
    }

    pub(super) fn add_style(&mut self, format_id: u32) {
        self.format_ids.push(format_id);
        if let Some(code) = built_in(format_id) {
            self.formats.entry(format_id).or_insert_with(|| NumberFormat::parse(code));
        }
        // The ids between these are currencies, which a workbook spells out.
        if let Ok(id @ (1..=4 | 9..=22 | 37..=40 | 45..=48)) = u8::try_from(format_id) {
            self.formats.entry(format_id).or_default().kept = Some(CellFormat::BuiltIn(id));
        }
    }

    pub(super) fn format(&self, style: usize) -> Option<&NumberFormat> {
        self.formats.get(self.format_ids.get(style)?)
    }
}

/// The built-in formats that change how a number is read, other than the dates that the parser knows.
fn built_in(id: u32) -> Option<&'static str> {
    match id {
        9 | 10 | 67 | 68 => Some("0%"),
        79 => Some("[ช]:นน:ทท"),
        71..=81 => Some("ว/ด/ปปปป"),
        _ => None,
    }
}
