//! Reads Parquet files, a few rows at a time.
//!
//! Rows are put together here from the columns, since the crate's own row reader lacks several types.

mod leaf;
mod pandas;
mod parts;
mod shape;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use parquet::file::reader::{FileReader, SerializedFileReader};
use serde_json::{Map, Value};

use self::leaf::Leaves;
use self::pandas::Pandas;
pub(super) use self::parts::leave_out_markers;
use super::ColumnType;
use super::sink::Sink;
use super::source::Source;
use super::unwind::contained;
use crate::error::Result;

const BATCH_ROWS: usize = 256;

pub(super) fn read(source: &Source, sink: &mut Sink<'_>) -> Result<()> {
    let (name, damaged) = (source.name(), |cause| source.damaged(cause));
    let file = contained(source, || SerializedFileReader::new(source.bytes()?).map_err(damaged))?;
    let metadata = file.metadata().file_metadata();
    let nodes =
        contained(source, || shape::columns(metadata.schema()).map_err(|cause| source.damaged(cause)))?;
    let pandas = Pandas::of(metadata);
    let counter = pandas.counter();
    let is_new = |key: &str| nodes.iter().all(|(name, _)| !name.eq_ignore_ascii_case(key));
    let partitions = Vec::from_iter(parts::partitions(source).into_iter().filter(|(key, _)| is_new(key)));

    let own = nodes.iter().map(|(name, node)| (pandas.column_name(name), node.column_type()));
    let added = counter.iter().map(|counter| (counter.name, ColumnType::INT64));
    let from_path = partitions.iter().map(|(key, _)| (key.as_str(), ColumnType::Text));
    let (names, types): (Vec<_>, Vec<_>) = own.chain(added).chain(from_path).unzip();
    let columns = sink.add_columns(name, names)?;
    for (column, kind) in columns.iter().zip(types).filter(|(_, kind)| *kind != ColumnType::Unknown) {
        sink.layout.details.types.entry(column.clone()).or_insert(kind);
    }

    let (mut count, mut notes) = (0, BTreeSet::new());
    for group in 0..file.num_row_groups() {
        let mut leaves = contained(source, || {
            Leaves::open(&*file.get_row_group(group).map_err(damaged)?).map_err(damaged)
        })?;
        let mut left = usize::try_from(file.metadata().row_group(group).num_rows()).unwrap_or(0);
        while left > 0 {
            let rows = left.min(BATCH_ROWS);
            contained(source, || leaves.fill(rows).map_err(damaged))?;
            for _ in 0..rows {
                let origin = format!("{name} row {}", count + 1);
                let values = contained(source, || leaves.row(&nodes).map_err(|error| error.at(&origin)))?;
                let added = counter.iter().map(|counter| counter.at(count));
                let values =
                    values.into_iter().chain(added).chain(partitions.iter().map(|(_, it)| it.clone()));
                sink.row(origin, Map::<String, Value>::from_iter(columns.iter().cloned().zip(values)))?;
                count += 1;
            }
            left -= rows;
        }
        notes.append(&mut leaves.notes);
    }
    notes.into_iter().map(String::from).chain(pandas.notes()).for_each(|note| sink.note(name, note));
    Ok(())
}
