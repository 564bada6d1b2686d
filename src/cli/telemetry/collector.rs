//! One OTLP request, in any of the three protocols, and what its answer means.

use std::future::poll_fn;
use std::pin::Pin;

use axum::body::HttpBody;
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::tonic::common::v1::InstrumentationScope;
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span};
use prost::Message;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue, TE};
use reqwest::redirect::Policy;
use reqwest::{Body, Client, Response, StatusCode};
use serde_json::Value;

use super::settings::{Protocol, Settings};
use super::spans::attribute;
use crate::error::Result;
use crate::model::http;

/// A gRPC message starts with a flag for compression, and its length.
const GRPC_PREFIX_BYTES: usize = 5;
const MOST_ANSWER_BYTES: usize = 64 * 1024;

/// Why spans were not taken. The collector's own words are left out, since they may repeat a header.
pub(super) enum Fault {
    /// It asks for them again later.
    Busy(String),
    /// It cannot be reached, or gave no answer.
    Down(String),
    /// It will never take these, but may take others.
    Rejected(String),
    /// It will take none with these settings.
    Denied(String),
}

pub(super) struct Collector {
    client: Client,
    pub settings: Settings,
}

impl Collector {
    pub fn new(settings: Settings) -> Result<Self> {
        let client = http::client_with(|builder| {
            // A redirect would hand the headers to another host.
            let builder = builder.redirect(Policy::none());
            if settings.protocol == Protocol::Grpc { builder.http2_prior_knowledge() } else { builder }
        })?;
        Ok(Self { client, settings })
    }

    /// With no spans, this only finds out whether it answers.
    pub async fn send(&self, spans: &[Span]) -> Result<(), Fault> {
        let Settings { url, protocol, headers, timeout, .. } = &self.settings;
        let (content_type, body) = self.encode(spans)?;
        let mut headers = headers.clone();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        if *protocol == Protocol::Grpc {
            headers.insert(TE, HeaderValue::from_static("trailers"));
        }
        let mut request = self.client.post(url.clone()).headers(headers).body(body);
        if let Some(timeout) = timeout {
            request = request.timeout(*timeout);
        }
        let response = request.send().await.map_err(down)?;
        judge_http(response.status())?;
        let (headers, answer) = read(response).await.map_err(down)?;
        let rejected = match protocol {
            Protocol::Protobuf => rejected_in_protobuf(&answer),
            Protocol::Json => rejected_in_json(&answer),
            Protocol::Grpc => {
                judge_grpc(&headers)?;
                answer.get(GRPC_PREFIX_BYTES..).and_then(rejected_in_protobuf)
            }
        };
        match rejected {
            Some(count @ 1..) => Err(Fault::Rejected(format!("it rejected {count} of a batch's spans"))),
            _ => Ok(()),
        }
    }

    fn encode(&self, spans: &[Span]) -> Result<(&'static str, Vec<u8>), Fault> {
        let attributes =
            self.settings.resource.iter().map(|(name, value)| attribute(name, &**value)).collect();
        let scope = InstrumentationScope {
            name: "ganger".into(),
            version: env!("CARGO_PKG_VERSION").into(),
            ..Default::default()
        };
        let request = ExportTraceServiceRequest {
            resource_spans: vec![ResourceSpans {
                resource: Some(Resource { attributes, ..Default::default() }),
                scope_spans: vec![ScopeSpans {
                    scope: Some(scope),
                    spans: spans.into(),
                    ..Default::default()
                }],
                ..Default::default()
            }],
        };
        Ok(match self.settings.protocol {
            Protocol::Protobuf => ("application/x-protobuf", request.encode_to_vec()),
            Protocol::Json => {
                let json = serde_json::to_vec(&request).map_err(|cause| Fault::Rejected(cause.to_string()));
                ("application/json", json?)
            }
            Protocol::Grpc => {
                let message = request.encode_to_vec();
                ("application/grpc", [&[0], &(message.len() as u32).to_be_bytes()[..], &message].concat())
            }
        })
    }
}

/// The headers with the trailers, where gRPC has its status, and the body.
async fn read(response: Response) -> reqwest::Result<(HeaderMap, Vec<u8>)> {
    let (mut headers, mut answer) = (response.headers().clone(), Vec::new());
    let mut body = Body::from(response);
    while answer.len() < MOST_ANSWER_BYTES
        && let Some(frame) = poll_fn(|context| Pin::new(&mut body).poll_frame(context)).await
    {
        match frame?.into_data() {
            Ok(data) => answer.extend_from_slice(&data),
            Err(frame) => headers.extend(frame.into_trailers().unwrap_or_default()),
        }
    }
    Ok((headers, answer))
}

fn down(error: reqwest::Error) -> Fault {
    if error.is_timeout() {
        return Fault::Down("it does not answer".into());
    }
    let error = error.without_url();
    let causes = std::iter::successors(Some::<&dyn std::error::Error>(&error), |error| error.source());
    Fault::Down(format!("it cannot be reached ({})", causes.last().unwrap_or(&error)))
}

fn judge_http(status: StatusCode) -> Result<(), Fault> {
    let fault = match status.as_u16() {
        200..300 => return Ok(()),
        429 | 502..=504 => Fault::Busy,
        400 | 413 | 422 | 500 => Fault::Rejected,
        _ => Fault::Denied,
    };
    Err(fault(format!("it answers HTTP {status}")))
}

fn judge_grpc(headers: &HeaderMap) -> Result<(), Fault> {
    let status = headers.get("grpc-status").and_then(|status| status.to_str().ok()?.parse::<u8>().ok());
    let status = status.ok_or_else(|| Fault::Denied("its answer is not gRPC".into()))?;
    let fault = match status {
        0 => return Ok(()),
        // Cancelled, deadline exceeded, resource exhausted, aborted, out of range, unavailable and data loss.
        1 | 4 | 8 | 10 | 11 | 14 | 15 => Fault::Busy,
        // Not found, permission denied, unimplemented and unauthenticated.
        5 | 7 | 12 | 16 => Fault::Denied,
        _ => Fault::Rejected,
    };
    Err(fault(format!("it answers gRPC status {status}")))
}

fn rejected_in_protobuf(answer: &[u8]) -> Option<i64> {
    Some(ExportTraceServiceResponse::decode(answer).ok()?.partial_success?.rejected_spans)
}

fn rejected_in_json(answer: &[u8]) -> Option<i64> {
    let count = &serde_json::from_slice::<Value>(answer).ok()?["partialSuccess"]["rejectedSpans"];
    count.as_i64().or_else(|| count.as_str()?.parse().ok())
}
