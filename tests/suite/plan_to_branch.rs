//! From a request for JWT authentication to a branch whose tests pass, in a Node project that needs `npm ci`.

use std::process::Command;

use serde_json::json;

use crate::planner::{Part, Planner, asked};
use crate::process::Launch;
use crate::real_clis::{Cli, tool_results};
use crate::sandbox::Sandbox;
use crate::stand_in::{Answer, Call};

const SETUP: &str = "npm ci --offline --no-audit --no-fund";
const PROJECT: [(&str, &str); 5] = [
    (".gitignore", "node_modules\nplan\n"),
    ("package.json", r#"{"name": "shop", "dependencies": {"hmac": "file:vendor/hmac"}}"#),
    (
        "package-lock.json",
        r#"{"name": "shop", "lockfileVersion": 3, "packages": {
            "": {"name": "shop", "dependencies": {"hmac": "file:vendor/hmac"}},
            "node_modules/hmac": {"resolved": "vendor/hmac", "link": true}, "vendor/hmac": {"version": "1.0.0"}}}"#,
    ),
    ("vendor/hmac/package.json", r#"{"name": "hmac", "version": "1.0.0"}"#),
    (
        "vendor/hmac/index.js",
        "module.exports = (key, text) => require('crypto').createHmac('sha256', key).update(text).digest('base64url');",
    ),
];

/// Each module: its name, its contract and signature, its code, and its test.
const MODULES: [[&str; 5]; 3] = [
    [
        "model",
        "createUser",
        "function createUser(name, password)",
        "exports.createUser = (name, password) => ({ name, hash: require('hmac')(name, password) });",
        "assert.notEqual(require('../src/model').createUser('a', 'b').hash, 'b');",
    ],
    [
        "repository",
        "findUser",
        "function findUser(name)",
        "const users = [require('./model').createUser('admin', 'secret')];
         exports.findUser = (name) => users.find((user) => user.name === name);",
        "assert.equal(require('../src/repository').findUser('admin').name, 'admin');",
    ],
    [
        "service",
        "authenticate",
        "function authenticate(name, password)",
        "const hmac = require('hmac'), part = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');
         exports.authenticate = (name, password) => {
           if (require('./repository').findUser(name)?.hash !== hmac(name, password)) throw new Error('refused');
           const body = part({ alg: 'HS256', typ: 'JWT' }) + '.' + part({ sub: name });
           return body + '.' + hmac('key', body);
         };",
        "const { authenticate } = require('../src/service');
         assert.equal(JSON.parse(Buffer.from(authenticate('admin', 'secret').split('.')[1], 'base64url')).sub, 'admin');
         assert.throws(() => authenticate('admin', 'guess'));",
    ],
];

fn planner() -> Planner {
    let part = |[name, contract, signature, ..]: [&str; 5]| Part {
        contract: contract.into(),
        signature: signature.into(),
        files: vec![format!("src/{name}.js"), format!("test/{name}.js")],
        verify: format!("node test/{name}.js"),
    };
    Planner { parts: MODULES.map(part).into(), complexity: "HIGH" }
}

/// The files that the spec in this call asks for.
fn files(call: &Call) -> [(String, String); 2] {
    let is_meant = |[name, ..]: &[&str; 5]| call.body.to_string().contains(&format!("Create src/{name}.js"));
    let [name, _, _, code, test] = MODULES.into_iter().find(is_meant).unwrap();
    [
        (format!("src/{name}.js"), format!("{code}\n")),
        (format!("test/{name}.js"), format!("const assert = require('assert');\n{test}\n")),
    ]
}

fn plans_and_builds(sandbox: &Sandbox, command: impl Fn(&[&str]) -> Command) {
    command(&["plan", "Add JWT authentication: model, repository and service", "--yes"]).finish().exits(0);
    command(&["build", "plan/plan.json", "--branch", "jwt", "--setup", SETUP, "--verify", "node --test"])
        .finish()
        .exits(0);
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
    assert_eq!(sandbox.git(&["diff", "--name-only", "main", "jwt"]).lines().count(), 6);

    sandbox.git(&["checkout", "--quiet", "jwt"]);
    let passes = |script: &str| {
        let mut sh = Command::new("/bin/sh");
        sh.args(["-c", script]).current_dir(sandbox.path(".")).env_clear().env("HOME", sandbox.path(".."));
        sh.env("PATH", std::env::var_os("PATH").unwrap()).output().unwrap().status.success()
    };
    assert!(!passes("node --test"), "the tests must need the set-up");
    assert!(passes(&format!("{SETUP} && node --test")));
}

#[test]
#[ignore = "needs Node.js"]
fn with_a_scripted_provider() {
    let sandbox = Sandbox::new(|call| match (asked(call), tool_results(call)) {
        (Some(_), _) => planner().answer(call),
        (None, 0) => Answer::tools(
            &files(call).map(|(path, content)| ("write_file", json!({"path": path, "content": content}))),
        ),
        (None, _) => Answer::text("Done."),
    });
    let sandbox = sandbox.with_repository(&PROJECT);
    plans_and_builds(&sandbox, |args| {
        let mut command = sandbox.command(args);
        command.env("PATH", std::env::var_os("PATH").unwrap());
        command
    });
}

mod real_agents {
    use super::*;

    #[test]
    #[ignore = "needs the agent CLIs"]
    fn codex_plans_and_builds() {
        let sandbox = Sandbox::new(|call| match (asked(call), tool_results(call)) {
            (Some(asked), _) => Answer::json(planner().reply(&asked)),
            (None, 0) => {
                let writes = files(call).map(|(path, text)| format!("cat > {path} <<'END'\n{text}END\n"));
                Cli::Codex.shell(&format!("mkdir -p src test\n{}", writes.concat()))
            }
            (None, _) => Answer::text("Done."),
        });
        let sandbox = sandbox.with_repository(&PROJECT);
        plans_and_builds(&sandbox, |args| sandbox.with_clis(&[args, &["--agent", "codex"]].concat()));
    }
}
