//! The state of a turn. Each CLI's parser updates it, and it emits the matching events.

use serde_json::Value;

use super::cli::CliSpec;
use super::{AgentEvent, AgentSession, EventSink, TurnPhase, UsageReport};
use crate::graph::{Money, Usage};
use crate::long_number;
use crate::text::clip;

const ANSWER_BYTES: usize = 16 << 20;
const STRAY_BYTES: usize = 2000;

/// An error as the agent reported it.
#[derive(Debug, Clone)]
pub(super) struct ReportedError {
    pub message: String,
    pub status: Option<u16>,
}

impl ReportedError {
    pub fn new(message: impl Into<String>, status: &Value) -> Self {
        Self { message: message.into(), status: status.as_u64().and_then(|status| status.try_into().ok()) }
    }
}

pub(super) enum StreamEnd {
    Finished,
    Failed(ReportedError),
    /// The agent would retry for ever, so it must be stopped.
    Stuck(ReportedError),
}

/// The state of one start of the program.
#[derive(Default)]
pub(super) struct StreamState {
    pub answer: String,
    pub model: Option<String>,
    pub ending: Option<StreamEnd>,
    /// The latest error that it has not recovered from.
    pub last_error: Option<ReportedError>,
    /// Consecutive model calls that failed.
    pub failed_calls: u32,
    /// The latest line of output that was not a JSON event.
    pub last_non_event: String,
    /// Whether it has used a tool or tokens.
    pub has_worked: bool,
    /// Whether its model has written any tokens.
    pub has_written: bool,
    pub has_used_tools: bool,
    /// The ids of the tool calls that have not ended.
    pub open_tools: Vec<String>,
    /// Tokens seen along the way, which are reported only if the final figures never come.
    pub pending_usage: Usage,
    /// The model's message that `pending_usage` counted last.
    pub last_message: String,
}

pub(super) struct Stream<'a> {
    pub cli: &'static CliSpec,
    pub state: StreamState,
    sink: &'a dyn EventSink,
    phase: TurnPhase,
    /// The summary to report when this phase ends.
    pub summary: String,
    /// Unset if it cannot be resumed.
    session: Option<AgentSession>,
}

impl<'a> Stream<'a> {
    pub fn new(cli: &'static CliSpec, sink: &'a dyn EventSink, summary: String) -> Self {
        Self {
            cli,
            state: StreamState::default(),
            sink,
            phase: TurnPhase::Initialise,
            summary,
            session: None,
        }
    }

    /// Resets the state for a start of the program, which resumes `session` unless that is blank.
    pub fn begin(&mut self, session: AgentSession) {
        self.state = StreamState::default();
        self.session = Some(session);
    }

    pub fn read(&mut self, line: &str) {
        match long_number::parse(line) {
            Ok(event) if event.is_object() => (self.cli.read)(self, &event),
            _ if line.trim().is_empty() => {}
            _ => self.state.last_non_event = clip(line.trim(), STRAY_BYTES).into(),
        }
    }

    pub fn enter(&mut self, phase: TurnPhase) {
        if self.phase != phase && self.phase != TurnPhase::Execute {
            self.phase = phase;
            self.sink.emit(AgentEvent::Entered { phase, summary_of_last: std::mem::take(&mut self.summary) });
        }
    }

    pub fn set_session_id(&mut self, id: &str) {
        if let Some(session) = &mut self.session
            && !id.is_empty()
            && session.id != id
        {
            *session = AgentSession { id: id.into(), ..AgentSession::default() };
            self.sink.emit(AgentEvent::Conversation(session.clone()));
        }
    }

    pub fn set_model(&mut self, model: &Value) {
        if let Some(model) = model.as_str() {
            self.state.model = Some(model.into());
        }
    }

    /// Adds to the answer.
    pub fn append_answer(&mut self, text: &str) {
        self.enter(TurnPhase::Execute);
        self.state.last_error = None;
        if self.state.answer.len() < ANSWER_BYTES {
            self.state.answer += text;
        }
    }

