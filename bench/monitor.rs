//! How soon the monitor reports after the last signal, and what waiting costs it.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use crate::process::Launch;
use crate::sandbox::Sandbox;
use crate::stand_in::Answer;
use crate::table::Table;

const TRIALS: usize = 20;
const WAIT: Duration = Duration::from_secs(5);
/// Long enough for the monitor to have gone to sleep.
const SETTLE: Duration = Duration::from_millis(100);

pub fn run() {
    println!(
        "From the last of five signals being renamed into place to the monitor's exit, over {TRIALS} trials,"
    );
    println!("and the CPU time of all its threads during a wait of {} s.\n", WAIT.as_secs());
    let mut latencies = Vec::from_iter((0..TRIALS).map(|_| latency()));
    latencies.sort();
    Table::start(["Median", "Slowest", "CPU while waiting"]).row([
        milliseconds(latencies[TRIALS / 2]),
        milliseconds(latencies[TRIALS - 1]),
        cpu_while_waiting().map_or("unknown".into(), milliseconds),
    ]);
}

fn latency() -> Duration {
    let (sandbox, monitor) = waiting_for_the_last();
    finish(&sandbox, monitor)
}

fn cpu_while_waiting() -> Option<Duration> {
    let (sandbox, monitor) = waiting_for_the_last();
    let before = cpu(&monitor);
    thread::sleep(WAIT);
    let after = cpu(&monitor);
    finish(&sandbox, monitor);
    after?.checked_sub(before?)
}

fn waiting_for_the_last() -> (Sandbox, Child) {
    let sandbox = Sandbox::new(|_| Answer::text("unused"));
    let mut command = sandbox.bare(&["monitor", "out", "--expected", "5", "--timeout", "60s"]);
    let mut monitor = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // It says that it is waiting once it watches.
    BufReader::new(monitor.stderr.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    for worker in ["a", "b", "c", "d"] {
        sandbox.bare(&["signal", "out", worker]).finish().exits(0);
    }
    sandbox.write("out/.signals/e.tmp", "status: success\n");
    thread::sleep(SETTLE);
    assert!(monitor.try_wait().unwrap().is_none(), "the monitor did not wait");
    (sandbox, monitor)
}

fn finish(sandbox: &Sandbox, monitor: Child) -> Duration {
    let signalled = Instant::now();
    fs::rename(sandbox.path("out/.signals/e.tmp"), sandbox.path("out/.signals/e.done")).unwrap();
    let output = monitor.wait_with_output().unwrap();
    let latency = signalled.elapsed();
    assert!(output.status.success(), "{output:?}");
    latency
}

/// From the scheduler, which counts nanoseconds where `stat` counts hundredths of a second.
fn cpu(process: &Child) -> Option<Duration> {
    let threads = fs::read_dir(format!("/proc/{}/task", process.id())).ok()?;
    let times = threads.map(|thread| {
        let figures = fs::read_to_string(thread.ok()?.path().join("schedstat")).ok()?;
        figures.split(' ').next()?.parse().ok().map(Duration::from_nanos)
    });
    times.sum()
}

fn milliseconds(time: Duration) -> String {
    format!("{:.1} ms", time.as_secs_f64() * 1000.0)
}
