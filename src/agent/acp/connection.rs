//! Newline-delimited JSON-RPC with an agent. One request of ours is in flight at a time, and the agent's requests are
//! answered while we wait.

use std::time::Duration;

use serde_json::{Value, json};

use super::permission;
use super::updates::UpdateHandler;
use crate::agent::child::{AgentExit, AgentProcess};
use crate::agent::classify::classify;
use crate::agent::{EventSink, outcome};
use crate::graph::{Failure, FailureKind};
use crate::tool::Grants;

const AUTH_REQUIRED: i64 = -32000;
const METHOD_NOT_FOUND: i64 = -32601;
const INVALID_PARAMS: i64 = -32602;

pub(super) struct Connection<'a> {
    child: AgentProcess,
    grants: Grants,
    sink: &'a dyn EventSink,
    requests_sent: u64,
    pub updates: UpdateHandler<'a>,
}

/// Why a turn failed.
pub(super) enum RpcError {
    /// The agent answered a request with this error object.
    ErrorResponse(Value),
    /// It closed its output. Its exit status says why.
    Closed,
    /// We stopped it, after a timeout, an interrupt or an unusable reply.
    Aborted(Failure),
}

impl<'a> Connection<'a> {
    pub fn new(child: AgentProcess, grants: Grants, sink: &'a dyn EventSink) -> Self {
        Self { child, grants, sink, requests_sent: 0, updates: UpdateHandler::new(sink) }
    }

    pub async fn request(&mut self, method: &str, params: Value) -> Result<Value, RpcError> {
        self.requests_sent += 1;
        self.send(json!({ "id": self.requests_sent, "method": method, "params": params }));
        while let Some(line) = self.child.next_line(self.sink).await? {
            let Ok(mut message @ Value::Object(_)) = serde_json::from_str(&line) else { continue };
            if let Some(method) = message["method"].as_str() {
                self.handle(method, message.get("id"), &message["params"]);
            } else if message["id"] == self.requests_sent {
                if !message["error"].is_null() {
                    return Err(RpcError::ErrorResponse(message["error"].take()));
                }
                if let Some(result) = message.get_mut("result") {
                    return Ok(result.take());
                }
            }
        }
        Err(RpcError::Closed)
    }

    pub fn notify(&self, method: &str, params: Value) {
        self.send(json!({ "method": method, "params": params }));
    }

    pub async fn end(self, grace: Duration) -> AgentExit {
        self.child.end(grace).await
    }

    fn handle(&mut self, method: &str, id: Option<&Value>, params: &Value) {
        match (method, id) {
            ("session/update", None) => self.updates.update(&params["update"]),
            ("session/request_permission", Some(id)) => {
                let call = &params["toolCall"];
                let kind = self.updates.update_tool(call);
                let is_allowed = permission::allows(self.grants, kind) || permission::is_team_tool(call);
                if !is_allowed {
                    self.updates.refuse_tool(call);
                }
                let outcome = permission::outcome(&params["options"], is_allowed);
                self.send(json!({ "id": id, "result": { "outcome": outcome } }));
            }
            (_, Some(id)) => {
                let error = json!({ "code": METHOD_NOT_FOUND, "message": "Method not found" });
                self.send(json!({ "id": id, "error": error }));
            }
            (_, None) => {}
        }
    }

    fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.child.write(format!("{message}\n"));
    }
}

impl From<Failure> for RpcError {
    fn from(failure: Failure) -> Self {
        Self::Aborted(failure)
    }
}

impl RpcError {
    pub fn into_failure(self, exit: &AgentExit) -> Failure {
        match self {
            Self::Aborted(failure) => failure,
            Self::ErrorResponse(error) => classify_error_response(&error),
            Self::Closed => outcome::of_early_exit(exit),
        }
    }
}

fn classify_error_response(error: &Value) -> Failure {
    let summary = error["message"].as_str().unwrap_or("it reported an error");
    // The message is often just "Internal error", with the cause in `data`.
    let message = match &error["data"] {
        Value::Null => summary.to_owned(),
        Value::String(details) => format!("{summary}: {details}"),
        details => format!("{summary}: {details}"),
    };
    match error["code"].as_i64() {
        Some(AUTH_REQUIRED) => Failure::new(FailureKind::Auth, message),
        Some(METHOD_NOT_FOUND | INVALID_PARAMS) => Failure::new(FailureKind::Provider, message),
        // Gemini CLI gives its provider's HTTP status as the code.
        Some(status @ 400..600) => classify(&message, u16::try_from(status).ok()),
        _ => classify(&message, None),
    }
}