    /// Replaces the answer.
    pub fn set_answer(&mut self, text: &str) {
        self.state.answer.clear();
        self.append_answer(text);
    }

    /// It goes on working, so what it has said was not its answer.
    pub fn end_commentary(&mut self) {
        let said = self.state.answer.trim().to_owned();
        self.set_answer("");
        if !said.is_empty() {
            self.sink.emit(AgentEvent::Said(said));
        }
    }

    pub fn start_tool(&mut self, id: &str, name: &str, input: Value) {
        if self.state.open_tools.iter().any(|open| open == id) {
            return;
        }
        self.end_commentary();
        (self.state.has_worked, self.state.has_used_tools) = (true, true);
        self.state.failed_calls = 0;
        self.state.open_tools.push(id.into());
        self.sink.emit(AgentEvent::ToolStarted { id: id.into(), name: name.into(), input });
    }

    pub fn end_tool(&mut self, id: &str, output: String, is_error: bool) {
        if let Some(place) = self.state.open_tools.iter().position(|open| open == id) {
            self.state.open_tools.remove(place);
            self.sink.emit(AgentEvent::ToolEnded { id: id.into(), output, is_error });
        }
    }

    pub fn retry(&mut self, reported: ReportedError) {
        self.sink.emit(AgentEvent::Retrying(reported.message.clone()));
        self.state.last_error = Some(reported);
    }

    pub fn end(&mut self, ending: StreamEnd) {
        self.state.ending = Some(ending);
    }

    /// Fails with the last error seen, for a final event that gives no cause.
    pub fn fail(&mut self) {
        let unexplained = || ReportedError::new("", &Value::Null);
        self.state.ending =
            Some(StreamEnd::Failed(self.state.last_error.clone().unwrap_or_else(unexplained)));
    }

    pub fn report_usage(&mut self, usage: Usage, cost: Option<Money>) {
        if usage == Usage::default() && cost.is_none_or(|cost| cost.0 == 0) {
            return;
        }
        self.enter(TurnPhase::Execute);
        self.state.has_worked = true;
        self.state.has_written |= usage.output > 0;
        self.sink.emit(AgentEvent::Spent(UsageReport { usage, cost, model: self.state.model.clone() }));
        if let Some(session) = self.session.as_mut().filter(|known| !known.id.is_empty()) {
            session.usage = sum(session.usage, usage);
            session.cost.0 = session.cost.0.saturating_add(cost.unwrap_or_default().0);
            self.sink.emit(AgentEvent::Conversation(session.clone()));
        }
    }

    /// The increase in a running total. A total that has fallen was reset, so all of it is new.
    pub fn new_usage(&self, total: Usage) -> Usage {
        match &self.session {
            Some(known) if known.usage.input <= total.input => {
                combine(total, known.usage, u64::saturating_sub)
            }
            _ => total,
        }
    }

    pub fn new_cost(&self, total: Money) -> Money {
        match &self.session {
            Some(known) if known.cost <= total => Money(total.0.saturating_sub(known.cost.0)),
            _ => total,
        }
    }

    /// Reports the tokens of an agent that ended without its final figures.
    pub fn flush_usage(&mut self) {
        let usage = std::mem::take(&mut self.state.pending_usage);
        self.report_usage(usage, None);
    }
}

pub(super) fn sum(one: Usage, other: Usage) -> Usage {
    combine(one, other, u64::saturating_add)
}

fn combine(one: Usage, other: Usage, operation: fn(u64, u64) -> u64) -> Usage {
    Usage {
        input: operation(one.input, other.input),
        cache_read: operation(one.cache_read, other.cache_read),
        cache_write: operation(one.cache_write, other.cache_write),
        output: operation(one.output, other.output),
        reasoning: operation(one.reasoning, other.reasoning),
    }
}
