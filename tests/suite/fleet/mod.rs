//! The second suite's fleet: the real binary as owner and as workers, through a real Temporal server.

mod branches;
mod crashes;
mod limits;
mod sharing;
mod storage;

use crate::stand_in::Call;

/// The name of the worker that made a call, told by its key.
fn caller(call: &Call) -> &str {
    call.headers["authorization"].trim_start_matches("Bearer key-of-")
}

fn tool_results(call: &Call) -> usize {
    call.body["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "tool").count()
}
