//! What the same command, typed again, pays for; and what signals do to calls in flight.

use crate::jobs::{REQUEST, diligent, held_until, items, plan, refusing_once, results, splitting};
use crate::latch::Latch;
use crate::process::{Launch, wait_until};
use crate::sandbox::Sandbox;
use crate::stand_in::Answer;

#[test]
fn a_cap_holds_until_it_is_lifted() {
    let sandbox = Sandbox::new(diligent).with_rows(50);
    sandbox.map(&["--token-budget", "400", "--max-tokens", "10", "-j", "1"]).exits(4);
    let calls = sandbox.calls().len();
    sandbox.map(&["--max-tokens", "10"]).exits(4);
    sandbox.ganger(&["resume", "last"]).exits(4);
    assert_eq!(sandbox.calls().len(), calls);
    sandbox.map(&["--max-tokens", "10", "--token-budget", "none"]).exits(0);
    assert_eq!((sandbox.calls().len(), sandbox.runs().len()), (50, 1));
}

#[test]
fn after_a_partial_run_only_what_failed_is_paid_for() {
    let sandbox = Sandbox::new(refusing_once(&[1])).with_rows(3);
    sandbox.map(&["--fresh"]).exits(3);
    assert_eq!(sandbox.map(&["--fresh"]).exits(0).column("output"), results(3));
    assert_eq!(items(&sandbox.calls()[3..]), [1]);

    let sandbox = Sandbox::new(splitting(plan(&[&[], &[], &[]]), refusing_once(&[1])));
    sandbox.ganger(&["run", REQUEST, "--fresh"]).exits(3);
    let calls = sandbox.calls().len();
    sandbox.ganger(&["run", REQUEST, "--fresh"]).exits(0);
    assert_eq!((items(&sandbox.calls()[calls..]), sandbox.calls().len()), (vec![1], calls + 2));
}

#[test]
fn a_finished_job_runs_again() {
    let sandbox = Sandbox::new(diligent).with_job("task = [{id = 'a', command = 'echo ran >> log'}]");
    for _ in 0..2 {
        sandbox.job(&[]).exits(0);
    }
    assert_eq!(sandbox.read("log"), "ran\nran\n");
}

#[test]
fn a_job_that_died_between_its_success_and_its_result_is_not_run_again() {
    let sandbox = Sandbox::new(diligent).with_job("task = [{id = 'a', command = 'echo ran | tee -a log'}]");
    sandbox.job(&[]).exits(0);
    sandbox.database().execute("UPDATE runs SET delivered = 0", []).unwrap();
    sandbox.job(&[]).exits(0).says("returning to finished run").prints("ran");
    assert_eq!(sandbox.read("log"), "ran\n");
}

#[test]
fn a_run_is_not_continued_over_files_that_have_changed() {
    let sandbox = Sandbox::new(|call| match call.number {
        0 => Answer::error(401, "no"),
        _ => Answer::text("It is not in the files."),
    });
    let run = ["run", "What is the colour?", "a.txt", "--single"];
    sandbox.write("a.txt", "The colour is red.");
    sandbox.ganger(&run).exits(4);
    sandbox.write("a.txt", "The colour is tan.");
    sandbox.ganger(&["resume", "last"]).exits(2).says("have changed");
    sandbox.ganger(&run).exits(0);
    assert!(sandbox.runs().len() == 2 && sandbox.calls()[1].prompt.contains("tan"));
}

#[test]
fn a_hang_up_stops_a_run_and_keeps_its_replies() {
    let release = Latch::new(1);
    let sandbox = Sandbox::new(held_until(&release)).with_rows(4);
    let run = sandbox.start_map(&["-j", "2"]);
    sandbox.provider.wait_for_calls(2);
    run.signal("HUP");
    run.wait_until_it_says("stopping");
    release.arrive();
    run.wait().exits(130);
    sandbox.map(&[]).exits(0);
    assert_eq!(sandbox.calls().len(), 4);
}

#[cfg(target_os = "linux")]
#[test]
fn replies_that_came_during_ctrl_z_are_used_and_other_runs_go_on() {
    let release = Latch::new(1);
    let sandbox = Sandbox::new(held_until(&release)).with_rows(2);
    let run = sandbox.start_map(&["--task-timeout", "2s"]);
    sandbox.provider.wait_for_calls(2);
    run.signal("TSTP");
    let state = format!("/proc/{}/stat", run.id());
    wait_until("it is suspended", || std::fs::read_to_string(&state).unwrap().contains(") T "));
    release.arrive();
    let outlasting = "task = [{id = 'a', command = 'sleep 2.5'}]";
    sandbox.write("job.toml", outlasting);
    sandbox.job_command(&[]).finish().exits(0);
    run.signal("CONT");
    assert_eq!(run.wait().exits(0).column("output"), results(2));
    assert_eq!(sandbox.calls().len(), 2);
}

/// Starts a job whose first command reads `file`, and stops it with `signal` during its second.
fn stopped_job(top: &str, first: &str, file: &str, signal: &str) -> Sandbox {
    let sandbox = Sandbox::new(diligent).with_job(&format!(
        "{top}\ntask = [{{id = 'a', command = 'echo ran >> runs; {first}'}}, {{id = 'b', needs = ['a'], command = '\
         echo ran >> runs; test -e ../begun || {{ touch ../begun; sleep 60; }}; echo $GANGER_RESULT_A $(cat {file}) > seen'}}]"
    ));
    sandbox.write(".gitignore", "ignored/\n");
    sandbox.write(file, "v1");
    let run = sandbox.job_command(&[]).start();
    sandbox.wait_for("../begun");
    // A file's time is coarser than the journal's.
    std::thread::sleep(std::time::Duration::from_millis(30));
    run.signal(signal);
    run.wait();
    sandbox
}

