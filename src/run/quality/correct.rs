//! Takes the edited cells of an export as corrections.
//!
//! The table may have been sorted or filtered, so its rows are found by their input cells.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;
use std::path::Path;

use serde::Serialize;
use serde_json::{Map as Object, Value};

use super::map_of;
use crate::error::{Error, Result};
use crate::journal::{Item, OwnedRun, RunTx};
use crate::pattern::Map;
use crate::quality::Field;
use crate::record::{Inputs, ReadOptions, Record, comparable, content_key, find_column};
use crate::run::deliver::Explode;
use crate::run::setup::Setup;
use crate::text::{abridged, counted};

const MOST_FAULTS: usize = 10;
/// Fewer characters than a cell of Excel holds, so that a long text is found by the part that was exported.
const KEY_BYTES: usize = 16_000;

#[derive(Serialize)]
pub(crate) struct Corrected {
    run: String,
    rows: u64,
    cells: u64,
    /// The answers of `--reduce` are out of date until the run is resumed.
    needs_resume: bool,
    /// Later runs of this name get the corrections too.
    name: Option<String>,
    notes: Vec<String>,
}

/// How a table's columns stand to a run's.
struct Sheet<'a> {
    map: &'a Map,
    /// Each output column, with its field. Those of exploded members are among them.
    outputs: Vec<(String, Field)>,
    explode: Option<Explode>,
    /// Items by all their input cells, and then by those that the prompt uses, since a spreadsheet may rewrite a date.
    indexes: Vec<(Vec<String>, HashMap<[u8; 16], Vec<u64>>)>,
}

/// An item, one of its exploded members, and the columns in which a row of the table differs from that.
struct Match<'a> {
    item: Item,
    member: usize,
    edits: Vec<&'a (String, Field)>,
}

/// Nothing is stored unless every edit is sound. `explode` is the field that the export was exploded by.
pub(crate) fn correct(run: &OwnedRun, file: &Path, explode: Option<&str>) -> Result<Corrected> {
    let (map, record) = (map_of(run)?, run.record()?);
    let inputs = Inputs::open(&[file.into()], ReadOptions::default())?;
    let columns = inputs.read(&mut |_| Ok(()))?.columns;
    let explode = explode.map(str::to_owned).or(Setup::of(&record)?.destination.rows.explode);
    run.write(|tx| {
        let sheet =
            Sheet::new(&map, tx, &columns, explode.as_deref()).map_err(|error| error.at(file.display()))?;
        let (mut taken, mut edited) = (HashSet::new(), Vec::new());
        // Rows that are as they were exported claim their items first.
        inputs.read(&mut |row| {
            match sheet.matches(tx, &row, &taken)?.into_iter().find(|found| found.edits.is_empty()) {
                Some(found) => _ = taken.insert((found.item.position, found.member)),
                None => edited.push(row),
            }
            Ok(())
        })?;
        let (mut changes, mut faults, mut cells) = (BTreeMap::new(), Vec::new(), 0);
        for row in edited {
            let found = best(sheet.matches(tx, &row, &taken)?).and_then(|found| {
                taken.insert((found.item.position, found.member));
                cells += found.edits.len() as u64;
                let (_, fields) =
                    changes.entry(found.item.position).or_insert_with(|| (row.origin.clone(), Object::new()));
                sheet.read_edits(&row, &found, fields)
            });
            faults.extend(found.err().map(|fault| format!("{}: {fault}", row.origin)));
        }
        let rows = changes.len() as u64;
        for (position, (origin, fields)) in changes.into_iter().filter(|(_, (_, fields))| !fields.is_empty())
        {
            let item = tx.item(position)?;
            match map.check_correction(&item, fields) {
                Ok(fields) => map.correct(tx, &item, fields)?,
                Err(fault) => faults.push(format!("{origin}: {fault}")),
            }
        }
        if !faults.is_empty() {
            let faults =
                abridged(&Vec::from_iter(faults.iter().map(|fault| format!("\n  {fault}"))), MOST_FAULTS);
            return Err(Error::usage(format!("nothing was corrected:{faults}"))
                .with_hint("mend those rows or delete them; leave the input's cells as they were exported"));
        }
        let needs_resume = rows > 0 && map.after_corrections(tx)?;
        Ok(Corrected {
            run: run.id.clone(),
            rows,
            cells,
            needs_resume,
            name: record.name,
            notes: sheet.notes(&columns),
        })
    })
}

