//! OpenAI's batches: a file of calls is uploaded, and the batch carries the label.

use std::io::{self, Write};

use reqwest::Method;
use reqwest::multipart::{Form, Part};
use serde_json::{Value, json};

use super::{Api, BatchApi, Creation, Fault, Phase, Status, error, text};
use crate::graph::{Failure, FailureKind};
use crate::model::provider::api::items;

const LABEL: &str = "ganger_batch";

/// It is the same whatever the server's base URL is.
fn path(api: Api) -> &'static str {
    if api == Api::Responses { "/v1/responses" } else { "/v1/chat/completions" }
}

fn file_name(label: &str) -> String {
    format!("{label}.jsonl")
}

pub(super) fn add(file: &mut Vec<u8>, api: Api, id: &str, call: &[u8]) -> io::Result<()> {
    write!(file, r#"{{"custom_id":"{id}","method":"POST","url":"{}","body":"#, path(api))?;
    file.write_all(call)?;
    file.write_all(b"}\n")
}

pub(super) async fn upload(
    batches: &BatchApi,
    api: Api,
    label: &str,
    file: Vec<u8>,
) -> Result<Creation, Failure> {
    let url = batches.route.endpoint.url_of(&["files"]);
    let form =
        Form::new().text("purpose", "batch").part("file", Part::bytes(file).file_name(file_name(label)));
    let answer = batches.transport.fetch(batches.request(Method::POST, url.clone()).multipart(form)).await;
    let file =
        answer.and_then(|answer| text(&answer.body["id"])).map_err(|fault| batches.failure(fault, url))?;
    let creation = json!({"input_file_id": file, "endpoint": path(api), "completion_window": "24h", "metadata": {LABEL: label}});
    Ok(Creation(creation.to_string().into_bytes()))
}

pub(super) fn is_labelled(batch: &Value, label: &str) -> bool {
    batch["metadata"][LABEL] == label
}

pub(super) fn status(batches: &BatchApi, batch: &Value) -> Status {
    let file = |key: &str| batch[key].as_str().filter(|id| !id.is_empty());
    let outputs = ["output_file_id", "error_file_id"].map(file).into_iter().flatten();
    let results =
        Vec::from_iter(outputs.clone().map(|id| batches.route.endpoint.url_of(&["files", id, "content"])));
    let phase = match batch["status"].as_str() {
        Some("completed") => Phase::Ended { is_cut_short: false },
        Some("failed") if results.is_empty() => {
            Phase::Rejected(rejection(batches, &batch["errors"]["data"][0]))
        }
        Some("expired" | "cancelled" | "failed") => Phase::Ended { is_cut_short: true },
        _ => Phase::Running,
    };
    let done = ["completed", "failed"].iter().filter_map(|key| batch["request_counts"][key].as_u64()).sum();
    let answered = batch["request_counts"]["completed"].as_u64().unwrap_or(0);
    Status {
        phase,
        done,
        answered,
        results,
        files: outputs.chain(file("input_file_id")).map(str::to_owned).collect(),
    }
}

/// A full queue shows only here, after the create has succeeded.
fn rejection(batches: &BatchApi, cause: &Value) -> Failure {
    let is_queue_full = cause["code"] == "token_limit_exceeded" || cause["code"] == "request_limit_exceeded";
    let failure = batches.failure(error(400, &json!({ "error": cause })), batches.batch_url(&[]));
    Failure::new(
        if is_queue_full { FailureKind::Pressure } else { FailureKind::Provider },
        failure.message.replacen("answered 400", "rejected it", 1),
    )
}

pub(super) fn body(mut line: Value) -> Result<Value, Fault> {
    match line["response"]["status_code"].as_u64() {
        Some(200) if line["error"].is_null() => Ok(line["response"]["body"].take()),
        Some(status) if status != 200 => Err(error(status, &line["response"]["body"])),
        _ if line["error"]["code"] == "batch_expired" || line["error"]["code"] == "batch_cancelled" => {
            Err(Fault::Unanswered)
        }
        _ => Err(error(500, &json!({"error": line["error"]}))),
    }
}

pub(super) async fn delete_files(batches: &BatchApi, label: &str, known: &[String]) -> Result<(), Failure> {
    let (endpoint, mut files) = (&batches.route.endpoint, known.to_vec());
    if files.is_empty() {
        let mut url = endpoint.url_of(&["files"]);
        url.query_pairs_mut().append_pair("purpose", "batch");
        let listing = batches.ask(Method::GET, url).await?;
        let own = items(&listing["data"]).filter(|file| file["filename"] == file_name(label));
        files.extend(own.filter_map(|file| text(&file["id"]).ok()));
    }
    let mut outcome = Ok(());
    for file in files {
        let url = endpoint.url_of(&["files", &file]);
        match batches.transport.fetch(batches.request(Method::DELETE, url.clone())).await {
            // An earlier owner of the run may have deleted it.
            Err(fault) if !fault.is_misdirected() => outcome = Err(batches.failure(fault, url)),
            _ => {}
        }
    }
    outcome
}
