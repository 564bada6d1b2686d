//! Sends one OTLP request, in any of the three protocols, and classifies the response.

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
use reqwest::{Body, Client, Response, StatusCode};
use serde_json::Value;

use super::settings::{OtlpSettings, Protocol};
use super::spans::attribute;
use crate::error::Result;
use crate::model::http;
use crate::text::root_cause;

/// A gRPC message starts with a flag for compression, and its length.
const GRPC_PREFIX_BYTES: usize = 5;
const MAX_RESPONSE_BYTES: usize = 64 * 1024;

/// Why an export failed. The response body is left out, because it may echo a secret header.
pub(super) enum ExportError {
    /// The collector is overloaded or rate limiting; retry later.
    Busy(String),
    /// It cannot be reached, or the request timed out.
    Down(String),
    /// It rejected this batch permanently, but may accept others.
    Rejected(String),
    /// It will reject every batch, for example because the credentials are wrong.
    Denied(String),
}

pub(super) struct Collector {
    client: Client,
    pub settings: OtlpSettings,
}

impl Collector {
    pub fn new(settings: OtlpSettings) -> Result<Self> {
        // A redirect would hand the headers to another host.
        let client = match settings.protocol {
            Protocol::Grpc => http::http2_client_without_redirects()?,
            _ => http::client_without_redirects()?,
        };
        Ok(Self { client, settings })
    }

    /// An empty batch serves as a health check.
    pub async fn send(&self, spans: &[Span]) -> Result<(), ExportError> {
        let OtlpSettings { url, protocol, headers, timeout, .. } = &self.settings;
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
        check_http_status(response.status())?;
        let (headers, payload) = read(response).await.map_err(down)?;
        let rejected = match protocol {
            Protocol::Protobuf => rejected_in_protobuf(&payload),
            Protocol::Json => rejected_in_json(&payload),
            Protocol::Grpc => {
                check_grpc_status(&headers)?;
                payload.get(GRPC_PREFIX_BYTES..).and_then(rejected_in_protobuf)
            }
        };
        match rejected {
            Some(count @ 1..) => {
                Err(ExportError::Rejected(format!("it rejected {count} of a batch's spans")))
            }
            _ => Ok(()),
        }
    }

    fn encode(&self, spans: &[Span]) -> Result<(&'static str, Vec<u8>), ExportError> {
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
                let json =
                    serde_json::to_vec(&request).map_err(|cause| ExportError::Rejected(cause.to_string()));
                ("application/json", json?)
            }
            Protocol::Grpc => {
                let message = request.encode_to_vec();
                ("application/grpc", [&[0], &(message.len() as u32).to_be_bytes()[..], &message].concat())
            }
        })
    }
}

/// Returns the body, and the headers merged with the trailers, which hold the gRPC status.
async fn read(response: Response) -> reqwest::Result<(HeaderMap, Vec<u8>)> {
    let (mut headers, mut payload) = (response.headers().clone(), Vec::new());
    let mut body = Body::from(response);
    while payload.len() < MAX_RESPONSE_BYTES
        && let Some(frame) = poll_fn(|context| Pin::new(&mut body).poll_frame(context)).await
    {
        match frame?.into_data() {
            Ok(data) => payload.extend_from_slice(&data),
            Err(frame) => headers.extend(frame.into_trailers().unwrap_or_default()),
        }
    }
    Ok((headers, payload))
}

fn down(error: reqwest::Error) -> ExportError {
    if error.is_timeout() {
        return ExportError::Down("it does not answer".into());
    }
    ExportError::Down(format!("it cannot be reached ({})", root_cause(&error.without_url())))
}

fn check_http_status(status: StatusCode) -> Result<(), ExportError> {
    let error = match status.as_u16() {
        200..300 => return Ok(()),
        429 | 502..=504 => ExportError::Busy,
        400 | 413 | 422 | 500 => ExportError::Rejected,
        _ => ExportError::Denied,
    };
    Err(error(format!("it answers HTTP {status}")))
}

fn check_grpc_status(headers: &HeaderMap) -> Result<(), ExportError> {
    let status = headers.get("grpc-status").and_then(|status| status.to_str().ok()?.parse::<u8>().ok());
    let status = status.ok_or_else(|| ExportError::Denied("its answer is not gRPC".into()))?;
    let error = match status {
        0 => return Ok(()),
        // Cancelled, deadline exceeded, resource exhausted, aborted, out of range, unavailable and data loss.
        1 | 4 | 8 | 10 | 11 | 14 | 15 => ExportError::Busy,
        // Not found, permission denied, unimplemented and unauthenticated.
        5 | 7 | 12 | 16 => ExportError::Denied,
        _ => ExportError::Rejected,
    };
    Err(error(format!("it answers gRPC status {status}")))
}

fn rejected_in_protobuf(payload: &[u8]) -> Option<i64> {
    Some(ExportTraceServiceResponse::decode(payload).ok()?.partial_success?.rejected_spans)
}

fn rejected_in_json(payload: &[u8]) -> Option<i64> {
    let count = &serde_json::from_slice::<Value>(payload).ok()?["partialSuccess"]["rejectedSpans"];
    count.as_i64().or_else(|| count.as_str()?.parse().ok())
}
