//! The line that starts each page in the text of a PDF.

use std::ops::Range;

pub(crate) fn page_mark(number: u32) -> String {
    format!("[Page {number}]")
}

/// Each mark's page and place. Only a text that starts with a mark has any.
pub(crate) fn page_marks(text: &str) -> impl Iterator<Item = (u32, Range<usize>)> {
    let lines = text.split('\n').scan(0, |start, line| {
        let range = *start..*start + line.len();
        *start = range.end + 1;
        Some((line, range))
    });
    let mark = |(line, range): (&str, Range<usize>)| {
        Some((line.strip_prefix("[Page ")?.strip_suffix(']')?.parse().ok()?, range))
    };
    let mut marks = lines.map(mark).peekable();
    marks.peek().is_some_and(Option::is_some).then_some(marks).into_iter().flatten().flatten()
}

/// The page that this byte of the text is on.
pub(crate) fn page_at(text: &str, offset: usize) -> Option<u32> {
    page_marks(text).take_while(|(_, mark)| mark.start <= offset).last().map(|(page, _)| page)
}
