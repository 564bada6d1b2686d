//! Glyphs joined into spans: words that follow each other on one line, with no wide gap.
//!
//! Distances here are shares of the font's size.

use std::collections::{BTreeMap, HashMap};

use hayro::kurbo::{Affine, Point};

use super::annotations::Field;
use super::characters::{self, UNKNOWN};
use super::survey::Glyph;

const WORD_GAP: f64 = 0.14;
const WIDEST_SPACE: f64 = 0.8;
pub(super) const CELL_GAP: f64 = 0.5;
/// Text that is turned by less than half of this many degrees is read with the rest, as in a skewed scan.
const DIRECTION_STEP: f64 = 15.0;
const FIELD_SIZE: f64 = 10.0;

/// Its places are turned so that it is written from left to right.
#[derive(Clone)]
pub(super) struct Span {
    pub text: String,
    pub left: f64,
    pub right: f64,
    pub baseline: f64,
    pub size: f64,
    /// Its place in the order of painting.
    pub painted: usize,
    /// Whether it never joins its neighbour to make a word.
    pub apart: bool,
    /// Whether a letter is struck out. In words, the text says so.
    struck: bool,
}

impl Span {
    /// If this is a superscript or subscript of `base`, whether it is raised.
    fn script_of(&self, base: &Span) -> Option<bool> {
        let (rise, ratio) = ((base.baseline - self.baseline) / base.size, self.size / base.size);
        let touches = (self.left - base.right).max(base.left - self.right) < WORD_GAP * base.size;
        // The words of OCR text wobble in height and size, so one that stands apart needs more proof.
        let is_shifted = match (touches, ratio < 0.9) {
            (true, true) => rise.abs() > 0.08,
            (true, false) => rise > 0.2 && !self.text.starts_with(char::is_alphabetic),
            (false, _) => rise > 0.25 && ratio < 0.8,
        };
        let fits = (0.35..1.05).contains(&ratio) && rise.abs() < 0.7 && self.text.chars().count() <= 12;
        (is_shifted && fits).then_some(rise > 0.0)
    }

    /// Adds what stands next to it on the right.
    pub(super) fn join(&mut self, next: &Span) {
        let gap = (next.left - self.right) / self.size.max(next.size);
        let is_near = !self.apart && !next.apart && (-0.6..0.35).contains(&gap);
        let space = if is_near && gap < WORD_GAP { "" } else { " " };
        if let Some(raised) = next.script_of(self).filter(|_| is_near) {
            self.text = format!("{}{space}{}", self.text, characters::script(&next.text, raised));
        } else {
            if let Some(raised) = self.script_of(next).filter(|_| is_near && self.size < 0.9 * next.size) {
                self.text = characters::script(&self.text, raised);
            }
            self.text.push_str(space);
            self.text.push_str(&next.text);
            (self.baseline, self.size) = (next.baseline, next.size);
        }
        self.right = self.right.max(next.right);
        self.apart = next.apart;
    }
}

