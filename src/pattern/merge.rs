//! Merging any number of results into one, whatever the model's window.
//!
//! A merge starts as one task that needs all its sources. If their results do not fit in one request, it
//! hands them out to a level of smaller merges and waits for those instead, as often as it takes. A smaller
//! merge that turns out too big keeps a share and hands the rest to new siblings. The tree is made of
//! ordinary edges, so reopening a source reopens exactly the merges above it.

use std::collections::HashSet;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Role, window};
use crate::engine::{Context, Member, Prepared};
use crate::error::Result;
use crate::graph::{Need, NewTask, Settlement, Task, TaskId, TaskState};
use crate::journal::{Edge, RunTx};
use crate::text::cut;
use crate::worker::{Ask, Work};

pub(super) const KIND: &str = "merge";
/// What a prompt puts between two excerpts.
const SEPARATOR_BYTES: usize = 2;

/// How a pattern writes the prompts of its merges.
pub(super) trait MergePrompt {
    /// How a source that succeeded is shown to the model, at this position among the sources. It may be empty.
    fn excerpt(&self, source: &Task, position: i64) -> Result<String>;

    /// The request that gives the answer if `is_final`, or else condenses the excerpts for a later one.
    fn ask(&self, excerpts: &[String], is_final: bool) -> Result<Ask>;
}

/// The spec of a merge task.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Merge {
    pub is_final: bool,
    /// How many levels of merges lie beneath it.
    pub level: u32,
    /// Set if it combines the parts of one record: the task that was put to each. Such a merge is workers'
    /// work, and cannot go on without a part.
    pub task_of_parts: Option<String>,
    /// For the parts of a record: their role, if it is not the usual one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    role: Option<String>,
    /// Set if it merges a group of items: the task that gives that group's answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<i64>,
    /// It sees only this part of one source, which is too long to be seen whole.
    slice: Option<Slice>,
    /// How much the level beneath it had to read, and in which round. A later round may have more sources.
    bytes_beneath: Option<(usize, u32)>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Slice {
    source: i64,
    /// That of its edge, since one source may have several.
    #[serde(default)]
    position: Option<i64>,
    range: Range<usize>,
}

impl Slice {
    fn is_of(&self, edge: Edge) -> bool {
        self.source == edge.source.0 && self.position.is_none_or(|position| position == edge.position)
    }
}

/// Adds the merge that gives a run's answer. It needs nothing yet.
pub(super) fn add(tx: &RunTx<'_>, name: &str) -> Result<TaskId> {
    Merge { is_final: true, ..Merge::default() }.add(tx, name.to_owned(), 1)
}

pub(super) fn add_source(tx: &RunTx<'_>, merge: TaskId, source: TaskId, position: i64) -> Result<()> {
    tx.add_edge(merge, Edge { source, position, need: Need::Settled })
}

/// Visits, once each, the sources that succeeded but did not reach `merge` because a merge between failed.
pub(super) fn each_lost_source(
    tx: &RunTx<'_>,
    merge: TaskId,
    visit: &mut dyn FnMut(Edge, Task) -> Result<()>,
) -> Result<()> {
    let mut seen = HashSet::new();
    let mut merges = vec![(merge, false)];
    while let Some((merge, is_lost)) = merges.pop() {
        for need in tx.needs(merge) {
            let (edge, source) = need?;
            let has_succeeded = source.state == TaskState::Succeeded;
            if source.kind == KIND {
                merges.push((source.id, is_lost || !has_succeeded));
            } else if is_lost
                && has_succeeded
                && source.role != Role::SUPERVISOR
                && seen.insert((source.id, edge.position))
            {
                visit(edge, source)?;
            }
        }
    }
    Ok(())
}

impl Merge {
    pub fn of_parts(task: String, role: &str) -> Self {
        let role = (role != Role::GENERAL).then(|| role.into());
        Self { is_final: true, task_of_parts: Some(task), role, ..Self::default() }
    }

    pub fn of_group(group: Option<TaskId>) -> Self {
        Self { is_final: true, group: group.map(|task| task.0), ..Self::default() }
    }

    pub fn add(&self, tx: &RunTx<'_>, name: String, priority: i64) -> Result<TaskId> {
        let role = if self.task_of_parts.is_some() { Role::GENERAL } else { Role::SUPERVISOR };
        let role = self.role.as_deref().unwrap_or(role);
        tx.add_task(&NewTask { name, role, kind: KIND, spec: serde_json::to_value(self)?, priority })
    }

