//! Doing one attempt at one task. A worker sees the engine only through its [`Host`].

mod change;
mod command;
mod conversation;
mod delegate;
mod env;
mod folder_lock;
mod function;
mod output_limit;
mod parent_context;
mod team;
mod transcript;
mod work;
mod written_call;

use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};

pub(crate) use change::{Answerer, Branching, Change, Judgement, MergeTarget, Review};
pub(crate) use command::Script;
use conversation::{Conversation, Next};
pub(crate) use delegate::{Activity, Delegate};
pub(crate) use env::WorkerEnv;
pub(crate) use folder_lock::WritingTurn;
pub(crate) use function::{Functions, Invocation};
pub(crate) use parent_context::ParentContext;
pub(crate) use team::{relay_command, relay_if_asked};
pub(crate) use work::{Ask, Assignment, ModelId, Sampling, Step, Work};
pub(crate) use written_call::is_written_call;

use crate::graph::{Failure, FailureKind, Outcome, Question};
use crate::model::{Model, Reply, Request, ToolCall, ToolResult};
use crate::secret::mask;
use crate::text::clip;
use crate::timer::Timer;
use crate::tool::{Caller, Tool, question};

const MOST_PARALLEL_TOOLS: usize = 16;
const MOST_OUTPUT_BYTES: usize = 4 << 20;
const OUTCOME_UNKNOWN: &str = "this call was interrupted, and its outcome is unknown: it may or may not have taken effect. Check before repeating it";

/// A worker's permission to take one step.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ticket(pub i64);

/// All that a worker sees of the engine. A step is admitted only once it is in the journal, along with
/// everything committed before it.
#[async_trait]
pub(crate) trait Host: Send + Sync {
    /// Waits until the rate limiter and the budget allow the call.
    async fn admit(&self, request: &Request) -> Result<Ticket, Failure>;

    /// Records how an admitted call ended.
    fn commit(&self, ticket: Ticket, outcome: &Result<Reply, Failure>);

    /// `if_interrupted` is the result unless another is committed. Without it, an interrupted call is run again.
    async fn admit_tool(
        &self,
        call: &ToolCall,
        if_interrupted: Option<ToolResult>,
    ) -> Result<Ticket, Failure>;

    fn commit_tool(&self, ticket: Ticket, result: &ToolResult);

    /// The answer, if the user has given it. If not, the worker ends, and another goes on once they have.
    async fn ask(&self, question: Question) -> Result<String, Failure>;

    /// Returns when the run is told to stop. A worker with processes then ends them, and itself.
    async fn stopping(&self);

    /// Waits until the rate limiter allows the agent CLI another turn, and the budget is not spent.
    async fn admit_agent(&self) -> Result<(), Failure>;

    fn track(&self, activity: Activity);

    /// Says how the turn that was admitted has ended.
    fn release_agent(&self, failure: Option<&Failure>);

    /// Returns once agents have reported more than the budget allows.
    async fn overspent(&self);
}

/// Continues an assignment from its history until it has an answer or fails.
pub(crate) async fn work(
    assignment: Assignment,
    model: &dyn Model,
    env: &WorkerEnv,
    host: &dyn Host,
) -> Outcome {
    let Work::Ask(ask) = &*assignment.work else {
        return Err(Failure::new(FailureKind::Refused, "this work is not for a model"));
    };
    let tools: Vec<_> =
        ask.tools.iter().filter_map(|name| Some((name.as_str(), &**env.tools.get(name)?))).collect();
    let specs = tools.iter().map(|(_, tool)| tool.spec()).collect();
    let mut conversation = Conversation::new(ask, &env.prompts, &assignment, specs, model.profile());
    assignment.history.into_iter().for_each(|step| conversation.accept(step));
    let task_tools = TaskTools {
        tools,
        caller: &assignment.caller,
        host,
        can_see: model.profile().picture_cost.is_some(),
    };
    let mut clock = AttemptTimer { limit: assignment.timeout, left: assignment.timeout };
    loop {
        match conversation.next() {
            Next::End(outcome) => return outcome,
            Next::Call(request) => match call(&request, model, host, &mut clock).await {
                Ok(reply) => conversation.accept(Step::Reply(reply)),
                Err(failure) => conversation.handle_failure(&request, failure),
            },
            Next::Tools(calls) => {
                let results = clock.time(task_tools.run_next(&calls)).await?;
                results.into_iter().for_each(|result| conversation.accept(Step::Tool(result)));
            }
        }
    }
}

