//! How long each of the dashboard's pages takes on a large run, and what an open one costs that run.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::dashboard::Dashboard;
use crate::measure::{measure, seconds};
use crate::sandbox::Sandbox;
use crate::stand_in::Answer;
use crate::table::Table;

const ROWS: usize = 100_000;
const MOST_PAIRS: usize = 5;
/// No further pair of runs starts unless it would end by then.
const TIME_FOR_PAIRS: Duration = Duration::from_secs(200);

// The pace of src/ui/page/main.js.
const REST_FACTOR: u32 = 50;
const SHORTEST_REST: Duration = Duration::from_secs(1);
const LONGEST_REST: Duration = Duration::from_secs(15);

const VIEWS: [&str; 6] = ["overview", "rows", "timeline", "graph", "activity", "analytics"];
const NARROWED: [&str; 7] = [
    "rows?skip=99000",
    "rows?is.output.label=yes",
    "rows?order=least_confident",
    "rows?search=item-99999.",
    "rows?status=failed",
    "activity?status=failed",
    "activity?event=attempt-50000",
];

pub fn run() {
    println!(
        "A map of {ROWS} rows at `-j 64` with instant replies, alone and while a client goes from view to view"
    );
    println!("making the page's requests at the page's pace. No browser draws them.\n");
    let table = Table::start(["Alone", "Watched", "Updates", "Slower by"]);
    let (started, mut slowdowns) = (Instant::now(), Vec::new());
    let finished = loop {
        // Each goes first in turn, so that a drift in the machine's speed favours neither.
        let is_watched_first = slowdowns.len() % 2 == 1;
        let mut pair = [is_watched_first, !is_watched_first].map(map);
        pair.rotate_left(usize::from(is_watched_first));
        let [(sandbox, alone, _), (_, watched, updates)] = pair;
        let slowdown = 100.0 * (watched.as_secs_f64() / alone.as_secs_f64() - 1.0);
        table.row([seconds(alone), seconds(watched), updates.to_string(), format!("{slowdown:.1}%")]);
        slowdowns.push(slowdown);
        let pairs = slowdowns.len() as u32;
        if slowdowns.len() == MOST_PAIRS || started.elapsed() / pairs * (pairs + 1) > TIME_FOR_PAIRS {
            break sandbox;
        }
    };
    println!("\nSlower by {:.1}% on average.\n", slowdowns.iter().sum::<f64>() / slowdowns.len() as f64);

    println!("Each page's data, from a server that has just started, and then again. The median of 3.\n");
    let table = Table::start(["Page", "First", "Again"]);
    for view in [""].into_iter().chain(VIEWS).chain(NARROWED) {
        let trials = [(); 3].map(|()| {
            let ui = finished.dashboard();
            [load(&ui, view), load(&ui, view)]
        });
        let median = |which: usize| {
            let mut times = trials.map(|trial| trial[which]);
            times.sort();
            format!("{} ms", times[1].as_millis())
        };
        table.row([if view.is_empty() { "runs".into() } else { format!("`{view}`") }, median(0), median(1)]);
    }
}

/// Returns the run's time, and how often the page was updated meanwhile.
fn map(is_watched: bool) -> (Sandbox, Duration, usize) {
    let sandbox = Sandbox::new(|_| Answer::json(json!({"label": "yes"}))).with_rows(ROWS);
    sandbox.provider.keep_no_calls();
    let (end, ended) = mpsc::channel();
    let watcher = is_watched.then(|| sandbox.dashboard()).map(|ui| thread::spawn(move || watch(&ui, &ended)));
    let run = measure(&mut sandbox.map_command(&["-j", "64", "--fields", "label: yes|no", "-o", "out.csv"]));
    drop(end);
    let updates = watcher.map_or(0, |watcher| watcher.join().unwrap());
    assert_eq!(sandbox.status()["tasks"]["succeeded"], ROWS);
    (sandbox, run.wall, updates)
}

fn watch(ui: &Dashboard, ended: &Receiver<()>) -> usize {
    let (mut updates, mut rest) = (0, SHORTEST_REST);
    while ended.recv_timeout(rest) == Err(RecvTimeoutError::Timeout) {
        if updates > 0 || ui.get("/api/runs").json()["runs"] != json!([]) {
            rest = (load(ui, VIEWS[updates % VIEWS.len()]) * REST_FACTOR).clamp(SHORTEST_REST, LONGEST_REST);
            updates += 1;
        }
    }
    updates
}

/// Makes the requests that the page makes for a view, or with none for the list of runs.
fn load(ui: &Dashboard, view: &str) -> Duration {
    let started = Instant::now();
    if view.is_empty() {
        ui.get("/api/runs").json();
    } else {
        ui.view("");
        ui.view(view);
    }
    if let Some((_, event)) = view.split_once("event=") {
        ui.view(&format!("detail?event={event}"));
    }
    started.elapsed()
}
