//! Models that a provider serves over HTTP.
//!
//! [`endpoint`] finds where a name leads. [`settings`] and [`schema`] fit a request to that server, and make a
//! [`draft`], which one of the [`api`] modules encodes. [`transport`] sends it, and that module or [`failure`] reads
//! what comes back.

mod api;
pub(crate) mod batch;
mod catalog;
mod cloud;
mod draft;
mod endpoint;
mod failure;
mod headers;
mod lookup;
mod schema;
mod settings;
mod stream;
mod streaming;
#[cfg(test)]
mod tests;
mod transport;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use tokio::sync::OnceCell;

pub(crate) use api::Api;
#[cfg(feature = "cli")]
pub(crate) use catalog::key_variables;
pub(super) use catalog::price_list;
pub(crate) use catalog::{ProviderConfig, names};
#[cfg(feature = "cli")]
pub(crate) use endpoint::NO_KEY;
pub(crate) use endpoint::{Address, ProviderSetup, is_ollama_cloud, parse_base_url};
pub(crate) use failure::failure_in_words;
pub(crate) use headers::without_credentials;
pub(crate) use schema::as_strict;

use self::batch::BatchApi;
use self::draft::Draft;
use self::endpoint::Endpoint;
use self::failure::Fault;
use self::schema::{Asking, SchemaPlans};
use self::settings::{Adjustment, Adjustments, Settings};
use self::streaming::Streaming;
use self::transport::{Answer, Transport};
use super::table::{self, Reasoning};
use super::{Finish, Model, Profile, Reply, Request, price};
use crate::error::Result;
use crate::graph::Failure;

/// Room for a long document that a laptop can still hold.
pub(super) const OLLAMA_WINDOW: u64 = 16_384;

/// A call on the flex tier may wait this long in the provider's queue.
const FLEX_WAIT: std::time::Duration = std::time::Duration::from_secs(20 * 60);

/// A model behind a provider's API.
pub(crate) struct ProviderModel {
    profile: Profile,
    route: Arc<Route>,
    /// Where calls go instead once chat completions will not do.
    responses: Option<Arc<Route>>,
    transport: Transport,
    streaming: Streaming,
    /// The changes after which a refused request was served.
    adjustments: Arc<Mutex<Adjustments>>,
    /// Its server says that it takes no pictures.
    is_blind: OnceCell<bool>,
}

/// An endpoint, and how it is asked for each schema.
struct Route {
    endpoint: Endpoint,
    schemas: SchemaPlans,
}

impl ProviderModel {
    /// The model with a name of the form `PROVIDER:MODEL`. No billed call is made yet.
    pub fn new(name: &str, setup: &ProviderSetup<'_>) -> Result<Self> {
        let endpoint = Endpoint::resolve(name, setup)?;
        let context_tokens = setup.context_tokens.or_else(|| match endpoint.api {
            _ if endpoint.is_ollama_on_own_machine() => Some(OLLAMA_WINDOW),
            Api::Ollama => lookup::ollama_window(&endpoint),
            // Another server may give the same name to another model, or to a smaller window.
            _ if endpoint.is_official => price::context_tokens(&endpoint.provider, &endpoint.model),
            _ => None,
        });
        let mut profile = Profile {
            name: name.to_owned(),
            // Stored answers are found by this, so it stays when calls move to Responses.
            endpoint: endpoint.url.to_string(),
            context_tokens,
            reasons: endpoint.traits.reasoning == Some(Reasoning::Default),
            charges_for_caching: endpoint.caching().is_some(),
            picture_cost: Some(endpoint.traits.picture),
            is_flex: endpoint.is_flex,
            ..Profile::default()
        };
        let adjustments = endpoint.prefers_responses.then_some(Adjustment::UseResponses);
        let adjustments = Arc::new(Mutex::new(Adjustments::from_iter(adjustments)));
        let mut transport = Transport::new()?;
        if endpoint.is_flex {
            (transport.longest_wait, transport.longest_gap) = (FLEX_WAIT, FLEX_WAIT);
        }
        let with_schemas = |endpoint| Arc::new(Route { schemas: SchemaPlans::new(&endpoint), endpoint });
        let (responses, route) = (endpoint.for_responses().map(with_schemas), with_schemas(endpoint));
        profile.batch_api = BatchApi::serves(route.endpoint.api).then(|| {
            let (route, responses, adjustments) =
                (Arc::clone(&route), responses.clone(), Arc::clone(&adjustments));
            Arc::new(BatchApi {
                route,
                responses,
                transport: transport.clone(),
                adjustments,
                window: context_tokens,
            })
        });
        let (streaming, is_blind) = Default::default();
        Ok(Self { profile, route, responses, transport, streaming, adjustments, is_blind })
    }

    async fn call_with_schema(
        &self,
        route: &Route,
        request: &Request,
        settings: Settings,
    ) -> Result<Reply, Fault> {
        let Route { endpoint, schemas } = route;
        let Some(schema) = &request.schema else { return self.call(endpoint, request, settings, None).await };
        let plan = schemas.plan(schema);
        // Elsewhere the schema mode is refused beside tools, or forces an answer where a call was due.
        let has_mode = request.tools.is_empty() || matches!(endpoint.api, Api::Responses | Api::Anthropic);
        if let Some(asking) = schemas.native(&plan).filter(|_| has_mode) {
            let outcome = self.call(endpoint, request, settings, Some(asking)).await;
            match outcome.as_ref().err().and_then(|fault| fault.complaint(request)?.schema_rejection()) {
                Some(rejection) => schemas.remember(&plan, rejection),
                None => return outcome,
            }
        }
        self.call(endpoint, request, settings, Some(&plan.prompted)).await
    }

