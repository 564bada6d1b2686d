//! What in a spec contradicts its contract's signature, and what only mentions it.

use serde_json::json;

use crate::check_plan::issues;
use crate::sandbox::Sandbox;
use crate::stand_in::Answer;

/// Each spec is that of a subtask whose id is the spec's own text.
#[track_caller]
fn judge(signature: &str, right: &[&str], wrong: &[&str]) {
    let sandbox = Sandbox::new(|_| Answer::hang());
    let mut subtasks = vec![json!({"id": "owner", "title": "", "provides": ["Auth.login"]})];
    for (number, spec) in right.iter().chain(wrong).enumerate() {
        sandbox.write(&format!("plan/{number}.md"), spec);
        let file = format!("{number}.md");
        subtasks
            .push(json!({"id": spec, "title": "", "needs": ["owner"], "uses": ["Auth.login"], "spec": file}));
    }
    let plan = json!({"version": 1, "contracts": [{"id": "Auth.login", "signature": signature}], "subtasks": subtasks});
    let expected = Vec::from_iter(wrong.iter().map(|spec| format!("signature_mismatch {spec}")));
    assert_eq!(issues(&sandbox, &plan), expected);
}

#[test]
fn a_block_under_a_contracts_heading_must_be_its_signature() {
    judge(
        "struct Login { name: String }",
        &[
            "### `Auth.login`\r\n\r\n```rust\r\nstruct Login {\r\n    name: String\r\n};\r\n```",
            "### `Other`\n```\nx\n```",
        ],
        &["### `Auth.login`\n\n```rust\nstruct Login { name: u8 }\n```", "### `Auth.login`\n~~~\n~~~"],
    );
}

#[test]
fn rust() {
    judge(
        "pub async fn login(&self, name: &str, tags: Map<u8, u8>) -> Result<Token, Error>",
        &[
            "```rust\nfn login(\n    &self,\n    name: &str, // who\n    tags: Map<u8, u8>,\n) -> Result<Token,Error> {\n}\n```",
            "Write login(name: &str, tags: Map<u8, u8>) -> Result<Token, Error>. Then test it.",
            "Call `auth.login(\"é\", tags)?`, or login(a, b), login() or login (see above: Notes).",
            "`fn login(...)`, fn relogin(a: u8) and Other::login(a: u8) -> u8",
            "login(user, bad) -> Err, and login(&mut name)",
        ],
        &[
            "```\nfn login(&self, name: &str) -> Result<Token, Error> {\n```",
            "Write `Auth::login(name: &str, tags: Map<u8, u8>) -> Option<Token>`.",
            "It is login(name: String, tags: Map<u8, u8>) in short.",
            "fn login(&self, name: &str, tags: Map<u8, u8>) {",
            "fn login<T>(tags: Map<u8, u8>, name: &str)",
        ],
    );
}

#[test]
fn python() {
    judge(
        "login(name: str, days: int = 1) -> Token | None",
        &[
            "def login(self, name: str, days: int = 1) -> Token | None:\n  pass",
            "def login(name, days):",
            "login(name=\"a\")",
        ],
        &[
            "def login(self, name: str, days: int) -> Token:",
            "def login(name):",
            "**login(name: str) -> Token | None**",
        ],
    );
}

#[test]
fn typescript() {
    judge(
        "login(name: string): Promise<Token>",
        &[
            "async login(name: string): Promise<Token> {",
            "login(name: string): checks the name",
            "await login({name: 'a'}), with the function login(user)",
        ],
        &[
            "export function login(name: string): Token {",
            "login(name: string, code: number): Promise<Token>;",
        ],
    );
}

#[test]
fn go_and_java() {
    judge(
        "func (a *Auth) login(name string) (*Token, error)",
        &["func (s *Auth) login(name string) (*Token, error) {", "token, err := a.login(name)"],
        &["func (a *Auth) login(name string) error {", "func login(id int) (*Token, error)"],
    );
    judge(
        "Token login(String name)",
        &[
            "public Token login(String name) {",
            "Token t = login(new Name());",
            "Implement login(String name) first",
        ],
        &["public boolean login(String name) {", "Token login(String name, int code);"],
    );
}
