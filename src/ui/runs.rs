//! The list of runs, and one run's heading, overview and analytics.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use super::options::Options;
use super::{faithful, files, markdown};
use crate::error::Result;
use crate::graph::{Money, RunStatus, TaskState};
use crate::journal::{Asked, Digest, Journal, Run, RunRecord, RunTx};
use crate::pattern::{Pattern, Tally};
use crate::run::review::folded;
use crate::run::{BatchReport, Form, RowOptions, RowReader, Setup, Summary, usage};
use crate::text::{abridged, clip, one_line, plain};

const PAGE: usize = 50;
const MOST_FAILURES_LISTED: u32 = 8;
const MOST_NESTED_LISTED: usize = 8;
const MOST_ANSWERS_LISTED: usize = 50;
const MOST_GROUPS_LISTED: usize = 100;
const MOST_INPUTS_NAMED: usize = 3;
const LONGEST_TITLE: usize = 300;

pub(super) fn list(journal: &Journal, options: &Options) -> Result<Value> {
    let all = journal.runs(u32::MAX)?;
    let (search, status, command) =
        (options.text("search").map(folded), options.text("status"), options.text("command"));
    let fits = |run: &Run| {
        // It may have been deleted meanwhile.
        let Ok(record) = run.record() else { return false };
        let inputs = inputs(&record);
        let texts = [&run.id, &record.title].into_iter().chain(&record.name).chain(&inputs);
        status.is_none_or(|status| status == <&str>::from(record.status))
            && command.is_none_or(|command| command == Pattern::command_of(&record.pattern))
            && search
                .as_ref()
                .is_none_or(|words| texts.map(|text| folded(text)).any(|text| text.contains(words)))
    };
    let is_filtered = search.is_some() || status.or(command).is_some();
    let matching = Vec::from_iter(all.iter().filter(|run| !is_filtered || fits(run)));
    let (page, paging) = options.page_of(&matching, PAGE)?;
    let runs: Vec<_> = page.iter().map(|run| heading(run, options)).collect::<Result<_>>()?;
    Ok(json!({"total": all.len(), "runs": runs, "paging": paging}))
}

/// The files and folders that it reads, from its own folder.
fn inputs(record: &RunRecord) -> Vec<String> {
    let setup = Setup::of(record).unwrap_or_default();
    let files = setup.destination.inputs().iter().map(Path::new);
    let paths = files.chain(setup.paths.iter().map(AsRef::as_ref));
    let mut names = Vec::from_iter(
        paths.map(|path| path.strip_prefix(&record.folder).unwrap_or(path).display().to_string()),
    );
    names.retain(|name| !name.is_empty() && name != ".");
    names.dedup();
    names
}

/// The page polls this, and asks for the rest only once `sequence` has moved. So it reads only counters.
pub(super) fn heading(run: &Run, _: &Options) -> Result<Value> {
    // Read first, so that a change in between is looked at again rather than missed.
    let sequence = run.read(|tx| tx.sequence_with_nested())?;
    let record = run.record()?;
    let question = |Asked { id, task, question, .. }| json!({"id": id, "task": task, "asks": question});
    run.read(|tx| {
        let (cap, spending) = (tx.cap()?, record.progress.spending.plus(tx.nested_spending()?));
        let questions = if record.status == RunStatus::Cancelled { Vec::new() } else { tx.open_questions()? };
        Ok(json!({
            "run": run.id,
            "name": record.name,
            "sequence": sequence,
            "parent": tx.lineage()?.rsplit('/').nth(2),
            "command": Pattern::command_of(&record.pattern),
            "title": one_line(&record.title, LONGEST_TITLE),
            "inputs": abridged(&inputs(&record), MOST_INPUTS_NAMED),
            "status": record.status,
            "paused": record.pause,
            "error": tx.owners_error()?.map(|error| error.to_string()),
            "has_nested_failure": !tx.attempts_above_failures()?.is_empty(),
            "has_outdated_merge": record.status == RunStatus::Interrupted
                && record.progress.items.unsettled() == 0
                && tx.has_corrections()?,
            "questions": Vec::from_iter(questions.into_iter().map(question)),
            "batches": BatchReport::all(tx)?,
            "tasks": record.progress.tasks,
            "records": record.progress.items,
            "usage": usage(&spending),
            "budget": {"usd": cap.cost.map(Money::dollars), "tokens": cap.tokens},
            "started_ms": record.created_at,
            "elapsed_ms": record.elapsed().as_millis() as u64,
        }))
    })
}

