//! The [`Model`] trait, and the models behind it.

pub(crate) mod confidence;
mod effort;
mod headroom;
pub(crate) mod http;
#[cfg(feature = "local")]
pub(crate) mod local;
mod message;
mod notes;
mod price;
pub(crate) mod provider;
pub(crate) mod remote;
mod schema;
pub(crate) mod table;
pub(crate) mod tokens;
mod tool;

use std::fmt::Debug;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU32};

use async_trait::async_trait;

pub(crate) use headroom::{Bucket, Headroom};
use message::Part;
pub use message::{Finish, Message, Reply, Request};
pub(crate) use price::Price;
pub(crate) use schema::{Schema, alternatives, without_reasoning};
pub use tool::{ToolCall, ToolResult, ToolSpec, ToolUse};

use crate::error::Result;
use crate::graph::Failure;
use crate::picture::Picture;

/// The provider's model that help and hints show.
macro_rules! example_model {
    () => {
        "openai:gpt-6-luna"
    };
}
pub(crate) use example_model;

/// The longest window that the embedded model uses, whatever it allows. A CPU takes minutes to fill it.
const EMBEDDED_WINDOW: usize = 8192;

/// Something that answers requests: a provider's model, the embedded one or your own.
#[async_trait]
pub trait Model: Send + Sync {
    /// What the engine and the patterns may assume about this model.
    fn profile(&self) -> &Profile;

    /// Makes one call. The engine does all retrying and timing; dropping the future abandons the call.
    async fn complete(&self, request: &Request) -> Result<Reply, Failure>;

    /// The day on which its provider stops serving it, as in `2027-01-14`, if one is announced.
    async fn shutdown_date(&self) -> Option<String> {
        None
    }
}

/// What is known about a model before any call.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Profile {
    /// The name as the user would type it: `PROVIDER:MODEL`, or `local`.
    pub name: String,
    /// Where it is served, without credentials. Answers are reused only for the same name and endpoint.
    pub endpoint: String,
    /// Its window in tokens, for the request and the reply together.
    pub context_tokens: Option<u64>,
    /// The most calls that it works on at once. Further calls wait, and their timeouts do not run.
    pub parallel_calls: Option<usize>,
    /// Set if it can be sent pictures.
    pub(crate) picture_cost: Option<tokens::PictureCost>,
    /// It reasons unless it is told not to, and that counts against its output limit.
    pub(crate) reasons: bool,
    /// Writing to its prompt cache costs more than plain input.
    pub(crate) charges_for_caching: bool,
    /// Its calls ask for the flex tier, which is slow and costs half.
    pub(crate) is_flex: bool,
    pub(crate) batch_api: Option<Arc<provider::batch::BatchApi>>,
    pub(crate) limits: Arc<CallLimits>,
    pub(crate) notes: notes::Notes,
    /// Set for a model that computes on this machine.
    pub(crate) speed: Option<Speed>,
    /// Set for such a model too.
    pub(crate) weights: Option<Arc<dyn Weights>>,
}

/// What sizes the reservation for a call to one model, shared by its tasks. Each is 0 until it is known.
#[derive(Debug, Default)]
pub(crate) struct CallLimits {
    /// The output limit that would have suited the latest reply, if that was longer than usual.
    pub needed_tokens: AtomicU32,
    /// The highest output limit to start a task with, which leaves most of the budget for other calls.
    pub affordable_tokens: AtomicU32,
    /// In billionths of a dollar, the most that a provider has reported for a call beyond what its price allows.
    pub unforeseen_cost: AtomicI64,
}

/// What a model that computes on this machine must have before its first call.
#[async_trait]
pub(crate) trait Weights: Debug + Send + Sync {
    /// Whether `load` has nothing to download.
    #[cfg(feature = "cli")]
    fn are_installed(&self) -> bool;

    async fn load(&self, report: &(dyn Fn(Preparing) + Send + Sync)) -> Result<()>;
}

impl Profile {
    /// The profile of a model with this name. Answers are reused by name, so change it with the model.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// The same, with a window of this many tokens.
    #[must_use]
    pub fn with_context_tokens(self, tokens: u64) -> Self {
        Self { context_tokens: Some(tokens), ..self }
    }

    /// The same, working on no more than this many calls at once.
    #[must_use]
    pub fn with_parallel_calls(self, calls: usize) -> Self {
        Self { parallel_calls: Some(calls), ..self }
    }

    /// The same, for a model that looks at [`Request::pictures`] and [`ToolResult::pictures`], and reads each as
    /// this many tokens at most. Any other fails a task that has a picture.
    #[must_use]
    pub fn with_pictures(self, most_tokens: u64) -> Self {
        Self { picture_cost: Some(tokens::PictureCost::flat(most_tokens)), ..self }
    }

    /// The most tokens that it reads for these pictures.
    pub(crate) fn picture_tokens<'a>(&self, pictures: impl IntoIterator<Item = &'a Picture>) -> u64 {
        self.picture_cost.map_or(0, |cost| pictures.into_iter().map(|picture| cost.tokens(picture)).sum())
    }

    /// Does the slow work that must come before the first call, such as a download.
    pub(crate) async fn prepare(&self, report: &(dyn Fn(Preparing) + Send + Sync)) -> Result<()> {
        let Some(weights) = &self.weights else { return Ok(()) };
        weights.load(report).await
    }
}

/// Roughly how fast a model computes on this machine, over all its calls together.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Speed {
    /// Tokens of requests read in a second.
    pub input_per_second: f64,
    /// Tokens of replies written in a second.
    pub output_per_second: f64,
}

/// Progress of [`Profile::prepare`].
#[derive(Debug, Clone)]
#[cfg_attr(not(feature = "local"), expect(dead_code, reason = "only the embedded model has weights"))]
pub(crate) enum Preparing {
    /// A stage begins. The notice says what it will do and what that takes, before any of it is done.
    Stage {
        /// One sentence for the user.
        notice: String,
        /// The bytes that the stage works through.
        bytes: u64,
    },
    /// The current stage has worked through this many of its bytes.
    Done(u64),
}
