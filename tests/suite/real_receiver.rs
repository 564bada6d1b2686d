//! Traces as Arize Phoenix receives them. `.ci/phoenix` installs it.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::time::Duration;

use serde_json::Value;

use crate::process::{Launch, wait_until};
use crate::receiver::paths;
use crate::sandbox::Sandbox;
use crate::telemetry::{paths_of_reading, reader, reading};

/// `phoenix serve`, but for its gRPC port, which it has no setting to keep off other interfaces.
const SERVE: &str = "
import runpy, sys, grpc.aio._server as aio
bind = aio.Server.add_insecure_port
aio.Server.add_insecure_port = lambda server, address: bind(server, address.replace('[::]', '127.0.0.1'))
sys.argv = ['phoenix', 'serve']
runpy.run_module('phoenix.server.main', run_name='__main__')";

fn get(port: u16, path: &str) -> Option<String> {
    let (mut stream, mut answer) = (TcpStream::connect(("127.0.0.1", port)).ok()?, String::new());
    write!(stream, "GET {path} HTTP/1.0\r\nhost: 127.0.0.1:{port}\r\n\r\n").ok()?;
    stream.read_to_string(&mut answer).ok()?;
    answer.split_once("\r\n\r\n").filter(|(head, _)| head.contains(" 200 ")).map(|(_, body)| body.into())
}

fn spans(port: u16, project: &str) -> Vec<Value> {
    let page = get(port, &format!("/v1/projects/{project}/spans")).map(|page| page.parse::<Value>().unwrap());
    page.map_or_else(Vec::new, |page| page["data"].as_array().unwrap().clone())
}

#[test]
#[ignore = "needs Arize Phoenix, which .ci/phoenix installs"]
fn phoenix_shows_the_right_parents_and_token_counts() {
    let home = tempfile::tempdir().unwrap();
    let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [http, grpc] = listeners.map(|listener| listener.local_addr().unwrap().port());
    let phoenix = Command::new("python3")
        .args(["-c", SERVE])
        .current_dir(home.path())
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .envs([("HOME", home.path()), ("PHOENIX_WORKING_DIR", home.path())])
        .envs([("PHOENIX_PORT", http.to_string()), ("PHOENIX_GRPC_PORT", grpc.to_string())])
        .env("PHOENIX_HOST", "127.0.0.1")
        .envs([("PHOENIX_TELEMETRY_ENABLED", "false"), ("PHOENIX_ALLOW_EXTERNAL_RESOURCES", "false")])
        .envs([("PHOENIX_DISABLE_AGENT_ASSISTANT", "true"), ("PHOENIX_ENABLE_MCP_SERVER", "false")])
        .start();
    // Its first start compiles a great deal of Python.
    let is_up = (0..3000).any(|_| {
        std::thread::sleep(Duration::from_millis(100));
        assert!(!phoenix.says("Traceback"), "Phoenix did not start; is it installed for this python3?");
        get(http, "/healthz").is_some()
    });
    assert!(is_up, "{}", phoenix.stdout());

    for (project, protocol, port) in [("protobuf", "http/protobuf", http), ("grpc", "grpc", grpc)] {
        let sandbox = Sandbox::new(reader);
        let variables = [
            ("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://127.0.0.1:{port}")),
            ("OTEL_EXPORTER_OTLP_PROTOCOL", protocol.into()),
            ("OTEL_RESOURCE_ATTRIBUTES", format!("openinference.project.name={project}")),
        ];
        sandbox.command(&["doctor"]).envs(variables.clone()).finish().exits(0).prints("it answers");
        let run = reading(&sandbox).envs(variables).finish().exits(0);
        assert!(!run.stderr.contains("collector"), "{}", run.stderr);
        wait_until("Phoenix has stored them", || spans(http, project).len() >= paths_of_reading().len());

        let spans = spans(http, project);
        assert_eq!(paths(&spans, "/context/span_id", "parent_id"), paths_of_reading());
        let of_kind = |kind| spans.iter().filter(|span| span["span_kind"] == kind).count();
        assert_eq!([of_kind("LLM"), of_kind("TOOL")], [2, 2]);
        // These are Phoenix's own attributes, which it derives from ours.
        for (theirs, ours) in [("prompt", "input_tokens"), ("completion", "output_tokens")] {
            let count = |span: &Value| span["attributes"][format!("llm.token_count.{theirs}")].as_u64();
            assert_eq!(spans.iter().filter_map(count).sum::<u64>(), run.json()["usage"][ours], "{protocol}");
        }
    }
}
