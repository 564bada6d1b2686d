//! The wall time, CPU time and peak memory of one process. The last two come from `/proc`, and are
//! unknown where there is none.

use std::fs;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::NamedTempFile;

const POLL: Duration = Duration::from_millis(2);
/// The unit of the times in `/proc`, whatever the kernel's own tick is.
const TICK: Duration = Duration::from_millis(10);

pub struct Measured {
    pub wall: Duration,
    pub cpu: Option<Duration>,
    pub peak_kib: Option<u64>,
    stdout: NamedTempFile,
}

/// Runs the command to its end. No other child may end meanwhile, or its CPU time would be counted too.
pub fn measure(command: &mut Command) -> Measured {
    let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
    command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
    let (cpu_before, started) = (cpu_of_ended_children(), Instant::now());
    let mut child = command.spawn().unwrap();
    let mut peak_kib = None;
    let status = loop {
        thread::sleep(POLL);
        // It is a high-water mark, so only growth since the last look can be missed.
        peak_kib = peak_kib.max(peak_resident_kib(child.id()));
        if let Some(status) = child.try_wait().unwrap() {
            break status;
        }
    };
    let wall = started.elapsed();
    if !status.success() {
        eprintln!("it ended with {status}:\n{}", fs::read_to_string(stderr).unwrap());
    }
    let cpu = cpu_of_ended_children().zip(cpu_before).map(|(after, before)| after - before);
    Measured { wall, cpu, peak_kib, stdout }
}

impl Measured {
    /// How many of a map's `rows` did not come out as `expected`.
    pub fn lost(&self, rows: usize, expected: &str) -> usize {
        let stdout = fs::read_to_string(&self.stdout).unwrap();
        let delivered = stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        rows - delivered.filter(|row| row["output"] == expected).count()
    }

    pub fn cpu_cell(&self) -> String {
        self.cpu.map_or("unknown".into(), seconds)
    }

    pub fn memory_cell(&self) -> String {
        self.peak_kib.map_or("unknown".into(), |kib| format!("{:.0} MiB", kib as f64 / 1024.0))
    }
}

pub fn seconds(time: Duration) -> String {
    format!("{:.2} s", time.as_secs_f64())
}

/// Of a process that is still running.
#[cfg(feature = "temporal")]
pub fn cpu_so_far(process: u32) -> Option<Duration> {
    cpu_in(&format!("/proc/{process}/stat"), 14)
}

fn cpu_of_ended_children() -> Option<Duration> {
    cpu_in("/proc/self/stat", 16)
}

/// The user's time in this field, and the system's in the next.
fn cpu_in(stat: &str, field: usize) -> Option<Duration> {
    let stat = fs::read_to_string(stat).ok()?;
    // Field 2 is the name, in brackets, and may hold spaces.
    let times = stat.rsplit_once(')')?.1.split_whitespace().skip(field - 3).take(2);
    times.map(|ticks| ticks.parse().ok().map(|ticks: u32| TICK * ticks)).sum()
}

fn peak_resident_kib(process: u32) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?.parse().ok()
}
