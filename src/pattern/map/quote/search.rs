//! Finds a quote in a text, whatever has become of its white space, hyphens, quote marks and capitals.

use std::ops::Range;

use unicode_normalization::char::{decompose_canonical, decompose_compatible, is_combining_mark};

use crate::record::page_marks;

const QUOTE_MARKS: &str = "'\"`´‘’‚‛“”„‟«»‹›′″「」『』";
const DASHES: &str = "-‐‑‒–—―−";
/// Besides white space: a soft hyphen, joiners, and the marks that Markdown adds.
const IGNORED: &str = "\u{ad}\u{200b}\u{200c}\u{200d}\u{2060}\u{feff}|\\[]";

/// The most white space that is looked past for a figure.
const LONGEST_GAP: usize = 100;

/// A text without all that a quote may differ in.
pub(super) struct Searchable<'a> {
    pub text: &'a str,
    plain: String,
    /// For each byte of `plain`, where its letter starts in `text`.
    origins: Vec<u32>,
}

impl<'a> Searchable<'a> {
    pub fn new(text: &'a str) -> Self {
        let (mut plain, mut origins) = (String::new(), Vec::new());
        // Pages, footnotes and links are marked in the middle of sentences.
        let mut marks = Vec::from_iter(page_marks(text).map(|(_, mark)| mark));
        marks.extend(regex::regex!(r"\[\^\w+\]|\]\([^\s)]+\)").find_iter(text).map(|mark| mark.range()));
        marks.sort_by_key(|mark| mark.start);
        let mut marks = marks.into_iter().peekable();
        for (at, letter) in text.char_indices() {
            while marks.next_if(|mark| mark.end <= at).is_some() {}
            let is_in_word = || plain.ends_with(|last: char| last.is_alphabetic() || is_combining_mark(last));
            let is_in_figure = || {
                let mut rest = text[at + letter.len_utf8()..].chars().take(LONGEST_GAP);
                rest.find(|next| !next.is_whitespace() && *next != '|').is_some_and(char::is_numeric)
            };
            match letter {
                _ if marks.peek().is_some_and(|mark| mark.contains(&at)) => {}
                // Two figures do not make one.
                _ if (letter.is_whitespace() || letter == '|')
                    && plain.ends_with(char::is_numeric)
                    && is_in_figure() =>
                {
                    plain.push(' ')
                }
                _ if letter.is_whitespace() || IGNORED.contains(letter) => {}
                // A dash before a figure may be its sign.
                _ if DASHES.contains(letter) && is_in_word() && !is_in_figure() => {}
                _ if DASHES.contains(letter) => plain.push('-'),
                _ if QUOTE_MARKS.contains(letter) => plain.push('"'),
                // Other compatible forms differ in meaning, as 10⁶ does from 106.
                'ﬀ'..='ﬆ' | '…' | 'µ' | '！'..='～' => {
                    decompose_compatible(letter, |part| plain.extend(part.to_lowercase()))
                }
                _ => decompose_canonical(letter, |part| plain.extend(part.to_lowercase())),
            }
            origins.resize(plain.len(), at as u32);
        }
        Self { text, plain, origins }
    }

    /// The first place at or after the byte `from`, or else the first of all.
    pub fn find(&self, quote: &str, from: usize) -> Option<Range<usize>> {
        let wanted = Searchable::new(quote).plain;
        let bare = wanted.trim_matches('"').trim_start_matches("...").trim_end_matches('.');
        let start = self.origins.partition_point(|origin| (*origin as usize) < from);
        let attempts = [(&*wanted, start), (bare, start), (&wanted, 0), (bare, 0)];
        attempts
            .into_iter()
            .filter(|(words, _)| words.contains(char::is_alphanumeric))
            .find_map(|(words, start)| {
                let places = self.plain[start..].match_indices(words).map(|(at, _)| start + at);
                places.map(|at| self.range(at, words.len())).find(|range| self.is_whole(range))
            })
            .map(|range| self.with_strike_marks(range))
    }

    fn range(&self, at: usize, bytes: usize) -> Range<usize> {
        let last = self.origins[at + bytes - 1] as usize;
        self.origins[at] as usize..self.text.ceil_char_boundary(last + 1)
    }

