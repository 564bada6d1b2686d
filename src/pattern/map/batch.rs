//! `--batch-size`: several records in one call.
//!
//! Each record's answer is checked alone. Records without a good one move to a new task, and a batch that
//! fails as a whole is halved, so that one bad record costs only itself. A lone record is an ordinary row.

use serde_json::{Map as Object, Value, json};

use super::row::{PRIORITY, Row};
use super::{BATCH, Map};
use crate::engine::{Context, Prepared, Verdict};
use crate::error::{Error, Result};
use crate::graph::{FailureKind, NewTask, Outcome, Settlement, Task, TaskId, TaskState};
use crate::journal::{Item, RunTx, WorkKey};
use crate::model::Schema;
use crate::pattern::{Role, merge, window};
use crate::worker::{Ask, ModelId, Work};

/// The name, among a batch schema's definitions, of the schema of one answer.
const ANSWER: &str = "ganger_answer";

pub(super) const SIZE: &str = "batch size";
/// The fact of which task collects the records that are left when others are reused.
const FILLING: &str = "batch being filled";

pub(super) fn rows_of(task: &Task) -> Result<Vec<Row>> {
    if task.kind == BATCH { task.read_spec() } else { task.read_spec().map(|row| vec![row]) }
}

/// The task for these rows.
pub(super) fn task(rows: &[Row]) -> Result<NewTask<'static>> {
    match rows {
        [row] => row.task(),
        _ => {
            let [first, last] = [rows.first(), rows.last()].map(|row| row.map_or(0, |row| row.item));
            let (name, spec) = (format!("rows-{first}-{last}"), serde_json::to_value(rows)?);
            Ok(NewTask { name, role: Role::GENERAL, kind: BATCH, spec, priority: PRIORITY })
        }
    }
}

pub(super) fn prepare(map: &Map, cx: Context<'_>) -> Result<Prepared> {
    let Context { tx, registry, task } = cx;
    let rows: Vec<Row> = task.read_spec()?;
    let (mut reused, mut asked, mut lines) = (Vec::new(), Vec::new(), Vec::new());
    for row in rows {
        let item = tx.item(row.item)?;
        if registry.reuses_answers && reuse(map, cx, &item)? {
            reused.push(row);
        } else {
            lines.push(format!("{}: {}", id(asked.len()), Value::Object(map.prompt.used(&item.input))));
            asked.push(row);
        }
    }
    if !reused.is_empty() {
        // The reused rows are done, whatever becomes of the others.
        pack(tx, task, &reused, asked)?;
        return Ok(Prepared::Settled(Settlement::Succeeded(Value::Null)));
    }

    let instructions = cx.render("batch", &json!({"task": map.prompt.outline()}))? + "\n\n";
    let prompt = format!("{instructions}{}", lines.join("\n"));
    if prompt.len() > window::request_bytes(tx, &registry.worker)? {
        return halve(tx, task, &asked).map(|()| Prepared::Expanded);
    }
    let ask = Ask {
        shared_bytes: Some(instructions.len()),
        schema: Some(map.batch_schema(asked.len())?),
        is_checked_in_parts: true,
        is_rated: map.is_rated,
        ..Ask::new(ModelId::Worker, prompt)
    };
    Ok(Prepared::Work(Work::Ask(ask)))
}

