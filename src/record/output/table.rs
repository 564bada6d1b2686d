//! Lays rows out as a table.

use std::borrow::Cow;

use serde_json::Value;

use super::{ExtraColumns, Row};
use crate::record::Layout;
use crate::record::columns::TakenNames;
use crate::record::guard::STATUS_COLUMNS;

/// The input's columns, then the output's fields, then the status, the error, and any notes and extras.
pub(crate) struct TableLayout {
    pub(crate) header: Vec<String>,
    pub(super) input_columns: Vec<String>,
    output_fields: Option<Vec<String>>,
    has_notes: bool,
    extras: Vec<String>,
}

impl TableLayout {
    pub(crate) fn new(layout: &Layout, extra: &ExtraColumns) -> Self {
        let output_fields = extra.fields.clone().filter(|fields| !fields.is_empty());
        let more =
            extra.has_notes.then_some("notes").into_iter().chain(extra.extras.iter().map(String::as_str));
        let own =
            Vec::from_iter(STATUS_COLUMNS.map(String::from).into_iter().chain(more.map(Self::extra_column)));
        let whole_output = ["output".to_owned()];
        let output_names = output_fields.as_deref().unwrap_or(&whole_output);

        // Scripts rely on the status columns' names, so input columns with those names are renamed.
        let mut taken = TakenNames::default();
        let mut claim = |name: &str| taken.take(name);
        for name in &own {
            claim(name);
        }
        let inputs = layout.columns.iter().map(|name| (name, "input"));
        let outputs = output_names.iter().map(|name| (name, "output"));
        let claims: Vec<_> = inputs.chain(outputs).map(|(name, side)| (name, side, claim(name))).collect();
        let name = |(name, side, is_own): (&String, &str, bool)| {
            if is_own { name.clone() } else { taken.take_like(&format!("{name}_{side}")) }
        };
        let header = claims.into_iter().map(name).chain(own).collect();
        Self {
            header,
            input_columns: layout.columns.clone(),
            output_fields,
            has_notes: extra.has_notes,
            extras: extra.extras.clone(),
        }
    }

    /// The names of the columns before the status.
    pub(crate) fn of_values(layout: &Layout, fields: Option<Vec<String>>) -> Vec<String> {
        let mut names = Self::new(layout, &ExtraColumns { fields, ..ExtraColumns::default() }).header;
        names.truncate(names.len() - STATUS_COLUMNS.len());
        names
    }

    pub(crate) fn extra_column(key: &str) -> String {
        format!("ganger_{key}")
    }

    /// What goes in the columns from the status on.
    pub(crate) fn ending(&self, row: &Row<'_>) -> Vec<Value> {
        let notes = self.has_notes.then(|| row.notes.into());
        [row.status.into(), row.error.into()]
            .into_iter()
            .chain(notes)
            .chain(self.extras.iter().map(|key| row.extras.get(key).cloned().unwrap_or_default()))
            .collect()
    }

    /// What goes in each column before the status.
    pub(crate) fn values<'a>(&self, row: &Row<'a>) -> impl Iterator<Item = Option<&'a Value>> {
        let inputs = self.input_columns.iter().map(|column| row.input.get(column));
        inputs.chain((0..self.output_fields.as_ref().map_or(1, Vec::len)).map(|at| self.output(row, at)))
    }

    fn output<'a>(&self, row: &Row<'a>, column: usize) -> Option<&'a Value> {
        match (&self.output_fields, row.output?) {
            (Some(fields), Value::Object(object)) => object.get(fields.get(column)?),
            (_, whole) => (column == 0).then_some(whole),
        }
    }
}

pub(crate) fn cell(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null => "".into(),
        Value::String(text) => text.into(),
        Value::Array(items) if !items.iter().any(|item| item.is_array() || item.is_object()) => {
            items.iter().map(cell).collect::<Vec<_>>().join("; ").into()
        }
        other => other.to_string().into(),
    }
}
