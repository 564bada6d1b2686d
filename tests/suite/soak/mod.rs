//! Killing the real binary again and again, at seeded random times after its start. `.ci/soak` runs this.
//!
//! The seed fixes each kill's share of a life's length. What is going on by then depends on the machine.

mod batches;
mod history;
mod kinds;
mod snapshot;
mod steering;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};
use std::{fmt, thread};

use self::history::History;
use self::kinds::Kind;
use crate::process::Launch;

#[derive(Default)]
struct Tally {
    /// By what the process was doing.
    kills: BTreeMap<&'static str, usize>,
    jobs: usize,
    pauses: usize,
    calls: usize,
    /// Calls that were in flight at a kill.
    lost_calls: usize,
}

#[test]
#[ignore = "takes minutes"]
fn kills_at_any_moment_lose_nothing_and_leave_nothing() {
    let setting = |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (kills, seed): (usize, usize) = (setting("SOAK_KILLS", 200), setting("SOAK_SEED", 1));
    let mut random = fastrand::Rng::with_seed(seed as u64);
    thread::scope(|scope| {
        for (position, kind) in Kind::ALL.into_iter().enumerate() {
            let (share, random) = ((kills + position) / Kind::ALL.len(), random.fork());
            let report = move || println!("{kind:?}, seed {seed}: {}", soak(kind, share, random));
            thread::Builder::new()
                .name(format!("{kind:?}, seed {seed}"))
                .spawn_scoped(scope, report)
                .unwrap();
        }
    });
}

fn soak(kind: Kind, kills: usize, mut random: fastrand::Rng) -> Tally {
    let mut tally = Tally::default();
    // A job that is left in peace shows how long a life lasts on this machine.
    let span = see_through(kind, &mut Tally::default(), |_| None);
    while tally.all_kills() < kills {
        see_through(kind, &mut tally, |tally| {
            // Skewed towards the start, since the early steps are short, and so is a life that has little left to do.
            (tally.all_kills() < kills).then(|| span.mul_f64(random.f64().powf(1.5)))
        });
    }
    tally
}

/// Takes one job to its end, killing each life after its `lifetime`. Returns the length of the longest.
fn see_through(
    kind: Kind,
    tally: &mut Tally,
    mut lifetime: impl FnMut(&Tally) -> Option<Duration>,
) -> Duration {
    let sandbox = kind.sandbox();
    let mut history = History::new(&sandbox);
    let (mut budget, mut is_paused, mut longest) = (kind.allowance(), false, Duration::ZERO);
    loop {
        let args = if is_paused { &["resume", "last"] } else { kind.args() };
        let mut command = history.next_life(args, budget);
        let (process, started) = (command.start(), Instant::now());
        let ended = match lifetime(tally) {
            Some(lifetime) => process.kill_at(started + lifetime),
            None => process.wait(),
        };
        longest = longest.max(started.elapsed());

        let stage = history.check();
        kind.check_between_lives(&sandbox, &history.latest().results);
        is_paused = ended.code == Some(4);
        match ended.code {
            None => *tally.kills.entry(stage).or_default() += 1,
            Some(0) => {}
            _ => {
                ended.exits(4).says("--budget");
                history.check_budget_bound();
                tally.pauses += 1;
                budget += kind.allowance();
                continue;
            }
        }
        // Once a result has been handed over, the same command means a new run.
        if ended.code == Some(0) || history.latest().is_delivered {
            kind.check_output(&sandbox, &ended);
            assert!(budget > kind.allowance(), "the budget never bound");
            tally.jobs += 1;
            tally.calls += sandbox.calls().len();
            tally.lost_calls += sandbox.calls().len() - history.latest().replies.len();
            return longest;
        }
    }
}

impl Tally {
    fn all_kills(&self) -> usize {
        self.kills.values().sum()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kills, jobs, pauses, calls, lost_calls } = self;
        let stages = Vec::from_iter(kills.iter().map(|(stage, count)| format!("{count} in {stage}")));
        write!(
            f,
            "{} kills ({}), {jobs} jobs, {pauses} budget pauses, ",
            self.all_kills(),
            stages.join(", ")
        )?;
        write!(f, "{calls} calls, of which {lost_calls} were lost in flight")
    }
}
