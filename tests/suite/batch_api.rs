//! `--batch-api` and `--service-tier flex`.

use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::jobs::marks;
use crate::process::{Finished, Launch, wait_until};
use crate::sandbox::Sandbox;
use crate::stand_in::{Answer, Call};

const ROWS: usize = 60;
const PROVIDERS: [&str; 2] = ["openai", "anthropic"];

pub fn echo(call: &Call) -> Answer {
    match &marks(&call.prompt, "item")[..] {
        _ if call.prompt.contains("Count") => Answer::text("counted"),
        [n] if call.prompt.contains("Label item") => Answer::json(json!({ "n": n })),
        all => {
            Answer::json((1..).zip(all).map(|(place, n)| (format!("r{place}"), json!({ "n": n }))).collect())
        }
    }
}

pub fn command(sandbox: &Sandbox, provider: &str, options: &[&str]) -> Command {
    let url = if provider == "openai" { sandbox.base_url() } else { sandbox.provider.url() };
    let model = format!("{provider}:stand-in");
    let own = ["-m", &model, "--base-url", &url, "--fields", "n: int", "--price", "1000,1000"];
    sandbox.map_command(&[&own, options].concat())
}

fn map(sandbox: &Sandbox, provider: &str, options: &[&str]) -> Finished {
    command(sandbox, provider, &[&["--batch-api"], options].concat()).finish()
}

#[track_caller]
pub fn assert_whole(rows: &[Value], count: usize) {
    assert_eq!(
        Vec::from_iter(rows.iter().map(|row| &row["output"]["n"])),
        Vec::from_iter(&Vec::from_iter((0..count).map(Value::from)))
    );
}

/// The calls in batches, and the ordinary ones.
fn counts(sandbox: &Sandbox) -> (usize, usize) {
    let calls = sandbox.calls();
    let batched = calls.iter().filter(|call| call.is_batched()).count();
    (batched, calls.len() - batched)
}

fn cost(sandbox: &Sandbox) -> f64 {
    sandbox.status()["usage"]["cost_usd"].as_f64().unwrap()
}

/// Starts a map whose batch does not end, and kills it once that is sent.
fn leave_a_batch(sandbox: &Sandbox, provider: &str) {
    sandbox.provider.batches().are_held = true;
    let process = command(sandbox, provider, &["--batch-api"]).start();
    process.wait_until_it_says("sent 59 calls as batch");
    process.kill();
}

#[test]
fn rows_cost_half_and_no_file_is_left() {
    for provider in PROVIDERS {
        let [plain, batched] = [(); 2].map(|()| Sandbox::new(echo).with_rows(ROWS));
        command(&plain, provider, &[]).finish().exits(0);
        assert_whole(&map(&batched, provider, &[]).exits(0).json_lines(), ROWS);
        assert_eq!(counts(&batched), (ROWS - 1, 1));
        assert!((0.5..0.52).contains(&(cost(&batched) / cost(&plain))), "{}", cost(&batched) / cost(&plain));
        assert!(batched.provider.batches().files.is_empty());
        assert!(batched.tasks().iter().all(|task| task["attempts"] == 1));
        batched.ganger(&["status", "last"]).prints("collected, 59 of 59 calls done");

        map(&batched, provider, &[]).exits(0);
        assert_eq!(counts(&batched), (ROWS - 1, 1));
    }
}

#[test]
fn responses_pictures_packing_and_merges_work_with_it() {
    let sandbox = Sandbox::new(echo).with_rows(ROWS);
    sandbox.write_user_config("[providers.openai]\napi = 'openai-responses'");
    sandbox.write("rows.csv", sandbox.read("rows.csv") + "item-0.\n");
    map(&sandbox, "openai", &["--batch-size", "4", "--dedupe", "--reduce", "Count"])
        .exits(0)
        .prints("counted");
    assert_eq!(counts(&sandbox), (14, 2));
    assert!(sandbox.calls().iter().all(|call| call.path == "/v1/responses"));

    let sandbox = Sandbox::new(|call| Answer::text(call.pictures.len().to_string()));
    for size in 1..=3 {
        image::RgbImage::new(size, size).save(sandbox.path(&format!("{size}.png"))).unwrap();
    }
    let run = sandbox.ganger(&["map", "Look", "1.png", "2.png", "3.png", "--batch-api"]).exits(0);
    assert_eq!((run.column("output"), counts(&sandbox)), (vec![json!("1"); 3], (2, 1)));
}

#[test]
fn rows_that_fail_go_into_a_next_round_and_the_last_few_into_ordinary_calls() {
    for provider in PROVIDERS {
        let sandbox = Sandbox::new(|call| match marks(&call.prompt, "item")[0] {
            _ if !call.is_batched() => echo(call),
            10 => Answer::error(500, "oops"),
            11 => Answer::error(400, "bad request"),
            12..30 if !call.prompt.contains("many") => Answer::json(json!({"n": "many"})),
            _ => echo(call),
        });
        let sandbox = sandbox.with_rows(ROWS);
        sandbox.provider.batches().answers_only = Some(50);
        assert_whole(&map(&sandbox, provider, &["-j", "1"]).exits(0).json_lines(), ROWS);
        let sizes = Vec::from_iter(sandbox.provider.batches().all.iter().map(|batch| batch.calls));
        assert_eq!((sizes, counts(&sandbox).1), (vec![59, 1 + 18 + 9], 3));
        assert_eq!(sandbox.status()["usage"]["unconfirmed_calls"], 0);
    }
}

