//! Turns the characters of symbol fonts into the ones they are drawn as: in Symbol, `m` is a micro sign.

use super::{LeftOut, Tally};

const UNKNOWN: char = char::REPLACEMENT_CHARACTER;
/// The Symbol font from 0x20 to 0x7E, and from 0xA0 to 0xFE.
const SYMBOL_LOW: &str =
    " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλµνοπθρστυϖωξψζ{|}∼";
const SYMBOL_HIGH: &str = "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓\
    ◊⟨®©™∑⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪\u{fffd}⟩∫⌠⎮⌡⎞⎟⎠⎤⎥⎦⎫⎬⎭";

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Font {
    #[default]
    Ordinary,
    Symbol,
    Wingdings,
    Wingdings2,
    OtherPictures,
}

pub(crate) fn tick_box(is_ticked: bool) -> &'static str {
    if is_ticked { "☒" } else { "☐" }
}

impl Font {
    pub fn named(name: &str) -> Self {
        match name.trim().to_ascii_lowercase().as_str() {
            "symbol" | "symbolmt" | "symbol mt" => Self::Symbol,
            "wingdings" => Self::Wingdings,
            "wingdings 2" => Self::Wingdings2,
            "wingdings 3" | "webdings" | "zapfdingbats" | "zapf dingbats" | "mt extra" => Self::OtherPictures,
            _ => Self::Ordinary,
        }
    }

    /// By the name that a PDF gives it, such as `ABCDEF+Wingdings2-Regular`.
    pub fn embedded(name: &str) -> Self {
        match name.split_once("Wingdings") {
            Some((_, rest)) if rest.contains('2') => Self::Wingdings2,
            Some((_, rest)) if !rest.contains('3') => Self::Wingdings,
            _ if name.contains("Symbol") => Self::Symbol,
            _ => Self::OtherPictures,
        }
    }

    pub fn decode(self, text: &str, tally: &mut Tally) -> String {
        let decode = |stored| {
            let drawn = self.drawn(stored);
            if drawn == UNKNOWN && stored != UNKNOWN {
                tally.add(LeftOut::Symbol);
            }
            drawn
        };
        // A soft hyphen is not seen, and would split a word for whoever searches the text.
        text.chars().map(decode).filter(|drawn| *drawn != '\u{ad}').collect()
    }

    /// A list item's mark. Its sign is kept only if it is a tick, a cross or a box.
    pub fn bullet(self, sign: &str) -> String {
        let sign = sign.chars().map(|it| self.drawn(it)).find(|it| "☐☑☒□✓✔✗✘".contains(*it));
        sign.map_or("-".into(), |sign| format!("- {sign}"))
    }

    pub fn drawn(self, stored: char) -> char {
        let code = match stored as usize {
            // Office stores the characters of these fonts in this private range, or as they are.
            code @ 0xF020..=0xF0FF => code - 0xF000,
            code @ 0x21..=0xFF if self != Self::Ordinary && code != 0xA0 => code,
            _ => return stored,
        };
        match (self, code) {
            (_, 0x20) => ' ',
            (Self::Symbol, ..0x7F) => SYMBOL_LOW.chars().nth(code - 0x20).unwrap_or(UNKNOWN),
            (Self::Symbol, 0xA0..) => SYMBOL_HIGH.chars().nth(code - 0xA0).unwrap_or(UNKNOWN),
            (Self::Wingdings, 0x6F..=0x72 | 0xA8) | (Self::Wingdings2, 0x2A | 0xA3) => '☐',
            (Self::Wingdings, 0x78 | 0xFD | 0xFE) | (Self::Wingdings2, 0x51..=0x54) => '☒',
            (Self::Wingdings, 0xFB) | (Self::Wingdings2, 0x4F) => '✗',
            (Self::Wingdings, 0xFC) | (Self::Wingdings2, 0x50) => '✓',
            (Self::Wingdings, 0x28) => '☎',
            (Self::Wingdings, 0x2A) => '✉',
            (Self::Wingdings, 0x4A) => '☺',
            (Self::Wingdings, 0x4C) => '☹',
            (Self::Wingdings, 0x6C | 0x9F) => '●',
            (Self::Wingdings, 0x6D | 0xA1) => '○',
            (Self::Wingdings, 0x6E | 0xA7) => '■',
            (Self::Wingdings, 0xA4) => '◉',
            (Self::Wingdings, 0xDF | 0xE7) => '←',
            (Self::Wingdings, 0xD8 | 0xE0 | 0xE8) => '→',
            (Self::Wingdings, 0xE1 | 0xE9) => '↑',
            (Self::Wingdings, 0xE2 | 0xEA) => '↓',
            _ => UNKNOWN,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_are_decoded_and_unknown_ones_are_counted() {
        let mut tally = Tally::default();
        assert_eq!([SYMBOL_LOW, SYMBOL_HIGH].map(|half| half.chars().count()), [95, 95]);
        assert_eq!(Font::Symbol.decode("5 mW \u{f0b1}\u{a3}\u{b3}\u{d6}≥", &mut tally), "5 µΩ ±≤≥√≥");
        assert_eq!(Font::Wingdings.decode("\u{f0fe}o\u{f021}", &mut tally), "☒☐\u{fffd}");
        assert_eq!(tally.notes(), ["1 unknown symbol is written as \u{fffd}"]);
    }
}
