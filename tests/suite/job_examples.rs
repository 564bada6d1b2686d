//! The job files in `examples/jobs`.

use std::process::Command;

use serde_json::{Value, json};

use crate::sandbox::Sandbox;
use crate::stand_in::Answer;

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples");

fn example(name: &str) -> String {
    format!("{EXAMPLES}/jobs/{name}.toml")
}

#[test]
fn the_directory_example_counts_as_find_does_in_the_background() {
    let sandbox = Sandbox::new(|_| Answer::hang());
    for (name, text) in
        [("a b.txt", "1\n2\n"), (".hidden", ""), ("deep/er/line\nbreak", "3\n"), ("-x/y", "z")]
    {
        sandbox.write(&format!("the tree/{name}"), text);
    }
    std::os::unix::fs::symlink("deep", sandbox.path("the tree/link")).unwrap();
    let found = |kind: &str| {
        let find =
            Command::new("find").arg(sandbox.path("the tree")).args(["-type", kind, "-print0"]).output();
        find.unwrap().stdout.iter().filter(|byte| **byte == 0).count()
    };

    let run = sandbox
        .ganger(&["run", "-f", &example("directory"), "--var", "target=the tree", "--detach"])
        .exits(0);
    let summary = sandbox.ganger(&["wait", run.stdout.trim()]).exits(0).json();
    let expected = json!({
        "total_files": found("f"), "total_directories": found("d"), "symbolic_links": found("l"),
        "total_lines": 3, "total_bytes": 7, "empty_files": 1,
    });
    assert_eq!(summary["combined_metrics"], expected);
    assert_eq!(summary["completion_status"], "SUCCESS");
    sandbox.ganger(&["run", "-f", &example("directory"), "--var", "target=nowhere"]).exits(1);
}

#[test]
fn the_review_example_merges_its_sections() {
    let sandbox = Sandbox::new(|call| match call.prompt.split_once("Look only at ") {
        Some((_, rest)) => Answer::text(format!("finding on {}", rest.split('.').next().unwrap())),
        None => Answer::text(format!("{} findings", call.prompt.matches("finding on").count())),
    });
    sandbox.write("src/main.py", "print(1)\n");
    sandbox.ganger(&["run", "-f", &example("review"), "--var", "target=src"]).exits(0).prints("4 findings");
    let first = &sandbox.calls()[0];
    assert!(first.prompt.contains("src/main.py") && first.tools.contains(&"read_file".into()));
}

#[test]
fn the_etl_example_loads_every_chunk() {
    let sandbox = Sandbox::new(|call| {
        let reviews = call.prompt.split_once("separates them.").unwrap().1.split("||");
        Answer::json(
            json!({"sentiments": vec!["positive"; reviews.filter(|text| !text.trim().is_empty()).count()]}),
        )
    });
    let source = format!("source={EXAMPLES}/reviews.csv");
    let run = sandbox.ganger(&["run", "-f", &example("etl"), "--var", &source, "--var", "chunk_size=5"]);
    assert_eq!(run.exits(0).json()["combined_metrics"], json!({"positive": 12, "negative": 0}));
    assert_eq!(serde_json::from_str::<Vec<Value>>(&sandbox.read("labels.json")).unwrap().len(), 3);
}
