//! What a document's reader returns.

use serde::{Deserialize, Serialize};

use crate::error::Error;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Content {
    pub text: String,
    /// What was left out, or is doubtful.
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Unreadable {
    /// It follows the file's name, as in `is encrypted`.
    pub problem: String,
    pub hint: String,
}

impl Unreadable {
    pub fn new(problem: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { problem: problem.into(), hint: hint.into() }
    }

    pub fn into_error(self, file: &str) -> Error {
        Error::usage(format!("{file} {}", self.problem)).with_hint(self.hint)
    }
}
