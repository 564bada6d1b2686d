//! How the rows of an edited export stand to a run's items.
//!
//! The table may have been sorted or filtered, so its rows are found by their input cells.

use std::collections::{HashMap, HashSet};

use serde_json::{Map as Object, Value};

use crate::error::{Error, Result};
use crate::journal::{Item, RunTx};
use crate::pattern::Map;
use crate::quality::Field;
use crate::record::{Record, comparable, content_key, find_column};
use crate::run::deliver::{Explode, RowOptions};
use crate::text::abridged;

const MOST_COLUMNS_NAMED: usize = 10;
/// Fewer characters than a cell of Excel holds, so that a long text is found by the part that was exported.
const KEY_BYTES: usize = 16_000;

/// Items' positions, by the key of some of their cells.
type Positions = HashMap<[u8; 16], Vec<u64>>;
/// The items, each with one of its exploded members, that rows have been matched to.
pub(super) type Taken = HashSet<(u64, usize)>;

/// How a table's columns stand to a run's.
pub(super) struct Sheet<'a> {
    map: &'a Map,
    /// Each output column, with its field. Those of exploded members are among them.
    outputs: Vec<(String, Field)>,
    explode: Option<Explode>,
    /// The table's path.
    file: Option<String>,
    /// Items by all their input cells, and then by those that the prompt uses, since a spreadsheet may rewrite a date.
    indexes: Vec<(Vec<String>, Positions)>,
}

/// An item, one of its exploded members, and the columns in which a row of the table differs from that.
pub(super) struct Match<'a> {
    pub item: Item,
    pub member: usize,
    pub edits: Vec<&'a (String, Field)>,
}

impl<'a> Sheet<'a> {
    pub fn new(
        map: &'a Map,
        tx: &RunTx<'_>,
        columns: &[String],
        options: &RowOptions,
        file: Option<String>,
    ) -> Result<Self> {
        let mut fields = Field::all(map.schema.as_ref());
        let root = map.schema.as_ref().map_or(&Value::Null, |schema| schema.json());
        let named = fields.iter().filter(|field| !field.is_whole);
        let mut schemas =
            Vec::from_iter(named.map(|field| (field.name.clone(), &root["properties"][&field.name])));
        let explode = options
            .explode
            .as_ref()
            .map(|name| Explode::new(name, map.schema.as_ref(), &mut schemas))
            .transpose()?;
        if explode.is_some() {
            fields = schemas.iter().map(|(name, schema)| Field::new(name, root, schema)).collect();
        }
        let column = |field: Field| {
            let own =
                find_column(&format!("{}_output", field.name), columns).or(find_column(&field.name, columns));
            Some((own?.clone(), field))
        };
        let outputs = Vec::from_iter(fields.into_iter().filter_map(column));
        let exported = options.keep.as_ref().unwrap_or(&map.layout.columns);
        if let Some((name, _)) = outputs.iter().find(|(name, _)| find_column(name, exported).is_some()) {
            return Err(Error::usage(format!("`{name}` is a column of the run's input too"))
                .with_hint(format!("call the column with the answers `{name}_output`, as the export does")));
        }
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
        Ok(Self { map, outputs, explode, file, indexes })
    }

