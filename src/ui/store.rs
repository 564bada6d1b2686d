//! What requests share: the journal, and the digests of the runs that were last looked at.

use std::sync::{Arc, Mutex, PoisonError};

use axum::http::StatusCode;

use super::api_error::{ApiError, Reply, RunName};
use crate::error::{ErrorKind, Result};
use crate::journal::{Digest, Journal, Run};

const MOST_DIGESTS: usize = 4;

#[derive(Clone)]
pub(super) struct Store {
    journal: Journal,
    /// By the run's id, the latest last.
    digests: Arc<Mutex<Vec<(String, Digest)>>>,
}

impl Store {
    pub fn new(journal: Journal) -> Self {
        Self { journal, digests: Arc::default() }
    }

    /// Runs `body` on a thread that may block.
    pub async fn with_journal<T: Send + 'static>(
        &self,
        body: impl FnOnce(&Journal) -> Reply<T> + Send + 'static,
    ) -> Reply<T> {
        let journal = self.journal.clone();
        let work = crate::blocking::run(move || {
            // A store that cannot be written can still be read.
            _ = journal.close_abandoned(false);
            Ok(body(&journal))
        });
        work.await?
    }

    pub async fn with_run<T: Send + 'static>(
        &self,
        name: RunName,
        body: impl FnOnce(&Run) -> Reply<T> + Send + 'static,
    ) -> Reply<T> {
        let name = name?.0;
        self.with_journal(move |journal| match crate::run::find(journal, &name) {
            Ok(run) => body(&run),
            Err(error) if error.kind() == ErrorKind::Usage => {
                Err(ApiError::new(StatusCode::NOT_FOUND, error))
            }
            Err(error) => Err(error.into()),
        })
        .await
    }

    pub async fn with_digest<T: Send + 'static>(
        &self,
        name: RunName,
        body: impl FnOnce(&Run, &Digest) -> Result<T> + Send + 'static,
    ) -> Reply<T> {
        let digests = Arc::clone(&self.digests);
        self.with_run(name, move |run| {
            // The digest is out of the cache during its update, so that a failed update is not cached.
            let mut digests = digests.lock().unwrap_or_else(PoisonError::into_inner);
            let known = digests.iter().position(|(id, _)| *id == run.id);
            let mut digest = known.map(|place| digests.remove(place).1).unwrap_or_default();
            digest.catch_up(run)?;
            let value = body(run, &digest);
            if digests.len() == MOST_DIGESTS {
                digests.remove(0);
            }
            digests.push((run.id.clone(), digest));
            Ok(value?)
        })
        .await
    }
}
