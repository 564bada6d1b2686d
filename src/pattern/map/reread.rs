//! Reads again the documents that could not be read, when their rows are tried again.

use std::path::PathBuf;

use super::Map;
use super::row::Row;
use super::store::describe_item;
use crate::error::Result;
use crate::folder::WorkDir;
use crate::journal::OwnedRun;
use crate::record::{Inputs, ReadOptions};

pub(super) const READ_OPTIONS: &str = "read options";

pub(super) fn unreadable(map: &Map, run: &OwnedRun, folder: &WorkDir) -> Result<()> {
    let options: ReadOptions = run.read(|tx| tx.fact(READ_OPTIONS))?.unwrap_or_default();
    for task in run.read(|tx| tx.reopened_with("problem"))? {
        let row: Row = task.read_spec()?;
        let path = PathBuf::from(run.read(|tx| tx.item(row.item))?.origin);
        // A link may lead to a file that the user never meant to send.
        if !folder.join(&path).symlink_metadata().is_ok_and(|file| file.is_file()) {
            continue;
        }
        let mut record = Inputs::one_document(folder, path, &options)?;
        map.drop_unwanted_pages(&mut record, &options);
        run.write(|tx| {
            tx.set_input(row.item, &record.fields)?;
            describe_item(tx, row.item, &record)?;
            tx.set_spec(task.id, &Row::of(row.item, &record))
        })?;
    }
    Ok(())
}
