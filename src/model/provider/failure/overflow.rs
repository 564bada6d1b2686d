//! Finds the size of the window, and of the request, in a complaint that the request is too long.

use serde_json::Value;

use crate::graph::Overflow;

/// What each server writes just before its limit.
const BEFORE_LIMIT: &[&str] = &[
    "maximum context length is", // OpenAI, vLLM, OpenRouter
    "configured limit of",       // OpenAI
    "tokens >",                  // Anthropic
    "tokens allowed",            // Gemini
    "context size",              // llama-server
    "maximum model length of",   // vLLM
    "context length is only",    // vLLM
    "maximum prompt length is",  // xAI
    "context length",            // SGLang
    ": limit",                   // OpenAI's and Groq's tokens a minute
    " >",                        // Anthropic, counting the reply too
];

/// What each server writes just before the size of the request.
const BEFORE_USED: &[&str] = &[
    "resulted in",
    "requested about",
    "requested",
    "request has",
    "request contains",
    "you passed",
    "too long:",
    "context limit:",
    "token count",
    "(length",
    "request (",
    "input (",
];

/// `evidence` is the error's text in lower case.
pub(super) fn read(error: &Value, evidence: &str) -> Option<Overflow> {
    let after = |leads: &[&str]| leads.iter().find_map(|lead| number_after(evidence, lead));
    let limit = error["n_ctx"].as_u64().or_else(|| after(BEFORE_LIMIT)).filter(|&limit| limit > 0)?;
    Some(Overflow { limit, used: error["n_prompt_tokens"].as_u64().or_else(|| after(BEFORE_USED)) })
}

fn number_after(text: &str, lead: &str) -> Option<u64> {
    text.split(lead).skip(1).find_map(|rest| {
        let number =
            rest.trim_start_matches([' ', '(']).chars().take_while(|&c| c.is_ascii_digit() || c == ',');
        number.filter(char::is_ascii_digit).collect::<String>().parse().ok()
    })
}
