//! A field's choices: written in `--fields`, or listed in a file.

use std::collections::HashSet;
use std::path::Path;

use serde_json::{Value, json};

use super::fault;
use crate::error::{Error, Result};
use crate::record::{InputFormat, Inputs, ReadOptions, column_key};
use crate::text::plain;

/// What the first line of a file of choices says, if it is a header.
const CHOICE_HEADINGS: [&str; 7] = ["choice", "label", "name", "value", "category", "class", "code"];
const DESCRIPTION_HEADINGS: [&str; 6] =
    ["description", "desc", "definition", "meaning", "explanation", "notes"];

pub(super) fn written(field: &str, words: &[&str]) -> Result<Value> {
    let unquoted = |word: &&str| {
        let inner = ['"', '\''].into_iter().find_map(|mark| word.strip_prefix(mark)?.strip_suffix(mark));
        match inner {
            None if word.contains(['[', '{', ':']) => Err(fault(format!(
                "`{field}` has the choice `{word}`, whose punctuation needs double quotes around it"
            ))),
            _ => Ok(inner.unwrap_or(word).to_owned()),
        }
    };
    schema(field, words.iter().map(unquoted).collect::<Result<_>>()?)
}

/// A line for each choice, or a table with the choices in its first column and their descriptions in the others.
pub(super) fn from_file(field: &str, path: &Path) -> Result<Value> {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_table = ["csv", "tsv", "psv", "tab", "xlsx", "xls", "ods", "json", "jsonl"].contains(&&*extension);
    let mut rows = rows(path, is_table, extension.starts_with("json"))?;
    let is_heading = |cell: Option<&String>, words: &[&str]| {
        cell.is_some_and(|cell| {
            words.contains(&column_key(cell).trim_end_matches('s')) || words.contains(&&*column_key(cell))
        })
    };
    let has_header = rows.first().filter(|_| is_table).is_some_and(|first| {
        is_heading(first.first(), &CHOICE_HEADINGS)
            || is_heading(first.first(), &[&column_key(field)])
            || is_heading(first.get(1), &DESCRIPTION_HEADINGS)
    });
    let rows = Vec::from_iter(rows.drain(usize::from(has_header)..).filter(|row| !row.is_empty()));
    if rows.len() < 2 {
        return Err(Error::usage(format!("{} has fewer than two choices for `{field}`", path.display()))
            .with_hint("write a choice on each line"));
    }
    let described = rows.iter().filter_map(|row| {
        let words = Vec::from_iter(row[1..].iter().map(String::as_str).filter(|cell| !cell.is_empty()));
        (!words.is_empty()).then(|| format!("\n- {}: {}", row[0], words.join("; ")))
    });
    let described = String::from_iter(described);
    let mut schema = schema(field, Vec::from_iter(rows.iter().map(|row| row[0].clone())))?;
    if !described.is_empty() {
        schema["description"] = format!("The choices mean:{described}").into();
    }
    Ok(schema)
}

/// The trimmed cells of every row, the first too, since such a file often has no header.
fn rows(path: &Path, is_table: bool, has_keys: bool) -> Result<Vec<Vec<String>>> {
    const MOST_COLUMNS: usize = 8;
    if !is_table || has_keys {
        let format = (!is_table).then_some(InputFormat::Text);
        return read(path, ReadOptions { lines: !is_table, format, ..ReadOptions::default() });
    }
    // The reader takes as many names as the widest row has cells, and refuses any other number.
    let with_width = |width| {
        let names = (1..=width).map(|number| format!("column {number}"));
        read(path, ReadOptions { column_names: Some(names.collect()), ..ReadOptions::default() })
    };
    (2..=MOST_COLUMNS).rev().map(with_width).find(Result::is_ok).unwrap_or_else(|| with_width(1))
}

fn read(path: &Path, options: ReadOptions) -> Result<Vec<Vec<String>>> {
    let mut rows = Vec::new();
    Inputs::open(&[path.into()], options)?.read(&mut |record| {
        rows.push(Vec::from_iter(record.fields.values().map(|cell| plain(cell).trim().to_owned())));
        Ok(())
    })?;
    Ok(rows)
}

fn schema(field: &str, words: Vec<String>) -> Result<Value> {
    let mut seen = HashSet::new();
    if let Some(word) = words.iter().find(|word| word.is_empty() || !seen.insert(*word)) {
        return Err(fault(format!("`{field}` has an empty or repeated choice: `{word}`")));
    }
    // `01` is a code, not a number.
    let as_number = |word: &String| word.parse::<i64>().ok().filter(|number| number.to_string() == *word);
    Ok(match words.iter().map(as_number).collect::<Option<Vec<_>>>() {
        Some(numbers) => json!({"type": "integer", "enum": numbers}),
        None => json!({"type": "string", "enum": words}),
    })
}
