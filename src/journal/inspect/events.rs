//! The rows of the view `agent_events`, typed, and the tree that those of one delegation form.

use std::collections::HashMap;

use rusqlite::Row;
use serde::Serialize;

use crate::error::Result;
use crate::graph::Timestamp;
use crate::journal::sql::from_row;
use crate::journal::{AttemptId, RunTx, StepId};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::EnumString, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum EventKind {
    Delegation,
    Phase,
    ModelCall,
    ToolCall,
    Review,
    /// From the user to a worker, or from an agent CLI as it works.
    Message,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::EnumString, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum EventStatus {
    Running,
    Completed,
    Failed,
}

/// Declares the row and its query from one list, so that its JSON has exactly the view's column names.
macro_rules! columns {
    ($($name:ident: $type:ty,)*) => {
        /// A row of `agent_events`. docs/reference/json-and-sql.md describes each column.
        #[derive(Debug, Clone, Serialize)]
        pub(crate) struct TraceEvent {
            $(pub $name: $type,)*
        }

        const COLUMNS: &[&str] = &[$(stringify!($name)),*];

        fn read_event(row: &Row<'_>) -> rusqlite::Result<TraceEvent> {
            Ok(from_row!(row => TraceEvent { $($name),* }))
        }
    };
}

columns! {
    event_id: String,
    parent_event_id: Option<String>,
    session_id: String,
    agent_id: String,
    parent_agent_id: String,
    event_type: String,
    subagent_type: String,
    tool_name: Option<String>,
    input_summary: Option<String>,
    output_summary: Option<String>,
    model: Option<String>,
    status: EventStatus,
    cost_tokens: u64,
    execution_duration_seconds: Option<f64>,
    created_at: String,
    updated_at: String,
    task: String,
    attempt: i64,
    kind: EventKind,
    agent: String,
    input_tokens: u64,
    output_tokens: u64,
    cost_usd: Option<f64>,
    parent_is_external: bool,
    started_ms: Timestamp,
    ended_ms: Option<Timestamp>,
}

impl TraceEvent {
    /// The step that it is, unless it is a delegation or a phase that follows from the times of steps.
    pub fn step(&self) -> Option<StepId> {
        step_number(&self.event_id).map(StepId)
    }

    /// A delegation's task, or else the phase's or the call's own name.
    pub fn name(&self) -> &str {
        self.tool_name.as_deref().unwrap_or(&self.task)
    }
}

/// An event with all that is beneath it in its own run, in the order that it began.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct EventTree {
    #[serde(flatten)]
    pub event: TraceEvent,
    pub children: Vec<EventTree>,
}

impl EventTree {
    /// Leaves out events that do not lead up to the delegation, which only a damaged store has.
    fn of(events: Vec<TraceEvent>) -> Option<Self> {
        let (mut root, mut by_parent) = (None, HashMap::<_, Vec<_>>::new());
        for event in events {
            match event.kind {
                EventKind::Delegation => root = Some(event),
                _ => by_parent.entry(event.parent_event_id.clone()).or_default().push(event),
            }
        }
        root.map(|root| Self::grow(root, &mut by_parent))
    }

    fn grow(event: TraceEvent, by_parent: &mut HashMap<Option<String>, Vec<TraceEvent>>) -> Self {
        let mut children = by_parent.remove(&Some(event.event_id.clone())).unwrap_or_default();
        // Times tie within a millisecond. Steps are numbered in order, and derived phases come first to last.
        children.sort_by_key(|child| (step_number(&child.event_id), phase_index(child)));
        Self { event, children: children.into_iter().map(|child| Self::grow(child, by_parent)).collect() }
    }

    /// Calls `visit` with this event and every one beneath it, parents first.
    pub fn for_each<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        self.children.iter().for_each(|child| child.for_each(visit));
    }
}

fn step_number(event_id: &str) -> Option<i64> {
    event_id.strip_prefix("step-")?.split('-').next()?.parse().ok()
}

fn phase_index(event: &TraceEvent) -> Option<usize> {
    ["initialise", "execute", "process_result"].iter().position(|phase| *phase == event.name())
}

impl RunTx<'_> {
    /// The tree of an attempt in any run, unless it has been deleted.
    pub fn delegation(&self, attempt: AttemptId) -> Result<Option<EventTree>> {
        self.tree(attempt, &COLUMNS.join(", "))
    }

    /// The same without its summaries, which cost the most to read.
    pub(super) fn delegation_without_summaries(&self, attempt: AttemptId) -> Result<Option<EventTree>> {
        let columns = COLUMNS.iter().map(|name| if name.ends_with("_summary") { "NULL" } else { name });
        self.tree(attempt, &Vec::from_iter(columns).join(", "))
    }

    fn tree(&self, attempt: AttemptId, columns: &str) -> Result<Option<EventTree>> {
        let sql = format!("SELECT {columns} FROM agent_events WHERE attempt = ?");
        Ok(EventTree::of(self.all(&sql, [attempt], read_event)?))
    }
}
