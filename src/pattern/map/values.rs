//! A map over values that a program holds in memory.

use serde_json::{Map as Fields, Value};

use super::import::CHUNK_RECORDS;
use super::store::add_task;
use super::{Map, Template};
use crate::error::Result;
use crate::journal::OwnedRun;
use crate::model::Schema;
use crate::pattern::Role;
use crate::record::{Layout, Record};

impl Map {
    /// The map and its records. An object's keys are its columns, and any other value is the column `text`.
    pub fn of_values(
        prompt: &str,
        schema: Option<Schema>,
        values: Vec<Value>,
    ) -> Result<(Self, Vec<Record>)> {
        let records: Vec<_> = values.into_iter().enumerate().map(record).collect();
        let names = records.iter().flat_map(|record| record.fields.keys());
        let names: Fields<_, _> = names.map(|name| (name.clone(), Value::Null)).collect();
        let columns: Vec<_> = names.into_iter().map(|(name, _)| name).collect();
        // With no records there are no columns to hold the placeholders against, and nothing to fill.
        let prompt = Template::new(if records.is_empty() { "" } else { prompt }, &columns)?;
        let layout = Layout { columns, records: records.len() as u64, ..Layout::default() };
        Ok((Self { prompt, schema, layout, ..Self::default() }, records))
    }

    pub fn import_records(run: &OwnedRun, records: Vec<Record>) -> Result<()> {
        let numbered: Vec<_> = (0..).zip(records).collect();
        numbered.chunks(CHUNK_RECORDS).try_for_each(|chunk| {
            run.write(|tx| chunk.chunks(1).try_for_each(|record| add_task(tx, record, Role::GENERAL, None)))
        })
    }

    /// The name of the task for the item at this position.
    pub fn task_name(position: u64) -> String {
        format!("row-{position}")
    }
}

fn record((position, value): (usize, Value)) -> Record {
    let fields = match value {
        Value::Object(fields) => fields,
        other => Fields::from_iter([("text".to_owned(), other)]),
    };
    Record { origin: format!("item {position}"), fields, ..Record::default() }
}
