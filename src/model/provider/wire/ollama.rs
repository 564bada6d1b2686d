//! Posts to Ollama without genai, which cannot set its window.

use std::mem::take;
use std::time::Duration;

use reqwest::Response;
use serde_json::Value;

use super::{Limits, Wire, within};
use crate::model::provider::body::{Draft, ollama};
use crate::model::provider::endpoint::Endpoint;
use crate::model::provider::failure::Fault;
use crate::model::provider::stream::Assembly;

pub(super) async fn fetch(wire: &Wire, endpoint: &Endpoint, draft: &Draft<'_>) -> Result<Value, Fault> {
    let response = post(wire, endpoint, ollama::body(draft, false)).await?;
    serde_json::from_slice(&whole(response, wire.limits).await?).or(Err(Fault::Junk))
}

/// Each line of the answer is an event.
pub(super) async fn stream(wire: &Wire, endpoint: &Endpoint, draft: &Draft<'_>) -> Result<Value, Fault> {
    let response = post(wire, endpoint, ollama::body(draft, true)).await?;
    let (mut assembly, mut line) = (Assembly::new(endpoint.api), Vec::new());
    let feed = |bytes: &[u8]| {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            line.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                assembly.read(&take(&mut line))?;
            }
        }
        Ok(assembly.is_over)
    };
    read(response, wire.limits, wire.limits.longest_gap, feed).await?;
    // The last line may lack its line break.
    assembly.read(&line)?;
    assembly.finish()
}

async fn post(wire: &Wire, endpoint: &Endpoint, body: Value) -> Result<Response, Fault> {
    let mut post = wire.http.post(endpoint.url.clone()).json(&body);
    drop(body);
    for (name, value) in endpoint.headers() {
        post = post.header(name, value);
    }
    let response = within(wire.limits.longest_wait, post.send()).await?.map_err(Fault::Transport)?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let headers = Box::new(response.headers().clone());
    let body = whole(response, wire.limits).await.unwrap_or_default();
    Err(Fault::Status { status, headers, body: String::from_utf8_lossy(&body).into_owned() })
}

async fn whole(response: Response, limits: Limits) -> Result<Vec<u8>, Fault> {
    let mut body = Vec::new();
    let keep = |bytes: &[u8]| {
        body.extend_from_slice(bytes);
        Ok(false)
    };
    read(response, limits, limits.longest_wait, keep).await?;
    Ok(body)
}

/// Hands the body to `take` as it comes, until it ends or `take` says that it has all it needs.
async fn read(
    mut response: Response,
    limits: Limits,
    patience: Duration,
    mut take: impl FnMut(&[u8]) -> Result<bool, Fault>,
) -> Result<(), Fault> {
    let mut size = 0;
    while let Some(bytes) = within(patience, response.chunk()).await?.map_err(Fault::Transport)? {
        size += bytes.len();
        limits.check_size(size)?;
        if take(&bytes)? {
            break;
        }
    }
    Ok(())
}
