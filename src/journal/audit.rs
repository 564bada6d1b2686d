//! The rules that every recorded run keeps. Each is a query for its breaches.

use serde::Serialize;

use super::RunTx;
use super::sql::scalar;
use crate::error::Result;

const MOST_BREACHES_LISTED: usize = 20;

/// How a run stands against one rule.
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
        name: "monitored",
        description: "each worker has a monitor that names it",
        query: "SELECT 'no monitor names ' || name FROM tasks WHERE run = ?1 AND role <> 'supervisor'
                AND id NOT IN (SELECT task FROM monitors JOIN monitored ON monitor = monitors.id WHERE run = ?1)
            UNION ALL
            SELECT 'monitor-' || monitor || ' names a worker that the run does not have'
            FROM monitors JOIN monitored ON monitor = monitors.id WHERE run = ?1
                AND NOT EXISTS (SELECT 1 FROM tasks WHERE tasks.id = task AND tasks.run = ?1)",
    },
    Rule {
        name: "expected_count",
        description: "each monitor expects as many workers as it names",
        query: "SELECT 'monitor-' || id || ' expects ' || expected || ' workers, but names ' || named
            FROM (SELECT id, expected, (SELECT count(*) FROM monitored WHERE monitor = id) AS named
                FROM monitors WHERE run = ?1)
            WHERE expected <> named",
    },
    Rule {
        name: "launched_together",
        description: "each worker was launched with its monitor",
        query: "SELECT name || ' was launched ' || iif(tasks.launch < monitors.launch, 'before', 'after')
                || ' its monitor, monitor-' || monitor
            FROM monitors JOIN monitored ON monitor = monitors.id JOIN tasks ON tasks.id = task
            WHERE monitors.run = ?1 AND tasks.launch <> monitors.launch",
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
