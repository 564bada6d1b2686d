//! `plan --revise`: the supervisor alters the outline of a finished plan, and only the specs that this touches are
//! written again.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::contracts::{ContractReply, CriterionReply, lacks_signature};
use super::outline::OutlineSubtask;
use super::{Kind, Planning, add, clarification, edits, need, outline, specs};
use crate::engine::{Context, Prepared};
use crate::error::Result;
use crate::journal::RunTx;
use crate::plan::{Contract, Criterion, Draft, Plan, Review, ReviewIssue, Subtask};
use crate::text::read_text;
use crate::worker::Work;

const KEEP_CHECKS: &str = "Keep its `verify` and its files as they are, unless this change needs others";

#[derive(Deserialize, JsonSchema)]
pub(super) struct RevisionReply {
    contracts: Vec<ContractReply>,
    criteria: Vec<CriterionReply>,
    subtasks: Vec<RevisedSubtask>,
    /// The ids of contracts, criteria and subtasks.
    removed: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
struct RevisedSubtask {
    #[serde(flatten)]
    outline: OutlineSubtask,
    /// What its spec has to say that it does not yet.
    spec_change: String,
}

impl Planning {
    pub fn revising(plan: &Plan, change: String, folder: PathBuf, most_subtasks: usize) -> Self {
        let request = plan.request.clone().or(plan.title.clone()).unwrap_or_default();
        Self { change: Some(change), ..Self::new(request, folder, most_subtasks) }
    }

    pub fn import_revision(&self, tx: &RunTx<'_>, draft: &Draft, is_dry_run: bool) -> Result<()> {
        // A writer may replace a `verify` or `files` that the user wrote.
        if !is_dry_run {
            self.keep_copy("plan.json", &read_text(&self.folder.join("plan.json"))?)?;
        }
        edits::start_from(tx, draft)?;
        let revise = add(tx, Kind::Revise, None, &json!({}))?;
        need(tx, add(tx, Kind::Validation, None, &json!({}))?, revise)
    }
}

pub(super) fn prepare(planning: &Planning, cx: Context<'_>, plan: &Plan) -> Result<Prepared> {
    let values = json!({"outline": plan.subtasks, "change": planning.change});
    Ok(Prepared::Work(Work::Ask(planning.ask::<RevisionReply>(cx, plan, "plan/revise", &values)?)))
}

/// Returns the faults of the reply. If it has none, a writer is added for each spec that it touches.
pub(super) fn apply(
    planning: &Planning,
    cx: Context<'_>,
    draft: &mut Draft,
    reply: RevisionReply,
) -> Result<Vec<String>> {
    let (before, plan) = (draft.plan.clone(), &mut draft.plan);
    let (mut faults, mut new, mut to_write) =
        (Vec::new(), Vec::new(), BTreeMap::<String, Vec<String>>::new());
    for contract in reply.contracts.into_iter().map(Contract::from) {
        faults.extend(lacks_signature(&contract));
        match plan.contracts.iter_mut().find(|old| old.id == contract.id) {
            Some(old) => {
                old.signature = contract.signature;
                old.other.extend(contract.other);
            }
            None => plan.contracts.push(contract),
        }
    }
    for criterion in reply.criteria.into_iter().map(Criterion::from) {
        match plan.criteria.iter_mut().find(|old| old.id == criterion.id) {
            Some(old) => old.text = criterion.text,
            None => plan.criteria.push(criterion),
        }
    }
    for RevisedSubtask { outline, spec_change } in reply.subtasks {
        let subtask = Subtask::from(outline);
        let (id, has_news) = (subtask.id.clone(), !spec_change.trim().is_empty());
        match plan.subtasks.iter_mut().find(|old| old.id == subtask.id) {
            Some(old) => {
                let Subtask { uses, spec, verify, other, .. } = old.clone();
                *old = Subtask { uses, spec, verify, other, ..subtask };
            }
            None => {
                new.push(subtask.clone());
                plan.subtasks.push(subtask);
            }
        }
        to_write.extend(has_news.then(|| (id, vec![spec_change])));
    }
    faults.extend(reply.removed.iter().filter_map(|id| remove(plan, id)));
    for subtask in plan.subtasks.iter().filter(|subtask| is_touched(subtask, &before, plan)) {
        to_write.entry(subtask.id.clone()).or_default();
    }
    faults.extend((*plan == before && to_write.is_empty()).then(|| "it changes nothing".into()));
    faults.extend(outline::faults(planning, plan, &new));
    if !faults.is_empty() {
        return Ok(faults);
    }

    let asked = format!(
        "The user has since asked for this change: {}",
        planning.change.as_deref().unwrap_or_default()
    );
    // The latest decision has the last word, even if it repeats an earlier one.
    if let Some(Value::Array(decisions)) = plan.clarification.get_mut("decisions") {
        decisions.retain(|decision| *decision != asked);
    }
    clarification::extend(plan, [("decisions", vec![asked.clone()])]);
    // Nothing builds a plan that is half revised.
    let unfinished =
        ReviewIssue { subtasks: Vec::new(), message: "the plan's revision has not finished".into() };
    plan.review = Some(Review { summary: String::new(), issues: vec![unfinished] });
    draft.specs.retain(|id, _| !reply.removed.contains(id));
    for (validation, _) in cx.tx.dependents(cx.task.id)? {
        for (id, news) in to_write.iter().filter(|(id, _)| !reply.removed.contains(id)) {
            let news = [&[asked.clone(), KEEP_CHECKS.into()], &news[..]].concat();
            specs::add_writer(cx.tx, validation, std::slice::from_ref(id), news)?;
        }
    }
    Ok(Vec::new())
}

/// Takes whatever has this id out of the plan, with every mention of it. Returns a fault if nothing has.
fn remove(plan: &mut Plan, id: &str) -> Option<String> {
    let size = |plan: &Plan| plan.contracts.len() + plan.criteria.len() + plan.subtasks.len();
    let before = size(plan);
    plan.contracts.retain(|contract| contract.id != id);
    plan.criteria.retain(|criterion| criterion.id != id);
    plan.subtasks.retain(|subtask| subtask.id != id);
    for Subtask { provides, uses, needs, covers, primary_contract, .. } in &mut plan.subtasks {
        [provides, uses, needs, covers].into_iter().for_each(|ids| ids.retain(|other| other != id));
        primary_contract.take_if(|contract| contract == id);
    }
    (size(plan) == before).then(|| format!("there is no `{id}` to remove"))
}

/// Whether the subtask is new or altered, or a contract or a criterion of its own is.
fn is_touched(subtask: &Subtask, before: &Plan, now: &Plan) -> bool {
    let mut contracts = now.contracts.iter().filter(|contract| !before.contracts.contains(contract));
    let mut criteria = now.criteria.iter().filter(|criterion| !before.criteria.contains(criterion));
    !before.subtasks.contains(subtask)
        || contracts
            .any(|contract| subtask.provides.contains(&contract.id) || subtask.uses.contains(&contract.id))
        || criteria.any(|criterion| subtask.covers.contains(&criterion.id))
}
