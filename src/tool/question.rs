//! The tool `ask_user`. The engine handles its calls, so that the task can wait without holding a worker.

use std::sync::Arc;

use serde::Deserialize;

use super::{ASK_USER, Tool, tool};
use crate::graph::Question;
use crate::model::ToolCall;

const ABOUT: &str = "Ask the user something that only they can know or decide, when a wrong guess would waste the work. \
    They may take hours to answer, so never ask what you can find out or reasonably assume.";

/// The function runs only if the arguments are not a valid question, to tell the model what is wrong.
pub(crate) fn ask_user() -> Arc<dyn Tool> {
    tool(ASK_USER, ABOUT, |_: Question, _| async { Err("the question is empty".to_owned()) }).shared()
}

/// The question that a call asks, if it is a valid call of this tool.
pub(crate) fn in_call(call: &ToolCall) -> Option<Question> {
    let question = Question::deserialize(&call.arguments).ok().filter(|_| call.name == ASK_USER);
    question.filter(|question| !question.question.trim().is_empty())
}
