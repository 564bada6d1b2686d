//! Corrections: checking one, counting it, and following its record into later runs of the same name.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde_json::{Map as Object, Value, json};

use super::{GROUPING, Map, ROW, quote};
use crate::error::Result;
use crate::graph::{Ending, RunStatus, TaskState};
use crate::journal::{Correction, Item, OwnedRun, RunTx};
use crate::model::Schema;
use crate::quality::Field;
use crate::record::content_key;
use crate::text::counted;

type Fields = Object<String, Value>;

impl Map {
    /// What a person wrote for some of an item's fields, as its output is to have it; or what is wrong with that.
    pub fn check_correction(&self, item: &Item, fields: Fields) -> Result<Fields, String> {
        let Some(schema) = &self.schema else { return Ok(fields) };
        let is_whole = self.fields().is_none();
        let mut answer =
            if is_whole { fields.into_values().next().unwrap_or_default() } else { fields.into() };
        quote::each(schema, &mut answer, &mut |quote| {
            if let Some(words) = quote.get_mut("text") {
                *quote = words.take();
            }
        });
        match item.output.is_some() || !item.state.is_settled() {
            true => self.partial_schema.get_or_init(|| without_required(schema)).check(&answer)?,
            false => schema.check(&answer)?,
        }
        Ok(match self.with_source(item, |source| self.locate(source, &answer, 0))? {
            Value::Object(fields) if !is_whole => fields,
            whole => Field::all(Some(schema)).into_iter().map(|field| (field.name, whole.clone())).collect(),
        })
    }

    /// Stores checked fields beside any that were corrected before, and reopens the merges that have read the item.
    pub fn correct(&self, tx: &RunTx<'_>, item: &Item, fields: Fields, file: Option<String>) -> Result<()> {
        let before = item.correction.as_ref();
        let earlier = before.iter().flat_map(|before| before.earlier.iter().chain([&before.fields]));
        let correction = Correction {
            id: fastrand::u32(..),
            at: tx.now,
            fields: before.iter().flat_map(|before| before.fields.clone()).chain(fields).collect(),
            is_whole: self.fields().is_none(),
            is_sole_answer: item.state.is_settled() && item.models_output().is_none(),
            earlier: earlier.cloned().collect(),
            file,
        };
        tx.set_correction(item.position, &correction)?;
        let Some(task) = item.task.map(|id| tx.task(id)).transpose()? else { return Ok(()) };
        if matches!(task.state, TaskState::Failed | TaskState::Skipped) && task.kind == ROW {
            tx.answer_with(item.same_as.unwrap_or(item.position), &correction)?;
            tx.set_result(task.id, &Value::Null)?;
        }
        if self.reduce.is_some() && !self.is_gathered() {
            tx.reopen(tx.dependents(task.id)?.into_iter().map(|(merge, _)| merge).collect())?;
        }
        Ok(())
    }

    /// Brings the run up to date with its corrections. Returns whether it now has merges to do again.
    pub fn after_corrections(&self, tx: &RunTx<'_>) -> Result<bool> {
        if self.is_gathered() {
            tx.reopen(tx.tasks_of_kind(GROUPING)?)?;
        }
        self.recount(tx)?;
        let (record, tasks) = (tx.record()?, tx.progress()?.tasks);
        if record.status.is_finished() {
            let status = if tasks.failed == 0 { RunStatus::Succeeded } else { RunStatus::Partial };
            tx.end(&if tasks.unsettled() > 0 {
                Ending::Interrupted
            } else {
                Ending::Finished { status, result: record.result }
            })?;
        }
        Ok(record.status.is_finished() && tasks.unsettled() > 0)
    }

