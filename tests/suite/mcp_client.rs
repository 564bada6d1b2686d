//! A client that speaks JSON-RPC to `ganger mcp`, and fails if anything else comes from its stdout.

use std::io::{BufRead, BufReader, PipeWriter, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};

use serde_json::{Value, json};

use crate::process::{Launch, PATIENCE, Process};
use crate::sandbox::Sandbox;

pub struct Client {
    pub server: Process,
    /// What came while something else was awaited.
    pub others: Vec<Value>,
    stdin: PipeWriter,
    lines: Receiver<String>,
    last_id: u64,
}

impl Sandbox {
    pub fn mcp(&self, options: &[&str]) -> Client {
        Client::of(self.among_agents(&[&["mcp"], options].concat()))
    }
}

impl Client {
    pub fn of(mut command: Command) -> Self {
        let ((requests, stdin), (stdout, replies)) = (std::io::pipe().unwrap(), std::io::pipe().unwrap());
        let server = command.stdin(Stdio::from(requests)).start_into(replies);
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            BufReader::new(stdout).lines().try_for_each(|line| sender.send(line.unwrap()))
        });
        let mut client = Self { server, others: Vec::new(), stdin, lines, last_id: 0 };
        let me = json!({"name": "test", "version": "1"});
        client.request(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": me}),
        );
        client.notify("notifications/initialized", json!({}));
        client
    }

    pub fn send_line(&mut self, line: &str) {
        writeln!(self.stdin, "{line}").unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send_line(&json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string());
    }

    /// Returns the request's id.
    pub fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        let request = json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params});
        self.send_line(&request.to_string());
        self.last_id
    }

    #[track_caller]
    pub fn receive(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            let message: Value = serde_json::from_str(&self.lines.recv_timeout(PATIENCE).unwrap()).unwrap();
            assert_eq!(message["jsonrpc"], "2.0");
            if is_wanted(&message) {
                return message;
            }
            self.others.push(message);
        }
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.receive(|message| message["id"] == id)
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let (text, is_error) = self.try_call(tool, arguments);
        assert!(!is_error, "{text}");
        serde_json::from_str(&text).unwrap()
    }

    /// The call must be a tool error that holds these words, and a next step.
    #[track_caller]
    pub fn refuses(&mut self, tool: &str, arguments: Value, words: &str) {
        let (text, is_error) = self.try_call(tool, arguments);
        assert!(is_error && text.contains(words) && text.contains("hint: "), "no {words:?} in {text}");
    }

    #[track_caller]
    fn try_call(&mut self, tool: &str, arguments: Value) -> (String, bool) {
        let reply = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        let text = reply["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{reply}"));
        assert!(text.len() <= 20_000, "a reply of {} bytes", text.len());
        (text.into(), reply["result"]["isError"] == true)
    }

    /// Returns the run's id.
    #[track_caller]
    pub fn start(&mut self, tool: &str, arguments: Value) -> Value {
        self.call(tool, arguments)["run"].clone()
    }

    #[track_caller]
    pub fn wait(&mut self, run: &Value) -> Value {
        self.call("wait", json!({"run": run}))
    }

    /// Starts a run and waits for it, and it must succeed.
    #[track_caller]
    pub fn finish(&mut self, tool: &str, arguments: Value) -> Value {
        let run = self.start(tool, arguments);
        let status = self.wait(&run);
        assert_eq!(status["status"], "succeeded", "{status}");
        status
    }

    #[track_caller]
    pub fn pages(&mut self, run: &Value, part: &str) -> Vec<Value> {
        let mut pages = vec![self.call("results", json!({"run": run, "part": part}))];
        while let Some(cursor) = pages.last().unwrap()["next_cursor"].as_str() {
            pages.push(self.call("results", json!({"run": run, "cursor": cursor})));
        }
        pages
    }

    /// Closes stdin, upon which the server must exit cleanly.
    #[track_caller]
    pub fn hang_up(self) {
        drop(self.stdin);
        self.server.wait().exits(0);
    }
}
