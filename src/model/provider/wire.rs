//! Posts a request and reads the answer, within limits on silence and on size.

use std::time::Duration;

use reqwest::{Response, Url};
use serde_json::Value;
use tokio::time::timeout;

use super::endpoint::Endpoint;
use super::failure::Fault;
use super::stream::Stream;
use crate::error::Result;
use crate::model::http;

/// The client for one endpoint.
pub(super) struct Wire {
    http: reqwest::Client,
    /// The longest wait for an answer to begin, and for more of one that is not streamed.
    pub longest_wait: Duration,
    /// The longest wait between a stream's bytes.
    pub longest_gap: Duration,
    pub most_bytes: usize,
}

impl Wire {
    pub fn new() -> Result<Self> {
        Ok(Self {
            http: http::client_without_redirects()?,
            longest_wait: Duration::from_secs(10 * 60),
            longest_gap: Duration::from_secs(5 * 60),
            most_bytes: 64 << 20,
        })
    }

    pub async fn fetch(&self, endpoint: &Endpoint, body: Value) -> Result<Value, Fault> {
        let response = self.post(endpoint, endpoint.url.clone(), body).await?;
        serde_json::from_slice(&self.whole(response).await?).or(Err(Fault::Junk))
    }

    /// The answer that a stream's events add up to.
    pub async fn stream(&self, endpoint: &Endpoint, body: Value) -> Result<Value, Fault> {
        let response = self.post(endpoint, endpoint.stream_url(), body).await?;
        let mut stream = Stream::new(endpoint.api);
        self.read(response, self.longest_gap, |bytes| stream.feed(bytes)).await?;
        stream.finish()
    }

    async fn post(&self, endpoint: &Endpoint, url: Url, body: Value) -> Result<Response, Fault> {
        let mut post = self.http.post(url).json(&body);
        drop(body);
        for (name, value) in endpoint.headers() {
            post = post.header(name, value);
        }
        let response = within(self.longest_wait, post.send()).await?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let headers = Box::new(response.headers().clone());
        let body = self.whole(response).await.unwrap_or_default();
        Err(Fault::Status { status, headers, body: String::from_utf8_lossy(&body).into_owned() })
    }

    async fn whole(&self, response: Response) -> Result<Vec<u8>, Fault> {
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
        while let Some(bytes) = within(patience, response.chunk()).await? {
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

async fn within<T>(patience: Duration, step: impl Future<Output = reqwest::Result<T>>) -> Result<T, Fault> {
    timeout(patience, step).await.or(Err(Fault::Silent(patience)))?.map_err(Fault::Transport)
}
