//! The list of runs, and one run's heading, overview and analytics.

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use serde_json::{Value, json};

use super::api_error::{QueryArgs, Reply, RunName};
use super::store::Store;
use super::{files, markdown};
use crate::error::Result;
use crate::graph::{Money, RunStatus, TaskState};
use crate::journal::{Asked, Run, now};
use crate::pattern::{Coverage, Map, Pattern};
use crate::run::usage;
use crate::text::{clip, one_line};

const RUNS_LISTED: u32 = 50;
const MOST_FAILURES_LISTED: u32 = 8;
const LONGEST_TITLE: usize = 300;

#[derive(Deserialize)]
pub(super) struct ListQuery {
    limit: Option<u32>,
}

pub(super) async fn list(State(store): State<Store>, listing: QueryArgs<ListQuery>) -> Reply {
    let limit = listing?.limit.unwrap_or(RUNS_LISTED);
    store
        .with_journal(move |journal| {
            let runs = journal.runs(limit.saturating_add(1))?;
            let listed: Vec<_> = runs.iter().take(limit as usize).map(heading).collect::<Result<_>>()?;
            Ok(Json(json!({"has_more": runs.len() > listed.len(), "runs": listed})))
        })
        .await
}

/// The page polls this, and asks for the rest only once `sequence` has moved. So it reads only counters.
pub(super) fn heading(run: &Run) -> Result<Value> {
    // Read first, so that a change in between is looked at again rather than missed.
    let sequence = run.read(|tx| tx.sequence())?;
    let record = run.record()?;
    let question = |Asked { id, task, question, .. }| json!({"id": id, "task": task, "asks": question});
    run.read(|tx| {
        let (cap, spending) = (tx.cap()?, record.progress.spending.plus(tx.nested_spending()?));
        Ok(json!({
            "run": run.id,
            "name": record.name,
            "sequence": sequence,
            "parent": tx.lineage()?.rsplit('/').nth(2),
            "command": Pattern::command_of(&record.pattern),
            "title": one_line(&record.title, LONGEST_TITLE),
            "status": record.status,
            "paused": record.pause,
            "error": tx.owners_error()?.map(|error| error.to_string()),
            "questions": Vec::from_iter(tx.open_questions()?.into_iter().map(question)),
            "batches": crate::run::BatchReport::all(tx)?,
            "tasks": record.progress.tasks,
            "records": record.progress.items,
            "usage": usage(&spending),
            "budget": {"usd": cap.cost.map(Money::dollars), "tokens": cap.tokens},
            "started_ms": record.created_at,
            "until_ms": if record.status == RunStatus::Running { now() } else { record.updated_at },
        }))
    })
}

pub(super) fn overview(run: &Run) -> Result<Value> {
    let record = run.record()?;
    let is_finished = record.status.is_finished();
    let html = record.result.as_ref().and_then(Value::as_str).map(markdown::render);
    run.read(|tx| {
        let failures = tx.tasks_in(TaskState::Failed, MOST_FAILURES_LISTED)?.into_iter().map(|task| {
            json!({"task": task.id.0, "name": task.name, "error": one_line(&task.error.unwrap_or_default(), 400)})
        });
        let working = tx.working(MOST_FAILURES_LISTED)?.into_iter();
        let working = working.map(|(worker, name, since)| json!({"worker": worker, "name": name, "started_ms": since}));
        let roles = tx.spending_by_role()?.into_iter();
        Ok(json!({
            "request": clip(&record.title, 4000),
            "result": record.result.as_ref().filter(|_| html.is_none()),
            "answer_html": html,
            "artifacts": files::artifact_names(run),
            "tallies": if is_finished { Map::tallies(tx)? } else { Vec::new() },
            "coverage": if is_finished { Coverage::of(tx)? } else { None },
            "failures": Vec::from_iter(failures),
            "working": Vec::from_iter(working),
            "roles": Vec::from_iter(roles.map(|(role, spending)| json!({"role": role, "usage": usage(&spending)}))),
        }))
    })
}

pub(super) async fn analytics(State(store): State<Store>, name: RunName) -> Reply {
    store
        .with_digest(name, |_, digest| {
            let (stats, roles) = digest.stats();
            let waits =
                digest.spans().iter().filter(|span| span.ended.is_some()).flat_map(|span| &span.waits);
            let waited: i64 = waits.map(|(from, to)| to - from).sum();
            Ok(Json(json!({"stats": stats, "roles": roles, "waited_ms": waited})))
        })
        .await
}
