//! Work that changes a repository: a worker in a worktree of its own, whose work is checked and then merged.
//!
//! The journal says how far the worker got, and git how far its work did, so any attempt can go on from another.

mod checks;
mod context;
mod merge;
mod preflight;
mod review;
mod state;
mod target;

use std::ops::ControlFlow;
use std::path::PathBuf;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::context::ChangeContext;
use self::merge::Unmerged;
pub(crate) use self::review::{Judgement, Review};
use self::state::ChangeState;
pub(super) use self::target::LocalMergeTarget;
pub(crate) use self::target::MergeTarget;
use super::{Ask, Assignment, Host, Step, Work, WorkerEnv};
use crate::git::{Branch, Changes, Worktree};
use crate::graph::{Failure, FailureKind, Outcome};
use crate::model::{ToolCall, without_reasoning};
use crate::prompts::Prompts;
use crate::text::{abridged, one_line};
use crate::tool::shell::DENIAL_MARK;

/// The ids of the steps that are ganger's own, and not the worker's, start with this.
const OWN: &str = "ganger:";
const COMMIT: &str = "commit";
/// Its output is a problem. The steps after it belong to a new conversation, which is to fix that.
const FIX: &str = "fix";
/// Its output is the task's [`Changes`].
const MERGE: &str = "merge";
/// Its output tells a worker what another has left in the worktree.
const TAKEOVER: &str = "takeover";
const REVIEW: &str = "review";
const MOST_FILES_NAMED: usize = 20;
const QUOTED_ANSWER_BYTES: usize = 2000;

/// How a run's work gets onto a branch.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Branching {
    pub branch: Branch,
    /// Where in each worktree the work is done, from its top.
    pub folder: PathBuf,
    /// Globs, from the top, of the user's untracked files that each worktree gets.
    pub copy: Vec<String>,
    /// The user's own commands: one makes a worktree usable, and one must pass on each merged state.
    pub setup: Option<String>,
    pub verify: Option<String>,
    /// How often a problem is sent back to a worker.
    pub max_fixes: u32,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Change {
    pub ask: Ask,
    /// The subject of its commit.
    pub title: String,
    /// Must pass before a merge. A model may have written it.
    pub verify: Option<String>,
    /// It must change one of these, if there are any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    pub branching: Branching,
    /// The commit that the branch was at when the run began.
    pub start: String,
    /// It has been done before, and a worker gets it only if its check now fails.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_verified_first: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<Review>,
    /// The files of all the run's tasks, which `--verify` may need before it can run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub planned_files: Vec<String>,
    /// Its worktree may be older than the work that it needs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub catches_up: bool,
    /// Each question that the task's workers have asked, with the user's answer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub answers: Vec<(String, String)>,
}

/// Puts an assignment's question to its model or agent CLI.
#[async_trait]
pub(crate) trait Answerer: Sync {
    fn has_own_tools(&self) -> bool;

    async fn answer(&self, assignment: Assignment, env: &WorkerEnv, host: &dyn Host) -> Outcome;
}

/// Why some work cannot be merged as it is.
struct Problem {
    /// For the user, on one line.
    summary: String,
    /// For the worker.
    details: String,
    /// If false, the worker has said why it did not do the work, and is not asked again.
    is_fixable: bool,
}

impl Change {
    /// The id of the step whose output is a task's [`Changes`].
    pub fn merge_step() -> String {
        own_call(MERGE, json!({})).id
    }

    /// The id of the step that marks an attempt as a reviewer's.
    pub fn review_step() -> String {
        own_call(REVIEW, json!({})).id
    }

    /// What a conversation belongs to. The prompt names its files too, and the rest changes as the work goes on.
    pub fn identity(&self) -> Self {
        let (files, planned_files, is_verified_first, review, catches_up, answers) = Default::default();
        Self { files, planned_files, is_verified_first, review, catches_up, answers, ..self.clone() }
    }

    pub async fn make(
        &self,
        assignment: &Assignment,
        answerer: &dyn Answerer,
        env: &WorkerEnv,
        host: &dyn Host,
    ) -> Outcome {
        let context = ChangeContext::new(self, assignment, env, host).await?;
        if let Some(Review::Read) = self.review {
            return context.read_as_reviewer(answerer).await;
        }
        let state = ChangeState::after(&assignment.history);
        let merged = context.git(Worktree::merged).await?;
        let answer = match merged.filter(|_| !state.has_open_message && !self.is_verified_first) {
            Some(changes) => {
                context.record(MERGE, describe(&changes)).await?;
                self.last_answer(&assignment.history)
            }
            None => {
                context.prepare().await?;
                match self.work(&context, answerer, state).await {
                    Ok(ControlFlow::Continue(answer)) => answer,
                    Ok(ControlFlow::Break(request)) => return Ok(request),
                    Err(failure) => return Err(context.keep_work(failure).await),
                }
            }
        };
        // The work is merged even if this clean-up fails. `ganger rm` tries again.
        _ = context.git(Worktree::remove).await;
        Ok(answer)
    }

