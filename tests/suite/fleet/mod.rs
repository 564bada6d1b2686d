//! The second suite's fleet: the real binary as owner and as workers, through a real Temporal server.

mod branches;
mod bundles;
mod crashes;
mod limits;
mod sharing;
mod storage;

use crate::jobs::items;
use crate::sandbox::Sandbox;
use crate::stand_in::Call;

/// The name of the worker that made a call, told by its key.
fn caller(call: &Call) -> &str {
    call.headers["authorization"].trim_start_matches("Bearer key-of-")
}

fn tool_results(call: &Call) -> usize {
    call.body["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "tool").count()
}

#[track_caller]
fn has_bought_each_row_once(sandbox: &Sandbox, rows: usize) {
    let mut bought = items(&sandbox.calls());
    bought.sort();
    assert_eq!(bought, Vec::from_iter(0..rows));
    let usage = &sandbox.status()["usage"];
    assert_eq!([&usage["calls"], &usage["unconfirmed_calls"]], [rows, 0]);
    assert!(sandbox.query("SELECT error FROM attempts JOIN leases ON attempt = id").is_empty());
}
