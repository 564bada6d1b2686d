//! Asks a provider about a model. No such question is billed, and no answer is needed to go on.

use std::time::Duration;

use serde_json::{Value, json};

use super::api::{Api, items};
use super::endpoint::Endpoint;
use super::transport::Transport;

const PATIENCE: Duration = Duration::from_secs(10);

/// The day on which the model is shut down, if OpenAI's list of models names one.
pub(super) async fn shutdown_date(transport: &Transport, endpoint: &Endpoint) -> Option<String> {
    if !matches!(endpoint.api, Api::ChatCompletions | Api::Responses) {
        return None;
    }
    let request = transport.get(endpoint.url_of(&["models"]), &endpoint.headers).timeout(PATIENCE);
    let list = transport.fetch(request).await.ok()?.body;
    let date =
        items(&list["data"]).find(|model| model["id"] == *endpoint.model)?["shutdown_date"].as_str()?;
    humantime::parse_rfc3339(&format!("{date}T00:00:00Z")).ok().map(|_| date.to_owned())
}

/// Whether Ollama says that the model cannot see. It would otherwise drop the pictures, and answer all the same.
pub(super) async fn is_blind(transport: &Transport, endpoint: &Endpoint) -> bool {
    let shown = if endpoint.api == Api::Ollama { show(transport, endpoint).await } else { None };
    shown.is_some_and(|shown| {
        shown["capabilities"].as_array().is_some_and(|all| !all.contains(&json!("vision")))
    })
}

async fn show(transport: &Transport, endpoint: &Endpoint) -> Option<Value> {
    let body = json!({ "model": endpoint.model }).to_string();
    let request = transport.post(endpoint.url_of(&["api", "show"]), &endpoint.headers, body.into());
    Some(transport.fetch(request.timeout(PATIENCE)).await.ok()?.body)
}

/// The full window of one of Ollama's models. It blocks, since input is cut to the window before any call is made.
pub(super) fn ollama_window(endpoint: &Endpoint) -> Option<u64> {
    let ask = async || {
        let shown = show(&Transport::new().ok()?, endpoint).await?;
        let mut facts = shown["model_info"].as_object()?.iter();
        facts.find(|(name, _)| name.ends_with(".context_length"))?.1.as_u64().filter(|&tokens| tokens > 0)
    };
    let on_own_runtime =
        || tokio::runtime::Builder::new_current_thread().enable_all().build().ok()?.block_on(ask());
    std::thread::scope(|scope| scope.spawn(on_own_runtime).join().ok()?)
}
