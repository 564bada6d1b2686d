//! Quick rows share activities, and neither a slow row nor a death loses the others' work.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use serde_json::json;

use super::has_bought_each_row_once;
use crate::jobs::*;
use crate::latch::Latch;
use crate::process::{Launch, wait_until};
use crate::sandbox::Sandbox;
use crate::stand_in::Answer;
use crate::temporal::Temporal;

const ROWS: usize = 400;

/// Gives `slow` the first call that shares a bundle with others. Returns that call's row too, once there is one.
fn with_slow_row(
    slow: impl Fn() -> Option<Answer> + Send + Sync + 'static,
) -> (Sandbox, Arc<OnceLock<usize>>) {
    let (store, slow_row) = (Arc::new(OnceLock::<PathBuf>::new()), Arc::new(OnceLock::new()));
    let (file, chosen) = (Arc::clone(&store), Arc::clone(&slow_row));
    let sandbox = Sandbox::new(move |call| {
        let sql = "SELECT count(*) > 2 FROM leases WHERE state ->> '$.cursor.bundle' = (
            SELECT state ->> '$.cursor.bundle' FROM leases WHERE state ->> '$.cursor.attempt' LIKE ?)";
        let row = item(call).unwrap();
        let is_bundled = || {
            let database = rusqlite::Connection::open(file.get().unwrap()).unwrap();
            database.query_row(sql, [format!("%/row-{row}/%")], |found| found.get(0)).unwrap()
        };
        let is_slow = chosen.get().is_none() && is_bundled() && chosen.set(row).is_ok();
        is_slow.then(&slow).flatten().unwrap_or_else(|| diligent(call))
    });
    store.set(sandbox.store().join("ganger.db")).unwrap();
    (sandbox.with_rows(ROWS), slow_row)
}

fn with_held_row(gate: &Latch) -> (Sandbox, Arc<OnceLock<usize>>) {
    let gate = gate.clone();
    with_slow_row(move || {
        gate.wait();
        None
    })
}

fn wait_for_the_others(sandbox: &Sandbox) {
    sandbox.provider.wait_for_calls(ROWS);
    wait_until("the other rows are done", || sandbox.status()["tasks"]["succeeded"] == ROWS - 1);
}

#[test]
#[ignore = "needs a Temporal server"]
fn a_slow_row_holds_up_no_other_in_its_bundle_and_is_collected_by_the_next_owner() {
    let (temporal, gate) = (Temporal::start(), Latch::new(1));
    let (sandbox, slow_row) = with_held_row(&gate);
    let worker = sandbox.worker(&temporal, "a", &["-j", "6", "-v"]);
    let mut map = sandbox.fleet_map(&temporal, &["-j", "32", "--token-budget", "10000000"]);
    let run = map.start();
    wait_for_the_others(&sandbox);
    run.kill();
    gate.arrive();
    worker.wait_until_it_says(&format!("finished row-{} ", slow_row.get().unwrap()));

    assert_eq!(map.finish().exits(0).column("output"), results(ROWS));
    has_bought_each_row_once(&sandbox, ROWS);
    assert!(sandbox.provider.peak_in_flight() <= 6);
    sandbox.ganger(&["audit"]).exits(0);
}

#[test]
#[ignore = "needs a Temporal server"]
fn a_worker_that_dies_with_a_bundle_open_loses_no_row_that_it_has_reported() {
    let (temporal, (sandbox, slow_row)) = (Temporal::start(), with_slow_row(|| Some(Answer::hang())));
    let first = sandbox.worker(&temporal, "a", &[]);
    let run = sandbox.fleet_map(&temporal, &["-j", "32"]).start();
    wait_for_the_others(&sandbox);
    let _second = sandbox.worker(&temporal, "b", &[]);
    first.kill();

    assert_eq!(run.wait().exits(0).column("output"), results(ROWS));
    assert_eq!(items(&sandbox.calls()[ROWS..]), [*slow_row.get().unwrap()]);
}

#[test]
#[ignore = "needs a Temporal server"]
fn rows_that_need_a_second_call_or_much_room_go_on_alone_even_in_one_slot() {
    let text =
        |row: usize| if (120..124).contains(&row) { "x".repeat(600_000) } else { format!("result-{row}.") };
    let sandbox = Sandbox::new(move |call| match item(call).unwrap() {
        row if row % 10 == 5 && call.body["messages"].to_string().matches("no JSON").count() == 0 => {
            Answer::text("no JSON")
        }
        row => Answer::json(json!({"label": text(row)})),
    });
    let (temporal, sandbox) = (Temporal::start(), sandbox.with_rows(200));
    let _worker = sandbox.worker(&temporal, "a", &["-j", "1"]);
    let run = sandbox.fleet_map(&temporal, &["-j", "32", "--fields", "label"]).finish().exits(0);
    assert!(run.column("output") == Vec::from_iter((0..200).map(|row| json!({"label": text(row)}))));
    assert_eq!((sandbox.calls().len(), sandbox.provider.peak_in_flight()), (220, 1));
    assert!(temporal.holds("/bundle"));
}

#[test]
#[ignore = "needs a Temporal server"]
fn rows_that_wait_behind_a_slow_one_go_to_another_worker() {
    let (temporal, gate) = (Temporal::start(), Latch::new(1));
    let (sandbox, slow_row) = with_held_row(&gate);
    let _first = sandbox.worker(&temporal, "a", &["-j", "1"]);
    let run = sandbox.fleet_map(&temporal, &["-j", "8"]).start();
    wait_until("a row is held", || slow_row.get().is_some());
    let _second = sandbox.worker(&temporal, "b", &[]);
    wait_for_the_others(&sandbox);
    gate.arrive();

    assert_eq!(run.wait().exits(0).column("output"), results(ROWS));
    has_bought_each_row_once(&sandbox, ROWS);
}
