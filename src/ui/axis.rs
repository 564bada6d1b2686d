//! The timeline's time: from the start of the first attempt, without the long gaps in which nobody worked.

use std::ops::Range;

use crate::graph::Timestamp;
use crate::journal::AttemptSpan;

const SHORTEST_GAP_MILLISECONDS: i64 = 2000;
/// A gap is left out if the time at work is less than this many times as long.
const WORK_PER_GAP: i64 = 10;

pub(super) struct Axis {
    origin: Timestamp,
    /// Each with the time that is left out up to its end.
    gaps: Vec<(Range<Timestamp>, i64)>,
}

impl Axis {
    /// `spans` are in the order that they began.
    pub fn of(spans: &[AttemptSpan], now: Timestamp) -> Self {
        let origin = spans.iter().map(|span| span.started).min().unwrap_or(now);
        let (mut idle, mut busy_until) = (Vec::new(), origin);
        for span in spans {
            idle.extend((span.started > busy_until).then_some(busy_until..span.started));
            busy_until = busy_until.max(span.ended.unwrap_or(now));
        }
        let length = |gap: &Range<Timestamp>| gap.end - gap.start;
        let worked = busy_until - origin - idle.iter().map(length).sum::<i64>();
        idle.retain(|gap| length(gap) >= SHORTEST_GAP_MILLISECONDS.max(worked / WORK_PER_GAP));
        let gaps = idle.into_iter().scan(0, |left_out, gap| {
            *left_out += length(&gap);
            Some((gap, *left_out))
        });
        Self { origin, gaps: gaps.collect() }
    }

    /// For a moment at which somebody worked.
    pub fn place(&self, moment: Timestamp) -> i64 {
        let earlier = &self.gaps[..self.gaps.partition_point(|(gap, _)| gap.end <= moment)];
        moment - self.origin - earlier.last().map_or(0, |(_, left_out)| *left_out)
    }

    /// The place and the length of each.
    pub fn gaps(&self) -> impl Iterator<Item = (i64, i64)> {
        self.gaps.iter().map(|(gap, _)| (self.place(gap.end), gap.end - gap.start))
    }
}
