//! What is served as a file: a map's rows, and what a run's tools made.

use std::fs;
use std::path::Path;

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use serde::Deserialize;

use super::api_error::{ApiError, QueryArgs, Reply, RunName};
use super::store::Store;
use crate::error::{Error, Result};
use crate::journal::Run;
use crate::record::OutputFormat;

/// The content security policy of artifacts: an SVG in its own tab can neither run scripts nor load anything.
const INERT: &str = "sandbox; default-src 'none'; style-src 'unsafe-inline'";
const BYTES: &str = "application/octet-stream";

#[derive(Deserialize)]
pub(super) struct ExportQuery {
    format: OutputFormat,
}

pub(super) async fn export(
    State(store): State<Store>,
    name: RunName,
    export: QueryArgs<ExportQuery>,
) -> Reply<impl IntoResponse> {
    let format = export?.format;
    store
        .with_run(name, move |run| {
            let folder = tempfile::tempdir_in(run.store_folder())
                .map_err(|cause| Error::system(format!("cannot make a folder for the export: {cause}")))?;
            let name = format!("{}.{format}", run.id);
            let file = folder.path().join(&name);
            crate::run::export(run, &file, false, &Default::default(), &())?;
            let disposition = format!("attachment; filename=\"{name}\"");
            Ok((
                [(header::CONTENT_TYPE, BYTES.to_owned()), (header::CONTENT_DISPOSITION, disposition)],
                read(&file)?,
            ))
        })
        .await
}

#[derive(Deserialize)]
pub(super) struct ArtifactQuery {
    name: String,
}

pub(super) async fn artifact(
    State(store): State<Store>,
    run: RunName,
    artifact: QueryArgs<ArtifactQuery>,
) -> Reply<impl IntoResponse> {
    let name = artifact?.0.name;
    store
        .with_run(run, move |run| {
            // Accepting only listed names prevents path traversal.
            if !artifact_names(run).contains(&name) {
                return Err(ApiError::not_found(format!("run {} made no file `{name}`", run.id)));
            }
            let media_type = if name.ends_with(".svg") { "image/svg+xml" } else { BYTES };
            let headers = [(header::CONTENT_TYPE, media_type), (header::CONTENT_SECURITY_POLICY, INERT)];
            Ok((headers, read(&run.artifacts().join(name))?))
        })
        .await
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
