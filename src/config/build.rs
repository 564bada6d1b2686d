//! The table `[build]`: what a run on a branch uses when its options do not say.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Settings;
use crate::pattern::job::ModelOverride;
use crate::plan::Complexity;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct BuildConfig {
    pub setup: Option<String>,
    pub copy: Vec<String>,
    pub verify: Option<String>,
    pub pass_env: Vec<String>,
    pub max_fixes: Option<u32>,
    pub review_agent: Option<String>,
    pub review_model: Option<String>,
    route: BTreeMap<Complexity, Route>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "a name, or a table with `agent` or `model`")]
enum Route {
    Name(String),
    Table { agent: Option<String>, model: Option<String> },
}

impl BuildConfig {
    /// Lets `stronger` replace each key that it sets.
    pub(super) fn under(self, stronger: Self) -> Self {
        let list = |stronger: Vec<String>, own| if stronger.is_empty() { own } else { stronger };
        let has_reviewer = stronger.review_agent.is_some() || stronger.review_model.is_some();
        Self {
            setup: stronger.setup.or(self.setup),
            copy: list(stronger.copy, self.copy),
            verify: stronger.verify.or(self.verify),
            pass_env: list(stronger.pass_env, self.pass_env),
            max_fixes: stronger.max_fixes.or(self.max_fixes),
            review_agent: if has_reviewer { stronger.review_agent } else { self.review_agent },
            review_model: if has_reviewer { stronger.review_model } else { self.review_model },
            route: self.route.into_iter().chain(stronger.route).collect(),
        }
    }
}

impl Settings {
    pub fn build(&self) -> &BuildConfig {
        &self.tables.build
    }

    /// Who builds the subtasks of each complexity.
    pub fn routes(&self) -> BTreeMap<Complexity, ModelOverride> {
        let builder = |route: Route| match route {
            Route::Name(name) => Some(self.override_named(&name)),
            Route::Table { agent, model } => ModelOverride::of(agent, model),
        };
        self.build()
            .route
            .clone()
            .into_iter()
            .filter_map(|(level, route)| Some((level, builder(route)?)))
            .collect()
    }

    /// Reads `AGENT`, `AGENT:MODEL` or a model's name.
    pub fn override_named(&self, name: &str) -> ModelOverride {
        let (agent, model) = name.split_once(':').map_or((name, None), |(agent, model)| (agent, Some(model)));
        match self.agent_names().contains(&agent) && !self.names_provider(name) {
            true => ModelOverride { agent: Some(agent.into()), model: model.map(Into::into) },
            false => ModelOverride { agent: None, model: Some(name.into()) },
        }
    }
}
