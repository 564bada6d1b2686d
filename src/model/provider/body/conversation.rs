//! Puts the messages and the tools on offer in genai's terms.

use genai::chat::{self, ChatMessage, ChatRequest, ChatRole, ContentPart, Tool, ToolResponse};
use serde_json::{Value, json};

use super::{Draft, cache, past_arguments, result_text};
use crate::model::provider::calls;
use crate::model::provider::catalog::Api;
use crate::model::provider::endpoint::Endpoint;
use crate::model::provider::failure::Fault;
use crate::model::provider::reply::items;
use crate::model::{Message, ToolCall, ToolSpec, ToolUse};

/// For these names genai would turn on Gemini's own tool, which the provider runs and bills.
const GEMINI_TOOLS: [&str; 4] = ["googleSearch", "googleSearchRetrieval", "codeExecution", "urlContext"];

pub(super) fn request(draft: &Draft<'_>) -> Result<ChatRequest, Fault> {
    let Draft { endpoint, request, .. } = *draft;
    let mut chat = ChatRequest::new(messages(draft));
    chat.system = draft.system.clone();
    if !request.tools.is_empty() {
        let tools = request.tools.iter().map(|spec| tool(endpoint.api, spec));
        chat.tools = Some(tools.collect::<Result<_, _>>()?);
    }
    if endpoint.api == Api::Anthropic {
        cache::mark(request, &mut chat);
    }
    Ok(chat)
}

fn tool(api: Api, spec: &ToolSpec) -> Result<Tool, Fault> {
    if api == Api::Gemini && GEMINI_TOOLS.contains(&spec.name.as_str()) {
        return Err(Fault::Unsendable(format!("the provider has a tool `{}`; rename yours", spec.name)));
    }
    let tool = Tool::new(&spec.name).with_description(&spec.description).with_schema(spec.parameters.clone());
    // Tools are strict by default in Responses, which would make every optional argument required.
    Ok(if api == Api::Responses { tool.with_strict(false) } else { tool })
}

/// The tools as they go on the wire, where genai would swap ours for the provider's own `web_search`.
pub(super) fn tools_beyond_genai(draft: &Draft<'_>) -> Option<Value> {
    let tools = &draft.request.tools;
    if tools.iter().all(|spec| spec.name != "web_search") {
        return None;
    }
    let written = |ToolSpec { name, description, parameters, .. }: &ToolSpec| match draft.endpoint.api {
        Api::Anthropic => {
            Some(json!({ "name": name, "description": description, "input_schema": parameters }))
        }
        Api::Responses => Some(json!({
            "type": "function", "name": name, "description": description, "parameters": parameters,
            "strict": false,
        })),
        Api::ChatCompletions | Api::Gemini | Api::Ollama => None,
    };
    tools.iter().map(written).collect()
}

fn messages(draft: &Draft<'_>) -> Vec<ChatMessage> {
    let mut turns: Vec<ChatMessage> = Vec::new();
    for message in &draft.request.messages {
        match message {
            Message::User(text) => turns.push(ChatMessage::user(text)),
            Message::Assistant(text) => turns.push(ChatMessage::assistant(text)),
            Message::ToolUse(used) => turns.push(ChatMessage::assistant(tool_use(draft.endpoint, used))),
            Message::ToolResult(result) => {
                let response = ToolResponse::new(&result.id, result_text(result)).with_fn_name(&result.name);
                // The results of one turn's calls must share a turn.
                match turns.last_mut().filter(|last| last.role == ChatRole::Tool) {
                    Some(last) => last.content.push(response),
                    None => turns.push(response.into()),
                }
            }
        }
    }
    turns
}

/// A turn that called tools, with its reasoning if this model wrote it.
fn tool_use(endpoint: &Endpoint, used: &ToolUse) -> Vec<ContentPart> {
    let own = calls::own_turn(endpoint, used);
    let mut parts = match endpoint.api {
        Api::Gemini => return gemini_turn(own, used),
        Api::Anthropic => items(own).filter(|block| calls::is_thought(block)).map(verbatim).collect(),
        Api::Responses => {
            let encrypted = items(own).filter_map(|item| text(&item["encrypted_content"]));
            encrypted.map(ContentPart::ThoughtSignature).collect()
        }
        Api::ChatCompletions | Api::Ollama => {
            let plain = text(&own["reasoning_content"]).map(ContentPart::ReasoningContent);
            Vec::from_iter(items(&own["reasoning_details"]).map(verbatim).chain(plain))
        }
    };
    parts.extend(said(used));
    parts.extend(used.calls.iter().map(|call| ContentPart::from(past_call(call))));
    parts
}

/// A signature must go back on the part that it came on.
fn gemini_turn(own: &Value, used: &ToolUse) -> Vec<ContentPart> {
    let mut parts = Vec::from_iter(said(used).filter(|_| own.is_null()));
    let mut calls = used.calls.iter();
    // Gemini's ids are optional, and some of its servers refuse them. genai leaves out an empty one.
    let without_id = |call| chat::ToolCall { call_id: String::new(), ..past_call(call) };
    for part in items(own).filter(|part| part["thought"] != true) {
        parts.extend(text(&part["thoughtSignature"]).map(ContentPart::ThoughtSignature));
        parts.extend(text(&part["text"]).map(ContentPart::Text));
        if part["functionCall"].is_object()
            && let Some(call) = calls.next()
        {
            let has_id = part["functionCall"]["id"].is_string();
            parts.push(if has_id { past_call(call) } else { without_id(call) }.into());
        }
    }
    parts.extend(calls.map(|call| ContentPart::from(without_id(call))));
    parts
}

/// A blank text is refused.
fn said(used: &ToolUse) -> Option<ContentPart> {
    (!used.text.trim().is_empty()).then(|| ContentPart::from_text(&used.text))
}

fn past_call(call: &ToolCall) -> chat::ToolCall {
    chat::ToolCall {
        call_id: call.id.clone(),
        fn_name: call.name.clone(),
        fn_arguments: past_arguments(call),
        thought_signatures: None,
    }
}

fn verbatim(block: &Value) -> ContentPart {
    ContentPart::from_custom(block.clone(), None)
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}
