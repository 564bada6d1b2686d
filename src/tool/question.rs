//! `ask_user`. Its calls are for the engine, which can let the task wait without a worker.

use std::sync::Arc;

use super::{ASK_USER, Tool, tool};
use crate::graph::Question;

const ABOUT: &str = "Ask the user something that only they can know or decide, when a wrong guess would waste the work. \
    They may take hours to answer, so never ask what you can find out or reasonably assume.";

/// It is only ever run on arguments that are no question, so that the model hears what is wrong with them.
pub(crate) fn ask_user() -> Arc<dyn Tool> {
    tool(ASK_USER, ABOUT, |_: Question, _| async { Err("the question is empty".to_owned()) }).shared()
}
