//! Phase 4 begins: the subtasks in outline, each with the contracts and criteria that it answers for.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Planning, repeated};
use crate::engine::Context;
use crate::error::Result;
use crate::plan::{Complexity, Draft, Plan, Subtask};
use crate::worker::Ask;

/// The issues that only the outline can fix. The specs settle the rest.
const OWN_ISSUES: [&str; 6] = [
    "unknown_dependency",
    "cycle",
    "unknown_contract",
    "unowned_contract",
    "contested_contract",
    "uncovered_criterion",
];
const LONGEST_ID: usize = 64;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Outline {
    subtasks: Vec<OutlineSubtask>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct OutlineSubtask {
    /// ST-001, ST-002 and so on.
    id: String,
    title: String,
    /// The id of the contract that it is chiefly about.
    primary_contract: String,
    estimated_complexity: Complexity,
    /// The ids of the contracts that it implements.
    provides: Vec<String>,
    /// The ids of the subtasks that must be merged before it starts.
    needs: Vec<String>,
    /// The ids of the acceptance criteria that it meets.
    covers: Vec<String>,
    /// The files that it will create or change.
    files: Vec<String>,
}

pub(super) fn ask(planning: &Planning, cx: Context<'_>, plan: &Plan) -> Result<Ask> {
    planning.ask::<Outline>(cx, plan, "plan/outline", &json!({"most": planning.most_subtasks}))
}

/// Returns the faults of the reply.
pub(super) fn apply(planning: &Planning, plan: &mut Plan, Outline { subtasks }: Outline) -> Vec<String> {
    plan.subtasks = subtasks.into_iter().map(Subtask::from).collect();
    faults(planning, plan, &plan.subtasks)
}

/// What is wrong with the plan's outline, in which these subtasks are new.
pub(super) fn faults(planning: &Planning, plan: &Plan, new: &[Subtask]) -> Vec<String> {
    let subtasks = &plan.subtasks;
    if !(1..=planning.most_subtasks).contains(&subtasks.len()) {
        return vec![format!("give from 1 to {} subtasks", planning.most_subtasks)];
    }
    let mut faults = repeated("subtask", subtasks.iter().map(|subtask| &subtask.id));
    // Each becomes the name of a file.
    let is_plain = |id: &str| {
        id.len() <= LONGEST_ID
            && id.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter))
    };
    let odd = new.iter().filter(|subtask| !is_plain(&subtask.id));
    faults.extend(
        odd.map(|subtask| format!("the id `{}` must be short, of letters, digits and hyphens", subtask.id)),
    );

    let report = Draft { plan: plan.clone(), ..Draft::default() }.check(None);
    let own = report.issues().iter().filter(|issue| OWN_ISSUES.iter().any(|kind| json!(issue.kind) == *kind));
    faults.extend(own.map(|issue| issue.message.clone()));
    faults
}

impl From<OutlineSubtask> for Subtask {
    fn from(
        OutlineSubtask { id, title, primary_contract, estimated_complexity, provides, needs, covers, files }: OutlineSubtask,
    ) -> Self {
        Self {
            spec: Some(format!("specs/{id}.md")),
            id,
            title,
            primary_contract: Some(primary_contract).filter(|contract| !contract.is_empty()),
            estimated_complexity: Some(estimated_complexity),
            provides,
            needs,
            covers,
            files,
            ..Self::default()
        }
    }
}
