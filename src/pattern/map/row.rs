//! The task for one record.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Map, ROW, parts};
use crate::engine::{Context, Prepared, Verdict};
use crate::error::Result;
use crate::graph::{NewTask, Settlement};
use crate::pattern::{Role, window};
use crate::record::Record;
use crate::worker::Work;

/// Above the reduce, and below the parts of a long record, so that what is begun is finished first.
pub(super) const PRIORITY: i64 = 2;
const BLANK: &str = "all that the prompt uses of it is blank";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Row {
    pub item: u64,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_document: bool,
    /// Why its document could not be read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

impl Row {
    pub fn of(item: u64, record: &Record) -> Self {
        let problem = record.problem.clone().filter(|_| !record.is_empty_document());
        Self { item, is_document: record.is_document, problem }
    }

    pub fn task(&self) -> Result<NewTask<'static>> {
        let (name, spec) = (Map::task_name(self.item), serde_json::to_value(self)?);
        Ok(NewTask { name, role: Role::GENERAL, kind: ROW, spec, priority: PRIORITY })
    }
}

pub(super) fn prepare(map: &Map, cx: Context<'_>) -> Result<Prepared> {
    let Context { tx, task, .. } = cx;
    let row: Row = task.read_spec()?;
    let item = tx.item(row.item)?;
    let fail = |problem: String| match problem.starts_with(&item.origin) {
        true => Settlement::Failed(problem),
        false => Settlement::Failed(format!("{}: {problem}", item.origin)),
    };
    if let Some(correction) = item.correction.as_ref().filter(|correction| correction.is_sole_answer) {
        tx.answer_with(item.position, correction)?;
        return Ok(Prepared::Settled(Settlement::Succeeded(Value::Null)));
    }
    // A row has a dependency only if it was split into parts.
    if let Some((_, combined)) = tx.needs(task.id).next().transpose()? {
        let answer = parts::join(map, tx, &item, combined)?;
        return Ok(Prepared::Settled(answer.map_or_else(fail, Settlement::Succeeded)));
    }
    let prompt = match row.problem.map_or_else(|| map.prompt.fill(&item.input), Err) {
        Ok(prompt) => prompt,
        Err(problem) => {
            return Ok(Prepared::Settled(fail(problem)));
        }
    };
    if item.pictures.is_empty() && map.prompt.is_blank_for(&item.input) {
        return Ok(Prepared::Settled(Settlement::Skipped(format!("{}: {BLANK}", item.origin))));
    }
    let ask = map.ask(task, prompt, item.pictures.clone());
    // A change is never made in parts.
    if let Some(branching) = &map.branching {
        let ask = Role::assign(tx, &task.role, ask)?;
        let title = format!("{}: {}", item.origin, map.prompt.outline());
        return branching.prepare(cx, ask, &title);
    }
    if ask.bytes() > window::request_bytes(tx, cx.worker())? {
        return parts::begin(map, cx, item, ask);
    }
    Ok(Prepared::Work(Work::Ask(ask)))
}

pub(super) fn review(map: &Map, cx: Context<'_>, answer: &Value) -> Result<Verdict> {
    // Otherwise the answer is the output as it stands.
    if map.quoting_schema().is_none() && !map.is_rated {
        return Ok(Verdict::Accept);
    }
    let item = cx.tx.item(cx.task.read_spec::<Row>()?.item)?;
    Ok(map.accept(cx.tx, cx.task, &item, answer)?.map_or_else(Verdict::Revise, |()| Verdict::Accept))
}