    /// Continues with the worker's answer once its work is merged, or breaks off with a request for a review.
    async fn work(
        &self,
        context: &ChangeContext<'_>,
        answerer: &dyn Answerer,
        mut state: ChangeState,
    ) -> Result<ControlFlow<Value, Value>, Failure> {
        if state.problem.is_none() {
            state.problem = context.git(Worktree::last_error).await?;
        }
        if self.catches_up
            && let Err(problem) = context.catch_up().await?
        {
            context.record(FIX, problem.details.clone()).await?;
            state.begin_fix(problem.details);
        }
        // With a fix in the worktree, a check that passes says nothing of the branch.
        if self.is_verified_first
            && state.problem.is_none()
            && !state.has_open_message
            && context.work_so_far().await?.1.is_empty()
        {
            let Err(problem) = context.verify_own("since what it needs has changed, its check").await? else {
                context.record(MERGE, describe(&Changes::default())).await?;
                return Ok(ControlFlow::Continue(self.last_answer(&context.assignment.history)));
            };
            context.record(FIX, problem.details.clone()).await?;
            state.begin_fix(problem.details);
        }
        if state.is_new() {
            state.takeover = context.describe_earlier_work().await?;
        }
        loop {
            context.git(Worktree::restore_ignored_files).await?;
            let env = context.env_for_worker(!answerer.has_own_tools()).await?;
            let work = Work::Ask(self.ask_in(&state, &env.prompts)?).into();
            let assignment = Assignment { work, history: state.steps.clone(), ..context.assignment.clone() };
            let answer = answerer.answer(assignment, &env, context.host).await?;
            let mut problem = match context.commit_and_merge(state.has_committed).await? {
                Ok(()) => return Ok(ControlFlow::Continue(answer)),
                Err(Unmerged::Unreviewed(diff)) => return Ok(ControlFlow::Break(Review::request(&diff))),
                Err(Unmerged::Faulty(problem)) => problem,
            };
            let ignored = context.git(|worktree| Ok(worktree.saved_ignored_files())).await?;
            if !ignored.is_empty() {
                let names = Vec::from_iter(ignored.iter().map(|name| name.display().to_string()));
                problem.details +=
                    &format!("\nChecks run without what git ignores: {}", abridged(&names, MOST_FILES_NAMED));
            }
            if !problem.is_fixable {
                let words = answer.as_str().map_or_else(|| answer.to_string(), str::to_owned);
                problem.summary += &format!(". Its worker said: {}", one_line(&words, QUOTED_ANSWER_BYTES));
            }
            if state.fixes >= self.branching.max_fixes || !problem.is_fixable {
                context.git(move |worktree| worktree.set_last_error(&problem.details)).await?;
                return Err(Failure::new(FailureKind::BadAnswer, problem.summary));
            }
            context.record(FIX, problem.details.clone()).await?;
            state.begin_fix(problem.details);
        }
    }

    /// The task, with what its worker must know of the work so far.
    fn ask_in(&self, state: &ChangeState, prompts: &Prompts) -> Result<Ask, Failure> {
        let fix = state.problem.as_ref().map(|problem| prompts.render("fix", &json!({"fault": problem})));
        let answers = self.answers.iter().filter(|(question, _)| !state.has_asked(question));
        let answers = answers
            .map(|(question, answer)| format!("The user was asked: {question}\nThey answered: {answer}"));
        let notes = answers.chain(state.takeover.clone()).chain(fix.transpose().map_err(refused)?);
        let prompt = notes.fold(self.ask.prompt.clone(), |prompt, note| format!("{prompt}\n\n{note}"));
        Ok(Ask { prompt, ..self.ask.clone() })
    }

    /// Recovers the answer of an attempt that merged its work but died before it reported.
    fn last_answer(&self, history: &[Step]) -> Value {
        let text = history.iter().rev().find_map(|step| match step {
            Step::Reply(reply) => Some(without_reasoning(&reply.text, &self.ask.prompt)),
            _ => None,
        });
        match (text, &self.ask.schema) {
            (Some(text), Some(schema)) => schema.read(text).unwrap_or_default(),
            (text, _) => text.into(),
        }
    }
}

impl Problem {
    fn of_command(what: &str, command: &str, output: &str) -> Self {
        let (said, denial) = output.split_at(output.rfind(DENIAL_MARK).unwrap_or(output.len()));
        let end = &said[said.floor_char_boundary(said.len().saturating_sub(160))..];
        Self {
            summary: format!(
                "{what} `{}` failed: {} {}",
                one_line(command, 80),
                one_line(end, 200),
                one_line(denial, 200)
            )
            .trim_end()
            .into(),
            details: format!("{what} `{command}` failed:\n{output}"),
            is_fixable: true,
        }
    }
}

fn own_call(name: &str, arguments: Value) -> ToolCall {
    ToolCall::new(format!("{OWN}{name}"), name, arguments)
}

fn describe(changes: &Changes) -> String {
    json!(changes).to_string()
}

fn refused(error: crate::error::Error) -> Failure {
    Failure::new(FailureKind::Refused, error.in_words())
}
