//! A model that a fleet's workers call. Here it is only a profile, and needs no key.

use async_trait::async_trait;

use super::table::{self, Reasoning};
use super::{EMBEDDED_WINDOW, Model, Profile, Reply, Request, price, provider};
use crate::graph::{Failure, FailureKind};

/// The name of whichever model or agent CLI each worker has.
pub(crate) const ANY: &str = "the fleet's model";

pub(crate) struct RemoteModel(Profile);

impl RemoteModel {
    /// Unless the user has given its window, the usual one for that name is assumed.
    pub fn new(name: &str, fleet: &str, context_tokens: Option<u64>) -> Self {
        let (provider, model) = name.split_once(':').unwrap_or((name, ""));
        let traits = table::traits(model);
        let usual = || match (provider, model) {
            ("local", _) => Some(EMBEDDED_WINDOW as u64),
            ("ollama", model) if !provider::is_ollama_cloud(model) => Some(provider::OLLAMA_WINDOW),
            (provider, model) => price::context_tokens(provider, model),
        };
        Self(Profile {
            endpoint: fleet.into(),
            context_tokens: context_tokens.or_else(usual),
            reasons: traits.reasoning == Some(Reasoning::Default),
            charges_for_caching: traits.caching.is_some(),
            picture_cost: (provider != "local").then_some(traits.picture),
            ..Profile::new(name)
        })
    }
}

#[async_trait]
impl Model for RemoteModel {
    fn profile(&self) -> &Profile {
        &self.0
    }

    async fn complete(&self, _request: &Request) -> Result<Reply, Failure> {
        Err(Failure::new(FailureKind::Provider, "only the fleet's workers call this model"))
    }
}
