//! Just enough of HTTP/1.1 for the stand-in, with the means to break a connection on purpose.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;

pub struct HttpRequest {
    pub method: String,
    pub path: String,
    pub query: String,
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

/// One client's connection. Dropping it between a request and its response resets it.
pub struct Connection {
    stream: Arc<TcpStream>,
    reader: BufReader<Peeker>,
}

/// Leaves the latest bytes in the socket until more are wanted. Closing a socket that has unread bytes is the
/// only way to send a reset with the standard library alone.
struct Peeker {
    stream: Arc<TcpStream>,
    peeked: u64,
}

impl Read for Peeker {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        io::copy(&mut self.stream.as_ref().take(std::mem::take(&mut self.peeked)), &mut io::sink())?;
        let count = self.stream.peek(buffer)?;
        self.peeked = count as u64;
        Ok(count)
    }
}

impl Connection {
    pub fn new(stream: Arc<TcpStream>) -> Self {
        let _ = stream.set_nodelay(true);
        Self { reader: BufReader::new(Peeker { stream: Arc::clone(&stream), peeked: 0 }), stream }
    }

    /// None once the client has gone.
    pub fn read_request(&mut self) -> Option<HttpRequest> {
        let mut lines = self.reader.by_ref().lines().map_while(Result::ok);
        let first = lines.next()?;
        let query =
            first.split_once('?').and_then(|(_, rest)| rest.split(' ').next()).unwrap_or_default().to_owned();
        let mut words = first.split([' ', '?']).map(str::to_owned);
        let (method, mut path) = (words.next()?, words.next()?);
        // A client that takes the stand-in for a proxy names the origin too.
        if let Some(address) = path.strip_prefix("http://") {
            path = address[address.find('/')?..].to_owned();
        }
        let header = |line: String| {
            line.split_once(':').map(|(name, value)| (name.to_lowercase(), value.trim().into()))
        };
        let headers: BTreeMap<String, String> = lines.map_while(header).collect();
        let mut body = vec![0; headers.get("content-length").map_or(Some(0), |length| length.parse().ok())?];
        self.reader.read_exact(&mut body).ok()?;
        Some(HttpRequest { method, path, query, headers, body })
    }

    pub fn respond(&mut self, status: u16, headers: &[(String, String)], body: &str) -> Option<()> {
        self.stream.as_ref().write_all(response(status, headers, body).as_bytes()).ok()
    }

    /// Promises the whole body, sends half and hangs up.
    pub fn respond_by_half(&mut self, headers: &[(String, String)], body: &str) {
        self.send_half(headers, body);
        let _ = self.stream.shutdown(Shutdown::Write);
        self.wait_until_closed();
    }

    pub fn send_half(&mut self, headers: &[(String, String)], body: &str) {
        let response = response(200, headers, body);
        let _ = self.stream.as_ref().write_all(&response.as_bytes()[..response.len() - body.len() / 2]);
    }

    pub fn wait_until_closed(&mut self) {
        let _ = io::copy(&mut self.reader, &mut io::sink());
    }
}

fn response(status: u16, headers: &[(String, String)], body: &str) -> String {
    let mut head = format!("HTTP/1.1 {status} \r\ncontent-length: {}\r\n", body.len());
    if !headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type")) {
        let content_type = match body {
            _ if body.starts_with('<') => "text/html",
            _ if body.starts_with("event:") || body.starts_with("data:") => "text/event-stream",
            _ => "application/json",
        };
        head += &format!("content-type: {content_type}\r\n");
    }
    for (name, value) in headers {
        head += &format!("{name}: {value}\r\n");
    }
    format!("{head}\r\n{body}")
}
