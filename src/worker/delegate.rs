//! Work that is handed to a coding-agent CLI.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::OptionFuture;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::conversation::{MOST_BYTES_SHOWN_BACK, MOST_CORRECTIONS};
use super::team::Team;
use super::{Ask, Assignment, Host, ModelId, Step, WorkerEnv, WritingTurn};
use crate::agent::{Agent, AgentEvent, AgentSession, AgentTurn, EventSink, TurnPhase};
use crate::git::Repository;
use crate::graph::{Failure, FailureKind, Outcome, Question};
use crate::model::{Finish, Profile, Reply, without_reasoning};
use crate::prompts::Prompts;
use crate::text::{clip, counted, span};
use crate::tool::Grants;

/// A CLI has already retried by itself, and starting it again is slow.
const LEAST_RATE_LIMIT_WAIT: Duration = Duration::from_secs(2);

/// An agent CLI with the settings that it is used with.
pub(crate) struct Delegate {
    pub agent: Agent,
    pub profile: Profile,
    pub model: Option<String>,
    /// The user's own arguments for it.
    pub args: Vec<String>,
    pub idle_timeout: Duration,
    pub patience: Option<Duration>,
}

/// What a delegation tells the engine as it goes.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Activity {
    /// `Execute` comes with its prompt.
    Began(TurnPhase, Option<String>),
    Ended(Result<Step, Failure>),
    Saw(AgentEvent),
    Asked(Question),
    /// Something that the user should hear.
    Noted(String),
}

/// The state of the work, replayed from earlier attempts' steps.
#[derive(Default)]
struct DelegateState {
    conversation: Option<AgentSession>,
    answer: Option<String>,
    /// What is wrong with that answer, once it has been judged.
    fault: Option<String>,
    corrections: u32,
    /// All that the user has said, and all that the agent has asked.
    messages: Vec<String>,
    questions: Vec<Question>,
}

impl Delegate {
    pub async fn work(
        &self,
        ask: &Ask,
        assignment: &Assignment,
        env: &WorkerEnv,
        host: &dyn Host,
    ) -> Outcome {
        let mut state = DelegateState::after(&assignment.history);
        let _lock = match shares_folder(&self.agent, ask, env) {
            true => Some(
                WritingTurn::wait_for(&[&env.paths[..], std::slice::from_ref(&env.folder)].concat(), host)
                    .await?,
            ),
            false => None,
        };
        loop {
            if let (Some(answer), None) = (&state.answer, &state.fault) {
                match process(ask, answer, host) {
                    Ok(result) => return Ok(result),
                    Err(fault) => state.reject(fault),
                }
            }
            if let Some(fault) = state.fault.as_ref().filter(|_| state.corrections > MOST_CORRECTIONS) {
                let message = format!("no usable answer in {} replies: {fault}", state.corrections);
                return Err(Failure::new(FailureKind::BadAnswer, message));
            }
            let prompt = state.prompt(ask, &env.prompts, host).await?;
            host.admit_agent().await?;
            let mut answer = self.take_turn((ask, &prompt), assignment, env, host, &mut state).await;
            if let Err(failure) = &mut answer {
                self.plan_wait(failure, host);
            }
            host.release_agent(answer.as_ref().err());
            match answer {
                Ok(answer) => (state.answer, state.fault) = (Some(answer), None),
                // As with a provider, `admit_agent` paces the retries and eventually gives up.
                Err(Failure { kind: FailureKind::Pressure | FailureKind::Unreachable, .. }) => {}
                Err(failure) => return Err(failure),
            }
        }
    }

    /// A spent quota that is back within the user's patience is waited for, as a rate limit is.
    fn plan_wait(&self, failure: &mut Failure, host: &dyn Host) {
        match (failure.kind, failure.retry_after) {
            // As a spent quota, it leaves the work to a fallback only until then.
            (FailureKind::Pressure, Some(wait)) if self.patience.is_some_and(|patience| wait > patience) => {
                failure.kind = FailureKind::Quota;
            }
            (FailureKind::Pressure, wait) => failure.retry_after = wait.max(Some(LEAST_RATE_LIMIT_WAIT)),
            (FailureKind::Quota, Some(wait)) if Some(wait) <= self.patience => {
                let name = &self.profile.name;
                host.track(Activity::Noted(format!(
                    "{name} has reached its limit, and waits {} for it to reset",
                    span(wait)
                )));
                failure.kind = FailureKind::Pressure;
            }
            (FailureKind::Quota, Some(wait)) => {
                failure.message += &format!(" (that is in {}; a longer --patience waits for it)", span(wait));
            }
            _ => {}
        }
    }

