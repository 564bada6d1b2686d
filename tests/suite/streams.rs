//! Stdout and stderr: hostile text stays inert, and a reader that leaves costs nothing.

use std::io::{self, PipeWriter};

use crate::jobs::*;
use crate::latch::Latch;
use crate::process::Launch;
use crate::sandbox::Sandbox;
use crate::stand_in::Answer;

const ESCAPES: &str = "before\u{1b}]0;title\u{7}\u{1b}[2J\u{9b}31m\r\u{7f}after";

fn pipe_with_no_reader() -> PipeWriter {
    io::pipe().unwrap().1
}

#[test]
fn terminal_escapes_in_requests_replies_and_errors_stay_inert() {
    let sandbox = Sandbox::new(|call| match item(call) {
        Some(1) => Answer::error(400, ESCAPES).code("content_filter"),
        _ => Answer::text(ESCAPES),
    });
    let sandbox = sandbox.with_rows(2);
    let commands: [&[&str]; 8] = [
        &["run", ESCAPES, "--single"],
        &["result"],
        &["runs"],
        &["status", "--json"],
        &["map", "Label", "rows.csv", "-v"],
        &["status"],
        &["result", "--tasks"],
        &["map", ESCAPES, "rows.csv", "--dry-run"],
    ];
    for args in commands {
        let run = sandbox.ganger(args).prints("after");
        let is_obeyed = |letter: char| letter.is_control() && letter != '\n';
        assert!(!run.stdout.contains(is_obeyed) && !run.stderr.contains(is_obeyed), "{args:?}: {run:?}");
    }
    assert_eq!(sandbox.tasks()[0]["result"], ESCAPES);
}

#[test]
fn a_closed_stdout_is_no_error_and_the_answer_is_kept() {
    let sandbox = Sandbox::new(diligent);
    for args in [&["run", REQUEST, "--single", "-q"][..], &["runs"], &["status"], &["result", "--tasks"]] {
        assert_eq!(sandbox.command(args).start_into(pipe_with_no_reader()).wait().exits(0).stderr, "");
    }
    sandbox.ganger(&["result"]).exits(0).prints(MERGED);
}

#[test]
fn a_map_whose_reader_has_left_stops_spending_and_can_be_continued() {
    let release = Latch::new(1);
    let held = held_until(&release);
    let both_at_work = Latch::new(2);
    let sandbox = Sandbox::new(move |call| {
        both_at_work.meet();
        if item(call) == Some(0) { diligent(call) } else { held(call) }
    });
    let sandbox = sandbox.with_rows(5);
    let process = sandbox.map_command(&["-j", "2"]).start_into(pipe_with_no_reader());
    process.wait_until_it_says("stopping");
    release.arrive();
    process.wait().exits(130);
    assert!(sandbox.calls().len() <= 3);
    assert_eq!(sandbox.map(&[]).exits(0).column("output"), results(5));
    assert_eq!(sandbox.calls().len(), 5);
}

#[cfg(target_os = "linux")]
#[test]
fn a_result_that_could_not_be_written_is_delivered_by_the_same_command_for_free() {
    let sandbox = Sandbox::new(diligent);
    let args = ["run", REQUEST, "--single", "--fresh"];
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    sandbox.command(&args).start_into(full).wait().exits(1).says("cannot write to stdout");
    sandbox.ganger(&args).exits(0).prints(MERGED);
    assert_eq!(sandbox.calls().len(), 1);
}
