//! `score`: how right a map is, alone or beside another.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Server;
use crate::error::Result;
use crate::run::{self, Diff, GoldOptions};

/// The rest would not fit a reply.
const MOST_CONFUSIONS: usize = 20;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ScoreCall {
    /// The map's id or name.
    run: String,
    /// An earlier map of the same input, to compare this one with.
    against: Option<String>,
    /// Pairs of the form FIELD=COLUMN, besides those that the run was started with.
    #[serde(default)]
    gold: Vec<String>,
}

pub(super) fn score(server: &Server, call: ScoreCall) -> Result<Value> {
    let (run, gold) = (server.find(&call.run)?, GoldOptions { pairs: call.gold, tolerance: None });
    if let Some(earlier) = call.against {
        return Ok(json!(Diff::of([&server.find(&earlier)?, &run], &gold, None)?));
    }
    let mut reply = json!(run::score(&run, &gold)?);
    let scores = reply["scores"].as_array_mut().into_iter().flatten();
    scores
        .filter_map(|score| score["confusions"].as_array_mut())
        .for_each(|all| all.truncate(MOST_CONFUSIONS));
    Ok(reply)
}
