//! How a job is set up, resumed and shown.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::{Action, Each, JobSpec, TaskSpec, WORKER};
use crate::engine::Estimate;
use crate::error::Result;
use crate::folder::WorkDir;
use crate::graph::Task;
use crate::journal::RunTx;
use crate::monitor::MonitorSummary;
use crate::pattern::behavior::CommandFiles;
use crate::pattern::{Behavior, Needs, Rendered, Revision, Steerable, findings};
use crate::text::{one_line, plain};

/// For the patterns whose later prompts hold their earlier results.
pub(in crate::pattern) const LATER_TASKS: &str =
    "That covers the prompts that can start now, and one reading of their results. Any others come on top.";

impl Behavior for JobSpec {
    fn needs(&self) -> Needs<'_> {
        let overrides = self.tasks.iter().filter_map(|task| match &task.action {
            Action::Prompt { model_override, .. } => Some(model_override.clone()),
            Action::Command(_) => None,
        });
        Needs {
            tools: self.roles().next().is_some(),
            skips_workers_model: overrides.clone().all(|model| model.is_some()),
            skips_supervisor: self.merge.is_none(),
            model_overrides: overrides.flatten().collect(),
            commands: self.tasks.iter().any(|task| matches!(task.action, Action::Command(_))),
            folder: true,
            ..Needs::default()
        }
    }

    /// Unless workers may change them, the content of the records' files is part of the run's fingerprint.
    fn watched(&self, folder: &WorkDir, paths: &[PathBuf], may_write: bool) -> Vec<PathBuf> {
        let records = self.tasks.iter().filter(|_| may_write).filter_map(|task| {
            let Some(Each::Records(glob)) = &task.for_each else { return None };
            let exists = |start: &&Path| !start.as_os_str().is_empty() && folder.join(start).exists();
            Some(glob.ancestors().find(exists).unwrap_or(Path::new(".")).into())
        });
        paths.iter().cloned().chain(records).collect()
    }

    fn steerable(&self, task: &Task) -> Steerable {
        let Some(position) = task.spec["task"].as_u64().map(|position| position as usize) else {
            return Steerable::Messages;
        };
        let is_list =
            |other: &TaskSpec| matches!(other.for_each, Some(Each::Result { task, .. }) if task == position);
        match self.tasks.get(position).map(|spec| &spec.action) {
            Some(Action::Prompt { .. }) if task.kind == WORKER && self.tasks.iter().any(is_list) => {
                Steerable::Assignee
            }
            Some(Action::Prompt { .. }) if task.kind == WORKER => Steerable::Messages,
            _ => Steerable::Nothing,
        }
    }

    fn command_files(&self, tx: &RunTx<'_>, for_results: bool) -> Result<CommandFiles> {
        self.named_files(tx, for_results)
    }

    /// A time-out or retries that a resume sets replace the tasks' own.
    fn revise(&mut self, revision: &Revision) -> Result<Vec<String>> {
        for task in &mut self.tasks {
            task.timeout.take_if(|_| revision.sets_timeout);
            task.retries.take_if(|_| revision.sets_retries);
        }
        self.most_tasks = self.most_tasks.map(|most| revision.max_tasks.unwrap_or(most));
        Ok(Vec::new())
    }

    fn render(&self, result: &Value) -> Rendered {
        Box::deserialize(result).map_or_else(|_| Rendered::plain(result), Rendered::Findings)
    }

    fn outline(&self) -> Vec<String> {
        let lines = self.tasks.iter().map(|task| {
            let needs: Vec<_> = task.needs.iter().map(|need| self.tasks[*need].id.as_str()).collect();
            let after =
                if needs.is_empty() { String::new() } else { format!(", after {}", needs.join(", ")) };
            let action = match &task.action {
                Action::Command(command) => format!("$ {command}"),
                Action::Prompt { prompt, .. } => prompt.outline(),
            };
            let each = if task.for_each.is_some() { ", for each item" } else { "" };
            format!("{}{after}{each}: {}", task.id, one_line(&action, 200))
        });
        lines.collect()
    }

    fn estimate_caveat(&self, _: u64, _: &Estimate) -> Option<&'static str> {
        Some(LATER_TASKS)
    }

    fn monitor_summary(&self, tx: &RunTx<'_>) -> Result<MonitorSummary> {
        findings::summarise(tx, self.vars.get("target").map(|target| plain(target).into_owned()))
    }
}
