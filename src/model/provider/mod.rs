//! Models that a provider serves over HTTP.
//!
//! [`endpoint`] finds where a name leads, [`schema`] fits the user's schema to that server, [`wire`] sends
//! the request, and [`reply`] or [`failure`] reads what comes back.

mod catalog;
mod endpoint;
mod failure;
mod ollama;
mod reply;
mod schema;
#[cfg(test)]
mod tests;
mod wire;

use async_trait::async_trait;

pub(super) use catalog::price_list;
pub(crate) use catalog::{Api, ProviderConfig, key_variables};
pub(crate) use endpoint::{ProviderSetup, parse_base_url};

use self::endpoint::Endpoint;
use self::failure::Fault;
use self::schema::{Asking, SchemaPlans};
use self::wire::Wire;
use super::{Finish, Model, Profile, Reply, Request, price};
use crate::error::Result;
use crate::graph::Failure;

/// A model behind a provider's API.
pub(crate) struct ProviderModel {
    profile: Profile,
    endpoint: Endpoint,
    wire: Wire,
    schemas: SchemaPlans,
}

impl ProviderModel {
    /// The model with a name such as `openai:gpt-5-mini`. Nothing is sent yet.
    pub fn new(name: &str, setup: &ProviderSetup<'_>) -> Result<Self> {
        let endpoint = Endpoint::resolve(name, setup)?;
        let context_tokens = setup.context_tokens.or_else(|| match endpoint.api {
            Api::Ollama => Some(ollama::DEFAULT_WINDOW),
            // Another server may give the same name to another model, or to a smaller window.
            _ if endpoint.is_official => price::context_tokens(&endpoint.provider, &endpoint.model),
            _ => None,
        });
        let profile = Profile {
            name: name.to_owned(),
            endpoint: endpoint.url.to_string(),
            context_tokens,
            ..Profile::default()
        };
        let wire = Wire::new(&endpoint, context_tokens)?;
        Ok(Self { profile, wire, schemas: SchemaPlans::new(&endpoint), endpoint })
    }

    async fn call(&self, request: &Request, asking: Option<&Asking>) -> Result<Reply, Fault> {
        let body = self.wire.send(&self.endpoint, request, asking).await?;
        let mut reply = reply::read(self.endpoint.api, &body)?;
        if let Some(asking) = asking
            && reply.finish == Finish::Complete
        {
            reply.text = asking.restore(reply.text);
        }
        Ok(reply)
    }

    async fn call_with_schema(&self, request: &Request, plan: &schema::Plan) -> Result<Reply, Fault> {
        if let Some(asking) = self.schemas.native(plan) {
            let outcome = self.call(request, Some(asking)).await;
            match outcome.as_ref().err().and_then(|fault| fault.schema_rejection(request)) {
                Some(rejection) => self.schemas.remember(plan, rejection),
                None => return outcome,
            }
        }
        self.call(request, Some(&plan.prompted)).await
    }
}

#[async_trait]
impl Model for ProviderModel {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    async fn complete(&self, request: &Request) -> Result<Reply, Failure> {
        let outcome = match &request.schema {
            Some(schema) => self.call_with_schema(request, &self.schemas.plan(schema)).await,
            None => self.call(request, None).await,
        };
        outcome.map_err(|fault| fault.into_failure(&self.endpoint, request))
    }
}
