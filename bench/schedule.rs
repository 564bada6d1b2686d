//! How near a run comes to the best schedule that its graph allows.

use std::thread;
use std::time::{Duration, Instant};

use crate::jobs::{REQUEST, diligent, item, plan, splitting};
use crate::measure::{measure, seconds};
use crate::sandbox::Sandbox;
use crate::table::Table;

const CALL: Duration = Duration::from_secs(1);
const SUBTASKS: u32 = 100;
const GRAPH_TASKS: usize = 1000;

pub fn speed_up() {
    println!("`run` splits a request into {SUBTASKS} tasks and merges them. Every call takes {CALL:?}.\n");
    let table = Table::start([
        "Workers",
        "Time",
        "Ideal",
        "Over the ideal",
        "Speed-up",
        "Ideal speed-up",
        "Tokens",
        "Cost",
    ]);
    let ideal = |workers: u32| CALL * (SUBTASKS.div_ceil(workers) + 2);
    // They only wait, so they can wait together. Starting apart keeps them out of each other's way.
    let runs = [1, 3, 5, 10].map(|workers| {
        thread::sleep(CALL / 4);
        (workers, thread::spawn(move || split_among(workers)))
    });
    let mut alone = None;
    for (workers, run) in runs {
        let (time, usage) = run.join().unwrap();
        table.row([
            workers.to_string(),
            seconds(time),
            seconds(ideal(workers)),
            excess(time, ideal(workers)),
            format!("{:.2}", alone.get_or_insert(time).div_duration_f64(time)),
            format!("{:.2}", ideal(1).div_duration_f64(ideal(workers))),
            format!("{} in, {} out", usage["input_tokens"], usage["output_tokens"]),
            format!("${:.4}", usage["cost_usd"].as_f64().unwrap()),
        ]);
    }
}

fn split_among(workers: u32) -> (Duration, serde_json::Value) {
    let answer = splitting(plan(&[&[][..]; SUBTASKS as usize]), diligent);
    let sandbox = Sandbox::new(move |call| answer(call).after(CALL));
    let mut run = sandbox.command(&["run", REQUEST, "-m", "openai:gpt-4o-mini", "-j", &workers.to_string()]);
    let started = Instant::now();
    assert!(run.output().unwrap().status.success());
    (started.elapsed(), sandbox.status()["usage"].clone())
}

pub fn critical_path() {
    println!(
        "A job file of {GRAPH_TASKS} prompts of 0.1 to 1 s, each with up to three random needs, at `-j {GRAPH_TASKS}`.\n"
    );
    let table = Table::start(["Seed", "Time", "Critical path", "Over it"]);
    for seed in 1..=3 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut job, mut lengths, mut ends) = (String::new(), Vec::new(), Vec::<Duration>::new());
        for task in 0..GRAPH_TASKS {
            let count = random.usize(..=3);
            let needs = random.choose_multiple(0..task, count);
            let length = Duration::from_millis(random.u64(100..=1000));
            ends.push(needs.iter().map(|need| ends[*need]).max().unwrap_or_default() + length);
            lengths.push(length);
            let needs = Vec::from_iter(needs.iter().map(|need| format!("t{need}")));
            job += &format!("[[task]]\nid = 't{task}'\nprompt = 'Do item-{task}.'\nneeds = {needs:?}\n");
        }
        let sandbox =
            Sandbox::new(move |call| diligent(call).after(lengths[item(call).unwrap()])).with_job(&job);
        let run = measure(&mut sandbox.job_command(&["-j", &GRAPH_TASKS.to_string()]));
        assert_eq!(sandbox.calls().len(), GRAPH_TASKS);
        let longest = ends.into_iter().max().unwrap();
        table.row([seed.to_string(), seconds(run.wall), seconds(longest), excess(run.wall, longest)]);
    }
}

fn excess(time: Duration, ideal: Duration) -> String {
    format!("{:.1}%", 100.0 * (time.div_duration_f64(ideal) - 1.0))
}
