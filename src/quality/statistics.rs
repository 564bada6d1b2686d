//! Intervals and tests for counts.

/// The normal distribution's 97.5th percentile.
const Z: f64 = 1.959_963_984_540_054;

/// Wilson's 95% interval for a share.
pub(super) fn wilson(hits: u64, trials: u64) -> (f64, f64) {
    if trials == 0 {
        return (0.0, 1.0);
    }
    let (hits, trials) = (hits as f64, trials as f64);
    let (centre, spread) = (hits + Z * Z / 2.0, Z * (hits * (trials - hits) / trials + Z * Z / 4.0).sqrt());
    let end = |sum: f64| (sum / (trials + Z * Z)).clamp(0.0, 1.0);
    (
        if hits == 0.0 { 0.0 } else { end(centre - spread) },
        if hits == trials { 1.0 } else { end(centre + spread) },
    )
}

/// The exact two-sided p-value of McNemar's test, from the pairs that changed in each direction.
pub(crate) fn mcnemar(fixed: u64, broken: u64) -> f64 {
    let (trials, fewer) = ((fixed + broken) as f64, fixed.min(broken));
    // In logarithms, since 2 to the power of a thousand rows is too large.
    let (mut term, mut tail) = (-trials * std::f64::consts::LN_2, 0.0);
    for count in 0..=fewer {
        tail += term.exp();
        term += ((trials - count as f64) / (count + 1) as f64).ln();
    }
    (2.0 * tail).min(1.0)
}

/// The chance that a right answer has a higher confidence than a wrong one, if there are both.
pub(super) fn auroc(rated: &mut [(f32, bool)]) -> Option<f64> {
    rated.sort_by(|one, other| one.0.total_cmp(&other.0));
    let (mut rights, mut wrongs, mut wins) = (0.0, 0.0, 0.0);
    for tied in rated.chunk_by(|one, other| one.0 == other.0) {
        let right = tied.iter().filter(|(_, is_right)| *is_right).count() as f64;
        let wrong = tied.len() as f64 - right;
        wins += right * (wrongs + wrong / 2.0);
        (rights, wrongs) = (rights + right, wrongs + wrong);
    }
    (rights * wrongs > 0.0).then(|| wins / (rights * wrongs))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each line is `k n low high p`, from SciPy's `binomtest(k, n)` and its `proportion_ci(method="wilson")`.
    #[test]
    fn intervals_and_p_values_are_scipys() {
        for line in include_str!("scipy.txt").lines() {
            let [hits, trials, low, high, p] =
                Vec::from_iter(line.split(' ').map(|it| it.parse::<f64>().unwrap()))[..]
            else {
                panic!()
            };
            let (hits, trials) = (hits as u64, trials as u64);
            let (ours, ours_p) = (wilson(hits, trials), mcnemar(hits, trials - hits));
            assert!((ours.0 - low).abs() < 1e-12 && (ours.1 - high).abs() < 1e-12, "{line}: {ours:?}");
            assert!((ours_p - p).abs() <= 1e-7 * p + 1e-300, "{line}: {ours_p}");
        }
        assert_eq!(mcnemar(0, 0), 1.0);
    }

    #[test]
    fn ties_count_half() {
        assert_eq!(auroc(&mut [(0.9, true), (0.5, true), (0.5, false), (0.1, false)]), Some(0.875));
        assert_eq!(auroc(&mut [(0.9, true)]), None);
    }
}
