//! From a job to a run's tasks. Records that tasks fan out over are stored now, so that the run needs no file.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::{Action, Each, FAN, FanItem, GRAPH, JobSpec, NodeSpec, TaskIds, TaskSpec, WORKER, fan};
use crate::error::{Error, Result};
use crate::folder::WorkDir;
use crate::graph::{Need, NewTask};
use crate::journal::{Edge, OwnedRun, RunTx};
use crate::pattern::map::{CHUNK_BYTES, CHUNK_RECORDS, store_pictures};
use crate::pattern::{Role, merge};
use crate::record::{Inputs, ReadOptions};

const COMMAND_ROLE: &str = "command";

/// A job with the files that its tasks fan out over.
pub(crate) struct JobInput {
    pub job: Arc<JobSpec>,
    records: Vec<(usize, Inputs)>,
}

impl JobInput {
    pub fn open(job: JobSpec, folder: &WorkDir, is_output: &dyn Fn(&Path) -> bool) -> Result<Self> {
        let records = job.tasks.iter().enumerate().filter_map(|(position, task)| {
            let Some(Each::Records(path)) = &task.for_each else { return None };
            let inputs =
                Inputs::open_in(folder, std::slice::from_ref(path), ReadOptions::default(), is_output);
            Some(inputs.map(|inputs| (position, inputs)))
        });
        Ok(Self { records: records.collect::<Result<_>>()?, job: Arc::new(job) })
    }

    /// A hash of each file's content.
    pub fn digests(&self) -> Result<Vec<[u8; 32]>> {
        self.records.iter().map(|(_, inputs)| inputs.digest()).collect()
    }

    /// Returns notes for the user on how the files were read.
    pub fn import(&self, run: &OwnedRun) -> Result<Vec<String>> {
        run.write(|tx| self.job.add_tasks(tx))?;
        let mut notes = Vec::new();
        for (position, inputs) in &self.records {
            let id = &self.job.tasks[*position].id;
            notes.extend(
                self.import_records(run, *position, inputs)
                    .map_err(|error| error.at(format_args!("task `{id}`")))?,
            );
        }
        Ok(notes)
    }

    fn import_records(&self, run: &OwnedRun, position: usize, inputs: &Inputs) -> Result<Vec<String>> {
        let store = |chunk: &mut Vec<FanItem>| {
            run.write(|tx| {
                fan::add_workers(&self.job, tx, position, chunk.drain(..))?;
                self.job.check_size(tx)
            })
        };
        let (mut chunk, mut bytes, mut index) = (Vec::new(), 0, 0);
        let layout = inputs.read(&mut |record| {
            bytes += record.bytes();
            let problem = record.problem.clone().filter(|_| !record.is_empty_document());
            let pictures = match record.pictures.is_empty() {
                true => Vec::new(),
                false => run.write(|tx| store_pictures(tx, &record))?,
            };
            chunk.push(FanItem { index, value: Value::Object(record.fields), problem, pictures });
            index += 1;
            if chunk.len() < CHUNK_RECORDS && bytes < CHUNK_BYTES {
                return Ok(());
            }
            bytes = 0;
            store(&mut chunk)
        })?;
        store(&mut chunk)?;
        self.job.tasks[position].check_columns(&layout.columns)?;
        Ok(layout.notes)
    }
}

impl JobSpec {
    fn add_tasks(&self, tx: &RunTx<'_>) -> Result<()> {
        let needs: Vec<_> = self.tasks.iter().map(|task| task.needs.clone()).collect();
        let tasks = self.tasks.iter().enumerate().map(|(position, spec)| {
            let has_fanned_out = matches!(spec.for_each, Some(Each::Records(_)));
            let node = NodeSpec { task: position, has_fanned_out, ..NodeSpec::default() };
            let task = spec.worker(spec.id.clone(), node, 1)?;
            Ok(if spec.for_each.is_some() {
                NewTask { role: Role::SUPERVISOR, kind: FAN, ..task }
            } else {
                task
            })
        });
        let mut graph = TaskIds { first: tx.newest_task()?.0 + 1, merge: None };
        tx.add_graph(tasks.collect::<Result<_>>()?, &needs)?;
        if let Some(spec) = &self.merge {
            let merge = merge::add(tx, merge::KIND)?;
            graph.merge = Some(merge.0);
            for need in &spec.needs {
                merge::add_source(tx, merge, graph.task(*need), fan::place_in_merge(*need, 0))?;
            }
        }
        self.check_size(tx)?;
        tx.set_fact(GRAPH, &graph)
    }

    fn check_size(&self, tx: &RunTx<'_>) -> Result<()> {
        let hint = "give fewer tasks or items, use start_map for many records, or ask the user to raise it";
        self.excess(tx, 0)?.map_or(Ok(()), |excess| Err(Error::usage(excess).with_hint(hint)))
    }
}

impl TaskSpec {
    pub(super) fn worker(&self, name: String, node: NodeSpec, priority: i64) -> Result<NewTask<'_>> {
        let role = match &self.action {
            Action::Command(_) => COMMAND_ROLE,
            Action::Prompt { role, .. } => role.as_deref().unwrap_or(Role::GENERAL),
        };
        let analysis_type = Some(self.analysis_type.clone().unwrap_or_else(|| self.id.clone()));
        let spec = serde_json::to_value(NodeSpec { analysis_type, ..node })?;
        Ok(NewTask { name, role, kind: WORKER, spec, priority })
    }

    /// The task's needs, for each of the workers that it fans out into.
    pub(super) fn edges(&self, graph: &TaskIds) -> impl Iterator<Item = Edge> {
        self.needs.iter().map(|need| Edge { source: graph.task(*need), position: -1, need: Need::Succeeded })
    }
}
