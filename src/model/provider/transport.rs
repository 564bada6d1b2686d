//! Sends a request and hands back the JSON of the answer, within limits on silence and on size.

use std::collections::VecDeque;
use std::mem::take;
use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Method, RequestBuilder, Response, Url};
use serde_json::Value;

use super::api::Api;
use super::failure::Fault;
use super::stream::Assembly;
use crate::error::Result;
use crate::model::{Headroom, http};
use crate::timer::Timer;

/// The client for one provider.
#[derive(Clone)]
pub(super) struct Transport {
    http: reqwest::Client,
    /// The longest wait for a stream to begin, or for an answer that is not streamed.
    pub longest_wait: Duration,
    /// The longest wait between a stream's bytes.
    pub longest_gap: Duration,
    pub most_bytes: usize,
}

/// A successful response.
pub(super) struct Answer {
    /// In the shape that it has unstreamed.
    pub body: Value,
    pub headroom: Headroom,
}

impl Transport {
    pub fn new() -> Result<Self> {
        Ok(Self {
            http: http::client_without_redirects()?,
            longest_wait: Duration::from_secs(10 * 60),
            longest_gap: Duration::from_secs(5 * 60),
            most_bytes: 64 << 20,
        })
    }

    pub fn get(&self, url: Url, headers: &HeaderMap) -> RequestBuilder {
        self.request(Method::GET, url, headers)
    }

    pub fn request(&self, method: Method, url: Url, headers: &HeaderMap) -> RequestBuilder {
        self.http.request(method, url).headers(headers.clone())
    }

    /// A response of JSON lines, which may be too long to hold.
    pub async fn lines(&self, request: RequestBuilder) -> Result<Lines, Fault> {
        let response = self.send(request).await?;
        Ok(Lines { response, unread: VecDeque::new(), limits: self.clone() })
    }

    pub fn post(&self, url: Url, headers: &HeaderMap, json: Vec<u8>) -> RequestBuilder {
        self.http.post(url).header(CONTENT_TYPE, "application/json").headers(headers.clone()).body(json)
    }

    pub async fn fetch(&self, request: RequestBuilder) -> Result<Answer, Fault> {
        let response = self.send(request).await?;
        let headroom = Headroom::in_headers(response.headers());
        let body = serde_json::from_slice(&self.read_all(response).await?).or(Err(Fault::Junk))?;
        Ok(Answer { body, headroom })
    }

    /// The answer that a stream's events add up to.
    pub async fn stream(&self, request: RequestBuilder, api: Api) -> Result<Answer, Fault> {
        let response = self.send(request).await?;
        let headroom = Headroom::in_headers(response.headers());
        let mut events = Events { api, assembly: Assembly::new(api), data: Vec::new(), other: Vec::new() };
        let mut line = Vec::new();
        let feed = |bytes: &[u8]| {
            for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
                line.extend_from_slice(piece);
                if piece.ends_with(b"\n") {
                    events.read_line(&take(&mut line))?;
                }
            }
            Ok(events.assembly.is_over)
        };
        self.read(response, self.longest_gap, feed).await?;
        // The last line may lack its line break.
        events.read_line(&line)?;
        Ok(Answer { body: events.finish()?, headroom })
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, Fault> {
        let response = within(self.longest_wait, request.send()).await?.map_err(Fault::Transport)?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let headers = Box::new(response.headers().clone());
        let body = self.read_all(response).await.unwrap_or_default();
        Err(Fault::Status { status, headers, body: String::from_utf8_lossy(&body).into_owned() })
    }

    async fn read_all(&self, response: Response) -> Result<Vec<u8>, Fault> {
        let mut body = Vec::new();
        let keep = |bytes: &[u8]| {
            body.extend_from_slice(bytes);
            Ok(false)
        };
        self.read(response, self.longest_wait, keep).await?;
        Ok(body)
    }

    /// Hands the body to `take` as it comes, until it ends or `take` says that it has all it needs.
    async fn read(
        &self,
        mut response: Response,
        patience: Duration,
        mut take: impl FnMut(&[u8]) -> Result<bool, Fault>,
    ) -> Result<(), Fault> {
        let mut size = 0;
        while let Some(bytes) = within(patience, response.chunk()).await?.map_err(Fault::Transport)? {
            size += bytes.len();
            if size > self.most_bytes {
                return Err(Fault::Oversized(self.most_bytes));
            }
            if take(&bytes)? {
                break;
            }
        }
        Ok(())
    }
}

pub(super) struct Lines {
    response: Response,
    unread: VecDeque<u8>,
    limits: Transport,
}

impl Lines {
    /// A line that is not JSON is null, so that it costs only itself.
    pub async fn next(&mut self) -> Result<Option<Value>, Fault> {
        let mut line = Vec::new();
        loop {
            // Reading from memory cannot fail.
            _ = std::io::BufRead::read_until(&mut self.unread, b'\n', &mut line);
            if line.len() > self.limits.most_bytes {
                return Err(Fault::Oversized(self.limits.most_bytes));
            }
            if line.trim_ascii().is_empty() && !self.unread.is_empty() {
                continue;
            }
            if line.ends_with(b"\n") && !line.trim_ascii().is_empty() {
                break;
            }
            match within(self.limits.longest_gap, self.response.chunk()).await?.map_err(Fault::Transport)? {
                Some(bytes) => self.unread.extend(&bytes[..]),
                None if line.trim_ascii().is_empty() => return Ok(None),
                None => break,
            }
        }
        Ok(Some(serde_json::from_slice(&line).unwrap_or_default()))
    }
}

/// Finds the events in a stream's lines: one to a line from Ollama, and server-sent events from the others.
struct Events {
    api: Api,
    assembly: Assembly,
    /// The event that is being read.
    data: Vec<u8>,
    /// Lines that are no event's data. They are the whole answer if the server ignored the wish for a stream.
    other: Vec<u8>,
}

impl Events {
    fn read_line(&mut self, line: &[u8]) -> Result<(), Fault> {
        match line.strip_prefix(b"data:") {
            _ if self.api == Api::Ollama => return self.assembly.read(line),
            Some(data) => self.data.extend_from_slice(data),
            None if line.trim_ascii().is_empty() => return self.assembly.read(&take(&mut self.data)),
            None => self.other.extend_from_slice(line),
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Value, Fault> {
        self.assembly.read(&self.data)?;
        match self.assembly.finish() {
            Err(Fault::Junk) => serde_json::from_slice(&self.other).or(Err(Fault::Junk)),
            assembled => assembled,
        }
    }
}

async fn within<T>(patience: Duration, step: impl Future<Output = T>) -> Result<T, Fault> {
    Timer::start(patience).limit(step).await.ok_or(Fault::Silent(patience))
}
