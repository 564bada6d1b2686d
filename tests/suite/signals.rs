//! `ganger signal` and `ganger monitor`.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::process::{Finished, Launch, Process};
use crate::sandbox::Sandbox;
use crate::stand_in::Answer;

fn sandbox() -> Sandbox {
    Sandbox::new(|_| Answer::text("unused"))
}

fn signal(sandbox: &Sandbox, args: &[&str]) {
    sandbox.ganger(&[&["signal", "out"], args].concat()).exits(0);
}

fn monitor(sandbox: &Sandbox, options: &str) -> Finished {
    start(sandbox, options).wait()
}

fn start(sandbox: &Sandbox, options: &str) -> Process {
    sandbox.command(&Vec::from_iter(["monitor", "out"].into_iter().chain(options.split(' ')))).start()
}

fn waiting(sandbox: &Sandbox, options: &str) -> Process {
    let monitor = start(sandbox, options);
    monitor.wait_until_it_says("waiting for");
    monitor
}

/// A signal from another program, last written `age` seconds ago.
fn put(sandbox: &Sandbox, name: &str, contents: impl AsRef<[u8]>, age: u64) {
    let name = format!("out/.signals/{name}");
    sandbox.write(&name, contents);
    let file = File::options().write(true).open(sandbox.path(&name)).unwrap();
    file.set_modified(SystemTime::now() - Duration::from_secs(age)).unwrap();
}

fn each(summary: &Value, key: &str) -> Value {
    summary["worker_findings"].as_array().unwrap().iter().map(|finding| finding[key].clone()).collect()
}

#[test]
fn a_signal_is_lines_that_any_program_can_read() {
    let sandbox = sandbox();
    sandbox.write("report.md", "12345");
    signal(&sandbox, &["a", "--fail", "no disk"]);
    assert!(sandbox.read("out/.signals/a.fail").contains("\nerror: no disk\n"));
    signal(&sandbox, &["a", "--path", "report.md", "--summary", "- fine", "--metric", "files=12"]);
    let text = sandbox.read("out/.signals/a.done");
    assert!(text.starts_with("path: report.md\nsize: 5\nstatus: success\ncreated_at: 2"), "{text}");
    assert!(text.ends_with("summary: - fine\nmetric.files: 12\n"), "{text}");
    assert_eq!(fs::read_dir(sandbox.path("out/.signals")).unwrap().count(), 1);
}

