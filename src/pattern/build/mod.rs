//! `ganger build`: a task for each subtask of a checked plan, which starts once those that it needs are merged.

mod behavior;
mod earlier;
mod review;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::earlier::{Earlier, ToDo};
use super::Role;
use super::job::ModelOverride;
use crate::engine::{Conclusion, Context, Expander, Prepared, Verdict};
use crate::error::{Error, Result};
use crate::git::Changes;
use crate::graph::{Money, NewTask, Outcome, Settlement, Task, TaskState, dag};
use crate::journal::RunTx;
use crate::plan::{Complexity, Draft, FileSet, Subtask};
use crate::prompts::Prompts;
use crate::text::plain;
use crate::worker::{Ask, Branching, Change, ModelId, Work};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Build {
    pub draft: Draft,
    /// Where that was read from.
    pub source: PathBuf,
    pub branching: Branching,
    /// Who builds the subtasks of each complexity, unless they name their own.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub routes: BTreeMap<Complexity, ModelOverride>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reviewer: Option<ModelOverride>,
}

/// A build's result.
#[derive(Serialize, Deserialize)]
pub(crate) struct BuildReport {
    pub branch: String,
    pub base: String,
    /// The command that shows the work.
    pub review: String,
    pub subtasks: Vec<SubtaskReport>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SubtaskReport {
    pub id: String,
    pub title: String,
    /// `merged`, `kept`, `unchanged`, `failed`, `cancelled` or `skipped`.
    pub status: String,
    pub cost_usd: Option<f64>,
    /// The part that is known, if only part is.
    pub known_cost_usd: Option<f64>,
    #[serde(flatten)]
    pub changes: Changes,
    /// The files that it changed although the plan did not give them to it.
    pub files_outside: Vec<String>,
    /// What its worker said.
    pub summary: Option<String>,
    pub error: Option<String>,
}

impl ModelOverride {
    pub fn in_subtask(subtask: &Subtask) -> Option<Self> {
        let [agent, model] = subtask.builder();
        Self::of(agent, model)
    }
}

impl Build {
    pub fn import(&self, tx: &RunTx<'_>) -> Result<()> {
        let subtasks = &self.draft.plan.subtasks;
        // The plan has passed its own check, which finds the same problems.
        let (needs, _) = dag::resolve(subtasks.iter().map(|subtask| (&subtask.id, &subtask.needs)));
        let tasks = subtasks.iter().enumerate().map(|(position, subtask)| NewTask {
            priority: 0,
            ..NewTask::new(&subtask.id, Role::CODER, "build", json!(position))
        });
        tx.add_graph(tasks.collect(), &dag::sorted(needs)).map(drop)
    }

    fn subtask(&self, task: &Task) -> Result<&Subtask> {
        let subtask = self.draft.plan.subtasks.get(task.read_spec::<usize>()?);
        subtask.ok_or_else(|| Error::system(format!("the run's plan has no subtask {}", task.name)))
    }

    /// Who builds it, unless the run's workers do.
    fn builder(&self, subtask: &Subtask) -> Option<ModelOverride> {
        ModelOverride::in_subtask(subtask)
            .or_else(|| self.routes.get(&subtask.estimated_complexity?).cloned())
    }

    /// The subtask's spec, followed by any unknown keys, such as `description`, which are meant for the worker too.
    fn spec(&self, subtask: &Subtask) -> Option<String> {
        let own = self.draft.specs.get(&subtask.id).map(|spec| spec.trim().to_owned());
        let notes = subtask.notes().map(|key| format!("{key}: {}", plain(&subtask.other[key])));
        own.into_iter().chain(notes).reduce(|spec, note| format!("{spec}\n\n{note}"))
    }

    fn prompt(&self, prompts: &Prompts, subtask: &Subtask) -> Result<String> {
        let plan = &self.draft.plan;
        let criteria = plan.criteria.iter().filter(|criterion| subtask.covers.contains(&criterion.id));
        let values = json!({
            "plan": plan.title,
            "contracts": plan.contracts,
            "decisions": Vec::from_iter(plan.decisions().map(plain)),
            "id": subtask.id,
            "title": subtask.title,
            "spec": self.spec(subtask),
            "provides": subtask.provides,
            "criteria": Vec::from_iter(criteria),
            "files": subtask.files,
            "verify": subtask.verify,
        });
        prompts.render("build", &values)
    }

