//! A run's batches at a provider: when they can be used, how they are shown, and what guards them.

use std::fmt;

use serde::{Serialize, Serializer};
use serde_json::json;

use super::summary::timestamp;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::journal::{Batch, BatchState, Run, RunTx, now, time};
use crate::pattern::Pattern;
use crate::text::{counted, grouped, span};

/// A batch that has been sent.
pub(crate) struct BatchReport(Batch);

impl BatchReport {
    pub fn all(tx: &RunTx<'_>) -> Result<Vec<Self>> {
        Ok(tx.batches()?.into_iter().filter(|batch| batch.sent_at.is_some()).map(Self).collect())
    }

    #[cfg(feature = "cli")]
    pub fn is_out(&self) -> bool {
        self.0.ended_at.is_none()
    }

    fn status(&self) -> &'static str {
        match self.0.state {
            BatchState::Open => "running",
            BatchState::Collected | BatchState::Done => "collected",
            BatchState::Filling | BatchState::Sealed | BatchState::Creating => "sending",
        }
    }
}

impl fmt::Display for BatchReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Batch { provider_id, label, calls, done, sent_at, .. } = &self.0;
        let age = span(time(sent_at.unwrap_or_else(now)).elapsed().unwrap_or_default());
        let (name, done, calls) =
            (provider_id.as_ref().unwrap_or(label), grouped(*done), counted(*calls, "call"));
        write!(f, "batch {name}: {}, {done} of {calls} done, sent {age} ago", self.status())
    }
}

impl Serialize for BatchReport {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Batch { provider_id, calls, done, sent_at, ended_at, .. } = &self.0;
        let batch = json!({
            "id": provider_id, "status": self.status(), "calls": calls, "done": done,
            "sent_at": sent_at.map(timestamp), "collected_at": ended_at.map(timestamp),
        });
        batch.serialize(serializer)
    }
}

/// Why `--batch-api` cannot be used for this work, if it cannot.
pub(super) fn refusal(engine: &Engine, pattern: &Pattern) -> Option<Error> {
    let (worker, needs) = (&engine.registry.worker, pattern.needs());
    let (message, hint) = if !matches!(pattern, Pattern::Map(_)) {
        ("--batch-api is only for a map".into(), "leave it out, or try --service-tier flex")
    } else if needs.tools || pattern.branching().is_some() {
        (
            "--batch-api cannot be used with tools, since each round of them could take a day".into(),
            "leave out --role, --allow and --branch, or try --service-tier flex",
        )
    } else if worker.profile().batch_api.is_none() {
        (
            format!("--batch-api cannot be used with {}", worker.name()),
            "it is for OpenAI and Anthropic, without a fleet; Gemini has --service-tier flex",
        )
    } else if engine.shared_limits.as_ref().is_some_and(|limits| limits.has_budget()) {
        (
            "a gang's budget ends with its program, but a batch does not".into(),
            "set the budget on the job's `Spec` instead",
        )
    } else {
        return None;
    };
    Some(Error::usage(message).with_hint(hint))
}

/// Only the model that sent a batch can collect it, and its replies are read only for the same requests.
pub(super) fn check_settings(run: &Run, engine: &Engine) -> Result<()> {
    let (batches, has_replies) = run.read(|tx| Ok((tx.batches()?, tx.next_returned()?.is_some())))?;
    let unread = batches.last().filter(|_| has_replies);
    let unfinished =
        batches.iter().filter(|batch| !matches!(batch.state, BatchState::Filling | BatchState::Done));
    let now = engine.registry.worker.batch_settings();
    let mut sent = unfinished.chain(unread).filter_map(|batch| batch.settings.as_object()).flatten();
    let Some((option, _)) = sent.find(|(option, value)| now[option] != **value) else { return Ok(()) };
    let id = &run.id;
    Err(Error::usage(format!("run {id} has a batch that was sent with another --{option}")).with_hint(
        format!("collect it first with a plain `ganger resume {id}`, or end it with `ganger cancel {id}`"),
    ))
}

/// Fails if a new run would pay for records that another has in a batch.
pub(super) fn check_no_rival(run: &Run, engine: &Engine) -> Result<()> {
    let rival = run.read(|tx| tx.rival_with_batches(engine.registry.worker.name()))?;
    let Some(id) = rival.filter(|_| engine.registry.reuses_answers) else { return Ok(()) };
    Err(Error::usage(format!("run {id} has some of these records in the provider's batches")).with_hint(format!(
        "`ganger wait {id}` collects them and `ganger cancel {id}` stops them, after which their answers are reused; --fresh pays again"
    )))
}

/// Fails if the run has calls in a batch, which would be lost.
pub(super) fn check_none_out(run: &Run) -> Result<()> {
    let calls @ 1.. = run.read(|tx| tx.uncollected_batches())?.iter().map(|batch| batch.calls).sum() else {
        return Ok(());
    };
    let id = &run.id;
    Err(Error::usage(format!("run {id} still has {} in the provider's batches", counted(calls, "call"))).with_hint(
        format!("`ganger resume {id}` collects them, and `ganger cancel {id}` stops them; both keep what is answered"),
    ))
}
