//! Continuous batching: which calls take part in each forward pass, and whose prefix they start from.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::Arc;

use tokio::sync::oneshot;

use super::attention::KvCache;
use super::generator::Generator;
use super::network::ForwardInput;
use super::runtime::Runtime;
use super::tools;
use crate::graph::{Failure, FailureKind, Usage};
use crate::model::{Reply, Request, confidence};

/// The prompt tokens prefilled in one pass. More would be no faster, and would delay the replies being generated.
const PREFILL_PER_STEP: usize = 128;
/// A call waits for another to compute a shared prefix if that saves it more than this many tokens.
const WORTH_WAITING: usize = 8;
/// How many caches of finished calls are kept for their prefixes.
const SPARE_CACHES: usize = 4;

/// A request, and where its answer goes.
pub(super) struct InferenceCall {
    pub request: Request,
    pub answer: oneshot::Sender<Result<Reply, Failure>>,
}

struct Sequence {
    request: Request,
    generator: Generator,
    cache: KvCache,
    /// How many tokens came from another call's cache.
    reused: usize,
    failure: Option<Failure>,
    answer: oneshot::Sender<Result<Reply, Failure>>,
}

impl Sequence {
    fn unread(&self) -> usize {
        self.generator.tokens().len().saturating_sub(self.cache.tokens().len())
    }

    fn is_over(&self) -> bool {
        self.generator.finish().is_some() || self.failure.is_some() || self.answer.is_closed()
    }

    fn fail(&mut self, cause: impl Display) {
        self.failure =
            Some(Failure::new(FailureKind::Passing, format!("the embedded model failed: {cause}")));
    }
}

pub(super) struct Batch<'a> {
    runtime: &'a Runtime,
    waiting: VecDeque<Sequence>,
    running: Vec<Sequence>,
    /// Oldest first.
    spare: VecDeque<KvCache>,
}

impl<'a> Batch<'a> {
    pub(super) fn new(runtime: &'a Runtime) -> Self {
        Self { runtime, waiting: VecDeque::new(), running: Vec::new(), spare: VecDeque::new() }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.waiting.is_empty() && self.running.is_empty()
    }

    pub(super) fn accept(&mut self, InferenceCall { request, answer }: InferenceCall) {
        let mut asked = Cow::Borrowed(&request);
        // With tools, the answer is wrapped in a call, so the model states its confidence.
        if request.is_rated && request.tools.is_empty() {
            asked
                .to_mut()
                .schema
                .iter_mut()
                .for_each(|schema| confidence::remove_field(Arc::make_mut(schema)));
        }
        match self.runtime.begin(&asked) {
            Ok(mut generator) => {
                if request.is_rated {
                    generator.keep_probabilities();
                }
                self.waiting.push_back(Sequence {
                    request,
                    generator,
                    cache: KvCache::default(),
                    reused: 0,
                    failure: None,
                    answer,
                });
            }
            Err(failure) => drop(answer.send(Err(failure))),
        }
    }

    /// Makes one forward pass, and answers the calls that it completes.
    pub(super) fn step(&mut self) {
        self.waiting.retain(|sequence| !sequence.answer.is_closed());
        self.admit();
        self.retire();
        if let Err(cause) = self.advance() {
            for sequence in &mut self.running {
                sequence.fail(&cause);
            }
        }
        self.retire();
    }

    /// Starts waiting calls in order, each from the longest prefix that has been computed already.
    fn admit(&mut self) {
        let layout = &self.runtime.network.layout;
        while let Some(mut next) = self.waiting.pop_front() {
            let tokens = next.generator.tokens();
            // The last token is always computed again, since its logits are not cached.
            let most = tokens.len() - 1;
            let shared = |other: &[u32]| shared_prefix(next.generator.prompt(), other).min(most);
            let caches = self.running.iter().map(|sequence| &sequence.cache).chain(&self.spare);
            let source = caches.max_by_key(|cache| shared(cache.tokens())).unwrap_or(&next.cache);
            let reused = shared(source.tokens());

            let more_is_coming =
                self.running.iter().any(|other| shared(other.generator.prompt()) > reused + WORTH_WAITING);
            // A cached token takes up to 0.4 MB, so the running sequences are limited to one context window in total.
            let is_full = !self.running.is_empty() && self.running_tokens() + tokens.len() > layout.window;
            if more_is_coming || is_full {
                self.waiting.push_front(next);
                break;
            }
            match source.fork(layout, reused, tokens.len()) {
                Ok(cache) => (next.cache, next.reused) = (cache, reused),
                Err(cause) => next.fail(cause),
            }
            self.running.push(next);
        }
        self.trim_spares();
    }

    fn advance(&mut self) -> candle_core::Result<()> {
        let mut allowance = PREFILL_PER_STEP;
        let mut inputs = Vec::new();
        for sequence in &mut self.running {
            let (start, unread) = (sequence.cache.tokens().len(), sequence.unread());
            let is_writing = start >= sequence.generator.prompt().len();
            let len = unread.min(if is_writing { PREFILL_PER_STEP } else { allowance });
            allowance = allowance.saturating_sub(len);
            if len > 0 {
                let tokens = &sequence.generator.tokens()[start..start + len];
                inputs.push(ForwardInput { cache: &mut sequence.cache, tokens, wants_logits: len == unread });
            }
        }
        if inputs.is_empty() {
            return Ok(());
        }
        let logits = self.runtime.network.forward(&mut inputs)?;
        for (sequence, logits) in
            self.running.iter_mut().filter(|sequence| sequence.unread() == 0).zip(logits)
        {
            if let Err(cause) = sequence.generator.next_token(&logits, &self.runtime.vocabulary) {
                sequence.fail(cause);
            }
        }
        Ok(())
    }

    fn retire(&mut self) {
        for sequence in self.running.extract_if(.., |sequence| sequence.is_over()) {
            let Sequence { request, generator, cache, reused, failure, answer } = sequence;
            // A failed pass may have left the cache half written, so it is not kept.
            if let Some(failure) = failure {
                drop(answer.send(Err(failure)));
                continue;
            }
            if let Some(finish) = generator.finish() {
                let usage = Usage::new(generator.prompt().len() as u64, generator.reply().len() as u64);
                let usage = Some(Usage { cache_read: reused as u64, ..usage });
                let mut written =
                    Reply::ended(self.runtime.vocabulary.decode(generator.reply()), finish, usage);
                if let Some(schema) = request.schema.as_ref().filter(|_| request.is_rated) {
                    written.confidences =
                        confidence::of(&generator.rated_tokens(&self.runtime.vocabulary), schema);
                }
                drop(answer.send(Ok(tools::read(written, &request))));
            }
            self.spare.push_back(cache);
        }
    }

    /// Spare caches get only the memory that running calls leave.
    fn trim_spares(&mut self) {
        let room = self.runtime.network.layout.window.saturating_sub(self.running_tokens());
        let tokens =
            |spare: &VecDeque<KvCache>| spare.iter().map(|cache| cache.tokens().len()).sum::<usize>();
        while self.spare.len() > SPARE_CACHES || tokens(&self.spare) > room {
            self.spare.pop_front();
        }
    }

    fn running_tokens(&self) -> usize {
        self.running.iter().map(|sequence| sequence.generator.tokens().len()).sum()
    }
}

fn shared_prefix(a: &[u32], b: &[u32]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}
