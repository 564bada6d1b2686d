//! `--setup` and `--verify` run what workers wrote, so they run in the sandbox.

use std::env;

use serde_json::json;

use crate::build::{BUILD, coder};
use crate::process::{Finished, Launch};
use crate::sandbox::Sandbox;

fn one_subtask(command: &str) -> Sandbox {
    Sandbox::new(coder).with_subtasks(json!([{"id": "a", "title": format!("DO<{command}>.")}]))
}

#[track_caller]
fn build(sandbox: &Sandbox, options: &[&str]) -> Finished {
    let mut command = sandbox.command(&[&BUILD[..], &["--max-fixes", "0"], options].concat());
    let home = env::home_dir().unwrap();
    command.env("RUSTUP_HOME", env::var_os("RUSTUP_HOME").unwrap_or(home.join(".rustup").into()));
    command.env("PATH", env::var_os("PATH").unwrap()).env("MY_SETTING", "dummy-value").finish()
}

#[test]
fn a_check_has_neither_the_users_variables_nor_their_files_unless_they_say_so() {
    let needs_variable = r#"test -n "$MY_SETTING""#;
    build(&one_subtask("touch a"), &["--verify", needs_variable]).exits(1).says("--pass-env MY_SETTING");
    build(&one_subtask("touch a"), &["--verify", needs_variable, "--pass-env", "MY_SETTING"]).exits(0);

    for (option, code) in [("-q", 4), ("--no-sandbox", 0)] {
        let sandbox = one_subtask("touch a");
        sandbox.write("../home/diary", "private");
        let read = format!("cat {}", sandbox.path("../home/diary").display());
        let finished = build(&sandbox, &["--setup", &read, option]).exits(code);
        assert_eq!(finished.stderr.contains("sandbox"), code == 4, "{finished:?}");
    }
}

#[test]
fn cargo_test_works_there() {
    let sandbox = one_subtask("cargo init --lib --vcs none --name demo; echo target >> .gitignore");
    build(&sandbox, &["--verify", "cargo test"]).exits(0);
}

#[test]
#[ignore = "needs Node.js and the npm registry"]
fn npm_works_there() {
    let sandbox = one_subtask("touch a");
    let package =
        json!({"scripts": {"test": "node -e \"require('ms')('1s')\""}, "dependencies": {"ms": "2.1.3"}});
    sandbox.write("package.json", package.to_string());
    sandbox.git(&["add", "package.json"]);
    sandbox.git(&["commit", "--quiet", "--message=Add a package"]);
    let mut command = sandbox.command(&BUILD);
    command.args(["--setup", "npm install --package-lock-only", "--verify", "npm ci && npm test"]);
    command.envs(env::vars_os().filter(|(name, _)| !["HOME", "GANGER_HOME"].map(Into::into).contains(name)));
    command.finish().exits(0);
}

#[test]
#[ignore = "needs Python and PyPI"]
fn pytest_works_there_and_a_copied_environment_tests_the_worktree() {
    let sandbox = one_subtask("echo VALUE = 2 | tee src/demo.py");
    let test = "import demo, multiprocessing\ndef test():\n    assert multiprocessing.Pool(1).map(abs, [demo.VALUE]) == [1]\n";
    for (name, contents) in [
        ("src/demo.py", "VALUE = 1\n"),
        ("test_demo.py", test),
        (".gitignore", ".venv\n*.egg-info\n__pycache__\n.pytest_cache\n"),
        ("pyproject.toml", "[project]\nname = 'demo'\nversion = '1'\n"),
    ] {
        sandbox.write(name, contents);
    }
    sandbox.git(&["add", "--all"]);
    sandbox.git(&["commit", "--quiet", "--message=Add a package"]);
    let install = "python3 -m venv .venv && .venv/bin/pip install --quiet pytest -e .";
    assert!(
        std::process::Command::new("sh")
            .args(["-c", install])
            .current_dir(sandbox.path("."))
            .status()
            .unwrap()
            .success()
    );

    build(&sandbox, &["--copy", ".venv", "--verify", ".venv/bin/pytest -q"]).exits(1).says("[2] == [1]");
    assert_eq!(sandbox.commits_built(), 0);
}