    /// Everything that the row could stand for, and that no other row does.
    pub fn matches(&self, tx: &RunTx<'_>, row: &Record, taken: &Taken) -> Result<Vec<Match<'_>>> {
        let mut indexes = self.indexes.iter().enumerate();
        let found =
            indexes.find_map(|(rank, (columns, index))| Some((rank, index.get(&key(columns, &row.fields))?)));
        let Some((rank, positions)) = found else { return Ok(Vec::new()) };
        let mut positions = Vec::from_iter(
            positions.iter().filter(|at| self.explode.is_some() || !taken.contains(&(**at, 0))),
        );
        // Some input cell has been rewritten, so the others decide between records with the same prompt.
        if rank > 0 && positions.len() > 1 {
            let mut likeness = Vec::new();
            for position in &positions {
                let is_same = |(column, value): &(&String, &Value)| {
                    row.fields.get(*column).is_some_and(|cell| shows(cell, value))
                };
                likeness.push(tx.item(**position)?.input.iter().filter(is_same).count());
            }
            let (most, mut each) = (likeness.iter().max(), likeness.iter());
            positions.retain(|_| each.next() == most);
        }
        let mut matches = Vec::new();
        for position in positions {
            let item = tx.item(*position)?;
            let (now, before) = (self.flat(item.output.as_ref()), self.shown_before(&item, row));
            for (member, output) in
                now.iter().enumerate().filter(|(member, _)| !taken.contains(&(*position, *member)))
            {
                let is_edited = |(column, field): &&(String, Field)| {
                    let cell = row.fields.get(column).unwrap_or(&Value::Null);
                    let mut shown = before.iter().filter_map(|revision| revision.get(member)).chain([output]);
                    !shown.any(|output| shows(cell, field.of(output)))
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

    /// The item's outputs from the time that the row was exported. A table from before a correction does not undo
    /// that, unless the correction came from this very table.
    fn shown_before(&self, item: &Item, row: &Record) -> Vec<Vec<Value>> {
        let Some(correction) =
            item.correction.as_ref().filter(|it| it.file.is_none() || it.file != self.file)
        else {
            return Vec::new();
        };
        let mark = |name| row.fields.get(name).map(comparable).filter(|cell| !cell.is_empty());
        let revision = mark("ganger_revision").and_then(|cell| cell.parse().ok());
        let revised = correction.earlier.iter().map(|fields| {
            let mut output = item.models_output().cloned().unwrap_or_default();
            correction.apply(fields, &mut output);
            self.flat(Some(&output))
        });
        let all = [self.flat(item.models_output())].into_iter().chain(revised);
        all.skip(revision.unwrap_or(mark("ganger_corrected").is_some().into())).collect()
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

    pub fn read_edits(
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
                if fields.insert(field.name.clone(), value.clone()).is_some_and(|other| other != value) {
                    return Err(format!("{column}: another row of this record was given another value"));
                }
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

    pub fn notes(&self, columns: &[String]) -> Vec<String> {
        let is_known = |column: &&String| {
            column.starts_with("ganger_")
                || self.map.layout.columns.contains(column)
                || self.outputs.iter().any(|(own, _)| own == *column)
        };
        let unknown = Vec::from_iter(columns.iter().filter(|column| !is_known(column)).cloned());
        let note = || {
            format!(
                "passed over the columns {}; if the table is exploded, give --explode",
                abridged(&unknown, MOST_COLUMNS_NAMED)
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

/// Whether a cell is this value, as it was exported or as a spreadsheet writes it back.
fn shows(cell: &Value, value: &Value) -> bool {
    let [cell, value] = [cell, value].map(comparable);
    let is_same_number = || {
        let [written, exact] = [&cell, &value].map(|text| text.replacen(',', ".", 1).parse::<f64>());
        // Excel keeps 15 digits, and writes a long number to a CSV file with 6.
        let digits = if cell.to_lowercase().contains("e+") || has_six_digits(&cell) { 1e-5 } else { 1e-14 };
        let is_rounded = cell.replace(['.', ',', '-'], "").trim_matches('0').len() <= 15;
        is_rounded
            && written
                .is_ok_and(|written| exact.is_ok_and(|exact| (written - exact).abs() <= digits * exact.abs()))
    };
    let is_same_date = || {
        let numbers = |text: &str| {
            text.split(['/', '.', '-']).map(|part| part.parse().ok()).collect::<Option<Vec<u32>>>()
        };
        let (Some(&[one, other, short_year]), Some(&[year @ 1000..=9999, month, day])) =
            (numbers(&cell).as_deref(), numbers(&value).as_deref())
        else {
            return false;
        };
        [year, year % 100].contains(&short_year) && [[month, day], [day, month]].contains(&[one, other])
    };
    cell == value || cell.ends_with("too long for Excel]") || is_same_number() || is_same_date()
}

/// As `1.23457E+18` has, once it is written out.
fn has_six_digits(cell: &str) -> bool {
    cell.len() > 11 && cell.bytes().skip(6).all(|byte| byte == b'0')
}