    /// "paid" is not in "unpaid" or "non-paid", nor "250" in "1,250" or "-250". Scripts without spaces have no such
    /// boundaries.
    fn is_whole(&self, range: &Range<usize>) -> bool {
        const AROUND: usize = 12;
        let text = self.text;
        let before = &text[text.floor_char_boundary(range.start.saturating_sub(AROUND))..range.start];
        let after = &text[range.end..text.floor_char_boundary(range.end + AROUND)];
        let (first, last) = (text[range.clone()].chars().next(), text[range.clone()].chars().next_back());
        let edges = format!("{before}\0{}\n{}\0{after}", first.unwrap_or_default(), last.unwrap_or_default());
        let joined = regex::regex!(
            r"(?x) [\w&&\x00-\x{dff}] \x00 [\w&&\x00-\x{dff}]
            | \d[.,] \x00 \d | \d \x00 [.,]\d
            | (?:^|\W)[-−] \x00 [\d$€£]
            | \pL(?:['’]|[-‐‑\u{ad}]\n?) \x00 \pL | \pL \x00 (?:['’]t\b|[-‐‑\u{ad}]\n?\pL)"
        );
        !joined.is_match(&edges)
    }

    /// Words that are struck out must not come back as if they stood.
    fn with_strike_marks(&self, range: Range<usize>) -> Range<usize> {
        let line = self.text[..range.start].rfind('\n').map_or(0, |end| end + 1);
        let opening = self.text[line..range.start].rmatch_indices("~~").map(|(at, _)| line + at);
        let (open, closing) = (Vec::from_iter(opening), self.text[range.start..].find("~~"));
        match closing.filter(|_| open.len() % 2 == 1) {
            Some(closing) => open[0]..range.end.max(range.start + closing + 2),
            None => range,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found<'a>(text: &'a str, quote: &str) -> Option<&'a str> {
        Searchable::new(text).find(quote, 0).map(|range| &text[range])
    }

    #[test]
    fn the_form_of_the_words_may_differ() {
        for (text, quote) in [
            ("The  ten-\nant pays", "the tenant pays"),
            ("“it’s well–known”", "\"it's well-known\""),
            ("ofﬁce cafe\u{301}", "office café"),
            ("Pens | 10", "“Pens 10.”"),
            ("see[^1] our [terms](a.html) now", "see our terms now"),
            ("支付 期限", "支付期限"),
        ] {
            assert_eq!(found(text, quote), Some(text));
        }
        assert_eq!(found("[Page 1]\nis due\n\n[Page 2]\ntoday", "due today"), Some("due\n\n[Page 2]\ntoday"));
    }

    #[test]
    fn struck_words_come_back_marked() {
        assert_eq!(found("a ~~it is waived~~ b", "is waived"), Some("~~it is waived~~"));
        assert_eq!(found("| 1 | 250 | the buyer's", "1 250 the buyer"), Some("1 | 250 | the buyer"));
    }

    #[test]
    fn their_meaning_may_not() {
        for (text, quote) in [
            ("unpaid", "paid"),
            ("1,250.50", "250"),
            ("1,250.50", "1,250"),
            ("balance -40", "balance 40"),
            ("-500 EUR", "500 EUR"),
            ("| 1 | 250 |", "1250"),
            ("The buyer can't", "The buyer can"),
            ("non-\nrefundable", "refundable"),
            ("10⁶ cells", "106 cells"),
            ("[Page 1]\nwords", "Page 1"),
            ("a. b", "."),
        ] {
            assert_eq!(found(text, quote), None, "{quote}");
        }
    }

    #[test]
    fn fuzz_quotes() {
        crate::seeded::fuzz_text(&["[Page 1]\nİt’s ﬁne-\nly 10⁶, -4 支付…", "a | b\\"], |text| {
            let (searchable, middle) = (Searchable::new(text), text.floor_char_boundary(text.len() / 2));
            assert!(searchable.find(&text[middle..], middle).is_none_or(|range| text.get(range).is_some()));
        });
    }
}
