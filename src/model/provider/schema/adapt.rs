//! Rewrites a schema in the part of JSON Schema that a provider's schema mode accepts.
//!
//! A constraint that the mode lacks moves into the description, where the model still reads it. A shape that
//! it lacks, such as an object with free keys, cannot be adapted.

use serde_json::{Map, Value, json};

/// The one property of the object that stands in for a root of another type.
pub(super) const WRAPPER: &str = "value";

const DEFINITIONS: [&str; 2] = ["$defs", "definitions"];
/// These say nothing to a model.
const IGNORED: &[&str] = &["$schema", "$id", "$comment"];
/// Without these, the adapted schema might forbid every good answer.
const STRUCTURAL: &[&str] =
    &["allOf", "if", "patternProperties", "dependentSchemas", "prefixItems", "$dynamicRef", "$anchor"];
const STRING_FORMATS: &[&str] =
    &["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];

/// A provider's rules for schemas.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    /// Strict mode: objects are closed, and every property is required.
    OpenAi,
    /// Objects are closed, and few constraints are kept.
    Anthropic,
    Gemini,
}

/// A schema in a dialect.
pub(super) struct Adapted {
    pub schema: Value,
    /// The user's root is now the property [`WRAPPER`].
    pub is_wrapped: bool,
    /// Some optional property is now required, and null when absent.
    pub has_null_fillers: bool,
}

/// The schema in this dialect, if the dialect can express its shape.
pub(super) fn adapt(original: &Value, dialect: Dialect) -> Option<Adapted> {
    let is_wrapped = dialect != Dialect::Gemini && original["type"] != "object";
    let mut adapter = Adapter { dialect, root: original, is_wrapped, has_null_fillers: false };
    let mut schema = adapter.node(original)?;
    if is_wrapped {
        schema = json!({
            "type": "object",
            "properties": { WRAPPER: schema },
            "required": [WRAPPER],
            "additionalProperties": false,
        });
    }
    for keyword in DEFINITIONS {
        if let Some(definitions) = original.get(keyword) {
            schema[keyword] = adapter.each(definitions)?.into();
        }
    }
    Some(Adapted { schema, is_wrapped, has_null_fillers: adapter.has_null_fillers })
}

impl Dialect {
    fn keeps(self, keyword: &str, value: &Value) -> bool {
        match keyword {
            "type" | "title" | "description" | "enum" | "required" => true,
            "format" => value.as_str().is_some_and(|format| STRING_FORMATS.contains(&format)),
            "minItems" => self != Self::Anthropic || value.as_u64().is_some_and(|least| least <= 1),
            "maxItems" | "minimum" | "maximum" => self != Self::Anthropic,
            "pattern" => self != Self::Gemini,
            "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf" => self == Self::OpenAi,
            _ => false,
        }
    }
}

struct Adapter<'a> {
    dialect: Dialect,
    root: &'a Value,
    is_wrapped: bool,
    has_null_fillers: bool,
}

