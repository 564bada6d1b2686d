//! `answer`, `cancel`, `resume`, `tell`, `reassign` and `attach`.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::policy::{Flags, Grant, Policy, RunOptions};
use super::{Server, start, status};
use crate::blocking;
use crate::error::{Error, Result};
use crate::graph::RunStatus;
use crate::journal::Run;
use crate::pattern::Pattern;
use crate::run::{self, Action, Attachment, Setup, Steered, Steering};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RunId {
    /// The run's id or name.
    run: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct AnswerCall {
    /// The run's id or name.
    run: String,
    /// The question's id, such as q1.
    question: String,
    /// Your answer. Leave it out to take the suggested one.
    text: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CancelCall {
    /// The run's id or name.
    run: String,
    /// Stop only this task, and keep its work. The others go on.
    task: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct TaskCall {
    /// The run's id or name.
    run: String,
    /// The task's id.
    task: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct TellCall {
    /// The run's id or name.
    run: String,
    /// The task's id.
    task: String,
    /// The message.
    text: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ReassignCall {
    /// The run's id or name.
    run: String,
    /// The task's id.
    task: String,
    /// A model or an agent CLI that the server offers.
    model: String,
}

pub(super) async fn answer(server: &Server, call: AnswerCall) -> Result<Value> {
    let run = server.find(&call.run)?;
    // An answer steers the workers, so the run must be one that this server's policy allows.
    flags_to_continue(&server.policy, &run)?;
    let answered = run.clone();
    if blocking::run(move || run::answer(&answered, &call.question, &call.text.unwrap_or_default())).await? {
        return continue_run(server, &run)
            .await
            .map_err(|error| error.at("it is answered, but the run cannot go on"));
    }
    status::of(&run)
}

pub(super) async fn cancel(server: &Server, call: CancelCall) -> Result<Value> {
    let run = server.find(&call.run)?;
    let cancelled = run.clone();
    match call.task.map(|task| Steering { task, action: Action::Cancel }) {
        Some(steering) => blocking::run(move || run::steer(&cancelled, &steering).map(drop)).await?,
        None => run::cancel(cancelled, Arc::new(())).await?,
    }
    status::of(&run)
}

pub(super) async fn tell(server: &Server, TellCall { run, task, text }: TellCall) -> Result<Value> {
    steer(server, &run, Steering { task, action: Action::Tell(text) }).await
}

pub(super) async fn reassign(
    server: &Server,
    ReassignCall { run, task, model }: ReassignCall,
) -> Result<Value> {
    let assignee = server.policy.settings.override_named(&model);
    server.policy.check_override(&assignee)?;
    steer(server, &run, Steering { task, action: Action::Reassign(assignee) }).await
}

pub(super) fn attach(server: &Server, call: TaskCall) -> Result<Value> {
    let attachment = Attachment::find(&server.find(&call.run)?, &server.policy.settings, &call.task)?;
    Ok(json!({"command": attachment.shell_line(), "notes": attachment.notes}))
}

async fn steer(server: &Server, id: &str, steering: Steering) -> Result<Value> {
    let run = server.find(id)?;
    let flags = flags_to_continue(&server.policy, &run)?;
    let (steered, sent) = (run.clone(), steering.clone());
    match blocking::run(move || run::steer(&steered, &sent)).await? {
        Steered::NeedsFollowUp => server.resume(&run, flags, Some(steering)).await,
        Steered::Heard | Steered::Stored => status::of(&run),
    }
}

pub(super) async fn resume(server: &Server, call: RunId) -> Result<Value> {
    continue_run(server, &server.find(&call.run)?).await
}

async fn continue_run(server: &Server, run: &Run) -> Result<Value> {
    if matches!(run.record()?.status, RunStatus::Running | RunStatus::Succeeded) {
        return status::of(run);
    }
    let (flags, ended) = (flags_to_continue(&server.policy, run)?, run.clone());
    blocking::run(move || run::wait_for_last_writes(&ended)).await?;
    server.resume(run, flags, None).await
}

/// The run may have come from a server that allowed more than this one does.
fn flags_to_continue(policy: &Policy, run: &Run) -> Result<Flags> {
    let record = run.record()?;
    let Setup { settings, destination, .. } = Setup::of(&record)?;
    let pattern = Pattern::from_stored(&record.pattern)?;
    let grants = settings.grants()?;
    if grants.unsandboxed && !policy.grants.unsandboxed {
        return Err(Error::usage("the run has no sandbox, which this server does not allow")
            .with_hint("start a new run, or ask the user to continue this one with `ganger resume`"));
    }
    let needs = pattern.needs();
    if needs.commands {
        policy.check_commands()?;
    }
    needs
        .model_overrides
        .iter()
        .chain(&run::assignees(run)?)
        .try_for_each(|model| policy.check_override(model))?;
    if let Some(branching) = pattern.branching() {
        policy.check_branching([&branching.setup, &branching.verify])?;
    }
    // A build takes in edits to its plan.
    if let Pattern::Build(build) = &pattern
        && build.source.exists()
    {
        policy.check_plan(&build.source)?;
    }
    let plans = start::plans_in_store()?;
    if destination.is_file() || pattern.own_folder().is_some_and(|folder| !folder.starts_with(plans)) {
        policy.check_grant(Grant::Write)?;
    }
    let is_map = needs.is_light;
    let workers = settings.count("workers")?.map(|workers| workers.min(policy.most_workers(is_map)));
    let choices = RunOptions {
        workers,
        allow: Grant::all_of(grants),
        model: policy.choice_behind(settings)?,
        name: None,
    };
    policy.flags(&choices, is_map)
}
