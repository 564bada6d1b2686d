//! Events as spans, by the GenAI semantic conventions. Only `chat` spans have usage, so no sum counts it twice.

use opentelemetry_proto::tonic::common::v1::{AnyValue, ArrayValue, KeyValue, any_value};
use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use opentelemetry_proto::tonic::trace::v1::{Span, SpanFlags, Status};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::content;
use crate::graph::{RunStatus, Timestamp, trace};
use crate::journal::{Delegation, Detail, EventKind, EventStatus, RunRecord, TraceEvent};
use crate::pattern::Pattern;

const SAMPLED: u32 = 1;
const MAX_TOOL_NAME: usize = 128;

/// One stretch of work on a run: its first start, or a resume. Each has its own span, since a span is sent only once.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Segment {
    number: u32,
    started_at: Option<Timestamp>,
}

impl Segment {
    pub fn start_no_later_than(&mut self, time: Timestamp) {
        self.started_at = Some(self.started_at.map_or(time, |start| start.min(time)));
    }

    pub fn next(&self) -> Self {
        Self { number: self.number + 1, started_at: None }
    }

    fn event(&self) -> String {
        if self.number == 0 { "run".into() } else { format!("resume-{}", self.number) }
    }
}

pub(super) struct Tracer {
    run: String,
    trace_id: Vec<u8>,
    /// Empty if the run starts its trace.
    caller: Vec<u8>,
    captures_content: bool,
}

impl Tracer {
    pub fn new(run: &str, traceparent: Option<&str>, captures_content: bool) -> Self {
        let caller = traceparent.and_then(trace::parse).map(|(_, span)| bytes(span)).unwrap_or_default();
        Self {
            run: run.into(),
            trace_id: bytes(&trace::trace_id(run, traceparent)),
            caller,
            captures_content,
        }
    }

    pub fn segment_span(&self, segment: &Segment, record: &RunRecord) -> Span {
        let start = segment.started_at.filter(|_| segment.number > 0).unwrap_or(record.created_at);
        let mut span = self.span(&segment.event(), &Segment::default().event(), start, record.updated_at);
        if segment.number == 0 {
            let workflow = format!("ganger {}", Pattern::command_of(&record.pattern));
            set_operation(&mut span, "invoke_workflow", Some(("gen_ai.agent.name", &workflow)));
            span.parent_span_id.clone_from(&self.caller);
            span.flags |= if self.caller.is_empty() { 0 } else { SpanFlags::ContextIsRemoteMask as u32 };
        } else {
            span.name = "resume".into();
        }
        // It is still marked as running only if an error stopped the engine.
        let status = if record.status == RunStatus::Running { RunStatus::Interrupted } else { record.status };
        let tasks = record.progress.tasks;
        span.attributes.extend([
            attribute("ganger.run.status", <&str>::from(status)),
            attribute("ganger.run.tasks", tasks.total),
            attribute("ganger.run.failed_tasks", tasks.failed),
        ]);
        if self.captures_content {
            span.attributes.push(attribute("ganger.run.title", content::clipped(&record.title)));
        }
        if matches!(status, RunStatus::Failed | RunStatus::Partial | RunStatus::Interrupted) {
            fail(&mut span, status.into(), None);
        }
        span
    }

    pub fn delegation_spans(
        &self,
        segment: &Segment,
        Delegation { tree, details }: &Delegation,
    ) -> Vec<Span> {
        let (mut spans, top, nothing) = (Vec::new(), segment.event(), Detail::default());
        tree.for_each(&mut |node| {
            let event = &node.event;
            let parent = event.parent_event_id.as_ref().filter(|_| event.kind != EventKind::Delegation);
            // A derived phase has no details of its own, so it reports its delegation's error.
            let detail = details.get(&event.event_id).or(details.get(&tree.event.event_id));
            spans.push(self.event_span(event, parent.unwrap_or(&top), detail.unwrap_or(&nothing)));
        });
        spans
    }

    fn event_span(&self, event: &TraceEvent, parent: &str, detail: &Detail) -> Span {
        let mut span =
            self.span(&event.event_id, parent, event.started_ms, event.ended_ms.unwrap_or_default());
        match event.kind {
            EventKind::Delegation => self.describe_delegation(&mut span, event),
            EventKind::ModelCall => describe_call(&mut span, event, detail),
            EventKind::ToolCall => {
                set_operation(&mut span, "execute_tool", Some(("gen_ai.tool.name", tool(event))))
            }
            EventKind::Phase | EventKind::Review | EventKind::Message => span.name = event.name().into(),
        }
        if self.captures_content {
            span.attributes.extend(content::of(event.kind, detail));
        }
        if event.status == EventStatus::Failed {
            let kind = match event.kind {
                _ if detail.was_interrupted => "interrupted",
                EventKind::ModelCall => "model_error",
                EventKind::ToolCall => "tool_error",
                _ => "attempt_failed",
            };
            fail(&mut span, kind, detail.error.as_deref());
        }
        span
    }

