//! A map's scores, and two maps side by side.

use serde_json::{Value, json};

use super::options::Options;
use super::rows::input_cells;
use crate::error::{ErrorKind, Result};
use crate::journal::Run;
use crate::pattern::Pattern;
use crate::quality::Field;
use crate::run::{self, Changed, Diff, map_of};
use crate::text::one_line;

const PAGE: usize = 50;
const MOST_RUNS_OFFERED: u32 = 200;

pub(super) fn scores(run: &Run, options: &Options) -> Result<Value> {
    let map = map_of(run)?;
    let scored = match run::score(run, &options.gold()) {
        Err(error) if error.kind() == ErrorKind::Usage && options.text("gold").is_none() => None,
        scored => Some(scored?),
    };
    let fields = Field::all(map.schema.as_ref());
    let lists = Vec::from_iter(fields.iter().filter(|field| field.is_list()).map(|field| &field.name));
    Ok(json!({"scored": scored, "lists": lists, "pairs": gold_pairs(run)?}))
}

/// The other run is A, and this one B.
pub(super) fn compare(run: &Run, options: &Options) -> Result<Value> {
    let mut others = Vec::new();
    for other in run.journal.runs(MOST_RUNS_OFFERED)?.iter().filter(|other| other.id != run.id) {
        let record = other.record()?;
        if Pattern::command_of(&record.pattern) == "map" {
            let name = record.name.map(|name| format!(" ({name})")).unwrap_or_default();
            others.push((other.id.clone(), format!("{}{name}: {}", other.id, one_line(&record.title, 60))));
        }
    }
    let other = options.text("with").map(|name| run::find(&run.journal, name)).transpose()?;
    // Another run can still be chosen if this one does not suit.
    let (compared, fault) = match other.map(|other| side_by_side(&other, run, options)).transpose() {
        Err(error) if error.kind() == ErrorKind::Usage => (None, Some(error.in_words())),
        compared => (compared?, None),
    };
    Ok(json!({"others": others, "pairs": gold_pairs(run)?, "compared": compared, "fault": fault}))
}

fn side_by_side(a: &Run, b: &Run, options: &Options) -> Result<Value> {
    let (mut changes, mut fields) = (Vec::new(), Vec::new());
    let diff = Diff::visiting([a, b], &options.gold(), |Changed { item, values, change }| {
        if fields.is_empty() {
            fields.extend(values.iter().map(|(field, _)| field.name.clone()));
        }
        if options.text("change").is_none_or(|wanted| wanted == change) {
            let cells = values.iter().map(|(field, pair)| pair.each_ref().map(|value| field.written(value)));
            changes.push((item.position, change, Vec::from_iter(cells)));
        }
        Ok(())
    })?;
    let (map, (page, paging)) = (map_of(b)?, options.page_of(&changes, PAGE)?);
    let mut rows = Vec::new();
    for (index, change, values) in page {
        let input = input_cells(&b.read(|tx| tx.item(*index))?, &map.layout.columns);
        rows.push(json!({"index": index, "change": change, "values": values, "input": input}));
    }
    Ok(json!({
        "diff": diff,
        "verdict": diff.verdict(),
        "columns": map.layout.columns,
        "fields": fields,
        "rows": rows,
        "paging": paging,
    }))
}

/// What `--gold` could be given.
fn gold_pairs(run: &Run) -> Result<Vec<String>> {
    let map = map_of(run)?;
    let fields = Field::all(map.schema.as_ref());
    let pairs =
        |field: Field| map.layout.columns.iter().map(move |column| format!("{}={column}", field.name));
    Ok(fields.into_iter().flat_map(pairs).collect())
}
