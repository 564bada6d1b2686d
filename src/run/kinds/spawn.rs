//! One prompt for the coding-agent CLI that the settings name.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Checked, Tracking, not_empty};
use crate::config::Settings;
use crate::error::{Error, Result};
use crate::model::Schema;
use crate::pattern::{Pattern, Spawn, refuse_quotes};
use crate::run::setup::Setup;
use crate::secret;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct SpawnSpec {
    /// It is sent as it is.
    pub prompt: String,
    pub schema: Option<Schema>,
    pub agent_args: Vec<String>,
    pub is_untracked: bool,
}

impl SpawnSpec {
    pub(super) fn check(self, settings: Settings) -> Result<Checked> {
        let Self { prompt, schema, agent_args, is_untracked } = self;
        let schema = schema.map(refuse_quotes).transpose()?;
        let title = not_empty(&prompt, "prompt")?;
        settings.agent(&settings.text("agent")?.unwrap_or_default())?;
        if agent_args.iter().any(|argument| secret::mask(argument) != *argument) {
            return Err(Error::usage(
                "an argument for the agent holds a key, which would be stored with the run",
            )
            .with_hint("leave it out: the agent gets your environment"));
        }
        let (pattern, setup) = (
            Pattern::Spawn(Arc::new(Spawn { prompt, schema })),
            Setup { agent_args, ..Setup::new(settings) },
        );
        let checked =
            Checked::new(&title, pattern, setup, |run, _| run.write(Spawn::import).map(|()| Vec::new()));
        Ok(Checked {
            tracking: if is_untracked { Tracking::Unwanted } else { Tracking::Preferred },
            ..checked
        })
    }
}
