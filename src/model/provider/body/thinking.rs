//! Fits an Anthropic model's thinking within its output limit, which genai leaves to its caller.

use genai::chat::{ChatOptions, ReasoningEffort};

use super::Draft;
use crate::model::Message;
use crate::model::provider::calls;
use crate::model::provider::reply::items;

const LEAST_THINKING_TOKENS: u32 = 1_024;

pub(super) fn fit(draft: &Draft<'_>, options: &mut ChatOptions) {
    let limit = *options.max_tokens.get_or_insert(default_limit(draft.effort()));
    let Some(effort) = draft.effort().filter(|&effort| effort != "none") else { return };
    if !is_adaptive(&draft.endpoint.model) {
        let tokens = budget(effort, limit).filter(|_| !began_without_thought(draft));
        options.reasoning_effort = tokens.map(ReasoningEffort::Budget);
    }
    // A model that thinks refuses a temperature.
    if options.reasoning_effort.is_some() {
        options.temperature = None;
    }
}

/// A limit is required, and must leave room for the thinking that an effort stands for.
fn default_limit(effort: Option<&str>) -> u32 {
    match effort {
        Some("high" | "xhigh" | "max") => 32_000,
        Some("medium") => 16_000,
        _ => 8_192,
    }
}

/// Newer models take a level of effort, and older ones a number of tokens.
fn is_adaptive(model: &str) -> bool {
    model.contains("claude") && (version(model) >= (4, 6) || model.contains("mythos"))
}

/// The first two numbers in a model's name, as in `claude-opus-4-6`. A date is not one.
fn version(model: &str) -> (u8, u8) {
    let numbers = model.split(['-', '.', '@', ':']).filter(|word| word.len() <= 2);
    let mut numbers = numbers.filter_map(|word| word.parse().ok());
    (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0))
}

/// Tokens of thought that leave a quarter of the limit for the answer, if the least allowed do.
fn budget(effort: &str, limit: u32) -> Option<u32> {
    let wanted = match effort {
        "minimal" | "low" => LEAST_THINKING_TOKENS,
        "medium" => 8_000,
        _ => 24_000,
    };
    Some(wanted.min(limit / 4 * 3)).filter(|&tokens| tokens >= LEAST_THINKING_TOKENS)
}

/// Thinking cannot be turned on part way through a run of tool calls, as raising the limit might do.
fn began_without_thought(draft: &Draft<'_>) -> bool {
    let has_thought = |message: &Message| match message {
        Message::ToolUse(used) => items(calls::own_turn(draft.endpoint, used)).any(calls::is_thought),
        _ => false,
    };
    let messages = &draft.request.messages;
    matches!(messages.last(), Some(Message::ToolResult(_))) && !messages.iter().any(has_thought)
}
