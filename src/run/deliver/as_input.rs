//! `run:RUN` as the input of another map.

use std::path::Path;

use serde_json::Map;

use super::rows::{RowReader, row};
use super::shape::{Form, RowOptions};
use crate::error::{Error, Result};
use crate::graph::{RunStatus, TaskState};
use crate::journal::Run;
use crate::record::{Layout, Spool, TableLayout};
use crate::run::{Runner, find};
use crate::text::{counted, grouped};

pub(crate) const RUN_PREFIX: &str = "run:";

/// The succeeded rows of the run that an argument names, if it names one. They are flat, as in a table.
pub(in crate::run) fn rows_as_input(runner: &Runner, argument: &Path) -> Result<Option<Spool>> {
    let Some(name) = argument.to_str().and_then(|text| text.strip_prefix(RUN_PREFIX)) else {
        return Ok(None);
    };
    let run = find(&runner.journal()?, name)?;
    let mut reader = RowReader::new(&run, &RowOptions::default(), Form::Table)
        .map_err(|error| error.at(argument.display()).with_hint("name a map; `ganger runs` lists them"))?;
    let (layout, columns) = (&reader.shape.layout, &reader.shape.columns);
    let (table, names) =
        (TableLayout::new(layout, columns), TableLayout::of_values(layout, columns.fields.clone()));
    let mut flat = Layout {
        columns: names.clone(),
        notes: shortfall(&run)?,
        typed_columns: layout.typed_columns.clone(),
        ..Layout::default()
    };
    let fields =
        columns.fields.clone().unwrap_or_else(|| Vec::from_iter(columns.field_types.keys().cloned()));
    let types = layout.columns.iter().map(|name| layout.details.types.get(name));
    let types = types.chain(fields.iter().map(|name| columns.field_types.get(name)));
    flat.details.types =
        names.iter().zip(types).filter_map(|(name, kind)| Some((name.clone(), kind?.clone()))).collect();

    let mut spool = Spool::new(argument.display().to_string(), flat)?;
    while let Some(page) = reader.next_page(false)? {
        for mut item in page.into_iter().filter(|item| item.state == TaskState::Succeeded) {
            let values =
                table.values(&row(&item)).map(|value| value.cloned().unwrap_or_default()).collect::<Vec<_>>();
            item.pictures.iter_mut().try_for_each(|picture| run.read(|tx| tx.load_picture(picture)))?;
            spool.push(
                item.position,
                Map::from_iter(names.iter().cloned().zip(values)),
                item.notes,
                item.pictures,
            )?;
        }
    }
    Ok(Some(spool))
}

/// A note on the rows that have no result. It is an error if more are on their way.
fn shortfall(run: &Run) -> Result<Vec<String>> {
    let (record, id) = (run.record()?, &run.id);
    if record.status == RunStatus::Running {
        return Err(Error::usage(format!("run {id} is still running"))
            .with_hint(format!("`ganger wait {id}` waits for it")));
    }
    let items = record.progress.items;
    let (missing, status) = (items.total - items.succeeded - items.skipped, <&str>::from(record.status));
    let note = || {
        let all = counted(items.total, "record");
        format!(
            "it is {status}, with no result for {} of its {all}; `ganger resume {id}` does what is left",
            grouped(missing)
        )
    };
    Ok(Vec::from_iter((record.status != RunStatus::Succeeded).then(note)))
}
