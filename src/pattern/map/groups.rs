//! `--group-by`: a merge for each value of a column or a field.
//!
//! One task waits for all the rows, and then gives each group's merge an edge for each of its items. It does so
//! again whenever a row is reopened, and a merge whose prompt is unchanged keeps its answer.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map as Object, Value, json};

use super::coverage::{Coverage, lost_to};
use super::tally::{Counter, Tally};
use super::{GROUPING, Map};
use crate::engine::{Context, Prepared};
use crate::error::Result;
use crate::graph::{NewTask, Settlement, TaskId, TaskState};
use crate::journal::{Item, RunTx};
use crate::pattern::Role;
use crate::pattern::merge::{self, Merge};
use crate::pattern::placeholder::is_blank;
use crate::record::{Layout, TableLayout, find_column, unknown_column};
use crate::text::{counted, grouped, one_line, plain};

#[derive(Serialize, Deserialize)]
pub(super) struct GroupBy {
    /// As a table of the rows has it.
    pub name: String,
    key: GroupKey,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum GroupKey {
    Column(String),
    Field(String),
    Output,
    File,
}

impl GroupBy {
    pub fn named(name: &str, layout: &Layout, fields: Option<Vec<String>>) -> Result<Self> {
        let header = TableLayout::of_values(layout, fields.clone());
        let names = [header, vec![TableLayout::extra_column("file")]].concat();
        let name = find_column(name, &names).ok_or_else(|| unknown_column(name, &names).at("--group-by"))?;
        let place = names.iter().position(|own| own == name).unwrap_or_default();
        let key = match (place.checked_sub(layout.columns.len()), fields) {
            (None, _) => GroupKey::Column(layout.columns[place].clone()),
            _ if place + 1 == names.len() => GroupKey::File,
            (Some(place), Some(fields)) => GroupKey::Field(fields[place].clone()),
            (Some(_), None) => GroupKey::Output,
        };
        Ok(Self { name: name.clone(), key })
    }

    /// A list puts its item in a group for each member. An item with no output has no field to go by.
    fn values(&self, item: &Item) -> Vec<Value> {
        let value = match (&self.key, &item.output) {
            (GroupKey::Column(column), _) => item.input.get(column),
            (GroupKey::File, _) => item.extras.get("file").or(item.input.get("path")),
            (_, None) => return Vec::new(),
            (GroupKey::Field(field), Some(output)) => output.get(field),
            (GroupKey::Output, output) => output.as_ref(),
        };
        match value.filter(|value| !is_blank(value)) {
            Some(Value::Array(members)) => members.clone(),
            Some(Value::String(text)) => vec![text.trim().into()],
            value => vec![value.cloned().unwrap_or_default()],
        }
    }
}

/// Adds the task that is to wait for every row.
pub(super) fn add(tx: &RunTx<'_>) -> Result<TaskId> {
    tx.add_task(&NewTask { priority: 1, ..NewTask::new("groups", Role::SUPERVISOR, GROUPING, Value::Null) })
}

pub(super) fn prepare(map: &Map, Context { tx, task, .. }: Context<'_>) -> Result<Prepared> {
    let add_group = |value: &Value| {
        let name = map
            .group_by
            .as_ref()
            .map_or("reduce".into(), |_| format!("reduce[{}]", one_line(&plain(value), 60)));
        let group = Merge::of_group(None).add(tx, name, 1)?;
        tx.set_spec(group, &Merge::of_group(Some(group)))?;
        merge::add_source(tx, group, task.id, -1)?;
        tx.add_group(value, group).map(|()| group)
    };
    tx.empty_groups()?;
    tx.each_item(|item| {
        let Some(source) = item.task.filter(|_| item.state != TaskState::Skipped) else { return Ok(()) };
        for value in map.group_by.as_ref().map_or(vec![Value::Null], |group_by| group_by.values(&item)) {
            let group = tx.group_with(&value)?.map_or_else(|| add_group(&value), Ok)?;
            if tx.join_group(group, item.position, item.output.is_some())? {
                merge::add_source(tx, group, source, item.position as i64)?;
            }
        }
        Ok(())
    })?;
    Ok(Prepared::Settled(Settlement::Succeeded(Value::Null)))
}

pub(super) fn each_group(tx: &RunTx<'_>, mut visit: impl FnMut(TaskId) -> Result<()>) -> Result<()> {
    let mut from = 0;
    while let page @ [.., last] = &tx.groups_from(from)?[..] {
        from = last.position + 1;
        page.iter().try_for_each(|group| visit(group.task))?;
    }
    Ok(())
}

/// What code has counted of a group's members.
pub(super) struct Counted {
    pub tallies: Vec<Tally>,
    pub results: u64,
    without_result: BTreeSet<u64>,
}

impl Map {
    pub(super) fn count_group(&self, tx: &RunTx<'_>, group: TaskId) -> Result<Counted> {
        let mut counter = self.schema.as_ref().map(Counter::new);
        let (mut results, mut without_result) = (0, BTreeSet::new());
        for position in tx.members(group)? {
            let item = tx.item(position)?;
            counter.iter_mut().for_each(|counter| counter.add_item(&item));
            results += u64::from(item.output.is_some());
            without_result.extend(item.output.is_none().then_some(position));
        }
        Ok(Counted { tallies: counter.unwrap_or_default().tallies, results, without_result })
    }

    /// A page of groups, each in the form of an item. With `in_words`, tallies and coverage are text, for a table.
    pub fn groups_from(
        &self,
        tx: &RunTx<'_>,
        position: u64,
        only_settled: bool,
        in_words: bool,
    ) -> Result<Vec<Item>> {
        let name = self.group_by.as_ref().map(|group_by| group_by.name.clone()).unwrap_or_default();
        let mut page = Vec::new();
        for group in tx.groups_from(position)? {
            let task = tx.task(group.task)?;
            if only_settled && !task.state.is_settled() {
                break;
            }
            let Counted { tallies, results, without_result: mut lacking } =
                self.count_group(tx, group.task)?;
            let inputs = results + lacking.len() as u64;
            lacking.extend(lost_to(tx, group.task)?);
            let coverage = Coverage::new(inputs, lacking);
            let (coverage, tallies) = match in_words {
                true => (
                    format!("{} of {}", grouped(coverage.covered), counted(inputs, "input")).into(),
                    tallies.iter().map(ToString::to_string).collect(),
                ),
                false => (json!(coverage), json!(tallies)),
            };
            page.push(Item {
                position: group.position,
                origin: task.name,
                input: Object::from_iter([(name.clone(), group.value)]),
                task: Some(task.id),
                state: task.state,
                output: task.result,
                error: task.error,
                extras: Object::from_iter([("coverage".into(), coverage), ("tallies".into(), tallies)]),
                ..Item::default()
            });
        }
        Ok(page)
    }
}
