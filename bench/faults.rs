//! What it costs to finish a job, with the default retries, when a fifth of all requests meet a fault.

use std::sync::Mutex;
use std::time::Duration;

use crate::measure::{measure, seconds};
use crate::sandbox::Sandbox;
use crate::stand_in::Answer;
use crate::table::Table;

const ROWS: usize = 500;
const LATENCY: Duration = Duration::from_millis(100);
const TIMEOUT: &str = "1s";
const REPLY: &str = "done";

pub fn run() {
    println!("{ROWS} rows with `--task-timeout {TIMEOUT}`, and replies that take {LATENCY:?}.");
    println!("A fault is a 500, a 503, a reset, half a reply, silence or a web page.\n");
    let table =
        Table::start(["Faulty requests", "Lost", "Time", "Requests", "Most attempts", "CPU", "Memory"]);
    for percent in [0, 20] {
        let random = Mutex::new(fastrand::Rng::with_seed(1));
        let sandbox = Sandbox::new(move |_| answer(percent, &mut random.lock().unwrap())).with_rows(ROWS);
        let run = measure(&mut sandbox.map_command(&["--task-timeout", TIMEOUT]));
        let most_attempts = sandbox.tasks().iter().filter_map(|task| task["attempts"].as_u64()).max();
        table.row([
            format!("{percent}%"),
            run.lost(ROWS, REPLY).to_string(),
            seconds(run.wall),
            sandbox.calls().len().to_string(),
            most_attempts.unwrap().to_string(),
            run.cpu_cell(),
            run.memory_cell(),
        ]);
    }
}

fn answer(faulty_percent: u32, random: &mut fastrand::Rng) -> Answer {
    let faults = [
        Answer::error(500, "out of order"),
        Answer::error(503, "unavailable"),
        Answer::reset(),
        Answer::half(REPLY),
        Answer::hang(),
        Answer::raw(200, "<html>Bad gateway</html>"),
    ];
    let fault = random.choice(faults).filter(|_| random.u32(0..100) < faulty_percent);
    fault.unwrap_or_else(|| Answer::text(REPLY)).after(LATENCY)
}
