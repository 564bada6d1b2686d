//! The models and agent CLIs of a run, which tasks go to each, and the run's limits.

use std::sync::{Arc, LazyLock};

use sha2::{Digest, Sha256};

use super::{Budget, Gate, RetryPolicy};
use crate::agent::UsageReport;
use crate::error::Result;
use crate::graph::Money;
use crate::journal::WorkKey;
use crate::model::{Model, Price, Profile};
use crate::prompts::Prompts;
use crate::worker::{Delegate, Functions, ModelId, Sampling, Work};

/// What answers prompts.
#[derive(Clone)]
pub(crate) enum Backend {
    Model(Arc<dyn Model>),
    Agent(Arc<Delegate>),
    /// The run has no work for this model, so it needs no key and no download.
    Idle,
}

/// A model or an agent CLI, with the settings that it is used with.
pub(crate) struct Member {
    pub backend: Backend,
    pub sampling: Sampling,
    pub price: Option<Price>,
    /// Shared by all members that use the same model.
    pub gate: Arc<Gate>,
}

/// The models for some of a run's tasks, in the order that they are tried. A task's *tier* is its index in the list.
/// It moves on when a model fails at it, or can serve no more.
#[derive(Clone)]
struct Route {
    key: RouteKey,
    /// Never empty.
    models: Vec<Arc<Member>>,
}

/// Which tasks take a route.
#[derive(Clone, PartialEq)]
pub(crate) enum RouteKey {
    /// Those that ask for it by its [`ModelId`] or by its first model's name, as they may for any route.
    Unnamed,
    /// Those that are assigned to this named worker.
    Worker(String),
    /// Those in this role, unless they name a model.
    Role(String),
    /// Those that name this model or agent CLI, or were reassigned to it.
    Override(String),
}

#[derive(Clone)]
pub(crate) struct ModelRegistry {
    pub supervisor: Arc<Member>,
    pub worker: Arc<Member>,
    /// The workers' route, the supervisor's, and then the rest. Every model is the first of some route.
    routes: Vec<Route>,
    pub functions: Functions,
    pub prompts: Prompts,
    /// Whether answers that other runs have cached may be used in place of calls.
    pub reuses_answers: bool,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Limits {
    pub workers: usize,
    /// What the user set for every task.
    pub retry_policy: RetryPolicy,
    /// Rounds of tool calls for one task.
    pub max_steps: usize,
    /// For a split, and for all the runs nested in this one.
    pub max_tasks: Option<u64>,
    pub max_depth: u32,
    pub budget: Budget,
}

impl Backend {
    pub fn profile(&self) -> &Profile {
        static NOBODY: LazyLock<Profile> = LazyLock::new(Profile::default);
        match self {
            Self::Model(model) => model.profile(),
            Self::Agent(delegate) => &delegate.profile,
            Self::Idle => &NOBODY,
        }
    }
}

impl Member {
    pub fn profile(&self) -> &Profile {
        self.backend.profile()
    }

    pub fn name(&self) -> &str {
        &self.profile().name
    }

    pub fn model(&self) -> Option<&dyn Model> {
        if let Backend::Model(model) = &self.backend { Some(&**model) } else { None }
    }

    pub fn delegate(&self) -> Option<&Delegate> {
        if let Backend::Agent(delegate) = &self.backend { Some(delegate) } else { None }
    }

    /// The names of the agent CLI and the model, as the journal records them for this work.
    pub fn agent_and_model(&self, work: &Work) -> [Option<&str>; 2] {
        match (work, self.delegate()) {
            (Work::Run(_), _) => [None, None],
            (Work::Invoke(_), _) | (_, None) => [None, Some(self.name())],
            (_, Some(delegate)) => [Some(&delegate.agent.name), delegate.model.as_deref()],
        }
    }

    pub fn is_idle(&self) -> bool {
        matches!(self.backend, Backend::Idle)
    }

    /// Whether it is already certain that the cost of its calls cannot be computed.
    pub fn lacks_price(&self) -> bool {
        match &self.backend {
            Backend::Model(_) => self.price.is_none(),
            Backend::Agent(delegate) => {
                delegate.agent.needs_price() && self.cost_of(&UsageReport::default()).is_none()
            }
            Backend::Idle => false,
        }
    }

    /// The cost of an agent's reported usage: the figure that it gave, or else from the user's price or its model's.
    pub fn cost_of(&self, spent: &UsageReport) -> Option<Money> {
        let listed = || {
            let Delegate { agent, model, .. } = self.delegate()?;
            Price::known(&agent.listed_name(spent.model.as_ref().or(model.as_ref())?))
        };
        spent.cost.or_else(|| Some(self.price.clone().or_else(listed)?.cost(&spent.usage)))
    }

