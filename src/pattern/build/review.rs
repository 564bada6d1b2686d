//! Passing a subtask between its builder and its reviewer, each of whom has attempts of their own.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::engine::{Context, Verdict};
use crate::error::{Error, Result};
use crate::graph::{FailureKind, Outcome};
use crate::model::Schema;
use crate::pattern::Role;
use crate::pattern::job::ModelOverride;
use crate::text::hex;
use crate::tool::schema_of;
use crate::worker::{Ask, Change, Judgement, ModelId, Review, Work};

/// The latest review that a builder has asked for.
#[derive(Serialize, Deserialize)]
struct Request {
    /// What the builder worked from. It is void once that has changed.
    basis: String,
    /// The builder's tier, to which the task goes back.
    tier: usize,
    diff: String,
    failed_reviews: u32,
    objections: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
struct Reply {
    objections: Vec<String>,
}

fn basis(cx: Context<'_>, ask: &Ask) -> Result<String> {
    let parts = json!([cx.task.round, messages(cx)?, cx.tx.assignee(cx.task.id)?, ask.prompt]);
    Ok(hex(&Sha256::digest(parts.to_string())))
}

/// The builder's change with any judgement on it, or else the reviewer's turn.
pub(super) fn prepare(cx: Context<'_>, reviewer: &ModelOverride, change: Change) -> Result<Change> {
    let basis = basis(cx, &change.ask)?;
    let request = cx.tx.fact::<Request>(&fact(cx))?.filter(|request| request.basis == basis);
    let Some(Request { diff, failed_reviews, objections: None, .. }) = request else {
        let judgement = request.and_then(|it| Some(Judgement { diff: it.diff, objections: it.objections? }));
        return Ok(Change { review: Some(Review::Needed(judgement)), ..change });
    };
    let answers = change.answers.iter().map(|(question, answer)| format!("{question}\nThe answer: {answer}"));
    let said = Vec::from_iter(answers.chain(messages(cx)?));
    let prompt = cx.render("review", &json!({"task": change.ask.prompt, "messages": said}))?;
    let model = cx.registry.route_named(&reviewer.name()).unwrap_or(ModelId::Worker);
    let schema = Schema::try_from(schema_of::<Reply>()).map_err(Error::system)?;
    let ask = Role::assign(cx.tx, Role::CODE_ANALYSIS, Ask::new(model, prompt))?;
    Ok(Change {
        ask: Ask { system: None, schema: Some(schema), ..ask },
        // Each diff, and each try at one, gets a conversation of its own.
        title: format!("review {failed_reviews} of {diff}"),
        review: Some(Review::Read),
        ..change
    })
}

/// Takes in the end of either one's attempt.
pub(super) fn advance(cx: Context<'_>, work: &Work, outcome: &Outcome) -> Result<Verdict> {
    let Context { tx, task, .. } = cx;
    let Some(mut request) = tx.fact::<Request>(&fact(cx))?.filter(|_| work.is_review()) else {
        let Some((diff, ask)) = outcome.as_ref().ok().and_then(Review::requested_in).zip(work.ask()) else {
            return Ok(Verdict::Accept);
        };
        let request = Request {
            basis: basis(cx, ask)?,
            tier: task.tier,
            diff: diff.into(),
            failed_reviews: 0,
            objections: None,
        };
        tx.set_fact(&fact(cx), &request)?;
        return tx.move_to_tier(task.id, 0).map(|()| Verdict::Redo);
    };
    let verdict = match outcome {
        Ok(reply) => {
            let Reply { mut objections } = Reply::deserialize(reply)?;
            objections.retain(|objection| !objection.trim().is_empty());
            request.objections = Some(objections);
            tx.move_to_tier(task.id, request.tier)?;
            Verdict::Redo
        }
        Err(failure) => {
            use FailureKind::*;
            request.failed_reviews +=
                u32::from(matches!(failure.kind, BadAnswer | TooLong | Refused | OutOfSteps));
            // The builder's work is paid for, so trying the task again only repeats the review.
            tx.keep_history(task.id)?;
            Verdict::Accept
        }
    };
    tx.set_fact(&fact(cx), &request).map(|()| verdict)
}

fn messages(cx: Context<'_>) -> Result<Vec<String>> {
    Ok(cx.tx.messages()?.remove(&cx.task.id).unwrap_or_default())
}

fn fact(cx: Context<'_>) -> String {
    format!("review of {}", cx.task.id.0)
}