#[test]
fn the_monitor_waits_for_a_folder_that_is_not_there_and_sums_every_form() {
    let sandbox = sandbox();
    let monitor = waiting(&sandbox, "--expected 4");
    signal(&sandbox, &["../a", "--summary", "one\nstatus: fail", "--metric", "files=12"]);
    put(&sandbox, "b.done", r#"{"worker_id": "bee", "summary": "two", "metrics": {"files": 30}}"#, 0);
    put(&sandbox, "c.done", "", 0);
    put(&sandbox, "d.done", "all good\n", 0);
    let summary = monitor.wait().exits(0).json();
    assert_eq!(each(&summary, "worker_id"), json!(["../a", "bee", "c", "d"]));
    assert_eq!(each(&summary, "summary"), json!(["one\nstatus: fail", "two", null, "all good"]));
    assert_eq!(summary["combined_metrics"], json!({"files": 42}));
    assert_eq!(summary["completion_status"], "SUCCESS");
}

#[test]
fn a_folder_that_is_made_again_starts_afresh() {
    let sandbox = sandbox();
    signal(&sandbox, &["old"]);
    let monitor = waiting(&sandbox, "--expected 2");
    fs::remove_dir_all(sandbox.path("out")).unwrap();
    signal(&sandbox, &["a"]);
    signal(&sandbox, &["b"]);
    assert_eq!(each(&monitor.wait().exits(0).json(), "worker_id"), json!(["a", "b"]));
}

#[test]
fn a_worker_counts_once_and_its_newest_signal_stands() {
    let sandbox = sandbox();
    put(&sandbox, "a.fail", "first try", 20);
    put(&sandbox, "a.done", r#"{"worker_id": "alpha"}"#, 10);
    put(&sandbox, "b.done", "", 20);
    put(&sandbox, "b.fail", "second try", 10);
    put(&sandbox, "c.done", "status: fail\nerror: said so\n", 10);
    let summary = monitor(&sandbox, "--expected 4 --timeout 0.1").exits(124).says("1 unnamed worker").json();
    assert_eq!(each(&summary, "error"), json!([null, "second try", "said so"]));
    assert_eq!(monitor(&sandbox, "--expected 3").exits(3).json()["workers_failed"], 2);
    monitor(&sandbox, "--worker b --worker c").exits(1);
    monitor(&sandbox, "--worker a").exits(0);
    monitor(&sandbox, "--worker alpha").exits(0);
}

#[test]
fn the_time_out_names_who_is_missing_and_no_stranger_stands_in() {
    let sandbox = sandbox();
    for name in ["a", "x", "y"] {
        signal(&sandbox, &[name]);
    }
    let summary = monitor(&sandbox, "--worker a --worker b --timeout 0.1").exits(124).says("for b").json();
    assert_eq!((&summary["workers_missing"], &summary["workers_completed"]), (&json!(["b"]), &json!(1)));
    assert_eq!(summary["monitor_status"], "timeout");
    monitor(&sandbox, "--expected 3 --worker b --timeout 0.1").exits(124);
    monitor(&sandbox, "--expected 3 --worker a").exits(0);
}

#[test]
fn stale_signals_are_passed_over() {
    let sandbox = sandbox();
    put(&sandbox, "old.done", "", 3600);
    let monitor = waiting(&sandbox, "--expected 1 --since 10m");
    signal(&sandbox, &["new"]);
    assert_eq!(each(&monitor.wait().exits(0).json(), "worker_id"), json!(["new"]));
}

#[cfg(target_os = "linux")]
#[test]
fn a_signal_that_is_still_being_written_is_not_final() {
    use std::io::Write;

    for (first, rest) in
        [("", r#"{"summary": "whole"}"#), (r#"{"summ"#, r#"ary": "whole"}"#), ("size: 1\n", "summary: whole")]
    {
        let sandbox = sandbox();
        fs::create_dir_all(sandbox.path("out/.signals")).unwrap();
        let (patient, hasty) =
            (waiting(&sandbox, "--expected 1"), waiting(&sandbox, "--expected 1 --timeout 2"));
        let mut file = File::create(sandbox.path("out/.signals/a.done")).unwrap();
        file.write_all(first.as_bytes()).unwrap();
        assert_eq!(hasty.wait().exits(124).says("a is half written").json()["workers_missing"], json!(["a"]));
        file.write_all(rest.as_bytes()).unwrap();
        drop(file);
        assert_eq!(each(&patient.wait().exits(0).json(), "summary"), json!(["whole"]));
    }
}

#[test]
fn a_signal_that_never_completes_is_a_failure() {
    let sandbox = sandbox();
    put(&sandbox, "a.done", r#"{"summary": "cut"#, 4);
    monitor(&sandbox, "--expected 1").exits(1).prints("JSON that was cut off");
}

#[test]
fn untidy_and_huge_files_are_read() {
    let sandbox = sandbox();
    let utf16 = "\u{feff}{\"summary\": \"wide\"}".encode_utf16().flat_map(u16::to_le_bytes);
    put(&sandbox, "a.done", "\u{feff}Summary: marked\r\nmetric.n: 2\r\n", 1);
    put(&sandbox, "b.done", Vec::from_iter(utf16), 1);
    put(&sandbox, "c.done", b"summary: caf\xe9\n", 1);
    put(&sandbox, "d.done", format!("summary: long\n{}", "x".repeat(9 << 20)), 1);
    put(&sandbox, "e.done", format!("{{\"summary\": \"{}\"}}", "x".repeat(9 << 20)), 10);
    let summary = monitor(&sandbox, "--expected 5").exits(3).prints("over 8 MiB").json();
    assert_eq!(each(&summary, "summary"), json!(["marked", "wide", "caf\u{fffd}", "long", null]));
    assert_eq!(summary["combined_metrics"], json!({"n": 2}));
}

#[cfg(unix)]
#[test]
fn drafts_folders_and_pipes_are_no_signals() {
    let sandbox = sandbox();
    for name in ["a.done.tmp", ".b.done", "c.done~", "d.done/inside"] {
        put(&sandbox, name, "", 10);
    }
    let pipe = std::process::Command::new("mkfifo").arg(sandbox.path("out/.signals/e.done")).status();
    assert!(pipe.unwrap().success());
    assert_eq!(
        monitor(&sandbox, "--expected 1 --timeout 0.1").exits(124).json()["worker_findings"],
        json!([])
    );
}

#[cfg(unix)]
#[test]
fn the_rescan_finds_what_no_event_tells_of() {
    let sandbox = sandbox();
    fs::create_dir_all(sandbox.path("out/.signals")).unwrap();
    std::os::unix::fs::symlink(sandbox.path("elsewhere"), sandbox.path("out/.signals/a.done")).unwrap();
    let monitor = waiting(&sandbox, "--expected 1");
    sandbox.write("elsewhere", "found");
    monitor.wait().exits(0).prints("found");
}

#[cfg(unix)]
#[test]
fn ctrl_c_prints_what_there_is() {
    let sandbox = sandbox();
    signal(&sandbox, &["a"]);
    let monitor = waiting(&sandbox, "--worker a --worker b");
    monitor.signal("INT");
    let summary = monitor.wait().exits(130).json();
    assert_eq!((each(&summary, "worker_id"), &summary["workers_missing"]), (json!(["a"]), &json!(["b"])));
}

#[test]
fn ten_thousand_signals_are_all_counted() {
    let sandbox = sandbox();
    let monitor = waiting(&sandbox, "--expected 10000");
    for worker in 0..10_000 {
        sandbox.write(&format!("out/.signals/{worker}.done"), r#"{"metrics": {"n": 1}}"#);
    }
    assert_eq!(monitor.wait().exits(0).json()["combined_metrics"]["n"], 10_000);
}

#[test]
fn wrong_usage_is_refused() {
    let sandbox = sandbox();
    monitor(&sandbox, "--json").exits(2).says("--expected");
    monitor(&sandbox, "--expected 1 --worker a --worker b").exits(2).says("names 2 workers");
    monitor(&sandbox, "--expected 1 --since yesterday").exits(2).says("an age such as 10m");
    sandbox.ganger(&["signal", "out", "a", "--metric", "files"]).exits(2).says("KEY=VALUE");
    sandbox.write("out", "a file");
    monitor(&sandbox, "--expected 1").exits(2).says("cannot watch");
    sandbox.ganger(&["signal", "out", "a"]).exits(2).says("cannot create");
}
