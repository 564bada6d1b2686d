//! The tasks, as a graph and as a list. In a large graph, the tasks whose names begin alike are one node.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::Serialize;
use serde_json::{Value, json};

use super::options::Options;
use crate::error::Result;
use crate::graph::{Counts, TaskId};
use crate::journal::Run;
use crate::run::usage;
use crate::text::one_line;

const MOST_UNGROUPED: u64 = 60;
const MOST_NODES: usize = 200;
const PAGE: usize = 50;
const THE_REST: &str = "other tasks";

#[derive(Serialize)]
struct Node {
    /// Its first task.
    task: i64,
    name: String,
    role: String,
    tasks: Counts,
}

/// Names the group of each task, when they are shown to it in order.
#[derive(Default)]
struct Groups(HashSet<String>);

impl Groups {
    fn of<'a>(&mut self, name: &'a str) -> &'a str {
        let stem = stem(name);
        let is_known = self.0.contains(stem) || self.0.len() < MOST_NODES && self.0.insert(stem.to_owned());
        if is_known { stem } else { THE_REST }
    }
}

pub(super) fn tasks(run: &Run, options: &Options) -> Result<Value> {
    let (state, group) = (options.state()?, options.text("group"));
    let (mut groups, mut counts, mut matching) = (Groups::default(), Counts::default(), Vec::new());
    run.walk_graph(|task, name, _, own_state| {
        if group.is_none_or(|group| group == groups.of(name)) {
            counts.add(own_state, 1);
            matching.extend(state.is_none_or(|state| state == own_state).then_some(task));
        }
    })?;
    let (page, paging) = options.page_of(&matching, PAGE)?;
    run.read(|tx| {
        let line = |id: &TaskId| {
            let task = tx.task(*id)?;
            let gist = task.error.clone().or(task.result_text()).map(|text| one_line(&text, 300));
            let usage = usage(&tx.spending_on(*id)?);
            Ok(json!({"task": id.0, "name": task.name, "state": task.state, "gist": gist, "usage": usage}))
        };
        Ok(json!({"counts": counts, "tasks": page.iter().map(line).collect::<Result<Vec<_>>>()?, "paging": paging}))
    })
}

pub(super) fn graph(run: &Run, _: &Options) -> Result<Value> {
    let is_grouped = run.read(|tx| tx.progress())?.tasks.total > MOST_UNGROUPED;
    let (mut nodes, mut by_stem, mut by_task) =
        (Vec::<Node>::new(), HashMap::<String, usize>::new(), Vec::new());
    let mut groups = Groups::default();
    let mut edges = run.walk_graph(|task, name, role, state| {
        let stem = groups.of(name);
        let place = by_stem.get(stem).copied().filter(|_| is_grouped).unwrap_or_else(|| {
            by_stem.insert(stem.to_owned(), nodes.len());
            nodes.push(Node { task: task.0, name: name.into(), role: role.into(), tasks: Counts::default() });
            nodes.len() - 1
        });
        let node = &mut nodes[place];
        node.tasks.add(state, 1);
        if node.tasks.total == 2 {
            node.name = stem.into();
        }
        by_task.push((task, place));
    })?;
    for task in nodes.iter().map(|node| TaskId(node.task)) {
        edges.extend(run.read(|tx| tx.origins(task))?.into_iter().map(|origin| (origin, task)));
    }
    let place = |task| by_task.binary_search_by_key(&task, |(id, _)| *id).ok().map(|found| by_task[found].1);
    let mut joined = BTreeSet::new();
    joined.extend(
        edges.into_iter().filter_map(|(from, to)| place(from).zip(place(to))).filter(|(a, b)| a != b),
    );
    Ok(json!({"is_grouped": is_grouped, "nodes": nodes, "edges": joined}))
}

/// A name up to where its numbering starts.
fn stem(name: &str) -> &str {
    let numbering = name.find(|letter: char| letter.is_ascii_digit() || "[:/".contains(letter));
    let stem = name[..numbering.unwrap_or(name.len())].trim_end_matches(['-', '_', '.', ' ']);
    if stem.is_empty() { THE_REST } else { stem }
}
