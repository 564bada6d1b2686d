//! Arguments that name a file to read, or may.

use std::path::{Path, PathBuf};

use super::args::AnswerArgs;
use crate::error::{Error, Result};
use crate::model::Schema;
use crate::pattern::parse_fields;
use crate::text::read_text;

/// A prompt as it was typed, or the file that `@FILE` names.
pub(super) fn prompt(argument: &str, what: &str) -> Result<String> {
    let text = match argument.strip_prefix('@').map(PathBuf::from) {
        // `@alice said so` is a sentence.
        Some(path) if path.exists() || !argument.contains(char::is_whitespace) => read_text(&path)?,
        _ => argument.to_owned(),
    };
    not_empty(&text, what).map(str::to_owned)
}

pub(super) fn not_empty<'a>(text: &'a str, what: &str) -> Result<&'a str> {
    match text.trim() {
        "" => Err(Error::usage(format!("the {what} is empty")).with_hint("say what you want done")),
        text => Ok(text),
    }
}

impl AnswerArgs {
    pub fn schema(&self) -> Result<Option<Schema>> {
        self.fields.as_deref().map(parse_fields).or(self.schema.as_deref().map(read_schema)).transpose()
    }
}

fn read_schema(path: &Path) -> Result<Schema> {
    let json =
        serde_json::from_str::<serde_json::Value>(&read_text(path)?).map_err(|cause| cause.to_string());
    json.and_then(Schema::try_from).map_err(|fault| {
        Error::usage(format!("{} is not a usable JSON Schema: {fault}", path.display()))
            .with_hint("mend it, or describe the answer with --fields")
    })
}
