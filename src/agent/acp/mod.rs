//! One turn with an agent that speaks version 1 of the Agent Client Protocol.

mod connection;
mod permission;
mod updates;

use std::ffi::OsString;
use std::time::Duration;

use serde_json::{Value, json};

use self::connection::{Connection, RpcError};
use super::child::{AgentProcess, EXIT_GRACE};
use super::classify::limit_in_answer;
use super::cli::list;
use super::outcome::start_failure;
use super::{AgentEvent, AgentSession, AgentTurn, EventSink, TEAM, TurnPhase};
use crate::graph::{Failure, FailureKind};

const VERSION: u64 = 1;
/// How long an agent gets to act on a cancellation.
const CANCEL_GRACE: Duration = Duration::from_secs(1);

/// Returns the agent's answer, once its whole process tree is gone.
pub(super) async fn take_turn(
    command: Vec<OsString>,
    turn: &AgentTurn<'_>,
    sink: &dyn EventSink,
) -> Result<String, Failure> {
    let child =
        AgentProcess::start(&AgentProcess::launch(command, Vec::new(), turn.folder, turn), turn, true)
            .map_err(|cause| start_failure(&cause))?;
    let mut connection = Connection::new(child, turn.grants, sink);
    let outcome = run_session(&mut connection, turn, sink).await;
    let grace = if matches!(outcome, Err(RpcError::Aborted(_))) { CANCEL_GRACE } else { EXIT_GRACE };
    let exit = connection.end(grace).await;
    outcome.map_err(|error| error.into_failure(&exit))
}

async fn run_session(
    connection: &mut Connection<'_>,
    turn: &AgentTurn<'_>,
    sink: &dyn EventSink,
) -> Result<String, RpcError> {
    let can_load = initialise(connection).await?;
    let (conversation, session) = open_session(connection, turn, can_load).await?;
    let id = conversation.id.clone();
    let model = choose_model(connection, &id, &session, turn.model).await?;
    sink.emit(AgentEvent::Entered {
        phase: TurnPhase::Execute,
        summary_of_last: format!("ACP session {id}"),
    });
    connection.updates.begin(conversation, can_load, model);

    let prompt = json!({ "sessionId": id, "prompt": [{ "type": "text", "text": turn.prompt }] });
    let reply = connection.request("session/prompt", prompt).await;
    if matches!(reply, Err(RpcError::Aborted(_))) {
        connection.notify("session/cancel", json!({ "sessionId": id }));
    }
    let answer = connection.updates.finish(reply.as_ref().map_or(&Value::Null, |reply| &reply["usage"]));
    check_stop_reason(&reply?["stopReason"])?;
    if answer.trim().is_empty() {
        return Err(Failure::new(FailureKind::BadAnswer, "it finished without an answer").into());
    }
    limit_in_answer(&answer).map_or(Ok(answer), |notice| Err(notice.into()))
}

/// Returns whether the agent can load an earlier session.
async fn initialise(connection: &mut Connection<'_>) -> Result<bool, RpcError> {
    let offer = json!({
        "protocolVersion": VERSION,
        "clientCapabilities": { "fs": { "readTextFile": false, "writeTextFile": false }, "terminal": false },
        "clientInfo": { "name": "ganger", "version": env!("CARGO_PKG_VERSION") },
    });
    let agent = connection.request("initialize", offer).await?;
    let version = &agent["protocolVersion"];
    if *version != VERSION {
        let message = format!("it speaks version {version} of ACP, and ganger speaks version {VERSION}");
        return Err(Failure::new(FailureKind::Provider, message).into());
    }
    Ok(agent["agentCapabilities"]["loadSession"] == true)
}

/// Returns the conversation, and the agent's description of its session.
async fn open_session(
    connection: &mut Connection<'_>,
    turn: &AgentTurn<'_>,
    can_load: bool,
) -> Result<(AgentSession, Value), RpcError> {
    let folder = std::path::absolute(turn.folder).unwrap_or_else(|_| turn.folder.into());
    let team =
        turn.team.map(|(command, args)| json!({"name": TEAM, "command": command, "args": args, "env": []}));
    let params = json!({ "cwd": folder.to_string_lossy(), "mcpServers": Vec::from_iter(team) });
    if let Some(earlier) = turn.conversation.filter(|_| can_load) {
        let mut request = params.clone();
        request["sessionId"] = earlier.id.as_str().into();
        match connection.request("session/load", request).await {
            // It may have been killed before it saved the session, so start a new one.
            Err(RpcError::ErrorResponse(_)) => {}
            loaded => return Ok((earlier.clone(), loaded?)),
        }
    }
    let session = connection.request("session/new", params).await?;
    let id = session["sessionId"]
        .as_str()
        .ok_or_else(|| Failure::new(FailureKind::Provider, "its new ACP session has no id"))?;
    Ok((AgentSession { id: id.into(), ..AgentSession::default() }, session))
}

/// Selects the wanted model. Returns the model in use, if the agent reports it.
async fn choose_model(
    connection: &mut Connection<'_>,
    id: &str,
    session: &Value,
    wanted: Option<&str>,
) -> Result<Option<String>, RpcError> {
    let option = list(&session["configOptions"]).iter().find(|option| option["category"] == "model");
    let current = option.map_or(&session["models"]["currentModelId"], |option| &option["currentValue"]);
    let Some(wanted) = wanted.filter(|wanted| current != wanted) else {
        return Ok(current.as_str().map(str::to_owned));
    };
    if let Some(option) = option {
        let choice = json!({ "sessionId": id, "configId": option["id"], "value": wanted });
        connection.request("session/set_config_option", choice).await?;
    } else if session["models"].is_object() {
        connection.request("session/set_model", json!({ "sessionId": id, "modelId": wanted })).await?;
    } else {
        let message = format!("it offers no choice of model over ACP; name {wanted} in its command instead");
        return Err(Failure::new(FailureKind::Provider, message).into());
    }
    Ok(Some(wanted.into()))
}

fn check_stop_reason(stop_reason: &Value) -> Result<(), Failure> {
    let (kind, message) = match stop_reason.as_str() {
        Some("end_turn") => return Ok(()),
        Some("refusal") => (FailureKind::Refused, "it refused to go on".into()),
        Some("max_tokens") => (FailureKind::BadAnswer, "it reached its limit on tokens".into()),
        Some("max_turn_requests") => (FailureKind::Refused, "it reached its limit on model calls".into()),
        Some("cancelled") => (FailureKind::Passing, "it cancelled its own turn".into()),
        _ => (FailureKind::Passing, format!("it stopped for an unknown reason: {stop_reason}")),
    };
    Err(Failure::new(kind, message))
}
