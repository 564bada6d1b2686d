//! Turns a session's updates into events, and collects the answer.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::list;
use crate::agent::{AgentEvent, AgentSession, EventSink, UsageReport};
use crate::graph::{Money, Usage};

pub(super) struct UpdateHandler<'a> {
    sink: &'a dyn EventSink,
    /// Unset until the prompt is sent. Updates before that replay an earlier turn.
    session: Option<AgentSession>,
    can_load: bool,
    model: Option<String>,
    reports_cost: bool,
    tools: HashMap<String, ToolCallState>,
    /// What it has said since its last tool call.
    answer: String,
}

/// Each update gives only the fields that have changed.
#[derive(Default)]
struct ToolCallState {
    kind: String,
    title: String,
    input: Option<Value>,
    output: String,
    has_started: bool,
    has_ended: bool,
}

impl<'a> UpdateHandler<'a> {
    pub fn new(sink: &'a dyn EventSink) -> Self {
        Self {
            sink,
            session: None,
            can_load: false,
            model: None,
            reports_cost: false,
            tools: HashMap::new(),
            answer: String::new(),
        }
    }

    pub fn begin(&mut self, session: AgentSession, can_load: bool, model: Option<String>) {
        (self.session, self.can_load, self.model) = (Some(session), can_load, model);
        self.report_session();
    }

    pub fn update(&mut self, update: &Value) {
        if self.session.is_none() {
            return;
        }
        match update["sessionUpdate"].as_str() {
            Some("agent_message_chunk") => {
                self.answer += update["content"]["text"].as_str().unwrap_or_default()
            }
            Some("tool_call" | "tool_call_update") => _ = self.update_tool(update),
            Some("usage_update") => self.update_cost(&update["cost"]),
            _ => {}
        }
    }

    /// Returns the tool's kind, as far as it is known.
    pub fn update_tool(&mut self, update: &Value) -> &str {
        let id = update["toolCallId"].as_str().unwrap_or_default();
        let call = self.tools.entry(id.into()).or_insert_with(|| {
            let said = std::mem::take(&mut self.answer);
            if !said.trim().is_empty() {
                self.sink.emit(AgentEvent::Said(said.trim().into()));
            }
            ToolCallState::default()
        });
        call.apply(update);
        let status = update["status"].as_str().unwrap_or("pending");
        // A pending call may still be receiving its input.
        if !call.has_started && (status != "pending" || call.input.is_some()) {
            call.has_started = true;
            let name = if matches!(&*call.kind, "" | "other") { &call.title } else { &call.kind };
            let input = call.input.clone().unwrap_or_else(|| json!({ "title": call.title }));
            self.sink.emit(AgentEvent::ToolStarted { id: id.into(), name: name.clone(), input });
        }
        if !call.has_ended && matches!(status, "completed" | "failed") {
            call.has_ended = true;
            let output = std::mem::take(&mut call.output);
            self.sink.emit(AgentEvent::ToolEnded { id: id.into(), output, is_error: status == "failed" });
        }
        &call.kind
    }

    /// Ends a denied call as failed, since the agent may send no further update for it.
    pub fn refuse_tool(&mut self, call: &Value) {
        let reason = "refused: the task has no grant for this (see --allow)";
        self.update_tool(
            &json!({ "toolCallId": call["toolCallId"], "status": "failed", "rawOutput": reason }),
        );
    }

    /// Reports the turn's tokens, and returns the answer.
    pub fn finish(&mut self, usage: &Value) -> String {
        if usage.is_object() {
            // If the agent has reported a cost, a zero here stops these tokens from being priced again.
            self.spend(normalised(usage).bounded(), self.reports_cost.then_some(Money::default()));
        }
        std::mem::take(&mut self.answer)
    }

    /// The cost is a running total for the session.
    fn update_cost(&mut self, cost: &Value) {
        let dollars = cost["amount"].as_f64().filter(|_| cost["currency"] == "USD");
        if let Some(total) = dollars.map(Money::reported)
            && let Some(session) = self.session.as_mut().filter(|known| total > known.cost)
        {
            let added = Money(total.0 - session.cost.0);
            (session.cost, self.reports_cost) = (total, true);
            self.spend(Usage::default(), Some(added));
            self.report_session();
        }
    }

