//! ganger reads the Parquet of pyarrow, pandas, polars and DuckDB, and they read its. `.ci/parquet` installs them.

use std::process::Command;

use serde_json::json;

use crate::sandbox::Sandbox;
use crate::stand_in::Answer;

/// The names of the tables that the script has made or checked.
fn script(sandbox: &Sandbox, command: &str) -> String {
    let mut python = Command::new("python3");
    python.args(["-B", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/parquet/tables.py"), command]);
    python.arg(sandbox.path("")).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    let output = python.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs pyarrow, pandas, polars and duckdb: run .ci/parquet"]
fn types_and_values_survive_both_ways() {
    let sandbox = Sandbox::new(|_| {
        Answer::json(json!({"stars": 4, "due": "2024-02-29", "items": [{"name": "tea", "amount": 2}]}))
    });
    let names = script(&sandbox, "make");
    assert!(!names.is_empty());
    for name in names.lines() {
        let [input, table, lines] =
            ["parquet", "out.parquet", "out.jsonl"].map(|end| format!("{name}.{end}"));
        let fields = "stars: int, due: date, items: [{name, amount: float}]";
        sandbox.ganger(&["map", "Rate {{id}}", &input, "--fields", fields, "-o", &table]).exits(0);
        sandbox.ganger(&["result", "last", "-o", &lines]).exits(0);
    }
    assert_eq!(script(&sandbox, "check"), names);
}
