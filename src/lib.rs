//! ganger hands a big job to a gang of short-lived AI workers and brings back one answer.

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod config;
mod engine;
mod error;
mod graph;
mod journal;
mod model;
mod pattern;
mod prompts;
mod record;
mod text;
mod tool;
mod worker;

pub use error::{Error, ErrorKind, Result};
pub use graph::{Failure, FailureKind, Usage};
pub use model::{
    Finish, Message, Model, Preparing, Profile, Reply, Request, Speed, ToolCall, ToolResult, ToolSpec,
    ToolUse,
};
pub use tool::{Caller, FunctionTool, Grants, Tool, tool};