    async fn take_turn(
        &self,
        (ask, prompt): (&Ask, &str),
        assignment: &Assignment,
        env: &WorkerEnv,
        host: &dyn Host,
        state: &mut DelegateState,
    ) -> Result<String, Failure> {
        host.track(Activity::Began(TurnPhase::Initialise, None));
        let answer = async {
            let unprepared = |cause: String| Failure::new(FailureKind::Refused, cause);
            let no_team = |cause| unprepared(format!("cannot serve the run's tools to the agent: {cause}"));
            let team = Team::for_task(ask, env).map_err(no_team)?;
            let team_command = team.as_ref().map(Team::command).transpose().map_err(no_team)?;
            let task_scratch = env.task_scratch(&assignment.caller.task);
            let task_scratch =
                task_scratch.map_err(|cause| unprepared(format!("cannot make a scratch folder: {cause}")))?;
            let writer =
                shares_folder(&self.agent, ask, env).then(|| WritingTurn::variable(&task_scratch.folder));
            let recorder = Recorder { host, prompt, conversation: Mutex::default() };
            let turn = AgentTurn {
                prompt,
                team: team_command.as_deref().and_then(<[_]>::split_first),
                model: self.model.as_deref(),
                reasoning_effort: assignment.sampling.reasoning_effort.as_deref(),
                folder: &env.folder,
                paths: &env.paths,
                grants: grants(ask, env),
                users_checkout: env.repository.as_ref().map(Repository::top),
                schema: ask.schema.as_ref().map(|schema| &**schema.json()),
                args: &self.args,
                conversation: state.conversation.as_ref(),
                task_scratch: &task_scratch.folder,
                lock: task_scratch.lock(),
                variables: [
                    env.parent_context.variables(assignment),
                    env.variables.clone(),
                    Vec::from_iter(writer),
                ]
                .concat(),
                timeout: assignment.timeout,
                idle_timeout: self.idle_timeout,
            };
            let serving = OptionFuture::from(team.as_ref().map(|team| team.serve(&assignment.caller, host)));
            let answer = tokio::select! {
                answer = self.agent.take_turn(&turn, &recorder) => answer,
                Some(never) = serving => match never {},
            };
            state.conversation = recorder.conversation().take().or(state.conversation.take());
            match team.is_some_and(|team| team.is_waiting.into_inner()) {
                true => Err(Failure::awaits_answer()),
                false => answer,
            }
        };
        let answer = answer.await;
        let reply = |text| Step::Reply(Reply::ended(text, Finish::Complete, None));
        host.track(Activity::Ended(answer.clone().map(reply)));
        answer
    }
}

/// What the run allows, as far as the task's role has tools for it. Splitting and merging change nothing.
fn grants(ask: &Ask, env: &WorkerEnv) -> Grants {
    let has_role = ask.system.is_some() || !ask.tools.is_empty();
    let has = |tools: &[&str]| {
        ask.model != ModelId::Supervisor
            && (!has_role || ask.tools.iter().any(|tool| tools.contains(&tool.as_str())))
    };
    let Grants { write, shell, web, unsandboxed } = env.grants;
    Grants {
        write: write && has(&["write_file", "edit_file"]),
        shell: shell && has(&["shell"]),
        web: web && has(&["web_fetch", "web_search"]),
        unsandboxed: unsandboxed && has(&["shell"]),
    }
}

/// Whether the agent may write in a folder that is not a worktree of its own.
fn shares_folder(agent: &Agent, ask: &Ask, env: &WorkerEnv) -> bool {
    let Grants { write, shell, unsandboxed, .. } = grants(ask, env);
    env.repository.is_none() && (write || shell || unsandboxed || !agent.is_confined())
}