    pub fn prepare(&self, cx: Context<'_>, member: &Member, merging: &dyn MergePrompt) -> Result<Prepared> {
        let Context { tx, task, .. } = cx;
        let request_bytes = window::request_bytes(tx, member)?;
        let room = |is_final| merging.ask(&[], is_final).map(|ask| request_bytes.saturating_sub(ask.bytes()));
        let own_room = room(self.is_final)?;
        let (mut excerpts, mut bytes) = (Vec::new(), 0);
        for need in tx.needs(task.id) {
            let (edge, source) = need?;
            if let Some((_, excerpt)) = self.excerpt(edge, &source, merging)? {
                bytes += excerpt.len() + SEPARATOR_BYTES;
                excerpts.extend((bytes <= own_room).then_some(excerpt));
            }
        }

        let fail = |why: &str| {
            let advice = "name a model with a larger window, or state this one's with --context-tokens";
            Ok(Prepared::Settled(Settlement::Failed(format!("cannot merge: {why}; {advice}"))))
        };
        if bytes == 0 {
            return Ok(Prepared::Settled(Settlement::Skipped("there is no result to merge".into())));
        }
        if bytes <= own_room {
            return Ok(Prepared::Work(Work::Ask(merging.ask(&excerpts, self.is_final)?)));
        }
        let group_room = room(false)?;
        if own_room.min(group_room) < window::LEAST_ROOM {
            return fail("the instructions leave no room in the model's window for any result");
        }
        // Each level must shrink by a tenth, so the tree ends.
        if self.bytes_beneath.is_some_and(|(beneath, round)| round == task.round && bytes > beneath / 10 * 9)
        {
            return fail("the model's summaries are no shorter than what they summarise");
        }
        self.distribute(tx, task, merging, group_room)?;
        if self.is_final {
            tx.set_spec(
                task.id,
                &Self { level: self.level + 1, bytes_beneath: Some((bytes, task.round)), ..self.clone() },
            )?;
        }
        Ok(Prepared::Expanded)
    }

    /// What this merge sees of a source, and where in the source's whole excerpt that starts.
    fn excerpt(
        &self,
        edge: Edge,
        source: &Task,
        merging: &dyn MergePrompt,
    ) -> Result<Option<(usize, String)>> {
        let whole = match source.result_text() {
            None => return Ok(None),
            Some(notes) if source.kind == KIND => notes,
            // A fan-out task has no result to show. It only delays the merge until its workers exist.
            Some(_) if source.role == Role::SUPERVISOR => return Ok(None),
            Some(_) => merging.excerpt(source, edge.position)?,
        };
        Ok(match &self.slice {
            _ if whole.is_empty() && self.group.is_some() => None,
            Some(slice @ Slice { range, .. }) if slice.is_of(edge) => {
                whole.get(range.clone()).map(|part| (range.start, part.to_owned()))
            }
            _ => Some((0, whole)),
        })
    }

    /// Shares the task's sources, in order, among merges that each have `room` bytes for them.
    fn distribute(&self, tx: &RunTx<'_>, task: &Task, merging: &dyn MergePrompt, room: usize) -> Result<()> {
        let parents = match self.is_final {
            true => vec![task.id],
            false => tx.dependents(task.id)?.into_iter().map(|(parent, _)| parent).collect(),
        };
        let mut groups =
            Groups { tx, task, merge: self, parents, room, count: 0, first_new: None, open: None };
        for need in tx.needs(task.id) {
            let (edge, source) = need?;
            if groups.first_new.is_some_and(|first| source.id >= first) {
                continue;
            }
            tx.remove_edge(task.id, edge)?;
            let Some((start, excerpt)) = self.excerpt(edge, &source, merging)? else {
                // It stays in the tree, in case it is tried again and succeeds.
                groups.place(edge, 0, None)?;
                continue;
            };
            let parts = cut(&excerpt, room - SEPARATOR_BYTES);
            let is_whole = parts.len() <= 1 && self.slice.as_ref().is_none_or(|slice| !slice.is_of(edge));
            if is_whole {
                groups.place(edge, excerpt.len() + SEPARATOR_BYTES, None)?;
                continue;
            }
            for part in parts {
                let slice = Slice {
                    source: source.id.0,
                    position: Some(edge.position),
                    range: start + part.start..start + part.end,
                };
                groups.place(edge, part.len() + SEPARATOR_BYTES, Some(slice))?;
            }
        }
        Ok(())
    }
}

/// The merges that one merge's sources are being shared among.
struct Groups<'a> {
    tx: &'a RunTx<'a>,
    task: &'a Task,
    merge: &'a Merge,
    parents: Vec<TaskId>,
    room: usize,
    count: usize,
    first_new: Option<TaskId>,
    /// The group being filled, and the bytes in it.
    open: Option<(TaskId, usize)>,
}

impl Groups<'_> {
    fn place(&mut self, edge: Edge, bytes: usize, slice: Option<Slice>) -> Result<()> {
        let spec = Merge { is_final: false, slice, bytes_beneath: None, ..self.merge.clone() };
        // A group has one slice at most, so a slice always comes first in its group.
        let open =
            self.open.filter(|(_, used)| *used == 0 || (spec.slice.is_none() && used + bytes <= self.room));
        let (group, used) = match open {
            Some(open) => open,
            None => (self.open_group(&spec, edge.position)?, 0),
        };
        if used == 0 {
            self.tx.set_spec(group, &spec)?;
        }
        self.open = Some((group, used + bytes));
        self.tx.add_edge(group, edge)
    }

    fn open_group(&mut self, spec: &Merge, position: i64) -> Result<TaskId> {
        self.count += 1;
        let name = match (self.merge.is_final, self.count) {
            (true, count) => format!("{}-{}.{count}", self.task.name, spec.level + 1),
            (false, 1) => return Ok(self.task.id),
            (false, count) => format!("{}.{count}", self.task.name),
        };
        let group = spec.add(self.tx, name, self.task.priority + i64::from(self.merge.is_final))?;
        self.first_new.get_or_insert(group);
        let need = if spec.task_of_parts.is_some() { Need::Succeeded } else { Need::Settled };
        self.parents
            .iter()
            .try_for_each(|parent| self.tx.add_edge(*parent, Edge { source: group, position, need }))?;
        Ok(group)
    }
}
