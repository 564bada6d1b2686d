//! The dashboard in a headless browser. Each test sets the scene that it names in `tests/browser`.

mod figures;
mod review;
mod work;

use std::process::Command;

use crate::jobs::{diligent, item, refusal};
use crate::latch::Latch;
use crate::planner::Planner;
use crate::process::{Launch, Process, wait_until};
use crate::sandbox::Sandbox;
use crate::stand_in::{Answer, Call};

const PASSED: [&str; 3] = ["PATH", "NODE_PATH", "GANGER_SCREENSHOTS"];

/// Plays a scene against a dashboard of its own, and does `meanwhile`. The scene works in the sandbox's parent.
#[track_caller]
fn play_in(browser: &str, sandbox: &Sandbox, scene: &str, meanwhile: impl FnOnce(&Process)) {
    let ui = sandbox.dashboard();
    let mut node = Command::new("node");
    node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/browser/play.mjs"));
    node.args([browser, scene, &format!("http://{}/?token={}", ui.host, ui.token)]).env_clear();
    node.envs(std::env::vars().filter(|(name, _)| PASSED.contains(&name.as_str())));
    // With a home that does not exist, Chromium writes its settings into the working folder.
    let browser = node.env("HOME", sandbox.path("..")).current_dir(sandbox.path("..")).start();
    meanwhile(&browser);
    browser.wait().exits(0);
}

#[track_caller]
fn play(sandbox: &Sandbox, scene: &str) {
    play_in("chromium", sandbox, scene, |_| {});
}

/// Waits until the scene says this. One that fails says `Error`, and its exit code then tells the rest.
fn cue(browser: &Process, words: &str) {
    wait_until(words, || browser.says(words) || browser.says("Error"));
}

/// Keeps what a command prints, for a scene to hold the page against.
fn keep_output(sandbox: &Sandbox, args: &[&str]) {
    sandbox.write(&format!("../{}.txt", args[0]), &sandbox.ganger(args).stdout);
}

#[test]
#[ignore = "needs a browser: run .ci/browser"]
fn a_run_updates_live() {
    let seen = Latch::new(1);
    let release = seen.clone();
    let model = move |call: &Call| {
        if item(call) == Some(2) {
            seen.wait();
        }
        diligent(call)
    };
    let sandbox = Sandbox::new(model).with_rows(3);
    play_in("chromium", &sandbox, "live", |browser| {
        cue(browser, "saw no runs");
        let run = sandbox.start_map(&[]);
        cue(browser, "saw two of three");
        release.arrive();
        run.wait().exits(0);
    });
}

#[test]
#[ignore = "needs a browser: run .ci/browser"]
fn filters_narrow_the_feed_and_the_rows() {
    let job = r#"task = [{id = "list", command = "true"}, {id = "broken", command = "false"},
        {id = "read", prompt = "item-1.", role = "code_analysis"}, {id = "ask", prompt = "item-2."}]"#;
    let model = |call: &Call| if item(call) == Some(55) { refusal() } else { diligent(call) };
    let sandbox = Sandbox::new(model).with_job(job).with_rows(60);
    sandbox.job(&["--retries", "0"]).exits(3);
    sandbox.map(&[]).exits(3);
    play(&sandbox, "filters");
}

#[test]
#[ignore = "needs a browser: run .ci/browser"]
fn an_answer_unblocks_a_run() {
    let sandbox = Sandbox::new(crate::ui::curious).with_rows(1);
    sandbox.map(&["--role", "general"]).exits(4);
    play(&sandbox, "answer");
    assert_eq!(sandbox.ganger(&["wait", "last"]).exits(0).column("output"), ["heard 7"]);
}

#[test]
#[ignore = "needs a browser: run .ci/browser"]
fn markup_in_a_reply_stays_text() {
    let reply = "**bold** <script>window.ran = 1</script> <img src=x onerror='window.ran = 1'> \
        ![picture](/picture.png) [link](javascript:window.ran=1)";
    let sandbox = Sandbox::new(move |_| Answer::text(reply));
    sandbox.write("rows.csv", "<script>window.ran = 1</script>,text\n1,<script>window.ran = 1</script>\n");
    sandbox.ganger(&["map", "<img src=x> {{text}}", "rows.csv", "--reduce", "Sum up"]).exits(0);
    play(&sandbox, "markup");
}

#[test]
#[ignore = "needs a browser: run .ci/browser"]
fn every_view_is_reached_by_keyboard_and_fits_a_narrow_window() {
    let planner = Planner::of(3);
    let sandbox = Sandbox::new(move |call| planner.answer(call)).with_repository(&[("src/lib.rs", "")]);
    sandbox.ganger(&["plan", "Add tokens", "-o", "out", "--yes"]).exits(0);
    play(&sandbox, "tour");
}
