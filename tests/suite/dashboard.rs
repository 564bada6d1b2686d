//! A running `ganger ui`, and a client that sends it exactly the bytes that a test asks for.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use crate::process::{Launch, PATIENCE, Process, wait_until};
use crate::sandbox::Sandbox;

/// Dropping it stops the server.
pub struct Dashboard {
    /// Such as `127.0.0.1:7426`.
    pub host: String,
    pub token: String,
    _server: Process,
}

pub struct Response {
    pub status: u16,
    /// In lower case.
    pub head: String,
    pub body: String,
}

impl Sandbox {
    pub fn dashboard(&self) -> Dashboard {
        let mut server = self.bare(&["ui", "--port", "0", "--no-open"]);
        let server = server.env("PATH", format!("{}:/usr/bin:/bin", self.path("../bin").display())).start();
        wait_until("the dashboard's address", || server.stdout().ends_with('\n'));
        let address = server.stdout();
        let (host, token) = address.trim().strip_prefix("http://").unwrap().split_once("/?token=").unwrap();
        Dashboard { host: host.into(), token: token.into(), _server: server }
    }
}

impl Dashboard {
    /// `line` is the method and the path. Only `headers` say who is asking.
    pub fn send(&self, line: &str, headers: &[String], body: &str) -> Response {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
        let length = body.len();
        let request = format!(
            "{line} HTTP/1.1\r\n{headers}Connection: close\r\nContent-Length: {length}\r\n\r\n{body}"
        );
        stream.write_all(request.as_bytes()).unwrap();
        let mut response = Vec::new();
        stream.read_to_end(&mut response).unwrap();
        let response = String::from_utf8_lossy(&response);
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        Response { status: head[9..12].parse().unwrap(), head: head.to_lowercase(), body: body.into() }
    }

    pub fn get(&self, path: &str) -> Response {
        self.send(&format!("GET {path}"), &self.credentials(), "")
    }

    /// A view of the newest run, which must be served.
    #[track_caller]
    pub fn view(&self, view: &str) -> Value {
        self.get(format!("/api/runs/last/{view}").trim_end_matches('/')).json()
    }

    /// An action on the newest run.
    pub fn post(&self, action: &str, body: impl ToString) -> Response {
        self.send(&format!("POST /api/runs/last/{action}"), &self.credentials(), &body.to_string())
    }

    pub fn credentials(&self) -> Vec<String> {
        let Self { host, token, .. } = self;
        vec![
            format!("Host: {host}"),
            format!("Authorization: Bearer {token}"),
            "Content-Type: application/json".into(),
        ]
    }
}

impl Response {
    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        serde_json::from_str(&self.body).unwrap()
    }

    #[track_caller]
    pub fn is_refused(&self, status: u16, words: &str) {
        assert_eq!(self.status, status, "{}", self.body);
        let refusal: Value = serde_json::from_str(&self.body).unwrap();
        assert!(refusal["error"].as_str().unwrap().contains(words), "no {words:?} in {refusal}");
    }
}
