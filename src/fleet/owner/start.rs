//! An attempt's first activity: who may take it, and what it is given.

use std::time::Duration;

use super::remote_attempt::RemoteAttempt;
use crate::error::Result;
use crate::fleet::envelope;
use crate::fleet::protocol::{ActivityInput, AttemptSpec, Preadmitted, Requirements, WorkQueue, digest};
use crate::graph::{Failure, FailureKind};
use crate::model::remote::ANY;
use crate::tool::{Grants, MEMORY_TOOLS};
use crate::worker::{Host, Work, opening_request};

/// After this the attempt is requeued. Otherwise a dead run's tasks would be done, and paid for, whenever a
/// worker started.
const LONGEST_WAIT: Duration = Duration::from_secs(60 * 60);

impl RemoteAttempt<'_> {
    /// The inner error ends the attempt before any worker has been told of it.
    pub async fn send_start(&mut self) -> Result<Result<(), Failure>> {
        let connections = &self.fleet.connections;
        let commits = match &self.exchange {
            Some(exchange) => Some(exchange.open().await?),
            None => None,
        };
        let preadmitted = match self.preadmit().await {
            Ok(preadmitted) => preadmitted,
            Err(failure) => return Ok(Err(failure)),
        };
        let mut spec = AttemptSpec {
            attempt: self.cursor.attempt.clone(),
            assignment: self.assignment.clone(),
            backend: if let WorkQueue::For(backend) = self.queue() { Some(backend.into()) } else { None },
            preadmitted,
            needs: self.needs(),
            parent_context: self.env.parent_context.clone(),
            commits,
        };
        let version = if spec.assignment.pictures_mut().next().is_some() { 2 } else { 1 };
        let wrapped = envelope::wrap_as(version, &ActivityInput::Begin(Box::new(spec.clone())))?;
        let queue = self.queue_name();
        if self.is_one_call()
            && let Some(place) = self.fleet.bundler.join(&queue, &spec.attempt, wrapped.len())
        {
            self.cursor.bundle = Some(place.bundle.id.clone());
            self.record_start().await?;
            return self
                .bundle
                .insert(place.fill(spec))
                .start(connections, queue, LONGEST_WAIT)
                .await
                .map(Ok);
        }
        let input =
            envelope::post(wrapped, &self.assignment.caller.run, connections.storage.as_ref()).await?;
        if input.len() > envelope::MOST_BYTES {
            return Ok(Err(Failure::new(
                FailureKind::Refused,
                envelope::too_large("its input", input.len()),
            )));
        }
        self.start_activity(queue, input, LONGEST_WAIT).await.map(Ok)
    }

    /// Whether one call to a model is likely to be the whole attempt.
    pub fn is_one_call(&self) -> bool {
        matches!(&*self.assignment.work, Work::Ask(ask) if ask.tools.is_empty())
            && self.host.member.model().is_some()
    }

    pub fn queue(&self) -> WorkQueue<'_> {
        match (&*self.assignment.work, self.host.member.name()) {
            (Work::Run(_), _) => WorkQueue::Commands,
            (_, ANY) => WorkQueue::Any,
            (_, backend) => WorkQueue::For(backend),
        }
    }

    /// What the user is told when nobody takes it.
    pub fn no_worker_notice(&self) -> String {
        let (wanted, option) = match (self.queue(), self.host.member.delegate()) {
            (WorkQueue::For(backend), Some(_)) => (format!(" with {backend}"), format!("--serve {backend}")),
            (WorkQueue::For(backend), None) => (format!(" with {backend}"), format!("-m {backend}")),
            (WorkQueue::Commands, _) => (" that runs commands".into(), "--allow-commands".into()),
            _ => (String::new(), "-m MODEL".into()),
        };
        let (queue, shared) = (&self.cursor.queue, &self.fleet.shared_options);
        format!(
            "waiting for a worker{wanted} on the task queue {queue}; start one with `ganger worker {shared} {option}`"
        )
    }

    async fn preadmit(&mut self) -> Result<Option<Preadmitted>, Failure> {
        let opening =
            self.host.member.model().and_then(|model| opening_request(self.assignment, model.profile()));
        let Some(request) = opening else {
            return Ok(None);
        };
        let ticket = self.host.admit(&request).await?;
        self.cursor.unclaimed = Some((ticket, 0));
        Ok(Some(Preadmitted { ticket, request: digest(&request) }))
    }

    fn needs(&self) -> Requirements {
        let Grants { write, shell, web, .. } = self.env.grants;
        let named = self.assignment.work.ask().into_iter().flat_map(|ask| &ask.tools);
        let shared = named.filter(|name| MEMORY_TOOLS.contains(&name.as_str()));
        Requirements {
            paths: self.fleet.paths.iter().map(|path| path.to_string_lossy().into_owned()).collect(),
            write,
            shell,
            web,
            owners_tools: shared
                .filter_map(|name| self.env.tools.get(name))
                .map(|tool| (tool.spec(), tool.only_reads()))
                .collect(),
        }
    }
}
