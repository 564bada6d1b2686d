//! `read_file`: numbered lines of a text file, a document or a workbook, and the pictures among them.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::lines::{is_binary, next_line};
use super::scope::Scope;
use super::{MAX_FILE_BYTES, MAX_OUTPUT_BYTES, READ_FILE};
use crate::model::ToolSpec;
use crate::picture::Picture;
use crate::record::{self, WholeDocument};
use crate::text::counted;
use crate::tool::typed::parse_arguments;
use crate::tool::{Caller, Tool, run_blocking, schema_of};

const ABOUT: &str = "Read a text, PDF, Office or image file. Each line comes after its number and a tab.";

const MAX_PICTURES: usize = 4;
const DEFAULT_LINES: u64 = 2000;
const MAX_LINE_BYTES: u64 = 20_000;
/// The most that one call reads, since a blocking read cannot be cancelled.
const MAX_SCAN_MIB: u64 = 256;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// The file, relative to the working folder.
    path: String,
    /// The first line to show, counted from 1.
    offset: Option<u64>,
    /// The most lines to show.
    limit: Option<u64>,
}

pub(super) struct ReadFile(pub Arc<Scope>);

/// Some lines, and the pictures that stand at them.
type Page = (String, Vec<Picture>);

#[async_trait]
impl Tool for ReadFile {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new(READ_FILE, ABOUT, schema_of::<Arguments>())
    }

    fn only_reads(&self) -> bool {
        true
    }

    async fn call(&self, arguments: Value, caller: &Caller) -> Result<String, String> {
        Ok(self.call_with_pictures(arguments, caller).await?.0)
    }

    async fn call_with_pictures(&self, arguments: Value, caller: &Caller) -> Result<Page, String> {
        let (arguments, scope, caller) = (parse_arguments(arguments)?, Arc::clone(&self.0), caller.clone());
        run_blocking(move || read(&scope, arguments, &caller)).await
    }
}

fn read(
    scope: &Scope,
    Arguments { path, offset, limit }: Arguments,
    caller: &Caller,
) -> Result<Page, String> {
    let place = scope.readable(&path)?;
    if let Some(readers) = scope.lock_versions().get_mut(&place.path) {
        readers.insert(caller.task.clone());
    }
    let first = offset.unwrap_or(1).max(1);
    let limit = limit.filter(|&limit| limit > 0).unwrap_or(DEFAULT_LINES);
    let page = place.open_file().and_then(|file| page(file, &path, first, limit));
    page.map_err(|cause| format!("cannot read {path}: {cause}"))
}

fn numbered(text: impl Read, first: u64, limit: u64) -> io::Result<String> {
    let mut reader = BufReader::new(text.take(MAX_SCAN_MIB << 20));
    if is_binary(&mut reader)? {
        return Err(io::Error::other("it is binary, not text"));
    }
    let (mut page, mut number) = (String::new(), 0);
    while let Some(line) = next_line(&mut reader, MAX_LINE_BYTES)? {
        number += 1;
        if number < first {
            continue;
        }
        if number - first == limit || page.len() + line.len() > MAX_OUTPUT_BYTES {
            return Ok(format!("{page}[there is more: go on with offset {number}]"));
        }
        page.push_str(&format!("{number}\t{line}\n"));
    }
    if reader.get_ref().limit() == 0 {
        page.push_str(&format!("[cut: only the first {MAX_SCAN_MIB} MiB of a file can be read]"));
    } else if page.is_empty() {
        page = format!("[the file has {}]", counted(number, "line"));
    }
    Ok(page)
}

/// Decodes the file as the corpus does, so that both number its lines alike. Plain text that is too large for
/// that, or partly damaged, is streamed.
fn page(mut file: File, name: &str, first: u64, limit: u64) -> io::Result<Page> {
    let size = file.metadata()?.len();
    let needs_extraction = record::needs_extraction(Path::new(name)) || record::is_image(Path::new(name));
    if needs_extraction && size > MAX_SCAN_MIB << 20 {
        return Err(io::Error::other(format!("it is larger than {MAX_SCAN_MIB} MiB")));
    }
    if needs_extraction || size <= MAX_FILE_BYTES {
        match record::whole_document(file.try_clone()?, name) {
            Ok(mut document) => {
                let notes = document.notes.iter().filter(|_| needs_extraction);
                document.text.extend(notes.map(|note| format!("\n[{note}]")));
                return with_pictures(&document, first, limit);
            }
            Err(problem) if needs_extraction => return Err(io::Error::other(problem.in_words())),
            Err(_) => file.rewind()?,
        }
    }
    Ok((numbered(file, first, limit)?, Vec::new()))
}

/// The page ends early if it would hold too many pictures.
fn with_pictures(document: &WholeDocument, first: u64, limit: u64) -> io::Result<Page> {
    let WholeDocument { text, pictures, .. } = document;
    let line_of = |caption: &str| text.lines().position(|line| line == caption).unwrap_or(0) as u64 + 1;
    let placed = pictures.iter().map(|file| (line_of(&file.picture.caption), file));
    let mut placed = Vec::from_iter(placed.filter(|(line, _)| *line >= first).take(MAX_PICTURES + 1));
    let limit = placed.get(MAX_PICTURES).map_or(limit, |(line, _)| limit.min(line - first).max(1));
    let lines = numbered(text.as_bytes(), first, limit)?;
    placed.retain(|(line, _)| line - first < limit.min(lines.lines().count() as u64));
    if placed.is_empty() {
        return Ok((lines, Vec::new()));
    }
    let pictures = placed.iter().map(|(_, file)| file.load()).collect::<io::Result<Vec<_>>>()?;
    let lines = if text.is_empty() { "" } else { &lines };
    Ok((format!("[with {}, shown after this]\n{lines}", counted(pictures.len() as u64, "picture")), pictures))
}
