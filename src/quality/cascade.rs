//! Decides which of a cheap model's answers can be kept, with a promise on how often they equal a strong model's.
//!
//! This is the method of Zeighami, Shankar and Parameswaran (BARGAIN), with the betting test of Waudby-Smith and
//! Ramdas. Rows are ranked by confidence, and ever larger groups from the top are tested, until one does not pass.
//! A fixed sequence of tests needs no correction, and a confidence that misleads only costs savings.

use serde::{Deserialize, Serialize};

/// The chance that the promise is broken.
pub(crate) const RISK: f64 = 0.05;
const STEPS: u32 = 20;
/// Fixed, so that the same input draws the same rows, whose answers can then be reused.
const SEED: u64 = 1;
/// A group is not given up on before this many samples.
const LEAST_SAMPLES: u64 = 50;
/// The most of its wealth that the test may lose on one row.
const BOLDEST: f64 = 0.75;

/// Each row's index and the first step whose group has it, in the order in which rows are sampled.
pub(crate) fn draw(confidences: &[f32]) -> Vec<(usize, u32)> {
    let (mut random, rows) = (fastrand::Rng::with_seed(SEED), confidences.len());
    let mut ranked = Vec::from_iter(0..rows);
    random.shuffle(&mut ranked);
    ranked.sort_by(|one, other| confidences[*other].total_cmp(&confidences[*one]));
    let step = |rank: usize| ((rank + 1) * STEPS as usize).div_ceil(rows) as u32;
    let mut drawn = Vec::from_iter(ranked.into_iter().enumerate().map(|(rank, row)| (row, step(rank))));
    random.shuffle(&mut drawn);
    drawn
}

/// The tests so far. It is stored between samples.
#[derive(Serialize, Deserialize)]
pub(crate) struct Search {
    rows: u64,
    target: f64,
    /// The last step whose group has passed, or 0.
    pub passed: u32,
    pub is_over: bool,
    bet: Bet,
}

/// A bet that the next group agrees more often than it has to. It passes once its wealth is 1 / [`RISK`].
#[derive(Serialize, Deserialize)]
struct Bet {
    seen: u64,
    agreed: u64,
    wealth: f64,
    variance: f64,
}

impl Search {
    pub fn new(rows: u64, target: f64) -> Self {
        let mut search = Self { rows, target, passed: 0, is_over: false, bet: Bet::FIRST };
        search.settle_by_counting();
        search
    }

    /// The step whose group is being tested.
    pub fn step(&self) -> u32 {
        self.passed + 1
    }

    /// How many of that group's rows it has seen.
    pub fn seen(&self) -> u64 {
        self.bet.seen
    }

    /// Takes in whether the models agree on that group's next row.
    pub fn see(&mut self, agrees: bool) {
        let (hit, needed, owed) =
            (f64::from(agrees), self.needed(), self.owed() / (self.size() - self.bet.seen) as f64);
        let bet = &mut self.bet;
        (bet.seen, bet.agreed) = (bet.seen + 1, bet.agreed + u64::from(agrees));
        let seen = bet.seen as f64;
        let stake =
            (2.0 * (2.0 / RISK).ln() / (bet.variance * seen * seen.ln_1p())).sqrt().min(BOLDEST / owed);
        bet.wealth *= 1.0 + stake * (hit - owed);
        let mean = (bet.agreed as f64 + 0.5) / (seen + 1.0);
        bet.variance += ((hit - mean).powi(2) - bet.variance) / (seen + 1.0);

        // Past a step's worth of samples, the test would cost more than its group saves.
        let is_hopeless =
            mean + (bet.variance / seen).sqrt() < needed || bet.seen > self.rows / u64::from(STEPS);
        if bet.wealth >= 1.0 / RISK {
            self.pass();
        } else {
            self.is_over = bet.seen >= LEAST_SAMPLES && is_hopeless;
        }
        self.settle_by_counting();
    }

    /// A group needs no more samples once it has enough agreeing rows, or cannot reach them.
    fn settle_by_counting(&mut self) {
        while !self.is_over && self.owed() <= 0.0 {
            self.pass();
        }
        self.is_over = self.is_over || self.owed() >= (self.size() - self.bet.seen) as f64;
    }

