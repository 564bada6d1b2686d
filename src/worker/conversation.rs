//! The agent loop, as a value with no I/O: it names the next step and accepts the result. Feeding it the
//! journal's steps puts it back where a dead worker left off.

use serde_json::{Value, json};

use super::output_limit::OutputLimit;
use super::transcript::{READ_MORE, Transcript, read_more_spec};
use super::written_call::{self, WrittenCall};
use super::{Ask, Assignment, Step};
use crate::graph::{Failure, FailureKind, Outcome};
use crate::model::confidence::{self, Confidences};
use crate::model::{Finish, Message, Profile, Reply, Request, ToolCall, ToolSpec, tokens, without_reasoning};
use crate::prompts::Prompts;
use crate::text::{clip, one_line};
use crate::tool::{ASK_USER, COMMON_TOOLS};

/// How often a bad answer is asked for again.
pub(super) const MOST_CORRECTIONS: u32 = 3;
/// A bad answer is truncated when it is shown back to the model, so that it cannot fill the window.
pub(super) const MOST_BYTES_SHOWN_BACK: usize = 16_000;
/// A worker is stopped after this many rounds in a row with no call that it had not made before.
const MOST_STALE_ROUNDS: u32 = 4;
const LEAST_ROOM: usize = 1000;

pub(super) enum Next {
    Call(Request),
    Tools(Vec<ToolCall>),
    End(Outcome),
}

pub(super) struct Conversation<'a> {
    ask: &'a Ask,
    prompts: &'a Prompts,
    opening: Request,
    limit: OutputLimit,
    /// A new tool would spoil the model's cache or its signed thinking, so `read_more` is offered from the start.
    keeps_prefix: bool,
    transcript: Transcript,
    /// The bytes that the transcript may take.
    room: usize,
    max_steps: usize,
    /// The steps before the user's last message, which do not count.
    earlier_steps: usize,
    stale_rounds: u32,
    last_reply: String,
    /// The last bad answer, and what is wrong with it.
    correction: Vec<Message>,
    corrections: u32,
    outcome: Option<Outcome>,
}

impl<'a> Conversation<'a> {
    pub fn new(
        ask: &'a Ask,
        prompts: &'a Prompts,
        assignment: &Assignment,
        tools: Vec<ToolSpec>,
        model: &Profile,
    ) -> Self {
        let opening = Request { tools, ..ask.request(&assignment.sampling) };
        Self {
            ask,
            prompts,
            limit: OutputLimit::new(assignment, model),
            keeps_prefix: model.charges_for_caching || model.reasons,
            transcript: Transcript::default(),
            room: tokens::conversation_bytes(model.context_tokens)
                .saturating_sub(opening.text_bytes())
                .max(LEAST_ROOM),
            opening,
            max_steps: assignment.max_steps,
            earlier_steps: 0,
            stale_rounds: 0,
            last_reply: String::new(),
            correction: Vec::new(),
            corrections: 0,
            outcome: None,
        }
    }

    pub fn next(&mut self) -> Next {
        if let Some(outcome) = self.outcome.take() {
            return Next::End(outcome);
        }
        let (own, calls): (Vec<_>, Vec<_>) =
            self.transcript.open_calls().into_iter().partition(|call| call.name == READ_MORE);
        if !calls.is_empty() {
            return Next::Tools(calls);
        }
        self.answer_own(&own);

        let mut request = Request { max_tokens: self.limit.tokens(), ..self.opening.clone() };
        let (rounds, has_more) = self.transcript.messages(self.room);
        if let Some(reminder) = self.transcript.reminder() {
            request.messages = vec![Message::User(format!("{}{reminder}", self.ask.prompt))];
        }
        for message in rounds.into_iter().chain(self.correction.clone()) {
            match (request.messages.last_mut(), message) {
                // Some models take no two turns of the user's in a row.
                (Some(Message::User(last)), Message::User(text)) => *last += &format!("\n\n{text}"),
                (_, message) => request.messages.push(message),
            }
        }
        let may_need_more = has_more || self.keeps_prefix && !request.tools.is_empty();
        request.tools.extend(may_need_more.then(read_more_spec));
        Next::Call(request)
    }

