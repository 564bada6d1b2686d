//! Tests that draw their cases from seeds: which seeds run, and how a failure is replayed.

mod mutate;

use std::ops::Range;
use std::panic::resume_unwind;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use fastrand::Rng;

use crate::graph::{Money, Usage};

/// A number of seeds, or a range such as `17..18`.
const VARIABLE: &str = "GANGER_SEEDS";
/// A case takes milliseconds, so only a hang comes near this.
const PATIENCE: Duration = Duration::from_secs(120);
const QUICK_INPUTS: u64 = 200;

fn seeds(quick: u64) -> Range<u64> {
    let Ok(text) = std::env::var(VARIABLE) else { return 0..quick };
    let (first, end) = text.split_once("..").unwrap_or(("0", &text));
    let number =
        |text: &str| text.parse().unwrap_or_else(|_| panic!("{VARIABLE} must be like 500 or 17..18"));
    number(first)..number(end)
}

/// Runs `case` for each seed. If one panics or hangs, says which, and what `describe` makes of it.
pub(crate) fn each_seed(quick: u64, describe: impl Fn(u64) -> String, case: impl Fn(u64) + Send + 'static) {
    let (begins, begun) = channel();
    let seeds = seeds(quick);
    assert!(!seeds.is_empty(), "{VARIABLE} names no seed");
    let mut seed = seeds.start;
    let cases = std::thread::spawn(move || {
        for seed in seeds {
            begins.send(seed).unwrap();
            case(seed);
        }
    });
    let panic = loop {
        match begun.recv_timeout(PATIENCE) {
            Ok(next) => seed = next,
            Err(RecvTimeoutError::Timeout) => break None,
            Err(RecvTimeoutError::Disconnected) => match cases.join() {
                Ok(()) => return,
                Err(panic) => break Some(panic),
            },
        }
    };
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    eprintln!("seed {seed}: {}", describe(seed));
    eprintln!("replay it with: {VARIABLE}={seed}..{} cargo test --lib {test}", seed + 1);
    panic.map_or_else(|| panic!("seed {seed} hangs"), |panic| resume_unwind(panic))
}

/// Gives `target` mutations of the samples.
pub(crate) fn fuzz(samples: &[impl AsRef<[u8]>], target: impl Fn(&[u8]) + Send + 'static) {
    let samples = Vec::from_iter(samples.iter().map(|sample| sample.as_ref().to_vec()));
    let input = move |seed| mutate::mutation(&samples, &mut Rng::with_seed(seed));
    let shown = input.clone();
    let describe = |seed| format!("b\"{}\"", shown(seed).escape_ascii());
    each_seed(QUICK_INPUTS, describe, move |seed| target(&input(seed)));
}

/// The same, for a parser that is only ever given UTF-8.
pub(crate) fn fuzz_text(samples: &[impl AsRef<[u8]>], target: impl Fn(&str) + Send + 'static) {
    fuzz(samples, move |bytes| target(&String::from_utf8_lossy(bytes)));
}

/// SQLite's integers have a sign, and the ledger sums many calls. A figure that overflows would end the run.
pub(crate) fn assert_fits_ledger(usage: Usage, cost: Option<Money>) {
    let Usage { input, cache_read, cache_write, output, reasoning } = usage;
    assert!(
        [input, cache_read, cache_write, output, reasoning].iter().all(|count| *count < 1 << 48),
        "{usage:?}"
    );
    assert!(cost.is_none_or(|cost| (0..1 << 52).contains(&cost.0)), "{cost:?}");
}
