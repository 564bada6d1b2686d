//! What a worker is given. These are plain values that name models and hold no key or handle, so they can
//! be stored or sent to another machine. Variants and optional fields may be added; none may change.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Change, Invocation, Review, Script};
use crate::agent::AgentSession;
use crate::graph::Question;
use crate::model::{Message, Reply, Request, Schema, ToolResult, tokens};
use crate::picture::Picture;
use crate::tool::Caller;

/// What a task consists of, with everything that it needs filled in.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Work {
    Ask(Ask),
    Invoke(Invocation),
    Run(Script),
    Change(Box<Change>),
}

/// One question to a model.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Ask {
    #[serde(rename = "seat")]
    pub model: ModelId,
    pub system: Option<String>,
    pub prompt: String,
    /// How much of the start of the prompt other tasks share, if any do.
    pub shared_bytes: Option<usize>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pictures: Vec<Picture>,
    /// The names of the tools that the worker may use.
    pub tools: Vec<String>,
    /// With one, the result is a JSON value that fits it. Without, it is text.
    pub schema: Option<Schema>,
    /// The worker only finds the JSON. The pattern checks it piece by piece, and keeps what is good.
    pub is_checked_in_parts: bool,
    /// The schema has the field for a confidence, which log probabilities fill in if there are any.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_rated: bool,
}

/// Names one of the model registry's routes. A fleet's worker only asks whether it is the supervisor's, so the
/// spellings that earlier releases sent for other routes are read as the nearest variant.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ModelId {
    Supervisor,
    #[serde(alias = "fallback")]
    Worker,
    /// Any other route, by its index.
    #[serde(rename = "named", alias = "of_role", alias = "guest")]
    Route(usize),
}

/// The user's settings for each reply.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Sampling {
    pub temperature: Option<f64>,
    pub max_tokens: Option<u32>,
    pub reasoning_effort: Option<String>,
}

/// One attempt at some work.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Assignment {
    pub work: Arc<Work>,
    #[serde(rename = "seat")]
    pub model: ModelId,
    pub sampling: Sampling,
    /// Under a budget, every call must carry a limit on its output.
    pub is_budgeted: bool,
    pub timeout: Duration,
    /// The most rounds of tool calls, over all attempts.
    pub max_steps: usize,
    pub caller: Caller,
    /// The id of this attempt among the run's events.
    pub event: String,
    /// What earlier attempts got done.
    pub history: Vec<Step>,
}

/// Something that an attempt got done, as the journal keeps it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Step {
    Reply(Reply),
    Tool(ToolResult),
    /// The faults that the run's pattern found in the answer before.
    Review(String),
    /// The summary of one of an agent CLI's phases.
    Note(String),
    Conversation(AgentSession),
    /// A message from the user.
    Told(String),
    /// A question for the user, which an agent CLI ended its turn to wait for.
    Asked(Question),
}

#[cfg(feature = "temporal")]
impl Sampling {
    pub fn or(self, weaker: &Self) -> Self {
        Self {
            temperature: self.temperature.or(weaker.temperature),
            max_tokens: self.max_tokens.or(weaker.max_tokens),
            reasoning_effort: self.reasoning_effort.or_else(|| weaker.reasoning_effort.clone()),
        }
    }
}

impl Assignment {
    /// Those of its question, and those that its tools have returned.
    pub fn pictures_mut(&mut self) -> impl Iterator<Item = &mut Picture> {
        let has_own = self.work.ask().is_some_and(|ask| !ask.pictures.is_empty());
        let own = has_own.then(|| Arc::make_mut(&mut self.work)).and_then(|work| match work {
            Work::Ask(ask) => Some(&mut ask.pictures),
            Work::Change(change) => Some(&mut change.ask.pictures),
            Work::Invoke(_) | Work::Run(_) => None,
        });
        let results = self.history.iter_mut().filter_map(|step| match step {
            Step::Tool(result) => Some(&mut result.pictures),
            _ => None,
        });
        own.into_iter().chain(results).flatten()
    }
}

impl Work {
    pub fn model(&self) -> ModelId {
        self.ask().map_or(ModelId::Worker, |ask| ask.model)
    }

    /// Whether it judges the task's work, and so is not for the task's own worker.
    pub fn is_review(&self) -> bool {
        matches!(self, Self::Change(change) if matches!(change.review, Some(Review::Read)))
    }

    /// What it puts to a model or an agent CLI.
    pub fn ask(&self) -> Option<&Ask> {
        match self {
            Self::Ask(ask) => Some(ask),
            Self::Change(change) => Some(&change.ask),
            Self::Invoke(_) | Self::Run(_) => None,
        }
    }
}

impl Ask {
    pub fn new(model: ModelId, prompt: String) -> Self {
        Self {
            model,
            system: None,
            prompt,
            shared_bytes: None,
            pictures: Vec::new(),
            tools: Vec::new(),
            schema: None,
            is_checked_in_parts: false,
            is_rated: false,
        }
    }

    /// The opening request.
    pub fn request(&self, sampling: &Sampling) -> Request {
        Request {
            system: self.system.clone(),
            messages: vec![Message::User(self.prompt.clone())],
            shared_bytes: self.shared_bytes,
            pictures: self.pictures.clone(),
            tools: Vec::new(),
            schema: self.schema.as_ref().map(|schema| Arc::clone(schema.json())),
            temperature: sampling.temperature,
            max_tokens: sampling.max_tokens,
            reasoning_effort: sampling.reasoning_effort.clone(),
            is_rated: self.is_rated,
        }
    }

    /// The room that it takes in a model's window.
    pub fn bytes(&self) -> usize {
        self.text_bytes() + self.pictures.iter().map(tokens::picture_bytes).sum::<usize>()
    }

    pub fn text_bytes(&self) -> usize {
        self.system.as_ref().map_or(0, String::len) + self.prompt.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_released_spelling_of_a_model_id_is_read() {
        let released = r#"["supervisor", "worker", "fallback", {"named": 0}, {"of_role": 1}, {"guest": 2}]"#;
        let read: Vec<ModelId> = serde_json::from_str(released).unwrap();
        use ModelId::*;
        assert_eq!(read, [Supervisor, Worker, Worker, Route(0), Route(1), Route(2)]);
    }

    /// These are hashed as they are written, so a byte more would have an upgrade do them again.
    #[test]
    fn a_change_and_an_invocation_are_written_as_they_always_were() {
        let change = concat!(
            r#"{"change":{"ask":{"seat":"worker","system":null,"prompt":"Do it","shared_bytes":null,"tools":["shell"],"#,
            r#""schema":null,"is_checked_in_parts":false},"title":"It","verify":null,"branching":{"branch":"#,
            r#"{"repository":{"top":"/work","git_folder":"/work/.git"},"name":"b"},"folder":"","copy":[],"setup":null,"#,
            r#""verify":null,"max_fixes":2},"start":"abc"}}"#,
        );
        for written in [change, r#"{"invoke":{"function":"total","input":[1,2]}}"#] {
            let work: Work = serde_json::from_str(written).unwrap();
            assert_eq!(serde_json::to_string(&work).unwrap(), written);
        }
    }
}
