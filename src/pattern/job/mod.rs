//! `ganger run -f`: a graph that the user wrote.
//!
//! Each task of the file is one task of the run. One with `for_each` does no work itself: it [`fan`]s out into
//! a worker for each item, and succeeds when they all have.

mod behavior;
mod fan;
mod import;
mod named_files;
mod spec;
mod values;
mod work;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(super) use behavior::LATER_TASKS;
pub(crate) use import::JobInput;
pub(crate) use spec::{Action, Each, JobSpec, MergeSpec, ModelOverride, TaskSpec};
use values::Values;

use super::merge::{self};
use super::{Behavior, answer, window};
use crate::engine::{Conclusion, Context, Expander, Prepared, RetryPolicy, Verdict};
use crate::error::{Error, Result};
use crate::graph::{Outcome, Settlement, Task, TaskId};
use crate::journal::RunTx;
use crate::picture::Picture;
use crate::worker::{Ask, ModelId, Work};

const WORKER: &str = "job_task";
const FAN: &str = "fan";
/// The fact that says which of the run's tasks is which of the job's.
const GRAPH: &str = "job graph";

/// The spec of a worker's task, or of a fan.
#[derive(Debug, Default, Serialize, Deserialize)]
struct NodeSpec {
    /// Its position among the job's tasks.
    task: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    analysis_type: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    item: Option<FanItem>,
    /// For a fan: its workers have been added.
    #[serde(rename = "is_spread", default, skip_serializing_if = "std::ops::Not::not")]
    has_fanned_out: bool,
}

#[derive(Debug, Serialize, Deserialize)]
struct FanItem {
    index: u64,
    value: Value,
    /// Why its document could not be read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    problem: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pictures: Vec<Picture>,
}

/// Where the job's tasks are in the run. They were added in one transaction, so their ids follow one another.
#[derive(Serialize, Deserialize)]
struct TaskIds {
    first: i64,
    merge: Option<i64>,
}

impl TaskIds {
    fn of(tx: &RunTx<'_>) -> Result<Self> {
        tx.fact(GRAPH)?.ok_or_else(|| {
            Error::system("the store has lost this job's tasks").with_hint("start the job again")
        })
    }

    fn task(&self, position: usize) -> TaskId {
        TaskId(self.first + position as i64)
    }
}

pub(crate) fn has_yet_to_fan_out(task: &Task) -> bool {
    task.kind == FAN && task.read_spec().is_ok_and(|node: NodeSpec| !node.has_fanned_out)
}

impl JobSpec {
    /// The roles that its tasks name.
    pub fn roles(&self) -> impl Iterator<Item = &str> {
        self.tasks.iter().filter_map(|task| match &task.action {
            Action::Prompt { role, .. } => role.as_deref(),
            Action::Command(_) => None,
        })
    }

    /// Gives this role to the prompts that name none.
    pub fn default_to(&mut self, default: &str) {
        for task in &mut self.tasks {
            if let Action::Prompt { role, .. } = &mut task.action {
                role.get_or_insert_with(|| default.to_owned());
            }
        }
    }

    /// Says so if the run's tasks and `more` are beyond the job's cap. Fans and the merge do not count.
    fn excess(&self, tx: &RunTx<'_>, more: usize) -> Result<Option<String>> {
        let Some(most) = self.most_tasks else { return Ok(None) };
        let fans = self.tasks.iter().filter(|task| task.for_each.is_some()).count();
        let allowed = most.saturating_add(fans + usize::from(self.merge.is_some()));
        let is_beyond = tx.progress()?.tasks.total as usize + more > allowed;
        Ok(is_beyond.then(|| format!("that makes more tasks than the server's --max-tasks of {most}")))
    }

    fn spec_of(&self, node: &NodeSpec) -> Result<&TaskSpec> {
        self.tasks
            .get(node.task)
            .ok_or_else(|| Error::system("the store holds a task that is not in its job"))
    }

    fn prepare_merge(&self, cx: Context<'_>, spec: &MergeSpec) -> Result<Prepared> {
        let request = match Values::for_merge(self, cx.tx)?.fill(&spec.prompt)? {
            Ok(request) => request,
            Err(fault) => return Ok(Prepared::Settled(Settlement::Failed(fault))),
        };
        if spec.prompt.paths().any(values::is_result) {
            // The user has placed the results, so they are not shown a second time.
            if cx.tx.progress()?.tasks.succeeded == 0 {
                return Ok(Prepared::Settled(Settlement::Skipped("there is no result to merge".into())));
            }
            let ask = Ask { schema: spec.schema.clone(), ..Ask::new(ModelId::Supervisor, request) };
            return Ok(Prepared::Work(Work::Ask(ask)));
        }
        answer::prepare(cx, &request, spec.schema.as_ref())
    }
}

impl Expander for JobSpec {
    fn prepare(&self, cx: Context<'_>) -> Result<Prepared> {
        match (cx.task.kind.as_str(), &self.merge) {
            (merge::KIND, Some(spec)) => self.prepare_merge(cx, spec),
            (FAN, _) => fan::prepare(self, cx.tx, cx.task),
            _ => work::prepare(self, cx),
        }
    }

    fn retry_policy(&self, task: &Task) -> RetryPolicy {
        let spec = task.spec["task"].as_u64().and_then(|position| self.tasks.get(position as usize));
        spec.map_or_else(RetryPolicy::default, |spec| RetryPolicy {
            timeout: spec.timeout,
            retries: spec.retries,
        })
    }

    fn review(&self, cx: Context<'_>, work: &Work, outcome: &Outcome) -> Result<Verdict> {
        let can_shrink = self.merge.as_ref().is_some_and(|spec| !spec.prompt.paths().any(values::is_result));
        if cx.task.kind == merge::KIND && can_shrink {
            return window::review(cx.tx, &cx.registry.supervisor, work, outcome);
        }
        Ok(Verdict::Accept)
    }

    fn conclude(&self, tx: &RunTx<'_>) -> Result<Conclusion> {
        let merge = TaskIds::of(tx)?.merge.map(|merge| tx.task(TaskId(merge))).transpose()?;
        let result = match merge.as_ref().map(|merge| (merge, &merge.result)) {
            Some((merge, Some(Value::String(_)))) => {
                answer::text(tx, merge, Vec::new(), &[])?.map(Value::String)
            }
            Some((_, result)) => result.clone(),
            None => None,
        };
        if result.is_some() {
            return Ok(Conclusion::new(result, true));
        }
        let summary = self.monitor_summary(tx)?;
        Ok(Conclusion::new(Some(serde_json::to_value(&summary)?), summary.workers_completed > 0))
    }
}