    pub fn accept(&mut self, step: Step) {
        match step {
            Step::Tool(result) => self.transcript.accept(result),
            Step::Note(_) | Step::Conversation(_) | Step::Asked(_) => {}
            Step::Told(text) => self.hear(&text),
            Step::Review(faults) => self.outcome = self.correct(&faults),
            Step::Reply(reply) => {
                // Calls to `read_more` are not journaled, so in a replay they are still open here.
                self.answer_own(&self.transcript.open_calls());
                self.outcome = self.judge(reply);
            }
        }
    }

    /// The model reads a message before it does anything more, and then has all its steps and tries again.
    fn hear(&mut self, text: &str) {
        for call in self.transcript.open_calls().iter().filter(|call| call.name != ASK_USER) {
            self.transcript.accept(call.error("this was not run, since the user sent a message first"));
        }
        let values = json!({"messages": [text], "answers": []});
        let message = self.prompts.render("message", &values).unwrap_or_else(|_| text.into());
        let answer = matches!(self.outcome.take(), Some(Ok(_))).then(|| self.last_reply.clone());
        self.transcript.add_message(answer, message);
        (self.correction, self.corrections, self.stale_rounds) = (Vec::new(), 0, 0);
        self.earlier_steps = self.transcript.rounds();
    }

    /// Handles a failed call. It ends the conversation unless a smaller request might succeed.
    pub fn handle_failure(&mut self, request: &Request, failure: Failure) {
        let is_rejected = matches!(failure.kind, FailureKind::Provider | FailureKind::Refused);
        let transcript_bytes = request.text_bytes().saturating_sub(self.opening.text_bytes());
        if failure.kind == FailureKind::TooLong && self.transcript.rounds() > 0 {
            self.room = self.room.min(transcript_bytes) / 2;
            let message = format!("even its latest tool calls do not fit the model's window: {failure}");
            self.outcome =
                (self.room < LEAST_ROOM / 4).then(|| Err(Failure::new(FailureKind::Refused, message)));
        } else if is_rejected && self.opening.pictures.is_empty() && self.transcript.drop_pictures() {
            // The same request goes again without them.
        } else if is_rejected && self.can_spare_tools() && failure.message.to_lowercase().contains("tool") {
            self.opening.tools.clear();
        } else if is_rejected && self.limit.was_raised() {
            // A limit of our own choosing must not stop the whole run.
            let message = format!("the reply was cut off, and a higher output limit was refused: {failure}");
            self.outcome = Some(Err(Failure::new(FailureKind::BadAnswer, message)));
        } else {
            self.outcome = Some(Err(failure));
        }
    }

    /// Every worker is offered the common tools, which must not shut out a model that takes no tools.
    fn can_spare_tools(&self) -> bool {
        let tools = &self.opening.tools;
        !tools.is_empty()
            && self.transcript.rounds() == 0
            && tools.iter().all(|tool| COMMON_TOOLS.contains(&&*tool.name))
    }

    fn answer_own(&mut self, calls: &[ToolCall]) {
        for call in calls {
            self.transcript.accept(self.transcript.read_more(call, self.room));
        }
    }

