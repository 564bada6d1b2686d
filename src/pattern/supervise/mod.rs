//! `ganger run`: a supervisor splits a request, workers do the parts, and the supervisor merges them.

mod listing;
mod plan;
mod written;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::answer::{self, Answering};
use super::merge::{self, Merge};
use super::{Role, window};
use crate::engine::{Conclusion, Crew, Expander, Prepared, Verdict};
use crate::error::Result;
use crate::graph::{Need, NewTask, Outcome, Task, TaskId, dag};
use crate::journal::{Edge, OwnedRun, RunTx};
use crate::prompts;
use crate::worker::{Ask, Seat, Work};
pub(crate) use listing::Listing;
use plan::Plan;
pub(crate) use written::{Duty, Written, WrittenTask};

pub(super) const SPLIT: &str = "split";
pub(super) const SUBTASK: &str = "subtask";
/// The fact that names the task whose result is the run's.
const ANSWERING_TASK: &str = "answering task";
const LISTING: &str = "listing";

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Supervise {
    pub request: String,
    pub splitting: Splitting,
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

#[derive(Serialize, Deserialize)]
struct Subtask {
    brief: String,
}

impl Supervise {
    /// Stores the listing and the first task.
    pub fn import(&self, run: &OwnedRun, listing: &Listing) -> Result<()> {
        run.write(|tx| tx.set_fact(LISTING, listing))?;
        run.write(|tx| match &self.splitting {
            Splitting::Never(role) => {
                let task = add_subtask(tx, "answer", role, self.request.clone(), 1)?;
                tx.set_fact(ANSWERING_TASK, &task.0)
            }
            _ => {
                let split = NewTask {
                    name: SPLIT.into(),
                    role: Role::SUPERVISOR,
                    kind: SPLIT,
                    spec: json!({}),
                    priority: 1,
                };
                tx.add_task(&split).map(drop)
            }
        })
    }

    fn ask_for_split(&self, tx: &RunTx<'_>) -> Result<Ask> {
        let (count, most) = match self.splitting {
            Splitting::Exactly(count) => (Some(count), count),
            Splitting::AtMost(most) => (None, most),
            Splitting::Never(_) => (Some(1), 1),
        };
        let mut roles = Role::of(tx)?;
        roles.retain(|role| role.is_usable);
        let offered = Vec::from_iter(
            roles.iter().map(|role| json!({"name": role.name, "description": role.description})),
        );
        let values = json!({"request": self.request, "count": count, "most": most, "roles": offered, "listing": listing(tx)?});
        let prompt = prompts::render("split", &values)?;
        Ok(Ask { schema: Some(plan::schema(count, &roles)?), ..Ask::new(Seat::Supervisor, prompt) })
    }

    fn ask_worker(tx: &RunTx<'_>, task: &Task) -> Result<Ask> {
        let Subtask { brief } = task.read_spec()?;
        let needs = tx
            .needs(task.id)
            .map(|need| need.map(|(_, need)| json!({"id": need.name, "result": need.result_text()})));
        let needs: Vec<_> = needs.collect::<Result<_>>()?;
        let prompt = prompts::render(
            "subtask",
            &json!({"brief": brief, "needs": needs, "paths": listing(tx)?.paths}),
        )?;
        Role::assign(tx, &task.role, Ask::new(Seat::Worker, prompt))
    }

    fn adopt(&self, tx: &RunTx<'_>, plan: &Plan) -> Result<()> {
        if let [only] = plan.tasks.as_slice() {
            // The request itself goes to the worker, so that nothing is lost in the retelling.
            let brief = match self.request.contains(only.prompt.trim()) {
                true => self.request.clone(),
                false => format!("{}\n\n{}", self.request, only.prompt),
            };
            return tx.set_fact(ANSWERING_TASK, &add_subtask(tx, &only.id, &only.role, brief, 1)?.0);
        }
        let needs = plan.needs();
        let tasks = plan.tasks.iter().zip(dag::remaining_paths(&needs));
        let tasks =
            tasks.map(|(task, path)| add_subtask(tx, &task.id, &task.role, task.prompt.clone(), path + 1));
        let tasks: Vec<TaskId> = tasks.collect::<Result<_>>()?;
        let is_taken = plan.tasks.iter().any(|task| task.id == merge::KIND);
        let merge = merge::add(tx, if is_taken { "(merge)" } else { merge::KIND })?;
        for (position, (task, needs)) in tasks.iter().zip(needs).enumerate() {
            for need in needs {
                tx.add_edge(
                    *task,
                    Edge { source: tasks[need], position: need as i64, need: Need::Succeeded },
                )?;
            }
            merge::add_source(tx, merge, *task, position as i64)?;
        }
        tx.set_fact(ANSWERING_TASK, &merge.0)
    }
}

impl Expander for Supervise {
    fn prepare(&self, tx: &RunTx<'_>, crew: &Crew, task: &Task) -> Result<Prepared> {
        let ask = match task.kind.as_str() {
            SPLIT => self.ask_for_split(tx)?,
            SUBTASK => Self::ask_worker(tx, task)?,
            _ => {
                let merging = Answering::new(tx, &self.request, None)?;
                return task.read_spec::<Merge>()?.prepare(tx, &crew.supervisor, task, &merging);
            }
        };
        Ok(Prepared::Work(Work::Ask(ask)))
    }

    fn review(
        &self,
        tx: &RunTx<'_>,
        crew: &Crew,
        task: &Task,
        work: &Work,
        outcome: &Outcome,
    ) -> Result<Verdict> {
        match (task.kind.as_str(), outcome) {
            (SPLIT, Ok(reply)) => match Plan::read(reply, &self.splitting) {
                Ok(plan) => self.adopt(tx, &plan).map(|()| Verdict::Stands),
                Err(faults) => Ok(Verdict::Faulty(faults.join("; "))),
            },
            (merge::KIND, _) => window::review(tx, &crew.supervisor, work, outcome),
            _ => Ok(Verdict::Stands),
        }
    }

    fn conclude(&self, tx: &RunTx<'_>) -> Result<Conclusion> {
        let answer = match tx.fact(ANSWERING_TASK)? {
            Some(id) => answer::text(tx, &tx.task(TaskId(id))?)?,
            None => None,
        };
        Ok(Conclusion { is_useful: answer.is_some(), result: answer.map(Value::String) })
    }
}

fn add_subtask(tx: &RunTx<'_>, name: &str, role: &str, brief: String, priority: i64) -> Result<TaskId> {
    let spec = serde_json::to_value(Subtask { brief })?;
    tx.add_task(&NewTask { name: name.to_owned(), role, kind: SUBTASK, spec, priority })
}

fn listing(tx: &RunTx<'_>) -> Result<Listing> {
    Ok(tx.fact(LISTING)?.unwrap_or_default())
}
