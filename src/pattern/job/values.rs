//! What a job's placeholders stand for: its variables, the item, and earlier results.

use serde_json::Value;

use super::{Action, FAN, FanItem, JobSpec, TaskIds, TaskSpec, fan};
use crate::error::{Error, Result, closest};
use crate::journal::RunTx;
use crate::pattern::placeholder::{Piece, Template, is_blank};
use crate::record::{column_key, exact_json};
use crate::text::{one_line, plain};

const ITEM: &str = "item";
const NO_RESULT: &str = "(no result)";

/// A value, or a message that it is missing, which fails only this task.
pub(super) type Lookup<T> = std::result::Result<T, String>;

pub(super) struct Values<'a> {
    job: &'a JobSpec,
    tx: &'a RunTx<'a>,
    graph: TaskIds,
    item: Option<&'a FanItem>,
    /// A merge goes on without the tasks that did not succeed.
    is_lenient: bool,
}

pub(super) fn is_result(path: &[String]) -> bool {
    path.first().is_some_and(|name| name == "results")
}

pub(super) fn is_item(path: &[String]) -> bool {
    path.first().is_some_and(|name| name == ITEM)
}

impl<'a> Values<'a> {
    pub fn for_task(job: &'a JobSpec, tx: &'a RunTx<'a>, item: Option<&'a FanItem>) -> Result<Self> {
        Ok(Self { job, tx, graph: TaskIds::of(tx)?, item, is_lenient: false })
    }

    pub fn for_merge(job: &'a JobSpec, tx: &'a RunTx<'a>) -> Result<Self> {
        Ok(Self { is_lenient: true, ..Self::for_task(job, tx, None)? })
    }

    pub fn fill(&self, template: &Template) -> Result<Lookup<String>> {
        let mut prompt = String::new();
        for piece in &template.0 {
            match piece {
                Piece::Text(text) => prompt += text,
                Piece::Value(path) => match self.value(path)? {
                    Some(value) => prompt += &plain(&value),
                    None if self.is_lenient => prompt += NO_RESULT,
                    None => return Ok(Err(format!("there is no `{}` to put in the prompt", path.join(".")))),
                },
                Piece::Record => {}
            }
        }
        Ok(Ok(prompt))
    }

    /// The result of a task. That of one with `for_each` is the list of its workers' results.
    pub fn result(&self, position: usize) -> Result<Option<Value>> {
        let task = self.tx.task(self.graph.task(position))?;
        if task.kind != FAN {
            return Ok(task.result);
        }
        let results = fan::workers(self.tx, task.id)
            .filter_map(|worker| worker.map(|worker| worker.result).transpose());
        Ok(Some(Value::Array(results.collect::<Result<_>>()?)))
    }

    /// A list, or the lines of a text.
    pub fn list(&self, position: usize, keys: &[String]) -> Result<Lookup<Vec<Value>>> {
        let name = [&["results".into(), self.job.tasks[position].id.clone()], keys].concat().join(".");
        let result = self.result(position)?.unwrap_or_default();
        Ok(match look_up(&result, keys) {
            Some(Value::Array(items)) => Ok(items),
            Some(Value::String(text)) => Ok(lines(&text)),
            // JSON Lines, of which there is only one.
            Some(record @ Value::Object(_)) if keys.is_empty() => Ok(vec![record]),
            Some(other) => Err(format!("`{name}` is not a list, but {}", one_line(&other.to_string(), 200))),
            None => Err(format!("there is no `{name}` in {}", one_line(&plain(&result), 200))),
        })
    }

    fn value(&self, path: &[String]) -> Result<Option<Value>> {
        Ok(match path {
            [_, id, keys @ ..] if is_result(path) => {
                let position = self.job.tasks.iter().position(|task| task.id == *id);
                let result = position.map(|position| self.result(position)).transpose()?.flatten();
                result.and_then(|result| look_up(&result, keys))
            }
            [_, keys @ ..] if is_item(path) => self.item.and_then(|item| look_up(&item.value, keys)),
            [name] if name == "index" => self.item.map(|item| item.index.into()),
            [name, keys @ ..] => self.job.vars.get(name).and_then(|value| look_up(value, keys)),
            [] => None,
        })
    }
}

/// Whether the prompt would say nothing about its item.
pub(super) fn is_blank_in(prompt: &Template, item: &FanItem) -> bool {
    let used = Vec::from_iter(
        prompt.paths().filter(|path| is_item(path)).map(|path| look_up(&item.value, &path[1..])),
    );
    if used.is_empty() {
        is_blank(&item.value)
    } else {
        used.iter().all(|value| value.as_ref().is_some_and(is_blank))
    }
}

/// The members of a list in JSON, or else the lines, each of which may be a JSON object.
fn lines(text: &str) -> Vec<Value> {
    if let Ok(Value::Array(items)) = exact_json(text) {
        return items;
    }
    let item = |line: &str| exact_json(line).ok().filter(Value::is_object).unwrap_or_else(|| line.into());
    text.lines().filter(|line| !line.trim().is_empty()).map(item).collect()
}

/// Keys match in any letter case. In a list, one that is no index is looked up in each member.
fn look_up(value: &Value, keys: &[String]) -> Option<Value> {
    let Some((key, rest)) = keys.split_first() else { return Some(value.clone()) };
    match (value, key.parse::<usize>()) {
        (Value::Array(items), Ok(index)) => look_up(items.get(index)?, rest),
        (Value::Array(items), Err(_)) => items.iter().map(|item| look_up(item, keys)).collect(),
        (Value::Object(fields), _) => {
            let loosely = || {
                fields.iter().find(|(name, _)| column_key(name) == column_key(key)).map(|(_, value)| value)
            };
            look_up(fields.get(key).or_else(loosely)?, rest)
        }
        _ => None,
    }
}

impl TaskSpec {
    /// Finds a column that the prompt names and no record has, which would fail every worker.
    pub(super) fn check_columns(&self, columns: &[String]) -> Result<()> {
        let Action::Prompt { prompt, .. } = &self.action else { return Ok(()) };
        let is_unknown =
            |name: &&String| !columns.iter().any(|column| column_key(column) == column_key(name));
        let mut named = prompt.paths().filter(|path| is_item(path)).filter_map(|path| path.get(1));
        let Some(name) = named.find(is_unknown) else { return Ok(()) };
        let hint = closest(name, columns.iter().map(String::as_str)).map_or_else(
            || format!("its columns are {}", one_line(&columns.join(", "), 400)),
            |column| format!("did you mean {{{{item.{}}}}}?", column_key(column)),
        );
        Err(Error::usage(format!("the prompt uses {{{{item.{name}}}}}, but the file has no such column"))
            .with_hint(hint))
    }
}
