//! The rules that every recorded run keeps. Each is a query for its breaches.

use serde::Serialize;

use crate::error::Result;
use crate::journal::RunTx;
use crate::journal::sql::scalar;

const MOST_BREACHES_LISTED: usize = 20;

/// The result of checking a run against one rule.
#[derive(Debug, Serialize)]
pub(crate) struct Compliance {
    pub rule: &'static str,
    pub description: &'static str,
    pub breaches: u64,
    /// The first of them, in words.
    pub problems: Vec<String>,
}

struct Rule {
    name: &'static str,
    description: &'static str,
    /// Selects a sentence for each breach. `?1` is the run.
    query: &'static str,
}

const RULES: &[Rule] = &[
    Rule {
        name: "unique_ids",
        description: "each worker has a unique id",
        query: "SELECT iif(trim(name) = '', 'a worker has no id', count(*) || ' workers have the id ' || name)
            FROM tasks WHERE run = ?1 AND role <> 'supervisor'
            GROUP BY name HAVING count(*) > 1 OR trim(name) = ''",
    },
    Rule {
        name: "types",
        description: "each worker has a type",
        query: "SELECT name || ' has no type' FROM tasks WHERE run = ?1 AND (trim(role) = '' OR trim(kind) = '')",
    },
    Rule {
        name: "expected_count",
        description: "the run has as many tasks in each state as it has counted",
        query: "SELECT 'the run has counted ' || tasks || ' ' || state || ' tasks, but has ' || found
            FROM (SELECT state, tasks, (SELECT count(*) FROM tasks WHERE run = ?1 AND state = counts.state) AS found
                FROM counts WHERE run = ?1)
            WHERE tasks <> found",
    },
    Rule {
        name: "delegations",
        description: "each attempt at a task has its delegation",
        query: "SELECT name || ' has a delegation for ' || recorded || ' of its ' || attempts || ' attempts'
            FROM (SELECT name, attempts, (SELECT count(*) FROM attempts WHERE task = tasks.id) AS recorded
                FROM tasks WHERE run = ?1)
            WHERE recorded < attempts",
    },
    Rule {
        name: "linked",
        description: "each child links to its own parent",
        // Ganger's own steps around an agent's work, such as a commit, belong to none of its phases.
        query: "SELECT 'step-' || steps.id || ' of ' || name
                || iif(above.id IS NULL, ' is under no phase', ' is under a step of another delegation')
            FROM tasks JOIN attempts ON task = tasks.id JOIN steps ON steps.attempt = attempts.id
            LEFT JOIN steps AS above ON above.id = steps.parent
            WHERE run = ?1 AND (above.attempt <> steps.attempt
                OR agent IS NOT NULL AND steps.parent IS NULL AND steps.kind IN ('model_call', 'tool_call')
                    AND coalesce(steps.input ->> 'id', '') NOT LIKE 'ganger:%')
            UNION ALL
            SELECT 'run ' || child.id || ' is not linked to run ' || above.id || ', whose ' || child.parent_event
                || ' started it'
            FROM runs AS own JOIN runs AS child ON child.key = own.key OR child.parent_session = own.id
            JOIN attempts ON attempts.id = CAST(substr(child.parent_event, 9) AS INTEGER)
            JOIN tasks ON tasks.id = task JOIN runs AS above ON above.key = tasks.run
            WHERE own.key = ?1 AND NOT child.parent_is_external AND (child.parent_session IS NOT above.id
                OR child.lineage <> above.lineage || child.id || '/')",
    },
    Rule {
        name: "no_cycles",
        description: "no event is its own ancestor",
        // Every cycle has a step that is no younger than its parent, so only those are followed.
        query: "WITH RECURSIVE
            step_line (start, ancestor) AS (
                SELECT steps.id, parent FROM tasks JOIN attempts ON task = tasks.id
                JOIN steps ON attempt = attempts.id WHERE run = ?1 AND parent >= steps.id
                UNION SELECT start, parent FROM step_line JOIN steps ON id = ancestor),
            run_line (ancestor) AS (
                SELECT parent_session FROM runs WHERE key = ?1 AND NOT parent_is_external
                UNION SELECT parent_session FROM run_line JOIN runs ON id = ancestor WHERE NOT parent_is_external)
            SELECT 'step-' || start || ' is its own ancestor' FROM step_line WHERE start = ancestor
            UNION ALL
            SELECT 'run ' || id || ' is nested in itself' FROM run_line JOIN runs ON id = ancestor WHERE key = ?1",
    },
    Rule {
        name: "no_orphans",
        description: "each parent is on record, unless it is another tool's",
        query: "SELECT 'step-' || steps.id || ' of ' || name || ' has lost its parent, step-' || parent
            FROM tasks JOIN attempts ON task = tasks.id JOIN steps ON attempt = attempts.id
            WHERE run = ?1 AND parent IS NOT NULL AND NOT EXISTS
                (SELECT 1 FROM steps AS above WHERE above.id = steps.parent AND above.kind <> 'checkpoint')
            UNION ALL
            SELECT 'run ' || child.id || ' has lost its parent, ' || child.parent_event
            FROM runs AS own JOIN runs AS child ON child.key = own.key OR child.parent_session = own.id
            WHERE own.key = ?1 AND child.parent_event IS NOT NULL AND NOT child.parent_is_external AND NOT EXISTS
                (SELECT 1 FROM attempts WHERE attempts.id = CAST(substr(child.parent_event, 9) AS INTEGER)
                    AND child.parent_event LIKE 'attempt-' || attempts.id || '-%')",
    },
    Rule {
        name: "timings",
        description: "each event has its times, in order",
        query: "SELECT event_id || ' of ' || task || CASE WHEN started_ms <= 0 THEN ' has no start time'
                WHEN ended_ms IS NULL THEN ' has no end time' ELSE ' ends before it starts' END
            FROM agent_events WHERE session_id = (SELECT id FROM runs WHERE key = ?1)
                AND (started_ms <= 0 OR ended_ms < started_ms OR ended_ms IS NULL AND status <> 'running')",
    },
    Rule {
        name: "closed",
        description: "nothing is running once the run has ended",
        query: "SELECT 'attempt-' || attempts.id || ' of ' || tasks.name || ' is still running'
            FROM runs JOIN tasks ON run = key JOIN attempts ON task = tasks.id
            WHERE key = ?1 AND runs.status <> 'running' AND attempts.status = 'running'
                AND tasks.id NOT IN (SELECT task FROM batch_calls WHERE state = 'out')
            UNION ALL
            SELECT 'step-' || steps.id || ' of ' || tasks.name || ' is still running'
            FROM runs JOIN tasks ON run = key JOIN attempts ON task = tasks.id JOIN steps ON attempt = attempts.id
            WHERE key = ?1 AND runs.status <> 'running' AND steps.status = 'running'
                AND steps.kind <> 'checkpoint' AND steps.id NOT IN (SELECT step FROM batch_calls WHERE state = 'out')",
    },
];

impl RunTx<'_> {
    pub fn audit(&self) -> Result<Vec<Compliance>> {
        RULES.iter().map(|rule| self.check(rule)).collect()
    }

    fn check(&self, &Rule { name, description, query }: &Rule) -> Result<Compliance> {
        let mut compliance = Compliance { rule: name, description, breaches: 0, problems: Vec::new() };
        for problem in self.connection.prepare(query)?.query_map([self.run], scalar)? {
            compliance.breaches += 1;
            if compliance.problems.len() < MOST_BREACHES_LISTED {
                compliance.problems.push(problem?);
            }
        }
        Ok(compliance)
    }
}
