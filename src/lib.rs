//! ganger hands a big job to a gang of short-lived AI workers and brings back one answer.
//!
//! ```no_run
//! # async fn example() -> ganger::Result<()> {
//! let gang = ganger::Gang::builder().model("openai:gpt-6-luna").workers(10).budget_usd(5.0).build().await?;
//! let answer = gang.run("Compare three ways to store sessions").await?;
//! # Ok(()) }
//! ```
//!
//! A [`Gang`] does a whole job in one call, or hands out a [`Job`] to take step by step. A [`Spec`] describes any
//! job that the `ganger` command can do. A gang needs a tokio runtime with timers and I/O.

mod agent;
mod blocking;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod config;
mod engine;
mod error;
#[cfg(feature = "temporal")]
mod fleet;
mod folder;
mod gang;
mod git;
mod graph;
mod journal;
mod long_number;
#[cfg(feature = "cli")]
mod mcp;
mod model;
mod monitor;
mod pattern;
mod picture;
mod plan;
mod process;
mod prompts;
mod quality;
mod record;
mod run;
mod secret;
#[cfg(test)]
mod seeded;
mod subprocess;
#[cfg(feature = "cli")]
mod telemetry;
mod text;
mod timer;
mod tool;
#[cfg(feature = "cli")]
mod ui;
mod worker;

pub use async_trait::async_trait;

pub use error::{Error, ErrorKind, Result};
pub use gang::{
    Answer, Estimate, Event, Gang, GangBuilder, Job, JobSummary, Memory, ModelSettings, Progress,
    Reassignment, Spec, Spent, Status, Task, TaskFailure, TaskReport, TaskStatus, WorkerReport,
};
pub use graph::{Failure, FailureKind, Usage};
pub use model::{Finish, Message, Model, Profile, Reply, Request, ToolCall, ToolResult, ToolSpec, ToolUse};
pub use pattern::Role;
pub use picture::Picture;
pub use subprocess::init;
pub use tool::memory::{MemoryEntry, MemoryQuery};
pub use tool::{Caller, FunctionTool, Grants, Tool, tool};
