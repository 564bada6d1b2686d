//! Ollama's own API. Left to itself, Ollama silently drops whatever does not fit a small window.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::skip_serializing_none;

use super::chat::{self, Message, Said, Tool};
use super::{Api, Decoded, abandoned, tokens, typed};
use crate::graph::Usage;
use crate::model::Finish;
use crate::model::effort::Effort;
use crate::model::provider::draft::Draft;
use crate::model::provider::failure::Fault;
use crate::model::provider::schema::Format;

#[skip_serializing_none]
#[derive(Serialize)]
pub(super) struct Body<'a> {
    model: &'a str,
    messages: Vec<Message<'a>>,
    tools: Option<Vec<Tool<'a>>>,
    format: Option<&'a Value>,
    think: Option<Value>,
    logprobs: Option<bool>,
    top_logprobs: Option<u8>,
    options: Options,
    truncate: bool,
    shift: bool,
    stream: bool,
}

#[skip_serializing_none]
#[derive(Serialize)]
struct Options {
    /// The same for every call, because a change makes Ollama load the model again.
    num_ctx: Option<u64>,
    num_predict: Option<u32>,
    temperature: Option<f64>,
}

pub(super) fn encode<'a>(draft: &'a Draft<'_>) -> Body<'a> {
    let settings = &draft.settings;
    Body {
        model: draft.model,
        messages: chat::messages(draft, Api::Ollama),
        tools: chat::tools(draft, None),
        format: draft.format.and_then(Format::schema),
        think: settings.effort.map(|effort| match effort {
            Effort::None => false.into(),
            Effort::Minimal => "low".into(),
            Effort::Xhigh => "max".into(),
            level => level.to_string().into(),
        }),
        logprobs: settings.top_logprobs.map(|_| true),
        top_logprobs: settings.top_logprobs,
        options: Options {
            num_ctx: settings.window,
            num_predict: settings.max_tokens,
            temperature: settings.temperature,
        },
        truncate: false,
        shift: false,
        stream: draft.is_streamed,
    }
}

#[derive(Deserialize)]
struct Answer {
    message: Said,
    done: Option<bool>,
    done_reason: Option<String>,
    prompt_eval_count: Option<u64>,
    eval_count: Option<u64>,
}

pub(super) fn decode(body: &Value) -> Result<Decoded, Fault> {
    let Answer { message, done, done_reason, prompt_eval_count, eval_count } = typed(body)?;
    if done == Some(false) {
        return Err(abandoned("not done"));
    }
    let finish = if done_reason.as_deref() == Some("length") { Finish::Length } else { Finish::Complete };
    let usage = prompt_eval_count
        .or(eval_count)
        .map(|_| Usage::new(prompt_eval_count.unwrap_or(0), eval_count.unwrap_or(0)));
    Ok(Decoded { tokens: tokens(&body["logprobs"]), ..message.decoded(&body["message"], finish, usage) })
}
