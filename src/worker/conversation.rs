//! Getting a usable answer from a model, as a value with no I/O: it names the next call and accepts the
//! result. Feeding it the journal's steps puts it back where a dead worker left off.

use serde_json::{Value, json};

use super::{Ask, Assignment, Step};
use crate::graph::{Failure, FailureKind, Outcome};
use crate::model::{Finish, Message, Reply, Request, estimate_tokens, without_reasoning};
use crate::prompts;
use crate::text::{clip, grouped, one_line};

/// How often a bad answer is asked for again.
const MOST_CORRECTIONS: u32 = 3;
/// The output limit under a budget: enough for most replies, without reservations swallowing the budget.
const MODEST_LIMIT: u32 = 1024;
const LIMIT_GROWTH: u32 = 4;
const HIGHEST_LIMIT: u32 = 64_000;
/// A bad answer is shown back to the model only so far, lest it fill the window.
const MOST_BYTES_SHOWN_BACK: usize = 16_000;

pub(super) enum Next<'a> {
    Call(&'a Request),
    End(Outcome),
}

pub(super) struct Conversation<'a> {
    ask: &'a Ask,
    request: Request,
    /// How far we may raise the output limit. Unset if the user chose it.
    ceiling: Option<u32>,
    raised_limit: bool,
    last_reply: String,
    corrections: u32,
    outcome: Option<Outcome>,
}

impl<'a> Conversation<'a> {
    pub fn new(ask: &'a Ask, assignment: &Assignment, window: Option<u64>) -> Self {
        let mut request = ask.request(&assignment.sampling);
        let ceiling = request.max_tokens.is_none().then(|| {
            let half_window = window.and_then(|tokens| u32::try_from(tokens / 2).ok());
            half_window.map_or(HIGHEST_LIMIT, |half| half.clamp(1, HIGHEST_LIMIT))
        });
        if let Some(ceiling) = ceiling.filter(|_| assignment.is_budgeted) {
            request.max_tokens = Some(MODEST_LIMIT.min(ceiling));
        }
        Self {
            ask,
            request,
            ceiling,
            raised_limit: false,
            last_reply: String::new(),
            corrections: 0,
            outcome: None,
        }
    }

    pub fn next(&mut self) -> Next<'_> {
        self.outcome.take().map_or(Next::Call(&self.request), Next::End)
    }

    pub fn accept(&mut self, step: Step) {
        self.outcome = match step {
            Step::Reply(reply) => self.judge(reply),
            Step::Review(faults) => self.correct(&faults),
        };
    }

    /// Keeps a limit that we raised, and that the model does not allow, from stopping the whole run.
    pub fn explain(&self, failure: Failure) -> Failure {
        if !self.raised_limit || !matches!(failure.kind, FailureKind::Provider | FailureKind::Refused) {
            return failure;
        }
        let message = format!("the reply was cut off, and a higher output limit was refused: {failure}");
        Failure::new(FailureKind::BadAnswer, message)
    }

    fn judge(&mut self, reply: Reply) -> Option<Outcome> {
        match reply.finish {
            Finish::Refused => {
                let message = format!("the model refused to answer. {}", one_line(&reply.text, 300));
                Some(Err(Failure::new(FailureKind::Refused, message.trim_end())))
            }
            // Never mended: what is missing cannot be guessed.
            Finish::Length => self.raise_limit(&reply),
            Finish::Complete => {
                self.last_reply = reply.text;
                match self.read_answer() {
                    Ok(answer) => Some(Ok(answer)),
                    Err(fault) => self.correct(&fault),
                }
            }
        }
    }

    fn read_answer(&self) -> Result<Value, String> {
        match (without_reasoning(&self.last_reply), &self.ask.schema) {
            ("", _) => Err("the reply is empty".into()),
            (_, Some(schema)) if self.ask.is_checked_in_parts => schema.find(&self.last_reply),
            (_, Some(schema)) => schema.read(&self.last_reply),
            (text, None) => Ok(text.into()),
        }
    }

    fn correct(&mut self, fault: &str) -> Option<Outcome> {
        if self.corrections == MOST_CORRECTIONS {
            return Some(Err(self.give_up(fault)));
        }
        self.corrections += 1;
        self.request.messages.truncate(1);
        // Providers reject an empty turn, and there is nothing in it to correct.
        if !self.last_reply.trim().is_empty() {
            let correction =
                prompts::render("correction", &json!({"fault": fault})).unwrap_or_else(|_| fault.into());
            let shown = clip(&self.last_reply, MOST_BYTES_SHOWN_BACK).into_owned();
            self.request.messages.extend([Message::Assistant(shown), Message::User(correction)]);
        }
        None
    }

    fn raise_limit(&mut self, reply: &Reply) -> Option<Outcome> {
        let written = reply.usage.map_or_else(|| estimate_tokens(reply.text.len()), |usage| usage.output);
        let reached = self.request.max_tokens.unwrap_or_else(|| u32::try_from(written).unwrap_or(u32::MAX));
        let raised =
            self.ceiling.map(|ceiling| reached.saturating_mul(LIMIT_GROWTH).max(MODEST_LIMIT).min(ceiling));
        // It stopped far short of a limit that we had raised, so the window ended it, and would again.
        let hit_window = self.raised_limit && reply.usage.is_some() && written < u64::from(reached) / 2;
        if hit_window || self.corrections == MOST_CORRECTIONS || raised.is_none_or(|raised| raised <= reached)
        {
            let written = grouped(written);
            let fault =
                format!("the reply was cut off at {written} tokens; raise --max-tokens or ask for less");
            return Some(Err(self.give_up(&fault)));
        }
        self.corrections += 1;
        self.request.max_tokens = raised;
        self.raised_limit = true;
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