    /// Gives a new run's items the corrections that its namesakes have for the same content. Returns notes.
    pub(super) fn inherit_corrections(&self, run: &OwnedRun) -> Result<Vec<String>> {
        // Records are held against each other on the columns that both have, so that a column may be added.
        let mut by_columns = BTreeMap::<Vec<String>, HashMap<[u8; 16], Vec<Correction>>>::new();
        let earlier = run.read(|tx| tx.corrections_of_namesakes())?;
        if earlier.is_empty() {
            return Ok(Vec::new());
        }
        let mut keyed = Vec::new();
        for (input, correction) in earlier {
            let is_content = |column: &&String| *column != "path" || input.get("text").is_none_or(is_short);
            let shared = self
                .layout
                .columns
                .iter()
                .filter(|column| input.contains_key(*column) && !self.gold.holds(column));
            let shared = Vec::from_iter(shared.filter(is_content).cloned());
            if shared.iter().any(|column| self.prompt.uses(column)) {
                keyed.push((content_key(&shared, &input), shared, input, correction));
            }
        }
        let mut unmatched = HashSet::<_>::from_iter(keyed.iter().map(|(key, ..)| *key));
        let column_sets = BTreeSet::from_iter(keyed.iter().map(|(_, columns, ..)| columns.clone()));
        run.read(|tx| {
            tx.each_item(|item| {
                column_sets
                    .iter()
                    .for_each(|columns| _ = unmatched.remove(&content_key(columns, &item.input)));
                Ok(())
            })
        })?;
        for (key, mut columns, input, correction) in keyed {
            // A record whose id or date has changed is still known by all that the prompt uses of it.
            let is_shared = |column: &String| !self.prompt.uses(column) || columns.contains(column);
            if unmatched.contains(&key) && self.layout.columns.iter().all(is_shared) {
                columns.retain(|column| self.prompt.uses(column));
            }
            let key = content_key(&columns, &input);
            by_columns.entry(columns).or_default().entry(key).or_default().push(correction);
        }
        let (mut applied, mut unfit, known) = (0, 0, Field::all(self.schema.as_ref()));
        run.write(|tx| {
            tx.each_item(|item| {
                let found = by_columns
                    .iter()
                    .filter_map(|(columns, all)| all.get(&content_key(columns, &item.input)));
                let mut found = Vec::from_iter(found.flatten());
                found.sort_by_key(|correction| correction.at);
                let Some(latest) = found.last() else { return Ok(()) };
                let mut fields = Fields::new();
                for (name, value) in
                    Fields::from_iter(found.iter().flat_map(|correction| correction.fields.clone()))
                {
                    let one = known
                        .iter()
                        .any(|field| field.name == name)
                        .then(|| Fields::from_iter([(name, value)]));
                    let checked = one.and_then(|one| self.check_correction(&item, one).ok());
                    unfit += u64::from(checked.is_none());
                    fields.extend(checked.into_iter().flatten());
                }
                if fields.is_empty() {
                    return Ok(());
                }
                applied += 1;
                let is_whole = self.fields().is_none();
                let is_sole_answer = latest.is_sole_answer
                    && latest.fields.len() == fields.len()
                    && self
                        .check_correction(&Item { state: TaskState::Failed, ..item.clone() }, fields.clone())
                        .is_ok();
                tx.set_correction(
                    item.position,
                    &Correction { fields, is_whole, is_sole_answer, ..(*latest).clone() },
                )
            })
        })?;
        let applied =
            format!("corrections from earlier runs of this name apply to {}", counted(applied, "row"));
        let unfit = (unfit > 0).then(|| {
            format!("{} no longer fit the fields, and are left out", counted(unfit, "corrected value"))
        });
        Ok([applied].into_iter().chain(unfit).collect())
    }
}

/// A document is known by its text, wherever it has moved. That of a scan is only the marks of its pages.
fn is_short(text: &Value) -> bool {
    let lines = text.as_str().unwrap_or_default().lines().filter(|line| !line.starts_with('['));
    lines.map(str::len).sum::<usize>() < 200
}

fn without_required(schema: &Schema) -> Schema {
    let mut json = Value::clone(schema.json());
    json["required"] = json!([]);
    json.try_into().unwrap_or_else(|_| schema.clone())
}
