//! Ways in which users of other orchestrators have lost work or paid twice.

use crate::jobs::*;
use crate::latch::Latch;
use crate::lives::Lives;
use crate::sandbox::Sandbox;
use crate::stand_in::Answer;

#[test]
fn stuck_workers_do_not_cost_the_finished_results() {
    let sandbox = Sandbox::new(|call| match item(call) {
        Some(1) => Answer::error(500, "out of order"),
        Some(3) => Answer::hang(),
        _ => diligent(call),
    });
    let sandbox = sandbox.with_rows(5);
    let run = sandbox.map(&["--task-timeout", "3s", "--retries", "0"]).exits(3);
    let run = run.says("row-1: ").says("out of order").says("row-3: timed out");
    assert_eq!(run.column("status"), ["succeeded", "failed", "succeeded", "failed", "succeeded"]);
    assert_eq!(marks(&run.stdout, "result"), [0, 2, 4]);
    assert_eq!(sandbox.status()["status"], "partial");
}

#[test]
fn twenty_workers_that_finish_at_once_all_keep_their_results_in_order() {
    let together = Latch::new(20);
    let sandbox = Sandbox::new(move |call| {
        together.meet();
        diligent(call)
    });
    assert_eq!(sandbox.with_rows(20).map(&["-j", "20"]).exits(0).column("output"), results(20));
}

#[test]
fn one_run_never_has_two_owners() {
    let release = Latch::new(1);
    let sandbox = Sandbox::new(held_until(&release)).with_rows(3);
    let owner = sandbox.start_map(&[]);
    sandbox.provider.wait_for_calls(3);
    sandbox.map(&[]).exits(2).says("already running");
    sandbox.ganger(&["resume", "last"]).exits(2).says("already running");
    sandbox.ganger(&["rm", "last"]).exits(2).says("already running");
    assert_eq!(sandbox.status()["status"], "running");
    release.arrive();
    assert_eq!(owner.wait().exits(0).column("output"), results(3));
    assert_eq!((sandbox.calls().len(), sandbox.runs().len()), (3, 1));
}

#[test]
fn resume_sends_only_the_two_calls_that_failed() {
    let sandbox = Sandbox::new(refusing_once(&[3, 89])).with_rows(102);
    sandbox.map(&[]).exits(3).says("ganger resume");
    assert_eq!(sandbox.calls().len(), 102);
    assert_eq!(sandbox.ganger(&["resume", "last", "-j", "1"]).exits(0).column("output"), results(102));
    assert_eq!(items(&sandbox.calls()[102..]), [3, 89]);
}

#[test]
fn three_stages_killed_at_random_points_repeat_no_recorded_call() {
    let stages = plan(&[&[], &[], &[], &[], &[0], &[0, 1], &[2], &[3], &[4], &[5, 6], &[6], &[7]]);
    for seed in 1..=2 {
        let lives = Lives::new(seed, 3, 4);
        let sandbox = lives.sandbox(splitting(stages.clone(), diligent));
        lives.live(&sandbox, &mut sandbox.command(&["run", REQUEST, "-j", "2"]), "t").exits(0).prints(MERGED);
        let calls = sandbox.calls();
        let merge = calls.iter().rfind(|call| is_merge(call)).unwrap();
        assert_eq!(marks(&merge.prompt, "result"), Vec::from_iter(0..12));
        assert!(calls.len() <= 14 + 3 * 2, "seed {seed}: {} calls", calls.len());
    }
}

#[test]
fn a_plan_that_is_always_cut_off_fails_the_run_and_no_task_is_invented() {
    let sandbox = Sandbox::new(|_| Answer::cut_short(r#"{"tasks": [{"id": "a", "prompt": "Do it"}, {"id"#));
    assert_eq!(sandbox.ganger(&["run", REQUEST]).exits(1).says("cut off").stdout, "");
    assert_eq!(sandbox.status()["tasks"]["total"], 1);
    assert_eq!(sandbox.calls().len(), 2, "once more with a higher limit, which the reply stops far short of");
    assert!(sandbox.calls().iter().all(is_split));
}

#[test]
fn failed_calls_count_as_failed_and_every_success_reaches_the_merge() {
    let failing: Vec<_> = (0..100).filter(|n| n % 5 < 3).collect();
    let sandbox = Sandbox::new(refusing_once(&failing)).with_rows(100);
    let summary = sandbox.map(&["--reduce", REDUCE, "--json"]).exits(3).json();
    assert_eq!([&summary["records"]["succeeded"], &summary["records"]["failed"]], [40, 60]);
    assert_eq!(summary["failures"].as_array().unwrap().len(), 60);
    assert_eq!(
        marks(&sandbox.calls()[100].prompt, "result"),
        Vec::from_iter((0..100).filter(|n| n % 5 >= 3))
    );
}

#[test]
fn sixty_four_workers_run_at_once_and_the_process_ends_with_the_last_reply() {
    let together = Latch::new(64);
    let sandbox = Sandbox::new(move |call| {
        together.meet();
        diligent(call)
    });
    let sandbox = sandbox.with_rows(100);
    sandbox.map(&["-j", "64"]).exits(0);
    assert_eq!((sandbox.provider.peak_in_flight(), sandbox.calls().len()), (64, 100));
}
