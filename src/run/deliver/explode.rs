//! `--explode`: a row for each member of a list in the output.

use serde_json::{Map, Value};

use crate::error::{Error, Result};
use crate::model::{Schema, alternatives};
use crate::quality::WHOLE_OUTPUT;
use crate::record::{find_column, unknown_column};

/// A column of a table, with the schema of its values.
pub(in crate::run) type Field<'a> = (String, &'a Value);

pub(in crate::run) struct Explode {
    /// Without one, the whole output is the list.
    field: Option<String>,
    /// If the members are objects, each key and the name of its column.
    columns: Vec<(String, String)>,
}

impl Explode {
    /// Puts the members' columns in the place of the list's among `fields`.
    pub fn new<'a>(name: &str, schema: Option<&'a Schema>, fields: &mut Vec<Field<'a>>) -> Result<Self> {
        let root = schema.map_or(&Value::Null, |schema| schema.json());
        let is_whole = fields.is_empty();
        fields.extend(is_whole.then(|| (WHOLE_OUTPUT.to_owned(), root)));
        let names = Vec::from_iter(fields.iter().map(|(name, _)| name.clone()));
        let field = find_column(name, &names).ok_or_else(|| unknown_column(name, &names).at("--explode"))?;
        let place = names.iter().position(|name| name == field).unwrap_or_default();
        let with = |schema: &'a Value, key| {
            [schema].into_iter().chain(alternatives(root, schema)).find_map(|form| form.get(key))
        };
        let member = with(fields[place].1, "items").ok_or_else(|| {
            Error::usage(format!("--explode: `{field}` is not a list"))
                .with_hint("name a field such as `items: [str]`")
        })?;
        let keys = with(member, "properties").and_then(Value::as_object).into_iter().flatten();
        let column = |key: &String| match find_column(key, &names).filter(|other| *other != field) {
            Some(_) => format!("{field}_{key}"),
            None => key.clone(),
        };
        let columns = Vec::from_iter(keys.clone().map(|(key, _)| (key.clone(), column(key))));
        match columns.is_empty() {
            true => fields[place].1 = member,
            false => _ = fields.splice(place..=place, keys.map(|(key, schema)| (column(key), schema))),
        }
        Ok(Self { field: (!is_whole).then(|| field.clone()), columns })
    }

    /// The output once for each member, which stands where the list stood. An empty list leaves one, with null.
    pub fn outputs(&self, mut output: Value) -> Vec<Value> {
        let list = match &self.field {
            Some(field) => output.get_mut(field).map(Value::take),
            None => Some(output.take()),
        };
        let members = match list {
            Some(Value::Array(members)) if !members.is_empty() => members,
            _ => vec![Value::Null],
        };
        let with = |member| match (&self.field, output.clone()) {
            (Some(field), Value::Object(mut fields)) => {
                fields.insert(field.clone(), member);
                fields.into()
            }
            _ => member,
        };
        members.into_iter().map(with).collect()
    }

    /// The field that is exploded.
    pub fn list(&self) -> &str {
        self.field.as_deref().unwrap_or(WHOLE_OUTPUT)
    }

    /// The way from a member to what this column shows of it, if the column is the members'.
    pub fn pointer(&self, column: &str) -> Option<String> {
        let key = self.columns.iter().find(|(_, own)| own == column).map(|(key, _)| key);
        let escaped = key.map(|key| format!("/{}", key.replace('~', "~0").replace('/', "~1")));
        escaped.or((self.columns.is_empty() && column == self.list()).then(String::new))
    }

    /// One of those outputs with its member's keys as fields.
    pub fn flat(&self, output: &Value) -> Value {
        let (mut fields, name) = match (&self.field, output) {
            (Some(field), Value::Object(fields)) => (fields.clone(), field.as_str()),
            _ => (Map::from_iter([(WHOLE_OUTPUT.into(), output.clone())]), WHOLE_OUTPUT),
        };
        if !self.columns.is_empty()
            && let Some(Value::Object(member)) = fields.shift_remove(name)
        {
            for (key, value) in member {
                let column =
                    self.columns.iter().find(|(own, _)| *own == key).map(|(_, column)| column.clone());
                fields.insert(column.unwrap_or_else(|| format!("{name}_{key}")), value);
            }
        }
        fields.into()
    }
}
