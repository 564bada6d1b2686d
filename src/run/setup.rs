//! What a run stores of its spec, so that any process can go on as the first would have.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::BranchSpec;
use super::deliver::Destination;
use crate::config::Settings;
use crate::error::Result;
use crate::folder::WorkDir;
use crate::journal::RunRecord;
use crate::pattern::StoredRole;
use crate::pattern::job::ModelOverride;
use crate::pattern::planning::Phase;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Setup {
    pub settings: Settings,
    pub destination: Destination,
    /// What workers may read.
    pub paths: Vec<PathBuf>,
    /// The user's own arguments for an agent CLI.
    pub agent_args: Vec<String>,
    /// The last phase of a plan that is to be done.
    pub until: Option<Phase>,
    /// The options for its branch, as they were given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<BranchSpec>,
    /// Those that its tasks have been reassigned to. The run keeps them as a fact, which any process may add to.
    #[serde(skip)]
    pub assignees: BTreeSet<ModelOverride>,
    /// Set if a program started the run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub program: Option<FromProgram>,
}

/// What a program added to its settings.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct FromProgram {
    pub named_workers: Vec<String>,
    pub roles: Vec<StoredRole>,
    /// Whether the run uses the program's own models, tools or functions, which no store can hold.
    pub needs_code: bool,
    /// Whether workers are denied the tool that asks the user.
    pub is_unattended: bool,
}

impl Setup {
    pub(super) fn new(settings: Settings) -> Self {
        Self { settings, ..Self::default() }
    }

    pub fn of(record: &RunRecord) -> Result<Self> {
        // Format 1 stored nothing for a program's job.
        let mut setup = Option::deserialize(&record.settings)?.unwrap_or_else(|| Self {
            program: Some(FromProgram { needs_code: true, is_unattended: true, ..FromProgram::default() }),
            ..Self::default()
        });
        setup.settings.folder = WorkDir::new(&record.folder);
        Ok(setup)
    }
}
