//! Reads the rows of one SELECT from a SQLite file.
//!
//! They are copied to a temporary file first, so that every pass over the input sees the same rows.

mod open;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};

use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode};
use serde_json::Value;
use tempfile::NamedTempFile;

pub(super) use self::open::leave_out_journals;
use super::archive::MAX_UNPACKED_GIB;
use super::sink::Sink;
use super::source::{Converted, Source};
use super::types::{ColumnType, base64, float};
use super::{MAX_RECORD_BYTES, MAX_RECORD_MIB};
use crate::error::{Error, Result};
use crate::text::abridged;

const MOST_NAMED: usize = 30;

/// The copy has a JSON array on each line: the names, and then each row. A blob is a list of its Base64.
pub(super) fn convert(source: &Source, query: Option<&str>) -> Result<Converted> {
    open::with_connection(source, |connection| {
        let tables = tables(connection).map_err(|cause| refusal(source, &cause, &[]))?;
        let query = query.map_or_else(|| only_table(source, &tables), |query| Ok(query.into()))?;
        let text = copy_rows(source, connection, &query, &tables)?.into_temp_path();
        Ok(Converted { text, notes: Vec::new(), sheet: None, pictures: Vec::new() })
    })
}

pub(super) fn read(source: &Source, copy: &Converted, sink: &mut Sink<'_>) -> Result<()> {
    let uncopied = |cause| source.uncopied(&cause);
    let mut lines = BufReader::new(File::open(&copy.text).map_err(uncopied)?).lines();
    let names: Vec<String> =
        serde_json::from_str(&lines.next().transpose().map_err(uncopied)?.unwrap_or_default())?;
    let columns = sink.add_columns(source.name(), names.iter().map(String::as_str))?;
    // For each column, whether it has a blob and whether it has any other value.
    let mut seen = vec![(false, false); columns.len()];
    for (number, line) in (1_u64..).zip(lines) {
        let mut values: Vec<Value> = serde_json::from_str(&line.map_err(uncopied)?)?;
        for (value, (has_blob, has_other)) in values.iter_mut().zip(&mut seen) {
            match value.get_mut(0).map(Value::take) {
                Some(text) => (*value, *has_blob) = (text, true),
                None => *has_other |= !value.is_null(),
            }
        }
        sink.row(format!("{} row {number}", source.name()), columns.iter().cloned().zip(values).collect())?;
    }
    if seen.iter().any(|(has_blob, _)| *has_blob) {
        sink.note(source.name(), "binary values are read as Base64 text");
    }
    for (column, _) in columns.into_iter().zip(seen).filter(|(_, seen)| *seen == (true, false)) {
        sink.layout.details.types.entry(column).or_insert(ColumnType::Binary);
    }
    Ok(())
}

struct Table {
    name: String,
    is_view: bool,
}

fn tables(connection: &Connection) -> rusqlite::Result<Vec<Table>> {
    let mut statement = connection.prepare(
        r"SELECT name, type = 'view' FROM pragma_table_list
          WHERE schema = 'main' AND type != 'shadow' AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name",
    )?;
    statement.query_map([], |row| Ok(Table { name: row.get(0)?, is_view: row.get(1)? }))?.collect()
}

fn only_table(source: &Source, tables: &[Table]) -> Result<String> {
    let select = |table: &Table| format!("SELECT * FROM \"{}\"", table.name.replace('"', "\"\""));
    let stored = Vec::from_iter(tables.iter().filter(|table| !table.is_view));
    match (&stored[..], tables) {
        ([only], _) => Ok(select(only)),
        (_, []) => Err(Error::usage(format!("{} has no tables", source.name()))
            .with_hint("check that this is the right file")),
        (_, [first, ..]) => {
            Err(Error::usage(format!("{} has several tables: {}", source.name(), listed(tables)))
                .with_hint(format!("say which rows to read, as in --query '{}'", select(first))))
        }
    }
}

fn listed(tables: &[Table]) -> String {
    abridged(&Vec::from_iter(tables.iter().map(|table| table.name.clone())), MOST_NAMED)
}

fn copy_rows(
    source: &Source,
    connection: &mut Connection,
    query: &str,
    tables: &[Table],
) -> Result<NamedTempFile> {
    let (refused, uncopied) = (|cause| refusal(source, &cause, tables), |cause| source.uncopied(&cause));
    open::allow_only_reading(connection).map_err(refused)?;
    let mut statement = connection.prepare(query).map_err(refused)?;
    let names = Vec::from_iter(statement.column_names().map(String::from));
    let is_pragma = names == ["data_version"] && query.to_lowercase().contains("pragma");
    if names.is_empty() || is_pragma || statement.is_explain() != 0 || !statement.readonly() {
        return Err(not_a_select());
    }
    let mut out = BufWriter::new(NamedTempFile::new().map_err(uncopied)?);
    writeln!(out, "{}", serde_json::to_string(&names)?).map_err(uncopied)?;
    // A recursive query may never end.
    let size = source.bytes()?.metadata().map_or(0, |file| file.len());
    let limit = size.saturating_mul(8).max(MAX_UNPACKED_GIB << 30);
    let (mut rows, mut number, mut written) = (statement.query([]).map_err(refused)?, 0_u64, 0);
    while let Some(row) = rows.next().map_err(refused)? {
        number += 1;
        let unfit = |problem: String, hint| {
            Error::usage(problem).with_hint(hint).at(format!("{} row {number}", source.name()))
        };
        let value = |(at, name): (usize, &String)| {
            Ok(match row.get_ref(at).map_err(refused)? {
                ValueRef::Null => Value::Null,
                ValueRef::Integer(number) => number.into(),
                ValueRef::Real(number) => float(number),
                ValueRef::Blob(bytes) => vec![base64(bytes)].into(),
                ValueRef::Text(bytes) => str::from_utf8(bytes)
                    .map_err(|_| {
                        unfit(
                            format!("the column {name:?} has text that is not UTF-8"),
                            "leave it out with --query, or CAST it AS BLOB",
                        )
                    })?
                    .into(),
            })
        };
        let line = serde_json::to_string(&names.iter().enumerate().map(value).collect::<Result<Vec<_>>>()?)?;
        written += line.len() as u64;
        if line.len() > MAX_RECORD_BYTES || written > limit {
            let problem = format!(
                "the text exceeds the limit of {MAX_RECORD_MIB} MiB in a row or {} GiB in all",
                limit >> 30
            );
            return Err(unfit(problem, "select less with --query"));
        }
        writeln!(out, "{line}").map_err(uncopied)?;
    }
    out.into_inner().map_err(|cause| source.uncopied(cause.error()))
}

fn not_a_select() -> Error {
    Error::usage("--query takes one SELECT, which changes nothing")
        .with_hint("write it as in --query 'SELECT * FROM tickets'")
}

fn refusal(source: &Source, cause: &rusqlite::Error, tables: &[Table]) -> Error {
    match (cause, cause.sqlite_error_code()) {
        (rusqlite::Error::MultipleStatement, _) | (_, Some(ErrorCode::AuthorizationForStatementDenied)) => {
            not_a_select()
        }
        (_, Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt)) => source.damaged(cause),
        (_, Some(ErrorCode::DatabaseBusy | ErrorCode::ReadOnly)) => open::being_written(source),
        _ => Error::usage(format!("cannot query {}: {cause}", source.name()))
            .with_hint(format!("give --query one SELECT from its tables: {}", listed(tables))),
    }
}