    fn describe_delegation(&self, span: &mut Span, event: &TraceEvent) {
        if event.agent == "command" {
            span.name = "command".into();
        } else {
            set_operation(span, "invoke_agent", Some(("gen_ai.agent.name", &event.subagent_type)));
            span.attributes.extend(served_by(event).1.map(|model| attribute("gen_ai.request.model", model)));
        }
        span.attributes.push(attribute("ganger.worker", &*event.agent_id));
        // A model may have written the name, or it may come from a row.
        if self.captures_content {
            span.attributes.push(attribute("ganger.task", content::clipped(&event.task)));
        }
    }

    fn span(&self, event: &str, parent: &str, start: Timestamp, end: Timestamp) -> Span {
        let nanoseconds = |time: Timestamp| u64::try_from(time).unwrap_or(0).saturating_mul(1_000_000);
        Span {
            trace_id: self.trace_id.clone(),
            span_id: bytes(&trace::span_id(&self.run, event)),
            parent_span_id: bytes(&trace::span_id(&self.run, parent)),
            flags: SAMPLED | SpanFlags::ContextHasIsRemoteMask as u32,
            kind: SpanKind::Internal.into(),
            start_time_unix_nano: nanoseconds(start),
            end_time_unix_nano: nanoseconds(end.max(start)),
            attributes: vec![attribute("ganger.run.id", &*self.run), attribute("ganger.event.id", event)],
            status: Some(Status::default()),
            ..Span::default()
        }
    }
}

fn describe_call(span: &mut Span, event: &TraceEvent, detail: &Detail) {
    let (provider, model) = served_by(event);
    set_operation(span, "chat", model.map(|model| ("gen_ai.request.model", model)));
    if provider != "local" {
        span.kind = SpanKind::Client.into();
    }
    span.attributes.push(attribute("gen_ai.provider.name", provider));
    let reasons = detail.finish.as_deref().map(|finish| vec![content::finish_reason(finish)]);
    span.attributes.extend(reasons.map(|reasons| attribute("gen_ai.response.finish_reasons", reasons)));
    let Some(usage) = detail.usage else { return };
    let parts = [
        ("gen_ai.usage.cache_read.input_tokens", usage.cache_read),
        ("gen_ai.usage.cache_write.input_tokens", usage.cache_write),
        ("gen_ai.usage.reasoning.output_tokens", usage.reasoning),
    ];
    let counts = [("gen_ai.usage.input_tokens", usage.input), ("gen_ai.usage.output_tokens", usage.output)];
    let counts = counts.into_iter().chain(parts.into_iter().filter(|(_, tokens)| *tokens > 0));
    span.attributes.extend(counts.map(|(name, tokens)| attribute(name, tokens)));
    span.attributes.extend(event.cost_usd.map(|cost| attribute("ganger.cost.usd", cost)));
}

/// The provider, by the conventions' name for it if they have one, and the model.
fn served_by(event: &TraceEvent) -> (&str, Option<&str>) {
    let (provider, model) = match (&*event.agent, event.model.as_deref()) {
        ("model", Some(name)) => {
            (name.split(':').next(), Some(name.split_once(':').map_or(name, |(_, model)| model)))
        }
        (agent, model) => (Some(agent), model),
    };
    let provider = match provider.unwrap_or_default() {
        "claude" => "anthropic",
        "codex" => "openai",
        "gemini" => "gcp.gemini",
        "mistral" => "mistral_ai",
        "xai" => "x_ai",
        other => other,
    };
    (provider, model)
}

/// A model can put any text where the name goes.
fn tool(event: &TraceEvent) -> &str {
    let is_name = |name: &&str| {
        (1..=MAX_TOOL_NAME).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
    };
    event.tool_name.as_deref().filter(is_name).unwrap_or("other")
}

/// Sets the span's operation, and names it `OPERATION SUBJECT`. `subject` is an attribute's name and value.
fn set_operation(span: &mut Span, operation: &str, subject: Option<(&str, &str)>) {
    span.name = subject.map_or_else(|| operation.into(), |(_, subject)| format!("{operation} {subject}"));
    span.attributes.push(attribute("gen_ai.operation.name", operation));
    span.attributes.extend(subject.map(|(name, subject)| attribute(name, subject)));
}

fn fail(span: &mut Span, kind: &str, message: Option<&str>) {
    span.attributes.push(attribute("error.type", kind));
    let message = message.map(content::clipped).unwrap_or_default();
    span.status = Some(Status { code: StatusCode::Error.into(), message });
}

pub(super) fn attribute(name: &str, value: impl Into<Value>) -> KeyValue {
    KeyValue { key: name.into(), value: Some(any(value.into())), ..KeyValue::default() }
}

fn any(value: Value) -> AnyValue {
    use any_value::Value::{ArrayValue as List, DoubleValue, IntValue, StringValue};
    let value = match value {
        Value::String(text) => Some(StringValue(text)),
        Value::Number(number) => number.as_i64().map(IntValue).or(number.as_f64().map(DoubleValue)),
        Value::Array(items) => Some(List(ArrayValue { values: items.into_iter().map(any).collect() })),
        other => Some(StringValue(other.to_string())),
    };
    AnyValue { value }
}

fn bytes(hex: &str) -> Vec<u8> {
    let byte = |place| u8::from_str_radix(hex.get(place..place + 2)?, 16).ok();
    (0..hex.len()).step_by(2).filter_map(byte).collect()
}
