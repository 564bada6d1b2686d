//! What calls like a run's have used before, for estimates.

use rusqlite::{Row, params};
use serde::de::DeserializeOwned;

use super::RunTx;
use super::sql::{PAGE, json, scalar};
use crate::error::Result;
use crate::graph::{TaskId, Usage};

/// The latest runs that are looked at.
const MOST_RUNS: u32 = 20;

impl RunTx<'_> {
    /// Some calls that this model answered for tasks of this kind, in runs with the same prompt and schema. Those of
    /// one task are together, and in order.
    pub fn like_calls<Request: DeserializeOwned>(
        &self,
        (kind, model, effort): (&str, &str, Option<&str>),
    ) -> Result<Vec<(TaskId, Request, Usage)>> {
        let runs = "SELECT runs.key FROM runs AS own JOIN runs ON runs.title = own.title WHERE own.key = ?
            AND runs.pattern -> '$.parameters.prompt' IS own.pattern -> '$.parameters.prompt'
            AND runs.pattern -> '$.parameters.schema' IS own.pattern -> '$.parameters.schema'
            ORDER BY runs.key DESC LIMIT ?";
        let sql = "SELECT tasks.id, whole, input_tokens, cached_tokens, cache_write_tokens, output_tokens, reasoning_tokens
            FROM tasks INDEXED BY tasks_by_run CROSS JOIN attempts ON attempts.task = tasks.id
            CROSS JOIN steps ON steps.attempt = attempts.id CROSS JOIN ledger ON ledger.step = steps.id
            CROSS JOIN step_inputs ON step_inputs.step = steps.id
            WHERE tasks.run = ? AND tasks.kind = ? AND tasks.state IN ('succeeded', 'failed') AND agent IS NULL
                AND model = ? AND ledger.state = 'confirmed' AND whole ->> 'reasoning_effort' IS ? LIMIT ?";
        let read = |row: &Row<'_>| {
            let mut usage = Usage::new(row.get(2)?, row.get(5)?);
            (usage.cache_read, usage.cache_write, usage.reasoning) = (row.get(3)?, row.get(4)?, row.get(6)?);
            Ok((row.get(0)?, json(row, 1)?, usage))
        };
        let mut calls = Vec::new();
        for run in self.all(runs, params![self.run, MOST_RUNS], scalar::<i64>)? {
            calls.extend(self.all(sql, params![run, kind, model, effort, PAGE - calls.len()], read)?);
        }
        Ok(calls)
    }
}
