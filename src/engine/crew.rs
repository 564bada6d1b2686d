//! Who does a run's work, and within what limits.

use std::sync::Arc;
use std::time::Duration;

use sha2::{Digest, Sha256};

use super::{Budget, Gate};
use crate::error::Result;
use crate::journal::WorkKey;
use crate::model::{Model, Price};
use crate::worker::{Sampling, Seat, Work};

/// A model with the settings that it is used with.
pub(crate) struct Member {
    pub model: Arc<dyn Model>,
    pub sampling: Sampling,
    pub price: Option<Price>,
    /// Shared by all members that use the same model.
    pub gate: Arc<Gate>,
}

pub(crate) struct Crew {
    pub supervisor: Arc<Member>,
    pub worker: Arc<Member>,
    pub fallback: Option<Arc<Member>>,
    /// Whether their answers from other runs may stand in for calls.
    pub reuses_answers: bool,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Limits {
    pub workers: usize,
    /// Further attempts after a passing fault.
    pub retries: u32,
    pub timeout: Duration,
    pub budget: Budget,
}

impl Member {
    pub fn name(&self) -> &str {
        &self.model.profile().name
    }

    /// What makes two pieces of work the same, for reuse and for going on after a crash.
    pub fn key(&self, work: &Work) -> Result<WorkKey> {
        let Work::Ask(ask) = work;
        let profile = self.model.profile();
        let mut hash = Sha256::new();
        serde_json::to_writer(&mut hash, &(&profile.name, &profile.endpoint, ask.request(&self.sampling)))?;
        let digest = hash.finalize();
        Ok(WorkKey(std::array::from_fn(|index| digest[index])))
    }
}

impl Crew {
    pub fn member(&self, seat: Seat) -> &Arc<Member> {
        match seat {
            Seat::Supervisor => &self.supervisor,
            Seat::Worker => &self.worker,
            Seat::Fallback => self.fallback.as_ref().unwrap_or(&self.worker),
        }
    }

    pub fn members(&self) -> impl Iterator<Item = &Arc<Member>> {
        [&self.worker, &self.supervisor].into_iter().chain(&self.fallback)
    }
}