#[test]
fn a_batch_whose_every_call_is_rejected_pauses_the_run() {
    let sandbox =
        Sandbox::new(|call| if call.is_batched() { Answer::error(400, "not here") } else { echo(call) });
    let sandbox = sandbox.with_rows(ROWS);
    map(&sandbox, "openai", &[]).exits(4).says("not here");
    assert_eq!(counts(&sandbox), (ROWS - 1, 1));
}

#[test]
fn results_that_fall_short_are_fetched_again_and_given_up_only_by_cancelling() {
    for provider in PROVIDERS {
        let [once, always] = [1, usize::MAX].map(|times| {
            let sandbox = Sandbox::new(echo).with_rows(ROWS);
            sandbox.provider.batches().short_downloads = times;
            sandbox
        });
        assert_whole(&map(&once, provider, &[]).exits(0).json_lines(), ROWS);
        map(&always, provider, &[]).exits(4).says("39 answers of batch");
        let summary = always.bare(&["cancel", "last", "--json"]).finish().exits(0).json();
        assert_eq!([&summary["tasks"]["succeeded"], &summary["usage"]["unconfirmed_calls"]], [21, 39]);
        assert_eq!([counts(&once), counts(&always)], [(ROWS - 1, 1); 2]);
    }
}

#[test]
fn a_bad_request_shows_before_any_batch() {
    let sandbox = Sandbox::new(|_| Answer::error(401, "wrong key")).with_rows(ROWS);
    map(&sandbox, "openai", &[]).exits(4).says("wrong key");
    assert_eq!((counts(&sandbox), sandbox.provider.batches().all.len()), ((0, 1), 0));
}

#[test]
fn a_create_whose_reply_is_lost_is_found_although_the_list_lags() {
    for (provider, status) in
        [("openai", None), ("anthropic", None), ("openai", Some(408)), ("anthropic", Some(502))]
    {
        let sandbox = Sandbox::new(echo).with_rows(ROWS);
        let mut batches = sandbox.provider.batches();
        (batches.lost_replies, batches.stale_listings, batches.duration) = (1, 3, Duration::from_secs(1));
        batches.status_of_lost = status;
        drop(batches);
        assert_whole(&map(&sandbox, provider, &[]).exits(0).json_lines(), ROWS);
        assert_eq!(counts(&sandbox), (ROWS - 1, 1));
    }
}

#[test]
fn a_full_queue_is_waited_for() {
    for provider in PROVIDERS {
        let sandbox = Sandbox::new(echo).with_rows(ROWS);
        sandbox.provider.batches().queue = Some(20);
        assert_whole(&map(&sandbox, provider, &[]).exits(0).json_lines(), ROWS);
        assert!(sandbox.calls().len() == ROWS && counts(&sandbox).1 <= 11, "{:?}", counts(&sandbox));
        let batches = sandbox.provider.batches();
        assert!(batches.refused >= 2 && batches.files.is_empty());
    }
}

#[test]
fn the_same_command_resume_and_wait_all_collect() {
    for (provider, how) in [("openai", "same"), ("anthropic", "resume"), ("openai", "wait")] {
        let sandbox = Sandbox::new(echo).with_rows(ROWS);
        leave_a_batch(&sandbox, provider);
        assert_eq!(sandbox.status()["batches"][0]["status"], "running");
        sandbox.provider.batches().are_held = false;
        let run =
            if how == "same" { map(&sandbox, provider, &[]) } else { sandbox.bare(&[how, "last"]).finish() };
        assert_whole(&run.exits(0).json_lines(), ROWS);
        assert_eq!(counts(&sandbox), (ROWS - 1, 1));
    }
}

#[test]
fn a_batch_that_is_out_is_not_deleted_stranded_or_paid_for_again() {
    let sandbox = Sandbox::new(echo).with_rows(ROWS);
    leave_a_batch(&sandbox, "openai");
    sandbox.ganger(&["rm", "last"]).exits(2).says("59 calls in the provider's batches");
    sandbox.bare(&["resume", "last", "-m", "openai:other"]).finish().exits(2).says("another --model");
    sandbox.bare(&["resume", "last", "--max-tokens", "99"]).finish().exits(2).says("another --max-tokens");
    sandbox.write("rows.csv", sandbox.read("rows.csv") + "item-60.\n");
    map(&sandbox, "openai", &[]).exits(2).says("some of these records");
    assert_eq!(counts(&sandbox), (ROWS - 1, 1));
    sandbox.write("rows.csv", "text\nitem-61.\n");
    map(&sandbox, "openai", &[]).exits(0);
}

