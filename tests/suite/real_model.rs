//! The second suite: a real job on a real small model. Run it with `cargo test --test suite -- --ignored`.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

/// What a download needs from the machine, and nothing else.
const PASSED_ON: [&str; 7] =
    ["HF_HOME", "HF_ENDPOINT", "HOME", "HTTPS_PROXY", "https_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR"];

#[test]
#[ignore = "downloads a model of 724 MB"]
fn the_embedded_model_labels_the_example_and_merges_it() {
    let scratch = tempfile::tempdir().unwrap();
    let rows = scratch.path().join("rows.jsonl");
    let output = Command::new(env!("CARGO_BIN_EXE_ganger"))
        .env_clear()
        .envs(PASSED_ON.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))))
        .env("GANGER_HOME", scratch.path().join("store"))
        .env("XDG_CONFIG_HOME", scratch.path())
        .args(["map", "Classify the sentiment of this review: {{text}}"])
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/reviews.csv"))
        .args(["--fields", "sentiment: positive|negative"])
        .args(["--reduce", "What do customers complain about most? Answer in two short sentences."])
        .args(["-m", "local:HuggingFaceTB/SmolLM2-360M-Instruct", "--json", "-o"])
        .arg(&rows)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let summary: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(summary["usage"]["calls"], 13);
    assert!(summary["result"].as_str().unwrap().to_lowercase().contains("batter"), "{summary}");
    let rows = std::fs::read_to_string(rows).unwrap();
    let is_right = |row: &Value| {
        let is_complaint = ["1", "4", "5", "7", "9", "12"].contains(&row["input"]["id"].as_str().unwrap());
        row["output"]["sentiment"] == if is_complaint { "negative" } else { "positive" }
    };
    // Always giving one label would score six.
    let right = rows.lines().map(|row| serde_json::from_str(row).unwrap()).filter(is_right).count();
    assert!(right >= 9, "{rows}");
}
