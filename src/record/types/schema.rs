//! The column type that a JSON Schema describes.

use serde_json::Value;

use super::ColumnType;

/// References can make a small schema describe a huge type.
const MAX_STEPS: usize = 10_000;

impl ColumnType {
    /// `schema` is a part of `root`, in which its references are looked up.
    pub(crate) fn of_schema(root: &Value, schema: &Value) -> Self {
        Walk { root, references: Vec::new(), steps: 0 }.column_type(schema)
    }

    fn quote() -> Self {
        let members = [
            ("text", Self::Text),
            ("page", Self::INT64),
            ("start", Self::INT64),
            ("end", Self::INT64),
            ("column", Self::Text),
            ("checked", Self::Bool),
        ];
        Self::Struct(members.map(|(name, kind)| (name.into(), kind)).into())
    }
}

struct Walk<'a> {
    root: &'a Value,
    /// Those that are being followed. A type that holds itself has no columns.
    references: Vec<&'a str>,
    steps: usize,
}

impl<'a> Walk<'a> {
    fn column_type(&mut self, schema: &'a Value) -> ColumnType {
        self.steps += 1;
        if let Some(reference) = schema["$ref"].as_str() {
            if self.references.contains(&reference) || self.steps > MAX_STEPS {
                return ColumnType::Json;
            }
            let target = reference.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer));
            self.references.push(reference);
            let kind = target.map(|target| self.column_type(target)).unwrap_or_default();
            self.references.pop();
            return kind;
        }
        let names = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
        match Vec::from_iter(names.iter().filter_map(Value::as_str).filter(|name| *name != "null"))[..] {
            ["boolean"] => ColumnType::Bool,
            ["integer"] => ColumnType::INT64,
            ["number"] | ["integer", "number"] | ["number", "integer"] => ColumnType::Float64,
            ["string"] => match schema["format"].as_str() {
                Some("date") => ColumnType::Date,
                Some("quote") => ColumnType::quote(),
                _ => ColumnType::Text,
            },
            ["array"] => ColumnType::List(self.column_type(&schema["items"]).into()),
            ["object"] => self.object(schema),
            [] => self.alternatives(schema),
            _ => ColumnType::Unknown,
        }
    }

    fn object(&mut self, schema: &'a Value) -> ColumnType {
        match (schema["properties"].as_object(), &schema["additionalProperties"]) {
            (Some(members), _) => ColumnType::Struct(
                members.iter().map(|(name, member)| (name.clone(), self.column_type(member))).collect(),
            ),
            (None, values @ Value::Object(_)) => {
                ColumnType::Map(ColumnType::Text.into(), self.column_type(values).into())
            }
            _ => ColumnType::Unknown,
        }
    }

    /// The type that they all have, null aside.
    fn alternatives(&mut self, schema: &'a Value) -> ColumnType {
        let listed =
            ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
        let mut kinds = listed.filter(|one| one["type"] != "null").map(|one| self.column_type(one));
        kinds.next().filter(|first| kinds.all(|other| other == *first)).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn references_and_nullable_forms_are_followed() {
        let root = json!({"$defs": {
            "day": {"type": ["string", "null"], "format": "date"},
            "tree": {"type": "object", "properties": {"next": {"$ref": "#/$defs/tree"}}},
        }});
        for (schema, expected) in [
            (json!({"anyOf": [{"$ref": "#/$defs/day"}, {"type": "null"}]}), ColumnType::Date),
            (json!({"anyOf": [{"type": "integer"}, {"type": "string"}]}), ColumnType::Unknown),
            (
                json!({"type": "array", "items": {"type": "number"}}),
                ColumnType::List(ColumnType::Float64.into()),
            ),
            (json!({"type": "string", "format": "quote"}), ColumnType::quote()),
            (json!({"$ref": "#/$defs/tree"}), ColumnType::Struct(vec![("next".into(), ColumnType::Json)])),
        ] {
            assert_eq!(ColumnType::of_schema(&root, &schema), expected, "{schema}");
        }
    }
}
