//! Puts records in the journal, as items with their tasks.

use std::path::Path;

use serde_json::json;

use super::row::Row;
use super::{Map, batch};
use crate::error::{Error, Result};
use crate::graph::{NewTask, TaskId};
use crate::journal::RunTx;
use crate::pattern::merge;
use crate::picture::Picture;
use crate::record::{Attach, PictureFile, ReadOptions, Record, is_image};

pub(super) fn add_task(
    tx: &RunTx<'_>,
    records: &[(u64, Record)],
    role: &str,
    reduce: Option<TaskId>,
) -> Result<()> {
    let rows = Vec::from_iter(records.iter().map(|(item, record)| Row::of(*item, record)));
    let task = tx.add_task_for_items(&NewTask { role, ..batch::task(&rows)? }, rows.len())?;
    records.iter().try_for_each(|(position, record)| add_item(tx, *position, record, Some(task)))?;
    reduce
        .zip(rows.first())
        .map_or(Ok(()), |(reduce, first)| merge::add_source(tx, reduce, task, first.item as i64))
}

pub(super) fn add_item(tx: &RunTx<'_>, position: u64, record: &Record, task: Option<TaskId>) -> Result<()> {
    tx.add_item(position, &record.origin, &record.fields, task)?;
    if !record.gold.is_empty() {
        tx.set_gold(position, &record.gold)?;
    }
    describe_item(tx, position, record)
}

/// Stores all that a record has besides its values.
pub(super) fn describe_item(tx: &RunTx<'_>, position: u64, record: &Record) -> Result<()> {
    record.notes.iter().try_for_each(|note| tx.add_note(position, note))?;
    record.file.iter().try_for_each(|file| tx.set_extras(position, &json!({"file": file})))?;
    if record.pictures.is_empty() {
        return Ok(());
    }
    tx.set_pictures(position, &store_pictures(tx, record)?)
}

impl Map {
    /// Scanned pages stand for the text, so they go only where that would.
    pub(super) fn drop_unwanted_pages(&self, record: &mut Record, options: &ReadOptions) {
        let is_wanted = || {
            self.prompt.uses("text")
                || options.attach == Some(Attach::Always)
                || is_image(Path::new(&record.origin))
        };
        if !record.pictures.is_empty() && !is_wanted() {
            record.pictures.clear();
        }
    }
}

/// Returns them without their bytes.
pub(in crate::pattern) fn store_pictures(tx: &RunTx<'_>, record: &Record) -> Result<Vec<Picture>> {
    let store = |file: &PictureFile| {
        let mut picture =
            file.load().map_err(|cause| Error::unreadable(Path::new(&record.origin), &cause))?;
        tx.store_picture(&mut picture).map(|()| picture)
    };
    record.pictures.iter().map(store).collect()
}
