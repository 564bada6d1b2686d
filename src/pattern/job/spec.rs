//! A job as its run stores it: checked, with its variables settled.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::Schema;
use crate::pattern::placeholder::Template;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct JobSpec {
    pub title: String,
    pub vars: BTreeMap<String, Value>,
    /// What workers with a role may read. Empty if the file does not say.
    pub paths: Vec<PathBuf>,
    pub tasks: Vec<TaskSpec>,
    pub merge: Option<MergeSpec>,
    /// Counting each item of a `for_each`. Only a job that the user did not write has such a cap.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub most_tasks: Option<usize>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct TaskSpec {
    pub id: String,
    /// What kind of analysis it is, for the monitor's summary.
    pub analysis_type: Option<String>,
    /// Positions in the job's tasks.
    pub needs: Vec<usize>,
    pub action: Action,
    pub for_each: Option<Each>,
    pub timeout: Option<Duration>,
    pub retries: Option<u32>,
    pub schema: Option<Schema>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Action {
    Command(String),
    Prompt {
        prompt: Template,
        role: Option<String>,
        #[serde(rename = "guest")]
        model_override: Option<ModelOverride>,
    },
}

/// Who a task names to do it, in place of the run's workers. With an agent, the model is one of its own.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct ModelOverride {
    pub agent: Option<String>,
    pub model: Option<String>,
}

impl ModelOverride {
    /// None if neither is named.
    pub fn of(agent: Option<String>, model: Option<String>) -> Option<Self> {
        (agent.is_some() || model.is_some()).then_some(Self { agent, model })
    }

    /// An empty name turns off one that was set before.
    pub fn is_named(&self) -> bool {
        !self.label().is_empty()
    }

    /// As a person writes it: `codex`, `claude:opus` or a provider's model.
    pub fn label(&self) -> String {
        Vec::from_iter(self.agent.iter().chain(&self.model).map(String::as_str)).join(":")
    }

    /// What the model registry knows it by.
    pub fn name(&self) -> String {
        [&self.agent, &self.model].map(|name| name.as_deref().unwrap_or_default()).join(" ")
    }
}

/// What a task fans out over.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Each {
    /// The records of a file, a folder or a pattern, read when the run starts.
    Records(PathBuf),
    /// A list in the result of the task at this position, reached through these keys.
    Result { task: usize, keys: Vec<String> },
    /// A list in the job file itself.
    List(Vec<Value>),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct MergeSpec {
    pub prompt: Template,
    /// The positions of the tasks whose results it reads.
    pub needs: Vec<usize>,
    pub schema: Option<Schema>,
}
