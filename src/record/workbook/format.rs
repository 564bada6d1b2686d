//! What a number format makes of a number: a date, a code such as `00501-1234`, or a quantity.
//!
//! A quantity is never formatted, since its format may round or scale it. So only codes are drawn here.

use crate::record::details::CellFormat;
use crate::record::table::is_currency;

/// The longest that Excel accepts.
pub(super) const MAX_CODE_LETTERS: usize = 255;

#[derive(Debug, PartialEq)]
pub(super) enum Shown {
    Date,
    Duration,
    Code(String),
    /// With the `%`, currency or unit beside it, if any.
    Quantity(String),
}

#[derive(Debug, Default)]
pub(super) struct NumberFormat {
    sections: Vec<Section>,
    /// What an export writes for it.
    pub(super) kept: Option<CellFormat>,
}

/// The part between two semicolons.
#[derive(Debug, Default)]
struct Section {
    /// A comparison such as `<=`, and its bound.
    condition: Option<(String, f64)>,
    /// The text before the first digit.
    prefix: String,
    /// Each `0`, `#` or `?`, and the text after it.
    digits: Vec<(char, String)>,
    /// It has decimals, thousands, a fraction, an exponent or a percent sign.
    is_arithmetic: bool,
    /// It has Latin letters outside quotes, as the parts of a date are.
    has_bare_letters: bool,
    is_date: bool,
    is_duration: bool,
}

impl NumberFormat {
    pub(super) fn parse(code: &str) -> Self {
        let (mut sections, mut section) = (Vec::new(), Section::default());
        let code = String::from_iter(code.chars().take(MAX_CODE_LETTERS));
        let code = code.replace("General", "#,#").replace("GENERAL", "#,#");
        let mut letters = code.chars();
        while let Some(letter) = letters.next() {
            match letter {
                ';' => sections.push(std::mem::take(&mut section)),
                '"' => section.text().extend(letters.by_ref().take_while(|&next| next != '"')),
                '\\' => section.text().extend(letters.next()),
                // These only pad the cell.
                '_' | '*' => _ = letters.next(),
                '[' => {
                    section.add_bracket(&String::from_iter(letters.by_ref().take_while(|&next| next != ']')))
                }
                '0' | '#' | '?' => section.digits.push((letter, String::new())),
                '.' | ',' | '/' | '@' => section.is_arithmetic = true,
                'E' | 'e' if letters.as_str().starts_with(['+', '-']) => {
                    section.is_arithmetic = true;
                    letters.next();
                }
                // The parser knows the Latin letters for the parts of a date, but not the Thai ones.
                'ว' | 'ด' | 'ป' | 'ช' | 'น' | 'ท' => section.is_date = true,
                _ => {
                    section.is_arithmetic |= letter == '%';
                    section.has_bare_letters |= letter.is_ascii_alphabetic();
                    section.text().push(letter);
                }
            }
        }
        sections.push(section);
        Self { sections, kept: None }
    }

    pub(super) fn show(&self, number: f64) -> Shown {
        let Some(section) = self.section_for(number) else { return Shown::Quantity(String::new()) };
        let is_whole = number.fract() == 0.0 && (0.0..1e18).contains(&number);
        if section.is_duration {
            Shown::Duration
        } else if section.is_date && section.digits.is_empty() {
            Shown::Date
        } else if section.is_label() {
            Shown::Code(section.prefix.trim().to_owned())
        } else if is_whole && section.is_code() {
            Shown::Code(section.draw(number as u64))
        } else {
            Shown::Quantity(section.unit())
        }
    }

    fn section_for(&self, number: f64) -> Option<&Section> {
        if self.sections.iter().all(|section| section.condition.is_none()) {
            // The others are for negative numbers and zero. They matter where words stand for the numbers.
            if self.sections.first().is_some_and(Section::is_label) {
                let index = if number == 0.0 { 2 } else { usize::from(number < 0.0) };
                return self.sections.get(index).or(self.sections.first());
            }
            return self.sections.first();
        }
        self.sections.iter().find(|section| {
            section.condition.as_ref().is_none_or(|(signs, bound)| {
                [('<', number < *bound), ('=', number == *bound), ('>', number > *bound)]
                    .into_iter()
                    .any(|(sign, holds)| holds && signs.contains(sign))
            })
        })
    }
}

impl Section {
    fn text(&mut self) -> &mut String {
        self.digits.last_mut().map_or(&mut self.prefix, |(_, text)| text)
    }

    /// A condition, a currency as in `[$€-407]`, elapsed Thai hours, or a colour.
    fn add_bracket(&mut self, content: &str) {
        let bound = content.trim_start_matches(['<', '=', '>']);
        if let Some(currency) = content.strip_prefix('$') {
            let symbol = currency.split('-').next().unwrap_or_default();
            self.is_arithmetic |= !symbol.is_empty();
            self.text().push_str(symbol);
        } else if bound.len() < content.len() {
            let signs = &content[..content.len() - bound.len()];
            self.condition = bound.trim().parse().ok().map(|bound| (signs.to_owned(), bound));
        } else {
            self.is_duration |= content.starts_with('ช');
        }
    }

