//! `fields` and `schema`: the form of a result.

use std::path::Path;

use serde_json::Value;
use toml::de::DeValue;

use super::keys::{self, Node, Section};
use super::{JobReader, Span, read_text};
use crate::error::{Error, Result};
use crate::model::Schema;
use crate::pattern::{parse_fields, refuse_quotes};

impl JobReader<'_> {
    pub(super) fn answer(&mut self, section: &Section<'_>) -> Option<Schema> {
        if let (Some(_), Some(schema)) = (section.get("fields"), section.get("schema")) {
            self.faults.add(schema.span(), "`fields` and `schema` both give the result's form", "remove one");
        }
        let fields = section.text("fields", &mut self.faults);
        let beside = self.env.folder.join(self.path.with_file_name(""));
        let fields =
            fields.and_then(|(text, span)| self.once("fields", text, span, || of_fields(text, &beside)));
        section.get("schema").and_then(|schema| self.schema(schema)).or(fields)
    }

    fn schema(&mut self, node: &Node<'_>) -> Option<Schema> {
        match node.get_ref() {
            DeValue::String(name) => {
                let path = self.env.folder.join(self.path.with_file_name(&**name));
                self.once("schema", name, node.span(), || of_file(&path))
            }
            DeValue::Table(_) => {
                let json = keys::json(node, &mut self.faults);
                self.once("table", &json.to_string(), node.span(), || of_json("this", Ok(json)))
            }
            _ => {
                keys::mistyped("schema", node, "a table, or the path of a JSON file", &mut self.faults);
                None
            }
        }
    }

    fn once(
        &mut self,
        kind: &'static str,
        text: &str,
        span: Span,
        make: impl FnOnce() -> Result<Schema>,
    ) -> Option<Schema> {
        let schema =
            self.schemas.entry((kind, text.into())).or_insert_with(|| make().and_then(refuse_quotes));
        schema.as_ref().inspect_err(|error| self.faults.add_error(span, error)).ok().cloned()
    }
}

/// The same faults as `--fields` has, in the job file's own words.
fn of_fields(fields: &str, folder: &Path) -> Result<Schema> {
    parse_fields(fields, &|name| Ok(folder.join(name))).map_err(|error| {
        Error::usage(error.to_string().replacen("--fields", "`fields`", 1))
            .with_hint(error.hint().unwrap_or_default().replace("--schema", "`schema`"))
    })
}

fn of_file(path: &Path) -> Result<Schema> {
    let text = read_text(path).map_err(|error| {
        error.with_hint("name a JSON file; a relative path starts from the job file's folder")
    })?;
    of_json(&path.to_string_lossy(), serde_json::from_str(&text).map_err(|cause| cause.to_string()))
}

fn of_json(name: &str, json: Result<Value, String>) -> Result<Schema> {
    json.and_then(Schema::try_from).map_err(|fault| {
        Error::usage(format!("{name} is not a usable JSON Schema: {fault}"))
            .with_hint("mend it, or describe the result with `fields`")
    })
}
