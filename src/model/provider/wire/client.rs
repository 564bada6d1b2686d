//! Has genai write and send a request, and takes the raw answer from it.
//!
//! genai's own reading drops refusals, the reason why a reply is incomplete, and errors that arrive with a
//! 200, and it takes some streams that were cut off for whole.

use std::error::Error;
use std::pin::pin;

use futures_util::StreamExt;
use genai::adapter::AdapterKind;
use genai::resolver::{self, AuthData};
use genai::webc::{self, StreamTimeout};
use genai::{ModelIden, ServiceTarget};
use reqwest::Url;
use serde_json::Value;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::{Limits, Wire, within};
use crate::model::provider::body::Draft;
use crate::model::provider::catalog::Api;
use crate::model::provider::endpoint::Endpoint;
use crate::model::provider::failure::Fault;
use crate::model::provider::stream::Assembly;

pub(super) async fn fetch(
    wire: &Wire,
    adapter: AdapterKind,
    endpoint: &Endpoint,
    draft: &Draft<'_>,
) -> Result<Value, Fault> {
    let (request, options) = draft.for_genai()?;
    let options = options.with_capture_raw_body(true);
    let call = wire.genai.exec_chat(target(adapter, endpoint, &endpoint.url), request, Some(&options));
    let body = match within(wire.limits.longest_wait, call).await? {
        Ok(response) => response.captured_raw_body.unwrap_or_default(),
        Err(error) => salvage(error)?,
    };
    // genai has buffered it by now, so this only keeps it out of the journal.
    wire.limits.check_size(body.to_string().len())?;
    Ok(body)
}

pub(super) async fn stream(
    wire: &Wire,
    adapter: AdapterKind,
    endpoint: &Endpoint,
    draft: &Draft<'_>,
) -> Result<Value, Fault> {
    let (limits, (request, options)) = (wire.limits, draft.for_genai()?);
    let (sender, frames) = unbounded_channel();
    let options = options
        .with_capture_usage(true)
        .with_stream_header_timeout(limits.longest_wait)
        .with_stream_read_timeout(limits.longest_gap)
        .with_raw_frame_fn(move |_, frame| drop(sender.send(frame.data.to_owned())));
    let target = target(adapter, endpoint, &endpoint.stream_url());
    // It owns the sender, so the frames end when it does.
    let receive = async move {
        let response = wire.genai.exec_chat_stream(target, request, Some(&options)).await;
        let mut events = response.map_err(|_| unwritable())?.stream;
        while let Some(event) = events.next().await {
            // Any other error is about a frame, which the assembly judges for itself.
            if let Err(genai::Error::WebStream { error, .. }) = event {
                return Err(broken_stream(error, limits));
            }
        }
        Ok(())
    };
    let mut assembled = pin!(assemble(endpoint.api, frames, limits));
    let (assembly, received) = tokio::select! {
        assembly = &mut assembled => (assembly?, Ok(())),
        // What came before a break may be an error that explains it, or the whole reply.
        received = receive => (assembled.await?, received),
    };
    if !assembly.is_over {
        received?;
    }
    assembly.finish()
}

async fn assemble(
    api: Api,
    mut frames: UnboundedReceiver<String>,
    limits: Limits,
) -> Result<Assembly, Fault> {
    let (mut assembly, mut size) = (Assembly::new(api), 0);
    while !assembly.is_over
        && let Some(data) = frames.recv().await
    {
        size += data.len();
        limits.check_size(size)?;
        assembly.read(data.as_bytes())?;
    }
    Ok(assembly)
}

fn target(adapter: AdapterKind, endpoint: &Endpoint, url: &Url) -> ServiceTarget {
    ServiceTarget {
        // genai reads a name's last word, as in `qwen-max`, as a reasoning effort. The suffix stops that and
        // leaves it the model's family; the URL and the body carry the true name.
        model: ModelIden::new(adapter, format!("{}-verbatim", endpoint.model)),
        endpoint: resolver::Endpoint::from_owned(url.as_str()),
        // Otherwise genai insists on a key.
        auth: AuthData::RequestOverride { url: url.to_string(), headers: endpoint.headers().into() },
    }
}

/// Takes the body out of an error of genai's where there is one.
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
        _ => Err(unwritable()),
    }
}

/// genai boxes whatever stops a stream, an error status included.
fn broken_stream(error: Box<dyn Error + Send + Sync>, limits: Limits) -> Fault {
    match error.downcast_ref() {
        Some(StreamTimeout::Headers) => return Fault::Silent(limits.longest_wait),
        Some(StreamTimeout::Read) => return Fault::Silent(limits.longest_gap),
        None => {}
    }
    match error.downcast::<reqwest::Error>().map_err(|other| other.downcast().map(|error| *error)) {
        Ok(cause) => Fault::Transport(*cause),
        Err(Ok(genai::Error::HttpError { status, headers, body, .. })) => {
            Fault::Status { status, headers, body }
        }
        Err(_) => Fault::Unfinished,
    }
}

/// genai's own words are left out, because they may hold the request.
fn unwritable() -> Fault {
    Fault::Unsendable("the request cannot be written in this provider's format".to_owned())
}
