//! `--detach`, `wait`, `status --watch` and `cancel`.

use std::os::unix::process::CommandExt;

use crate::jobs::{diligent, held_until, results};
use crate::latch::Latch;
use crate::process::{Launch, wait_until};
use crate::sandbox::Sandbox;

const TWO_STEPS: &str = r#"task = [{id = "a", command = "echo x >> a; echo first"},
    {id = "b", needs = ["a"], command = "touch started; until test -e go; do sleep 0.01; done"},
    {id = "c", needs = ["b"], command = "true"}]"#;

#[test]
fn a_detached_map_is_running_at_once_and_wait_delivers_its_rows() {
    let release = Latch::new(1);
    let sandbox = Sandbox::new(held_until(&release)).with_rows(3);
    let id = sandbox.map(&["--detach"]).exits(0).stdout.trim().to_owned();
    assert_eq!([&sandbox.status()["run"], &sandbox.status()["status"]], [&id, "running"]);
    sandbox.map(&[]).exits(2).says("already running");
    sandbox.ganger(&["wait", &id, "--timeout", "0.05"]).exits(124);

    let waiter = sandbox.command(&["wait", &id]).start();
    release.arrive();
    assert_eq!(waiter.wait().exits(0).column("output"), results(3));
    assert_eq!(sandbox.calls().len(), 3);
}

#[test]
fn a_detached_run_outlives_its_terminal_and_wait_exits_as_it_did() {
    let sandbox = Sandbox::new(diligent).with_job(&TWO_STEPS.replace("\"true\"", "\"false\""));
    let mut shell = std::process::Command::new("/bin/sh");
    let ganger = sandbox.job_command(&[]);
    shell.args(["-c", r#""$0" run -f job.toml --detach; kill -s HUP 0"#]).arg(ganger.get_program());
    shell.env_clear().envs(ganger.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell.current_dir(sandbox.path(".")).process_group(0).finish();
    sandbox.write("go", "");
    assert_eq!(sandbox.ganger(&["wait", "--json"]).exits(3).json()["tasks"]["succeeded"], 2);
}

#[test]
fn cancel_keeps_what_finished_and_resume_does_the_rest() {
    let sandbox = Sandbox::new(diligent).with_job(TWO_STEPS);
    let ganger = sandbox.job_command(&[]).start();
    sandbox.wait_for("started");
    let summary = sandbox.ganger(&["cancel", "last", "--json"]).exits(0).json();
    assert_eq!(summary["status"], "cancelled");
    assert_eq!([&summary["tasks"]["succeeded"], &summary["tasks"]["cancelled"]], [1, 2]);
    ganger.wait().exits(130).says("cancelled");
    sandbox.ganger(&["wait"]).exits(130);
    assert_eq!(sandbox.tasks()[0]["result"], "first");

    sandbox.write("go", "");
    sandbox.ganger(&["resume", "last", "--detach"]).exits(0);
    sandbox.ganger(&["wait"]).exits(0);
    assert_eq!(sandbox.read("a"), "x\n");
    let finished = sandbox.status();
    sandbox.ganger(&["cancel", "last"]).exits(0).says("already ended");
    assert_eq!((&finished["status"], sandbox.status()), (&"succeeded".into(), finished.clone()));
}

#[test]
fn wait_notices_a_dead_owner_and_cancel_needs_none() {
    let sandbox = Sandbox::new(diligent).with_job(TWO_STEPS);
    let ganger = sandbox.job_command(&["--signals", "out"]).start();
    sandbox.wait_for("started");
    let waiter = sandbox.command(&["wait"]).start();
    ganger.kill();
    waiter.wait().exits(130).says("interrupted");
    assert_eq!(sandbox.ganger(&["cancel", "--json"]).exits(0).json()["tasks"]["cancelled"], 2);
    assert!(sandbox.path("out/.signals/c.fail").exists());
}

#[test]
fn watch_follows_a_run_to_its_end() {
    let sandbox = Sandbox::new(diligent).with_job(TWO_STEPS);
    sandbox.job(&["--detach"]).exits(0);
    let watcher = sandbox.command(&["status", "--watch", "--json"]).start();
    wait_until("a first line", || watcher.stdout().contains('\n'));
    sandbox.write("go", "");
    let statuses = watcher.wait().exits(0).column("status");
    assert_eq!([statuses.first().unwrap(), statuses.last().unwrap()], ["running", "succeeded"]);
}

#[test]
fn an_error_in_the_background_reaches_whoever_waits() {
    let release = Latch::new(1);
    let sandbox = Sandbox::new(held_until(&release)).with_rows(1);
    sandbox.write("out/keep", "");
    sandbox.map(&["--detach", "-o", "out/rows.csv"]).exits(0);
    std::fs::remove_dir_all(sandbox.path("out")).unwrap();
    sandbox.write("out", "no longer a folder");
    release.arrive();
    sandbox.ganger(&["wait"]).exits(1).says("rows.csv");
}

#[test]
fn eight_runs_share_one_store() {
    let sandbox = Sandbox::new(diligent).with_rows(40);
    let runs: Vec<_> = (0..8)
        .map(|n| sandbox.command(&["map", &format!("Way {n}: {{{{text}}}}"), "rows.csv"]).start())
        .collect();
    runs.into_iter().for_each(|run| assert_eq!(run.wait().exits(0).column("output"), results(40)));
}
