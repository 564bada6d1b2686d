//! `--explode`, `--where` and `--keep`: from a map's items to the rows that the user asked for.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::explode::{Explode, Field};
use super::rows::row;
use crate::error::Result;
use crate::journal::Item;
use crate::pattern::Rows;
use crate::quality::WHOLE_OUTPUT;
use crate::record::{
    ColumnType, ExtraColumns, Filter, Layout, Row, TableLayout, find_column, unknown_column,
};

/// The extras that `--where` can name, whether or not a row has them.
const EXTRAS: [&str; 5] = ["file", "confidence", "corrected", "revision", "escalated"];

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RowOptions {
    pub filter: Option<String>,
    pub explode: Option<String>,
    pub keep: Option<Vec<String>>,
    /// A row for each record, although the run's result is a row for each group.
    pub wants_records: bool,
    /// Only the records at these positions, in this order.
    #[serde(skip)]
    pub picked: Option<Arc<[u64]>>,
}

/// What the rows are for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    Nested,
    /// The keys of an exploded member are fields.
    Table,
}

pub(crate) struct Shape {
    /// With only the columns that are kept.
    pub layout: Layout,
    pub columns: ExtraColumns,
    pub form: Form,
    pub is_grouped: bool,
    is_kept_whole: bool,
    /// All the input's columns.
    all_columns: Vec<String>,
    explode: Option<Explode>,
    /// With the names that it knows a row's values by.
    filter: Option<(Filter, TableLayout)>,
}

impl RowOptions {
    pub fn or(&self, stored: &Self) -> Self {
        Self {
            filter: self.filter.clone(),
            explode: self.explode.clone().or(stored.explode.clone()),
            keep: self.keep.clone().or(stored.keep.clone()),
            wants_records: self.wants_records,
            picked: self.picked.clone(),
        }
    }
}

impl Shape {
    /// Refuses options that name no column or field.
    pub fn new(rows: &Rows<'_>, options: &RowOptions, form: Form) -> Result<Self> {
        let group_by = rows.group_by.filter(|_| !options.wants_records);
        let schema = rows.schema.filter(|_| group_by.is_none());
        let root = schema.map_or(&Value::Null, |schema| schema.json());
        let mut layout = group_by.map_or_else(
            || rows.layout.clone(),
            |name| Layout { columns: vec![name.into()], ..Layout::default() },
        );
        let names = rows.fields.iter().flatten().filter(|_| group_by.is_none());
        let mut fields: Vec<Field<'_>> =
            names.map(|name| (name.clone(), &root["properties"][name])).collect();
        // They describe the records' rows, which `result --rows` still has.
        let (explode, keep) = (
            options.explode.as_ref().filter(|_| group_by.is_none()),
            options.keep.as_ref().filter(|_| group_by.is_none()),
        );
        let explode = explode.map(|name| Explode::new(name, schema, &mut fields)).transpose()?;

        let whole = fields.is_empty().then(|| (WHOLE_OUTPUT.to_owned(), root));
        let types = fields.iter().chain(&whole).filter(|_| schema.is_some());
        let columns = ExtraColumns {
            field_types: types
                .map(|(name, schema)| (name.clone(), ColumnType::of_schema(root, schema)))
                .collect(),
            fields: whole.is_none().then(|| fields.iter().map(|(name, _)| name.clone()).collect()),
            ..ExtraColumns::default()
        };
        let all =
            ExtraColumns { has_notes: true, extras: EXTRAS.map(String::from).into(), ..columns.clone() };
        let table = TableLayout::new(&layout, &all);
        let filter =
            options.filter.as_ref().map(|expression| Filter::new(expression, &table.header)).transpose()?;
        let all_columns = layout.columns.clone();
        if let Some(keep) = keep {
            let find = |name: &String| {
                find_column(name, &layout.columns)
                    .cloned()
                    .ok_or_else(|| unknown_column(name, &layout.columns).at("--keep"))
            };
            let mut kept = Vec::new();
            for name in keep.iter().filter(|name| !name.trim().is_empty()).map(find) {
                let name = name?;
                kept.extend((!kept.contains(&name)).then_some(name));
            }
            layout.columns = kept;
        }
        let (is_grouped, is_kept_whole) = (group_by.is_some(), keep.is_none());
        Ok(Self {
            layout,
            columns,
            form,
            is_grouped,
            is_kept_whole,
            all_columns,
            explode,
            filter: filter.map(|filter| (filter, table)),
        })
    }

    /// Adds the item's rows.
    pub fn apply(&self, mut item: Item, rows: &mut Vec<Item>) -> Result<()> {
        if !item.gold.is_empty() {
            item.input.append(&mut item.gold);
            item.input =
                self.all_columns.iter().filter_map(|column| item.input.remove_entry(column)).collect();
        }
        let whole_input = (!self.is_kept_whole).then(|| {
            let kept = self
                .layout
                .columns
                .iter()
                .filter_map(|name| Some((name.clone(), item.input.get(name)?.clone())));
            let kept = kept.collect();
            std::mem::replace(&mut item.input, kept)
        });
        let mut outputs = match (&self.explode, item.output.take()) {
            (Some(explode), Some(output)) => explode.outputs(output).into_iter().map(Some).collect(),
            (_, output) => vec![output],
        }
        .into_iter()
        .peekable();
        while let Some(nested) = outputs.next() {
            let flat =
                self.explode.as_ref().zip(nested.as_ref()).map(|(explode, output)| explode.flat(output));
            let input = whole_input.as_ref().unwrap_or(&item.input);
            if self.is_match(&Row { input, output: flat.as_ref().or(nested.as_ref()), ..row(&item) })? {
                item.output = flat.filter(|_| self.form == Form::Table).or(nested);
                if outputs.peek().is_none() {
                    rows.push(item);
                    break;
                }
                rows.push(item.clone());
            }
        }
        Ok(())
    }

    fn is_match(&self, row: &Row<'_>) -> Result<bool> {
        let Some((filter, table)) = &self.filter else { return Ok(true) };
        let ending = table.ending(row);
        let values = Vec::from_iter(table.values(row).chain(ending.iter().map(Some)));
        filter.matches(|column| *values.get(table.header.iter().position(|name| name == column)?)?)
    }

    /// What the user should know of the rows so far.
    pub fn note(&self) -> Option<String> {
        self.filter.as_ref()?.0.note()
    }
}
