//! The store as a file: its version, its privacy, and sharing it between processes.

use rusqlite::Connection;

use crate::jobs::*;
use crate::process::Launch;
use crate::sandbox::Sandbox;

#[test]
fn a_store_from_a_newer_version_is_refused_and_left_as_it_is() {
    let sandbox = Sandbox::new(diligent).with_rows(1);
    sandbox.map(&[]).exits(0);
    let store = sandbox.store().join("ganger.db");
    Connection::open(&store).unwrap().pragma_update(None, "user_version", 999).unwrap();
    let before = std::fs::read(&store).unwrap();
    sandbox.map(&["--fresh"]).exits(1).says("a newer ganger").says("upgrade");
    sandbox.ganger(&["rm", "last"]).exits(1).says("a newer ganger");
    assert!(std::fs::read(&store).unwrap() == before);
    assert_eq!(sandbox.calls().len(), 1);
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
