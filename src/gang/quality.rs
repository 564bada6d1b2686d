//! How right a map's rows are.

use std::path::Path;

use serde_json::Value;

use super::{Job, blocking, respelt};
use crate::error::Result;
use crate::run::{self, Diff, GoldOptions};

impl Job {
    /// The scores, as `ganger score --json` prints them. `gold` adds pairs of the form `FIELD=COLUMN`.
    pub async fn score(&self, gold: &[&str]) -> Result<Value> {
        let (job, gold) = (self.clone(), options(gold));
        blocking(move || Ok(serde_json::to_value(run::score(&job.0.run, &gold)?)?)).await.map_err(respelt)
    }

    /// What a later job changed, as `ganger diff --json` prints it.
    pub async fn diff(&self, later: &Job, gold: &[&str]) -> Result<Value> {
        let (a, b, gold) = (self.clone(), later.clone(), options(gold));
        blocking(move || Ok(serde_json::to_value(Diff::of([&a.0.run, &b.0.run], &gold, None)?)?))
            .await
            .map_err(respelt)
    }

    /// Takes the edited cells of a table that [`export`](Self::export) wrote as corrections. The next step merges
    /// the corrected rows again.
    pub async fn correct(&self, file: impl AsRef<Path>) -> Result<Value> {
        let (job, file, _turn) = (self.clone(), file.as_ref().to_owned(), self.0.turn.lock().await);
        blocking(move || Ok(serde_json::to_value(run::correct(&job.0.run, &job.0.run.id, &file, None)?)?))
            .await
            .map_err(respelt)
    }
}

fn options(gold: &[&str]) -> GoldOptions {
    GoldOptions { pairs: gold.iter().map(|pair| (*pair).to_owned()).collect(), tolerance: None }
}
