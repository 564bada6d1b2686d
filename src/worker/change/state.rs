//! How far a change has got, replayed from earlier attempts' steps.

use super::{COMMIT, FIX, MERGE, OWN, TAKEOVER};
use crate::tool::question;
use crate::worker::Step;

#[derive(Default)]
pub(super) struct ChangeState {
    pub fixes: u32,
    pub problem: Option<String>,
    /// What the worker is told of another's work.
    pub takeover: Option<String>,
    /// The user's messages, and the worker's own steps since that problem.
    pub steps: Vec<Step>,
    pub has_committed: bool,
    /// The user has said something since the work was last merged.
    pub has_open_message: bool,
}

impl ChangeState {
    pub fn after(history: &[Step]) -> Self {
        let mut state = Self::default();
        for step in history {
            match step {
                Step::Tool(result) if result.id.strip_prefix(OWN) == Some(&result.name) => {
                    match &*result.name {
                        FIX => state.begin_fix(result.text.clone()),
                        TAKEOVER => state.takeover = Some(result.text.clone()),
                        COMMIT => state.has_committed |= !result.is_error,
                        MERGE if !result.is_error => {
                            (state.problem, state.takeover, state.has_open_message) = (None, None, false)
                        }
                        _ => {}
                    }
                }
                Step::Told(_) => {
                    (state.fixes, state.has_committed, state.has_open_message) = (0, false, true);
                    state.steps.push(step.clone());
                }
                step => state.steps.push(step.clone()),
            }
        }
        state
    }

    /// Starts a new conversation, which is to fix this.
    pub fn begin_fix(&mut self, problem: String) {
        self.steps.retain(|step| matches!(step, Step::Told(_)));
        (self.problem, self.takeover, self.has_committed) = (Some(problem), None, false);
        self.fixes += 1;
    }

    /// Whether this conversation asked it, and so has the answer.
    pub fn has_asked(&self, text: &str) -> bool {
        self.steps.iter().any(|step| match step {
            Step::Asked(asked) => asked.question == text,
            Step::Reply(reply) => {
                reply.tool_calls.iter().filter_map(question::in_call).any(|asked| asked.question == text)
            }
            _ => false,
        })
    }

    /// Whether the worker has yet to do or hear anything of the work so far.
    pub fn is_new(&self) -> bool {
        let has_begun = self.steps.iter().any(|step| !matches!(step, Step::Told(_) | Step::Note(_)));
        !has_begun && self.fixes == 0 && self.takeover.is_none()
    }
}
