//! What the page can do to a run: cancel, resume, answer, correct a row and steer a task.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use serde_json::json;

use super::api_error::{ApiError, Body, Reply, RunName};
use super::store::Store;
use crate::error::{Error, Result};
use crate::graph::Money;
use crate::journal::Run;
use crate::model::provider::NO_KEY;
use crate::pattern::job::ModelOverride;
use crate::run::{self, Action, Resume, Runner, Steered, Steering, review};
use crate::text::grouped;

pub(super) async fn cancel(State(store): State<Store>, name: RunName) -> Reply {
    let run = store.with_run(name, |run| Ok(run.clone())).await?;
    reply(run::cancel(run, Arc::new(())).await.map(|()| None))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NewBudget {
    /// A new total, in dollars.
    budget: Option<f64>,
    token_budget: Option<u64>,
}

pub(super) async fn resume(State(store): State<Store>, name: RunName, body: Body<NewBudget>) -> Reply {
    let new = body?.0;
    let mut settings = BTreeMap::from_iter(new.budget.map(|dollars| ("budget".into(), dollars.to_string())));
    settings.extend(new.token_budget.map(|tokens| ("token_budget".into(), tokens.to_string())));
    let run = store.with_run(name, move |run| Ok(new.check_is_higher(run).map(|()| run.clone())?)).await?;
    reply(continue_run(run, settings, None).await.map(|()| None))
}

impl NewBudget {
    fn check_is_higher(&self, run: &Run) -> Result<()> {
        let (cap, spent) = run.read(|tx| Ok((tx.cap()?, tx.committed_within(&tx.lineage()?)?.spent)))?;
        let refusal = |new: String, spent: String, old: Option<String>| {
            let old = old.map(|old| format!(" of {old}")).unwrap_or_default();
            Err(Error::usage(format!("{new} would not raise the budget: {spent}{old} is spent"))
                .with_hint("give a new total that is higher than both"))
        };
        let dollars = self.budget.map(Money::from_dollars);
        if let Some(new) = dollars.filter(|new| *new <= spent.cost || Some(*new) <= cap.cost) {
            return refusal(new.to_string(), spent.cost.to_string(), cap.cost.map(|old| old.to_string()));
        }
        match self.token_budget.filter(|new| *new <= spent.tokens || Some(*new) <= cap.tokens) {
            Some(new) => {
                refusal(format!("{} tokens", grouped(new)), grouped(spent.tokens), cap.tokens.map(grouped))
            }
            None => Ok(()),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct AnswerBody {
    question: String,
    /// With none, the suggestion is the answer.
    #[serde(default)]
    text: String,
}

pub(super) async fn answer(State(store): State<Store>, name: RunName, body: Body<AnswerBody>) -> Reply {
    let AnswerBody { question, text } = body?.0;
    let answer = move |run: &Run| Ok((run.clone(), run::answer(run, &question, &text)?));
    let (run, can_continue) = store.with_run(name, answer).await?;
    reply(if can_continue { continue_run(run, BTreeMap::new(), None).await.map(|()| None) } else { Ok(None) })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct CorrectionBody {
    row: u64,
    /// By field. With none, the row is confirmed.
    #[serde(default)]
    cells: BTreeMap<String, String>,
}

pub(super) async fn correct(State(store): State<Store>, name: RunName, body: Body<CorrectionBody>) -> Reply {
    let CorrectionBody { row, cells } = body?.0;
    let note = "The merged answer is out of date. Resume the run once you have made your corrections.";
    let correct = move |run: &Run| review::correct_row(run.clone(), row, &cells);
    store
        .with_run(name, move |run| reply(correct(run).map(|needs_resume| needs_resume.then_some(note))))
        .await
}

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum SteeringBody {
    Cancel { task: String },
    Tell { task: String, text: String },
    Reassign { task: String, agent: String, model: String },
}

pub(super) async fn steer(State(store): State<Store>, name: RunName, body: Body<SteeringBody>) -> Reply {
    let named = |name: String| Some(name.trim().to_owned()).filter(|name| !name.is_empty());
    let (task, action, done) = match body?.0 {
        SteeringBody::Cancel { task } => (task, Action::Cancel, "It has stopped, and its work is kept."),
        SteeringBody::Tell { task, text } => (task, Action::Tell(text), "It has your message."),
        SteeringBody::Reassign { task, agent, model } => {
            let assignee = ModelOverride::of(named(agent), named(model));
            let assignee = assignee.ok_or_else(|| Error::usage("name an agent, a model or both"))?;
            (task, Action::Reassign(assignee), "It is reassigned.")
        }
    };
    let steering = Steering { task, action };
    let steer =
        move |run: &Run| Ok((run::steer(run, &steering).map_err(ApiError::conflict)?, run.clone(), steering));
    reply(match store.with_run(name, steer).await? {
        (Steered::NeedsFollowUp, run, steering) => {
            continue_run(run, BTreeMap::new(), Some(steering)).await.map(|()| Some(done))
        }
        (Steered::Heard, ..) | (_, _, Steering { action: Action::Cancel, .. }) => Ok(Some(done)),
        (Steered::Stored, ..) => Ok(Some("The run has stopped. It acts on this when you resume it.")),
    })
}

async fn continue_run(
    run: Run,
    settings: BTreeMap<String, String>,
    steering: Option<Steering>,
) -> Result<()> {
    let id = run.id.clone();
    let mut resume = Resume::new(run, settings, None)?;
    resume.steering = steering;
    let launched = Runner::new(Arc::new(())).resume(resume).await.map_err(|error| {
        match error.to_string().contains(NO_KEY) {
            true => Error::usage(format!("where `ganger ui` was started, {error}")).with_hint(format!(
                "start `ganger ui` where the key is set, or type `ganger resume {id}` there"
            )),
            false => error,
        }
    });
    launched?.ready()?.detach().await.map(drop)
}

/// `outcome` has any note for the user.
fn reply(outcome: Result<Option<&str>>) -> Reply {
    outcome.map(|note| Json(json!({ "note": note }))).map_err(ApiError::conflict)
}
