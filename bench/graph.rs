//! Whether tasks start the moment that they can, and whether runs get in each other's way in one store.

use std::time::Instant;

use crate::measure::{measure, seconds};
use crate::process::Launch;
use crate::sandbox::Sandbox;
use crate::stand_in::Answer;
use crate::table::Table;

const TWO_BRANCHES: &str = r#"task = [
    {id = "a", command = "sleep 0.1"}, {id = "c", needs = ["a"], command = "sleep 2"},
    {id = "b", command = "sleep 2"}, {id = "d", needs = ["b"], command = "sleep 0.1"},
    {id = "e", needs = ["c", "d"], command = "true"}]"#;

pub fn branches() {
    println!("a (0.1 s) then c (2 s), beside b (2 s) then d (0.1 s), joined by e. The ideal is 2.1 s.\n");
    let sandbox = Sandbox::new(|_| Answer::hang()).with_job(TWO_BRANCHES);
    let mut times = [(); 5].map(|()| measure(&mut sandbox.job_command(&[])).wall);
    times.sort();
    Table::start(["Fastest of 5", "Median", "Slowest"]).row([0, 2, 4].map(|rank| seconds(times[rank])));
}

pub fn sharing() {
    println!("While one run imports a million rows, seven others at a time map 200 rows each.\n");
    let sandbox = Sandbox::new(|_| Answer::text("done")).with_rows(1_000_000);
    sandbox.provider.keep_no_calls();
    sandbox.write("few.csv", (0..200).fold("text\n".to_owned(), |rows, n| rows + &format!("row {n}\n")));
    let small = |name: String| sandbox.command(&["map", &name, "few.csv", "--fresh"]).start();
    let started = Instant::now();
    let large = sandbox.map_command(&["-j", "64", "-o", "out.jsonl"]).start();
    let (mut others, mut slowest) = (0, started.elapsed());
    while !large.says("records") {
        let round = Instant::now();
        let runs: Vec<_> = (0..7).map(|n| small(format!("Way {n}"))).collect();
        others += runs.len();
        runs.into_iter().for_each(|run| drop(run.wait().exits(0)));
        slowest = slowest.max(round.elapsed());
    }
    let import = started.elapsed();
    let id =
        sandbox.database().query_row("SELECT id FROM runs WHERE title LIKE 'Label%'", [], |row| row.get(0));
    let id: String = id.unwrap();
    let has_succeeded = sandbox.command(&["wait", &id]).output().unwrap().status.success();
    Table::start(["Import", "Other runs, all of which must succeed", "Slowest seven", "The large run"]).row(
        [
            seconds(import),
            others.to_string(),
            seconds(slowest),
            if has_succeeded { "succeeded" } else { "FAILED" }.into(),
        ],
    );
}
