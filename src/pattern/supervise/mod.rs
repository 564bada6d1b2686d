//! `ganger run`: a supervisor splits a request, workers do the parts, and the supervisor merges them.

mod evidence;
mod join;
mod listing;
mod pieces;
mod request;
mod review;
mod split;
mod subtask;
mod task_graph;
mod turns;

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::merge::{self};
use super::sources::{Inventory, ShownText, Sources};
use super::{Behavior, Needs, Role, Steerable, answer, window};
use crate::engine::{Conclusion, Context, Estimate, Expander, Prepared, Verdict};
use crate::error::Result;
use crate::graph::{NewTask, Outcome, Task, TaskId};
use crate::journal::{OwnedRun, RunTx};
use crate::worker::{Branching, ModelId, Work};
use evidence::Evidence;
use join::Join;
pub(super) use join::KIND as JOIN;
pub(crate) use listing::FileListing;
use split::Splitter;
use subtask::{ReadStrategy, Subtask};
pub(crate) use task_graph::{GraphTask, TaskAction, TaskGraph};

pub(super) const SPLIT: &str = "split";
pub(super) const SUBTASK: &str = "subtask";
/// The fact that names the task whose result is the run's.
const ANSWERING_TASK: &str = "answering task";
const LISTING: &str = "listing";
/// The fact with the first files of a repository whose workers have worktrees.
const REPOSITORY: &str = "repository";
const MOST_FILES_LISTED: usize = 300;

#[derive(Serialize, Deserialize)]
pub(crate) struct Supervise {
    pub request: String,
    pub splitting: Splitting,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    branching: Option<Branching>,
    #[serde(skip)]
    sources: Sources,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Splitting {
    /// The supervisor decides.
    AtMost(usize),
    Exactly(usize),
    /// One worker, with this role.
    Never(String),
}

impl Splitting {
    /// The number of tasks, if the user chose it.
    fn count(&self) -> Option<usize> {
        (!matches!(self, Self::AtMost(_))).then(|| self.most())
    }

    fn most(&self) -> usize {
        match self {
            Self::AtMost(count) | Self::Exactly(count) => *count,
            Self::Never(_) => 1,
        }
    }
}

impl Supervise {
    pub fn new(request: String, splitting: Splitting, branching: Option<Branching>) -> Self {
        Self { request, splitting, branching, sources: Sources::default() }
    }

    /// Stores the listing and the first task.
    pub fn import(&self, run: &OwnedRun, listing: &FileListing) -> Result<()> {
        run.write(|tx| tx.set_fact(LISTING, listing))?;
        if let Some(Branching { branch, folder, .. }) = &self.branching {
            let files = branch.repository.files()?;
            let within = files.iter().filter_map(|file| Path::new(file).strip_prefix(folder).ok());
            run.write(|tx| tx.set_fact(REPOSITORY, &Vec::from_iter(within.take(MOST_FILES_LISTED))))?;
        }
        run.write(|tx| match &self.splitting {
            Splitting::Never(role) => {
                let task = tx.add_task(&Subtask::new(&self.request).task("answer", role, 1)?)?;
                tx.set_fact(ANSWERING_TASK, &task.0)
            }
            _ => tx.add_task(&NewTask::new(SPLIT, Role::SUPERVISOR, SPLIT, json!({}))).map(drop),
        })
    }

    fn prepare_worker(&self, cx: Context<'_>) -> Result<Prepared> {
        let Context { tx, task, .. } = cx;
        let spec: Subtask = task.read_spec()?;
        if let Some(branching) = &self.branching {
            // A worker with no speciality is there to change the code.
            let role = if task.role == Role::GENERAL { Role::CODER } else { &task.role };
            let task = &Task { role: role.into(), ..task.clone() };
            return match spec.prepare(Context { task, ..cx }, None)? {
                Prepared::Work(Work::Ask(ask)) => branching.prepare(cx, ask, &spec.brief),
                prepared => Ok(prepared),
            };
        }
        // The only task was added before the files were read.
        if let (Splitting::Never(_), ReadStrategy::Matches, Some(corpus)) =
            (&self.splitting, spec.reading, self.sources.corpus())
        {
            let is_small = task.role == Role::GENERAL && window::is_embedded(cx.worker());
            tx.set_spec(task.id, &Splitter::new(cx, self, &corpus.files())?.unsplit(is_small)?)?;
            return Ok(Prepared::Expanded);
        }
        match spec.turns {
            Some(turns) if turns.current().is_none() => turns.finish(tx, task),
            _ => Subtask::current(task)?.prepare(cx, self.sources.corpus()),
        }
    }
}

impl Behavior for Supervise {
    fn needs(&self) -> Needs<'_> {
        let role = if let Splitting::Never(role) = &self.splitting { Some(role.as_str()) } else { None };
        Needs { tools: true, role, ..Needs::default() }
    }

