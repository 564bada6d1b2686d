//! How a build is checked, resumed and shown.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::{Build, BuildReport, SubtaskReport};
use crate::engine::Estimate;
use crate::error::{Error, Result};
use crate::git::{Changes, Repository};
use crate::graph::{Money, Task};
use crate::journal::RunTx;
use crate::pattern::job::ModelOverride;
use crate::pattern::{Behavior, Needs, Rendered, Revision, Role, Steerable, job};
use crate::plan::{Draft, RepositoryFiles};
use crate::text::{counted, one_line, table};
use crate::worker::Branching;

impl Build {
    /// The plan in this file or folder, if it passes its check, with notes on any keys that ganger does not know.
    pub fn read_plan(plan: &Path, repository: &Repository) -> Result<(Draft, Vec<String>)> {
        let draft = Draft::read(plan)?;
        let report = draft.check(Some(&RepositoryFiles::new(repository.files()?)));
        if !report.is_ready() {
            let plan = plan.display();
            return Err(Error::usage(format!("{plan} is not ready to build:\n{}", report.describe()))
                .with_hint(format!("mend it until `ganger check {plan}` passes")));
        }
        Ok((draft, report.unknown_keys))
    }

    /// Who does what, if that is not all the run's workers.
    pub fn describe_builders(&self) -> Option<String> {
        let mut by_builder = BTreeMap::<_, Vec<_>>::new();
        for subtask in &self.draft.plan.subtasks {
            if let Some(builder) = self.builder(subtask) {
                by_builder.entry(builder.label()).or_default().push(subtask.id.as_str());
            }
        }
        let builders = by_builder.iter().map(|(builder, ids)| format!("{builder} builds {}", ids.join(", ")));
        let reviewer =
            self.reviewer.iter().map(|reviewer| format!("{} reviews each change", reviewer.label()));
        builders.chain(reviewer).reduce(|all, part| format!("{all}; {part}"))
    }

    /// The plan's verify commands in full, since a model may have written them.
    pub fn describe_checks(&self, is_unsandboxed: bool) -> Option<String> {
        let subtasks = self.draft.plan.subtasks.iter();
        let lines: String = subtasks
            .filter_map(|subtask| Some(format!("\n  {}: {}", subtask.id, subtask.verify.as_ref()?)))
            .collect();
        let place = if is_unsandboxed { "with no sandbox" } else { "in the sandbox" };
        (!lines.is_empty()).then(|| format!("the plan's verify commands will run {place}:{lines}"))
    }
}

impl Behavior for Build {
    fn needs(&self) -> Needs<'_> {
        let builders = self.draft.plan.subtasks.iter().map(|subtask| self.builder(subtask));
        Needs {
            tools: true,
            role: Some(Role::CODER),
            skips_supervisor: true,
            skips_workers_model: builders.clone().all(|builder| builder.is_some()),
            model_overrides: builders.flatten().chain(self.reviewer.clone()).collect(),
            ..Needs::default()
        }
    }

    /// Its result says what was merged.
    fn closing_note(&self, _: &RunTx<'_>) -> Result<Option<String>> {
        Ok(None)
    }

    fn branching(&self) -> Option<&Branching> {
        Some(&self.branching)
    }

    fn branching_mut(&mut self) -> Option<&mut Branching> {
        Some(&mut self.branching)
    }

    fn steerable(&self, _: &Task) -> Steerable {
        Steerable::Messages
    }

    fn has_checks(&self) -> bool {
        self.branching.has_commands()
            || self.draft.plan.subtasks.iter().any(|subtask| subtask.verify.is_some())
    }

    /// Takes in edits to the plan. A build whose plan's files are gone goes on as it was.
    fn revise(&mut self, revision: &Revision) -> Result<Vec<String>> {
        self.reviewer = revision.reviewer.clone().or(self.reviewer.take()).filter(ModelOverride::is_named);
        self.routes.extend(revision.routes.clone());
        if !self.source.exists() || Draft::read(&self.source)? == self.draft {
            return Ok(Vec::new());
        }
        let (draft, mut notes) = Self::read_plan(&self.source, &self.branching.branch.repository)?;
        let graph = |draft: &Draft| {
            Vec::from_iter(
                draft.plan.subtasks.iter().map(|subtask| (subtask.id.clone(), subtask.needs.clone())),
            )
        };
        if graph(&draft) != graph(&self.draft) {
            return Err(Error::usage(
                "the plan's subtasks or their needs have changed since this build began",
            )
            .with_hint("type `ganger build` again, which keeps the subtasks that are merged"));
        }
        self.draft = draft;
        notes.push("the plan has been edited, which counts for the subtasks that are not merged yet".into());
        notes.extend(
            self.describe_builders().into_iter().chain(self.describe_checks(revision.is_unsandboxed)),
        );
        Ok(notes)
    }

    fn render(&self, result: &Value) -> Rendered {
        let Ok(report) = BuildReport::deserialize(result) else { return Rendered::plain(result) };
        let heading = ["SUBTASK", "STATUS", "COST", "CHANGES", "TITLE"].map(str::to_owned);
        let rows = Vec::from_iter([heading].into_iter().chain(report.subtasks.iter().map(cells)));
        let mut lines = vec![table(&rows), String::new()];
        for SubtaskReport { id, status, files_outside, error, changes, .. } in &report.subtasks {
            lines.extend((status == "unchanged").then(|| format!("{id} changed nothing")));
            lines.extend(changes.kept.iter().map(|place| format!("{id}: {place}")));
            if !files_outside.is_empty() {
                lines.push(format!("{id} changed files outside its own: {}", files_outside.join(", ")));
            }
            lines.extend(
                error.iter().filter(|_| status == "failed").map(|error| format!("{id} failed: {error}")),
            );
        }
        let (branch, has) = (&report.branch, |status| report.subtasks.iter().any(|it| it.status == status));
        let has_merged = report.subtasks.iter().any(|subtask| subtask.changes.commit.is_some());
        lines.push(match (has_merged, has("kept")) {
            (true, _) => format!("The work is on the branch {branch}. Review it with: {}", report.review),
            (false, true) => format!("Nothing new was merged onto the branch {branch}."),
            (false, false) => format!("Nothing was merged onto the branch {branch}."),
        });
        lines.extend(
            (has_merged || has("kept"))
                .then(|| format!("Take it into your own branch with: git merge {branch}")),
        );
        Rendered::Text(lines.join("\n"))
    }

    fn estimate_caveat(&self, _: u64, _: &Estimate) -> Option<&'static str> {
        Some(job::LATER_TASKS)
    }
}

fn cells(subtask: &SubtaskReport) -> [String; 5] {
    let Changes { files, lines_added, lines_removed, .. } = &subtask.changes;
    let [whole, known] = [subtask.cost_usd, subtask.known_cost_usd].map(|cost| cost.map(Money::from_dollars));
    [
        one_line(&subtask.id, 60),
        subtask.status.clone(),
        Money::describe(whole, known).unwrap_or("unknown".into()),
        match files.len() {
            0 => "none".into(),
            count => format!("{}, +{lines_added} -{lines_removed}", counted(count as u64, "file")),
        },
        one_line(&subtask.title, 60),
    ]
}
