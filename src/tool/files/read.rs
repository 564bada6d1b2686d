//! `read_file`: numbered lines of a text file, a PDF or a Word file.

use std::fs::File;
use std::io::{self, BufReader, Read};

use schemars::JsonSchema;
use serde::Deserialize;

use super::MAX_OUTPUT_BYTES;
use super::lines::{is_binary, next_line};
use super::scope::Scope;
use crate::record::{Inputs, ReadOptions};
use crate::text::counted;

pub(super) const ABOUT: &str = "Read a text, PDF or Word file. Each line comes after its number and a tab.";

const DEFAULT_LINES: u64 = 2000;
const MAX_LINE_BYTES: u64 = 20_000;
/// How far into a file a call goes, since a blocking read cannot be called off.
const MAX_SCAN_MIB: u64 = 256;
const DOCUMENTS: [&str; 3] = ["pdf", "docx", "docm"];

#[derive(Deserialize, JsonSchema)]
pub(super) struct Arguments {
    /// The file, relative to the working folder.
    path: String,
    /// The first line to show, counted from 1.
    offset: Option<u64>,
    /// The most lines to show.
    limit: Option<u64>,
}

pub(super) fn read(scope: &Scope, Arguments { path, offset, limit }: Arguments) -> Result<String, String> {
    let place = scope.readable(&path)?;
    let first = offset.unwrap_or(1).max(1);
    let limit = limit.filter(|&limit| limit > 0).unwrap_or(DEFAULT_LINES);
    let extension = place.path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let page = place.open_file().and_then(|file| {
        if DOCUMENTS.contains(&extension.as_str()) {
            numbered(document_text(file, &path, &extension)?.as_bytes(), first, limit)
        } else {
            numbered(file, first, limit)
        }
    });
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

/// The readers open files by name, so they get a copy of the one that was allowed.
fn document_text(file: File, name: &str, extension: &str) -> io::Result<String> {
    if file.metadata()?.len() > MAX_SCAN_MIB << 20 {
        return Err(io::Error::other(format!("it is larger than {MAX_SCAN_MIB} MiB")));
    }
    let mut copy = tempfile::Builder::new().suffix(&format!(".{extension}")).tempfile()?;
    io::copy(&mut file.take(MAX_SCAN_MIB << 20), &mut copy)?;
    let renamed = |message: &str| message.replace(&*copy.path().to_string_lossy(), name);

    let mut text = String::new();
    let layout = Inputs::open(&[copy.path().to_owned()], ReadOptions::default())
        .and_then(|inputs| {
            inputs.read(&mut |record| {
                text.extend(record.fields.get("text").and_then(|text| text.as_str()));
                record.problem.map_or(Ok(()), |problem| Err(crate::error::Error::usage(problem)))
            })
        })
        .map_err(|cause| io::Error::other(renamed(&cause.to_string())))?;
    text.extend(layout.notes.iter().map(|note| format!("\n[{}]", renamed(note))));
    Ok(text)
}
