//! Something that only the user can settle.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Question {
    #[serde(alias = "text")]
    pub question: String,
    /// Why it matters, and what you found.
    #[serde(default)]
    pub context: String,
    /// What you would choose.
    #[serde(default)]
    pub suggested_answer: String,
}
