//! Benchmarks of the real binary against the tests' stand-in provider, printed as Markdown tables.
//!
//! `cargo bench --bench bench` runs every group, and `cargo bench --bench bench -- NAME...` those named.

// A panic here is a failed benchmark, and stdout is the report.
#![allow(clippy::unwrap_used, clippy::panic, clippy::print_stdout, clippy::print_stderr)]

// The suite's helpers, of which the benchmarks use only a part. Its own build finds what nobody uses.
#[allow(dead_code)]
#[path = "../tests/suite/dashboard.rs"]
mod dashboard;
#[allow(dead_code)]
#[path = "../tests/suite/jobs.rs"]
mod jobs;
#[path = "../tests/suite/latch.rs"]
#[allow(dead_code)]
mod latch;
#[allow(dead_code)]
#[path = "../tests/suite/planner.rs"]
mod planner;
#[allow(dead_code)]
#[path = "../tests/suite/process.rs"]
mod process;
#[path = "../tests/suite/repository.rs"]
mod repository;
#[allow(dead_code)]
#[path = "../tests/suite/sandbox.rs"]
mod sandbox;
#[path = "../tests/suite/stand_in/mod.rs"]
mod stand_in;
#[cfg(feature = "temporal")]
#[allow(dead_code)]
#[path = "../tests/suite/temporal.rs"]
mod temporal;

mod measure;
mod table;

mod bare_client;
mod check;
#[cfg(feature = "local")]
mod embedded;
mod faults;
#[cfg(feature = "temporal")]
mod fleet;
mod graph;
mod monitor;
mod pacing;
mod peers;
mod scale;
mod schedule;
mod spawn;
mod specs;
mod ui;

use std::process::ExitCode;

const GROUPS: &[(&str, fn())] = &[
    ("peers", peers::all),
    ("bare-loop", peers::bare_loop),
    ("start-up", peers::start_up),
    ("speed-up", schedule::speed_up),
    ("critical-path", schedule::critical_path),
    #[cfg(feature = "local")]
    ("embedded", embedded::run),
    ("pacing", pacing::run),
    ("faults", faults::run),
    ("scale", scale::run),
    ("monitor", monitor::run),
    ("branches", graph::branches),
    ("sharing", graph::sharing),
    ("spawn", spawn::run),
    ("specs", specs::run),
    ("check", check::run),
    ("ui", ui::run),
    #[cfg(feature = "temporal")]
    ("fleet", fleet::run),
];

fn main() -> ExitCode {
    // Cargo adds `--bench`.
    let names: Vec<_> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    if names.first().is_some_and(|name| name == bare_client::COMMAND) {
        bare_client::run(&names[1..]);
        return ExitCode::SUCCESS;
    }
    let known: Vec<_> = GROUPS.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = names.iter().find(|name| !known.contains(&name.as_str())) {
        eprintln!("there is no benchmark {unknown:?}; there are: {}", known.join(", "));
        return ExitCode::from(2);
    }
    if cfg!(debug_assertions) {
        eprintln!("note: this build is not optimised, so its figures are not ganger's");
    }
    // The usual temporary folder may be in memory, where a sync costs nothing.
    tempfile::env::override_temp_dir(env!("CARGO_TARGET_TMPDIR").as_ref()).unwrap();
    for (name, run) in GROUPS {
        if names.is_empty() || names.iter().any(|wanted| wanted == name) {
            println!("## {name}\n");
            run();
            println!();
        }
    }
    ExitCode::SUCCESS
}
