//! Decides how to ask an endpoint for a reply that fits a schema, and remembers what it has rejected.

mod adapt;
mod restore;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::Value;

use self::adapt::Dialect;
use self::restore::Undo;
use super::api::Api;
use super::endpoint::Endpoint;

/// A run has a few schemas, each of which serves many calls.
const PLANS_KEPT: usize = 64;

/// One way of asking for a schema.
pub(super) struct Asking {
    /// What goes in the API's schema mode.
    pub format: Option<Format>,
    /// What goes at the end of the system prompt.
    pub instruction: Option<String>,
    undo: Option<Undo>,
}

/// What an API's schema mode is told.
pub(super) enum Format {
    Schema {
        schema: Value,
        /// It keeps to the rules of OpenAI's strict mode.
        is_strict: bool,
    },
    /// The server promises only a JSON object.
    Object,
}

/// The ways of asking for one schema.
pub(super) struct Plan {
    original: Arc<Value>,
    pub native: Option<Asking>,
    pub prompted: Asking,
    is_rejected: AtomicBool,
}

/// What a server objected to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Rejection {
    /// This schema; others may do.
    Schema,
    /// The schema mode itself.
    Mode,
}

/// The plans for one endpoint.
pub(super) struct SchemaPlans {
    /// None for a server that makes a grammar of any schema.
    dialect: Option<Dialect>,
    /// The server may only constrain the decoding, and never show the schema to the model.
    needs_description: bool,
    takes_only_objects: bool,
    is_mode_rejected: AtomicBool,
    plans: Mutex<VecDeque<Arc<Plan>>>,
}

/// The schema for OpenAI's strict mode, if an answer to that needs no restoring.
pub(crate) fn as_strict(schema: &Value) -> Option<Value> {
    let adapted = adapt::adapt(schema, Dialect::OpenAi)?;
    (!adapted.is_wrapped && !adapted.has_null_fillers).then_some(adapted.schema)
}

impl Format {
    pub fn schema(&self) -> Option<&Value> {
        match self {
            Self::Schema { schema, .. } => Some(schema),
            Self::Object => None,
        }
    }
}

impl Asking {
    /// Makes a reply to this way of asking into a reply to the user's own schema.
    pub fn restore(&self, text: String) -> String {
        match &self.undo {
            Some(undo) => undo.apply(&text),
            None => text,
        }
    }
}

impl SchemaPlans {
    pub fn new(endpoint: &Endpoint) -> Self {
        let dialect = match endpoint.api {
            Api::Responses => Some(Dialect::OpenAi),
            Api::ChatCompletions => endpoint.is_official.then_some(Dialect::OpenAi),
            Api::Anthropic => Some(Dialect::Anthropic),
            Api::Gemini => Some(Dialect::Gemini),
            Api::Ollama => None,
        };
        let shows_schema = matches!(endpoint.api, Api::Responses | Api::Anthropic | Api::Gemini);
        let needs_description = !(shows_schema && endpoint.is_official);
        let has_no_mode = match endpoint.api {
            Api::Ollama => !endpoint.is_ollama_on_own_machine(),
            api => api == Api::Anthropic && endpoint.provider == "bedrock",
        };
        Self {
            dialect,
            needs_description,
            takes_only_objects: endpoint.provider == "deepseek" && endpoint.api == Api::ChatCompletions,
            is_mode_rejected: AtomicBool::new(has_no_mode),
            plans: Mutex::default(),
        }
    }

    pub fn plan(&self, schema: &Arc<Value>) -> Arc<Plan> {
        let mut plans = self.plans.lock().unwrap_or_else(PoisonError::into_inner);
        let is_for_schema =
            |plan: &&Arc<Plan>| Arc::ptr_eq(&plan.original, schema) || plan.original == *schema;
        if let Some(plan) = plans.iter().find(is_for_schema) {
            return Arc::clone(plan);
        }
        let plan = Arc::new(Plan {
            original: Arc::clone(schema),
            native: self.ask_natively(schema),
            prompted: Asking { format: None, instruction: Some(describe(schema)), undo: None },
            is_rejected: AtomicBool::new(false),
        });
        plans.truncate(PLANS_KEPT - 1);
        plans.push_front(Arc::clone(&plan));
        plan
    }

    /// The plan's way of using the schema mode, unless it has none or the server has rejected it.
    pub fn native<'a>(&self, plan: &'a Plan) -> Option<&'a Asking> {
        let is_rejected =
            self.is_mode_rejected.load(Ordering::Relaxed) || plan.is_rejected.load(Ordering::Relaxed);
        plan.native.as_ref().filter(|_| !is_rejected)
    }

    pub fn remember(&self, plan: &Plan, rejection: Rejection) {
        match rejection {
            Rejection::Schema => plan.is_rejected.store(true, Ordering::Relaxed),
            Rejection::Mode => self.is_mode_rejected.store(true, Ordering::Relaxed),
        }
    }

    fn ask_natively(&self, original: &Arc<Value>) -> Option<Asking> {
        // `true` is a schema too, but no API takes it.
        original.as_object()?;
        if self.takes_only_objects {
            let asking =
                Asking { format: Some(Format::Object), instruction: Some(describe(original)), undo: None };
            return (original["type"] == "object").then_some(asking);
        }
        let unchanged = |is_strict| (Value::clone(original), is_strict, None);
        let (schema, is_strict, undo) =
            match (self.dialect, adapt::adapt(original, self.dialect.unwrap_or(Dialect::OpenAi))) {
                (None, strict) => unchanged(strict.is_some_and(|strict| strict.schema == **original)),
                (Some(_), Some(adapted)) => {
                    let undo = Undo::of(original, &adapted);
                    (adapted.schema, true, undo)
                }
                (Some(Dialect::OpenAi), None) if original["type"] == "object" => unchanged(false),
                (Some(_), None) => return None,
            };
        Some(Asking {
            instruction: self.needs_description.then(|| describe(&schema)),
            format: Some(Format::Schema { schema, is_strict }),
            undo,
        })
    }
}

fn describe(schema: &Value) -> String {
    format!("Reply with only JSON that fits this JSON Schema:\n{schema}")
}
