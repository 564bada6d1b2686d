//! Puts the settings in genai's terms, and adds to the body the few things that it has no terms for.

use genai::chat::{ChatOptions, JsonSpec, ReasoningEffort};
use serde_json::{Value, json};

use super::{Draft, cache, chat, conversation, set, thinking};
use crate::model::provider::catalog::Api;
use crate::model::provider::schema::Format;

/// What the schema is called, where an API wants a name for it.
const SCHEMA_NAME: &str = "answer";
const REASONING_FAMILIES: [&str; 5] = ["gpt-5", "gpt-6", "o1", "o3", "o4"];

pub(super) fn options(draft: &Draft<'_>) -> ChatOptions {
    let (request, api) = (draft.request, draft.endpoint.api);
    let mut options = ChatOptions {
        temperature: request.temperature,
        max_tokens: request.max_tokens,
        reasoning_effort: draft.effort().and_then(|word| match word {
            // Gemini turns thinking off with a budget of nothing.
            "none" if api == Api::Gemini => Some(ReasoningEffort::Budget(0)),
            word => ReasoningEffort::from_keyword(word),
        }),
        prompt_cache_key: cache::key(draft),
        ..ChatOptions::default()
    };
    if api == Api::Anthropic {
        thinking::fit(draft, &mut options);
    }
    let mut extra = extra_body(draft);
    match (draft.format, api) {
        // genai would make these strict, and so turn optional fields into required ones.
        (Some(format @ Format { is_strict: false, .. }), Api::ChatCompletions) => {
            extra["response_format"] = json!({ "type": "json_schema", "json_schema": lenient(format) });
        }
        (Some(format @ Format { is_strict: false, .. }), Api::Responses) => {
            extra["text"]["format"] = lenient(format);
            extra["text"]["format"]["type"] = "json_schema".into();
        }
        (Some(format), _) => {
            options.response_format = Some(JsonSpec::new(SCHEMA_NAME, format.schema.clone()).into());
        }
        (None, _) => {}
    }
    options.with_extra_body(extra)
}

fn extra_body(draft: &Draft<'_>) -> Value {
    let Draft { endpoint, request, .. } = *draft;
    let mut extra = json!({});
    // genai is given an altered name, lest it cut off a last word such as `-max`. Gemini's is in the URL.
    set(&mut extra, &["model"], (endpoint.api != Api::Gemini).then_some(endpoint.model.as_str()));
    if endpoint.api == Api::ChatCompletions {
        set(&mut extra, &["messages"], chat::beyond_genai(draft));
    }
    set(&mut extra, &["tools"], conversation::tools_beyond_genai(draft));
    // Nothing is stored, so reasoning must travel with the conversation; models without it refuse this.
    // genai asks for it only along with a summary, which not every account may have.
    let reasons = REASONING_FAMILIES.iter().any(|family| endpoint.model.starts_with(family));
    if endpoint.api == Api::Responses && !request.tools.is_empty() && (reasons || draft.effort().is_some()) {
        extra["include"] = json!(["reasoning.encrypted_content"]);
    }
    extra
}

fn lenient(format: &Format) -> Value {
    json!({ "name": SCHEMA_NAME, "strict": false, "schema": format.schema })
}
