//! The side of a run's owner: an executor that sends each attempt to the fleet, and follows it there.

mod bundle;
mod cursor;
mod exchange;
mod follow;
mod queue_monitor;
mod remote_attempt;
mod start;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::Value;

use self::bundle::Bundler;
use self::cursor::Cursor;
use self::exchange::Sent;
use self::queue_monitor::QueueMonitor;
use self::remote_attempt::RemoteAttempt;
use super::protocol::TransportKind;
use super::{Connections, own_name};
use crate::config::FleetSettings;
use crate::engine::{Executor, Hold, WorkerHost};
use crate::error::{Error, Result};
use crate::git::Repository;
use crate::graph::Outcome;
use crate::worker::{Assignment, Branching, WorkerEnv};

/// Long enough for a server to restart.
const PATIENCE: Duration = Duration::from_secs(30);

pub(crate) struct Fleet {
    connections: Arc<Connections>,
    queue: String,
    shared_options: String,
    /// What workers are to read, as the user named it.
    paths: Vec<PathBuf>,
    queue_monitor: QueueMonitor,
    bundler: Bundler,
    sent: Sent,
    /// How many workers each task has lost.
    losses: Mutex<HashMap<String, u32>>,
}

impl Fleet {
    /// Nothing is sent yet.
    pub fn new(settings: &FleetSettings, paths: &[PathBuf]) -> Result<Self> {
        let connections = Connections::new(settings, own_name(), settings.patience.or(Some(PATIENCE)))?;
        let (queue_monitor, bundler, sent, losses) = Default::default();
        Ok(Self {
            connections: Arc::new(connections),
            queue: settings.queue.clone(),
            shared_options: settings.as_options(),
            paths: paths.into(),
            queue_monitor,
            bundler,
            sent,
            losses,
        })
    }

    /// Says why workers could not do this work on a branch, if they could not.
    pub fn check(&self, branching: &Branching) -> Result<()> {
        if let Some(glob) = branching.copy.first() {
            return Err(Error::usage(format!(
                "--copy {glob} names files that workers on other machines do not have"
            ))
            .with_hint("have --setup make or fetch them"));
        }
        if self.connections.transport.route()? == TransportKind::Storage
            && branching.branch.repository.is_shallow()?
        {
            return Err(Error::usage("a shallow clone cannot be sent as a bundle")
                .with_hint("run `git fetch --unshallow`, or use --git-remote"));
        }
        Ok(())
    }

    pub async fn reach(&self) -> Result<()> {
        self.connections.server.reach().await
    }

    /// Tells the attempts with these cursors to end their processes.
    pub async fn recall(&self, cursors: impl Iterator<Item = &Value>) -> Result<()> {
        let cursors = cursors.filter_map(|cursor| Cursor::deserialize(cursor).ok());
        join_all(cursors.map(|cursor| cursor.recall(&self.connections.server))).await.into_iter().collect()
    }

    /// Removes what a run has left in storage and on the git remote. It must have no attempts running.
    pub async fn tidy(&self, run: &str, repository: Option<&Repository>) -> Result<()> {
        if let Some(storage) = &self.connections.storage {
            storage.remove_run(run).await?;
        }
        match repository {
            Some(repository) => self.connections.transport.clear(repository, run).await,
            None => Ok(()),
        }
    }
}

#[async_trait]
impl Executor for Fleet {
    async fn execute(&self, assignment: Assignment, env: &WorkerEnv, host: &WorkerHost) -> Outcome {
        let _running = self.bundler.count_running();
        RemoteAttempt::new(self, &assignment, env, host).run().await
    }

    fn hold(&self) -> Option<Hold> {
        let server = self.connections.server.trouble().map(|_| Hold::NoServer);
        server.or_else(|| self.queue_monitor.is_waiting().then_some(Hold::NoWorker))
    }

    fn can_resume(&self, cursor: &Value) -> bool {
        Cursor::deserialize(cursor).is_ok()
    }

    fn cancel(&self, cursor: &Value) {
        if let Ok(cursor) = Cursor::deserialize(cursor) {
            let connections = Arc::clone(&self.connections);
            // If this fails, the attempt still ends at its next step, which nobody will admit.
            tokio::spawn(async move { cursor.recall(&connections.server).await });
        }
    }
}