#[test]
fn a_job_is_not_continued_over_files_that_its_commands_may_have_read() {
    for (first, file) in
        [("cat data.txt", "data.txt"), ("cat */*", "ignored/data"), ("cat ../data", "../data")]
    {
        let sandbox = stopped_job("", first, file, "TERM");
        sandbox.write(file, "v2");
        sandbox.job(&[]).exits(0).says("new run").says("data");
        assert_eq!(sandbox.read("seen"), "v2 v2\n", "{file}");
    }
}

#[test]
fn after_a_kill_the_user_says_who_changed_a_file() {
    for top in ["", "paths = ['.']"] {
        let sandbox = stopped_job(top, "cat data.txt", "data.txt", "KILL");
        sandbox.write("data.txt", "v2");
        sandbox.job(&[]).exits(2).says("data.txt").says("ganger resume").says("ganger cancel");
        sandbox.ganger(&["cancel", "last"]).exits(0);
        sandbox.job(&[]).exits(0);
        assert_eq!(sandbox.read("seen"), "v2 v2\n");
    }
}

#[test]
fn what_a_job_wrote_itself_does_not_keep_it_from_continuing() {
    for signal in ["TERM", "KILL"] {
        let sandbox = stopped_job("", "cp job.toml .gitignore; cat data.txt", "data.txt", signal);
        sandbox.job(&[]).exits(0).says("continuing");
        assert_eq!([sandbox.read("seen"), sandbox.read("runs")], ["v1 v1\n", "ran\nran\nran\n"]);
    }
}

#[test]
fn a_partial_job_with_commands_does_not_pay_for_its_tool_calls_again() {
    let partial = || {
        let sandbox = Sandbox::new(|call| match call.number % 2 {
            0 => Answer::tools(&[("list_files", serde_json::json!({}))]),
            _ => Answer::text("Seen."),
        });
        let sandbox = sandbox.with_job(
            "task = [{id = 'a', prompt = 'Look', role = 'general'}, {id = 'b', needs = ['a'], command = 'test -f ../ok'}]",
        );
        sandbox.job(&[]).exits(3);
        sandbox.write("../ok", "");
        sandbox
    };
    let sandbox = partial();
    sandbox.job(&[]).exits(0).says("not run again");
    assert_eq!((sandbox.calls().len(), sandbox.runs().len()), (2, 1));

    let sandbox = partial();
    sandbox.write("new.txt", "");
    sandbox.job(&[]).exits(2).says("new.txt").says("ganger resume");
    assert_eq!(sandbox.calls().len(), 2);
    sandbox.ganger(&["cancel", "last"]).exits(0);
    sandbox.job(&[]).exits(0);
    assert_eq!((sandbox.calls().len(), sandbox.runs().len()), (4, 2));
}

#[test]
fn a_partial_job_that_costs_nothing_to_repeat_runs_its_commands_again() {
    let sandbox = Sandbox::new(diligent).with_job(
        "task = [{id = 'a', command = 'echo ran >> runs'}, {id = 'b', prompt = 'Say it'}, {id = 'c', command = 'false'}]",
    );
    for _ in 0..2 {
        sandbox.job(&[]).exits(3);
    }
    assert_eq!((sandbox.read("runs").as_str(), sandbox.calls().len()), ("ran\nran\n", 1));
}

#[test]
fn a_cap_passes_to_the_run_that_takes_an_unfinished_ones_place() {
    let sandbox = Sandbox::new(diligent).with_rows(200);
    let options = ["--max-tokens", "10", "-j", "1"];
    sandbox.map(&[&options[..], &["--budget", "0.4", "--price", "1000,1000"]].concat()).exits(4);
    let sandbox = sandbox.with_rows(201);
    sandbox.map(&options).exits(4).says("same cap");
    sandbox
        .ganger(&[&["map", "Label {{text}}", "./rows.csv"], &options[..]].concat())
        .exits(4)
        .says("same cap");
    let sandbox = sandbox.with_rows(202);
    sandbox.map(&[&options[..], &["--budget", "none"]].concat()).exits(0);
    assert_eq!(sandbox.runs().len(), 4);
}

#[cfg(target_os = "linux")]
#[test]
fn redirected_output_is_neither_a_change_nor_an_input() {
    use crate::process::after_shell;
    let run = ["run", "What is the colour?", ".", "--single"];
    for last in [&["resume", "last"][..], &run] {
        let sandbox = Sandbox::new(|call| match call.number {
            0 | 1 => Answer::error(401, "no"),
            _ => Answer::text("It is not in the files."),
        });
        sandbox.write("a.txt", "The colour is red.");
        after_shell("exec > first.txt 2>&1", &sandbox.command(&run)).finish().exits(4);
        after_shell("exec > second.txt 2>&1", &sandbox.command(&["resume", "last"])).finish().exits(4);
        sandbox.ganger(last).exits(0);
        assert_eq!(sandbox.runs().len(), 1);
        assert!(sandbox.calls().iter().all(|call| !call.body.to_string().contains("first.txt")));
    }

    let sandbox = Sandbox::new(|_| Answer::text("It is not in the files."));
    sandbox.write("a.txt", "The colour is red.");
    after_shell("exec > id.txt", &sandbox.command(&[&run[..], &["--detach"]].concat())).finish().exits(0);
    sandbox.ganger(&["wait", "last"]).exits(0);
    let sent = sandbox.calls()[0].body.to_string();
    assert!(sent.contains("is red") && !sent.contains("id.txt"), "{sent}");
}
