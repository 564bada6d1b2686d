//! Sends one request in a provider's format, and hands back the body of the answer.
//!
//! genai writes the requests. Answers are read from the raw body, because genai's own reading drops
//! refusals, the reason why a reply is incomplete, and errors that arrive with a 200.

use genai::adapter::AdapterKind;
use genai::chat::{ChatMessage, ChatOptions, ChatRequest, JsonSpec, ReasoningEffort};
use genai::resolver::AuthData;
use genai::{ModelIden, ServiceTarget, webc};
use serde_json::{Value, json};

use super::catalog::Api;
use super::endpoint::Endpoint;
use super::failure::Fault;
use super::ollama::{self, Ollama};
use super::schema::{Asking, Format};
use crate::error::{Error, Result};
use crate::model::{Message, Request, http};

/// What the schema is called, where an API wants a name for it.
const SCHEMA_NAME: &str = "answer";

/// The client for one endpoint.
pub(super) enum Wire {
    Genai { client: genai::Client, target: ServiceTarget },
    Ollama(Ollama),
}

impl Wire {
    pub fn new(endpoint: &Endpoint, context_tokens: Option<u64>) -> Result<Self> {
        let http = http::client_without_redirects()?;
        let adapter = match endpoint.api {
            Api::ChatCompletions => AdapterKind::OpenAI,
            Api::Responses => AdapterKind::OpenAIResp,
            Api::Anthropic => AdapterKind::Anthropic,
            Api::Gemini => AdapterKind::Gemini,
            Api::Ollama => {
                let window = context_tokens.unwrap_or(ollama::DEFAULT_WINDOW);
                return Ok(Self::Ollama(Ollama { http, window }));
            }
        };
        let client = genai::Client::builder()
            .with_reqwest(http)
            .build()
            .map_err(|cause| Error::system(format!("cannot set up the provider's client: {cause}")))?;
        let target = ServiceTarget {
            // genai reads a name's last word, as in `qwen-max`, as a reasoning effort. The suffix stops
            // that and leaves it the model's family; the URL and the body carry the true name.
            model: ModelIden::new(adapter, format!("{}-verbatim", endpoint.model)),
            endpoint: genai::resolver::Endpoint::from_owned(endpoint.url.as_str()),
            auth: AuthData::RequestOverride {
                url: endpoint.url.to_string(),
                headers: endpoint.headers().into(),
            },
        };
        Ok(Self::Genai { client, target })
    }

    pub async fn send(
        &self,
        endpoint: &Endpoint,
        request: &Request,
        asking: Option<&Asking>,
    ) -> Result<Value, Fault> {
        let system =
            match (request.system.as_deref(), asking.and_then(|asking| asking.instruction.as_deref())) {
                (Some(system), Some(instruction)) => Some(format!("{system}\n\n{instruction}")),
                (system, instruction) => system.or(instruction).map(str::to_owned),
            };
        let format = asking.and_then(|asking| asking.format.as_ref());
        match self {
            Self::Ollama(ollama) => ollama.send(endpoint, request, system, format).await,
            Self::Genai { client, target } => {
                let options = options(endpoint, request, format)?;
                match client.exec_chat(target.clone(), chat(request, system), Some(&options)).await {
                    Ok(response) => Ok(response.captured_raw_body.unwrap_or_default()),
                    Err(error) => salvage(error),
                }
            }
        }
    }
}

fn chat(request: &Request, system: Option<String>) -> ChatRequest {
    let messages = request.messages.iter().map(|message| match message {
        Message::User(text) => ChatMessage::user(text.as_str()),
        Message::Assistant(text) => ChatMessage::assistant(text.as_str()),
    });
    let mut chat = ChatRequest::new(messages.collect());
    chat.system = system;
    chat
}

fn options(endpoint: &Endpoint, request: &Request, format: Option<&Format>) -> Result<ChatOptions, Fault> {
    let mut options = ChatOptions::default().with_capture_raw_body(true);
    options.temperature = request.temperature;
    options.max_tokens = request.max_tokens;
    options.reasoning_effort = match request.reasoning_effort.as_deref() {
        None => None,
        // Gemini turns thinking off with a budget of nothing.
        Some("none") if endpoint.api == Api::Gemini => Some(ReasoningEffort::Budget(0)),
        Some(word) => Some(
            ReasoningEffort::from_keyword(word)
                .ok_or_else(|| Fault::Unsendable(format!("there is no reasoning effort `{word}`")))?,
        ),
    };
    if endpoint.api == Api::Anthropic {
        options.max_tokens.get_or_insert(anthropic_max_tokens(request.reasoning_effort.as_deref()));
    }

    let mut extra = if endpoint.api == Api::Gemini { json!({}) } else { json!({ "model": endpoint.model }) };
    if let Some(Format { schema, is_strict }) = format {
        // OpenAI's formats are written here, since genai would make every schema strict.
        let spec = || json!({ "name": SCHEMA_NAME, "strict": is_strict, "schema": schema });
        match endpoint.api {
            Api::ChatCompletions => {
                extra["response_format"] = json!({ "type": "json_schema" });
                extra["response_format"]["json_schema"] = spec();
            }
            Api::Responses => {
                extra["text"]["format"] = spec();
                extra["text"]["format"]["type"] = "json_schema".into();
            }
            _ => options.response_format = Some(JsonSpec::new(SCHEMA_NAME, schema.clone()).into()),
        }
    }
    options.extra_body = Some(extra);
    Ok(options)
}

/// Anthropic requires a limit, and one above the thinking budget that an effort stands for.
fn anthropic_max_tokens(effort: Option<&str>) -> u32 {
    match effort {
        Some("high" | "xhigh" | "max") => 32_000,
        Some("medium") => 16_000,
        _ => 8_192,
    }
}

/// Takes the body out of an error of genai's where there is one. Their own text may hold the request.
fn salvage(error: genai::Error) -> Result<Value, Fault> {
    match error {
        genai::Error::ChatResponseGeneration { response_body, .. } => Ok(*response_body),
        genai::Error::WebModelCall { webc_error, .. } => match webc_error {
            webc::Error::ResponseFailedStatus { status, body, headers } => {
                Err(Fault::Status { status, headers, body })
            }
            // Some servers send good JSON under another content type.
            webc::Error::ResponseFailedNotJson { body, .. } => {
                serde_json::from_str(&body).or(Err(Fault::Junk))
            }
            webc::Error::Reqwest(cause) => Err(Fault::Transport(cause)),
            _ => Err(Fault::Junk),
        },
        _ => Err(Fault::Unsendable("the request cannot be written in this provider's format".to_owned())),
    }
}
