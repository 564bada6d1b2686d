//! How right a map's rows are: scoring them, comparing two runs, and taking a person's corrections.

mod correct;
mod diff;
mod sheet;

use std::sync::Arc;

use serde::Serialize;

pub(crate) use self::correct::correct;
#[cfg(feature = "cli")]
pub(crate) use self::diff::Changed;
pub(crate) use self::diff::Diff;
use crate::error::{Error, Result};
use crate::journal::Run;
use crate::pattern::{Gold, Map, Pattern};
use crate::quality::{Score, Tolerance};

/// Right answers besides those that a run was started with.
#[derive(Default)]
pub(crate) struct GoldOptions {
    /// Pairs of the form `FIELD=COLUMN`.
    pub pairs: Vec<String>,
    pub tolerance: Option<Tolerance>,
}

#[derive(Serialize)]
pub(crate) struct Scores {
    pub scores: Vec<Score>,
    pub notes: Vec<String>,
}

pub(crate) fn score(run: &Run, options: &GoldOptions) -> Result<Scores> {
    let map = map_of(run)?;
    let gold = options.for_map(&map)?;
    let scores = run.read(|tx| map.scores(tx, &gold))?;
    if scores.is_empty() {
        return Err(Error::usage(format!(
            "no finished row of run {} has a right answer to be scored against",
            run.id
        ))
        .with_hint("name the column that holds them with --gold FIELD=COLUMN"));
    }
    let seen = gold.columns.values().filter(|column| map.shows(column));
    let mut notes = Vec::from_iter(
        seen.map(|column| format!("the model was shown `{column}`, so this score is too high")),
    );
    let unfinished = run.record()?.progress.items.unsettled();
    notes.extend((unfinished > 0).then(|| format!("{unfinished} rows are not done yet, and are left out")));
    Ok(Scores { scores, notes })
}

impl GoldOptions {
    pub(super) fn for_map(&self, map: &Map) -> Result<Gold> {
        map.gold.clone().with(&self.pairs, self.tolerance, map)
    }
}

pub(crate) fn map_of(run: &Run) -> Result<Arc<Map>> {
    match Pattern::from_stored(&run.record()?.pattern)? {
        Pattern::Map(map) => Ok(map),
        _ => Err(Error::usage(format!("run {} has no rows", run.id))
            .with_hint("name a map; `ganger runs` lists them")),
    }
}
