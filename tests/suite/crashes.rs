//! Being killed or told to stop, and going on afterwards.

use crate::jobs::*;
use crate::lives::Lives;
use crate::sandbox::Sandbox;
use crate::stand_in::Answer;

#[test]
fn after_a_kill_at_any_point_the_same_command_repeats_only_calls_in_flight() {
    for seed in 1..=2 {
        let lives = Lives::new(seed, 4, 14);
        let sandbox = lives.sandbox(diligent).with_rows(60);
        let last = lives.live(&sandbox, &mut sandbox.map_command(&["-j", "4"]), "row-").exits(0);
        assert_eq!(last.column("output"), results(60));
        assert!(sandbox.calls().len() <= 60 + 4 * 4, "seed {seed}: {} calls", sandbox.calls().len());
    }
}

#[test]
fn a_kill_during_a_correction_does_not_buy_the_first_reply_again() {
    let sandbox = Sandbox::new(|call| match call.number {
        0 => Answer::text("no idea"),
        1 => Answer::hang(),
        _ => Answer::text(r#"{"stars": 3}"#),
    });
    let sandbox = sandbox.with_rows(1);
    let process = sandbox.start_map(&["--fields", "stars: int"]);
    sandbox.provider.wait_for_calls(2);
    process.kill();
    sandbox.map(&["--fields", "stars: int"]).exits(0);
    assert_eq!(sandbox.calls()[2].prompt, sandbox.calls()[1].prompt);
    assert_eq!(sandbox.status()["usage"]["unconfirmed_calls"], 1);
}

#[test]
fn a_changed_input_starts_a_new_run_instead_of_continuing() {
    let sandbox =
        Sandbox::new(|call| if call.number == 0 { Answer::hang() } else { diligent(call) }).with_rows(1);
    let process = sandbox.start_map(&[]);
    sandbox.provider.wait_for_calls(1);
    process.kill();
    let sandbox = sandbox.with_rows(2);
    assert_eq!(sandbox.map(&[]).exits(0).column("output"), results(2));
    assert_eq!(sandbox.runs().len(), 2);
}

#[cfg(unix)]
mod signals {
    use super::*;
    use crate::latch::Latch;

    fn stops_cleanly_on(signal: &str) {
        let release = Latch::new(1);
        let sandbox = Sandbox::new(held_until(&release)).with_rows(6);
        let process = sandbox.start_map(&["-j", "2"]);
        sandbox.provider.wait_for_calls(2);
        process.signal(signal);
        process.wait_until_it_says("stopping");
        release.arrive();
        assert_eq!(process.wait().exits(130).says("ganger resume").column("output"), results(2));
        assert_eq!(sandbox.calls().len(), 2);
        assert_eq!(sandbox.status()["status"], "interrupted");
        assert_eq!(sandbox.map(&[]).exits(0).says("continuing").column("output"), results(6));
        assert_eq!(sandbox.calls().len(), 6);
    }

    #[test]
    fn ctrl_c_keeps_the_replies_in_flight_and_starts_nothing_more() {
        stops_cleanly_on("INT");
    }

    #[test]
    fn sigterm_stops_as_cleanly_as_ctrl_c() {
        stops_cleanly_on("TERM");
    }

    #[test]
    fn a_second_ctrl_c_stops_at_once_and_loses_nothing_finished() {
        let sandbox = Sandbox::new(|call| if call.number == 1 { Answer::hang() } else { diligent(call) });
        let sandbox = sandbox.with_rows(3);
        sandbox.write("out.jsonl", "earlier");
        let process = sandbox.start_map(&["-j", "1", "-o", "out.jsonl"]);
        sandbox.provider.wait_for_calls(2);
        process.signal("INT");
        process.wait_until_it_says("stopping");
        process.signal("INT");
        let stopped = process.wait().exits(130).says("ganger resume");
        assert!(!stopped.stderr.contains("interrupted after"), "it waited out the grace period");
        assert_eq!(sandbox.read("out.jsonl"), "earlier");
        sandbox.ganger(&["resume", "last"]).exits(0);
        assert_eq!(items(&sandbox.calls()), [0, 1, 1, 2]);
    }
}
