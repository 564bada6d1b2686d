//! Three APIs through llama.cpp's server and a real model. `.ci/llama` installs both.
//!
//! The model is tiny, and copies the examples in `tests/llama/chat.jinja`. What is tested is that the server
//! reads what ganger writes, and ganger what the server writes.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::process::{Finished, Launch, Process, free_port, wait_until};
use crate::sandbox::Sandbox;
use crate::stand_in::Answer;

const TEMPLATE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/llama/chat.jinja");
const FACT: &str = "The gate code is 4711.";

struct Server {
    port: u16,
    log: NamedTempFile,
    _process: Process,
}

impl Server {
    fn start() -> Self {
        let port = free_port();
        let log = NamedTempFile::new().unwrap();
        let process = Command::new("llama-server")
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .arg("--model")
            .arg(std::env::var_os("LLAMA_MODEL").unwrap())
            .args(["--host", "127.0.0.1", "--port", &port.to_string(), "--offline", "--no-ui"])
            .args(["--ctx-size", "4096", "--parallel", "1", "--threads", "1", "--temp", "0"])
            .args(["--jinja", "--chat-template-file", TEMPLATE, "--verbose", "--log-file"])
            .arg(log.path())
            .start();
        wait_until("llama-server has loaded the model", || {
            assert!(!process.says("exiting due to"), "{}", fs::read_to_string(log.path()).unwrap());
            health(port).is_some_and(|answer| answer.contains(" 200 "))
        });
        Self { port, log, _process: process }
    }

    /// Waits for a line with all these words in the log, which holds each request and reply.
    #[track_caller]
    fn logs(&self, words: &[&str]) {
        wait_until(&words.join(" and "), || {
            let log = fs::read(self.log.path()).unwrap();
            String::from_utf8_lossy(&log).lines().any(|line| words.iter().all(|word| line.contains(word)))
        });
    }
}

fn health(port: u16) -> Option<String> {
    let (mut stream, mut answer) = (TcpStream::connect(("127.0.0.1", port)).ok()?, String::new());
    write!(stream, "GET /health HTTP/1.0\r\n\r\n").ok()?;
    stream.read_to_string(&mut answer).ok()?;
    Some(answer)
}

/// Asks for a schema, and has a file read. `base` ends the base URL, and `route` follows it.
fn works_through(api: &str, base: &str, route: &str, is_streamed: bool) -> Server {
    let (server, sandbox) = (Server::start(), Sandbox::new(|_| Answer::error(500, "Not this one.")));
    let port = server.port;
    sandbox.write_user_config(&format!(
        "[providers.llama]\napi = '{api}'\nbase_url = 'http://127.0.0.1:{port}{base}'\n\
         [roles.reader]\ndescription = 'reads'\nprompt = 'Use your tools.'\ntools = ['read_file']"
    ));
    // An effort turns streaming on and, unlike a high limit, lets no reply ramble for minutes.
    let effort: &[&str] = if is_streamed { &["--reasoning-effort", "medium"] } else { &[] };
    let ganger = |args: &[&str]| -> Finished {
        let common = ["-m", "llama:small", "--max-tokens", "48", "--retries", "0"];
        sandbox.bare(&[args, &common, effort].concat()).finish().exits(0)
    };
    let is_counted = |calls: u64| {
        let usage = &sandbox.status()["usage"];
        assert_eq!((&usage["calls"], &usage["unconfirmed_calls"]), (&json!(calls), &json!(0)), "{usage}");
        assert!(
            usage["input_tokens"].as_u64() > Some(40) && usage["output_tokens"].as_u64() > Some(3),
            "{usage}"
        );
    };

    sandbox.write("rows.csv", "text\nI love it.\n");
    let outputs =
        ganger(&["map", "Is this happy? {{text}}", "rows.csv", "--fields", "happy: bool"]).column("output");
    assert!(matches!(&outputs[..], [output] if matches!(output["happy"], Value::Bool(_))), "{outputs:?}");
    is_counted(1);

    // A hidden file is not put in the prompt, so only the tool can show it.
    sandbox.write("files/.gate", FACT);
    sandbox.write("files/blank", "-");
    let run =
        ganger(&["run", "Read files/.gate", "files", "--single", "--role", "reader", "--max-steps", "2"]);
    assert!(!run.stdout.trim().is_empty() && !run.stdout.contains("<tool_call>"), "{}", run.stdout);
    is_counted(2);
    // The server turns every request into chat completions, where a tool's result has this role.
    server.logs(&[r#""role":"tool""#, FACT]);

    server.logs(&[&format!("POST {base}{route} ")]);
    server.logs(&[if is_streamed { "streamed chunk" } else { "response: {" }]);
    server
}

#[test]
#[ignore = "needs llama-server and a model, which .ci/llama installs"]
fn chat_completions() {
    for is_streamed in [false, true] {
        // This is the one API in which the server turns a schema into a grammar.
        works_through("openai", "/v1", "/chat/completions", is_streamed).logs(&["happy-kv"]);
    }
}

#[test]
#[ignore = "needs llama-server and a model, which .ci/llama installs"]
fn responses() {
    for is_streamed in [false, true] {
        works_through("openai-responses", "/v1", "/responses", is_streamed);
    }
}

#[test]
#[ignore = "needs llama-server and a model, which .ci/llama installs"]
fn messages() {
    for is_streamed in [false, true] {
        works_through("anthropic", "", "/v1/messages", is_streamed);
    }
}