pub(super) fn overview(run: &Run, _: &Options) -> Result<Value> {
    let Summary { record, roles, tallies, coverage, quality, .. } = Summary::of(run)?;
    let html = record.result.as_ref().and_then(Value::as_str).map(markdown::render);
    let is_report = ["plan", "build"].contains(&Pattern::command_of(&record.pattern));
    let groups = groups(run, &record)?;
    let mut nested = Vec::new();
    for inner in run.nested()? {
        let record = inner.record()?;
        nested.push((
            record.status == RunStatus::Succeeded,
            inner.id,
            record.status,
            one_line(&record.title, 200),
        ));
    }
    nested.sort_by_key(|(has_succeeded, ..)| *has_succeeded);
    let listed = nested.iter().take(MOST_NESTED_LISTED);
    let listed = listed.map(|(_, id, status, title)| json!({"run": id, "status": status, "title": title}));
    run.read(|tx| {
        let failures = tx.tasks_in(TaskState::Failed, MOST_FAILURES_LISTED)?.into_iter().map(|task| {
            json!({"task": task.id.0, "name": task.name, "error": one_line(&task.error.unwrap_or_default(), 400)})
        });
        let mut working = Vec::new();
        for (worker, name, since) in tx.working(MOST_FAILURES_LISTED)? {
            working.push(json!({"task": tx.task_named(&name)?.map(|id| id.0), "worker": worker, "name": name, "started_ms": since}));
        }
        let subtasks = if is_report { tx.all_tasks()? } else { Vec::new() };
        Ok(json!({
            "request": clip(&record.title, 4000),
            "answer_html": html,
            "result": record.result.as_ref().filter(|_| html.is_none() && !is_report).map(faithful::value),
            "report": record.result.as_ref().filter(|_| is_report),
            "task_ids": BTreeMap::from_iter(subtasks.into_iter().map(|task| (task.name, task.id.0))),
            "artifacts": files::artifact_names(run),
            "tallies": Vec::from_iter(tallies.iter().map(tally)),
            "scores": Vec::from_iter(quality.scores.iter().map(ToString::to_string)),
            "coverage": coverage,
            "groups": groups,
            "failures": Vec::from_iter(failures),
            "working": working,
            "nested": {"count": nested.len(), "runs": Vec::from_iter(listed)},
            "answered": answered_questions(tx)?,
            "roles": Vec::from_iter(roles.iter().map(|(role, spending)| json!({"role": role, "usage": usage(spending)}))),
        }))
    })
}

/// The answers of `--group-by`, once the groups are formed.
fn groups(run: &Run, record: &RunRecord) -> Result<Option<Value>> {
    let pattern = Pattern::from_stored(&record.pattern)?;
    let Some(rows) = pattern.rows() else { return Ok(None) };
    let Some(name) = rows.group_by.filter(|_| record.status != RunStatus::Running) else { return Ok(None) };
    let all = RowReader::new(run, &RowOptions::default(), Form::Table)?.next_page(false)?.unwrap_or_default();
    let listed = all.iter().take(MOST_GROUPS_LISTED).map(|group| {
        json!({
            "value": group.input.get(name).map(plain),
            "status": group.state,
            "answer_html": group.output.as_ref().map(|answer| markdown::render(&faithful::text(answer))),
            "error": group.error,
            "coverage": group.extras.get("coverage"),
        })
    });
    let kind = if rows.fields.iter().flatten().any(|field| field == name) { "output" } else { "input" };
    let (listed, has_more) = (Vec::from_iter(listed), all.len() > MOST_GROUPS_LISTED);
    Ok(Some(json!({"by": name, "subject": format!("{kind}.{name}"), "listed": listed, "has_more": has_more})))
}

/// In the words of `ganger status`.
fn tally(tally: &Tally) -> Value {
    let choices = tally.ranked().into_iter().map(|(choice, count)| (choice, count, tally.share(count)));
    json!({
        "field": tally.field,
        "values": tally.numbers.map_or_else(|| tally.counts.values().sum(), |numbers| numbers.count),
        "choices": Vec::from_iter(choices),
        "figures": Vec::from_iter(tally.numbers.into_iter().flat_map(|numbers| numbers.figures())),
    })
}

pub(super) fn answered_questions(tx: &RunTx<'_>) -> Result<Vec<Value>> {
    let answered = tx.questions()?.into_iter().filter_map(|Asked { task, question, answer, is_assumed, .. }| {
        Some(json!({"task": task, "question": question.question, "answer": answer?, "is_assumed": is_assumed}))
    });
    Ok(answered.take(MOST_ANSWERS_LISTED).collect())
}

pub(super) fn analytics(_: &Run, digest: &Digest, _: &Options) -> Result<Value> {
    let (stats, roles) = digest.stats();
    let waits = digest.spans().iter().filter(|span| span.ended.is_some()).flat_map(|span| &span.waits);
    let waited: i64 = waits.map(|(from, to)| to - from).sum();
    Ok(json!({"stats": stats, "roles": roles, "waited_ms": waited}))
}
