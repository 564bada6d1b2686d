//! Sends requests to Ollama, without genai, which can set neither its window nor its schema.
//!
//! Left to itself, Ollama has a small window and silently drops whatever does not fit.

use serde_json::{Value, json};

use super::endpoint::Endpoint;
use super::failure::Fault;
use super::schema::Format;
use crate::model::{Message, Request};

/// Room for a long document that a laptop can still hold.
pub(super) const DEFAULT_WINDOW: u64 = 16_384;

/// The client for one Ollama server.
pub(super) struct Ollama {
    pub http: reqwest::Client,
    /// The same for every call, because a change makes Ollama load the model again.
    pub window: u64,
}

impl Ollama {
    pub async fn send(
        &self,
        endpoint: &Endpoint,
        request: &Request,
        system: Option<String>,
        format: Option<&Format>,
    ) -> Result<Value, Fault> {
        let mut post = self.http.post(endpoint.url.clone());
        for (name, value) in endpoint.headers() {
            post = post.header(name, value);
        }
        let body = self.body(&endpoint.model, request, system, format);
        let response = post.json(&body).send().await.map_err(Fault::Transport)?;
        let status = response.status();
        if !status.is_success() {
            let headers = Box::new(response.headers().clone());
            return Err(Fault::Status { status, headers, body: response.text().await.unwrap_or_default() });
        }
        let bytes = response.bytes().await.map_err(Fault::Transport)?;
        let answer: Value = serde_json::from_slice(&bytes).or(Err(Fault::Junk))?;
        // Versions that predate `truncate` cut the prompt down to the window instead of failing.
        if answer["prompt_eval_count"].as_u64().is_some_and(|read| read >= self.window) {
            return Err(Fault::Truncated { window: self.window });
        }
        Ok(answer)
    }

    fn body(&self, model: &str, request: &Request, system: Option<String>, format: Option<&Format>) -> Value {
        let system = system.map(|text| json!({ "role": "system", "content": text }));
        let turns = request.messages.iter().map(|message| match message {
            Message::User(text) => json!({ "role": "user", "content": text }),
            Message::Assistant(text) => json!({ "role": "assistant", "content": text }),
        });
        let mut body = json!({
            "model": model,
            "stream": false,
            "truncate": false,
            "shift": false,
            "options": { "num_ctx": self.window },
        });
        body["messages"] = system.into_iter().chain(turns).collect();
        if let Some(temperature) = request.temperature {
            body["options"]["temperature"] = temperature.into();
        }
        if let Some(max_tokens) = request.max_tokens {
            body["options"]["num_predict"] = max_tokens.into();
        }
        if let Some(effort) = request.reasoning_effort.as_deref() {
            body["think"] = match effort {
                "none" => false.into(),
                "minimal" => "low".into(),
                "xhigh" => "max".into(),
                level => level.into(),
            };
        }
        if let Some(format) = format {
            body["format"] = format.schema.clone();
        }
        body
    }
}
