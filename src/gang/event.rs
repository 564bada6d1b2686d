//! What a job tells its subscribers.

use std::time::Duration;

use crate::engine;
use crate::graph::Failure;
use crate::model::ToolCall;

/// Something that happened in a job. It is in the store before it is sent.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Event {
    /// A worker began an attempt at a task.
    #[non_exhaustive]
    WorkerStarted {
        /// The worker's name.
        worker: String,
        /// The task's name.
        task: String,
        /// Which attempt this is, from 1.
        attempt: u32,
    },
    /// An attempt ended. One that failed may be followed by another.
    #[non_exhaustive]
    WorkerEnded {
        /// The worker's name.
        worker: String,
        /// The task's name.
        task: String,
        /// How long the attempt took.
        elapsed: Duration,
        /// Why it did not succeed, if it did not.
        failure: Option<Failure>,
    },
    /// A worker is calling a tool.
    #[non_exhaustive]
    ToolCalled {
        /// The worker's name.
        worker: String,
        /// The task's name.
        task: String,
        /// The tool and its arguments.
        call: ToolCall,
    },
    /// A task failed, and will not be tried again unless it is reassigned.
    #[non_exhaustive]
    TaskFailed {
        /// The task's name.
        task: String,
        /// What went wrong.
        error: String,
    },
    /// A model can serve no more, and the fallback takes its tasks.
    #[non_exhaustive]
    ModelReplaced {
        /// The model that was lost.
        model: String,
        /// The model that takes over.
        fallback: String,
        /// What went wrong.
        cause: Failure,
    },
}

impl Event {
    pub(super) fn of(event: engine::Event) -> Option<Self> {
        use engine::Event::*;
        Some(match event {
            WorkerStarted { worker, task, attempt, .. } => Self::WorkerStarted { worker, task, attempt },
            WorkerEnded { worker, task, elapsed, failure } => {
                Self::WorkerEnded { worker, task, elapsed, failure }
            }
            ToolCalled { worker, task, call } => Self::ToolCalled { worker, task, call },
            TaskFailed { task, error } => Self::TaskFailed { task, error },
            Replaced { model, fallback, cause } => Self::ModelReplaced { model, fallback, cause },
            TaskEnded(_) | QuestionsOpen | Notice(_) | Progress { .. } => return None,
        })
    }
}
