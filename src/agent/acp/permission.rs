//! Answers an agent's requests for permission. An agent that never asks is limited only by its own settings.

use serde_json::{Value, json};

use super::list;
use crate::agent::TEAM;
use crate::tool::Grants;

pub(super) fn allows(grants: Grants, kind: &str) -> bool {
    match kind {
        "read" | "search" | "think" => true,
        "edit" | "delete" | "move" => grants.write,
        "execute" => grants.shell,
        "fetch" => grants.web,
        // An unknown tool could do anything. So could a mode switch, after which the agent may stop asking.
        _ => grants.write && grants.shell && grants.web,
    }
}

/// The protocol does not say whose tool a call is of, but Gemini CLI does.
pub(super) fn is_team_tool(call: &Value) -> bool {
    call["_meta"]["gemini-cli"]["mcp"]["server_name"] == TEAM
}

/// Never picks an "always" option, which the agent may save in the user's settings.
pub(super) fn outcome(options: &Value, is_allowed: bool) -> Value {
    let wanted = if is_allowed { "allow_once" } else { "reject_once" };
    match list(options).iter().find(|option| option["kind"] == wanted) {
        Some(option) => json!({ "outcome": "selected", "optionId": option["optionId"] }),
        None => json!({ "outcome": "cancelled" }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_needs_its_own_grant_and_an_unknown_one_needs_all() {
        let allowed = |grants| {
            let kinds = ["read", "edit", "execute", "fetch", "switch_mode", ""];
            kinds.into_iter().filter(|kind| allows(grants, kind)).collect::<Vec<_>>()
        };
        let none = Grants::default();
        assert_eq!(allowed(none), ["read"]);
        assert_eq!(allowed(none.with_write()), ["read", "edit"]);
        assert_eq!(allowed(none.with_shell().with_web()), ["read", "execute", "fetch"]);
        assert_eq!(allowed(none.with_write().with_shell().with_web()).len(), 6);
    }

    #[test]
    fn a_lasting_permission_is_never_given() {
        let options = json!([{ "kind": "allow_always", "optionId": "always" }]);
        assert_eq!(outcome(&options, true), json!({ "outcome": "cancelled" }));
    }
}