/// The result that an answer holds, or what is wrong with it.
fn process(ask: &Ask, answer: &str, host: &dyn Host) -> Result<Value, String> {
    host.track(Activity::Began(TurnPhase::ProcessResult, None));
    let result = match &ask.schema {
        Some(schema) if ask.is_checked_in_parts => schema.find(answer),
        Some(schema) => schema.read(answer),
        None => Ok(without_reasoning(answer, &ask.prompt).into()),
    };
    let kind = if ask.schema.is_some() { "JSON that fits the schema" } else { "text" };
    host.track(Activity::Ended(match &result {
        Ok(_) => Ok(Step::Note(format!("{} of {kind}", counted(answer.len() as u64, "byte")))),
        Err(fault) => Err(Failure::new(FailureKind::BadAnswer, fault)),
    }));
    result
}

impl DelegateState {
    fn after(history: &[Step]) -> Self {
        let mut state = Self::default();
        for step in history {
            match step {
                Step::Conversation(conversation) => state.conversation = Some(conversation.clone()),
                Step::Reply(reply) => (state.answer, state.fault) = (Some(reply.text.clone()), None),
                Step::Review(fault) => state.reject(fault.clone()),
                Step::Told(text) => {
                    state.messages.push(text.clone());
                    (state.answer, state.fault, state.corrections) = (None, None, 0);
                }
                Step::Asked(question) if !state.questions.contains(question) => {
                    state.questions.push(question.clone())
                }
                Step::Asked(_) | Step::Tool(_) | Step::Note(_) => {}
            }
        }
        state
    }

    fn reject(&mut self, fault: String) {
        self.fault = Some(fault);
        self.corrections += 1;
    }

    /// It always holds the whole task and all that the user has said, since the CLI may have lost the conversation.
    async fn prompt(&self, ask: &Ask, prompts: &Prompts, host: &dyn Host) -> Result<String, Failure> {
        let mut answers = Vec::new();
        for asked in &self.questions {
            answers.push(json!({"question": asked.question, "answer": host.ask(asked.clone()).await?}));
        }
        let prompt = self.task(ask, prompts).and_then(|task| match self.has_news() {
            true => {
                let news =
                    prompts.render("message", &json!({"messages": self.messages, "answers": answers}))?;
                Ok(format!("{task}\n\n{news}"))
            }
            false => Ok(task),
        });
        prompt.map_err(|error| Failure::new(FailureKind::Refused, error.to_string()))
    }

    fn has_news(&self) -> bool {
        !self.messages.is_empty() || !self.questions.is_empty()
    }

    fn task(&self, ask: &Ask, prompts: &Prompts) -> crate::error::Result<String> {
        if ask.system.is_none() && ask.schema.is_none() && self.conversation.is_none() && self.fault.is_none()
        {
            return Ok(ask.prompt.clone());
        }
        let values = json!({
            "instructions": ask.system,
            "was_interrupted": self.conversation.is_some() && self.fault.is_none() && !self.has_news(),
            "prompt": ask.prompt,
            "schema": ask.schema,
            "answer": clip(self.answer.as_deref().unwrap_or_default(), MOST_BYTES_SHOWN_BACK),
            "fault": self.fault,
        });
        prompts.render("delegation", &values)
    }
}

/// Passes what an agent does on to the engine.
struct Recorder<'a> {
    host: &'a dyn Host,
    prompt: &'a str,
    conversation: Mutex<Option<AgentSession>>,
}

impl Recorder<'_> {
    fn conversation(&self) -> MutexGuard<'_, Option<AgentSession>> {
        self.conversation.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl EventSink for Recorder<'_> {
    fn emit(&self, event: AgentEvent) {
        if let AgentEvent::Conversation(conversation) = &event {
            *self.conversation() = Some(conversation.clone());
        }
        match event {
            AgentEvent::Entered { phase, summary_of_last } => {
                self.host.track(Activity::Ended(Ok(Step::Note(summary_of_last))));
                self.host
                    .track(Activity::Began(phase, (phase == TurnPhase::Execute).then(|| self.prompt.into())));
            }
            other => self.host.track(Activity::Saw(other)),
        }
    }

    async fn stopping(&self) {
        tokio::select! {
            () = self.host.stopping() => {}
            () = self.host.overspent() => {}
        }
    }
}