    fn judge(&mut self, reply: Reply) -> Option<Outcome> {
        if reply.finish == Finish::Complete {
            self.limit.share(&reply);
        }
        match reply.finish {
            Finish::Refused => {
                stop(format!("the model refused to answer. {}", one_line(&reply.text, 300)).trim_end())
            }
            // A truncated reply is never repaired, since what is missing cannot be guessed.
            Finish::Length if self.corrections < MOST_CORRECTIONS && self.limit.raise(&reply) => {
                self.corrections += 1;
                None
            }
            Finish::Length => Some(Err(self.give_up(&OutputLimit::fault(&reply)))),
            Finish::Complete if !reply.tool_calls.is_empty() => self.open_round(reply),
            Finish::Complete => {
                self.last_reply.clone_from(&reply.text);
                match (self.read_answer(&reply.confidences), self.written_call()) {
                    // What fits a schema is an answer, whatever it looks like.
                    (Ok(answer), written) if written.is_none() || self.ask.schema.is_some() => {
                        Some(Ok(answer))
                    }
                    (_, Some(WrittenCall::Calls(tool_calls))) => {
                        self.open_round(Reply { text: String::new(), tool_calls, opaque: None, ..reply })
                    }
                    (Err(fault), None) => self.correct(&fault),
                    _ => self.correct(
                        "it is a tool call written as text. Call the tool properly, or give your answer",
                    ),
                }
            }
        }
    }

    fn answer_text(&self) -> &str {
        without_reasoning(&self.last_reply, &self.ask.prompt)
    }

    fn written_call(&self) -> Option<WrittenCall> {
        written_call::find(self.answer_text(), &self.opening.tools, self.transcript.rounds())
    }

    fn open_round(&mut self, reply: Reply) -> Option<Outcome> {
        let is_stale = reply.tool_calls.iter().all(|call| self.transcript.has_called(call));
        self.stale_rounds = if is_stale { self.stale_rounds + 1 } else { 0 };
        if self.stale_rounds == MOST_STALE_ROUNDS {
            let ToolCall { name, arguments, .. } = reply.tool_calls.first()?;
            let call = one_line(&format!("{name} {arguments}"), 200);
            return stop(&format!("the worker was stopped because it kept repeating the same call: {call}"));
        }
        let steps = self.transcript.rounds() + 1 - self.earlier_steps;
        if steps > self.max_steps {
            let message =
                format!("the worker had no answer after {} steps; --max-steps allows more", self.max_steps);
            return Some(Err(Failure::new(FailureKind::OutOfSteps, message)));
        }
        let notice = match (steps == self.max_steps, is_stale) {
            (true, _) => Some("You have no steps left. Give your answer now."),
            (_, true) => Some(
                "You have repeated a call that you already made. If it tells you nothing new, try something else or give your answer.",
            ),
            _ => None,
        };
        self.transcript.open_round(reply, notice.map(str::to_owned));
        (self.correction, self.corrections) = (Vec::new(), 0);
        None
    }

    fn read_answer(&self, confidences: &Confidences) -> Result<Value, String> {
        match (self.answer_text(), &self.ask.schema) {
            ("", _) => Err("the reply is empty".into()),
            (_, Some(schema)) => {
                let mut answer = schema.find(&self.last_reply)?;
                confidence::put(&mut answer, confidences, Value::from);
                if !self.ask.is_checked_in_parts {
                    schema.check(&answer)?;
                }
                confidence::put(&mut answer, confidences, confidence::measured);
                Ok(answer)
            }
            (text, None) => Ok(text.into()),
        }
    }

    fn correct(&mut self, fault: &str) -> Option<Outcome> {
        if self.corrections == MOST_CORRECTIONS {
            return Some(Err(self.give_up(fault)));
        }
        self.corrections += 1;
        self.correction.clear();
        // Providers reject an empty turn, and there is nothing in it to correct.
        if !self.last_reply.trim().is_empty() {
            let correction =
                self.prompts.render("correction", &json!({"fault": fault})).unwrap_or_else(|_| fault.into());
            let shown = clip(&self.last_reply, MOST_BYTES_SHOWN_BACK).into_owned();
            self.correction = vec![Message::Assistant(shown), Message::User(correction)];
        }
        None
    }

    fn give_up(&self, fault: &str) -> Failure {
        let message = match self.corrections {
            0 => fault.to_owned(),
            corrections => format!("no usable answer in {} replies: {fault}", corrections + 1),
        };
        Failure::new(FailureKind::BadAnswer, message)
    }
}

fn stop(reason: &str) -> Option<Outcome> {
    Some(Err(Failure::new(FailureKind::Refused, reason)))
}
