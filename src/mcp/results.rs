//! `results`: what a run has produced, in pages of bounded size that leave nothing out.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{REPLY_BYTES, Server};
use crate::error::{Error, Result};
use crate::graph::TaskId;
use crate::journal::{Run, RunRecord};
use crate::pattern::Pattern;
use crate::run::{Form, RowOptions, RowReader, row, task_line};
use crate::text::read_text;

/// Leaves room for the reply's other keys.
const PAGE_BYTES: usize = REPLY_BYTES - 200;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ResultsCall {
    /// The run's id or name.
    run: String,
    /// `answer` is the final result, `rows` a map's inputs with their outputs, `tasks` each worker's result or error,
    /// and `plan` a plan's plan.json. The default is the answer if there is one, and otherwise rows or tasks.
    part: Option<ResultPart>,
    /// For rows: SQL that picks them, as in `urgent and team = 'billing'`. Give it again with each cursor.
    r#where: Option<String>,
    /// For rows: one for each member of this list in the output.
    explode: Option<String>,
    /// For rows: the input columns to show.
    keep: Option<Vec<String>>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, strum::EnumString, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
enum ResultPart {
    Answer,
    Rows,
    Tasks,
    Plan,
}

/// Where a page starts: at a row's position or a task's key, and this many bytes into it.
#[derive(Clone, Copy)]
struct Cursor {
    part: ResultPart,
    entry: u64,
    offset: usize,
}

/// A reply's key and its value, and where the next page starts.
type Page = (&'static str, Value, Option<Cursor>);

pub(super) fn page(server: &Server, call: ResultsCall) -> Result<Value> {
    let run = server.find(&call.run)?;
    let RunRecord { pattern, result, status, .. } = run.record()?;
    let pattern = Pattern::from_stored(&pattern)?;
    let wants_records = call.explode.is_some() || call.keep.is_some();
    let options = RowOptions {
        filter: call.r#where,
        explode: call.explode,
        keep: call.keep,
        wants_records,
        picked: None,
    };
    let part = call.part.unwrap_or(match (pattern.rows(), &result) {
        (Some(rows), _)
            if result.is_none() || wants_records || options.filter.is_some() || rows.are_result =>
        {
            ResultPart::Rows
        }
        (_, Some(_)) => ResultPart::Answer,
        (_, None) => ResultPart::Tasks,
    });
    let first = Cursor { part, entry: 0, offset: 0 };
    let at = call.cursor.map_or(Ok(first), |text| Cursor::parse(&text).ok_or_else(stale_cursor))?;
    let plan = pattern.own_folder().map(|folder| folder.join("plan.json"));
    let (key, content, next) = match (at.part, plan, result) {
        (ResultPart::Answer, _, Some(Value::String(text))) => piece(&text, at)?,
        (ResultPart::Answer, _, Some(value)) => piece(&value.to_string(), at)?,
        (ResultPart::Rows, ..) if pattern.rows().is_some() => entries(at, |from| rows(&run, &options, from))?,
        (ResultPart::Tasks, ..) => entries(at, |from| tasks(&run, from))?,
        (ResultPart::Plan, Some(file), _) if is_own_file(server, &file) => piece(&read_text(&file)?, at)?,
        (part, ..) => {
            let [part, status] = [part.into(), <&str>::from(status)];
            return Err(Error::usage(format!("run {} has no {part}; its status is {status}", run.id))
                .with_hint("the part `tasks` has what is done, and `wait` waits for the rest"));
        }
    };
    let next = next.map(|Cursor { part, entry, offset }| format!("{}:{entry}:{offset}", <&str>::from(part)));
    Ok(json!({"run": run.id, "status": status, key: content, "next_cursor": next}))
}

/// The file may have been replaced by a symlink that leads out of the folder.
fn is_own_file(server: &Server, file: &std::path::Path) -> bool {
    let plans = super::start::plans_in_store().ok().and_then(|plans| plans.canonicalize().ok());
    file.canonicalize().is_ok_and(|file| {
        server.policy.folder.holds(&file) || plans.is_some_and(|plans| file.starts_with(plans))
    })
}

/// A row's key is its item's position, and then its place among that item's rows.
fn rows(run: &Run, options: &RowOptions, from: u64) -> Result<Vec<(u64, Value)>> {
    const PLACE_BITS: u32 = 24;
    let (mut reader, mut rows) = (RowReader::new(run, options, Form::Nested)?, Vec::new());
    reader.next = from >> PLACE_BITS;
    while rows.is_empty()
        && let Some(page) = reader.next_page(false)?
    {
        let items = page.chunk_by(|one, other| one.position == other.position);
        let keyed = items.flat_map(|same| (same[0].position << PLACE_BITS..).zip(same));
        rows.extend(keyed.filter(|(key, _)| *key >= from).map(|(key, item)| (key, json!(row(item)))));
    }
    Ok(rows)
}

fn tasks(run: &Run, from: u64) -> Result<Vec<(u64, Value)>> {
    run.read(|tx| {
        let tasks = tx.tasks_after(Some(TaskId(from as i64 - 1)))?;
        tasks.into_iter().map(|task| Ok((task.id.0 as u64, task_line(tx, task)?))).collect()
    })
}

/// As many whole entries as fit, or a piece of one that cannot. `read` gives some from a key on.
fn entries(at: Cursor, read: impl Fn(u64) -> Result<Vec<(u64, Value)>>) -> Result<Page> {
    let (mut page, mut bytes, mut from) = (Vec::new(), 0, at.entry);
    loop {
        let batch = read(from)?;
        if batch.is_empty() {
            return Ok((at.part.into(), page.into(), None));
        }
        for (entry, value) in batch {
            let text = value.to_string();
            bytes += text.len() + 1;
            if page.is_empty() && (bytes > PAGE_BYTES || at.offset > 0) {
                let (key, text, rest) = piece(&text, Cursor { entry, ..at })?;
                return Ok((key, text, rest.or(Some(Cursor { entry: entry + 1, offset: 0, ..at }))));
            }
            if bytes > PAGE_BYTES {
                return Ok((at.part.into(), page.into(), Some(Cursor { entry, ..at })));
            }
            page.push(value);
            from = entry + 1;
        }
    }
}

fn piece(text: &str, at: Cursor) -> Result<Page> {
    let rest = text.get(at.offset..).ok_or_else(stale_cursor)?;
    let mut bytes = 0;
    let end = rest.find(|letter: char| {
        // Its length as JSON, or a little more.
        bytes += match letter {
            '"' | '\\' | '\n' | '\t' => 2,
            '\0'..' ' => 6,
            _ => letter.len_utf8(),
        };
        bytes > PAGE_BYTES
    });
    let next = end.map(|end| Cursor { offset: at.offset + end, ..at });
    Ok(("text", rest[..end.unwrap_or(rest.len())].into(), next))
}

impl Cursor {
    fn parse(text: &str) -> Option<Self> {
        let [part, entry, offset] = Vec::from_iter(text.split(':'))[..] else { return None };
        let entry = entry.parse::<i64>().ok()?.try_into().ok()?;
        Some(Self { part: part.parse().ok()?, entry, offset: offset.parse().ok()? })
    }
}

fn stale_cursor() -> Error {
    Error::usage("that cursor does not fit this run's results")
        .with_hint("pass a `next_cursor` as it came, or leave `cursor` out to start again")
}
