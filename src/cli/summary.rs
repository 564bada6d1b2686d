//! How a run stands, as JSON for scripts and as lines for people.

use std::collections::BTreeMap;
use std::time::Duration;

use console::Style;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::terminal::{hint, inert, labelled};
use crate::error::Result;
use crate::graph::{
    Counts, Money, PauseReason, Progress, Question, RunStatus, Spending, TaskState, Timestamp,
};
use crate::journal::{Asked, Run, RunRecord, now, time};
use crate::pattern::{Coverage, Map, Pattern, Tally};
use crate::text::{counted, grouped, one_line, span};

/// `result --tasks` has the rest.
const MOST_FAILURES_LISTED: u32 = 1000;
const MOST_FAILURES_SHOWN: usize = 5;
const MOST_WORKERS_SHOWN: u32 = 10;
const MOST_LACKING_SHOWN: usize = 20;

pub(super) struct Summary {
    id: String,
    verb: &'static str,
    is_stored: bool,
    is_nested: bool,
    record: RunRecord,
    failures: Vec<FailedTask>,
    questions: Vec<Asked>,
    roles: BTreeMap<String, Spending>,
    /// The files that its tools made.
    artifacts: Vec<String>,
    tallies: Vec<Tally>,
    coverage: Option<Coverage>,
}

#[derive(Serialize)]
struct FailedTask {
    task: String,
    error: String,
}