#[test]
fn cancel_stops_the_batch_and_keeps_what_finished() {
    for (provider, has_owner) in [("openai", true), ("anthropic", false), ("openai", false)] {
        let sandbox = Sandbox::new(echo).with_rows(ROWS);
        sandbox.provider.batches().answers_only = Some(25);
        leave_a_batch(&sandbox, provider);
        let owner = has_owner.then(|| sandbox.bare(&["resume", "last"]).start());
        wait_until("it has an owner", || !has_owner || sandbox.status()["status"] == "running");
        let summary = sandbox.bare(&["cancel", "last", "--json"]).finish().exits(0).json();
        owner.map(|owner| owner.wait());
        assert_eq!(json!([summary["status"], summary["tasks"]["succeeded"]]), json!(["cancelled", 26]));
        assert_eq!(counts(&sandbox), (25, 1));
        let batches = sandbox.provider.batches();
        assert!(batches.all[0].is_cancelled && batches.files.is_empty());
    }
}

#[test]
fn the_budget_holds_at_the_batch_price() {
    let sandbox = Sandbox::new(echo).with_rows(300);
    map(&sandbox, "openai", &["--budget", "8", "--max-tokens", "10"]).exits(4).says("--budget");
    let status = sandbox.status();
    assert!((3.0..=8.0).contains(&cost(&sandbox)), "{}", cost(&sandbox));
    assert_eq!(status["tasks"]["succeeded"], sandbox.calls().len());
    assert_eq!(counts(&sandbox).1, 1);
    assert_whole(&sandbox.bare(&["resume", "last", "--budget", "500"]).finish().exits(0).json_lines(), 300);
    assert_eq!(sandbox.calls().len(), 300);
}

#[test]
fn what_cannot_wait_for_a_batch_is_refused_with_the_reason() {
    let sandbox = Sandbox::new(echo).with_rows(1);
    map(&sandbox, "openai", &["--role", "general"]).exits(2).says("each round of them");
    map(&sandbox, "gemini", &[]).exits(2).says("--service-tier flex");
    sandbox.ganger(&["run", "Go", "--batch-api"]).exits(2).says("only for a map");
    command(&sandbox, "anthropic", &["--service-tier", "flex"]).finish().exits(2).says("no flex tier");
    assert!(sandbox.calls().is_empty());
}

#[test]
fn the_flex_tier_costs_half_and_its_lack_of_capacity_is_waited_out() {
    for (provider, field, status) in [("openai", "service_tier", 429), ("gemini", "serviceTier", 503)] {
        let refusals = AtomicUsize::new(0);
        let flex = Sandbox::new(move |call| match refusals.fetch_add(1, Ordering::Relaxed) {
            ..2 => Answer::error(status, "Resource unavailable"),
            _ => echo(call),
        });
        let (plain, flex) = (Sandbox::new(echo).with_rows(3), flex.with_rows(3));
        command(&plain, provider, &[]).finish().exits(0);
        command(&flex, provider, &["--service-tier", "flex", "--retries", "0"]).finish().exits(0);
        assert!(flex.calls().iter().all(|call| call.body[field] == "flex"));
        assert_eq!(cost(&flex) * 2.0, cost(&plain));
    }
}

#[test]
fn a_server_that_ignores_the_flex_tier_is_paid_in_full() {
    let usage = json!({"prompt_tokens": 900, "completion_tokens": 100});
    let reply = json!({"service_tier": "default", "usage": usage, "choices": [{"message": {"content": "{\"n\": 0}"}}]});
    let sandbox = Sandbox::new(move |_| Answer::raw(200, &reply)).with_rows(1);
    command(&sandbox, "openai", &["--service-tier", "flex"]).finish().exits(0);
    assert_eq!(cost(&sandbox), 1.0);
}

#[test]
#[ignore = "a benchmark"]
fn measure_120_000_rows() {
    for provider in PROVIDERS {
        let sandbox = Sandbox::new(echo).with_rows(120_000);
        sandbox.provider.keep_no_calls();
        let started = Instant::now();
        let process = command(&sandbox, provider, &["--batch-api", "-o", "out.jsonl"]).start();
        let (status, mut peak) = (format!("/proc/{}/status", process.id()), String::new());
        while let Some(line) =
            std::fs::read_to_string(&status).unwrap().lines().find(|line| line.starts_with("VmHWM"))
        {
            peak = line.into();
            std::thread::sleep(Duration::from_millis(50));
        }
        process.wait().exits(0);
        let (batches, summary) = (sandbox.provider.batches().all.len(), sandbox.status());
        let tokens = ["input_tokens", "output_tokens"].map(|key| summary["usage"][key].as_f64().unwrap());
        let share = cost(&sandbox) / ((tokens[0] + tokens[1]) / 1000.0);
        println!("{provider}: {batches} batches, {share:.5} of the bill, {peak}, {:?}", started.elapsed());
        assert_eq!(summary["tasks"]["succeeded"], 120_000);
    }
}
