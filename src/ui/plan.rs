//! The plan that a run is making or building: its phases, its specs and its check.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::options::Options;
use super::runs::answered_questions;
use super::{faithful, markdown};
use crate::error::{Error, Result};
use crate::graph::{Counts, RunStatus, Spending};
use crate::journal::{Run, RunTx};
use crate::pattern::Pattern;
use crate::pattern::planning::Planning;
use crate::run::usage;

pub(super) fn plan(run: &Run, _: &Options) -> Result<Value> {
    let (record, mut fault) = (run.record()?, None);
    let (draft, phases, built, verdict) = match Pattern::from_stored(&record.pattern)? {
        Pattern::Plan(planning) => {
            let stored = run.read(Planning::draft)?;
            // The owner of a running plan may be halfway through writing its files.
            let edited = (record.status != RunStatus::Running).then(|| run.read(|tx| planning.as_edited(tx)));
            let edited =
                edited.and_then(|edited| edited.map_err(|error| fault = Some(error.to_string())).ok());
            // The run's own check also knew the repository's files, but not any later edit.
            let verdict = record.result.filter(|_| edited.as_ref().is_none_or(|edited| *edited == stored));
            (edited.unwrap_or(stored), run.read(phases)?, Vec::new(), verdict)
        }
        Pattern::Build(build) => (build.draft.clone(), Vec::new(), run.read(|tx| tx.all_tasks())?, None),
        _ => {
            return Err(
                Error::usage(format!("run {} has no plan", run.id)).with_hint("`ganger plan` makes one")
            );
        }
    };
    let specs = BTreeMap::from_iter(draft.specs.iter().map(|(id, spec)| (id, markdown::render(spec))));
    let built = built
        .into_iter()
        .map(|task| (task.name, json!({"task": task.id.0, "state": task.state, "error": task.error})));
    Ok(json!({
        "phases": phases,
        "decisions": Vec::from_iter(draft.plan.decisions().map(faithful::text)),
        "dialogue": draft.plan.clarification["clarification_dialogue"].as_str(),
        "plan": draft.plan,
        "specs_html": specs,
        "check": verdict.unwrap_or_else(|| json!(draft.check(None))),
        "built": BTreeMap::from_iter(built),
        "answered": run.read(answered_questions)?,
        "fault": fault,
    }))
}

fn phases(tx: &RunTx<'_>) -> Result<Vec<Value>> {
    let mut phases = BTreeMap::<_, (Counts, Spending, Vec<_>)>::new();
    for task in &tx.all_tasks()? {
        let (counts, spending, attempts) = phases.entry(Planning::phase_of(task)?).or_default();
        counts.add(task.state, 1);
        *spending = spending.plus(tx.spending_on(task.id)?);
        attempts.extend(tx.attempts_at(task.id)?);
    }
    let described = phases.into_iter().map(|(phase, (counts, spending, attempts))| {
        let worked: i64 = attempts.iter().map(|line| line.ended_ms.unwrap_or(tx.now) - line.started_ms).sum();
        json!({"name": phase, "tasks": counts, "usage": usage(&spending), "worked_ms": worked})
    });
    Ok(described.collect())
}
