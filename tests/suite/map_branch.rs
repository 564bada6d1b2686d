//! `ganger map --branch`: one change across many files.

use serde_json::json;

use crate::build::{BRANCH, coder};
use crate::process::Launch;
use crate::sandbox::Sandbox;
use crate::stand_in::Answer;

const FILES: &[(&str, &str)] = &[("src/a.md", "old a\n"), ("src/b.md", "old b\n"), ("src/c.md", "fine\n")];
const MIGRATE: &str = "DO<sed -i s/old/new/ {{path}}>.";

#[test]
fn each_record_is_changed_in_a_worktree_and_still_has_its_row() {
    let sandbox = Sandbox::new(coder).with_repository(FILES);
    let run =
        sandbox.ganger(&["map", MIGRATE, "src", "--branch", BRANCH, "--verify", "test -d src"]).exits(0);
    assert_eq!(run.column("output"), ["done"; 3]);
    run.says("2 records merged onto ganger/demo, and 1 changed nothing");
    assert_eq!([sandbox.built("src/a.md"), sandbox.built("src/b.md")], ["new a", "new b"]);
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
    sandbox.has_no_worktree();
    sandbox.ganger(&["audit"]).exits(0);
}

#[test]
fn a_path_means_the_same_file_from_a_subfolder_or_when_absolute() {
    let sandbox = Sandbox::new(|call| match call.prompt.split_once("Edit ") {
        Some((_, rest)) if !call.prompt.contains("rewritten") => {
            Answer::tools(&[("write_file", json!({"path": rest.split(' ').next(), "content": "rewritten"}))])
        }
        _ => Answer::json(json!({"ok": true})),
    });
    let sandbox = sandbox.with_repository(&[("src/a.md", "a"), ("top.md", "top")]);
    let top = sandbox.path("top.md").display().to_string();
    let args = ["map", "Edit {{path}} now", "a.md", &top, "--branch", BRANCH, "--fields", "ok: bool"];
    let run = sandbox.command(&args).current_dir(sandbox.path("src")).finish().exits(0);
    assert_eq!(run.column("output"), [json!({"ok": true}), json!({"ok": true})]);
    assert_eq!([sandbox.built("src/a.md"), sandbox.built("top.md")], ["rewritten"; 2]);
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_record_that_fails_the_check_is_a_failed_row_and_is_not_merged() {
    let sandbox = Sandbox::new(coder).with_repository(FILES);
    let run = sandbox
        .ganger(&["map", MIGRATE, "src", "--branch", BRANCH, "--verify", "grep old src/b.md"])
        .exits(3);
    assert_eq!(run.column("status"), ["succeeded", "failed", "succeeded"]);
    assert_eq!([sandbox.built("src/a.md"), sandbox.built("src/b.md")], ["new a", "old b"]);
}

#[test]
fn options_that_make_no_sense_are_refused() {
    let sandbox = Sandbox::new(coder).with_rows(1);
    sandbox.map(&["--branch", BRANCH]).exits(2).says("not in a git repository");
    sandbox.map(&["--verify", "true"]).exits(2).says("need --branch");
    sandbox.map(&["--branch", BRANCH, "--batch-size", "2"]).exits(2);
    assert!(!sandbox.store().exists());
}