    /// All that a batch's replies depend on, besides their tasks.
    pub fn batch_settings(&self) -> serde_json::Value {
        let Sampling { temperature, max_tokens, reasoning_effort } = &self.sampling;
        serde_json::json!({
            "model": self.name(), "base-url": self.profile().endpoint, "temperature": temperature,
            "max-tokens": max_tokens, "reasoning-effort": reasoning_effort,
        })
    }

    /// The hash that identifies this work, for reusing answers and for resuming after a crash.
    pub fn key(&self, work: &Work) -> Result<WorkKey> {
        let profile = self.profile();
        let mut hash = Sha256::new();
        match work {
            Work::Ask(ask) => serde_json::to_writer(
                &mut hash,
                &(&profile.name, &profile.endpoint, ask.request(&self.sampling), &ask.tools),
            )?,
            Work::Change(change) => {
                serde_json::to_writer(&mut hash, &(&profile.name, &profile.endpoint, change.identity()))?
            }
            Work::Invoke(invocation) => serde_json::to_writer(&mut hash, invocation)?,
            Work::Run(script) => serde_json::to_writer(&mut hash, script)?,
        }
        let digest = hash.finalize();
        Ok(WorkKey(std::array::from_fn(|index| digest[index])))
    }
}

impl ModelRegistry {
    /// Each route starts with its own model, and goes on with `fallbacks`.
    pub fn new(
        worker: Arc<Member>,
        supervisor: Arc<Member>,
        fallbacks: &[Arc<Member>],
        others: Vec<(RouteKey, Arc<Member>)>,
    ) -> Self {
        let route = |(key, first)| Route { key, models: [&[first], fallbacks].concat() };
        let mut routes =
            Vec::from([&worker, &supervisor].map(|first| route((RouteKey::Unnamed, Arc::clone(first)))));
        let tails = (0..fallbacks.len()).map(|tier| fallbacks[tier..].to_vec());
        routes.extend(tails.map(|models| Route { key: RouteKey::Unnamed, models }));
        routes.extend(others.into_iter().map(route));
        Self {
            worker,
            supervisor,
            routes,
            functions: Functions::default(),
            prompts: Prompts::default(),
            reuses_answers: false,
        }
    }

    /// The same with one more route, which has the workers' fallbacks.
    pub fn with_route(&self, name: String, first: Arc<Member>) -> Self {
        let mut registry = self.clone();
        let models = [&[first], &self.routes[0].models[1..]].concat();
        registry.routes.push(Route { key: RouteKey::Override(name), models });
        registry
    }

    /// The route's models, in the order that they are tried.
    pub fn models(&self, id: ModelId) -> &[Arc<Member>] {
        &self.route(id).models
    }

    /// The route's first model.
    pub fn member(&self, id: ModelId) -> &Arc<Member> {
        &self.models(id)[0]
    }

    pub fn members(&self) -> impl Iterator<Item = &Arc<Member>> {
        self.routes.iter().map(|route| &route.models[0])
    }

    /// The route of this work, for a task in this role.
    pub fn route_for(&self, role: &str, work: &Work) -> ModelId {
        if work.model() == ModelId::Worker { self.route_of_role(role) } else { work.model() }
    }

    /// The first model for a worker's task in this role.
    pub fn worker_for(&self, role: &str) -> &Member {
        self.member(self.route_of_role(role))
    }

    /// The route of the worker, or else of the model, that has this name.
    pub fn route_named(&self, name: &str) -> Option<ModelId> {
        let keys = [RouteKey::Worker(name.into()), RouteKey::Override(name.into())];
        let by_key = keys.iter().find_map(|key| self.find(|route| route.key == *key));
        by_key.or_else(|| self.find(|route| route.models[0].name() == name))
    }

    /// The names of the named workers.
    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.routes.iter().filter_map(Route::worker_name)
    }

    /// The named worker whose route this is, if it is one's.
    pub fn name_of(&self, id: ModelId) -> Option<&str> {
        self.route(id).worker_name()
    }

    fn route_of_role(&self, role: &str) -> ModelId {
        self.find(|route| matches!(&route.key, RouteKey::Role(own) if own == role)).unwrap_or(ModelId::Worker)
    }

    fn route(&self, id: ModelId) -> &Route {
        match id {
            ModelId::Worker => &self.routes[0],
            ModelId::Supervisor => &self.routes[1],
            ModelId::Route(index) => self.routes.get(index).unwrap_or(&self.routes[0]),
        }
    }

    fn find(&self, is_wanted: impl Fn(&Route) -> bool) -> Option<ModelId> {
        self.routes.iter().position(is_wanted).map(|index| match index {
            0 => ModelId::Worker,
            1 => ModelId::Supervisor,
            _ => ModelId::Route(index),
        })
    }
}

impl Route {
    fn worker_name(&self) -> Option<&str> {
        if let RouteKey::Worker(name) = &self.key { Some(name) } else { None }
    }
}
