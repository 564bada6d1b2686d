//! The characters that glyphs and strings stand for.

use hayro::hayro_interpret::font::Glyph;
use hayro::hayro_interpret::hayro_cmap::BfString;
use unicode_bidi::{BidiClass, Level, ParagraphBidiInfo, bidi_class};
use unicode_normalization::UnicodeNormalization;

use crate::record::document::markup::Font;

pub(super) const UNKNOWN: char = '\u{fffd}';

/// Where the encoding of a PDF's own strings departs from Latin-1, from code 0x80.
const STRING_HIGH: &str = "•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž\u{fffd}€";

pub(super) fn of(glyph: &Glyph) -> String {
    let font = || match glyph {
        Glyph::Outline(outline) => outline.font_data().and_then(|font| font.postscript_name),
        Glyph::Type3(_) => None,
    };
    match glyph.as_unicode() {
        Some(BfString::Char(c @ ' '..='~')) => c.into(),
        // Layout programs leave their own marks, which show nothing, as control characters.
        Some(BfString::Char('\u{1}'..' ')) if matches!(glyph, Glyph::Outline(it) if it.outline().is_empty()) => {
            " ".into()
        }
        // Word processors map symbol fonts to the private area, by their codes.
        Some(BfString::Char(c @ '\u{f020}'..='\u{f0ff}')) => {
            Font::embedded(&font().unwrap_or_default()).drawn(c).into()
        }
        Some(BfString::Char(c)) => plain(c.encode_utf8(&mut [0; 4])),
        Some(BfString::String(text)) => plain(&text),
        None => UNKNOWN.into(),
    }
}

/// The text of one glyph, with ligatures and other forms of presentation spelled out, from left to right.
pub(super) fn plain(text: &str) -> String {
    let mut plain = String::new();
    for c in text.chars() {
        match c {
            '\u{2f00}'..='\u{2fdf}' | '\u{fb00}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}' => {
                plain.extend([c].into_iter().nfkc())
            }
            '\u{ad}' => plain.push('-'),
            '\u{200b}' | '\u{feff}' => {}
            _ if c.is_whitespace() => plain.push(' '),
            '\0'..='\u{1f}' | '\u{7f}'..='\u{9f}' | '\u{e000}'..='\u{f8ff}' | '\u{fffe}' | '\u{ffff}' => {
                plain.push(UNKNOWN)
            }
            _ => plain.push(c),
        }
    }
    if is_right_to_left(&plain) { reordered(&plain) } else { plain }
}

/// A string of the file's own, such as the value of a field.
pub(super) fn decode(bytes: &[u8]) -> String {
    if let Some((encoding, mark)) = encoding_rs::Encoding::for_bom(bytes) {
        return encoding.decode_without_bom_handling(&bytes[mark..]).0.replace('\0', "");
    }
    let high = |byte: u8| STRING_HIGH.chars().nth(usize::from(byte.checked_sub(0x80)?));
    bytes.iter().filter(|byte| **byte != 0).map(|&byte| high(byte).unwrap_or(char::from(byte))).collect()
}

/// The combining form of an accent that is set as a glyph of its own, as TeX does.
pub(super) fn accent(text: &str) -> Option<char> {
    let mut chars = text.chars();
    let only = chars.next().filter(|c| !c.is_ascii_alphanumeric() && chars.next().is_none())?;
    let marks = "\u{300}\u{301}\u{302}\u{303}\u{304}\u{306}\u{307}\u{308}\u{30a}\u{30b}\u{30c}\u{327}\u{328}";
    "`´ˆ˜¯˘˙¨˚˝ˇ¸˛".chars().zip(marks.chars()).find_map(|(accent, mark)| (accent == only).then_some(mark))
}

/// Raised or lowered text, written so that it cannot be taken for part of what it stands beside.
pub(super) fn script(text: &str, raised: bool) -> String {
    let (forms, sign) = if raised {
        ("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁽⁾", '^')
    } else {
        ("₀₁₂₃₄₅₆₇₈₉₊₋₋₋₍₎", '_')
    };
    let form = |c| {
        "0123456789+-−–()".chars().zip(forms.chars()).find_map(|(plain, form)| (plain == c).then_some(form))
    };
    let is_ordinal = raised && matches!(text, "st" | "nd" | "rd" | "th" | "er" | "re" | "ème" | "TM");
    match text.chars().map(form).collect::<Option<String>>() {
        Some(small) => small,
        None if is_ordinal || !text.contains(char::is_alphanumeric) => text.to_owned(),
        None if text.chars().count() == 1 => format!("{sign}{text}"),
        None => format!("{sign}({text})"),
    }
}

fn runs_leftward(c: char) -> bool {
    c >= '\u{590}' && matches!(bidi_class(c), BidiClass::R | BidiClass::AL)
}

pub(super) fn is_right_to_left(text: &str) -> bool {
    let leftward = text.chars().filter(|c| runs_leftward(*c)).count();
    leftward > 0 && leftward * 2 >= text.chars().filter(|c| c.is_alphabetic()).count()
}

/// Turns the order in which a line is shown into the order in which it is read, or back.
pub(super) fn reordered(line: &str) -> String {
    if !line.contains(runs_leftward) {
        return line.to_owned();
    }
    let level = if is_right_to_left(line) { Level::rtl() } else { Level::ltr() };
    ParagraphBidiInfo::new(line, Some(level)).reorder_line(0..line.len()).into_owned()
}
