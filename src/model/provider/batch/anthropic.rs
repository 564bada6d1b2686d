//! Anthropic's batches: the create holds the calls, and only their ids carry the label.

use std::io::{self, Write};

use reqwest::Url;
use serde_json::Value;

use super::{BatchApi, Creation, Fault, Form, Phase, Status, error};
use crate::graph::Failure;

pub(super) fn add(body: &mut Vec<u8>, id: &str, call: &[u8]) -> io::Result<()> {
    let before = if body.is_empty() { r#"{"requests":["# } else { "," };
    write!(body, r#"{before}{{"custom_id":"{id}","params":"#)?;
    body.write_all(call)?;
    body.write_all(b"}")
}

pub(super) fn creation(mut body: Vec<u8>) -> Creation {
    body.extend_from_slice(b"]}");
    Creation(body)
}

/// Unknown for a batch of the same size that has not ended, since only results show the ids.
pub(super) async fn is_labelled(
    batches: &BatchApi,
    batch: &Value,
    label: &str,
    calls: u64,
) -> Result<Option<bool>, Failure> {
    let Status { done, results, .. } = status(batches, batch);
    if done + batch["request_counts"]["processing"].as_u64().unwrap_or(0) != calls {
        return Ok(Some(false));
    }
    let Some(url) = results.first() else { return Ok(None) };
    let first = batches.results(url, label).await?.next_line().await?.unwrap_or_default();
    let id = first["custom_id"].as_str().ok_or_else(|| batches.failure(Fault::Junk, url.clone()))?;
    Ok(Some(Form::of_id(id, label).is_some()))
}

pub(super) fn status(batches: &BatchApi, batch: &Value) -> Status {
    let counts = ["succeeded", "errored", "canceled", "expired"];
    let done = counts.iter().filter_map(|key| batch["request_counts"][key].as_u64()).sum();
    if batch["processing_status"] != "ended" {
        return Status { done, ..Status::default() };
    }
    let usual = batches.batch_url(&[batch["id"].as_str().unwrap_or_default(), "results"]);
    // The key goes with the request, so that never leaves the provider's address.
    let given = batch["results_url"].as_str().and_then(|url| Url::parse(url).ok());
    let url = given.filter(|url| url.origin() == usual.origin()).unwrap_or(usual);
    let answered = batch["request_counts"]["succeeded"].as_u64().unwrap_or(0);
    Status {
        phase: Phase::Ended { is_cut_short: false },
        done,
        answered,
        results: vec![url],
        files: Vec::new(),
    }
}

pub(super) fn body(mut line: Value) -> Result<Value, Fault> {
    let mut result = line.get_mut("result").map(Value::take).filter(Value::is_object).ok_or(Fault::Junk)?;
    match result["type"].as_str() {
        Some("succeeded") => Ok(result["message"].take()),
        Some("errored") => {
            let is_invalid = result["error"]["error"]["type"] == "invalid_request_error";
            Err(error(if is_invalid { 400 } else { 500 }, &result["error"]))
        }
        Some("canceled" | "expired") => Err(Fault::Unanswered),
        _ => Err(Fault::Junk),
    }
}
