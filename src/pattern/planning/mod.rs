//! `ganger plan`: from a request to a checked plan, in five phases.
//!
//! The plan in the making is a fact of the run. The front end keeps that and the user's files alike, so each
//! phase starts from what the one before left, with any edits.

mod behavior;
mod clarification;
mod contracts;
mod discovery;
mod edits;
mod outline;
mod repository;
mod revision;
mod small_model;
mod specs;
mod validation;

use std::path::PathBuf;
use std::sync::OnceLock;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::sources::Sources;
use super::{Role, window};
use crate::engine::{Conclusion, Context, Expander, Member, Prepared, Verdict};
use crate::error::{Error, Result};
use crate::graph::{Need, NewTask, Outcome, Pause, PauseReason, Task, TaskId};
use crate::journal::{Edge, RunTx};
use crate::model::Schema;
use crate::plan::{Draft, Plan, RepositoryFiles};
use crate::tool::schema_of;
use crate::worker::{Ask, ModelId, Work};

const DRAFT: &str = "draft";
const UNTIL: &str = "last phase";

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Planning {
    pub request: String,
    /// Where its files go.
    pub folder: PathBuf,
    pub most_subtasks: usize,
    /// The change that is asked for, if the plan is finished already.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    change: Option<String>,
    /// The top of the repository, and its files as this process found them.
    #[serde(skip)]
    repository: OnceLock<PathBuf>,
    #[serde(skip)]
    files: OnceLock<RepositoryFiles>,
    #[serde(skip)]
    sources: Sources,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::IntoStaticStr,
)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Phase {
    Discovery,
    Clarification,
    Contracts,
    #[cfg_attr(feature = "cli", value(aliases = ["implementation-plan", "implementation_plan", "plan", "specs"]))]
    Implementation,
    Validation,
}

/// The kinds of task. One that is named after a phase ends it.
#[derive(Clone, Copy, PartialEq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
enum Kind {
    Explore,
    Discovery,
    Question,
    Clarification,
    Contracts,
    Outline,
    Revise,
    Spec,
    Implementation,
    Review,
    Validation,
}

impl Planning {
    pub fn new(request: String, folder: PathBuf, most_subtasks: usize) -> Self {
        Self { request, folder, most_subtasks, ..Self::default() }
    }

    pub fn import(&self, tx: &RunTx<'_>) -> Result<()> {
        let plan = Plan { request: Some(self.request.clone()), ..Plan::default() };
        tx.set_fact(DRAFT, &Draft { plan, ..Draft::default() })?;
        let mut before = add(tx, Kind::Discovery, None, &())?;
        discovery::add_explorers(tx, before)?;
        for kind in
            [Kind::Clarification, Kind::Contracts, Kind::Outline, Kind::Implementation, Kind::Validation]
        {
            let task = add(tx, kind, None, &json!({}))?;
            need(tx, task, std::mem::replace(&mut before, task))?;
        }
        Ok(())
    }

    /// The plan as it stands.
    #[cfg(feature = "cli")]
    pub fn draft(tx: &RunTx<'_>) -> Result<Draft> {
        draft(tx)
    }

    #[cfg(feature = "cli")]
    pub fn phase_of(task: &Task) -> Result<Phase> {
        Kind::of(task).map(Kind::phase)
    }

    /// A question whose answer is an `R`. What the plan holds so far comes first, where providers can cache it.
    fn ask<R: JsonSchema>(
        &self,
        cx: Context<'_>,
        plan: &Plan,
        template: &str,
        values: &Value,
    ) -> Result<Ask> {
        let Plan { discovery, clarification, contracts, criteria, .. } = plan;
        let request = plan.request.as_ref().unwrap_or(&self.request);
        let context = json!({
            "request": request, "discovery": discovery, "clarification": clarification,
            "contracts": contracts, "criteria": criteria,
        });
        let context = cx.render("plan/context", &context)?;
        let prompt = format!("{context}\n\n{}", cx.render(template, values)?);
        let schema = Schema::try_from(schema_of::<R>()).map_err(Error::system)?;
        let ask = Ask { schema: Some(schema), ..Ask::new(ModelId::Supervisor, prompt) };
        if cx.task.role == Role::SUPERVISOR {
            return Ok(ask);
        }
        let ask = Ask { model: ModelId::Worker, shared_bytes: Some(context.len()), ..ask };
        Role::assign(cx.tx, &cx.task.role, ask)
    }
}

impl Expander for Planning {
    fn prepare(&self, cx: Context<'_>) -> Result<Prepared> {
        let Context { tx, task, .. } = cx;
        let kind = Kind::of(task)?;
        if let Some(last) = tx.fact::<Option<Phase>>(UNTIL)?.flatten().filter(|last| kind.phase() > *last) {
            let (last, folder) = (<&str>::from(last), self.folder.display());
            let message =
                format!("{last} is done, and --until stops there. Read or edit the plan in {folder}");
            return Ok(Prepared::Paused(Pause { reason: PauseReason::Until, message }));
        }
        let draft = draft(tx)?;
        let ask = match kind {
            Kind::Explore => discovery::ask(self, cx, &draft.plan)?,
            Kind::Discovery => return discovery::gather(tx, draft, task),
            Kind::Question => return clarification::put(tx, task),
            Kind::Clarification => return clarification::prepare(self, cx, draft),
            Kind::Contracts => contracts::ask(self, cx, &draft.plan)?,
            Kind::Outline => outline::ask(self, cx, &draft.plan)?,
            Kind::Revise => return revision::prepare(self, cx, &draft.plan),
            Kind::Spec => match specs::prepare(self, cx, &draft)? {
                Prepared::Work(Work::Ask(ask)) => ask,
                settled => return Ok(settled),
            },
            Kind::Implementation => return specs::gather(tx, &draft.plan, task),
            Kind::Review => validation::ask_for_review(self, cx, &draft)?,
            Kind::Validation => return validation::prepare(self, cx, draft),
        };
        let request = draft.plan.request.as_ref().unwrap_or(&self.request);
        let is_small = window::is_embedded(member_for(cx, &ask));
        let ask = if is_small { small_model::narrow(ask, request, &draft.plan)? } else { ask };
        Ok(Prepared::Work(Work::Ask(ask)))
    }

