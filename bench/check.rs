//! How long `ganger check` takes over a large plan.

use serde_json::{Value, json};

use crate::measure::{measure, seconds};
use crate::process::Launch;
use crate::sandbox::Sandbox;
use crate::stand_in::Answer;
use crate::table::Table;

const SUBTASKS: usize = 1000;

pub fn run() {
    println!(
        "1,000 subtasks, each with a contract, a criterion, a spec of 3 kB, two needs, a file and a glob.\n"
    );
    let table = Table::start(["Globs", "Fastest of 5", "Median", "Slowest"]);
    // A glob with no folder before its first wildcard must be compared with every other entry.
    for glob in ["tests/partN/*.rs", "**/partN_*.rs"] {
        let sandbox = Sandbox::new(|_| Answer::hang());
        let contracts =
            (0..SUBTASKS).map(|n| json!({"id": format!("Part.step{n}"), "signature": signature(n)}));
        let plan = json!({"version": 1, "contracts": Vec::from_iter(contracts),
            "criteria": Vec::from_iter((0..SUBTASKS).map(|n| json!({"id": format!("AC-{n}"), "text": "It works"}))),
            "subtasks": Vec::from_iter((0..SUBTASKS).map(|n| subtask(&sandbox, n, glob)))});
        sandbox.write("plan.json", format!("{plan:#}"));
        let check = || sandbox.bare(&["check", "plan.json", "--json"]);
        check().finish().exits(0);
        let mut times = [(); 5].map(|()| measure(&mut check()).wall);
        times.sort();
        table.row([format!("`{glob}`"), seconds(times[0]), seconds(times[2]), seconds(times[4])]);
    }
}

fn signature(n: usize) -> String {
    format!("fn step{n}(input: &str, limit: usize) -> Result<Vec<Item>, Error>")
}

fn subtask(sandbox: &Sandbox, n: usize, glob: &str) -> Value {
    let needs = if n == 0 { vec![] } else { vec![n / 2, n.saturating_sub(10)] };
    let stated = needs
        .iter()
        .chain([&n])
        .map(|n| format!("### `Part.step{n}`\n\n```rust\n{}\n```\n\n", signature(*n)));
    let steps = format!("- Call `step{n}(input, 10)` and check the result (an error too).\n").repeat(40);
    let spec = format!("specs/ST-{n}.md");
    sandbox.write(&spec, format!("{}Write `{}`.\n\n{steps}", String::from_iter(stated), signature(n)));
    json!({"id": format!("ST-{n}"), "title": "A part", "provides": [format!("Part.step{n}")], "spec": spec,
        "needs": Vec::from_iter(needs.iter().map(|n| format!("ST-{n}"))), "covers": [format!("AC-{n}")],
        "uses": Vec::from_iter(needs.iter().map(|n| format!("Part.step{n}"))),
        "files": [format!("src/part{n}.rs"), glob.replace('N', &n.to_string())]})
}
