//! What is served as a file: a map's rows, a row's pictures, and what a run's tools made.

use std::fs;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use axum::http::header::{self, HeaderName};
use axum::response::{IntoResponse, Response};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::Value;

use super::api_error::{ApiError, Reply};
use super::options::Options;
use super::rows;
use crate::error::{Error, Result};
use crate::journal::Run;
use crate::record::OutputFormat;
use crate::run::review::find_row;
use crate::run::{self, Event, Level, Observer, RowOptions};

/// The content security policy of artifacts: an SVG in its own tab can neither run scripts nor load anything.
const INERT: &str = "sandbox; default-src 'none'; style-src 'unsafe-inline'";
const BYTES: &str = "application/octet-stream";

/// The header that has what the user should know of an export, percent-encoded, a note to a line.
const NOTES: HeaderName = HeaderName::from_static("ganger-notes");

#[derive(Default)]
struct Notes(Mutex<Vec<String>>);

impl Observer for Notes {
    fn observe(&self, event: Event<'_>) {
        if let Event::Note { level: Level::Note | Level::Warning, text } = event {
            self.0.lock().unwrap_or_else(PoisonError::into_inner).push(text.into());
        }
    }
}

/// The rows that the same options list, in the same order; or with `of=groups`, the groups' answers.
pub(super) fn export(run: &Run, options: &Options) -> Reply<Response> {
    let format = options.text("format").and_then(|name| OutputFormat::deserialize(Value::from(name)).ok());
    let format = format.ok_or_else(|| Error::usage("the format must be csv, jsonl, xlsx or parquet"))?;
    let wants_records = options.text("of") != Some("groups");
    let picked = wants_records.then(|| rows::query(options)?.find(run)).transpose()?.map(Into::into);
    let folder = tempfile::tempdir_in(run.store_folder())
        .map_err(|cause| Error::system(format!("cannot make a folder for the export: {cause}")))?;
    let (name, notes) = (format!("{}.{format}", run.id), Notes::default());
    let file = folder.path().join(&name);
    run::export(run, &file, false, &RowOptions { wants_records, picked, ..RowOptions::default() }, &notes)?;
    let notes = notes.0.into_inner().unwrap_or_else(PoisonError::into_inner).join("\n");
    let headers = [
        (header::CONTENT_TYPE, BYTES.to_owned()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}\"")),
        (NOTES, utf8_percent_encode(&notes, NON_ALPHANUMERIC).to_string()),
    ];
    Ok((headers, read(&file)?).into_response())
}

pub(super) fn picture(run: &Run, options: &Options) -> Reply<Response> {
    let item = find_row(run, options.number("row")?.unwrap_or(0))?;
    let picture = item.pictures.into_iter().nth(options.number("number")?.unwrap_or(0));
    let mut picture = picture.ok_or_else(|| ApiError::not_found("the row has no such picture".into()))?;
    run.read(|tx| tx.load_picture(&mut picture))?;
    Ok(([(header::CONTENT_TYPE, picture.media_type())], picture.bytes().to_vec()).into_response())
}

pub(super) fn artifact(run: &Run, options: &Options) -> Reply<Response> {
    let name = options.text("name").unwrap_or_default();
    // Accepting only listed names prevents path traversal.
    if !artifact_names(run).iter().any(|listed| listed == name) {
        return Err(ApiError::not_found(format!("run {} made no file `{name}`", run.id)));
    }
    let media_type = if name.ends_with(".svg") { "image/svg+xml" } else { BYTES };
    let headers = [(header::CONTENT_TYPE, media_type), (header::CONTENT_SECURITY_POLICY, INERT)];
    Ok((headers, read(&run.artifacts().join(name))?).into_response())
}

/// Links are left out, since they could lead anywhere.
pub(super) fn artifact_names(run: &Run) -> Vec<String> {
    let entries = run.artifacts().read_dir().into_iter().flatten().flatten();
    let files = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()));
    let mut names = Vec::from_iter(files.filter_map(|file| file.file_name().into_string().ok()));
    names.sort();
    names
}

fn read(file: &Path) -> Result<Vec<u8>> {
    fs::read(file).map_err(|cause| Error::system(format!("cannot read {}: {cause}", file.display())))
}
