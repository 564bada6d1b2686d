//! What the engine tells those who watch a run. Each event is already in the journal.

use std::time::Duration;

use super::Hold;
use crate::graph::{Failure, Progress, Task};
use crate::model::ToolCall;

#[derive(Debug, Clone)]
pub(crate) enum Event {
    WorkerStarted {
        worker: String,
        task: String,
        role: String,
        model: String,
        attempt: u32,
    },
    WorkerEnded {
        worker: String,
        task: String,
        elapsed: Duration,
        failure: Option<Failure>,
    },
    ToolCalled {
        worker: String,
        task: String,
        call: ToolCall,
    },
    /// A task has failed for good.
    TaskFailed {
        task: String,
        error: String,
    },
    /// A task has settled, in whatever way.
    TaskEnded(Box<Task>),
    /// There may be questions for the user.
    QuestionsOpen,
    /// Something that the user may have to act on.
    Notice(String),
    /// A model can serve no more, and the fallback takes its tasks.
    Replaced {
        model: String,
        fallback: String,
        cause: Failure,
    },
    /// Sent after every transaction, and a few times a second between them.
    Progress {
        progress: Progress,
        hold: Option<Hold>,
    },
}
