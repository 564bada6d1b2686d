//! What the inputs say about their columns besides the values, kept for the export.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde::{Deserialize, Serialize};

use super::ColumnType;

/// All by column. Formats and links go by a record's position in the inputs, so they suit no other rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Details {
    /// A column that is not here takes the type of its values.
    pub(crate) types: BTreeMap<String, ColumnType>,
    pub(super) formats: BTreeMap<String, Runs>,
    pub(super) links: BTreeMap<String, Links>,
}

/// A number format of a workbook.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum CellFormat {
    /// By its id, since it looks different from country to country.
    BuiltIn(u8),
    Code(std::sync::Arc<str>),
}

/// The number formats down one column, which seldom change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Runs {
    formats: Vec<CellFormat>,
    /// The position at which each run starts, and its place in `formats`.
    starts: Vec<(u64, Option<usize>)>,
}

impl Runs {
    /// Excel has room for about 250.
    const MAX_FORMATS: usize = 250;

    /// It holds from `position` on. Positions never go down.
    pub(super) fn set(&mut self, position: u64, format: Option<&CellFormat>) {
        if self.at(position) == format {
            return;
        }
        let place = format.and_then(|format| {
            self.formats.iter().position(|known| known == format).or_else(|| {
                (self.formats.len() < Self::MAX_FORMATS).then(|| self.formats.push(format.clone()))?;
                Some(self.formats.len() - 1)
            })
        });
        self.starts.push((position, place));
    }

    pub(super) fn at(&self, position: u64) -> Option<&CellFormat> {
        let run = self.starts.partition_point(|(start, _)| *start <= position).checked_sub(1)?;
        self.formats.get(self.starts[run].1?)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.formats.is_empty()
    }
}

/// The links down one column. They mostly begin alike, so each is stored as its difference from the one before.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Links {
    /// A line for each: the step from the last position, the bytes shared with the last link, and the rest.
    lines: String,
    last: (u64, String),
}

impl Links {
    /// Positions never go down, and a link has no line break.
    pub(super) fn push(&mut self, position: u64, link: &str) {
        let alike = link.chars().zip(self.last.1.chars()).take_while(|(one, other)| one == other);
        let shared: usize = alike.map(|(letter, _)| letter.len_utf8()).sum();
        _ = writeln!(self.lines, "{} {shared} {}", position - self.last.0, &link[shared..]);
        self.last = (position, link.into());
    }

    pub(super) fn by_position(&self) -> BTreeMap<u64, String> {
        let next = |(position, link): &mut (u64, String), line: &str| {
            let (step, rest) = line.split_once(' ')?;
            let (shared, rest) = rest.split_once(' ')?;
            *position += step.parse::<u64>().ok()?;
            *link = format!("{}{rest}", link.get(..shared.parse().ok()?)?);
            Some((*position, link.clone()))
        };
        self.lines.lines().scan(Default::default(), next).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_links_are_stored_in_little_room() {
        let link = |row| format!("https://tickets.example.com/équipe/view/{row}");
        let mut links = Links::default();
        (0..100_000).for_each(|row| links.push(row * 2, &link(row)));
        let stored = serde_json::to_string(&links).unwrap();
        assert!(stored.len() < 1_000_000, "{}", stored.len());
        let back = serde_json::from_str::<Links>(&stored).unwrap().by_position();
        assert!(back.into_iter().eq((0..100_000).map(|row| (row * 2, link(row)))));
    }
}