    fn branching(&self) -> Option<&Branching> {
        self.branching.as_ref()
    }

    fn branching_mut(&mut self) -> Option<&mut Branching> {
        self.branching.as_mut()
    }

    fn steerable(&self, task: &Task) -> Steerable {
        let is_one_conversation = task.kind == SUBTASK && task.spec["turns"].is_null();
        if is_one_conversation || task.kind == merge::KIND {
            Steerable::Messages
        } else {
            Steerable::Assignee
        }
    }

    /// Workers with worktrees read those, and not the user's checkout.
    fn sources(&self) -> Option<&Sources> {
        self.branching.is_none().then_some(&self.sources)
    }

    fn estimate_caveat(&self, tasks: u64, estimate: &Estimate) -> Option<&'static str> {
        let is_split =
            tasks == 1 && estimate.first.as_ref().is_some_and(|ask| ask.model == ModelId::Supervisor);
        is_split.then_some(
            "That is the supervisor's split alone. The tasks that it makes, and their merge, come on top.",
        )
    }
}

impl Expander for Supervise {
    fn prepare(&self, cx: Context<'_>) -> Result<Prepared> {
        let Context { tx, registry, task } = cx;
        match task.kind.as_str() {
            SPLIT => Splitter::new(cx, self, &self.sources.files())?.prepare(registry),
            SUBTASK => self.prepare_worker(cx),
            join::KIND => {
                let inventory = Inventory::of(tx)?.unwrap_or_default();
                task.read_spec::<Join>()?.prepare(cx, |source| evidence::with_sources(tx, &inventory, source))
            }
            _ => answer::prepare(cx, &self.request, None),
        }
    }

    fn review(&self, cx: Context<'_>, work: &Work, outcome: &Outcome) -> Result<Verdict> {
        let Context { tx, registry, task } = cx;
        match (task.kind.as_str(), work, outcome) {
            (SPLIT, _, Ok(reply)) => Splitter::new(cx, self, &self.sources.files())?.adopt(task, reply),
            (SUBTASK, ..) => match (review_worker(cx, work, outcome)?, task.read_spec::<Subtask>()?.turns) {
                (Verdict::Accept, Some(turns)) => turns.advance(tx, task, outcome),
                (verdict, _) => Ok(verdict),
            },
            (merge::KIND, Work::Ask(ask), Ok(Value::String(answer))) => match Inventory::of(tx)? {
                Some(inventory) => review::of_merge(cx, &inventory, ask, answer),
                None => Ok(Verdict::Accept),
            },
            (merge::KIND, ..) => window::review(tx, &registry.supervisor, work, outcome),
            _ => Ok(Verdict::Accept),
        }
    }

    fn conclude(&self, tx: &RunTx<'_>) -> Result<Conclusion> {
        let Some(answering) = tx.fact(ANSWERING_TASK)?.map(|id| tx.task(TaskId(id))).transpose()? else {
            return Ok(Conclusion::new(None, false));
        };
        let evidence =
            Inventory::of(tx)?.map(|inventory| Evidence::of(tx, &inventory)).transpose()?.unwrap_or_default();
        // A join has the sources of each answer beside it.
        let remarks = evidence.sections(
            &answering.result_text().unwrap_or_default(),
            answering.kind != join::KIND && !request::asks_for_data(&self.request),
        );
        let answer = answer::text(tx, &answering, remarks, &evidence.missed)?;
        let is_useful = answer.is_some();
        Ok(Conclusion {
            has_gaps: evidence.has_gaps(),
            ..Conclusion::new(answer.map(Value::String), is_useful)
        })
    }
}

fn review_worker(cx: Context<'_>, work: &Work, outcome: &Outcome) -> Result<Verdict> {
    let Context { tx, task, .. } = cx;
    match (work, outcome, Inventory::of(tx)?) {
        (Work::Ask(ask), Ok(Value::String(answer)), Some(inventory)) => {
            review::of_worker(cx, &inventory, ask, answer)
        }
        // Only a first message with files' text in it can be made shorter.
        (_, Err(_), _) if ShownText::of(tx, task)?.is_some_and(|shown| !shown.excerpts.is_empty()) => {
            let verdict = window::review(tx, cx.worker(), work, outcome)?;
            if matches!(verdict, Verdict::Redo) {
                ShownText::unpin(tx, task)?;
            }
            Ok(verdict)
        }
        _ => Ok(Verdict::Accept),
    }
}

fn listing(tx: &RunTx<'_>) -> Result<FileListing> {
    Ok(tx.fact(LISTING)?.unwrap_or_default())
}
