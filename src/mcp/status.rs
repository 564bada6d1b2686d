//! `status` and `wait`: how a run stands, in a reply of bounded size that says what to call next.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::join;
use rmcp::RoleServer;
use rmcp::model::ProgressNotificationParam;
use rmcp::service::RequestContext;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::{REPLY_BYTES, Server};
use crate::blocking;
use crate::error::Result;
use crate::graph::{PauseReason, Progress, RunStatus};
use crate::journal::{Run, RunRecord};
use crate::pattern::Pattern;
use crate::run::{Event, Observer, Summary, follow};
use crate::text::clip;

/// Clients commonly give up on a call after a minute.
const DEFAULT_WAIT_SECONDS: u64 = 50;
const LONGEST_WAIT_SECONDS: u64 = 600;
const RUNS_LISTED: u32 = 20;
const LONGEST_RESULT: usize = REPLY_BYTES / 3;
/// Limits on text bytes and list length, tried in turn until a status fits.
const CUTS: [(usize, usize); 4] = [(2000, 20), (1000, 5), (300, 2), (60, 1)];
const MOST_KEYS: usize = 32;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct StatusCall {
    /// The run's id or name. Leave it out to list runs.
    run: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct WaitCall {
    /// The run's id or name.
    run: String,
    /// How long to wait: 50 by default, and 600 at most. The run goes on afterwards.
    seconds: Option<u64>,
}

pub(super) fn status(server: &Server, call: StatusCall) -> Result<Value> {
    if let Some(id) = call.run {
        return of(&server.find(&id)?);
    }
    let line = |run: &Run| {
        let RunRecord { name, status, title, progress, .. } = run.record()?;
        let (done, tasks) = (progress.tasks.succeeded, progress.tasks.total);
        Ok(
            json!({"run": run.id, "name": name, "status": status, "title": title, "done": done, "tasks": tasks}),
        )
    };
    let runs = server.journal.served_in(&server.policy.folder.name(), None, RUNS_LISTED)?;
    let runs: Vec<_> = runs.iter().map(line).collect::<Result<_>>()?;
    let (cost, tokens) = server.journal.spent_from(server.allowance()?)?;
    let spent = json!({"priced_usd": cost.dollars(), "tokens": tokens});
    Ok(fitted(json!({"runs": runs, "limits": server.policy.describe(), "spent": spent}), REPLY_BYTES))
}

pub(super) async fn wait(
    server: &Server,
    call: WaitCall,
    context: &RequestContext<RoleServer>,
) -> Result<Value> {
    let run = server.find(&call.run)?;
    let seconds = call.seconds.unwrap_or(DEFAULT_WAIT_SECONDS).min(LONGEST_WAIT_SECONDS);
    let (updates, mut changes) = watch::channel(None);
    let waiter = Waiter { updates, has_question: AtomicBool::new(false) };
    let followed = run.clone();
    let following = blocking::run(move || follow(&followed, Duration::from_secs(seconds), &waiter));
    let notifying = async move {
        let mut told = None;
        while changes.changed().await.is_ok() {
            let Some(progress) = *changes.borrow_and_update() else { continue };
            let settled = progress.tasks.settled();
            // MCP requires each progress value to be higher than the last.
            if let Some(token) = context.meta.get_progress_token().filter(|_| told < Some(settled)) {
                told = Some(settled);
                let note = ProgressNotificationParam::new(token, settled as f64)
                    .with_total(progress.tasks.total as f64)
                    .with_message(progress.to_string());
                // If the client has gone, so has the request.
                _ = context.peer.notify_progress(note).await;
            }
        }
    };
    context.ct.run_until_cancelled(join(following, notifying)).await.map(|(ended, ())| ended).transpose()?;
    of(&run)
}

/// Passes a run's progress on, and stops reading once it asks a question or the request is cancelled.
struct Waiter {
    updates: watch::Sender<Option<Progress>>,
    has_question: AtomicBool,
}

impl Observer for Waiter {
    fn observe(&self, event: Event<'_>) {
        match event {
            Event::Progress(standing) => _ = self.updates.send(Some(standing.progress)),
            Event::Question(_) => self.has_question.store(true, Ordering::Relaxed),
            _ => {}
        }
    }

    fn flush(&self) -> Result<bool> {
        Ok(!self.has_question.load(Ordering::Relaxed) && !self.updates.is_closed())
    }
}

/// The summary that `--json` prints, less what is empty or long.
pub(super) fn of(run: &Run) -> Result<Value> {
    let summary = Summary::of(run)?;
    let mut reply = serde_json::to_value(&summary)?;
    let result = Some(reply["result"].take()).filter(|result| !result.is_null());
    let is_short = result.as_ref().is_some_and(|result| result.to_string().len() <= LONGEST_RESULT);
    let next = next_step(summary.record.status, &reply, is_short);
    reply["error"] = json!(run.read(|tx| tx.owners_error())?.map(|error| error.to_string()));
    if summary.record.status.is_finished() {
        let pattern = Pattern::from_stored(&summary.record.pattern)?;
        reply["branch"] = json!(run.read(|tx| pattern.closing_note(tx))?);
    }
    if let Value::Object(keys) = &mut reply {
        keys.retain(|key, value| key != "roles" && !value.is_null() && *value != json!([]));
    }
    // It leaves room for the result, and for the notes of a run that has just started.
    let mut reply = fitted(reply, REPLY_BYTES / 2);
    if is_short {
        reply["result"] = json!(result);
    }
    reply["next"] = next.into();
    Ok(reply)
}

fn next_step(status: RunStatus, summary: &Value, holds_result: bool) -> &'static str {
    use PauseReason::*;
    match (status, PauseReason::deserialize(&summary["paused"]["reason"]).ok()) {
        (RunStatus::Running | RunStatus::Paused, _) if summary["questions"] != json!([]) => {
            "call `answer` for each question"
        }
        (RunStatus::Running, _) => "call `wait`",
        (RunStatus::Succeeded, _) if holds_result => "it is done; `results` has each task's own result",
        (RunStatus::Succeeded, _) => "call `results`",
        (RunStatus::Partial | RunStatus::Failed, _) => {
            "`results` has what succeeded, and `resume` tries the failed tasks again"
        }
        (_, Some(Budget)) => {
            "`results` has what is done. If other runs were at work, `resume` may fit once they end; \
             otherwise only the user can give more budget"
        }
        (_, Some(Auth | Quota | Provider | Fleet | Setup)) => {
            "tell the user why it paused, and call `resume` once that is mended"
        }
        _ => "`results` has what is done, and `resume` does the rest",
    }
}

fn fitted(mut reply: Value, most_bytes: usize) -> Value {
    for (bytes, members) in CUTS {
        cut(&mut reply, bytes, members);
        if reply.to_string().len() <= most_bytes {
            break;
        }
    }
    reply
}

fn cut(value: &mut Value, bytes: usize, members: usize) {
    match value {
        Value::String(text) => *text = clip(text, bytes).into_owned(),
        Value::Array(list) => {
            list.truncate(members);
            list.iter_mut().for_each(|member| cut(member, bytes, members));
        }
        Value::Object(keys) => {
            let kept = std::mem::take(keys).into_iter().take(MOST_KEYS);
            keys.extend(kept.map(|(key, value)| (clip(&key, bytes).into_owned(), value)));
            keys.values_mut().for_each(|member| cut(member, bytes, members));
        }
        _ => {}
    }
}