/// The match with the fewest edits, unless another record fits as well.
fn best(mut matches: Vec<Match<'_>>) -> Result<Match<'_>, String> {
    matches.sort_by_key(|found| found.edits.len());
    let mut matches = matches.into_iter();
    let first =
        matches.next().ok_or("the run has no record with these input cells, or the row is there twice")?;
    let is_other =
        |next: &Match<'_>| next.item.input != first.item.input || next.item.position == first.item.position;
    match matches.any(|next| next.edits.len() == first.edits.len() && is_other(&next)) {
        true => Err("several records or members fit this row; export more of the input's columns".into()),
        false => Ok(first),
    }
}

impl<'a> Sheet<'a> {
    fn new(map: &'a Map, tx: &RunTx<'_>, columns: &[String], explode: Option<&str>) -> Result<Self> {
        let mut fields = Field::all(map.schema.as_ref());
        let root = map.schema.as_ref().map_or(&Value::Null, |schema| schema.json());
        let named = fields.iter().filter(|field| !field.is_whole);
        let mut schemas =
            Vec::from_iter(named.map(|field| (field.name.clone(), &root["properties"][&field.name])));
        let explode =
            explode.map(|name| Explode::new(name, map.schema.as_ref(), &mut schemas)).transpose()?;
        if explode.is_some() {
            fields = schemas.iter().map(|(name, schema)| Field::new(name, root, schema)).collect();
        }
        let column = |field: Field| {
            let own =
                find_column(&format!("{}_output", field.name), columns).or(find_column(&field.name, columns));
            Some((own?.clone(), field))
        };
        let outputs = Vec::from_iter(fields.into_iter().filter_map(column));
        let is_input = |name: &&String| columns.contains(name) && outputs.iter().all(|(own, _)| own != *name);
        let inputs = Vec::from_iter(map.layout.columns.iter().filter(is_input).cloned());
        if outputs.is_empty() || inputs.is_empty() {
            return Err(Error::usage("it lacks the input columns or the output fields of this run")
                .with_hint("edit a table that `ganger result RUN -o FILE.xlsx` wrote"));
        }
        let used = Vec::from_iter(inputs.iter().filter(|column| map.shows(column)).cloned());
        let keys = [inputs, used].into_iter().filter(|columns| !columns.is_empty());
        let mut indexes = Vec::from_iter(keys.map(|columns| (columns, HashMap::<_, Vec<_>>::new())));
        tx.each_item(|mut item| {
            item.input.append(&mut item.gold);
            indexes.iter_mut().for_each(|(columns, index)| {
                index.entry(key(columns, &item.input)).or_default().push(item.position)
            });
            Ok(())
        })?;
        Ok(Self { map, outputs, explode, indexes })
    }

    /// Everything that the row could stand for, and that no other row does.
    fn matches(&self, tx: &RunTx<'_>, row: &Record, taken: &HashSet<(u64, usize)>) -> Result<Vec<Match<'_>>> {
        let found = self.indexes.iter().find_map(|(columns, index)| index.get(&key(columns, &row.fields)));
        let mut matches = Vec::new();
        for position in found
            .into_iter()
            .flatten()
            .filter(|position| self.explode.is_some() || !taken.contains(&(**position, 0)))
        {
            let item = tx.item(*position)?;
            let (now, before) = (self.flat(item.output.as_ref()), self.flat(item.models_output()));
            // A table that was exported before a correction does not undo it.
            let is_stale = row.fields.get("ganger_corrected").is_none_or(|cell| comparable(cell).is_empty());
            for (member, output) in
                now.iter().enumerate().filter(|(member, _)| !taken.contains(&(*position, *member)))
            {
                let is_edited = |(column, field): &&(String, Field)| {
                    let cell = comparable(row.fields.get(column).unwrap_or(&Value::Null));
                    let shows = |output: &Value| {
                        cell == comparable(field.of(output)) || cell.ends_with("too long for Excel]")
                    };
                    !(shows(output) || is_stale && before.get(member).is_some_and(shows))
                };
                let edits = Vec::from_iter(self.outputs.iter().filter(is_edited));
                if edits.is_empty() {
                    return Ok(vec![Match { item, member, edits }]);
                }
                matches.push(Match { item: item.clone(), member, edits });
            }
        }
        Ok(matches)
    }

    /// The output of each row that an item was exported as.
    fn flat(&self, output: Option<&Value>) -> Vec<Value> {
        match (&self.explode, output) {
            (Some(explode), Some(output)) => {
                explode.outputs(output.clone()).iter().map(|one| explode.flat(one)).collect()
            }
            _ => vec![output.cloned().unwrap_or_default()],
        }
    }

    fn read_edits(
        &self,
        row: &Record,
        found: &Match<'_>,
        fields: &mut Object<String, Value>,
    ) -> Result<(), String> {
        for (column, field) in &found.edits {
            let value = field.read(&row.fields[column]).map_err(|fault| format!("{column}: {fault}"))?;
            let Some((list, pointer)) =
                self.explode.as_ref().and_then(|it| Some((it.list(), it.pointer(&field.name)?)))
            else {
                fields.insert(field.name.clone(), value);
                continue;
            };
            let whole = Field::all(self.map.schema.as_ref()).into_iter().find(|field| field.name == list);
            let current =
                whole.zip(found.item.output.as_ref()).map(|(field, output)| field.of(output).clone());
            let members = fields.entry(list).or_insert(current.unwrap_or_default());
            let place = members.pointer_mut(&format!("/{}{pointer}", found.member));
            *place.ok_or("its list is empty; to add a member, edit an export that is not exploded")? = value;
        }
        Ok(())
    }

    fn notes(&self, columns: &[String]) -> Vec<String> {
        let is_known = |column: &&String| {
            column.starts_with("ganger_")
                || self.map.layout.columns.contains(column)
                || self.outputs.iter().any(|(own, _)| own == *column)
        };
        let unknown = Vec::from_iter(columns.iter().filter(|column| !is_known(column)).cloned());
        let note = || {
            format!(
                "passed over the columns {}; if the table is exploded, give --explode",
                abridged(&unknown, MOST_FAULTS)
            )
        };
        Vec::from_iter((!unknown.is_empty()).then(note))
    }
}

fn key(columns: &[String], record: &Object<String, Value>) -> [u8; 16] {
    let shortened = |value: &Value| match value.as_str() {
        Some(text) => text[..text.floor_char_boundary(KEY_BYTES)].into(),
        None => value.clone(),
    };
    content_key(
        columns,
        &columns.iter().filter_map(|column| Some((column.clone(), shortened(record.get(column)?)))).collect(),
    )
}

impl fmt::Display for Corrected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { run, .. } = self;
        write!(f, "corrected {} in {} of run {run}", counted(self.cells, "cell"), counted(self.rows, "row"))?;
        self.notes.iter().try_for_each(|note| write!(f, "\nnote: {note}"))?;
        match &self.name {
            _ if self.rows == 0 => {}
            Some(name) => write!(f, "\nlater runs named {name} get them too")?,
            None => write!(
                f,
                "\nhint: only a run with a name passes them on; `ganger resume {run} --name NAME` gives it one"
            )?,
        }
        if self.needs_resume {
            write!(f, "\nhint: `ganger resume {run}` merges the corrected rows again")?;
        }
        Ok(())
    }
}