    fn pass(&mut self) {
        (self.passed, self.bet) = (self.step(), Bet::FIRST);
        self.is_over = self.passed == STEPS;
    }

    fn size(&self) -> u64 {
        self.rows * u64::from(self.step()) / u64::from(STEPS)
    }

    /// How many more of the group must agree. Every row outside it would get the strong model's answer.
    fn owed(&self) -> f64 {
        (self.size() - self.bet.agreed) as f64 - self.rows as f64 * (1.0 - self.target)
    }

    /// The share of the group that must agree.
    fn needed(&self) -> f64 {
        (self.owed() + self.bet.agreed as f64) / self.size() as f64
    }
}

impl Bet {
    const FIRST: Self = Self { seen: 0, agreed: 0, wealth: 1.0, variance: 0.25 };
}

/// How many rows to ask about at once. Those beyond the test's end are wasted, and small rounds are slow.
pub(crate) fn round_size(search: &Search) -> usize {
    (search.seen() as usize / 8).max(8)
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    const ROWS: usize = 10_000;
    const RUNS: usize = 200;
    const TARGET: f64 = 0.95;

    /// The share of strong calls avoided, and of rows that equal the strong model's.
    fn cascade(agrees: &[bool], confidences: &[f32]) -> (f64, f64) {
        let (drawn, mut is_asked) = (draw(confidences), vec![false; agrees.len()]);
        let mut search = Search::new(agrees.len() as u64, TARGET);
        while !search.is_over {
            let step = search.step();
            let group = Vec::from_iter(drawn.iter().filter(|(_, first)| *first <= step).map(|(row, _)| *row));
            while !search.is_over && search.step() == step {
                let rest = &group[search.seen() as usize..];
                if !is_asked[rest[0]] {
                    rest.iter().take(round_size(&search)).for_each(|row| is_asked[*row] = true);
                }
                search.see(agrees[rest[0]]);
            }
        }
        let kept =
            Vec::from_iter(drawn.iter().filter(|(row, step)| *step <= search.passed && !is_asked[*row]));
        let wrong = kept.iter().filter(|(row, _)| !agrees[*row]).count();
        (kept.len() as f64 / agrees.len() as f64, 1.0 - wrong as f64 / agrees.len() as f64)
    }

    /// The mean share avoided, and the runs that missed the target. A right answer's confidence is `lift` higher.
    fn simulate(accuracy: f64, lift: f64) -> (f64, usize) {
        let mut random = Rng::with_seed(23);
        let (mut avoided, mut missed) = (0.0, 0);
        for _ in 0..RUNS {
            let agrees = Vec::from_iter((0..ROWS).map(|_| random.f64() < accuracy));
            let mut normal =
                || (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos();
            let confidences =
                Vec::from_iter(agrees.iter().map(|agrees| (normal() + lift * f64::from(*agrees)) as f32));
            let (share, agreement) = cascade(&agrees, &confidences);
            (avoided, missed) = (avoided + share / RUNS as f64, missed + usize::from(agreement < TARGET));
        }
        (avoided, missed)
    }

    #[test]
    fn a_good_confidence_saves_nearly_half() {
        let (avoided, missed) = simulate(0.8, 1.4);
        println!("{avoided:.3} of strong calls avoided; {missed} of {RUNS} runs missed the target");
        assert!(avoided >= 0.45 && missed <= RUNS / 20, "{avoided} {missed}");
    }

    #[test]
    fn the_promise_holds_when_the_confidence_says_nothing_or_misleads() {
        for (accuracy, lift) in [(0.8, 0.0), (0.8, -1.4), (0.945, 0.0)] {
            let (avoided, missed) = simulate(accuracy, lift);
            println!("accuracy {accuracy}, lift {lift}: {avoided:.3} avoided, {missed} of {RUNS} missed");
            assert!(missed <= RUNS / 20, "{accuracy} {lift}: {avoided} {missed}");
        }
    }

    #[test]
    fn any_number_of_rows_comes_to_an_end() {
        for (rows, agrees) in (1..70).flat_map(|rows| [(rows, true), (rows, false)]) {
            assert!(cascade(&vec![agrees; rows], &vec![0.5; rows]).1 >= TARGET - 1e-9, "{rows}");
        }
    }
}
