//! A map's rows: a page of those that fit a filter, and one in full.

use serde_json::{Value, json};

use super::options::Options;
use super::quotes;
use crate::error::Result;
use crate::journal::{Item, Run, RunTx};
use crate::pattern::{Map, Quality};
use crate::quality::Field;
use crate::run::map_of;
use crate::run::review::{Condition, RowQuery, review_of};
use crate::text::{clip, grouped, plain};

const PAGE: usize = 50;
/// A record may be a whole document. The row's own panel has all of it.
const LONGEST_CELL: usize = 600;

pub(super) fn query(options: &Options) -> Result<RowQuery> {
    Ok(RowQuery {
        search: options.text("search").unwrap_or_default().into(),
        state: options.state()?,
        conditions: options
            .0
            .iter()
            .filter_map(|(key, value)| Condition::parse(key, value))
            .collect::<Result<_>>()?,
        gold: options.gold(),
        order: options.get("order", "least_confident or most_confident")?.unwrap_or_default(),
    })
}

pub(super) fn rows(run: &Run, options: &Options) -> Result<Value> {
    let (map, found) = (map_of(run)?, query(options)?.find(run)?);
    let (fields, (page, paging)) = (Field::all(map.schema.as_ref()), options.page_of(&found, PAGE)?);
    run.read(|tx| {
        let line = |position: &u64| {
            let item = tx.item(*position)?;
            let mut line = outcome(tx, &item, &fields)?;
            line["input"] = input_cells(&item, &map.layout.columns).into();
            Ok(line)
        };
        Ok(json!({
            "columns": map.layout.columns,
            "fields": described(&fields),
            "tallied": Vec::from_iter(Map::tallies(tx)?.into_iter().map(|tally| tally.field)),
            "has_confidence": !Quality::of(tx)?.confidence_from.is_empty(),
            "rows": page.iter().map(line).collect::<Result<Vec<_>>>()?,
            "paging": paging,
        }))
    })
}

/// With all its columns, and each quote marked in them.
pub(super) fn in_full(run: &Run, item: &Item) -> Result<Value> {
    let map = map_of(run)?;
    let fields = Field::all(map.schema.as_ref());
    let mut row = run.read(|tx| outcome(tx, item, &fields))?;
    let column = |name: &String| json!({"name": name, "pieces": quotes::pieces(&input_text(item, name), name, &fields, item.output.as_ref())});
    row["columns"] = map.layout.columns.iter().map(column).collect();
    row["fields"] = described(&fields);
    row["origin"] = json!(item.origin);
    row["pictures"] = item.pictures.iter().map(|picture| json!(picture.caption())).collect();
    Ok(row)
}

pub(super) fn input_cells(item: &Item, columns: &[String]) -> Vec<String> {
    columns.iter().map(|name| clip(&input_text(item, name), LONGEST_CELL).into_owned()).collect()
}

fn input_text(item: &Item, column: &str) -> String {
    item.input.get(column).or(item.gold.get(column)).map(plain).unwrap_or_default().into()
}

fn described(fields: &[Field]) -> Value {
    let one = |field: &Field| json!({"name": field.name, "choices": field.choices(), "is_list": field.is_list(), "is_json": field.is_json()});
    fields.iter().map(one).collect()
}

fn outcome(tx: &RunTx<'_>, item: &Item, fields: &[Field]) -> Result<Value> {
    let cells = |output: &Value| Vec::from_iter(fields.iter().map(|field| field.written(field.of(output))));
    let is_reused =
        item.models_output().is_some() && item.task.map_or(Ok(false), |task| tx.was_reused(task))?;
    let tags = [
        is_reused.then(|| "reused".to_owned()),
        item.same_as.map(|original| format!("same as row {}", grouped(original))),
        item.extras.get("escalated").filter(|is| **is == true).map(|_| "escalated".to_owned()),
    ];
    Ok(json!({
        "index": item.position,
        "status": item.state,
        "output": item.output.as_ref().map(cells),
        "models_output": item.correction.as_ref().and(item.models_output()).map(cells),
        "confidence": item.confidence().map(|known| known.to_string()),
        "review": review_of(item),
        "tags": Vec::from_iter(tags.into_iter().flatten()),
        "notes": item.notes,
        "error": item.error,
    }))
}