impl Summary {
    pub fn of(run: &Run) -> Result<Self> {
        let mut record = run.record()?;
        let verb = Pattern::verb_of(&record.pattern);
        let is_finished =
            matches!(record.status, RunStatus::Succeeded | RunStatus::Partial | RunStatus::Failed);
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
                verb,
                is_stored: run.is_shared(),
                is_nested: !tx.caps_above()?.is_empty(),
                record,
                failures: failures.collect(),
                questions: tx.open_questions()?,
                roles,
                artifacts: artifacts(run),
                tallies,
                coverage,
            })
        })
    }

    pub fn status(&self) -> RunStatus {
        self.record.status
    }

    pub fn result(&self) -> Option<&Value> {
        self.record.result.as_ref()
    }

    pub fn updated_at(&self) -> Timestamp {
        self.record.updated_at
    }

    /// The time from its start until now, or until it was last worked on.
    pub fn elapsed(&self) -> Duration {
        let RunRecord { status, created_at, updated_at, .. } = self.record;
        let until = if status == RunStatus::Running { now() } else { updated_at };
        time(until).duration_since(time(created_at)).unwrap_or_default()
    }

    /// Its counts and its cost, on one line.
    pub fn standing(&self) -> String {
        let Progress { tasks, spending, .. } = &self.record.progress;
        let has_asked = spending.calls + spending.reused + spending.unconfirmed_calls > 0;
        let spending = has_asked.then(|| describe_spending(spending));
        Vec::from_iter([describe_tasks(*tasks)].into_iter().chain(spending)).join("; ")
    }

    /// A line for each of the first workers at work.
    pub fn working(&self, run: &Run) -> Result<Vec<String>> {
        let most = if self.status() == RunStatus::Running { MOST_WORKERS_SHOWN } else { 0 };
        let line = |(worker, task, since): (String, String, Timestamp)| {
            inert(&format!("  {worker:<9} {task}, {}", span(time(since).elapsed().unwrap_or_default())))
                .into_owned()
        };
        Ok(run.read(|tx| tx.working(most))?.into_iter().map(line).collect())
    }

    /// The cells of this run's line in `ganger runs`.
    pub fn cells(&self) -> [String; 6] {
        let RunRecord { status, progress, created_at, title, .. } = &self.record;
        [
            self.id.clone(),
            <&str>::from(status).to_owned(),
            format!("{}/{}", progress.tasks.succeeded, progress.tasks.total),
            progress.spending.cost().map_or("unknown".into(), |cost| cost.to_string()),
            format!("{} ago", span(time(*created_at).elapsed().unwrap_or_default())),
            inert(&format!("{} {}", self.verb, one_line(title, 50))).into_owned(),
        ]
    }

    /// What `status` prints.
    pub fn report(&self) -> String {
        let RunRecord { title, created_at, .. } = &self.record;
        let started = humantime::format_rfc3339_seconds(time(*created_at));
        let roles = self.roles.iter().filter(|_| self.roles.len() > 1);
        let roles: String =
            roles.map(|(role, spending)| format!("\n{role}: {}", describe_spending(spending))).collect();
        let heading = inert(&format!("{} {title}\nstarted {started}{roles}", self.verb)).into_owned();
        console::strip_ansi_codes(&format!("{heading}\n{}", self.lines(""))).into_owned()
    }

    /// What a command that did work ends with.
    pub fn closing(&self, elapsed: Duration) -> String {
        self.lines(&format!(" after {}", span(elapsed)))
    }

    fn lines(&self, timing: &str) -> String {
        let RunRecord { status, progress, pause, .. } = &self.record;
        let mut lines: Vec<String> =
            self.tallies.iter().map(|tally| inert(&tally.to_string()).into_owned()).collect();
        lines.extend(self.artifacts.iter().map(|path| inert(&format!("made {path}")).into_owned()));
        lines.extend(self.coverage.as_ref().map(describe_coverage));
        for FailedTask { task, error } in self.failures.iter().take(MOST_FAILURES_SHOWN) {
            lines.push(labelled("failed:", Style::new().red(), &format!("{task}: {}", one_line(error, 400))));
        }
        let unshown = progress.tasks.failed.saturating_sub(MOST_FAILURES_SHOWN as u64);
        lines.extend(
            (unshown > 0)
                .then(|| format!("and {} more: `ganger result {} --tasks`", grouped(unshown), self.id)),
        );

        let style = match status {
            RunStatus::Succeeded => Style::new().green(),
            RunStatus::Failed => Style::new().red(),
            _ => Style::new().yellow(),
        };
        let heading = format!("run {} {}{timing}:", self.id, <&str>::from(status));
        lines.push(labelled(&heading, style, &self.standing()));
        lines.extend(pause.as_ref().map(|pause| labelled("paused:", Style::new().yellow(), &pause.message)));
        lines.extend(self.questions.iter().map(super::questions::describe));
        lines.extend(self.next_step().map(|step| hint(&step)));
        lines.join("\n")
    }

    fn next_step(&self) -> Option<String> {
        let resume = format!("ganger resume {}", self.id);
        let items = self.record.progress.items;
        Some(match (self.record.status, &self.record.pause) {
            _ if !self.is_stored => return None,
            (RunStatus::Running, _) => {
                format!("answer with `ganger answer {} {} TEXT`", self.id, self.questions.first()?.id)
            }
            (RunStatus::Succeeded, _) => return None,
            // Only the merge failed, so stdout is empty although every row is paid for.
            (RunStatus::Partial, _)
                if items.succeeded > 0 && items.succeeded == items.total && self.result().is_none() =>
            {
                format!(
                    "`{resume}` tries the merge again, and `ganger result {} --rows` prints the rows",
                    self.id
                )
            }
            (RunStatus::Partial | RunStatus::Failed, _) => {
                format!("`{resume}` tries the failed tasks again, and only those")
            }
            (RunStatus::Cancelled, _) => {
                format!(
                    "`ganger result {} --tasks` prints what finished, and `{resume}` does the rest",
                    self.id
                )
            }
            (_, None) if self.verb == "spawn" => format!("continue with `{resume}`"),
            (_, None) => format!("continue with `{resume}`, or with the same command"),
            (_, Some(pause)) => match pause.reason {
                PauseReason::Budget if self.is_nested => {
                    "the limit may be that of a run above this one".into()
                }
                PauseReason::Budget if pause.message.contains("--price") => {
                    format!("continue with `{resume} --price IN,OUT`")
                }
                PauseReason::Budget if pause.message.contains("--token-budget") => {
                    format!("continue with `{resume} --token-budget N`, giving a higher total")
                }
                PauseReason::Budget => {
                    format!("continue with `{resume} --budget USD`, giving a higher total")
                }
                PauseReason::Quota => {
                    format!(
                        "once there is quota again, or with another -m or --agent, continue with `{resume}`"
                    )
                }
                PauseReason::Question if !self.questions.is_empty() => format!(
                    "answer each with `ganger answer {} ID TEXT`, then `{resume}`; or take the suggestions with `{resume} --yes`",
                    self.id
                ),
                PauseReason::Question | PauseReason::Until => format!("continue with `{resume}`"),
                PauseReason::Auth => {
                    format!("set a key that works, or log in, then continue with `{resume}`")
                }
                PauseReason::Fleet => format!("once that is mended, continue with `{resume}`"),
                PauseReason::Provider => {
                    format!(
                        "check the server or the agent CLI, -m and --base-url, then continue with `{resume}`"
                    )
                }
            },
        })
    }
}

