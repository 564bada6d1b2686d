//! The lists in an answer. Code joins those of a record's parts, since a model that retypes one drops members.

use serde_json::Value;

use crate::model::{Schema, alternatives};

/// Bounds the walk through a schema that refers to itself.
const DEEPEST: usize = 6;

/// A list in every answer.
pub(super) struct List {
    /// As a JSON pointer.
    pointer: String,
    /// A choice that two parts make is one member.
    is_set: bool,
}

/// The lists of a schema, and the schema of all else, if there is anything else. A list with a limit on its length
/// calls for a choice among the members, so it is left to the model.
pub(super) fn split(schema: &Schema) -> (Vec<List>, Option<Value>) {
    let mut lists = Vec::new();
    let rest = take_lists(schema.json(), schema.json(), "", &mut lists, DEEPEST);
    (lists, rest)
}

fn take_lists(
    root: &Value,
    schema: &Value,
    pointer: &str,
    lists: &mut Vec<List>,
    depth: usize,
) -> Option<Value> {
    let is_of = |schema: &Value, kind| schema["type"] == kind || schema["type"][0] == kind;
    let mut forms = [schema].into_iter().chain(alternatives(root, schema));
    match forms
        .find(|form| is_of(form, "array") || form["type"] == "object" && form["properties"].is_object())
    {
        Some(list) if is_of(list, "array") && list["maxItems"].is_null() => {
            let mut members = [&list["items"]].into_iter().chain(alternatives(root, &list["items"]));
            let is_set = list["uniqueItems"] == true || members.any(|member| member["enum"].is_array());
            lists.push(List { pointer: pointer.into(), is_set });
            None
        }
        // An object that may be null stays whole.
        Some(object) if object["type"] == "object" && depth > 0 && schema["anyOf"].is_null() => {
            let (before, mut rest) = (lists.len(), object.clone());
            let properties = object["properties"].as_object()?.iter().filter_map(|(name, field)| {
                let pointer = format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"));
                Some((name.clone(), take_lists(root, field, &pointer, lists, depth - 1)?))
            });
            let properties = serde_json::Map::from_iter(properties);
            if lists.len() == before {
                return Some(schema.clone());
            }
            if let Some(Value::Array(required)) = rest.get_mut("required") {
                required.retain(|name| name.as_str().is_some_and(|name| properties.contains_key(name)));
            }
            let has_rest = !properties.is_empty();
            rest["properties"] = properties.into();
            has_rest.then_some(rest)
        }
        _ => Some(schema.clone()),
    }
}

impl List {
    /// Takes it out of an answer.
    pub fn remove(&self, answer: &mut Value) {
        let Some((parent, name)) = self.pointer.rsplit_once('/') else { return };
        let name = name.replace("~1", "/").replace("~0", "~");
        answer.pointer_mut(parent).and_then(Value::as_object_mut).map(|fields| fields.shift_remove(&name));
    }

    /// Adds the members that a part found to those in `joined`.
    pub fn extend(&self, joined: &mut Value, part: &Value) {
        let Some(found) = part.pointer(&self.pointer) else { return };
        let names = self.pointer.split('/').skip(1).map(|name| name.replace("~1", "/").replace("~0", "~"));
        let place = names.fold(joined, |value, name| {
            if !value.is_object() {
                *value = Value::Null;
            }
            &mut value[name]
        });
        match (place, found) {
            (Value::Array(members), Value::Array(more)) => {
                for member in more {
                    if !self.is_set || !members.contains(member) {
                        members.push(member.clone());
                    }
                }
            }
            (Value::Array(_), _) => {}
            (place, _) => place.clone_from(found),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::pattern::parse_fields;

    #[test]
    fn lists_are_joined_and_the_rest_is_left() {
        let fields = "total: int, tags: [a|b], by: {name, lines: [str]?}, only: {sums: [int]}";
        let (lists, rest) = split(&parse_fields(fields, &|name| Ok(name.into())).unwrap());
        let rest = rest.unwrap();
        assert_eq!(
            (&rest["required"], &rest["properties"]["by"]["required"]),
            (&json!(["total", "by"]), &json!(["name"]))
        );

        let mut joined = json!({"total": 3, "by": {"name": "n"}});
        for part in [
            json!({"tags": ["a"], "by": {"lines": null}, "only": {"sums": [1]}}),
            json!({"tags": ["b", "a"], "by": {"lines": ["x"]}, "only": {"sums": [1]}}),
        ] {
            lists.iter().for_each(|list| list.extend(&mut joined, &part));
        }
        let expected = json!({"total": 3, "by": {"name": "n", "lines": ["x"]}, "tags": ["a", "b"], "only": {"sums": [1, 1]}});
        assert_eq!(joined, expected);
    }
}
