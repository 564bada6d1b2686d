//! `--fields`: a short way to write the JSON Schema of an answer.
//!
//! ```text
//! mood: good|bad, stars: 1..5, due: date?, gist: str (ten words at most), items: [{name, evidence: quote}]
//! ```

mod choices;
mod split;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use self::split::{split, split_description};
use super::quote;
use crate::error::{Error, Result};
use crate::model::Schema;
use crate::text::read_text;

const HINT: &str = "write `name: type` pairs with commas between; a type is str, int, float, bool, date, quote, a \
    range such as 1..5, choices such as yes|no or @FILE, a list such as [str], or an object such as {a, b: int}";
const DEEPEST: usize = 16;
/// A longer file of bare names is far more likely to list choices than fields.
const MOST_BARE_NAMES: usize = 20;

/// Gives the path by which to open a file that the fields name, or refuses it.
pub(crate) type Locate<'a> = &'a dyn Fn(&str) -> Result<PathBuf>;

pub(crate) fn parse_fields(fields: &str, locate: Locate<'_>) -> Result<Schema> {
    let json = match fields.trim().strip_prefix('@').filter(|name| !name.contains(':')) {
        Some(name) => from_file(name, locate),
        None => Parser { locate }.object(fields, 0),
    };
    json.and_then(|json| Schema::try_from(json).map_err(fault)).map_err(|error| error.at("--fields"))
}

/// A file that it names is looked for beside it first.
fn from_file(name: &str, locate: Locate<'_>) -> Result<Value> {
    let text = read_text(&locate(name)?)?;
    if !text.contains(':') && text.lines().count() > MOST_BARE_NAMES {
        return Err(Error::usage(format!("{name} looks like a list of choices, not of fields"))
            .with_hint(format!("give the field a name, as in --fields 'label: @{name}'")));
    }
    let beside = |inner: &str| {
        let found = locate(&Path::new(name).with_file_name("").join(inner).to_string_lossy());
        found.ok().filter(|path| path.exists()).map_or_else(|| locate(inner), Ok)
    };
    Parser { locate: &beside }.object(&text, 0)
}

struct Parser<'a> {
    locate: Locate<'a>,
}

impl Parser<'_> {
    fn object(&self, fields: &str, depth: usize) -> Result<Value> {
        let mut properties = Map::new();
        for field in split(fields, &[',', '\n'])?.into_iter().filter(|field| !field.is_empty()) {
            let (field, description) = split_description(field)?;
            let (name, kind) = field.split_once(':').unwrap_or((field, "str"));
            let name = name.trim();
            if name.is_empty() || name.contains(['|', '[', '{', '(', '?', '"']) {
                return Err(fault(format!("`{}` does not start with a name and a colon", field.trim())));
            }
            let mut schema = self.kind(name, kind.trim(), depth)?;
            if let Some(description) = description {
                let own = schema["description"].as_str();
                schema["description"] =
                    own.map_or(description.into(), |own| format!("{description}. {own}")).into();
            }
            if properties.insert(name.to_owned(), schema).is_some() {
                return Err(fault(format!("`{name}` is named twice")));
            }
        }
        if properties.is_empty() {
            return Err(fault("no field is named"));
        }
        let required: Vec<_> = properties.keys().collect();
        Ok(
            json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false}),
        )
    }

    fn kind(&self, name: &str, kind: &str, depth: usize) -> Result<Value> {
        let within = |open, close| kind.strip_prefix(open)?.strip_suffix(close).map(str::trim);
        if depth > DEEPEST {
            Err(fault(format!("`{name}` is nested too deeply")))
        } else if let Some(kind) = kind.strip_suffix('?') {
            self.kind(name, kind.trim_end_matches('?').trim(), depth + 1).map(nullable)
        } else if let Some(item) = within('[', ']') {
            Ok(json!({"type": "array", "items": self.kind(name, item, depth + 1)?}))
        } else if let Some(fields) = within('{', '}') {
            self.object(fields, depth + 1)
        } else if let words @ [_, _, ..] = &split(kind, &['|'])?[..] {
            choices::written(name, words)
        } else if let Some(file) = kind.strip_prefix('@') {
            choices::from_file(name, &(self.locate)(file)?)
        } else {
            single(kind).map_err(|problem| fault(format!("`{name}` {problem}")))
        }
    }
}

fn nullable(mut schema: Value) -> Value {
    schema["type"] = json!([schema["type"], "null"]);
    if let Some(Value::Array(choices)) = schema.get_mut("enum") {
        choices.push(Value::Null);
    }
    schema
}

fn single(kind: &str) -> Result<Value, String> {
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
        "date" => return Ok(json!({"type": "string", "format": "date", "description": "as YYYY-MM-DD"})),
        "quote" => return Ok(quote::schema()),
        "" => return Err("has no type after its colon".into()),
        _ => return Err(format!("has the unknown type `{kind}`")),
    };
    Ok(json!({"type": name}))
}

fn fault(message: impl Into<String>) -> Error {
    Error::usage(message.into()).with_hint(HINT)
}
