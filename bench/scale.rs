//! Whether time grows in step with the rows, and memory and `status` not at all.

use std::fs::File;
use std::io::{BufRead, BufReader};

use crate::measure::{measure, seconds};
use crate::sandbox::Sandbox;
use crate::stand_in::Answer;
use crate::table::Table;

const WORKERS: &str = "64";

pub fn run() {
    println!("A CSV mapped to a CSV and reduced, at `-j {WORKERS}`, with instant replies.\n");
    let table = Table::start(["Rows", "Written", "Time", "For each row", "CPU", "Memory", "`status`"]);
    for rows in [10_000, 100_000, 1_000_000] {
        let sandbox = Sandbox::new(|_| Answer::text("done")).with_rows(rows);
        sandbox.provider.keep_no_calls();
        let run = measure(&mut sandbox.map_command(&["-j", WORKERS, "--reduce", "Sum up", "-o", "out.csv"]));
        let written = BufReader::new(File::open(sandbox.path("out.csv")).unwrap()).lines();
        let status = measure(&mut sandbox.command(&["status", "last", "--json"]));
        table.row([
            rows.to_string(),
            written.filter(|line| line.as_ref().unwrap().contains("done,succeeded")).count().to_string(),
            seconds(run.wall),
            format!("{} µs", run.wall.as_micros() / rows as u128),
            run.cpu_cell(),
            run.memory_cell(),
            format!("{} ms", status.wall.as_millis()),
        ]);
    }
}