    async fn call(
        &self,
        endpoint: &Endpoint,
        request: &Request,
        settings: Settings,
        asking: Option<&Asking>,
    ) -> Result<Reply, Fault> {
        let mut draft = Draft::new(endpoint, request, settings, asking);
        let Answer { body, headroom } = self.exchange(endpoint, request, &mut draft).await?;
        let decoded = endpoint.api.decode(&body)?;
        // Versions of Ollama that predate `truncate` cut the prompt down to the window instead of failing.
        if let Some(window) =
            settings.window.filter(|&window| decoded.usage.is_some_and(|usage| usage.input >= window))
        {
            return Err(Fault::Truncated { window });
        }
        // A server may name the tier that it used, and it bills by that.
        let is_half_price =
            settings.is_flex && body["service_tier"].as_str().is_none_or(|tier| tier == "flex");
        let reply = decoded.into_reply(request, |turn| draft.keep(endpoint, turn));
        Ok(restored(Reply { headroom, is_half_price, ..reply }, asking))
    }

    async fn exchange(
        &self,
        endpoint: &Endpoint,
        request: &Request,
        draft: &mut Draft<'_>,
    ) -> Result<Answer, Fault> {
        let post = |url, draft: &Draft<'_>| {
            Ok(self.transport.post(url, &endpoint.headers, endpoint.api.encode(draft)?))
        };
        // A stream's log probabilities are not gathered.
        let may_stream = self.streaming.suits(request) && draft.settings.top_logprobs.is_none();
        if may_stream {
            draft.is_streamed = true;
            match Box::pin(self.transport.stream(post(endpoint.stream_url(), draft)?, endpoint.api)).await {
                Err(fault) if fault.complaint(request).is_some_and(|it| it.rejects_streaming()) => {
                    draft.is_streamed = false
                }
                outcome => return outcome,
            }
        }
        let _watch = self.streaming.watch();
        let answer = self.transport.fetch(post(endpoint.url.clone(), draft)?).await?;
        // Only now is it plain that streaming was the trouble, and not just named in the complaint.
        if may_stream {
            self.streaming.give_up();
        }
        Ok(answer)
    }

    fn adjustments(&self) -> MutexGuard<'_, Adjustments> {
        self.adjustments.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The reply as an answer to the user's own schema, however that was asked for.
fn restored(mut reply: Reply, asking: Option<&Asking>) -> Reply {
    if let Some(asking) = asking.filter(|_| reply.finish == Finish::Complete && reply.tool_calls.is_empty()) {
        reply.text = asking.restore(reply.text);
    }
    reply
}

#[async_trait]
impl Model for ProviderModel {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    /// A refused request is not billed, so one that a setting spoilt is sent again at once without that.
    async fn complete(&self, request: &Request) -> Result<Reply, Failure> {
        if request.all_pictures().next().is_some()
            && *self.is_blind.get_or_init(|| lookup::is_blind(&self.transport, &self.route.endpoint)).await
        {
            return Err(Failure::blind(&self.profile.name));
        }
        let mut made = self.adjustments().clone();
        let mut refusal_of_tools = None;
        loop {
            let route = self
                .responses
                .as_ref()
                .filter(|_| made.contains(&Adjustment::UseResponses))
                .unwrap_or(&self.route);
            let failure = |fault: Fault| fault.into_failure(&route.endpoint, request);
            let settings = Settings::fit(request, &route.endpoint, self.profile.context_tokens, &made)
                .map_err(failure)?;
            let fault = match self.call_with_schema(route, request, settings).await {
                Ok(reply) => {
                    made.remove(&Adjustment::DropThinking);
                    self.adjustments().append(&mut made);
                    settings
                        .notes(request, &self.profile.name)
                        .into_iter()
                        .for_each(|note| self.profile.notes.add(note));
                    return Ok(reply);
                }
                Err(fault) => fault,
            };
            let wanted = fault
                .complaint(request)
                .and_then(|it| settings.adjustment_for(&it, request, &route.endpoint));
            match (wanted.filter(|&adjustment| made.insert(adjustment)), refusal_of_tools.take()) {
                (Some(Adjustment::UseResponses), _) => refusal_of_tools = Some(failure(fault)),
                (Some(_), _) => {}
                (None, Some(refusal)) if fault.is_misdirected() => {
                    let name = &self.profile.name;
                    self.profile.notes.add(format!(
                        "{name} takes tools only through the Responses API, which this server lacks"
                    ));
                    return Err(refusal);
                }
                (None, _) => return Err(failure(fault)),
            }
        }
    }

    async fn shutdown_date(&self) -> Option<String> {
        let endpoint = &self.route.endpoint;
        let in_table =
            price_list(&endpoint.provider).and_then(|list| table::shutdown_date(list, &endpoint.model));
        lookup::shutdown_date(&self.transport, endpoint).await.or(in_table.map(str::to_owned))
    }
}
