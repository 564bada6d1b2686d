//! All that is known of one row, task or event, and what can be done about it.

use serde_json::{Value, json};

use super::api_error::{ApiError, Reply};
use super::options::Options;
use super::{faithful, rows};
use crate::error::{Error, Result};
use crate::graph::{Task, TaskId};
use crate::journal::{AttemptId, EventTree, Run, RunTx, TraceEvent};
use crate::pattern::Pattern;
use crate::run::review::find_row;
use crate::run::{Action, usage};
use crate::text::clip;

/// The steps that hold an attempt's own prompt and reply, for a model, an agent CLI and a command.
const MAIN_STEPS: [&str; 3] = ["model_call", "execute", "command"];
const LONGEST_PATCH: usize = 400_000;

/// A task stands for its latest attempt, and a row comes with its task.
pub(super) fn detail(run: &Run, options: &Options) -> Reply<Value> {
    let item = options.number("row")?.map(|position| find_row(run, position)).transpose()?;
    let task = options.number("task")?.map(TaskId).or(item.as_ref().and_then(|item| item.task));
    let missing = |what: String| ApiError::not_found(format!("run {} has no {what}", run.id));
    let subject = match (options.text("event"), task) {
        (Some(event), _) => {
            Some(run.read(|tx| of_event(tx, event))?.ok_or_else(|| missing(format!("event `{event}`")))?)
        }
        (None, Some(task)) => {
            Some(run.read(|tx| of_task(tx, task))?.ok_or_else(|| missing(format!("task {}", task.0)))?)
        }
        (None, None) if item.is_some() => None,
        (None, None) => return Err(Error::usage("name a `task`, an `event` or a `row`").into()),
    };
    Ok(json!({
        "run": run.id,
        "row": item.map(|item| rows::in_full(run, &item)).transpose()?,
        "work": subject.map(|(task, tree)| describe(run, &task, tree.as_ref())).transpose()?,
    }))
}

type Subject = (Task, Option<EventTree>);

fn of_task(tx: &RunTx<'_>, task: TaskId) -> Result<Option<Subject>> {
    if tx.task_name(task)?.is_none() {
        return Ok(None);
    }
    let latest = tx.attempts_at(task)?.pop().map(|line| tx.delegation(AttemptId(line.attempt)));
    Ok(Some((tx.task(task)?, latest.transpose()?.flatten())))
}

fn of_event(tx: &RunTx<'_>, event_id: &str) -> Result<Option<Subject>> {
    let Some((task, attempt)) = tx.place_of(event_id)? else { return Ok(None) };
    let Some(delegation) = tx.delegation(attempt)? else { return Ok(None) };
    let mut found = None;
    // The page may leave off the run's id.
    let is_meant =
        |id: &str| id.strip_prefix(event_id).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'));
    delegation.for_each(&mut |tree| found = found.or(is_meant(&tree.event.event_id).then_some(tree)));
    found.map(|tree| Ok((tx.task(task)?, Some(tree.clone())))).transpose()
}

fn describe(run: &Run, task: &Task, tree: Option<&EventTree>) -> Result<Value> {
    let mut steps = Vec::<&TraceEvent>::new();
    match tree {
        Some(tree) if tree.event.step().is_some() => steps.push(&tree.event),
        Some(tree) => tree.for_each(&mut |EventTree { event, .. }| {
            steps.extend((event.step().is_some() && MAIN_STEPS.contains(&event.name())).then_some(event));
        }),
        None => {}
    }
    let pattern = Pattern::from_stored(&run.record()?.pattern)?;
    let changes = pattern.branching().map(|branching| match branching.patches(run, task) {
        Ok([merged, unmerged]) => {
            json!({"merged": clip(&merged, LONGEST_PATCH), "unmerged": clip(&unmerged, LONGEST_PATCH)})
        }
        Err(error) => json!({"fault": error.to_string()}),
    });
    run.read(|tx| {
        let body = |event: Option<&&TraceEvent>| {
            let step = event.and_then(|event| event.step());
            step.map(|step| tx.step_body(step)).transpose().map(Option::unwrap_or_default)
        };
        let (first, last) = (body(steps.first())?, body(steps.last())?);
        let allows =
            |action: Action| action.objection(tx, &pattern, task).map(|objection| objection.is_none());
        Ok(json!({
            "task": {
                "name": task.name,
                "role": task.role,
                "state": task.state,
                "result": task.result.as_ref().filter(|result| !result.is_null()).map(faithful::text),
                "error": task.error,
                "usage": usage(&tx.spending_on(task.id)?),
                "was_reused": tx.was_reused(task.id)?,
            },
            "allows": {
                "cancel": allows(Action::Cancel)?,
                "tell": allows(Action::Tell("a message".into()))?,
                "reassign": allows(Action::Reassign(Default::default()))?,
            },
            "changes": changes,
            "attempts": tx.attempts_at(task.id)?,
            "event": tree,
            "input": first.input.map(faithful::with_written_arguments),
            "output": last.output.map(faithful::with_written_arguments),
            "error": last.error,
        }))
    })
}
