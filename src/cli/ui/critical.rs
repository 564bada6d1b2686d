//! The critical path: the chain of tasks, each waiting for the one before, that ends with the last to finish.

use std::collections::{HashMap, HashSet};

use crate::error::Result;
use crate::graph::{TaskId, Timestamp};
use crate::journal::{Run, Span};
use crate::pattern::Role;

/// Bounds the look-ups, since a run may have a million tasks that needed no worker.
const MOST_VISITED: usize = 2000;

/// Only tasks that had a worker are on it.
pub(super) fn path(run: &Run, spans: &[Span]) -> Result<HashSet<TaskId>> {
    let end = |span: &Span| span.ended.unwrap_or(Timestamp::MAX);
    let latest: HashMap<_, _> = spans.iter().map(|span| (span.task, span)).collect();
    let (mut path, mut visited) = (HashSet::new(), HashSet::new());
    // Of those still running, the one that began first.
    let mut current = spans.iter().rev().max_by_key(|span| end(span));
    while let Some(span) = current.filter(|span| path.insert(span.task)) {
        // A need that had no worker, such as the end of a phase, stands for its own needs.
        let (mut unexplored, mut awaited) = (vec![span.task], None::<&Span>);
        while let Some(task) = unexplored.pop().filter(|_| visited.len() < MOST_VISITED) {
            if !visited.insert(task) {
                continue;
            }
            for source in run.read(|tx| tx.sources(task))? {
                match latest.get(&source) {
                    Some(need) => awaited = awaited.filter(|known| end(known) > end(need)).or(Some(need)),
                    None => unexplored.push(source),
                }
            }
        }
        // No edge joins a supervisor's split to the tasks that it made.
        let is_maker = |maker: &&Span| {
            maker.task < span.task && end(maker) <= span.started && *maker.role == *Role::SUPERVISOR
        };
        current = awaited.or_else(|| spans.iter().filter(is_maker).max_by_key(|maker| end(maker)));
    }
    Ok(path)
}
