//! `ganger spawn`: one prompt for one agent CLI, sent as it is.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Behavior, Needs, Role, Steerable};
use crate::engine::{Conclusion, Context, Expander, Prepared};
use crate::error::Result;
use crate::folder::WorkDir;
use crate::graph::{NewTask, Task, TaskState};
use crate::journal::RunTx;
use crate::model::Schema;
use crate::worker::{Ask, Branching, ModelId, Work};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Spawn {
    pub prompt: String,
    pub schema: Option<Schema>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branching: Option<Branching>,
}

impl Spawn {
    pub fn import(tx: &RunTx<'_>) -> Result<()> {
        tx.add_task(&NewTask::new("answer", Role::GENERAL, "spawn", json!({}))).map(drop)
    }
}

impl Behavior for Spawn {
    fn needs(&self) -> Needs<'_> {
        Needs { tools: true, skips_supervisor: true, folder: true, is_one_task: true, ..Needs::default() }
    }

    fn branching(&self) -> Option<&Branching> {
        self.branching.as_ref()
    }

    fn branching_mut(&mut self) -> Option<&mut Branching> {
        self.branching.as_mut()
    }

    fn steerable(&self, _: &Task) -> Steerable {
        Steerable::Messages
    }

    fn watched(&self, _: &WorkDir, _: &[PathBuf], _: bool) -> Vec<PathBuf> {
        Vec::new()
    }
}

impl Expander for Spawn {
    fn prepare(&self, cx: Context<'_>) -> Result<Prepared> {
        let ask = Ask { schema: self.schema.clone(), ..Ask::new(ModelId::Worker, self.prompt.clone()) };
        match &self.branching {
            Some(branching) => branching.prepare(cx, ask, &self.prompt),
            None => Ok(Prepared::Work(Work::Ask(ask))),
        }
    }

    fn conclude(&self, tx: &RunTx<'_>) -> Result<Conclusion> {
        let result = tx.tasks_in(TaskState::Succeeded, 1)?.pop().and_then(|task| task.result);
        let is_useful = result.is_some();
        Ok(Conclusion::new(result, is_useful))
    }
}
