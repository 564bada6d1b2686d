//! `--fields`: a short way to write the JSON Schema of an answer.
//!
//! ```text
//! sentiment: positive|negative, topics: [str], stars: 1..5, price: float?, gist: str (ten words at most)
//! ```

use serde_json::{Map, Value, json};

use crate::error::{Error, Result};
use crate::model::Schema;

const HINT: &str = "write `name: type` pairs with commas between; a type is str, int, float, bool, a range such \
    as 1..5, choices such as yes|no, or a list such as [str]. For nested objects, use --schema";

pub(crate) fn parse_fields(fields: &str) -> Result<Schema> {
    let schema = object(fields).and_then(Schema::try_from);
    schema.map_err(|fault| Error::usage(format!("--fields: {fault}")).with_hint(HINT))
}

fn object(fields: &str) -> Result<Value, String> {
    let mut properties = Map::new();
    for field in split_fields(fields)? {
        let (field, description) = match field.strip_suffix(')').and_then(|field| field.split_once('(')) {
            Some((field, description)) => (field, Some(description.trim())),
            None => (field, None),
        };
        let (name, kind) = field.split_once(':').unwrap_or((field, "str"));
        let name = name.trim();
        if name.is_empty() || name.contains(['|', '[', '{', '(', '?', '"']) {
            return Err(format!("`{}` does not start with a name and a colon", field.trim()));
        }
        let mut schema = nullable(kind.trim()).map_err(|fault| format!("`{name}` {fault}"))?;
        if let Some(description) = description {
            schema["description"] = description.into();
        }
        if properties.insert(name.to_owned(), schema).is_some() {
            return Err(format!("`{name}` is named twice"));
        }
    }
    if properties.is_empty() {
        return Err("no field is named".into());
    }
    let required: Vec<_> = properties.keys().collect();
    Ok(
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false}),
    )
}

/// Splits at the commas and line ends that are not inside brackets.
fn split_fields(fields: &str) -> Result<Vec<&str>, String> {
    let mut depth = 0;
    let split = fields.split(|letter| {
        depth += i32::from("[({".contains(letter)) - i32::from("])}".contains(letter));
        depth == 0 && matches!(letter, ',' | '\n')
    });
    let split = split.map(str::trim).filter(|field| !field.is_empty()).collect();
    if depth == 0 { Ok(split) } else { Err("its brackets do not match".into()) }
}

fn nullable(kind: &str) -> Result<Value, String> {
    let Some(kind) = kind.strip_suffix('?') else { return list_or_single(kind) };
    let mut schema = list_or_single(kind.trim())?;
    schema["type"] = json!([schema["type"], "null"]);
    if let Some(Value::Array(choices)) = schema.get_mut("enum") {
        choices.push(Value::Null);
    }
    Ok(schema)
}

fn list_or_single(kind: &str) -> Result<Value, String> {
    match kind.strip_prefix('[').and_then(|kind| kind.strip_suffix(']')) {
        Some(item) => Ok(json!({"type": "array", "items": single(item.trim())?})),
        None => single(kind),
    }
}

fn single(kind: &str) -> Result<Value, String> {
    if kind.contains('|') && !kind.contains(['[', '{', ':']) {
        return choices(kind);
    }
    if let Some((least, most)) = kind.split_once("..")
        && let (Ok(least), Ok(most)) = (least.trim().parse::<i64>(), most.trim().parse::<i64>())
        && least <= most
    {
        return Ok(json!({"type": "integer", "minimum": least, "maximum": most}));
    }
    let name = match kind.to_lowercase().as_str() {
        "str" | "string" | "text" => "string",
        "int" | "integer" => "integer",
        "float" | "number" | "num" => "number",
        "bool" | "boolean" => "boolean",
        "" => return Err("has no type after its colon".into()),
        _ => return Err(format!("has the unknown type `{kind}`")),
    };
    Ok(json!({"type": name}))
}

fn choices(kind: &str) -> Result<Value, String> {
    let words: Vec<_> = kind.split('|').map(|word| word.trim().trim_matches(['"', '\''])).collect();
    if words.iter().enumerate().any(|(position, word)| word.is_empty() || words[..position].contains(word)) {
        return Err("has an empty or repeated choice".into());
    }
    // `01` is a code, not a number.
    let as_number = |word: &&str| word.parse::<i64>().ok().filter(|number| number.to_string() == *word);
    Ok(match words.iter().map(as_number).collect::<Option<Vec<_>>>() {
        Some(numbers) => json!({"type": "integer", "enum": numbers}),
        None => json!({"type": "string", "enum": words}),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_becomes_its_schema() {
        let schema =
            parse_fields("a: x | y z, b: [int], c: 1..5, d: no|yes?, e (short, plain), f: 1|2,").unwrap();
        let expected = json!({
            "a": {"type": "string", "enum": ["x", "y z"]},
            "b": {"type": "array", "items": {"type": "integer"}},
            "c": {"type": "integer", "minimum": 1, "maximum": 5},
            "d": {"type": ["string", "null"], "enum": ["no", "yes", null]},
            "e": {"type": "string", "description": "short, plain"},
            "f": {"type": "integer", "enum": [1, 2]},
        });
        assert_eq!(schema.json()["properties"], expected);
    }

    #[test]
    fn a_fault_names_its_field() {
        for (fields, fault) in [
            ("stars: itn", "`stars` has the unknown type `itn`"),
            ("a: str, a: int", "`a` is named twice"),
            ("a: [str", "brackets do not match"),
            ("a: x||y", "`a` has an empty or repeated choice"),
            ("good|bad", "`good|bad` does not start with a name"),
            (" , ", "no field is named"),
        ] {
            let message = parse_fields(fields).unwrap_err().to_string();
            assert!(message.contains(fault), "{message}");
        }
    }

    #[test]
    fn fuzz_fields() {
        let samples = [
            "mood: good|bad?, tags: [str], stars: 1..5",
            "gist: text (short, plain)\nn: [1|2]?\nok: bool, name",
        ];
        crate::seeded::fuzz_text(&samples, |fields| {
            let Ok(json) = object(fields) else { return };
            // What is accepted is a sound schema, and one that some answer fits.
            let schema = Schema::try_from(json.clone()).unwrap();
            let example = |field: &Value| match field["type"].as_str() {
                _ if field["enum"].is_array() => field["enum"][0].clone(),
                Some("string") => json!(""),
                Some("integer" | "number") => field.get("minimum").cloned().unwrap_or(json!(0)),
                Some("boolean") => json!(true),
                Some("array") => json!([]),
                _ => Value::Null,
            };
            let properties = json["properties"].as_object().unwrap().iter();
            schema.check(&properties.map(|(name, field)| (name.clone(), example(field))).collect()).unwrap();
        });
    }
}
