//! One answer from a run's workers, which says what it lacks.

use serde_json::json;

use super::merge::{self, Merge, MergePrompt};
use super::{Role, citations};
use crate::engine::{Context, Prepared};
use crate::error::Result;
use crate::graph::{Task, TaskState};
use crate::journal::RunTx;
use crate::model::Schema;
use crate::prompts::Prompts;
use crate::text::{counted, grouped, one_line};
use crate::worker::{Ask, ModelId};

const MOST_LACKING_NAMED: usize = 100;

struct AnswerMerge<'a> {
    prompts: &'a Prompts,
    request: &'a str,
    schema: Option<&'a Schema>,
    lacking: Vec<String>,
}

/// Prepares the task that merges workers' results into the answer to `request`.
pub(super) fn prepare(cx: Context<'_>, request: &str, schema: Option<&Schema>) -> Result<Prepared> {
    let lacking = unfinished_workers(cx.tx)?.into_iter().take(MOST_LACKING_NAMED).map(|task| task.name);
    let answering =
        AnswerMerge { prompts: &cx.registry.prompts, request, schema, lacking: lacking.collect() };
    cx.task.read_spec::<Merge>()?.prepare(cx, &cx.registry.supervisor, &answering)
}

impl MergePrompt for AnswerMerge<'_> {
    fn excerpt(&self, source: &Task, _: i64) -> Result<String> {
        Ok(format!(
            "<result of=\"{}\">\n{}\n</result>",
            source.name,
            source.result_text().unwrap_or_default()
        ))
    }

    fn ask(&self, excerpts: &[String], is_final: bool) -> Result<Ask> {
        let lacking = if is_final { self.lacking.as_slice() } else { &[] };
        let values =
            json!({"request": self.request, "excerpts": excerpts, "lacking": lacking, "is_final": is_final});
        let schema = self.schema.filter(|_| is_final).cloned();
        Ok(Ask { schema, ..Ask::new(ModelId::Supervisor, self.prompts.render("merge", &values)?) })
    }
}

/// The answer, followed by the caller's remarks and the name of whatever it lacks, `missed` included. Code adds
/// that, since a model may not.
pub(super) fn text(
    tx: &RunTx<'_>,
    answering: &Task,
    remarks: Vec<String>,
    missed: &[String],
) -> Result<Option<String>> {
    let describe = |task: &Task| {
        format!("- {}: {}", task.name, one_line(task.error.as_deref().unwrap_or_default(), 300))
    };
    let mut lacking: Vec<_> = unfinished_workers(tx)?.iter().map(describe).collect();
    let mut sections = Vec::new();
    if let Some(text) = answering.result_text() {
        sections.push(text);
        merge::each_lost_source(tx, answering.id, &mut |_, lost| {
            lacking.push(format!("- {}: it succeeded, but a merge that held it failed", lost.name));
            Ok(())
        })?;
    } else {
        // The merge failed, but the workers' results are paid for and worth having.
        for task in tx.tasks_in(TaskState::Succeeded, u32::MAX)?.iter().filter(|task| is_worker(task)) {
            sections.extend(task.result_text().map(|text| format!("## {}\n\n{text}", task.name)));
        }
        lacking.push(describe(answering));
    }
    if sections.is_empty() {
        return Ok(None);
    }
    let unopened = citations::unopened(tx, &sections.join("\n"))?;
    sections.extend(remarks);
    if !unopened.is_empty() {
        let list = Vec::from_iter(unopened).join("\n- ");
        sections.push(format!("Cited, but not opened by any worker:\n- {list}"));
    }
    if lacking.len() > MOST_LACKING_NAMED {
        let all = tx.progress()?.tasks;
        lacking.truncate(MOST_LACKING_NAMED);
        lacking.push(format!("- and more: {} tasks did not succeed", grouped(all.total - all.succeeded)));
    }
    lacking.extend(missed.iter().take(MOST_LACKING_NAMED).map(|file| format!("- {}", one_line(file, 400))));
    let unnamed = missed.len().saturating_sub(MOST_LACKING_NAMED) as u64;
    lacking.extend((unnamed > 0).then(|| format!("- and {}", counted(unnamed, "more file"))));
    if !lacking.is_empty() {
        sections.push(format!("This answer lacks:\n{}", lacking.join("\n")));
    }
    Ok(Some(sections.join("\n\n")))
}

/// The failed and skipped workers, up to a limit well above the number that are listed.
fn unfinished_workers(tx: &RunTx<'_>) -> Result<Vec<Task>> {
    let most = 10 * MOST_LACKING_NAMED as u32;
    let mut tasks = tx.tasks_in(TaskState::Failed, most)?;
    tasks.extend(tx.tasks_in(TaskState::Skipped, most)?);
    tasks.retain(is_worker);
    Ok(tasks)
}

fn is_worker(task: &Task) -> bool {
    task.role != Role::SUPERVISOR
}
