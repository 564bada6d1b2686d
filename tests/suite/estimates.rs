//! `--dry-run`: how near its estimate comes to the bill.

use serde_json::Value;

use crate::jobs::marks;
use crate::sandbox::Sandbox;
use crate::stand_in::Answer;

const PRICE: [&str; 2] = ["--price", "100,400"];

fn dollars(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn after_a_sample_the_estimate_is_within_a_tenth_of_the_bill() {
    let sandbox = Sandbox::new(|call| {
        let length = fastrand::Rng::with_seed(marks(&call.prompt, "item")[0] as u64).usize(600..1400);
        Answer::text("x".repeat(length))
    });
    let sandbox = sandbox.with_rows(600);
    let estimate =
        || sandbox.map(&[&PRICE[..], &["--dry-run", "--json"]].concat()).exits(0).json()["estimate"].take();
    let guess = estimate();
    sandbox.map(&[&PRICE[..], &["--sample", "50"]].concat()).exits(0);
    let measured = estimate();
    sandbox.map(&PRICE).exits(0);

    let bill = dollars(&sandbox.status()["usage"]["cost_usd"]);
    let [guessed, estimated] = [&guess, &measured].map(|estimate| dollars(&estimate["cost_usd"]) / bill);
    println!("as a share of the bill: {guessed:.3} guessed, {estimated:.3} after the sample");
    assert!(guessed < 0.5 && (0.9..1.1).contains(&estimated), "{guessed} {estimated}");
    assert_eq!([&guess["measured_tasks"], &measured["measured_tasks"]], [0, 50]);
    for range in [&guess["cost_range_usd"], &measured["cost_range_usd"]] {
        assert!((dollars(&range[0])..dollars(&range[1])).contains(&bill), "{range} {bill}");
    }
}

#[test]
fn it_shows_the_record_what_records_lack_and_cheaper_ways() {
    let sandbox = Sandbox::new(|_| Answer::text("fine"));
    sandbox.write("rows.csv", "text,title\n".to_owned() + &"the record,a\nother,\n".repeat(20));
    let prompt = format!("{} {{{{text}}}} {{{{title}}}}", "Mind the rules. ".repeat(600));
    let args = [&["map", &prompt, "rows.csv", "--dry-run"][..], &PRICE].concat();
    let run = sandbox.ganger(&args).exits(0).prints("rules.  the record a").prints("bytes not shown");
    run.prints("{{title}} is blank or missing in 20 records")
        .prints("in are cached")
        .prints("--dedupe (38 repeats)");

    let dry_run = sandbox.ganger(&[&args[..], &["--json"]].concat()).json();
    let share =
        |option| dollars(&dry_run["cost_usd_with"][option]) / dollars(&dry_run["estimate"]["cost_usd"]);
    assert!((share("batch_api") - 0.5).abs() < 1e-6 && (share("dedupe") - 0.05).abs() < 1e-6, "{dry_run}");
    assert!(share("batch_size") < 0.4, "{dry_run}");
    let reasoned = sandbox.ganger(&[&args[..], &["--reasoning-effort", "high"]].concat());
    reasoned.prints("out are reasoning");
}
