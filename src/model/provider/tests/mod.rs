//! The providers, tested through the stand-in on a real socket.

mod bodies;
mod caching;
mod clouds;
mod failures;
mod fuzz;
mod naming;
mod refusals;
mod replies;
mod requests;
#[path = "../../../../tests/suite/stand_in/mod.rs"]
mod stand_in;
mod streams;
mod tools;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use self::stand_in::{Answer, StandIn};
use super::{Api, ProviderConfig, ProviderModel, ProviderSetup};
use crate::graph::Failure;
use crate::model::{Message, Model, Reply, Request};

const APIS: [Api; 5] = [Api::ChatCompletions, Api::Responses, Api::Anthropic, Api::Gemini, Api::Ollama];
const KEY: &str = "dummy-key-0123";

/// A model at `origin`, whose name ends in a word that could be taken for a reasoning effort.
fn model_at(origin: &str, api: Api) -> ProviderModel {
    let path = if matches!(api, Api::ChatCompletions | Api::Responses) { "/v1" } else { "" };
    let config = ProviderConfig {
        api: Some(api),
        base_url: Some(format!("{origin}{path}")),
        key_env: Some("KEY".into()),
        ..ProviderConfig::default()
    };
    let providers = BTreeMap::from([("acme".to_owned(), config)]);
    let env = |name: &str| (name == "KEY").then(|| KEY.to_owned());
    ProviderModel::new("acme:big-high", &ProviderSetup::new(&providers, &env)).unwrap()
}

/// The model as it is set up for its vendor's own address, but with its calls sent to the stand-in.
fn at_own_address(name: &str, stand_in: &StandIn) -> ProviderModel {
    let providers = &toml::from_str("acme.base_url = 'http://127.0.0.1:1/v1'").unwrap();
    let env = &|name: &str| name.ends_with("KEY").then(|| KEY.to_owned());
    let mut model = ProviderModel::new(name, &ProviderSetup::new(providers, env)).unwrap();
    let mut url = model_at(&stand_in.url(), model.route.endpoint.api).route.endpoint.url.clone();
    url.set_path(&url.path().replace("big-high", &model.route.endpoint.model));
    redirect(&mut model, url);
    if let Some(responses) = model.responses.as_mut().and_then(std::sync::Arc::get_mut) {
        responses.endpoint.url = model_at(&stand_in.url(), Api::Responses).route.endpoint.url.clone();
    }
    model
}

fn ask(text: &str) -> Request {
    Request::new(text)
}

fn ask_for(schema: Value) -> Request {
    Request { schema: Some(Arc::new(schema)), ..ask("Go.") }
}

/// What one call comes to when it is given this answer.
async fn outcome(api: Api, answer: Answer) -> Result<Reply, Failure> {
    let stand_in = StandIn::start(move |_| answer.clone());
    let outcome = model_at(&stand_in.url(), api).complete(&ask("Go.")).await;
    assert_eq!(stand_in.calls().len(), 1);
    outcome
}

fn redirect(model: &mut ProviderModel, url: reqwest::Url) {
    model.profile.batch_api = None;
    std::sync::Arc::get_mut(&mut model.route).unwrap().endpoint.url = url;
}
