//! What a cell looks like: a figure, a date, an address, or words.

use regex::regex;

/// No figure or date is longer.
const SHORT_BYTES: usize = 40;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// Blank, or a stand-in such as `n/a`.
    Missing,
    Figure,
    Date,
    /// An e-mail address or a URL.
    Address,
    Words,
}

impl Kind {
    pub(super) fn of(cell: &str) -> Self {
        let cell = cell.trim();
        let date = regex!(
            r"(?x)^(?: [0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{2,4} | [0-9]{4}[-/][0-9]{1,2}(?:[-/][0-9])?
                | [0-9]{1,2}\.?[-\ ][A-Za-z]{3,9}\.?[-\ ][0-9]{2,4} | [A-Za-z]{3,9}\.?\ [0-9]{1,2},?\ [0-9]{4}
                | [0-9]{4}年.*日 | [0-9]{1,2}:[0-9]{2}(?::[0-9]{2})? ) (?:[T\ ][0-9:.+\-\ AMPZ]+)?$"
        );
        let stand_ins =
            ["", "-", "–", "—", "?", ".", "..", "na", "n/a", "#n/a", "nan", "null", "none", "tbd", "unknown"];
        if stand_ins.iter().any(|word| cell.eq_ignore_ascii_case(word)) {
            Self::Missing
        } else if cell.len() <= SHORT_BYTES && date.is_match(cell) {
            Self::Date
        } else if figure(cell).is_some() {
            Self::Figure
        } else if regex!(r"^(?:[^ @]+@[^ @]+\.[^ @]+|(?:https?://|www\.)[^ ]+)$").is_match(cell) {
            Self::Address
        } else {
            Self::Words
        }
    }

    /// The kind that four in five of these cells have, leaving out the missing ones.
    pub(super) fn of_most<'a>(cells: impl Iterator<Item = &'a str>) -> Option<Self> {
        let kinds = Vec::from_iter(cells.map(Self::of).filter(|kind| *kind != Self::Missing));
        let is_usual =
            |kind: &Self| 5 * kinds.iter().filter(|other| *other == kind).count() >= 4 * kinds.len();
        kinds.iter().copied().find(is_usual)
    }

    pub(super) fn is_value(self) -> bool {
        matches!(self, Self::Figure | Self::Date | Self::Address)
    }
}

/// The value of `-1,200.50`, `(3)`, `4,5 €` or `12%`. It only steers guesses, so `1,234` may be taken either way.
pub(super) fn figure(cell: &str) -> Option<f64> {
    if cell.len() > SHORT_BYTES || !cell.contains(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let cell = cell.trim();
    if let Ok(plain) = cell.parse() {
        return Some(plain);
    }
    let digits = cell.trim_matches(|c: char| c.is_whitespace() || is_currency(c) || "+-−()%".contains(c));
    if !digits.chars().all(|c| c.is_ascii_digit() || c.is_whitespace() || ".,'’".contains(c)) {
        return None;
    }
    let (whole, decimals) =
        digits.rsplit_once(['.', ',']).filter(|(_, end)| end.len() != 3).unwrap_or((digits, ""));
    let whole = String::from_iter(whole.chars().filter(char::is_ascii_digit));
    let size: f64 = format!("{whole}.{decimals}").parse().ok()?;
    Some(if cell.contains(['-', '−', '(']) { -size } else { size })
}

pub(in crate::record) fn is_currency(sign: char) -> bool {
    matches!(sign, '$' | '¢' | '£' | '¥' | '฿' | '￥' | '\u{20a0}'..='\u{20c0}')
}

pub(super) fn word_count(cell: &str) -> usize {
    cell.split_whitespace().count()
}
