//! Cancel, resume and answer. The first two are ganger's own commands, so they act and refuse just as those do.

use std::process::{Command, Stdio};

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::json;

use super::refusal::{Body, Refusal, Reply, RunName};
use super::store::Store;
use crate::error::Error;
use crate::graph::PauseReason;
use crate::journal::Run;

pub(super) async fn cancel(State(store): State<Store>, name: RunName) -> Reply {
    store.with_run(name, |run| ganger(run, "cancel", &[])).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Resumption {
    /// A new total, in dollars.
    budget: Option<f64>,
    token_budget: Option<u64>,
}

pub(super) async fn resume(State(store): State<Store>, name: RunName, body: Body<Resumption>) -> Reply {
    let Resumption { budget, token_budget } = body?.0;
    let mut options = vec!["--detach".to_owned()];
    options.extend(budget.map(|dollars| format!("--budget={dollars}")));
    options.extend(token_budget.map(|tokens| format!("--token-budget={tokens}")));
    store.with_run(name, move |run| ganger(run, "resume", &options)).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Answer {
    question: String,
    /// With none, the suggestion is the answer.
    #[serde(default)]
    text: String,
}

pub(super) async fn answer(State(store): State<Store>, name: RunName, body: Body<Answer>) -> Reply {
    let Answer { question, text } = body?.0;
    store
        .with_run(name, move |run| {
            run.answer(&question, &text)?;
            let record = run.record()?;
            let awaits_answers = record.pause.is_some_and(|pause| pause.reason == PauseReason::Question);
            if !awaits_answers || !run.read(|tx| tx.open_questions())?.is_empty() {
                return Ok(Json(json!({"run": run.id})));
            }
            // The process that paused it may not quite have left.
            run.wait_for_owner()?;
            ganger(run, "resume", &["--detach".to_owned()])
        })
        .await
}

fn ganger(run: &Run, verb: &str, options: &[String]) -> Reply {
    let output = std::env::current_exe()
        .and_then(|ganger| {
            Command::new(ganger).args([verb, &run.id]).args(options).stdin(Stdio::null()).output()
        })
        .map_err(|cause| Error::system(format!("cannot start `ganger {verb}`: {cause}")))?;
    if output.status.success() {
        return Ok(Json(json!({"run": run.id})));
    }
    let said = String::from_utf8_lossy(&output.stderr);
    let said = console::strip_ansi_codes(said.trim());
    let error = Error::usage(format!("`ganger {verb}` refused: {}", said.trim_start_matches("error: ")));
    Err(Refusal::new(StatusCode::CONFLICT, error))
}
