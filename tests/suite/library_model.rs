//! A stand-in `Model` for the library's tests. It runs in their process, so no key or address is involved.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use ganger::{Failure, FailureKind, Model, ModelSettings, Profile, Reply, Request, Usage, async_trait};
use tokio::sync::watch;

use crate::jobs::{MERGED, marks, plan};
use crate::process::PATIENCE;

type Script = dyn Fn(&Request) -> Result<Reply, Failure> + Send + Sync;

/// Clones share their records.
#[derive(Clone)]
pub struct Scripted {
    profile: Profile,
    script: Arc<Script>,
    requests: watch::Sender<Vec<Request>>,
    is_open: watch::Sender<bool>,
    in_flight: Arc<AtomicUsize>,
    peak: Arc<AtomicUsize>,
    billed: Arc<Mutex<Vec<Usage>>>,
}

impl Scripted {
    pub fn new(
        name: &str,
        script: impl Fn(&Request) -> Result<Reply, Failure> + Send + Sync + 'static,
    ) -> Self {
        Self {
            profile: Profile::new(name).with_context_tokens(100_000),
            script: Arc::new(script),
            requests: watch::Sender::new(Vec::new()),
            is_open: watch::Sender::new(true),
            in_flight: Arc::default(),
            peak: Arc::default(),
            billed: Arc::default(),
        }
    }

    /// Its calls wait for [`release`](Self::release).
    pub fn held(self) -> Self {
        self.is_open.send_replace(false);
        self
    }

    pub fn release(&self) {
        self.is_open.send_replace(true);
    }

    pub fn settings(&self) -> ModelSettings {
        ModelSettings::custom(self.clone())
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.borrow().clone()
    }

    /// The items that it was asked for, sorted.
    pub fn items(&self) -> Vec<usize> {
        let mut items: Vec<_> = self.requests().iter().filter_map(item).collect();
        items.sort_unstable();
        items
    }

    pub fn peak_in_flight(&self) -> usize {
        self.peak.load(SeqCst)
    }

    /// What its replies come to at these rates for a token in and out.
    pub fn bill(&self, [input, output]: [u64; 2]) -> u64 {
        self.billed.lock().unwrap().iter().map(|usage| usage.input * input + usage.output * output).sum()
    }

    pub async fn wait_for_calls(&self, count: usize) {
        let mut requests = self.requests.subscribe();
        soon(requests.wait_for(|requests| requests.len() >= count)).await.unwrap();
    }
}

#[async_trait]
impl Model for Scripted {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    async fn complete(&self, request: &Request) -> Result<Reply, Failure> {
        self.peak.fetch_max(self.in_flight.fetch_add(1, SeqCst) + 1, SeqCst);
        self.requests.send_modify(|requests| requests.push(request.clone()));
        self.is_open.subscribe().wait_for(|is_open| *is_open).await.unwrap();
        tokio::task::yield_now().await;
        let outcome = (self.script)(request);
        self.billed.lock().unwrap().extend(outcome.as_ref().ok().and_then(|reply| reply.usage));
        self.in_flight.fetch_sub(1, SeqCst);
        outcome
    }
}

/// Turns a hang into a failure.
pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.unwrap()
}

pub fn prompt(request: &Request) -> &str {
    request.messages[0].text()
}

pub fn item(request: &Request) -> Option<usize> {
    marks(prompt(request), "item").first().copied()
}

/// Replies with this text, and reports as many tokens written as the request allows.
pub fn say(request: &Request, text: impl Into<String>) -> Result<Reply, Failure> {
    let output = request.max_tokens.map_or(10, u64::from);
    Ok(Reply::new(text, Usage::new(prompt(request).len().div_ceil(4) as u64, output)))
}

/// Splits into as many tasks as it is asked for, or three; answers `item-N.` with `result-N.`; and merges.
pub fn diligent(request: &Request) -> Result<Reply, Failure> {
    let split = request.schema.as_ref().and_then(|schema| schema["properties"].get("tasks"));
    match (split, item(request)) {
        (Some(tasks), _) => {
            let count = tasks["maxItems"].as_u64().unwrap_or(3) as usize;
            say(request, plan(&vec![&[][..]; count]).to_string())
        }
        (None, Some(n)) => say(request, format!("result-{n}.")),
        (None, None) => say(request, MERGED),
    }
}

pub fn refusing(_: &Request) -> Result<Reply, Failure> {
    Err(Failure::new(FailureKind::Refused, "not my kind of work"))
}

pub fn rows(count: usize) -> Vec<String> {
    (0..count).map(|n| format!("item-{n}.")).collect()
}
