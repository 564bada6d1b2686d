//! `answer`, `cancel` and `resume`.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::bounds::{Bounds, Choices, Flags, Grant};
use super::command::Ganger;
use super::{Server, start, status};
use crate::cli::session::Setup;
use crate::error::{Error, Result};
use crate::graph::{PauseReason, RunStatus};
use crate::journal::Run;
use crate::pattern::Pattern;
use crate::pattern::job::Action;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RunId {
    /// The run's id.
    run: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct AnswerCall {
    /// The run's id.
    run: String,
    /// The question's id, such as q1.
    question: String,
    /// Your answer. Leave it out to take the suggested one.
    text: Option<String>,
}

pub(super) async fn answer(server: &Server, call: AnswerCall) -> Result<Value> {
    let run = server.find(&call.run)?;
    // An answer directs the workers, so it is held to the same bounds as they would be if started here.
    flags_to_continue(&server.bounds, &run)?;
    run.answer(&call.question, &call.text.unwrap_or_default())?;
    let has_paused = run.record()?.pause.is_some_and(|pause| pause.reason == PauseReason::Question);
    if has_paused && run.read(|tx| tx.open_questions())?.is_empty() {
        return go_on(server, &run)
            .await
            .map_err(|error| error.at("it is answered, but the run cannot go on"));
    }
    status::of(&run)
}

pub(super) async fn cancel(server: &Server, call: RunId) -> Result<Value> {
    let run = server.find(&call.run)?;
    let mut ganger = Ganger::new("cancel", Flags::new());
    ganger.operands([&run.id]);
    ganger.finish().await?;
    status::of(&run)
}

pub(super) async fn resume(server: &Server, call: RunId) -> Result<Value> {
    go_on(server, &server.find(&call.run)?).await
}

async fn go_on(server: &Server, run: &Run) -> Result<Value> {
    if matches!(run.record()?.status, RunStatus::Running | RunStatus::Succeeded) {
        return status::of(run);
    }
    let mut ganger = Ganger::new("resume", flags_to_continue(&server.bounds, run)?);
    ganger.operands([&run.id]);
    status::owner_leaves(run).await;
    ganger.detach(server).await
}

/// The run may have come from a server that allowed more than this one does.
fn flags_to_continue(bounds: &Bounds, run: &Run) -> Result<Flags> {
    let record = run.record()?;
    let Setup { settings, destination, .. } = serde_json::from_value(record.settings)?;
    let pattern = Pattern::from_stored(&record.pattern)?;
    let grants = settings.grants()?;
    if grants.unsandboxed && !bounds.grants.unsandboxed {
        return Err(Error::usage("the run has no sandbox, which this server does not allow")
            .with_hint("start a new run, or ask the user to continue this one with `ganger resume`"));
    }
    match &pattern {
        Pattern::Job(job) => job.tasks.iter().try_for_each(|task| match &task.action {
            Action::Command(_) => bounds.check_commands(),
            Action::Prompt { guest: Some(guest), .. } => bounds.key_of_offer(guest.name().trim()).map(drop),
            Action::Prompt { .. } => Ok(()),
        })?,
        Pattern::Plan(plan) if !plan.folder.starts_with(start::plans_in_store()?) => {
            bounds.check_grant(Grant::Write)?;
        }
        _ if !destination.is_stdout() => bounds.check_grant(Grant::Write)?,
        _ => {}
    }
    let is_map = matches!(pattern, Pattern::Map(_));
    let workers = settings.count("workers")?.map(|workers| workers.min(bounds.most_workers(is_map)));
    let choices = Choices { workers, allow: Grant::all_of(grants), model: bounds.choice_behind(settings)? };
    bounds.flags(&choices, is_map)
}