impl Adapter<'_> {
    fn node(&mut self, schema: &Value) -> Option<Value> {
        let mut adapted = Map::new();
        let mut moved = Vec::new();
        for (keyword, value) in schema.as_object()? {
            let (keyword, value) = match keyword.as_str() {
                word if IGNORED.contains(&word) || DEFINITIONS.contains(&word) => continue,
                word if STRUCTURAL.contains(&word) => return None,
                "properties" => ("properties", self.each(value)?.into()),
                "items" => ("items", self.node(value)?),
                "anyOf" | "oneOf" => (
                    "anyOf",
                    value.as_array()?.iter().map(|branch| self.node(branch)).collect::<Option<_>>()?,
                ),
                "const" => ("enum", json!([value])),
                "$ref" => ("$ref", self.reference(value.as_str()?)?.into()),
                "additionalProperties" if value.is_object() => ("additionalProperties", self.node(value)?),
                "additionalProperties" => ("additionalProperties", value.clone()),
                word if self.dialect.keeps(word, value) => (word, value.clone()),
                word => {
                    moved.push(format!("{word}: {value}"));
                    continue;
                }
            };
            adapted.insert(keyword.to_owned(), value);
        }
        if !moved.is_empty() {
            let description =
                format!("{} ({})", schema["description"].as_str().unwrap_or(""), moved.join(", "));
            adapted.insert("description".to_owned(), description.trim_start().into());
        }
        self.shape(adapted, schema)
    }

    fn each(&mut self, schemas: &Value) -> Option<Map<String, Value>> {
        schemas.as_object()?.iter().map(|(name, schema)| Some((name.clone(), self.node(schema)?))).collect()
    }

    /// Only the root and its definitions stay where a reference can find them.
    fn reference<'r>(&self, target: &'r str) -> Option<&'r str> {
        match target.split('/').collect::<Vec<_>>()[..] {
            ["#"] if !self.is_wrapped && self.dialect != Dialect::Anthropic => Some(target),
            ["#", section, _] if DEFINITIONS.contains(&section) => Some(target),
            _ => None,
        }
    }

    /// Makes a node one of the three things that every dialect takes: a reference, a choice or a type.
    fn shape(&mut self, mut node: Map<String, Value>, original: &Value) -> Option<Value> {
        if node.contains_key("$ref") || node.contains_key("anyOf") {
            let is_annotation = |keyword: &&String| matches!(keyword.as_str(), "title" | "description");
            if node.keys().filter(|keyword| !is_annotation(keyword)).count() > 1 {
                return None;
            }
            // A reference may have nothing beside it, but a choice of one may be described.
            if node.len() > 1
                && let Some(target) = node.shift_remove("$ref")
            {
                node.insert("anyOf".to_owned(), json!([{ "$ref": target }]));
            }
            return Some(node.into());
        }
        if !node.contains_key("type") {
            node.insert("type".to_owned(), implied_type(&node)?);
        }
        if self.dialect != Dialect::Gemini {
            if has_type(original, "array") && !node.contains_key("items") {
                return None;
            }
            if has_type(original, "object") || node.contains_key("properties") {
                self.close(&mut node, original)?;
            }
        }
        Some(node.into())
    }

    fn close(&mut self, object: &mut Map<String, Value>, original: &Value) -> Option<()> {
        if object.insert("additionalProperties".to_owned(), false.into()).is_some_and(|extra| extra != false)
        {
            return None;
        }
        let properties = object.get_mut("properties")?.as_object_mut().filter(|listed| !listed.is_empty())?;
        if !required(original).all(|name| properties.contains_key(name)) {
            return None;
        }
        if self.dialect == Dialect::OpenAi {
            for (name, property) in properties.iter_mut() {
                if null_means_absent(original, name, self.root) {
                    *property = json!({ "anyOf": [property.take(), { "type": "null" }] });
                    self.has_null_fillers = true;
                }
            }
            let names = properties.keys().cloned().collect();
            object.insert("required".to_owned(), names);
        }
        Some(())
    }
}

fn implied_type(node: &Map<String, Value>) -> Option<Value> {
    if node.contains_key("properties") {
        return Some("object".into());
    }
    let mut types = Vec::new();
    for value in node.get("enum")?.as_array()? {
        let name = match value {
            Value::String(_) => "string",
            Value::Number(_) => "number",
            Value::Bool(_) => "boolean",
            Value::Null => "null",
            Value::Array(_) | Value::Object(_) => return None,
        };
        if !types.contains(&name) {
            types.push(name);
        }
    }
    Some(if let [only] = types[..] { only.into() } else { types.into() })
}

/// The property is listed and optional, and null is not among its own values.
pub(super) fn null_means_absent(object: &Value, name: &str, root: &Value) -> bool {
    let is_optional = !required(object).any(|required| required == name);
    is_optional
        && object["properties"]
            .get(name)
            .is_some_and(|schema| !alternatives(schema, root).into_iter().any(takes_null))
}

fn takes_null(schema: &Value) -> bool {
    match (schema.get("const"), schema["enum"].as_array()) {
        (Some(value), _) => value.is_null(),
        (_, Some(values)) => {
            values.contains(&Value::Null) && (schema["type"].is_null() || has_type(schema, "null"))
        }
        _ => has_type(schema, "null"),
    }
}

/// The schemas that are left when references are followed and choices are opened.
pub(super) fn alternatives<'a>(schema: &'a Value, root: &'a Value) -> Vec<&'a Value> {
    let (mut open, mut followed, mut found) = (vec![schema], Vec::new(), Vec::new());
    while let Some(schema) = open.pop() {
        if let Some(target) = schema["$ref"].as_str() {
            if !followed.contains(&target) {
                followed.push(target);
                open.extend(target.strip_prefix('#').and_then(|pointer| root.pointer(pointer)));
            }
        } else if let Some(branches) = schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
            open.extend(branches.iter().rev());
        } else {
            found.push(schema);
        }
    }
    found
}

fn required(object: &Value) -> impl Iterator<Item = &str> {
    object["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn has_type(schema: &Value, name: &str) -> bool {
    schema["type"] == name
        || schema["type"].as_array().is_some_and(|types| types.iter().any(|one| one == name))
}