    fn spend(&self, usage: Usage, cost: Option<Money>) {
        self.sink.emit(AgentEvent::Spent(UsageReport { usage, cost, model: self.model.clone() }));
    }

    fn report_session(&self) {
        if let Some(session) = self.session.clone().filter(|_| self.can_load) {
            self.sink.emit(AgentEvent::Conversation(session));
        }
    }
}

impl ToolCallState {
    fn apply(&mut self, update: &Value) {
        for (field, name) in [(&mut self.kind, "kind"), (&mut self.title, "title")] {
            if let Some(text) = update[name].as_str() {
                *field = text.into();
            }
        }
        let input = &update["rawInput"];
        if !input.is_null() && *input != json!({}) {
            self.input = Some(input.clone());
        }
        // A diff has no text, so its path is recorded instead.
        let texts = list(&update["content"])
            .iter()
            .filter_map(|part| part["content"]["text"].as_str().or(part["path"].as_str()))
            .collect::<Vec<_>>();
        match &update["rawOutput"] {
            _ if !texts.is_empty() => self.output = texts.join("\n"),
            Value::Null => {}
            Value::String(text) => self.output.clone_from(text),
            output => self.output = output.to_string(),
        }
    }
}

/// Agents differ on whether input includes the cache, and output the reasoning. The total shows which is meant.
fn normalised(usage: &Value) -> Usage {
    let [input, output, cache_read, cache_write, reasoning, total] =
        ["input", "output", "cachedRead", "cachedWrite", "thought", "total"]
            .map(|name| usage[format!("{name}Tokens")].as_u64().unwrap_or_default());
    let mut uncounted = total.saturating_sub(input).saturating_sub(output);
    let mut including = |whole: u64, part: u64| {
        if part > uncounted && part <= whole {
            return whole;
        }
        uncounted = uncounted.saturating_sub(part);
        whole.saturating_add(part)
    };
    let input = including(input, cache_read.saturating_add(cache_write));
    Usage { input, cache_read, cache_write, output: including(output, reasoning), reasoning }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cached_and_reasoning_tokens_are_counted_once() {
        let expected = Usage { input: 3000, cache_read: 500, cache_write: 0, output: 80, reasoning: 15 };
        for (input, output) in [(3000, 80), (2500, 80), (2500, 65), (3000, 65)] {
            let usage = json!({
                "inputTokens": input, "outputTokens": output,
                "cachedReadTokens": 500, "thoughtTokens": 15, "totalTokens": 3080,
            });
            assert_eq!(normalised(&usage), expected);
        }
    }

    #[test]
    fn absurd_figures_still_fit_the_ledger() {
        let record = crate::agent::tests::RecordingSink::default();
        let mut updates = UpdateHandler::new(&record);
        updates.begin(AgentSession::default(), false, None);
        updates.update_cost(&json!({"amount": 1e308, "currency": "USD"}));
        updates.finish(&json!({"inputTokens": u64::MAX}));
        assert!(updates.reports_cost);
        record.check();
    }

    #[test]
    fn fuzz_updates() {
        let sample = r#"{"sessionUpdate":"tool_call","toolCallId":"a","kind":"read","rawInput":{"path":"x"}}
{"sessionUpdate":"tool_call_update","toolCallId":"a","status":"completed","content":[{"content":{"text":"ok"}}]}
{"sessionUpdate":"agent_message_chunk","content":{"text":"Hi"}}
{"sessionUpdate":"usage_update","cost":{"amount":0.5,"currency":"USD"}}
{"inputTokens":9,"outputTokens":2,"cachedReadTokens":1,"totalTokens":12}"#;
        crate::seeded::fuzz_text(&[sample], |lines| {
            let record = crate::agent::tests::RecordingSink::default();
            let mut updates = UpdateHandler::new(&record);
            updates.begin(AgentSession::default(), true, None);
            let events = Vec::from_iter(lines.lines().filter_map(|line| serde_json::from_str(line).ok()));
            events.iter().for_each(|event| updates.update(event));
            updates.finish(events.last().unwrap_or(&Value::Null));
            record.check();
        });
    }
}
