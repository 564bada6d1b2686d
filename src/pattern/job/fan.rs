//! `for_each`: a worker for each item of a list.

use serde_json::json;

use super::values::Values;
use super::{Each, FanItem, JobSpec, NodeSpec, TaskIds};
use crate::engine::Prepared;
use crate::error::Result;
use crate::graph::{Need, Settlement, Task, TaskId, TaskState};
use crate::journal::{Edge, RunTx};
use crate::pattern::merge;
use crate::text::{counted, grouped};

/// A fan-out task is prepared twice: first to add its workers, and again when they have settled.
pub(super) fn prepare(job: &JobSpec, tx: &RunTx<'_>, fan: &Task) -> Result<Prepared> {
    let node: NodeSpec = fan.read_spec()?;
    if node.has_fanned_out {
        return gather(tx, fan).map(Prepared::Settled);
    }
    let list = match &job.spec_of(&node)?.for_each {
        Some(Each::Result { task, keys }) => Values::for_task(job, tx, None)?.list(*task, keys)?,
        Some(Each::List(list)) => Ok(list.clone()),
        Some(Each::Records(_)) | None => Ok(Vec::new()),
    };
    match list {
        Ok(list) if let Some(excess) = job.excess(tx, list.len())? => {
            Ok(Prepared::Settled(Settlement::Failed(format!("for_each: {excess}"))))
        }
        Ok(list) => {
            let items = (0..).zip(list).map(|(index, value)| FanItem {
                index,
                value,
                problem: None,
                pictures: Vec::new(),
            });
            add_workers(job, tx, node.task, items)?;
            tx.set_spec(fan.id, &NodeSpec { has_fanned_out: true, ..node }).map(|()| Prepared::Expanded)
        }
        Err(fault) => Ok(Prepared::Settled(Settlement::Failed(format!("for_each: {fault}")))),
    }
}

pub(super) fn add_workers(
    job: &JobSpec,
    tx: &RunTx<'_>,
    position: usize,
    items: impl Iterator<Item = FanItem>,
) -> Result<()> {
    let (graph, spec) = (TaskIds::of(tx)?, job.spec_of(&NodeSpec { task: position, ..NodeSpec::default() })?);
    let fan = tx.task(graph.task(position))?;
    let merge =
        graph.merge.filter(|_| job.merge.as_ref().is_some_and(|merge| merge.needs.contains(&position)));
    for item in items {
        let index = item.index;
        let node = NodeSpec { task: position, item: Some(item), ..NodeSpec::default() };
        let worker = tx.add_task(&spec.worker(format!("{}[{index}]", spec.id), node, fan.priority)?)?;
        // Workers for a file's records are added at import, so they need their own edges.
        if matches!(spec.for_each, Some(Each::Records(_))) {
            spec.edges(&graph).try_for_each(|edge| tx.add_edge(worker, edge))?;
        }
        tx.add_edge(fan.id, Edge { source: worker, position: index as i64, need: Need::Settled })?;
        if let Some(merge) = merge {
            merge::add_source(tx, TaskId(merge), worker, place_in_merge(position, index))?;
        }
    }
    Ok(())
}

/// Keeps results in the order of the job's tasks, and within each in that of its items.
pub(super) fn place_in_merge(position: usize, index: u64) -> i64 {
    ((position as i64) << 32) + index as i64
}

pub(super) fn workers<'a>(tx: &'a RunTx<'_>, fan: TaskId) -> impl Iterator<Item = Result<Task>> + 'a {
    let needs = tx.needs(fan).filter(|need| !matches!(need, Ok((edge, _)) if edge.position < 0));
    needs.map(|need| need.map(|(_, worker)| worker))
}

/// The workers' results stay with them, since there may be a million.
fn gather(tx: &RunTx<'_>, fan: &Task) -> Result<Settlement> {
    let (mut items, mut failed) = (0, 0);
    for worker in workers(tx, fan.id) {
        items += 1;
        failed += u64::from(worker?.state != TaskState::Succeeded);
    }

    Ok(match failed {
        0 => Settlement::Succeeded(json!({"items": items})),
        _ => Settlement::Skipped(format!("{} of its {} failed", grouped(failed), counted(items, "item"))),
    })
}