/// The call that [`work`] will begin with, where that can be told without the worker's tools.
#[cfg(feature = "temporal")]
pub(crate) fn opening_request(assignment: &Assignment, model: &crate::model::Profile) -> Option<Request> {
    let Work::Ask(ask) = &*assignment.work else { return None };
    if !ask.tools.is_empty() || !assignment.history.is_empty() {
        return None;
    }
    match Conversation::new(ask, &Default::default(), assignment, Vec::new(), model).next() {
        Next::Call(request) => Some(request),
        Next::Tools(_) | Next::End(_) => None,
    }
}

async fn call(
    request: &Request,
    model: &dyn Model,
    host: &dyn Host,
    clock: &mut AttemptTimer,
) -> Result<Reply, Failure> {
    loop {
        let ticket = host.admit(request).await?;
        let outcome = clock.time(model.complete(request)).await;
        host.commit(ticket, &outcome);
        // Neither is this task's fault. `admit` paces the retries, and eventually gives up on the provider.
        if !matches!(&outcome, Err(Failure { kind: FailureKind::Pressure | FailureKind::Unreachable, .. })) {
            return outcome;
        }
    }
}

/// The tools that this worker may use.
struct TaskTools<'a> {
    tools: Vec<(&'a str, &'a dyn Tool)>,
    caller: &'a Caller,
    host: &'a dyn Host,
    can_see: bool,
}

impl TaskTools<'_> {
    /// Runs the first calls: together if they only read, and otherwise one, since order then matters.
    async fn run_next(&self, calls: &[ToolCall]) -> Result<Vec<ToolResult>, Failure> {
        let readers = calls.iter().take_while(|call| self.only_reads(call)).count();
        try_join_all(calls.iter().take(readers.clamp(1, MOST_PARALLEL_TOOLS)).map(|call| self.run(call)))
            .await
    }

    async fn run(&self, call: &ToolCall) -> Result<ToolResult, Failure> {
        if let Some(question) = self.question(call) {
            let result = call.result(self.host.ask(question).await?);
            self.host.commit_tool(self.host.admit_tool(call, None).await?, &result);
            return Ok(result);
        }
        let if_interrupted = (!self.only_reads(call)).then(|| call.error(OUTCOME_UNKNOWN));
        let ticket = self.host.admit_tool(call, if_interrupted).await?;
        let output = match self.find(call) {
            Some(tool) if call.arguments.is_object() => {
                tool.call_with_pictures(call.arguments.clone(), self.caller).await
            }
            Some(_) => Err("the arguments must be a JSON object".into()),
            None => {
                let names: Vec<_> = self.tools.iter().map(|(name, _)| *name).collect();
                Err(format!("you have no tool `{}`; your tools are {names:?}", call.name))
            }
        };
        let result = match output {
            // Some providers reject an empty result.
            Ok((text, _)) if text.is_empty() => call.result("(no output)"),
            Ok((_, pictures)) if !pictures.is_empty() && !self.can_see => call.error(transcript::UNSEEN),
            Ok((text, pictures)) => {
                ToolResult { pictures, ..call.result(clip(&mask(&text), MOST_OUTPUT_BYTES)) }
            }
            Err(fault) => call.error(clip(&mask(&fault), MOST_OUTPUT_BYTES)),
        };
        self.host.commit_tool(ticket, &result);
        Ok(result)
    }

    fn question(&self, call: &ToolCall) -> Option<Question> {
        self.find(call).and(question::in_call(call))
    }

    fn find(&self, call: &ToolCall) -> Option<&dyn Tool> {
        self.tools.iter().find(|(name, _)| *name == call.name).map(|(_, tool)| *tool)
    }

    fn only_reads(&self, call: &ToolCall) -> bool {
        self.find(call).is_none_or(Tool::only_reads)
    }
}

/// An attempt's timeout. It runs only while work is being done, not while a call is queued.
struct AttemptTimer {
    limit: Duration,
    left: Duration,
}

impl AttemptTimer {
    async fn time<T>(&mut self, step: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        let mut timer = Timer::start(self.left);
        let outcome = timer.limit(step).await.ok_or_else(|| Failure::timed_out(self.limit).unconfirmed())?;
        if outcome.is_ok() {
            self.left = timer.left();
        }
        outcome
    }
}
