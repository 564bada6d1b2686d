//! One prompt for the coding-agent CLI that the settings name.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Checked, Tracking, not_empty};
use crate::config::Settings;
use crate::error::{Error, Result};
use crate::model::Schema;
use crate::pattern::{Pattern, Spawn, refuse_quotes};
use crate::run::BranchSpec;
use crate::run::setup::Setup;
use crate::secret;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct SpawnSpec {
    /// It is sent as it is.
    pub prompt: String,
    pub schema: Option<Schema>,
    pub agent_args: Vec<String>,
    pub is_untracked: bool,
    #[serde(default)]
    pub branch: BranchSpec,
}

impl SpawnSpec {
    pub(super) fn check(self, settings: Settings) -> Result<Checked> {
        let Self { prompt, schema, agent_args, is_untracked, branch } = self;
        let schema = schema.map(refuse_quotes).transpose()?;
        let title = not_empty(&prompt, "prompt")?;
        settings.agent(&settings.text("agent")?.unwrap_or_default())?;
        if agent_args.iter().any(|argument| secret::mask(argument) != *argument) {
            return Err(Error::usage(
                "an argument for the agent holds a key, which would be stored with the run",
            )
            .with_hint("leave it out: the agent gets your environment"));
        }
        let start = branch.check_if_named(&settings)?;
        let branching = start.as_ref().map(|start| start.branching.clone());
        let tracking = match (&branching, is_untracked) {
            (Some(_), _) => Tracking::Required,
            (None, true) => Tracking::Unwanted,
            (None, false) => Tracking::Preferred,
        };
        let setup = Setup { agent_args, branch: branching.as_ref().map(|_| branch), ..Setup::new(settings) };
        let pattern = Pattern::Spawn(Arc::new(Spawn { prompt, schema, branching }));
        let checked = Checked::new(&title, pattern, setup, |run, is_dry_run| {
            run.write(Spawn::import)?;
            start.map_or(Ok(Vec::new()), |start| start.begin(run, is_dry_run))
        });
        Ok(Checked { tracking, ..checked })
    }
}
