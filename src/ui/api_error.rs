//! Errors as HTTP has them: a status, and JSON with the `error` and a `hint`.

use axum::Json;
use axum::extract::rejection::{JsonRejection, PathRejection, QueryRejection};
use axum::extract::{Path, Query};
use axum::http::{Method, StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Response};
use serde_json::{Value, json};

use super::markdown;
use crate::error::{Error, ErrorKind};

pub(super) type Reply<T = Json<Value>> = Result<T, ApiError>;

// Handlers take what they extract as results, so that a malformed request is refused in the same form as any other.
pub(super) type RunName = Result<Path<String>, PathRejection>;
pub(super) type QueryArgs<T> = Result<Query<T>, QueryRejection>;
pub(super) type Body<T> = Result<Json<T>, JsonRejection>;

pub(super) struct ApiError {
    status: StatusCode,
    error: Error,
}

impl ApiError {
    pub fn new(status: StatusCode, error: Error) -> Self {
        Self { status, error }
    }

    /// For a browser that may not load the page's own files.
    pub fn into_page(self) -> Response {
        let words = format!("# The dashboard cannot open\n\n{}", self.error.in_words());
        let page = include_str!("page/refusal.html").replace("{words}", &markdown::render(&words));
        let policy = [(header::CONTENT_SECURITY_POLICY, "default-src 'none'; style-src 'unsafe-inline'")];
        (self.status, policy, Html(page)).into_response()
    }

    /// The request was valid, but does not suit the run as it stands.
    pub fn conflict(error: Error) -> Self {
        Self::new(StatusCode::CONFLICT, error)
    }

    pub fn not_found(message: String) -> Self {
        Self::new(StatusCode::NOT_FOUND, Error::usage(message))
    }
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        match error.kind() {
            ErrorKind::Usage => Self::new(StatusCode::BAD_REQUEST, error),
            _ => Self::new(StatusCode::INTERNAL_SERVER_ERROR, error),
        }
    }
}

macro_rules! malformed {
    ($($rejection:ty),*) => {$(
        impl From<$rejection> for ApiError {
            fn from(rejection: $rejection) -> Self {
                Error::usage(format!("the request is malformed: {}", rejection.body_text())).into()
            }
        }
    )*};
}
malformed!(JsonRejection, PathRejection, QueryRejection);

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (self.status, Json(json!({"error": self.error.to_string(), "hint": self.error.hint()})))
            .into_response()
    }
}

pub(super) async fn no_such_address(address: Uri) -> ApiError {
    let error =
        Error::usage(format!("there is nothing at {}", address.path())).with_hint("the runs are at /");
    ApiError::new(StatusCode::NOT_FOUND, error)
}

pub(super) async fn wrong_method(method: Method, address: Uri) -> ApiError {
    ApiError::new(
        StatusCode::METHOD_NOT_ALLOWED,
        Error::usage(format!("{} does not take {method}", address.path())),
    )
}
