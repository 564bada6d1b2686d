//! Masks keys in an agent's events, all of which are journaled.

use async_trait::async_trait;

use super::{AgentEvent, EventSink};
use crate::secret::Keys;
use crate::text::{clip, one_line};

const TOOL_BYTES: usize = 20_000;
const MESSAGE_BYTES: usize = 1000;

/// One line, with keys masked and control characters removed.
pub(super) fn sanitise(keys: &Keys, message: &str) -> String {
    one_line(&keys.mask(message).replace(char::is_control, " "), MESSAGE_BYTES)
}

/// Masks keys in each event, then clips it. Clipping first could leave half a key unmasked.
pub(super) struct MaskingSink<'a> {
    pub sink: &'a dyn EventSink,
    pub keys: &'a Keys,
}

#[async_trait]
impl EventSink for MaskingSink<'_> {
    fn emit(&self, mut event: AgentEvent) {
        match &mut event {
            AgentEvent::ToolStarted { name, input, .. } => {
                *name = sanitise(self.keys, name);
                self.keys.mask_within(input);
                let text = input.to_string();
                if text.len() > TOOL_BYTES {
                    *input = clip(&text, TOOL_BYTES).into();
                }
            }
            AgentEvent::ToolEnded { output, .. } | AgentEvent::Said(output) => {
                *output = clip(&self.keys.mask(output), TOOL_BYTES).into()
            }
            AgentEvent::Retrying(text) | AgentEvent::Entered { summary_of_last: text, .. } => {
                *text = sanitise(self.keys, text);
            }
            AgentEvent::Conversation(_) | AgentEvent::Spent(_) => {}
        }
        self.sink.emit(event);
    }

    async fn stopping(&self) {
        self.sink.stopping().await;
    }
}
