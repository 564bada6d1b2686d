//! What builds graphs. A pattern is stored with its run as kind, version and parameters.

mod map;
mod merge;
mod role;
mod supervise;
mod window;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use map::{Coverage, Map, MapInput, MapJob, Selection, Tally, parse_fields};
pub(crate) use role::Role;
pub(crate) use supervise::{Splitting, Supervise};

use crate::engine::Expander;
use crate::error::{Error, Result};

/// Goes up when a stored pattern would grow its graph in a way that older versions do not understand.
const VERSION: u64 = 1;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "kind", content = "parameters", rename_all = "snake_case")]
pub(crate) enum Pattern {
    Supervise(Arc<Supervise>),
    Map(Arc<Map>),
}

impl Pattern {
    pub fn to_stored(&self) -> Result<Value> {
        let mut stored = serde_json::to_value(self)?;
        stored["version"] = VERSION.into();
        Ok(stored)
    }

    pub fn from_stored(stored: &Value) -> Result<Self> {
        if stored["version"].as_u64() > Some(VERSION) {
            return Err(Error::system("a newer ganger started this run").with_hint("upgrade ganger"));
        }
        Ok(Self::deserialize(stored)?)
    }

    /// The command that started a run, told without the cost of reading its whole pattern.
    pub fn verb_of(stored: &Value) -> &'static str {
        if stored["kind"] == "map" { "map" } else { "run" }
    }

    pub fn expander(&self) -> Arc<dyn Expander> {
        match self {
            Self::Supervise(supervise) => supervise.clone(),
            Self::Map(map) => map.clone(),
        }
    }
}