    fn report(&self, tx: &RunTx<'_>, task: Task, changes: Changes) -> Result<SubtaskReport> {
        let subtask = self.subtask(&task)?;
        let own = FileSet::new(&subtask.files);
        let outside = changes.files.iter().filter(|file| !subtask.files.is_empty() && !own.holds(file));
        let status = match (task.state, &changes.commit) {
            (TaskState::Succeeded, Some(_)) => "merged",
            (TaskState::Succeeded, None)
                if Earlier::all(tx)?.get(&subtask.id).is_some_and(|it| it.to_do != ToDo::Redo) =>
            {
                "kept"
            }
            (TaskState::Succeeded, None) => "unchanged",
            (TaskState::Failed, _) if task.error.as_deref() == Some(Task::CANCELLED) => "cancelled",
            (state, _) => state.into(),
        };
        let spending = tx.spending_on(task.id)?;
        Ok(SubtaskReport {
            id: subtask.id.clone(),
            title: subtask.title.clone(),
            status: status.into(),
            cost_usd: spending.cost().map(Money::dollars),
            known_cost_usd: spending.known_cost().map(Money::dollars),
            files_outside: outside.cloned().collect(),
            changes,
            summary: task.result_text(),
            error: task.error,
        })
    }
}

impl Expander for Build {
    fn prepare(&self, cx: Context<'_>) -> Result<Prepared> {
        let Context { tx, registry, task } = cx;
        let subtask = self.subtask(task)?;
        let earlier = Earlier::all(tx)?.remove(&subtask.id);
        let messages = tx.messages()?;
        // A message may have changed what a kept subtask rests on.
        let to_do = earlier.as_ref().map(|earlier| match earlier.to_do {
            ToDo::Nothing if !messages.is_empty() => ToDo::Verify,
            to_do => to_do,
        });
        let is_done = to_do == Some(ToDo::Nothing) || to_do == Some(ToDo::Verify) && subtask.verify.is_none();
        if is_done && !messages.contains_key(&task.id) {
            return Ok(Prepared::Settled(Settlement::Succeeded(Value::Null)));
        }
        let mut prompt = self.prompt(&registry.prompts, subtask)?;
        if let Some(Earlier { commit, .. }) = &earlier {
            prompt += &format!("\n\n{}", cx.render("rebuild", &json!({ "commit": commit }))?);
        }
        let builder = self.builder(subtask).and_then(|builder| registry.route_named(&builder.name()));
        let ask = Role::assign(tx, &task.role, Ask::new(builder.unwrap_or(ModelId::Worker), prompt))?;
        let mut change = Change {
            verify: subtask.verify.clone(),
            files: subtask.files.clone(),
            planned_files: self
                .draft
                .plan
                .subtasks
                .iter()
                .flat_map(|subtask| subtask.files.clone())
                .collect(),
            ..self.branching.change(cx, ask, &format!("{}: {}", subtask.id, subtask.title))?
        };
        change.is_verified_first |= to_do == Some(ToDo::Verify);
        if !change.is_verified_first {
            self.record_definition(tx, subtask)?;
        }
        // Its files may be right as they are.
        if earlier.is_some() {
            change.files.clear();
        }
        if let Some(reviewer) = &self.reviewer {
            change = review::prepare(cx, reviewer, change)?;
        }
        Ok(Prepared::Work(Work::Change(Box::new(change))))
    }

    fn review(&self, cx: Context<'_>, work: &Work, outcome: &Outcome) -> Result<Verdict> {
        review::advance(cx, work, outcome)
    }

    fn conclude(&self, tx: &RunTx<'_>) -> Result<Conclusion> {
        let mut changes = Branching::changes(tx)?;
        let mut subtasks = Vec::new();
        for task in tx.all_tasks()? {
            let changes = changes.remove(&task.id).unwrap_or_default();
            subtasks.push(self.report(tx, task, changes)?);
        }
        let report = BuildReport {
            branch: self.branching.branch.name.clone(),
            base: Branching::start(tx)?,
            review: self.branching.review_command(tx)?,
            subtasks,
        };
        Ok(Conclusion::new(Some(serde_json::to_value(report)?), tx.progress()?.tasks.succeeded > 0))
    }
}
