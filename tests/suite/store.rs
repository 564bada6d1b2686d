//! The store as a file: its version, its faults, its privacy, and sharing it between processes.

use std::fs;

use crate::jobs::*;
use crate::process::Launch;
use crate::sandbox::Sandbox;
use crate::stand_in::Answer;

/// Offsets in the header of an SQLite file.
const WRITE_FORMAT: usize = 18;
const USER_VERSION: usize = 60;

/// A map of six rows that has paused after three.
fn half_done() -> Sandbox {
    let sandbox =
        Sandbox::new(|call| if call.number == 3 { Answer::error(401, "Wrong key") } else { diligent(call) });
    let sandbox = sandbox.with_rows(6);
    sandbox.map(&["-j", "1"]).exits(4);
    // A process may exit with pages still in the log, and those would hide what a test does to the file.
    sandbox.database().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    sandbox
}

/// Runs `meanwhile` with these bytes in the store. It must buy nothing, and the run must go on once the old
/// bytes are back. Returns whether it left the file untouched.
#[track_caller]
fn loses_nothing_to(sandbox: &Sandbox, offset: usize, bytes: &[u8], meanwhile: impl FnOnce()) -> bool {
    let file = sandbox.store().join("ganger.db");
    let overwrite = |bytes: &[u8]| {
        let mut contents = fs::read(&file).unwrap();
        let old = Vec::from_iter(contents.splice(offset..offset + bytes.len(), bytes.iter().copied()));
        fs::write(&file, &contents).unwrap();
        (old, contents)
    };
    let (old, faulty) = overwrite(bytes);
    meanwhile();
    let is_untouched = fs::read(&file).unwrap() == faulty;
    overwrite(&old);
    assert_eq!(sandbox.map(&["-j", "1"]).exits(0).says("continuing").column("output"), results(6));
    assert_eq!(items(&sandbox.calls()), [0, 1, 2, 3, 3, 4, 5]);
    is_untouched
}

#[test]
fn a_store_from_a_newer_version_is_refused_and_left_as_it_is() {
    let sandbox = half_done();
    let is_untouched = loses_nothing_to(&sandbox, USER_VERSION, &999_u32.to_be_bytes(), || {
        sandbox.map(&["--fresh"]).exits(1).says("a newer ganger").says("upgrade");
        for command in ["rm", "resume", "status"] {
            sandbox.ganger(&[command, "last"]).exits(1).says("a newer ganger").says("upgrade");
        }
    });
    assert!(is_untouched);
}

#[test]
fn a_read_only_store_can_be_read_and_refuses_work_before_any_call() {
    let sandbox = half_done();
    // Modes do not bind root. SQLite opens a file read-only, for anyone, if it does not know its write format.
    let is_untouched = loses_nothing_to(&sandbox, WRITE_FORMAT, &[3], || {
        for refused in [sandbox.map(&[]), sandbox.map(&["--fresh"]), sandbox.ganger(&["resume", "last"])] {
            refused.exits(1).says("readonly").says("make the store writable");
        }
        sandbox.ganger(&["doctor", "--dry-run"]).exits(1).prints("readonly");
        assert_eq!(sandbox.ganger(&["result"]).exits(0).column("output")[..3], results(3));
    });
    assert!(is_untouched);
}

#[test]
fn a_store_with_a_damaged_header_is_named_and_left_as_it_is() {
    let sandbox = half_done();
    let is_untouched = loses_nothing_to(&sandbox, 0, &[0xff; 100], || {
        for refused in [sandbox.map(&[]), sandbox.ganger(&["runs"]), sandbox.ganger(&["rm", "last"])] {
            refused.exits(1).says("store/ganger.db").says("not a database").says(".recover");
        }
    });
    assert!(is_untouched);
}

#[test]
fn a_damaged_page_stops_the_run_before_any_call_and_doctor_finds_it() {
    for table in ["runs", "tasks", "items"] {
        let sandbox = half_done();
        let sql = "SELECT rootpage, page_size FROM sqlite_schema, pragma_page_size WHERE name = ?";
        let (page, size): (usize, usize) =
            sandbox.database().query_row(sql, [table], |row| row.try_into()).unwrap();
        let store = sandbox.store().display().to_string();
        loses_nothing_to(&sandbox, (page - 1) * size, &vec![0xff; size], || {
            sandbox.ganger(&["result"]).exits(1).says("malformed").says("ganger doctor").says(".recover");
            sandbox.ganger(&["doctor", "--dry-run"]).exits(1).prints("malformed").prints(&store);
            sandbox.map(&[]).exits(1).says("malformed");
        });
    }
}

#[test]
fn processes_that_start_together_share_one_new_store() {
    let sandbox = Sandbox::new(diligent).with_rows(5);
    let start = |prompt| sandbox.command(&["map", prompt, "rows.csv"]).start();
    for process in ["Label", "Sort", "Rate", "Count"].map(start) {
        assert_eq!(process.wait().exits(0).column("output"), results(5));
    }
    assert_eq!((sandbox.runs().len(), sandbox.calls().len()), (4, 20));
}

#[cfg(unix)]
#[test]
fn the_store_is_private_to_its_user() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = Sandbox::new(diligent).with_rows(1);
    sandbox.map(&[]).exits(0);
    for path in [sandbox.store(), sandbox.store().join("ganger.db")] {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[test]
fn what_requests_share_is_stored_once_and_each_reads_back_whole() {
    let sandbox = Sandbox::new(diligent).with_rows(200);
    let rules = "Follow the house rules. ".repeat(80);
    sandbox.ganger(&["map", &format!("{rules}{{{{text}}}} {rules}"), "rows.csv"]).exits(0);
    let stored = "SELECT (SELECT total(length(input)) + total(length(framed)) FROM steps)
        + (SELECT total(length(head || tail)) FROM frames)";
    let stored: f64 = sandbox.database().query_row(stored, [], |row| row.get(0)).unwrap();
    assert!(stored < 20.0 * 2.0 * rules.len() as f64, "{stored}");

    let mut sent = Vec::from_iter(sandbox.calls().into_iter().map(|call| call.prompt.trim().to_owned()));
    sent.sort();
    assert_eq!(
        sandbox.query("SELECT trim(whole ->> '$.messages[0].user') FROM step_inputs ORDER BY 1"),
        sent
    );
    sandbox.ganger(&["rm", "last"]).exits(0);
    assert!(!sandbox.store_holds("house rules"));
}

#[test]
fn an_answer_is_stored_as_its_tasks_result_and_outlives_a_change_to_that() {
    let sandbox = Sandbox::new(diligent).with_rows(3);
    sandbox.map(&[]).exits(0);
    assert_eq!(sandbox.query("SELECT value FROM answers"), ["", "", ""]);
    sandbox.database().execute("UPDATE tasks SET result = '\"other\"' WHERE name = 'row-1'", []).unwrap();
    assert_eq!(sandbox.map(&[]).exits(0).column("output"), results(3));
    assert_eq!(sandbox.calls().len(), 3);
}
