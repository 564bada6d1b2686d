//! Stores that releases wrote, in `tests/stores/`. Each must open whole, and its unfinished runs must go on.

mod fixture;
mod hashes;
mod writer;

use std::fs;
use std::path::{Path, PathBuf};

use ganger::Gang;
use serde_json::Value;

use self::fixture::Fixture;
use crate::jobs::{MERGED, diligent, is_split, item, marks, plan, splitting};
use crate::library_model::{self, Scripted};
use crate::planner::{Planner, asked};
use crate::process::Launch;
use crate::sandbox::Sandbox;
use crate::stand_in::{Answer, Call};

/// Stalls while `hold` exists.
const AGENT: &str = "echo turn >> ../turns; begin
if test -e ../hold; then touch ../held; exec sleep 600; fi
say 'The agent is done.'; end";

#[test]
fn every_released_store_opens_whole_and_its_runs_go_on() {
    let folders = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stores")).unwrap();
    let folders = Vec::from_iter(folders.map(|folder| folder.unwrap().path()).filter(|path| path.is_dir()));
    assert!(!folders.is_empty());
    folders.into_iter().for_each(|folder| check(&Fixture(folder)));
}

/// Writes a fixture to `$WRITE_STORE`, or else to a temporary folder, and checks it.
#[test]
#[ignore = "writes a fixture"]
fn write() {
    let temporary = tempfile::tempdir().unwrap();
    let fixture = Fixture(std::env::var_os("WRITE_STORE").map_or(temporary.path().into(), PathBuf::from));
    assert!(!fixture.0.join("ganger.db").exists(), "a released fixture never changes");
    writer::write(&fixture);
    check(&fixture);
}

fn check(fixture: &Fixture) {
    let sandbox = Sandbox::new(model).with_agent("codex", AGENT);
    fixture.copy_store_to(&sandbox);
    for (args, expected) in fixture.expectations() {
        assert_has(&view(&sandbox, &args), &expected, &args);
    }

    fixture.settle_in(&sandbox);
    let patterns = || sandbox.query("SELECT pattern FROM runs ORDER BY key");
    let (runs, stored_patterns) = (sandbox.runs(), patterns());
    assert_eq!(runs.len(), 2 * writer::KINDS.len());
    let ids = Vec::from_iter(runs.iter().rev().map(|run| run["run"].as_str().unwrap()));
    for (kind, pair) in writer::KINDS.into_iter().zip(ids.chunks(2)) {
        match kind {
            "library" => resume_in_library(&sandbox, pair[1]),
            _ => resume(&sandbox, kind, pair[1]),
        }
        for id in pair {
            assert_eq!(view(&sandbox, &format!("status {id} --json"))[0]["status"], "succeeded", "{kind}");
            assert_ne!(sandbox.ganger(&["result", id]).exits(0).stdout, "", "{kind}");
            sandbox.ganger(&["audit", id]).exits(0);
        }
    }
    assert_eq!(patterns(), stored_patterns, "a pattern is part of the hash by which a command finds its run");
}

fn resume(sandbox: &Sandbox, kind: &str, id: &str) {
    let earlier = sandbox.calls().len();
    let resumed = sandbox.among_agents(&["resume", id]).finish().exits(0);
    let calls = &sandbox.calls()[earlier..];
    let unfinished: &[&str] = match kind {
        "run" | "map" | "job" => {
            resumed.prints(MERGED);
            assert_eq!(marks(&calls.last().unwrap().prompt, "result"), [0, 1, 2, 3], "{kind}");
            &["item-2", "item-3", "merge"]
        }
        "spawn" => {
            resumed.prints("The agent is done.");
            assert_eq!(sandbox.read("../turns"), "turn\n");
            &[]
        }
        "plan" => {
            sandbox.ganger(&["check", "unfinished/plan.json"]).exits(0);
            &["Outline", r#"Specs(["ST-001", "ST-002"])"#, "Review"]
        }
        _ => {
            assert_eq!(sandbox.git(&["diff", "--name-only", "main..unfinished"]), "f1\nf2");
            assert_eq!(sandbox.git(&["rev-list", "--count", "main..unfinished"]), "2");
            sandbox.has_no_worktree();
            &["item-2", "item-2"]
        }
    };
    assert_eq!(Vec::from_iter(calls.iter().map(purpose)), unfinished, "{kind}");
    match kind {
        "map" => assert_eq!(marks(&sandbox.read("unfinished.csv"), "result"), [0, 1, 2, 3]),
        "job" => assert_eq!(sandbox.read("listed"), "once\nonce\n", "each run's command ran once"),
        _ => {}
    }
}

#[tokio::main]
async fn resume_in_library(sandbox: &Sandbox, id: &str) {
    let model = Scripted::new("own", library_model::diligent);
    let job = gang(sandbox, &model).await.resume(id).await.unwrap();
    assert_eq!(marks(&job.aggregate().await.unwrap().text, "result"), [4, 5, 6, 7]);
    assert_eq!(model.items(), [6, 7]);
}

async fn gang(sandbox: &Sandbox, model: &Scripted) -> Gang {
    Gang::builder().model(model.settings()).workers(1).store(sandbox.store()).build().await.unwrap()
}

/// Does the work of every kind of run.
fn model(call: &Call) -> Answer {
    let has_run = call.body["messages"].as_array().unwrap().iter().any(|message| message["role"] == "tool");
    match item(call) {
        _ if asked(call).is_some() => Planner::of(2).answer(call),
        Some(n) if call.tools.contains(&"shell".into()) && !has_run => {
            Answer::tools(&[("shell", serde_json::json!({"command": format!("echo {n} > f{n}")}))])
        }
        Some(0) if call.tools.contains(&"remember".into()) && !has_run => Answer::tools(&[(
            "remember",
            serde_json::json!({"content": "The first is easy", "tags": ["hint"]}),
        )]),
        _ => splitting(plan(&[&[], &[0], &[1], &[2]]), diligent)(call),
    }
}

fn purpose(call: &Call) -> String {
    match (asked(call), item(call)) {
        (Some(step), _) => format!("{step:?}"),
        (_, Some(n)) => format!("item-{n}"),
        _ => if is_split(call) { "split" } else { "merge" }.into(),
    }
}

/// The JSON values that a command prints, as a list.
fn view(sandbox: &Sandbox, args: &str) -> Value {
    let printed = sandbox.ganger(&Vec::from_iter(args.split(' '))).exits(0).stdout;
    serde_json::Deserializer::from_str(&printed).into_iter::<Value>().map(Result::unwrap).collect()
}

/// Equality, except that objects may have gained keys.
fn assert_has(actual: &Value, expected: &Value, place: &str) {
    match (actual, expected) {
        (Value::Object(actual), Value::Object(expected)) => {
            for (key, expected) in expected {
                let actual = actual.get(key).unwrap_or_else(|| panic!("{place} has lost {key}"));
                assert_has(actual, expected, &format!("{place} .{key}"));
            }
        }
        (Value::Array(actual), Value::Array(expected)) if actual.len() == expected.len() => {
            for (n, (actual, expected)) in actual.iter().zip(expected).enumerate() {
                assert_has(actual, expected, &format!("{place} [{n}]"));
            }
        }
        _ => assert_eq!(actual, expected, "{place}"),
    }
}
