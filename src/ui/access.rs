//! Access control: only local clients with the token, and no cross-origin requests.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::api_error::ApiError;
use crate::error::{Error, Result};
use crate::text::hex;

const TOKEN_BYTES: usize = 24;

/// On every response that does not set its own.
const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub(super) struct Access {
    port: u16,
    token: String,
    /// Browsers send it to every port of this host, so it opens only the page's own files, which hold no data.
    cookie: String,
}

impl Access {
    pub fn new(port: u16) -> Result<Self> {
        Ok(Self { port, token: random_text()?, cookie: random_text()? })
    }

    pub fn address(&self) -> String {
        format!("http://127.0.0.1:{}/?token={}", self.port, self.token)
    }

    /// Browsers send a host's cookies to all its ports, so two dashboards need two names.
    fn cookie_prefix(&self) -> String {
        format!("ganger-{}=", self.port)
    }

    /// Returns whether the token was in the address.
    fn admit(&self, request: &Request) -> Result<bool, ApiError> {
        let text = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
        let host = text(header::HOST).unwrap_or_default();
        // Any other host name could be a DNS rebinding attack.
        let (name, port) = host.rsplit_once(':').unwrap_or((host, "80"));
        if !["127.0.0.1", "localhost"].contains(&name) || port.parse() != Ok(self.port) {
            let error = Error::usage(format!("the dashboard does not answer to the host `{host}`"));
            return Err(ApiError::new(
                StatusCode::FORBIDDEN,
                error.with_hint(format!("use 127.0.0.1:{}", self.port)),
            ));
        }
        if text(header::ORIGIN).is_some_and(|origin| origin.strip_prefix("http://") != Some(host)) {
            return Err(ApiError::new(
                StatusCode::FORBIDDEN,
                Error::usage("a page of another origin may not ask"),
            ));
        }
        let mut pairs = request.uri().query().unwrap_or_default().split('&');
        if pairs.any(|pair| matches(&self.token, pair.strip_prefix("token="))) {
            return Ok(true);
        }
        let mut cookies = text(header::COOKIE).unwrap_or_default().split(';');
        let is_for_data = request.uri().path().starts_with("/api/");
        if !is_for_data
            && cookies.any(|cookie| matches(&self.cookie, cookie.trim().strip_prefix(&self.cookie_prefix())))
            || matches(
                &self.token,
                text(header::AUTHORIZATION).and_then(|value| value.strip_prefix("Bearer ")),
            )
        {
            return Ok(false);
        }
        let error = Error::usage("the token is missing or wrong")
            .with_hint("open the whole address that `ganger ui` printed; each start has a new token");
        Err(ApiError::new(StatusCode::UNAUTHORIZED, error))
    }
}

fn random_text() -> Result<String> {
    let mut bytes = [0_u8; TOKEN_BYTES];
    getrandom::fill(&mut bytes).map_err(|cause| Error::system(format!("cannot make a token: {cause}")))?;
    Ok(hex(&bytes))
}

/// Compares in constant time.
fn matches(secret: &str, given: Option<&str>) -> bool {
    given.filter(|given| given.len() == secret.len()).is_some_and(|given| {
        given.bytes().zip(secret.bytes()).fold(0, |sum, (a, b)| std::hint::black_box(sum | (a ^ b))) == 0
    })
}

pub(super) async fn guard(State(access): State<Arc<Access>>, request: Request, next: Next) -> Response {
    let (mut response, needs_cookie) = match access.admit(&request) {
        Ok(is_in_address) => (next.run(request).await, is_in_address),
        Err(api_error) if wants_page(&request) => (api_error.into_page(), false),
        Err(api_error) => (api_error.into_response(), false),
    };
    let headers = response.headers_mut();
    for (name, value) in HEADERS {
        headers.entry(HeaderName::from_static(name)).or_insert(HeaderValue::from_static(value));
    }
    let cookie = format!("{}{}; Path=/; HttpOnly; SameSite=Strict", access.cookie_prefix(), access.cookie);
    if needs_cookie && let Ok(cookie) = HeaderValue::try_from(cookie) {
        headers.insert(header::SET_COOKIE, cookie);
    }
    response
}

fn wants_page(request: &Request) -> bool {
    let accepted = request.headers().get(header::ACCEPT).and_then(|value| value.to_str().ok());
    accepted.is_some_and(|accepted| accepted.contains("text/html"))
}
