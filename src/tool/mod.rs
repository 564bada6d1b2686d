//! The [`Tool`] trait, and the tools that come with ganger.

pub(crate) mod data;
pub(crate) mod files;
pub(crate) mod mcp;
pub(crate) mod memory;
pub(crate) mod question;
pub(crate) mod shell;
mod typed;
pub(crate) mod web;
mod workspace;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

pub(crate) use typed::schema_of;
pub use typed::{FunctionTool, tool};
pub use workspace::Grants;
pub(crate) use workspace::Workspace;

use crate::blocking;
use crate::model::ToolSpec;
use crate::picture::Picture;

/// The tools that every role gets.
pub(crate) const COMMON_TOOLS: [&str; 3] = ["remember", "recall", ASK_USER];
#[cfg(feature = "temporal")]
pub(crate) const MEMORY_TOOLS: [&str; 2] = ["remember", "recall"];
pub(crate) const ASK_USER: &str = "ask_user";

/// Something that a worker can do besides answering.
#[async_trait]
pub trait Tool: Send + Sync {
    /// Its name, what it is for, and the schema of its arguments.
    fn spec(&self) -> ToolSpec;

    /// Whether a call changes nothing. Such calls run in parallel, and run again after a crash.
    fn only_reads(&self) -> bool {
        false
    }

    /// Runs one call. The arguments come from a model, unchecked. An error goes back to that model, so it
    /// should say what to do instead. Long output is paged by the caller. Dropping the future ends the call.
    async fn call(&self, arguments: Value, caller: &Caller) -> Result<String, String>;

    /// The same, with any pictures for the model to look at.
    #[doc(hidden)]
    async fn call_with_pictures(
        &self,
        arguments: Value,
        caller: &Caller,
    ) -> Result<(String, Vec<Picture>), String> {
        Ok((self.call(arguments, caller).await?, Vec::new()))
    }
}

/// On whose behalf a tool runs.
#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Caller {
    /// The id of the job, which the command calls a run.
    pub run: String,
    /// The task's name.
    pub task: String,
    /// The worker's name, such as `worker-1`.
    pub worker: String,
}

/// The tools that a run has, by name.
#[derive(Clone, Default)]
pub(crate) struct Toolbox(BTreeMap<String, Arc<dyn Tool>>);

impl Toolbox {
    pub fn get(&self, name: &str) -> Option<&Arc<dyn Tool>> {
        self.0.get(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }
}

impl Extend<Arc<dyn Tool>> for Toolbox {
    fn extend<T: IntoIterator<Item = Arc<dyn Tool>>>(&mut self, tools: T) {
        self.0.extend(tools.into_iter().map(|tool| (tool.spec().name, tool)));
    }
}

/// Runs a tool's `work` on a blocking thread. Any error becomes a message for the model.
async fn run_blocking<T: Send + 'static, E: ToString>(
    work: impl FnOnce() -> Result<T, E> + Send + 'static,
) -> Result<T, String> {
    let done = blocking::run(|| Ok(work().map_err(|error| error.to_string()))).await;
    done.map_err(|crash| crash.to_string())?
}
