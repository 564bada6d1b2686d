//! `run:RUN` as the input of another map.

use std::path::Path;

use serde_json::Map;

use super::rows::{RowReader, row};
use super::shape::{Form, RowOptions};
use crate::error::{Error, Result};
use crate::graph::{RunStatus, TaskState};
use crate::journal::Run;
use crate::record::{Layout, Spool, TableLayout, find_column};
use crate::run::quality::map_of;
use crate::run::{Runner, find};
use crate::text::{counted, grouped};

pub(crate) const RUN_PREFIX: &str = "run:";

/// The succeeded rows of the run that an argument names, if it names one. They are flat, as in a table. Its
/// gold columns are left out, since a model would see them, unless `gold` has them as gold again.
pub(in crate::run) fn rows_as_input(
    runner: &Runner,
    argument: &Path,
    gold: &[String],
) -> Result<Option<Spool>> {
    let Some(name) = argument.to_str().and_then(|text| text.strip_prefix(RUN_PREFIX)) else {
        return Ok(None);
    };
    let run = find(&runner.journal()?, name)?;
    let open = |options: &RowOptions| {
        let reader = RowReader::new(&run, options, Form::Table);
        reader.map_err(|error| error.at(argument.display()).with_hint("name a map; `ganger runs` lists them"))
    };
    let (mut reader, map) = (open(&RowOptions::default())?, map_of(&run)?);
    let is_gold_again = |column: &String| {
        let named =
            |pair: &String| find_column(pair.rsplit('=').next()?, std::slice::from_ref(column)).map(drop);
        gold.iter().any(|pair| named(pair).is_some())
    };
    let columns = reader.shape.layout.columns.iter().cloned();
    let (hidden, shown): (Vec<_>, _) =
        columns.partition(|column| map.gold.holds(column) && !is_gold_again(column));
    let mut notes = shortfall(&run)?;
    if !hidden.is_empty() {
        reader = open(&RowOptions { keep: Some(shown), ..RowOptions::default() })?;
        notes.push(format!("its gold is left out, unless --gold names it again: {}", hidden.join(", ")));
    }
    let confidence =
        (map.is_rated && !reader.shape.is_grouped).then(|| TableLayout::extra_column("confidence"));
    let (layout, columns) = (&reader.shape.layout, &reader.shape.columns);
    let confidence = confidence.filter(|name| !layout.columns.contains(name));
    let (table, names) =
        (TableLayout::new(layout, columns), TableLayout::of_values(layout, columns.fields.clone()));
    let mut flat = Layout {
        columns: names.iter().chain(&confidence).cloned().collect(),
        notes,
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
            let rating = confidence.clone().zip(item.extras.remove("confidence"));
            let record = Map::from_iter(names.iter().cloned().zip(values).chain(rating));
            spool.push(item.position, record, item.notes, item.pictures)?;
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