pub(super) fn review(map: &Map, cx: Context<'_>, work: &Work, outcome: &Outcome) -> Result<Verdict> {
    let Context { tx, registry, task } = cx;
    let rows: Vec<Row> = task.read_spec()?;
    let reply = match outcome {
        Ok(reply) => reply,
        Err(failure)
            if matches!(
                failure.kind,
                FailureKind::Refused | FailureKind::BadAnswer | FailureKind::TooLong
            ) =>
        {
            window::review(tx, &registry.worker, work, outcome)?;
            return halve(tx, task, &rows).map(|()| Verdict::Redo);
        }
        Err(_) => return Ok(Verdict::Accept),
    };

    let [_, _, model] = tx.last_worker(task.id)?;
    let is_workers_own = model.is_some_and(|model| model == registry.worker.name());
    let (mut answered, mut missing, mut faults) = (Vec::new(), Vec::new(), Vec::new());
    for (position, row) in rows.into_iter().enumerate() {
        let item = tx.item(row.item)?;
        let accepted = match reply.get(id(position)) {
            Some(answer) => map.accept(tx, task, &item, answer)?.map(|()| answer),
            None => Err("it has no answer".into()),
        };
        match accepted {
            Ok(answer) => {
                if is_workers_own && let Some([_, key]) = keys(map, cx, &item.input)? {
                    tx.cache_answer(task.id, key, answer)?;
                }
                answered.push(row);
            }
            Err(fault) => {
                faults.push(format!("{}: {fault}", id(position)));
                missing.push(row);
            }
        }
    }
    if answered.is_empty() {
        return Ok(Verdict::Revise(faults[..faults.len().min(5)].join("; ")));
    }
    keep(tx, task, &answered, &missing).map(|()| Verdict::Accept)
}

fn id(position: usize) -> String {
    format!("r{}", position + 1)
}

/// The keys of a record's answer when it is asked alone, and in a batch. A batch may reuse either, but a
/// record asked alone never reuses a batch's: the user may be comparing the two.
fn keys(
    map: &Map,
    Context { registry, task, .. }: Context<'_>,
    record: &Object<String, Value>,
) -> Result<Option<[WorkKey; 2]>> {
    let Ok(prompt) = map.prompt.fill(record) else { return Ok(None) };
    let alone = map.ask(task, prompt, Vec::new());
    let in_batch = Ask { system: Some(BATCH.into()), ..alone.clone() };
    Ok(Some([registry.worker.key(&Work::Ask(alone))?, registry.worker.key(&Work::Ask(in_batch))?]))
}

fn reuse(map: &Map, cx: Context<'_>, item: &Item) -> Result<bool> {
    let Context { tx, task, .. } = cx;
    for key in keys(map, cx, &item.input)?.into_iter().flatten() {
        if let Some(answer) = tx.other_runs_answer(key)?
            && map.accept(tx, task, item, &answer)?.is_ok()
        {
            tx.cache_answer(task.id, key, &answer)?;
            tx.count_reuse(&task.role)?;
            return Ok(true);
        }
    }
    Ok(false)
}

fn halve(tx: &RunTx<'_>, batch: &Task, rows: &[Row]) -> Result<()> {
    let (first, second) = rows.split_at(rows.len() / 2);
    keep(tx, batch, first, second)
}

/// Leaves `kept` with the batch, and gives `others` a task of their own.
fn keep(tx: &RunTx<'_>, batch: &Task, kept: &[Row], others: &[Row]) -> Result<()> {
    if others.is_empty() {
        return Ok(());
    }
    assign(tx, batch.id, kept)?;
    add_beside(tx, batch, others, PRIORITY).map(drop)
}

/// The same, but `others` fill up a batch of such leftovers. It starts only after the rest have been looked through.
fn pack(tx: &RunTx<'_>, batch: &Task, kept: &[Row], mut others: Vec<Row>) -> Result<()> {
    let size = tx.fact(SIZE)?.unwrap_or(0);
    assign(tx, batch.id, kept)?;
    let filling = tx.fact(FILLING)?.map(|id| tx.task(TaskId(id))).transpose()?;
    let is_waiting =
        |task: &Task| task.id != batch.id && task.state == TaskState::Pending && task.attempts == 0;
    // A record that is being read in parts has needs.
    if let Some(filling) = filling.filter(|task| is_waiting(task) && tx.needs(task.id).next().is_none()) {
        let mut rows = rows_of(&filling)?;
        rows.extend(others.drain(..others.len().min(usize::saturating_sub(size, rows.len()))));
        assign(tx, filling.id, &rows)?;
    }
    if others.is_empty() {
        return Ok(());
    }
    tx.set_fact(FILLING, &add_beside(tx, batch, &others, PRIORITY - 1)?.0)
}

