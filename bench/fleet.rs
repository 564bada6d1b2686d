//! How a fleet scales, what a task costs on one, and how soon a dead worker's tasks go on. It needs `temporal` on
//! the `PATH`.

use std::time::{Duration, Instant};

use crate::measure::{cpu_so_far, measure, seconds};
use crate::process::{Launch, Process};
use crate::sandbox::Sandbox;
use crate::stand_in::Answer;
use crate::table::Table;
use crate::temporal::Temporal;

pub fn run() {
    let temporal = Temporal::start();
    scaling(&temporal, 64, Duration::from_secs(5));
    scaling(&temporal, 128, Duration::from_secs(2));
    overhead(&temporal);
    takeover(&temporal);
}

fn scaling(temporal: &Temporal, rows: usize, task: Duration) {
    println!("\n{rows} rows of {task:?} at `-j 64`. Each worker takes 8 at once.\n");
    let table = Table::start(["Workers", "Time", "Ideal", "Speed-up", "Share of linear", "Lost"]);
    let mut alone = None;
    for count in [1, 2, 4] {
        let sandbox = Sandbox::new(move |_| Answer::text("ok").after(task)).with_rows(rows);
        let _workers =
            Vec::from_iter((0..count).map(|n| sandbox.worker(temporal, &format!("w{n}"), &["-j", "8"])));
        let run = measure(&mut sandbox.fleet_map(temporal, &["-j", "64"]));
        let speed_up = alone.get_or_insert(run.wall).div_duration_f64(run.wall);
        table.row([
            count.to_string(),
            seconds(run.wall),
            seconds(task * rows as u32 / (8 * count)),
            format!("{speed_up:.2}"),
            format!("{:.0}%", 100.0 * speed_up / f64::from(count)),
            run.lost(rows, "ok").to_string(),
        ]);
    }
}

fn overhead(temporal: &Temporal) {
    println!("\nFor each row, with instant replies.\n");
    let table =
        Table::start(["Rows", "-j", "Where", "Time", "Owner's CPU", "Worker's CPU", "Server's CPU", "Lost"]);
    for (rows, workers) in [(200, "1"), (2000, "64")] {
        for is_fleet in [false, true] {
            let sandbox = Sandbox::new(|_| Answer::text("ok")).with_rows(rows);
            let worker = is_fleet.then(|| sandbox.worker(temporal, "w", &["-j", workers]));
            let others = [worker.as_ref(), temporal.server.as_ref().filter(|_| is_fleet)];
            let cpu = || others.map(|process| cpu_so_far(process.map(Process::id)?));
            let options = ["-j", workers];
            let mut map =
                if is_fleet { sandbox.fleet_map(temporal, &options) } else { sandbox.map_command(&options) };
            let (before, run, after) = (cpu(), measure(&mut map), cpu());
            let each = |time: Option<Duration>| {
                time.map_or("-".into(), |time| format!("{:.2} ms", time.as_secs_f64() * 1e3 / rows as f64))
            };
            let used = |n: usize| each(after[n].zip(before[n]).map(|(after, before)| after - before));
            table.row([
                rows.to_string(),
                workers.into(),
                if is_fleet { "fleet" } else { "local" }.into(),
                each(Some(run.wall)),
                each(run.cpu),
                used(0),
                used(1),
                run.lost(rows, "ok").to_string(),
            ]);
        }
    }
}

fn takeover(temporal: &Temporal) {
    println!("\nFrom `kill -9` of a worker with 8 calls in flight to the end of the run, on another.\n");
    let trials = [0, 500, 1300].map(|delay| {
        let sandbox = Sandbox::new(|call| if call.number < 8 { Answer::hang() } else { Answer::text("ok") })
            .with_rows(8);
        let first = sandbox.worker(temporal, "a", &[]);
        let run = sandbox.fleet_map(temporal, &[]).start();
        sandbox.provider.wait_for_calls(8);
        let _second = sandbox.worker(temporal, "b", &[]);
        // The time depends on how long ago its last heartbeat was.
        std::thread::sleep(Duration::from_millis(delay));
        first.kill();
        let killed_at = Instant::now();
        run.wait().exits(0);
        seconds(killed_at.elapsed())
    });
    Table::start(["First", "Second", "Third"]).row(trials);
}
