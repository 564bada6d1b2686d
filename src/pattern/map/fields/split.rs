//! Finds the separators in `--fields` that are not inside brackets or quotes.

use super::fault;
use crate::error::Result;

/// The trimmed pieces between those separators.
pub(super) fn split<'a>(text: &'a str, separators: &[char]) -> Result<Vec<&'a str>> {
    let (mut pieces, mut start) = (Vec::new(), 0);
    for (at, letter) in outermost(text)?.into_iter().filter(|(_, letter)| separators.contains(letter)) {
        pieces.push(text[start..at].trim());
        start = at + letter.len_utf8();
    }
    pieces.push(text[start..].trim());
    Ok(pieces)
}

/// A field, and the words in round brackets at its end.
pub(super) fn split_description(field: &str) -> Result<(&str, Option<&str>)> {
    let open =
        outermost(field)?.into_iter().find(|(_, letter)| *letter == '(').filter(|_| field.ends_with(')'));
    Ok(open.map_or((field, None), |(at, _)| (&field[..at], Some(field[at + 1..field.len() - 1].trim()))))
}

/// The letters outside all brackets and quotes, and the brackets that open there.
fn outermost(text: &str) -> Result<Vec<(usize, char)>> {
    let (mut found, mut open, mut quote, mut previous) = (Vec::new(), Vec::new(), None, '|');
    let unmatched = || fault("its brackets do not match");
    for (at, letter) in text.char_indices() {
        if quote.is_some() {
            quote = quote.filter(|mark| *mark != letter);
            continue;
        }
        found.extend(open.is_empty().then_some((at, letter)));
        match letter {
            // Within a word or a description, it is an apostrophe or the sign for inches.
            '"' | '\''
                if ":|[".contains(previous) && !open.contains(&'(') && text[at + 1..].contains(letter) =>
            {
                quote = Some(letter)
            }
            '(' | '[' | '{' => open.push(letter),
            ')' | ']' | '}' => _ = open.pop().ok_or_else(unmatched)?,
            _ => {}
        }
        previous = if letter.is_whitespace() { previous } else { letter };
    }
    if open.is_empty() { Ok(found) } else { Err(unmatched()) }
}
