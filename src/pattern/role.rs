//! The specialists that a supervisor can assign.

use serde::Serialize;
use serde_json::json;

use crate::error::{Error, Result};
use crate::prompts;

#[derive(Debug, Clone, Copy, Serialize)]
pub(crate) struct Role {
    pub name: &'static str,
    /// What the supervisor is told that it is for.
    description: &'static str,
}

impl Role {
    pub const GENERAL: Self = Self { name: "general", description: "anything else" };
    pub const ALL: [Self; 5] = [
        Self { name: "research", description: "gathers and checks facts" },
        Self { name: "code_analysis", description: "reviews code" },
        Self { name: "data_processing", description: "analyses data" },
        Self { name: "coder", description: "writes code" },
        Self::GENERAL,
    ];
    /// Splits and merges. No worker is given this role.
    pub(super) const SUPERVISOR: &str = "supervisor";

    pub fn named(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|role| role.name == name).ok_or_else(|| {
            let names = Self::ALL.map(|role| role.name).join(", ");
            Error::usage(format!("there is no role `{name}`")).with_hint(format!("the roles are {names}"))
        })
    }

    pub(super) fn instructions(self) -> Result<String> {
        prompts::render(&format!("roles/{}", self.name), &json!({}))
    }
}
