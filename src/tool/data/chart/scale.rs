//! An axis of round numbers, and numbers as a chart shows them.

use crate::text::grouped;

const WANTED_STEPS: f64 = 5.0;

/// It always includes zero, so that lengths can be compared.
pub(super) struct Scale {
    step: f64,
    /// Its ends, in steps from zero.
    first: i32,
    last: i32,
}

impl Scale {
    pub fn over(values: impl Iterator<Item = f64>) -> Self {
        let (low, high) = values.fold((0.0, 0.0), |(low, high), value| (value.min(low), value.max(high)));
        let least = (high - low) / WANTED_STEPS;
        if !least.is_normal() {
            return Self { step: 1.0, first: 0, last: 1 };
        }
        let power = 10_f64.powf(least.log10().floor());
        let step = power * [1.0, 2.0, 5.0].into_iter().find(|factor| factor * power >= least).unwrap_or(10.0);
        Self { step, first: (low / step).floor() as i32, last: (high / step).ceil() as i32 }
    }

    pub fn ticks(&self) -> impl Iterator<Item = f64> {
        (self.first..=self.last).map(|index| f64::from(index) * self.step)
    }

    /// Where a value lies on an axis that is drawn from `start` to `end`.
    pub fn place(&self, value: f64, start: f64, end: f64) -> f64 {
        start
            + (end - start) * (value / self.step - f64::from(self.first)) / f64::from(self.last - self.first)
    }
}

/// To the unit if it is in the thousands, and otherwise to four digits.
pub(super) fn figure(value: f64) -> String {
    let rounded = format!("{value:.3e}").parse().unwrap_or(value);
    match value.abs() {
        0.0 => "0".into(),
        0.0001..1e3 => rounded.to_string(),
        size @ 1e3..1e12 => format!("{}{}", if value < 0.0 { "-" } else { "" }, grouped(size.round() as u64)),
        _ => format!("{rounded:e}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_span_zero_and_the_values() {
        for (values, ticks) in [
            ([3.0, 9.0], "0 2 4 6 8 10"),
            ([-1200.0, 2500.0], "-2,000 -1,000 0 1,000 2,000 3,000"),
            ([0.1, 0.35], "0 0.1 0.2 0.3 0.4"),
            ([0.0, 0.0], "0 1"),
            ([1.0, 3e20], "0 1e20 2e20 3e20"),
        ] {
            assert_eq!(Vec::from_iter(Scale::over(values.into_iter()).ticks().map(figure)).join(" "), ticks);
        }
        assert_eq!(Scale::over([-2.0, 8.0].into_iter()).place(3.0, 300.0, 100.0), 200.0);
    }
}
