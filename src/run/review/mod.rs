//! Going through a map's rows by hand: picking those to look at, and correcting or confirming one.

mod condition;
mod search;

use std::collections::BTreeMap;

use serde_json::{Map as Object, Value};

pub(crate) use self::condition::Condition;
use self::condition::Matcher;
use self::search::Search;
pub(crate) use self::search::folded;
use super::{GoldOptions, map_of};
use crate::error::{Error, Result};
use crate::graph::TaskState;
use crate::journal::{Item, Run};
use crate::quality::Field;
use crate::record::unknown_column;

/// The rows that one transaction reads. A long one would block checkpoints of the write-ahead log.
const WINDOW: u64 = 5000;

/// Which rows to list, and in what order.
#[derive(Default)]
pub(crate) struct RowQuery {
    pub search: String,
    pub state: Option<TaskState>,
    pub conditions: Vec<Condition>,
    /// For conditions on right answers.
    pub gold: GoldOptions,
    pub order: Order,
}

/// Rows without a confidence come last.
#[derive(Default, Clone, Copy, PartialEq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Order {
    #[default]
    Input,
    LeastConfident,
    MostConfident,
}

impl RowQuery {
    /// The positions of the rows that fit.
    pub fn find(&self, run: &Run) -> Result<Vec<u64>> {
        let (map, all) = (map_of(run)?, run.read(|tx| tx.positions())?);
        let (fields, gold) = (Field::all(map.schema.as_ref()), self.gold.for_map(&map)?);
        let matcher = |condition| Matcher::new(condition, &map.layout.columns, &fields, &gold);
        let matchers: Vec<_> = self.conditions.iter().map(matcher).collect::<Result<_>>()?;
        let search = Search::new(&self.search, &fields);
        let is_plain =
            search.is_none() && self.state.is_none() && matchers.is_empty() && self.order == Order::Input;
        let Some(last) = all.last().copied().filter(|_| !is_plain) else { return Ok(all) };

        let fits = |item: &Item| {
            matchers.iter().all(|matcher| matcher.fits(item))
                && search.as_ref().is_none_or(|search| search.finds(item))
        };
        let may_fit = |stored: [&str; 5]| {
            search.as_ref().is_none_or(|search| stored.iter().any(|text| search.may_find(text)))
        };
        let needs_input = search.is_some() || self.conditions.iter().any(Condition::needs_input);
        let shares = run.read_in_shares(0..=last as i64, |run, share| {
            let (end, mut found) = (*share.end() as u64, Vec::new());
            for from in (*share.start() as u64..=end).step_by(WINDOW as usize) {
                let keep = |item: Item| found.extend(fits(&item).then(|| (item.position, item.confidence())));
                run.read(|tx| {
                    tx.scan_items(from..=end.min(from + WINDOW - 1), (self.state, needs_input), may_fit, keep)
                })?;
            }
            Ok(found)
        })?;
        let mut found = shares.concat();
        if self.order != Order::Input {
            let sign = if self.order == Order::LeastConfident { 1.0 } else { -1.0 };
            let rank = |confidence: &Option<f64>| confidence.map_or(f64::INFINITY, |known| sign * known);
            found.sort_by(|(_, a), (_, b)| rank(a).total_cmp(&rank(b)));
        }
        Ok(found.into_iter().map(|(position, _)| position).collect())
    }
}

/// `unreviewed`, `confirmed` or `corrected`.
pub(crate) fn review_of(item: &Item) -> &'static str {
    match item.correction {
        Some(_) if item.output.is_some() && item.output.as_ref() != item.models_output() => "corrected",
        Some(_) if item.output.is_some() => "confirmed",
        _ => "unreviewed",
    }
}

pub(crate) fn find_row(run: &Run, position: u64) -> Result<Item> {
    let page = match i64::try_from(position) {
        Ok(_) => run.read(|tx| tx.items_from(position, false))?,
        Err(_) => Vec::new(),
    };
    let item = page.into_iter().next().filter(|item| item.position == position);
    item.ok_or_else(|| Error::usage(format!("run {} has no row {position}", run.id)))
}

/// Stores what a person wrote for some of a row's fields. With no `cells`, the row is confirmed as it stands.
/// Returns whether the run now has merges to do again.
pub(crate) fn correct_row(run: Run, position: u64, cells: &BTreeMap<String, String>) -> Result<bool> {
    let run = run.try_own()?.ok_or_else(|| {
        Error::usage("rows cannot be corrected while the run is at work")
            .with_hint("wait for its end, or cancel it; what has finished is kept")
    })?;
    let (map, item) = (map_of(&run)?, find_row(&run, position)?);
    let fields = Field::all(map.schema.as_ref());
    let refusal = |fault: String| Error::usage(format!("row {position} is unchanged: {fault}"));
    let mut values = Object::new();
    for (name, text) in cells {
        let names = || Vec::from_iter(fields.iter().map(|field| field.name.clone()));
        let field = fields.iter().find(|field| field.name == *name);
        let value = field.ok_or_else(|| unknown_column(name, &names()))?.read(&Value::from(text.as_str()));
        values.insert(name.clone(), value.map_err(refusal)?);
    }
    let values = match &item.output {
        _ if !cells.is_empty() => map.check_correction(&item, values).map_err(|fault| {
            let blank = cells.keys().find(|name| fault.contains(&format!("/{name}: null is not")));
            refusal(blank.map_or(fault, |name| format!("`{name}` needs a value")))
        })?,
        Some(output) => {
            let given = fields.iter().filter(|field| field.is_whole || output.get(&field.name).is_some());
            given.map(|field| (field.name.clone(), field.of(output).clone())).collect()
        }
        None => return Err(refusal("it has no answer to confirm".into())),
    };
    let is_known =
        |(name, value)| item.correction.as_ref().is_some_and(|old| old.fields.get(name) == Some(value));
    if values.iter().all(is_known) {
        return Ok(false);
    }
    run.write(|tx| map.correct(tx, &item, values, None).and_then(|()| map.after_corrections(tx)))
}
