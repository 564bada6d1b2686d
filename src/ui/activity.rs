//! The feed of delegations, a page at a time, each with the runs that it started.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::options::Options;
use crate::error::Result;
use crate::journal::{AttemptSpan, Digest, EventStatus, EventTree, Run};
use crate::run::usage;
use crate::text::one_line;

const PAGE: usize = 40;
/// A nested run's own page has the rest.
const MOST_NESTED_DELEGATIONS: usize = 10;

pub(super) fn feed(run: &Run, digest: &Digest, options: &Options) -> Result<Value> {
    let status = options.get::<EventStatus>("status", "running, completed or failed")?;
    let above_failures = run.read(|tx| tx.attempts_above_failures())?;
    let (agent, role) = (options.text("agent"), options.text("role"));
    let (mut agents, mut roles, mut matching) =
        (BTreeSet::new(), BTreeSet::new(), Vec::<&AttemptSpan>::new());
    for span in digest.spans() {
        agents.insert(&*span.agent);
        roles.insert(&*span.role);
        let has_status = |status| {
            status == span.status || status == EventStatus::Failed && above_failures.contains(&span.attempt)
        };
        let matches = agent.is_none_or(|agent| agent == &*span.agent)
            && role.is_none_or(|role| role == &*span.role)
            && status.is_none_or(has_status);
        matching.extend(matches.then_some(span));
    }
    if options.text("order") != Some("oldest") {
        matching.reverse();
    }
    let (page, paging) = options.page_of(&matching, PAGE)?;
    let mut delegations = Vec::new();
    for span in page {
        let Some(tree) = run.read(|tx| tx.delegation(span.attempt))? else { continue };
        delegations.push(delegation(run, &tree, above_failures.contains(&span.attempt))?);
    }
    Ok(json!({"agents": agents, "roles": roles, "delegations": delegations, "paging": paging}))
}

fn delegation(run: &Run, tree: &EventTree, is_above_failure: bool) -> Result<Value> {
    let nested: Vec<_> = run.started_by(&tree.event)?.iter().map(nested_run).collect::<Result<_>>()?;
    Ok(json!({"tree": tree, "nested": nested, "is_above_failure": is_above_failure}))
}

fn nested_run(run: &Run) -> Result<Value> {
    let (record, above_failures) = (run.record()?, run.read(|tx| tx.attempts_above_failures())?);
    let mut trees: Vec<_> = run.delegations(None).take(MOST_NESTED_DELEGATIONS + 1).collect::<Result<_>>()?;
    let has_more = trees.len() > MOST_NESTED_DELEGATIONS;
    trees.truncate(MOST_NESTED_DELEGATIONS);
    let described = |tree: &EventTree| {
        delegation(run, tree, above_failures.iter().any(|attempt| attempt.0 == tree.event.attempt))
    };
    Ok(json!({
        "run": run.id,
        "title": one_line(&record.title, 200),
        "status": record.status,
        "usage": usage(&record.progress.spending.plus(run.read(|tx| tx.nested_spending())?)),
        "elapsed_ms": record.elapsed().as_millis() as u64,
        "delegations": trees.iter().map(described).collect::<Result<Vec<_>>>()?,
        "has_more": has_more,
    }))
}