fn assign(tx: &RunTx<'_>, id: TaskId, rows: &[Row]) -> Result<()> {
    tx.redefine_task(id, &task(rows)?, tx.count_with_copies(rows.iter().map(|row| row.item))?)?;
    rows.iter().try_for_each(|row| tx.set_task(row.item, id))
}

/// Whatever needs `batch` needs the new task too.
fn add_beside(tx: &RunTx<'_>, batch: &Task, rows: &[Row], priority: i64) -> Result<TaskId> {
    let added = tx.add_task(&NewTask { priority, ..task(rows)? })?;
    assign(tx, added, rows)?;
    let position = rows.first().map_or(0, |first| first.item as i64);
    tx.dependents(batch.id)?
        .into_iter()
        .try_for_each(|(merge, _)| merge::add_source(tx, merge, added, position))?;
    Ok(added)
}

impl Map {
    /// An object with one answer for each of `size` ids. Compiling it costs far more than a call does.
    fn batch_schema(&self, size: usize) -> Result<Schema> {
        let mut compiled = self.batch_schemas.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        if let Some(schema) = compiled.get(&size) {
            return Ok(schema.clone());
        }
        let answer = self
            .asked_schema(self.is_rated)
            .map_or_else(|| json!({"type": "string"}), |schema| Value::clone(schema.json()));
        let schema = Schema::try_from(keyed(answer, size)).map_err(|fault| {
            Error::usage(format!("this schema cannot be put in a batch: {fault}"))
                .with_hint("leave out --batch-size")
        })?;
        compiled.insert(size, schema.clone());
        Ok(schema)
    }

    /// Finds out, before anything is spent, whether batches can be asked at all.
    pub(super) fn check_batches(&self) -> Result<()> {
        self.batch_schema(2).map(drop)
    }
}

fn keyed(mut answer: Value, size: usize) -> Value {
    repoint(&mut answer);
    let mut take = |key: &str| answer.as_object_mut().and_then(|answer| answer.shift_remove(key));
    let [definitions, older_definitions, dialect, _] =
        ["$defs", "definitions", "$schema", "$id"].map(&mut take);
    let ids: Vec<_> = (0..size).map(id).collect();
    let reference = json!({"$ref": format!("#/$defs/{ANSWER}")});
    let properties: Object<_, _> = ids.iter().map(|id| (id.clone(), reference.clone())).collect();
    let mut schema =
        json!({"type": "object", "properties": properties, "required": ids, "additionalProperties": false});
    for (key, value) in [("$defs", definitions), ("definitions", older_definitions), ("$schema", dialect)] {
        if let Some(value) = value {
            schema[key] = value;
        }
    }
    schema["$defs"][ANSWER] = answer;
    schema
}

/// Makes references to the answer's own root follow it into the definitions. Its definitions move up instead.
fn repoint(schema: &mut Value) {
    if let Some(Value::String(reference)) = schema.get_mut("$ref")
        && let Some(path) = reference.strip_prefix('#')
        && (path.is_empty() || path.starts_with('/'))
        && !path.starts_with("/$defs/")
        && !path.starts_with("/definitions/")
    {
        *reference = format!("#/$defs/{ANSWER}{path}");
    }
    match schema {
        Value::Object(object) => object.values_mut().for_each(repoint),
        Value::Array(items) => items.iter_mut().for_each(repoint),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_still_hold_in_a_batch() {
        let tree = json!({
            "type": "object",
            "properties": {"mood": {"$ref": "#/$defs/mood"}, "child": {"$ref": "#"}},
            "$defs": {"mood": {"enum": ["up"]}},
        });
        let batch = Schema::try_from(keyed(tree, 1)).unwrap();
        assert_eq!(batch.check(&json!({"r1": {"child": {"mood": "up"}}})), Ok(()));
        assert!(batch.check(&json!({"r1": {"child": {"mood": "down"}}})).is_err());
    }
}
