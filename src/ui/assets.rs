//! The page's files, which are built into the binary.

use axum::http::{Uri, header};
use axum::response::{Html, IntoResponse};

use super::api_error::{ApiError, Reply};

macro_rules! embedded {
    ($($name:literal),* $(,)?) => {
        &[$((concat!("/assets/", $name), include_str!(concat!("page/", $name)))),*]
    };
}

const ASSETS: &[(&str, &str)] = embedded![
    "actions.js",
    "address.js",
    "api.js",
    "cells.js",
    "detail.js",
    "diagram.js",
    "dom.js",
    "filters.js",
    "focus.js",
    "format.js",
    "heading.js",
    "icon.svg",
    "keys.js",
    "layout.css",
    "main.js",
    "parts.css",
    "parts.js",
    "questions.js",
    "row.js",
    "steering.js",
    "theme.css",
    "theme.js",
    "value.js",
    "views.css",
    "views/activity.js",
    "views/analytics.js",
    "views/build.js",
    "views/compare.js",
    "views/graph.js",
    "views/overview.js",
    "views/plan.js",
    "views/rows.js",
    "views/runs.js",
    "views/scores.js",
    "views/tasks.js",
    "views/timeline.js",
];

pub(super) async fn page() -> Html<&'static str> {
    Html(include_str!("page/index.html"))
}

pub(super) async fn asset(address: Uri) -> Reply<impl IntoResponse> {
    let found = ASSETS.iter().find(|(path, _)| *path == address.path());
    let (path, text) =
        found.ok_or_else(|| ApiError::not_found(format!("there is no file {}", address.path())))?;
    let media_type = match path.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Ok(([(header::CONTENT_TYPE, media_type)], *text))
}
