//! Reading order: line by line across the page, except where prose runs in columns.
//!
//! An invoice has gutters too, so a gutter alone proves nothing. Sentences must also run on from line to
//! line on both sides of it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use super::characters::is_right_to_left;
use super::lines::{Line, gather};
use super::spans::{Span, is_unspaced};

const MAX_DEPTH: usize = 10;
const MAX_GUTTERS: usize = 16;

pub(super) fn in_order(spans: Vec<Span>) -> Vec<Line> {
    arrange(gather(spans, false), 0)
}

fn arrange(mut lines: Vec<Line>, depth: usize) -> Vec<Line> {
    let best = if depth < MAX_DEPTH { best_split(&lines) } else { None };
    let Some(Split { gutter, range, bands, .. }) = best else { return lines };
    let below = lines.split_off(range.end);
    let mut beside = lines.split_off(range.start).into_iter();
    let mut ordered = arrange(lines, depth + 1);
    for length in bands {
        if length == 1 {
            ordered.extend(beside.next());
            continue;
        }
        let spans = beside.by_ref().take(length).flat_map(|line| line.spans);
        let (left, right): (Vec<_>, Vec<_>) = spans.partition(|span| span.left < gutter);
        let leftward = right.iter().filter(|span| is_right_to_left(&span.text)).count() * 2 > right.len()
            && left.iter().any(|span| is_right_to_left(&span.text));
        for side in if leftward { [right, left] } else { [left, right] } {
            ordered.extend(arrange(gather(side, true), depth + 1));
        }
    }
    ordered.extend(arrange(below, depth + 1));
    ordered
}

struct Split {
    gutter: f64,
    range: Range<usize>,
    /// The numbers of lines that are read together, first on one side and then on the other.
    bands: Vec<usize>,
    score: usize,
}

fn best_split(lines: &[Line]) -> Option<Split> {
    let mut splits = Vec::new();
    for gutter in gutters(lines) {
        let is_clear =
            |line: &Line| line.spans.iter().all(|span| span.right <= gutter || span.left >= gutter);
        let mut start = 0;
        for run in lines.chunk_by(|a, b| is_clear(a) && is_clear(b)) {
            if run.len() > 2 {
                let body = body(run);
                splits.extend(split(lines, start + body.start..start + body.end, gutter));
            }
            start += run.len();
        }
    }
    splits.into_iter().max_by_key(|split| split.score)
}

/// The places just outside the edges that the most lines of text share, and the middle, since a ragged
/// column beside a list has no such edge.
fn gutters(lines: &[Line]) -> Vec<f64> {
    let mut edges = BTreeMap::<i64, usize>::new();
    for span in lines.iter().flat_map(|line| &line.spans).filter(|span| span.text.len() > 12) {
        for edge in [span.left - 0.4 * span.size, span.right + 0.4 * span.size] {
            *edges.entry(edge.round() as i64).or_default() += 1;
        }
    }
    let mut edges: Vec<_> = edges.into_iter().filter(|(_, count)| *count > 1).collect();
    edges.sort_by_key(|(_, count)| Reverse(*count));
    let spans = || lines.iter().flat_map(|line| &line.spans);
    let left = spans().map(|span| span.left).fold(f64::MAX, f64::min);
    let middle = left.midpoint(spans().map(|span| span.right).fold(left, f64::max));
    edges.into_iter().take(MAX_GUTTERS).map(|(edge, _)| edge as f64).chain([middle]).collect()
}

/// The lines without a header or footer, which belongs to neither column.
fn body(lines: &[Line]) -> Range<usize> {
    let stands_off = |at: &usize| lines[at - 1].step_to(&lines[*at]) > 2.2;
    let start = (1..3).rfind(stands_off).unwrap_or(0);
    let end = (lines.len() - 2..lines.len()).find(stands_off).unwrap_or(lines.len());
    start..end.max(start)
}

fn split(lines: &[Line], range: Range<usize>, gutter: f64) -> Option<Split> {
    let lines = &lines[range.clone()];
    let halves =
        || lines.iter().map(|line| line.spans.split_at(line.spans.partition_point(|it| it.left < gutter)));
    let sides = [Side::of(halves().map(|half| half.0)), Side::of(halves().map(|half| half.1))];
    let (least, most) = (sides[0].run_on.min(sides[1].run_on), sides[0].run_on.max(sides[1].run_on));
    if least == 0 {
        return None;
    }
    let mut bands = bands(lines);
    let is_prose = if bands.len() * 10 > lines.len() * 7
        && halves().filter(|(a, b)| !a.is_empty() && !b.is_empty()).count() > bands[0]
    {
        // Painted line by line across the gutter, as tables are: only plain prose overrules that.
        bands = vec![lines.len()];
        sides.iter().all(|side| {
            side.lower_case > 2 && side.lower_case * 2 > side.lines && side.full * 10 > side.lines * 7
        })
    } else {
        most >= 8 || (most >= 2 && sides.iter().all(|side| side.run_on * 4 >= side.lines))
    };
    is_prose.then_some(Split { gutter, range, bands, score: least + most })
}

/// Cuts the lines wherever all above was painted before all below. That parts the rows of a table whose
/// cells hold prose, and never parts columns that were painted one after the other.
fn bands(lines: &[Line]) -> Vec<usize> {
    let mut bands = Vec::<(usize, usize)>::new();
    for line in lines {
        let painted = || line.spans.iter().map(|span| span.painted);
        let (first, mut last, mut length) = (painted().min().unwrap_or(0), painted().max().unwrap_or(0), 1);
        while let Some((above, lines)) = bands.pop_if(|(above, _)| *above > first) {
            (last, length) = (last.max(above), length + lines);
        }
        bands.push((last, length));
    }
    bands.into_iter().map(|(_, length)| length).collect()
}

/// Counts of the lines on one side of a gutter.
#[derive(Default)]
struct Side {
    lines: usize,
    /// Lines that go on with a sentence from the line above.
    run_on: usize,
    /// Those of them that prove it by a small letter, which some scripts cannot.
    lower_case: usize,
    /// Lines nearly as wide as the widest.
    full: usize,
}

impl Side {
    fn of<'a>(lines: impl Iterator<Item = &'a [Span]>) -> Self {
        let mut side = Self::default();
        let mut widths = Vec::new();
        let mut after_prose = false;
        for spans in lines {
            let (Some(first), Some(last)) = (spans.first(), spans.last()) else { continue };
            if after_prose && first.text.starts_with(|c: char| c.is_alphabetic() && !c.is_uppercase()) {
                side.run_on += 1;
                side.lower_case += usize::from(first.text.starts_with(char::is_lowercase));
            }
            after_prose = is_prose(spans);
            widths.push(last.right - first.left);
        }
        let widest = widths.iter().copied().fold(0.0, f64::max);
        Self {
            lines: widths.len(),
            full: widths.iter().filter(|width| **width > 0.75 * widest).count(),
            ..side
        }
    }
}

fn is_prose(spans: &[Span]) -> bool {
    let chars = || spans.iter().flat_map(|span| span.text.chars());
    let letters = chars().filter(|c| c.is_alphabetic()).count();
    let words: usize = spans.iter().map(|span| span.text.split(' ').count()).sum();
    let is_long =
        (words >= 3 && letters >= 14) || (letters >= 10 && spans.iter().any(|it| is_unspaced(&it.text)));
    let ends_in_amount =
        spans.len() > 1 && spans.last().is_some_and(|it| !it.text.contains(char::is_alphabetic));
    is_long && !ends_in_amount && letters * 10 >= chars().count() * 6
}
