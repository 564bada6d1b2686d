//! How a run stands, read at one moment. Its JSON form is that of `--json`.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::BatchReport;
use crate::error::Result;
use crate::graph::{Money, Question, Spending, TaskState, Timestamp};
use crate::journal::{Asked, Run, RunRecord, time};
use crate::pattern::{Coverage, FileAccount, Map, Pattern, Quality, Rendered, Tally};

/// `result --tasks` has the rest.
const MOST_FAILURES_LISTED: u32 = 1000;

pub(crate) struct Summary {
    pub id: String,
    /// Its spending includes that of the runs nested in it.
    pub record: RunRecord,
    pub failures: Vec<FailedTask>,
    pub questions: Vec<Asked>,
    pub roles: BTreeMap<String, Spending>,
    /// The files that its tools made.
    pub artifacts: Vec<String>,
    pub tallies: Vec<Tally>,
    pub coverage: Option<Coverage>,
    pub files: Option<FileAccount>,
    pub quality: Quality,
    pub batches: Vec<BatchReport>,
}

#[derive(Serialize)]
pub(crate) struct FailedTask {
    pub task: String,
    pub error: String,
}

impl Summary {
    pub fn of(run: &Run) -> Result<Self> {
        let mut record = run.record()?;
        let is_finished = record.status.is_finished();
        run.read(|tx| {
            let mut roles = tx.spending_by_role()?;
            let nested = tx.nested_spending()?;
            roles.extend((nested != Spending::default()).then(|| ("nested runs".to_owned(), nested)));
            record.progress.spending = record.progress.spending.plus(nested);
            let failed = tx.tasks_in(TaskState::Failed, MOST_FAILURES_LISTED)?.into_iter();
            let failures =
                failed.map(|task| FailedTask { task: task.name, error: task.error.unwrap_or_default() });
            let (tallies, coverage) =
                if is_finished { (Map::tallies(tx)?, Coverage::of(tx)?) } else { (Vec::new(), None) };
            Ok(Self {
                id: run.id.clone(),
                record,
                failures: failures.collect(),
                questions: tx.open_questions()?,
                roles,
                artifacts: artifacts(run),
                tallies,
                coverage,
                batches: BatchReport::all(tx)?,
                quality: if is_finished { Quality::of(tx)? } else { Quality::default() },
                files: FileAccount::of(tx)?.filter(|_| is_finished),
            })
        })
    }

    /// Its result, if it has one, in the form that suits its pattern.
    pub fn rendered(&self) -> Result<Option<(&Value, Rendered)>> {
        let Some(result) = &self.record.result else { return Ok(None) };
        Ok(Some((result, Pattern::from_stored(&self.record.pattern)?.render(result))))
    }
}

fn artifacts(run: &Run) -> Vec<String> {
    let files = run.artifacts().read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<_> = files.map(|file| file.path().display().to_string()).collect();
    paths.sort();
    paths
}

impl Serialize for Summary {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let RunRecord { status, pause, progress, result, title, created_at, updated_at, .. } = &self.record;
        let roles: BTreeMap<_, _> =
            self.roles.iter().map(|(role, spending)| (role, usage(spending))).collect();
        let summary = json!({
            "run": self.id,
            "name": self.record.name,
            "status": status,
            "paused": pause,
            "questions": Vec::from_iter(self.questions.iter().map(question)),
            "tasks": progress.tasks,
            "usage": usage(&progress.spending),
            "failures": self.failures,
            "result": result,
            "command": Pattern::command_of(&self.record.pattern),
            "title": title,
            "records": progress.items,
            "artifacts": self.artifacts,
            "roles": roles,
            "tallies": self.tallies,
            "coverage": self.coverage,
            "files": self.files,
            "scores": self.quality.scores,
            "cascade": self.quality.cascade,
            "confidence_from": self.quality.confidence_from,
            "batches": self.batches,
            "created_at": timestamp(*created_at),
            "updated_at": timestamp(*updated_at),
        });
        summary.serialize(serializer)
    }
}

pub(super) fn question(Asked { id, task, question, .. }: &Asked) -> Value {
    let Question { question, context, suggested_answer } = question;
    json!({"id": id, "text": question, "task": task, "context": context, "suggested_answer": suggested_answer})
}

/// Spending as JSON shows it, for a run, a role or a task.
pub(crate) fn usage(spending: &Spending) -> Value {
    json!({
        "calls": spending.calls,
        "reused": spending.reused,
        "input_tokens": spending.input_tokens,
        "output_tokens": spending.output_tokens,
        "cost_usd": spending.cost().map(Money::dollars),
        "known_cost_usd": spending.known_cost().map(Money::dollars),
        "cached_tokens": spending.cached_tokens,
        "reasoning_tokens": spending.reasoning_tokens,
        "unconfirmed_calls": spending.unconfirmed_calls,
        "unconfirmed_usd": spending.cost().map(|_| spending.unconfirmed_cost.dollars()),
    })
}

pub(crate) fn timestamp(at: Timestamp) -> String {
    humantime::format_rfc3339_millis(time(at)).to_string()
}
