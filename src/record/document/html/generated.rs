//! Text that a style sheet adds with `::before` and `::after`.
//!
//! The parser of selectors knows neither, so each becomes a property of the element itself. Its value is the text's
//! code points, which no parser can stumble over.

pub(super) const SIDES: [&str; 2] = ["before", "after"];
/// Longer text is cut, since it is copied for each selector and each element.
const MAX_CHARS: usize = 500;

pub(super) fn rules<'a>(selectors: impl Iterator<Item = &'a str>, block: &str) -> String {
    let Some(content) = content(block) else { return String::new() };
    let value: String =
        content.chars().take(MAX_CHARS).map(|sign| format!("-{:x}", u32::from(sign))).collect();
    let rule = |selector: &str| {
        let (element, side) = selector.rsplit_once(':').filter(|(_, side)| SIDES.contains(side))?;
        let element = element.trim_end_matches(':');
        let any = if element.is_empty() || element.ends_with([' ', '>']) { "*" } else { "" };
        Some(format!("{element}{any}{{{side}:u{value}}}\n"))
    };
    selectors.filter_map(rule).collect()
}

pub(super) fn text(value: &str) -> String {
    value.split('-').filter_map(from_hex).collect()
}

fn from_hex(digits: &str) -> Option<char> {
    char::from_u32(u32::from_str_radix(digits, 16).ok()?)
}

/// What the block's `content` says. It is empty if it is hidden, or has more than strings, such as a counter.
fn content(block: &str) -> Option<String> {
    let value = |name: &str| {
        let starts = block.rmatch_indices(name).filter(|(at, _)| !block[..*at].ends_with('-'));
        starts
            .filter_map(|(at, _)| block[at + name.len()..].trim_start().strip_prefix(':'))
            .map(str::trim_start)
            .next()
    };
    let hides = [("display", "none"), ("visibility", "hidden")];
    if hides.iter().any(|(name, how)| value(name).is_some_and(|it| it.starts_with(how))) {
        return Some(String::new());
    }
    let (mut signs, mut quote, mut text) = (value("content")?.chars().peekable(), None, String::new());
    while let Some(sign) = signs.next() {
        match (quote, sign) {
            (None, '"' | '\'') => quote = Some(sign),
            (None, ';' | '!' | '/') => break,
            (None, _) if sign.is_whitespace() => {}
            (None, _) => return Some(String::new()),
            (Some(open), _) if open == sign => quote = None,
            (_, '\\') => {
                let digits: String = (0..6).map_while(|_| signs.next_if(char::is_ascii_hexdigit)).collect();
                let next = signs.next_if(|next| digits.is_empty() || *next == ' ');
                text.extend(from_hex(&digits).or(next));
            }
            _ => text.push(sign),
        }
    }
    Some(text)
}