/// The spans of each direction of writing, the commonest first.
pub(super) fn by_direction(glyphs: &[Glyph], fields: &[Field]) -> Vec<Vec<Span>> {
    let mut groups = BTreeMap::<i32, Vec<&Glyph>>::new();
    for glyph in glyphs {
        let step = (glyph.direction.atan2().to_degrees() / DIRECTION_STEP).round() * DIRECTION_STEP;
        groups.entry((step as i32).rem_euclid(360)).or_default().push(glyph);
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
    groups.resize(groups.len().max(1), Vec::new());
    let mut fields = Some(fields);
    let read = |group: &Vec<&Glyph>| {
        let angle = median(group.iter().map(|glyph| glyph.direction.atan2()).collect());
        let upright = Affine::rotate(-angle);
        let mut spans = spans(letters(group, upright));
        let placed: Vec<_> =
            fields.take().unwrap_or_default().iter().map(|it| place(it, upright, &spans)).collect();
        spans.extend(placed);
        spans
    };
    groups.iter().map(read).collect()
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get(values.len().saturating_sub(1) / 2).copied().unwrap_or(0.0)
}

/// One span to a glyph, without the copies that are painted over it to make it bold.
fn letters(glyphs: &[&Glyph], upright: Affine) -> Vec<Span> {
    let mut seen = HashMap::<(&str, i64, i64), Point>::with_capacity(glyphs.len());
    let mut letters = Vec::<Span>::with_capacity(glyphs.len());
    for (painted, glyph) in glyphs.iter().enumerate() {
        let at = upright * glyph.origin;
        let reach = (glyph.size * 0.1).min(glyph.width * 0.4).max(0.01);
        let key = |dx: f64, dy: f64| {
            let cell = |at: f64| (at / (2.0 * reach)).floor() as i64;
            (glyph.text.as_str(), cell(at.x + dx * reach), cell(at.y + dy * reach))
        };
        let corners = [key(-1.0, -1.0), key(-1.0, 1.0), key(1.0, -1.0), key(1.0, 1.0)];
        if corners.iter().any(|key| seen.get(key).is_some_and(|other| other.distance(at) < 1.4 * reach)) {
            continue;
        }
        seen.insert(key(0.0, 0.0), at);
        let (text, size) = (glyph.text.clone(), glyph.size);
        let letter = Span {
            text,
            left: at.x,
            right: at.x + glyph.width,
            baseline: at.y,
            size,
            painted,
            apart: false,
            struck: glyph.struck,
        };
        if let Some(last) = letters.last_mut()
            && let Some(whole) = accented(last, &letter).or_else(|| accented(&letter, last))
        {
            *last = whole;
        } else if !letter.text.is_empty() {
            letters.push(letter);
        }
    }
    // A line to write on would hide where the writing on it belongs.
    for line in letters.chunk_by_mut(|a, b| a.text == "_" && b.text == "_").filter(|line| line.len() > 3) {
        line.iter_mut().for_each(|letter| letter.text = " ".into());
    }
    letters
}

fn accented(accent: &Span, letter: &Span) -> Option<Span> {
    let mark = characters::accent(&accent.text)?;
    let is_over = (letter.left..letter.right).contains(&accent.left.midpoint(accent.right))
        && (accent.baseline - letter.baseline).abs() < letter.size / 2.0;
    (is_over && letter.text.starts_with(char::is_alphabetic))
        .then(|| Span { text: format!("{}{mark}", letter.text.replace('ı', "i")), ..letter.clone() })
}

/// A glyph, and whether a space was painted before it.
type Letter = (Span, bool);

fn spans(glyphs: Vec<Span>) -> Vec<Span> {
    let mut letters = Vec::<Letter>::with_capacity(glyphs.len());
    let mut space = None;
    for glyph in glyphs {
        if glyph.text.trim().is_empty() {
            space.get_or_insert(glyph.left);
        } else {
            // A space that moves nothing along is not seen.
            let spaced = space.take().is_some_and(|left| glyph.left - left > 0.08 * glyph.size);
            letters.push((glyph, spaced));
        }
    }
    // Where words are parted by painted spaces, a gap with none in it parts cells.
    let paints_spaces = letters.iter().filter(|(_, spaced)| *spaced).count() * 20 > letters.len();
    let continues = |(a, _): &Letter, (b, spaced): &Letter| {
        let widest = if paints_spaces && !spaced { CELL_GAP } else { WIDEST_SPACE };
        let is_level = (a.baseline - b.baseline).abs() < 0.07 * a.size;
        is_level
            && b.left > a.left - 0.3 * a.size
            && b.right > a.left
            && b.left - a.right < widest * a.size.min(b.size)
    };
    let mut spans = Vec::<Span>::new();
    for span in letters.chunk_by(continues).filter_map(words) {
        // Scripts join their base now, since by height alone they might fall into another line.
        let touches = |last: &Span| {
            let (size, small) = (last.size.max(span.size), last.size.min(span.size));
            (-0.2 * size..0.35 * size).contains(&(span.left - last.right))
                && (last.baseline - span.baseline).abs() < (0.7 * size).min(1.3 * small)
        };
        match spans.last_mut() {
            Some(last) if touches(last) => last.join(&span),
            _ => spans.push(span),
        }
    }
    spans
}

fn words(letters: &[Letter]) -> Option<Span> {
    let pairs = || letters.iter().zip(letters.iter().skip(1));
    let gap = |a: &Span, b: &Span| (b.left - a.right) / a.size.max(b.size);
    // In spaced-out text most gaps are wide. So they are in a row of single digits, which must stay apart.
    let alphabetic = letters.iter().filter(|(it, _)| it.text.starts_with(char::is_alphabetic)).count();
    let may_be_spaced_out = letters.len() > 3 && alphabetic * 3 > letters.len() * 2;
    let gaps =
        pairs().filter(|(_, (_, spaced))| may_be_spaced_out && !spaced).map(|((a, _), (b, _))| gap(a, b));
    let spacing = median(gaps.collect()).max(0.0);
    let mut span = letters.first()?.0.clone();
    let strike = |is_edge: bool| if is_edge { "~~" } else { "" };
    span.text.insert_str(0, strike(span.struck));
    for ((before, _), (letter, spaced)) in pairs() {
        span.text.push_str(strike(before.struck && !letter.struck));
        // Lines of Chinese and Japanese are filled out by spreading their characters.
        let least = if is_unspaced(&before.text) && is_unspaced(&letter.text) { 0.5 } else { WORD_GAP };
        if *spaced || gap(before, letter) > spacing + least {
            span.text.push(' ');
        }
        span.text.push_str(strike(letter.struck && !before.struck));
        if !(letter.text.starts_with(UNKNOWN) && span.text.ends_with(UNKNOWN)) {
            span.text.push_str(&letter.text);
        }
        span.right = span.right.max(letter.right);
    }
    span.text.push_str(strike(letters.last()?.0.struck));
    span.size = median(letters.iter().map(|(letter, _)| letter.size).collect());
    Some(span)
}

/// Whether the text has characters of a script that puts no spaces between words.
pub(super) fn is_unspaced(text: &str) -> bool {
    text.contains(|c| matches!(c, '\u{e00}'..='\u{eff}' | '\u{3000}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ff00}'..='\u{ffef}'))
}

/// A field's value, on the line of the text that stands beside it.
fn place(field: &Field, upright: Affine, spans: &[Span]) -> Span {
    let area = upright.transform_rect_bbox(field.area);
    let first_line = area.y0 + area.height().min(2.4 * FIELD_SIZE) / 2.0 + 0.35 * FIELD_SIZE;
    let distance = |span: &&Span| {
        (span.left - area.x1).max(area.x0 - span.right) + 4.0 * (span.baseline - first_line).abs()
    };
    let beside = spans.iter().filter(|span| (span.baseline - first_line).abs() < 0.8 * FIELD_SIZE);
    let label = beside.min_by(|a, b| distance(a).total_cmp(&distance(b)));
    Span {
        text: characters::reordered(&field.text),
        left: area.x0,
        right: area.x1,
        baseline: label.map_or(first_line, |label| label.baseline),
        size: label.map_or(FIELD_SIZE, |label| label.size),
        painted: label.map_or(usize::MAX, |label| label.painted),
        apart: true,
        struck: false,
    }
}
