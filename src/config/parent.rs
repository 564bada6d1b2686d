//! What the environment says of whoever started this ganger.

use super::variable;
use crate::graph::trace;
use crate::journal::Parent;

pub(crate) fn parent() -> Parent {
    let of =
        |tool: &str| ["EVENT", "SESSION", "AGENT"].map(|name| variable(&format!("{tool}_PARENT_{name}")));
    // All from one tool, or a parent's event could be paired with another's session.
    let [event, session, agent] =
        Some(of("GANGER")).filter(|own| *own != [None, None, None]).unwrap_or_else(|| of("HTMLGRAPH"));
    Parent {
        event,
        session,
        agent,
        depth: variable("GANGER_DEPTH").and_then(|depth| depth.trim().parse().ok()).unwrap_or(0),
        traceparent: variable("TRACEPARENT").filter(|text| trace::parse(text).is_some()),
    }
}
