//! Keeps keys out of what an agent says and does, all of which is journaled.

use std::cmp::Reverse;
use std::ffi::OsString;

use async_trait::async_trait;
use serde_json::Value;

use super::{Happening, Witness};
use crate::text::{clip, one_line};

const KEY_WORDS: &[&str] = &["KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "CREDENTIAL", "HEADER"];
/// The ends of names that say where a key is.
const PLACES: &[&str] = &["_FILE", "_PATH", "_DIR"];
/// Holds the name of a setting.
const GIT_SETTING: &str = "GIT_CONFIG_KEY";
/// A shorter value is a placeholder, and hiding it would garble answers.
const SHORTEST_KEY_BYTES: usize = 8;
const TOOL_BYTES: usize = 20_000;
const MESSAGE_BYTES: usize = 1000;

pub(super) struct Secrets(Vec<String>);

impl Secrets {
    pub fn among(variables: impl Iterator<Item = (OsString, OsString)>) -> Self {
        let mut keys: Vec<_> = variables
            .filter(|(name, _)| names_a_key(&name.to_string_lossy().to_uppercase()))
            .map(|(_, value)| value.to_string_lossy().trim().to_owned())
            .filter(|value| value.len() >= SHORTEST_KEY_BYTES)
            .collect();
        // One key may be the start of another.
        keys.sort_by_key(|key| Reverse(key.len()));
        Self(keys)
    }

    pub fn hide(&self, text: &str) -> String {
        self.0.iter().fold(text.into(), |text, key| text.replace(key, "[key]"))
    }

    /// One line, without a key or anything that a terminal would obey.
    pub fn presentable(&self, message: &str) -> String {
        one_line(&self.hide(message).replace(char::is_control, " "), MESSAGE_BYTES)
    }

    fn hide_within(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.hide(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.hide_within(item)).collect(),
            Value::Object(fields) => {
                fields.into_iter().map(|(name, field)| (self.hide(&name), self.hide_within(field))).collect()
            }
            other => other,
        }
    }
}

fn names_a_key(name: &str) -> bool {
    let words = name.split(|letter: char| !letter.is_ascii_alphabetic());
    let mut singulars = words.map(|word| word.strip_suffix('S').unwrap_or(word));
    singulars.any(|word| KEY_WORDS.iter().any(|end| word.ends_with(end)))
        && !PLACES.iter().any(|end| name.ends_with(end))
        && !name.starts_with(GIT_SETTING)
}

/// Passes happenings on without keys, and then clipped, so that no half of a key is left.
pub(super) struct Discreet<'a> {
    pub witness: &'a dyn Witness,
    pub secrets: &'a Secrets,
}

#[async_trait]
impl Witness for Discreet<'_> {
    fn see(&self, mut happening: Happening) {
        match &mut happening {
            Happening::ToolStarted { name, input, .. } => {
                *name = self.secrets.presentable(name);
                *input = self.secrets.hide_within(input.take());
                let text = input.to_string();
                if text.len() > TOOL_BYTES {
                    *input = clip(&text, TOOL_BYTES).into();
                }
            }
            Happening::ToolEnded { output, .. } => {
                *output = clip(&self.secrets.hide(output), TOOL_BYTES).into()
            }
            Happening::Retrying(text) | Happening::Entered { summary_of_last: text, .. } => {
                *text = self.secrets.presentable(text);
            }
            Happening::Conversation(_) | Happening::Spent(_) => {}
        }
        self.witness.see(happening);
    }

    async fn stopping(&self) {
        self.witness.stopping().await;
    }
}
