//! `--budget` and `--token-budget` as hard caps, judged by what the provider would bill, and `--dry-run`.

use std::time::Duration;

use crate::jobs::*;
use crate::latch::Latch;
use crate::sandbox::Sandbox;
use crate::stand_in::{Answer, Call};

/// The stand-in counts this many bytes as a token.
const TOKEN_BYTES: usize = 4;

/// The dearest reply that the call allows.
fn at_full_length(call: &Call) -> Answer {
    Answer::text("x".repeat(call.max_tokens.unwrap() as usize * TOKEN_BYTES))
}

/// What every call so far comes to at these rates for a token in and out, whether or not its reply arrived.
fn bill(sandbox: &Sandbox, [input, output]: [u64; 2]) -> u64 {
    let charge = |call: &Call| {
        call.prompt.len().div_ceil(TOKEN_BYTES) as u64 * input + call.max_tokens.unwrap() * output
    };
    sandbox.calls().iter().map(charge).sum()
}

fn dollars(millionths: u64) -> String {
    format!("{}.{:06}", millionths / 1_000_000, millionths % 1_000_000)
}

#[test]
fn parallel_calls_that_may_each_cost_a_third_of_the_budget_stay_under_it() {
    let sandbox = Sandbox::new(|call| at_full_length(call).after(Duration::from_millis(50))).with_rows(20);
    let paused = sandbox.map(&["-j", "20", "--budget", "1", "--price", "1,1000", "--max-tokens", "300"]);
    paused.exits(4).says("--budget").says("ganger resume");
    assert_eq!(sandbox.calls().len(), 3);
    let status = sandbox.status();
    assert_eq!(status["paused"]["reason"], "budget");
    let cost = status["usage"]["cost_usd"].as_f64().unwrap();
    assert_eq!((cost * 1e6).round() as u64, bill(&sandbox, [1, 1000]));

    sandbox.ganger(&["resume", "last"]).exits(4);
    assert_eq!(sandbox.calls().len(), 3);
    sandbox.ganger(&["resume", "last", "--budget", "10"]).exits(0);
    assert_eq!(sandbox.calls().len(), 20);
}

#[test]
fn what_a_call_does_not_use_goes_back_into_the_budget() {
    let sandbox = Sandbox::new(diligent).with_rows(20);
    let run = sandbox.map(&["-j", "20", "--budget", "1", "--price", "1,1000", "--max-tokens", "600"]);
    assert_eq!(run.exits(0).column("output"), results(20));
    assert_eq!(sandbox.provider.peak_in_flight(), 1);
}

#[test]
fn a_budget_holds_across_a_kill_whatever_the_prices_sizes_and_workers() {
    for seed in 0..4 {
        let mut random = fastrand::Rng::with_seed(seed);
        let rates = [random.u64(1..20), random.u64(20..100)];
        let price = format!("{},{}", rates[0], rates[1]);
        holds_across_a_kill(&mut random, rates, |cap| {
            vec!["--budget".into(), dollars(cap), "--price".into(), price.clone()]
        });
    }
}

#[test]
fn a_token_budget_holds_across_a_kill_whatever_the_sizes_and_workers() {
    for seed in 4..8 {
        let options = |cap: u64| vec!["--token-budget".into(), cap.to_string()];
        holds_across_a_kill(&mut fastrand::Rng::with_seed(seed), [1, 1], options);
    }
}

/// Kills a job that costs more than its cap while every worker has a call in flight, and continues it.
fn holds_across_a_kill(random: &mut fastrand::Rng, rates: [u64; 2], capped_at: impl Fn(u64) -> Vec<String>) {
    let seed = random.get_seed();
    let (workers, answered, limit) = (random.usize(2..10), random.usize(0..6), random.u64(400..900));
    let cap = limit * rates[1] * random.u64(25..35);
    let killed = Latch::new(1);
    let sandbox = Sandbox::new({
        let killed = killed.clone();
        move |call| {
            if call.number >= answered {
                killed.wait();
            }
            at_full_length(call)
        }
    });
    let rows = (0..40).map(|n| format!("item-{n}.{}\n", "é".repeat(random.usize(0..40))));
    sandbox.write("rows.csv", "text\n".to_owned() + &rows.collect::<String>());
    let mut options = capped_at(cap);
    options.extend(["-j".into(), workers.to_string(), "--max-tokens".into(), limit.to_string()]);
    let options: Vec<_> = options.iter().map(String::as_str).collect();

    let first = sandbox.start_map(&options);
    sandbox.provider.wait_for_calls(answered + workers);
    first.kill();
    killed.arrive();
    sandbox.map(&options).exits(4).says(options[0]);

    let billed = bill(&sandbox, rates);
    assert!((cap * 3 / 4..=cap).contains(&billed), "seed {seed}: {billed} billed under a cap of {cap}");
    assert_eq!(sandbox.status()["usage"]["unconfirmed_calls"], workers, "seed {seed}");
}

#[test]
fn a_reply_that_is_lost_on_the_way_counts_against_the_budget() {
    let sandbox = Sandbox::new(|_| Answer::half("paid for, and torn")).with_rows(1);
    sandbox.map(&["--token-budget", "2500", "--max-tokens", "1000"]).exits(4).says("--token-budget");
    assert_eq!(sandbox.calls().len(), 2);
}

#[test]
fn a_budget_with_an_unknown_price_is_refused_with_a_hint() {
    let sandbox = Sandbox::new(diligent).with_rows(1);
    sandbox.map(&["--budget", "1"]).exits(2).says("openai:stand-in").says("--price IN,OUT");
    let unpriced_fallback = ["-m", "openai:gpt-4o", "--fallback-model", "openai:spare", "--budget", "1"];
    let base_url = sandbox.base_url();
    sandbox.map(&[&unpriced_fallback[..], &["--base-url", &base_url]].concat()).exits(2).says("openai:spare");
    assert!(sandbox.calls().is_empty());
}

#[test]
fn a_dry_run_prices_its_estimate_and_sends_nothing() {
    let sandbox = Sandbox::new(diligent).with_rows(50);
    let estimate = &sandbox.map(&["--dry-run", "--json", "--price", "10,50"]).exits(0).json()["estimate"];
    let [input, output, cost] =
        ["input_tokens", "output_tokens", "cost_usd"].map(|name| estimate[name].as_f64().unwrap());
    assert_eq!(estimate["calls"], 50);
    assert!(input > 0.0 && output > 0.0);
    assert!((cost * 1e6 - (10.0 * input + 50.0 * output)).abs() < 100.0, "{estimate}");

    sandbox.map(&["--dry-run"]).exits(0).prints("Estimated cost: unknown");
    assert!(sandbox.calls().is_empty() && sandbox.runs().is_empty());
}