impl Serialize for Summary {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let RunRecord { status, pause, progress, result, title, created_at, updated_at, .. } = &self.record;
        let roles: BTreeMap<_, _> =
            self.roles.iter().map(|(role, spending)| (role, usage(spending))).collect();
        let summary = json!({
            "run": self.id,
            "status": status,
            "paused": pause,
            "questions": Vec::from_iter(self.questions.iter().map(question)),
            "tasks": progress.tasks,
            "usage": usage(&progress.spending),
            "failures": self.failures,
            "result": result,
            "command": self.verb,
            "title": title,
            "records": progress.items,
            "artifacts": self.artifacts,
            "roles": roles,
            "tallies": self.tallies,
            "coverage": self.coverage,
            "created_at": timestamp(*created_at),
            "updated_at": timestamp(*updated_at),
        });
        summary.serialize(serializer)
    }
}

fn question(Asked { id, task, question, .. }: &Asked) -> Value {
    let Question { question, context, suggested_answer } = question;
    json!({"id": id, "text": question, "task": task, "context": context, "suggested_answer": suggested_answer})
}

/// Spending as JSON shows it, for a run, a role or a task.
pub(super) fn usage(spending: &Spending) -> Value {
    json!({
        "calls": spending.calls,
        "reused": spending.reused,
        "input_tokens": spending.input_tokens,
        "output_tokens": spending.output_tokens,
        "cost_usd": spending.cost().map(Money::dollars),
        "cached_tokens": spending.cached_tokens,
        "reasoning_tokens": spending.reasoning_tokens,
        "unconfirmed_calls": spending.unconfirmed_calls,
        "unconfirmed_usd": spending.cost().map(|_| spending.unconfirmed_cost.dollars()),
    })
}

pub(super) fn timestamp(at: Timestamp) -> String {
    humantime::format_rfc3339_millis(time(at)).to_string()
}

fn artifacts(run: &Run) -> Vec<String> {
    let files = run.artifacts().read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<_> = files.map(|file| file.path().display().to_string()).collect();
    paths.sort();
    paths
}

fn describe_tasks(tasks: Counts) -> String {
    let others = [
        (tasks.failed, "failed"),
        (tasks.skipped, "skipped"),
        (tasks.cancelled, "cancelled"),
        (tasks.running, "running"),
        (tasks.waiting, "waiting"),
        (tasks.pending, "pending"),
    ];
    let others = others.into_iter().filter(|(count, _)| *count > 0);
    let others: String = others.map(|(count, state)| format!(", {} {state}", grouped(count))).collect();
    format!("{} of {} done{others}", grouped(tasks.succeeded), counted(tasks.total, "task"))
}

fn describe_spending(spending: &Spending) -> String {
    let mut parts = vec![counted(spending.calls, "call")];
    parts.extend(
        (spending.reused > 0).then(|| format!("{} reused", counted(spending.reused, "earlier answer"))),
    );
    parts.push(format!(
        "{} tokens in and {} out",
        grouped(spending.input_tokens),
        grouped(spending.output_tokens)
    ));
    parts.push(match (spending.cost(), spending.unconfirmed_cost) {
        (None, _) => "cost unknown".into(),
        (Some(cost), Money(0)) => cost.to_string(),
        (Some(cost), unconfirmed) => format!("{cost}, of which {unconfirmed} is unconfirmed"),
    });
    parts.join(", ")
}

fn describe_coverage(Coverage { inputs, covered, lacking }: &Coverage) -> String {
    if covered == inputs {
        return format!("the answer covers all {}", counted(*inputs, "input"));
    }
    let shown: Vec<_> = lacking.iter().take(MOST_LACKING_SHOWN).map(|index| format!("row-{index}")).collect();
    let more = if inputs - covered > shown.len() as u64 { " and more" } else { "" };
    format!(
        "the answer covers {} of {}; it lacks {}{more}",
        grouped(*covered),
        counted(*inputs, "input"),
        shown.join(", ")
    )
}