    /// Whether it shows a word or a sign in place of the number. A dash only stands for zero.
    fn is_label(&self) -> bool {
        self.digits.is_empty()
            && !(self.is_arithmetic || self.is_date || self.has_bare_letters)
            && self.prefix.contains(|c: char| !c.is_whitespace() && !is_currency(c) && !"-–—".contains(c))
    }

    fn is_code(&self) -> bool {
        let Some(((last, suffix), inner)) = self.digits.split_last() else { return false };
        if self.is_arithmetic || self.prefix.contains(is_currency) || suffix.contains(is_currency) {
            return false;
        }
        let zeros = self.digits.iter().filter(|(digit, _)| *digit == '0').count();
        let joints = String::from_iter(inner.iter().map(|(_, text)| text.as_str()));
        // Thousands are marked by hand in `# ##0` and in India's `##\,##\,##0`.
        let marks_thousands =
            zeros == 1 && *last == '0' && joints.chars().all(|c| c.is_whitespace() || ",.'’".contains(c));
        // `-A` is a tag, but `-day` and `/kg` are units.
        let is_tag = |tag: &str| tag.starts_with(char::is_alphanumeric) && !tag.contains(char::is_lowercase);
        let has_tag = self.prefix.trim_end().ends_with(['#', '№'])
            || (self.prefix.ends_with(['-', '/', '_']) && self.prefix.chars().count() > 1)
            || suffix.strip_prefix(['-', '_', '#']).is_some_and(is_tag);
        zeros > 1 || has_tag || (!joints.is_empty() && !marks_thousands)
    }

    /// Fills the places from the right. Digits that are left over go in front of the first.
    fn draw(&self, number: u64) -> String {
        let mut rest = if number == 0 { String::new() } else { number.to_string() };
        let mut pieces = Vec::new();
        for (place, after) in self.digits.iter().rev() {
            let digit = rest.pop().or((*place == '0').then_some('0'));
            pieces.push(String::from_iter(digit) + after);
        }
        pieces.extend([rest, self.prefix.clone()]);
        String::from_iter(pieces.into_iter().rev()).trim().to_owned()
    }

    fn unit(&self) -> String {
        let suffix = self.digits.last().map_or("", |(_, text)| text);
        let letters = self.prefix.chars().chain(suffix.chars());
        letters.filter(|c| !c.is_whitespace() && !"()+-".contains(*c)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_are_drawn() {
        let phone = r"[<=9999999]###\-####;\(###\)\ ###\-####";
        for (code, number, shown) in [
            (r"00000\-0000", 5_011_234.0, "00501-1234"),
            ("00-00-00", 12_345.0, "01-23-45"),
            ("000", 12_345.0, "12345"),
            ("000", 0.0, "000"),
            (phone, 5_550_123.0, "555-0123"),
            (phone, 2_025_550_123.0, "(202) 555-0123"),
            (r###"0#" "##" "##" "##" "##"###, 199_001_234.0, "01 99 00 12 34"),
            (r"000\.000\.000\-00", 1_234_567_890.0, "012.345.678-90"),
            (r#"[Blue]"INV-"0"#, 42.0, "INV-42"),
            (r##""#"0"##, 42.0, "#42"),
            (r#"0"-A""#, 1234.0, "1234-A"),
            (r#""Yes";;"No""#, 1.0, "Yes"),
            (r#""Yes";;"No""#, 0.0, "No"),
            (r#"[=1]"On";[=2]"Off";General"#, 2.0, "Off"),
            (r"[$-411]000\-0000;@", 600_001.0, "060-0001"),
        ] {
            assert_eq!(NumberFormat::parse(code).show(number), Shown::Code(shown.into()), "{code}");
        }
    }

    #[test]
    fn a_quantity_is_never_drawn() {
        for (code, number, unit) in [
            ("General", 12.0, ""),
            ("0", 12.0, ""),
            (r#""Yes";;"No""#, -1.0, ""),
            (r#"0;-0;"nil""#, 0.0, ""),
            (r#"0"-day""#, 30.0, "day"),
            ("00000", 12.5, ""),
            ("00000", -12.0, ""),
            ("00.00", 12.0, ""),
            ("00%", 1.0, "%"),
            ("0.00E+00", 12.0, ""),
            ("# ??/??", 12.0, ""),
            ("#,##0,", 12_345.0, ""),
            (r"#\ ###\ ##0", 1_234_567.0, ""),
            (r#"0" kg""#, 12.0, "kg"),
            (r#"General" kg""#, 12.0, "kg"),
            (r"000\ [$EUR-407]", 12.0, "EUR"),
            (r#"_("$"* #,##0_);_("$"* \(#,##0\);_("$"* "-"_);_(@_)"#, 0.0, "$"),
        ] {
            assert_eq!(NumberFormat::parse(code).show(number), Shown::Quantity(unit.into()), "{code}");
        }
    }
}
