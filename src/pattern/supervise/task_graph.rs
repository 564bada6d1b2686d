//! Tasks that a program wrote itself: prompts, which run as a supervisor's would, and calls to its functions.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::subtask::Subtask;
use super::{FileListing, LISTING, review_worker};
use crate::engine::{Conclusion, Context, Expander, Prepared, Verdict};
use crate::error::{Error, Result};
use crate::graph::{NewTask, Outcome, Task, TaskState, dag};
use crate::journal::RunTx;
use crate::pattern::sources::Sources;
use crate::pattern::{Behavior, Needs, Role, Steerable};
use crate::worker::{Invocation, Work};

/// Both the kind and the role of a task that calls a function.
const FUNCTION: &str = "function";

#[derive(Serialize, Deserialize)]
pub(crate) struct TaskGraph {
    pub(crate) has_prompts: bool,
    #[serde(skip)]
    pub(in crate::pattern) sources: Sources,
}

/// One task, as the program wrote it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct GraphTask {
    pub name: String,
    pub action: TaskAction,
    pub needs: Vec<String>,
    pub role: Option<String>,
    pub worker: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum TaskAction {
    Prompt(String),
    /// With no input, it is given the results of its needs.
    Call {
        function: String,
        input: Option<Value>,
    },
}

/// The spec of a task that calls a function.
#[derive(Serialize, Deserialize)]
struct FunctionCall {
    #[serde(flatten)]
    invocation: Invocation,
    gathers: bool,
}

impl TaskGraph {
    pub fn new(drafts: &[GraphTask]) -> Self {
        let has_prompts = drafts.iter().any(|draft| matches!(draft.action, TaskAction::Prompt(_)));
        Self { has_prompts, sources: Sources::default() }
    }

    pub fn import(tx: &RunTx<'_>, drafts: &[GraphTask], listing: &FileListing) -> Result<()> {
        tx.set_fact(LISTING, listing)?;
        if drafts.is_empty() {
            return Err(Error::usage("a job needs a task"));
        }
        let (needs, problems) = dag::resolve(drafts.iter().map(|draft| (&draft.name, &draft.needs)));
        problems.into_iter().next().map_or(Ok(()), |problem| Err(Error::usage(problem)))?;
        let tasks = drafts
            .iter()
            .map(|draft| Self::task(draft).map_err(|error| error.at(format_args!("task `{}`", draft.name))));
        for (task, draft) in tx.add_graph(tasks.collect::<Result<_>>()?, &needs)?.into_iter().zip(drafts) {
            draft.worker.iter().try_for_each(|worker| tx.assign(task, worker))?;
        }
        Ok(())
    }

    fn task(draft: &GraphTask) -> Result<NewTask<'_>> {
        match (&draft.action, draft.role.as_deref()) {
            (TaskAction::Prompt(prompt), _) if prompt.trim().is_empty() => {
                Err(Error::usage("its prompt is empty"))
            }
            (TaskAction::Prompt(prompt), role) => {
                Subtask::new(prompt).task(&draft.name, role.unwrap_or(Role::GENERAL), 0)
            }
            (TaskAction::Call { .. }, Some(_)) => Err(Error::usage("a function has no role")),
            (TaskAction::Call { function, input }, None) => {
                let invocation =
                    Invocation { function: function.clone(), input: input.clone().unwrap_or_default() };
                let spec = serde_json::to_value(FunctionCall { invocation, gathers: input.is_none() })?;
                Ok(NewTask { name: draft.name.clone(), role: FUNCTION, kind: FUNCTION, spec, priority: 0 })
            }
        }
    }
}

impl Behavior for TaskGraph {
    fn needs(&self) -> Needs<'_> {
        Needs { tools: self.has_prompts, skips_all_models: !self.has_prompts, ..Needs::default() }
    }

    fn steerable(&self, task: &Task) -> Steerable {
        if task.kind == FUNCTION { Steerable::Nothing } else { Steerable::Messages }
    }

    fn sources(&self) -> Option<&Sources> {
        Some(&self.sources)
    }
}

impl Expander for TaskGraph {
    fn prepare(&self, cx: Context<'_>) -> Result<Prepared> {
        let Context { tx, task, .. } = cx;
        if task.kind != FUNCTION {
            return task.read_spec::<Subtask>()?.prepare(cx, self.sources.corpus());
        }
        let FunctionCall { mut invocation, gathers } = task.read_spec()?;
        if gathers {
            let results = tx.needs(task.id).map(|need| Ok(need?.1.result.unwrap_or_default()));
            invocation.input = Value::Array(results.collect::<Result<_>>()?);
        }
        Ok(Prepared::Work(Work::Invoke(invocation)))
    }

    fn review(&self, cx: Context<'_>, work: &Work, outcome: &Outcome) -> Result<Verdict> {
        review_worker(cx, work, outcome)
    }

    fn conclude(&self, tx: &RunTx<'_>) -> Result<Conclusion> {
        let section = |task: &Task| format!("## {}\n\n{}", task.name, task.result_text().unwrap_or_default());
        let sections: Vec<_> = tx.tasks_in(TaskState::Succeeded, u32::MAX)?.iter().map(section).collect();
        let is_useful = !sections.is_empty();
        Ok(Conclusion::new(is_useful.then(|| sections.join("\n\n").into()), is_useful))
    }
}
