//! Phase 3: the interfaces between the parts are fixed before anyone details a part.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, json};

use super::{Planning, repeated};
use crate::engine::Context;
use crate::error::Result;
use crate::plan::{Contract, Criterion, Plan};
use crate::worker::Ask;

#[derive(Deserialize, JsonSchema)]
pub(super) struct ContractsReply {
    /// The feature, in a few words.
    title: String,
    contracts: Vec<ContractReply>,
    criteria: Vec<CriterionReply>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct ContractReply {
    /// Its name in the code, such as AuthService.authenticate.
    id: String,
    kind: ContractKind,
    signature: String,
    /// What it does, and how it fails.
    description: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum ContractKind {
    Function,
    DataModel,
    Error,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct CriterionReply {
    /// AC-1, AC-2 and so on.
    id: String,
    text: String,
}

/// Signatures have to match the code around them, so that is shown.
pub(super) fn ask(planning: &Planning, cx: Context<'_>, plan: &Plan) -> Result<Ask> {
    let files = Vec::<String>::deserialize(&plan.discovery["files_to_modify"]).unwrap_or_default();
    let ask = planning.ask::<ContractsReply>(cx, plan, "plan/contracts", &json!({}))?;
    planning.show_files(cx, &files, &planning.request, ask)
}

/// Returns the faults of the reply. What the user has already written stands.
pub(super) fn apply(plan: &mut Plan, reply: ContractsReply) -> Vec<String> {
    let ContractsReply { title, contracts, criteria } = reply;
    let mut faults = repeated("contract", contracts.iter().map(|contract| &contract.id));
    faults.extend(repeated("criterion", criteria.iter().map(|criterion| &criterion.id)));
    plan.title.get_or_insert(title);
    for contract in contracts.into_iter().map(Contract::from) {
        faults.extend(lacks_signature(&contract));
        if !plan.contracts.iter().any(|other| other.id == contract.id) {
            plan.contracts.push(contract);
        }
    }
    for criterion in criteria.into_iter().map(Criterion::from) {
        if !plan.criteria.iter().any(|other| other.id == criterion.id) {
            plan.criteria.push(criterion);
        }
    }
    faults.extend(plan.contracts.is_empty().then(|| "there is no contract".into()));
    faults.extend(plan.criteria.is_empty().then(|| "there is no acceptance criterion".into()));
    faults
}

pub(super) fn lacks_signature(Contract { id, signature, .. }: &Contract) -> Option<String> {
    signature.trim().is_empty().then(|| format!("`{id}` has no signature"))
}

impl From<ContractReply> for Contract {
    fn from(ContractReply { id, kind, signature, description }: ContractReply) -> Self {
        let other =
            Map::from_iter([("kind".into(), json!(kind)), ("description".into(), description.into())]);
        Self { id, signature, other }
    }
}

impl From<CriterionReply> for Criterion {
    fn from(CriterionReply { id, text }: CriterionReply) -> Self {
        Self { id, text, other: Map::new() }
    }
}