    fn review(&self, cx: Context<'_>, _: &Work, outcome: &Outcome) -> Result<Verdict> {
        let Context { tx, task, .. } = cx;
        let mut draft = draft(tx)?;
        let faults = match (Kind::of(task)?, outcome) {
            (Kind::Spec, Err(failure)) => return specs::retry_writer(tx, task, failure),
            (Kind::Spec, Ok(reply)) => specs::apply(tx, &mut draft, task, reply)?,
            (Kind::Clarification, Ok(reply)) => return clarification::apply(tx, draft, task, read(reply)?),
            (Kind::Revise, Ok(reply)) => revision::apply(self, cx, &mut draft, read(reply)?)?,
            (Kind::Contracts, Ok(reply)) => contracts::apply(&mut draft.plan, read(reply)?),
            (Kind::Outline, Ok(reply)) => outline::apply(self, &mut draft.plan, read(reply)?),
            (Kind::Review, Ok(reply)) => validation::apply(&mut draft.plan, read(reply)?),
            _ => return Ok(Verdict::Accept),
        };
        if !faults.is_empty() {
            return Ok(Verdict::Revise(faults.join("; ")));
        }
        tx.set_fact(DRAFT, &draft).map(|()| Verdict::Accept)
    }

    fn conclude(&self, tx: &RunTx<'_>) -> Result<Conclusion> {
        let draft = draft(tx)?;
        if draft.plan.subtasks.is_empty() {
            return Ok(Conclusion::new(None, false));
        }
        let mut result = serde_json::to_value(draft.check(self.files.get()))?;
        result["plan"] = json!(self.folder.join("plan.json").to_string_lossy());
        // One that was never reviewed is not ready either.
        let tasks = tx.progress()?.tasks;
        if tasks.succeeded < tasks.total {
            result["ready_for_implementation"] = false.into();
        }
        Ok(Conclusion::new(Some(result), true))
    }
}

impl Kind {
    fn of(task: &Task) -> Result<Self> {
        task.kind
            .parse()
            .map_err(|_| Error::system(format!("a plan has no task of the kind `{}`", task.kind)))
    }

    fn phase(self) -> Phase {
        match self {
            Self::Explore | Self::Discovery => Phase::Discovery,
            Self::Question | Self::Clarification => Phase::Clarification,
            Self::Contracts => Phase::Contracts,
            Self::Outline | Self::Revise | Self::Spec | Self::Implementation => Phase::Implementation,
            Self::Review | Self::Validation => Phase::Validation,
        }
    }
}

/// Adds a task that is named after its kind, and `suffix` if there are several.
fn add(tx: &RunTx<'_>, kind: Kind, suffix: Option<&str>, spec: &impl Serialize) -> Result<TaskId> {
    let role = if matches!(kind, Kind::Explore | Kind::Spec) { Role::GENERAL } else { Role::SUPERVISOR };
    let kind = <&str>::from(kind);
    let name = suffix.map_or_else(|| kind.to_owned(), |suffix| format!("{kind}-{suffix}"));
    // A task that is done again keeps a name of its own.
    let mut unique = name.clone();
    for number in 2.. {
        if tx.task_named(&unique)?.is_none() {
            break;
        }
        unique = format!("{name}.{number}");
    }
    tx.add_task(&NewTask { name: unique, role, kind, spec: serde_json::to_value(spec)?, priority: 1 })
}

fn member_for<'a>(cx: Context<'a>, ask: &Ask) -> &'a Member {
    if ask.model == ModelId::Worker { cx.worker() } else { &cx.registry.supervisor }
}

/// Every need is for success, so that trying a failed task again never reopens one that is done.
fn need(tx: &RunTx<'_>, task: TaskId, source: TaskId) -> Result<()> {
    tx.add_edge(task, Edge { source, position: 0, need: Need::Succeeded })
}

fn draft(tx: &RunTx<'_>) -> Result<Draft> {
    Ok(tx.fact(DRAFT)?.unwrap_or_default())
}

/// A reply that has been checked against the schema of `R`.
fn read<R: DeserializeOwned>(reply: &Value) -> Result<R> {
    Ok(R::deserialize(reply)?)
}

/// A fault for each id that is blank or used twice.
fn repeated<'a>(what: &str, ids: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    let faulty = ids.filter(|id| id.trim().is_empty() || !seen.insert(id.to_lowercase()));
    faulty.map(|id| format!("each {what} needs an id of its own, and `{id}` is not one")).collect()
}
