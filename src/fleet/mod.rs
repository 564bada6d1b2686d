//! Running attempts on other machines, through Temporal's standalone activities.
//!
//! The run's [`owner`] keeps the graph, the journal and the budget. A [`worker`] takes no step that the owner
//! has not admitted, exactly as a local one. An activity carries one message each way, so an attempt is a chain
//! of activities: each ends when the worker has a request for the owner, and the next brings the reply.

mod activity;
mod envelope;
mod owner;
mod protocol;
mod server;
mod storage;
#[cfg(test)]
mod tests;
mod transport;
mod worker;

use std::time::Duration;

pub(crate) use owner::Fleet;
pub(crate) use worker::{Offer, Worker, WorkerOptions};

use serde::de::DeserializeOwned;

use self::activity::ActivityOutcome;
use self::server::TemporalClient;
use self::storage::Storage;
use self::transport::CommitTransport;
use crate::config::FleetSettings;
use crate::error::Result;

/// The connections that an owner and a worker use to reach each other.
struct Connections {
    server: TemporalClient,
    storage: Option<Storage>,
    transport: CommitTransport,
}

impl Connections {
    /// Nothing is sent yet. With no `patience`, a server that is down is waited for without end.
    fn new(settings: &FleetSettings, identity: String, patience: Option<Duration>) -> Result<Self> {
        crate::model::http::install_crypto();
        let storage = settings
            .storage
            .as_deref()
            .map(|location| Storage::open(&settings.folder, location))
            .transpose()?;
        Ok(Self {
            server: TemporalClient::new(&settings.address, identity, patience)?,
            transport: CommitTransport::new(
                &settings.folder,
                settings.git_remote.as_deref(),
                storage.clone(),
            )?,
            storage,
        })
    }

    /// Waits for an activity to end, and reads its report.
    async fn outcome<Report: DeserializeOwned>(&self, id: &str) -> Result<ActivityOutcome<Report>> {
        let outcome = self.server.outcome(id).await?;
        let report = match &outcome {
            ActivityOutcome::Reported(payload) => Some(self.open(payload).await?),
            _ => None,
        };
        Ok(outcome.narrow(|_| report))
    }

    async fn open<Message: DeserializeOwned>(&self, payload: &[u8]) -> Result<Message> {
        envelope::open(payload, self.storage.as_ref()).await
    }
}

/// This process's name among all that use the server.
fn own_name() -> String {
    format!("{}-{}", gethostname::gethostname().to_string_lossy(), std::process::id())
}

/// Makes an id unlike that of any earlier process with the same name.
fn nonce() -> String {
    format!("{:08x}", fastrand::u32(..))
}

/// A worker's identity is its name and a nonce.
fn machine_of(identity: &str) -> &str {
    identity.rsplit_once('#').map_or(identity, |(name, _)| name)
}
