//! `ganger audit`, on sound stores and damaged ones.

use crate::jobs::{REDUCE, REQUEST, diligent, plan, splitting};
use crate::sandbox::Sandbox;

#[test]
fn every_kind_of_run_has_its_monitor() {
    let sandbox = Sandbox::new(splitting(plan(&[&[], &[], &[0]]), diligent)).with_rows(5);
    sandbox.ganger(&["run", REQUEST]).exits(0);
    sandbox.ganger(&["audit"]).exits(0).prints("3 workers keep every rule");
    sandbox.map(&["--reduce", REDUCE]).exits(0);
    assert_eq!(sandbox.ganger(&["audit", "--json"]).exits(0).json()["workers"], 5);
}

#[test]
fn each_kind_of_damage_is_named() {
    for (damage, words) in [
        ("UPDATE tasks SET name = 'row-0' WHERE name = 'row-1'", "2 workers have the id row-0"),
        ("UPDATE tasks SET role = '' WHERE name = 'row-1'", "row-1 has no type"),
        ("DELETE FROM monitors", "no monitor names row-2"),
        ("DELETE FROM monitored WHERE task = 2", "no monitor names row-1"),
        ("DELETE FROM tasks WHERE id = 2", "names a worker that the run does not have"),
        ("UPDATE monitors SET expected = 2", "expects 2 workers, but names 3"),
        ("UPDATE monitors SET launch = 9", "row-0 was launched before its monitor"),
    ] {
        let sandbox = Sandbox::new(diligent).with_rows(3);
        sandbox.map(&[]).exits(0);
        sandbox.database().execute_batch(damage).unwrap();
        sandbox.ganger(&["audit", "last"]).exits(1).prints(words);
    }
}
