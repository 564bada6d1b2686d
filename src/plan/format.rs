//! What `plan.json` holds. Users edit it, so keys that ganger does not know are kept.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::keys::unknown_keys;

pub(super) const VERSION: u64 = 1;
const BUILDER_KEYS: [&str; 2] = ["agent", "model"];

/// A plan with the text of its specs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Draft {
    pub plan: Plan,
    /// By the subtask's id. One whose file is missing has no entry.
    pub specs: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub version: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// What the user asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
    /// `findings`, `questions`, `files_to_modify`, `complexity` and `implementation_context`. Only people and
    /// models read these, so any form will do.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub discovery: Value,
    /// `clarification_dialogue`, `decisions`, `assumptions` and `additional_constraints`, likewise.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub clarification: Value,
    #[serde(default)]
    pub contracts: Vec<Contract>,
    #[serde(default)]
    pub criteria: Vec<Criterion>,
    pub subtasks: Vec<Subtask>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<Review>,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

impl Plan {
    /// All that clarification has settled.
    pub fn decisions(&self) -> impl Iterator<Item = &Value> {
        let decided =
            ["decisions", "assumptions", "additional_constraints"].map(|key| &self.clarification[key]);
        decided.into_iter().flat_map(|value| match value {
            Value::Array(items) => items.as_slice(),
            Value::Null => &[],
            one => std::slice::from_ref(one),
        })
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Contract {
    pub id: String,
    #[serde(default)]
    pub signature: String,
    /// Such as `kind` and `description`.
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Criterion {
    pub id: String,
    #[serde(default)]
    pub text: String,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Subtask {
    pub id: String,
    pub title: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub primary_contract: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub estimated_complexity: Option<Complexity>,
    #[serde(default)]
    pub provides: Vec<String>,
    #[serde(default)]
    pub uses: Vec<String>,
    #[serde(default)]
    pub needs: Vec<String>,
    #[serde(default)]
    pub covers: Vec<String>,
    /// Paths or globs, from the top of the repository.
    #[serde(default)]
    pub files: Vec<String>,
    /// The path of its spec, from the plan's folder. Without one, its title is its instruction.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spec: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verify: Option<String>,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum Complexity {
    #[serde(alias = "low")]
    Low,
    #[serde(alias = "medium")]
    Medium,
    #[serde(alias = "high")]
    High,
}

/// What a model made of the plan. While it lists issues, the plan is not ready.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Review {
    /// How well the plan holds together, in a few sentences.
    pub summary: String,
    /// Only what would make the build fail or miss the request. Empty if the plan is sound.
    pub issues: Vec<ReviewIssue>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct ReviewIssue {
    /// The ids of the subtasks whose specs must change.
    pub subtasks: Vec<String>,
    pub message: String,
}

impl Subtask {
    /// The agent CLI and the model that are to build it. A value that is not text is the user's own note.
    pub fn builder(&self) -> [Option<String>; 2] {
        BUILDER_KEYS
            .map(|key| Some(self.other.get(key)?.as_str()?.trim().to_owned()).filter(|name| !name.is_empty()))
    }

    /// The keys that ganger does not read, which are meant for its worker.
    pub fn notes(&self) -> impl Iterator<Item = &String> {
        unknown_keys(&self.other)
            .filter(|key| !BUILDER_KEYS.contains(&key.as_str()) || !self.other[*key].is_string())
    }
}

impl Default for Plan {
    fn default() -> Self {
        Self {
            version: VERSION,
            title: None,
            request: None,
            discovery: Value::Null,
            clarification: Value::Null,
            contracts: Vec::new(),
            criteria: Vec::new(),
            subtasks: Vec::new(),
            review: None,
            other: Map::new(),
        }
    }
}
