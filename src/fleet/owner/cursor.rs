//! How far the owner has followed an attempt. It is in the journal before any activity that depends on it starts.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::fleet::protocol::{ActivityInput, Continuation, OwnerReply, WorkQueue};
use crate::fleet::server::TemporalClient;
use crate::fleet::{envelope, nonce};
use crate::graph::Timestamp;
use crate::worker::{Assignment, Ticket};

/// How long a stop message waits for a worker that is unreachable.
const STOP_TIMEOUT: Duration = Duration::from_secs(60 * 60);

#[derive(Serialize, Deserialize)]
pub(super) struct Cursor {
    pub attempt: String,
    pub namespace: String,
    /// The name that its task queues start with.
    pub queue: String,
    #[serde(rename = "leg")]
    pub activity: u32,
    /// The id of its first activity, if it shares that with other attempts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bundle: Option<String>,
    pub sent_at: Timestamp,
    pub worker: Option<String>,
    /// Whether the worker uses an agent CLI, which the run may have left to it.
    pub is_agent: bool,
    /// How many of the worker's entries have been handled.
    #[serde(rename = "heard")]
    pub acknowledged: usize,
    /// The replies that the worker may not have received yet.
    pub answers: Vec<(usize, OwnerReply)>,
    /// A call that was admitted, and the activity that first carried its ticket, until a worker is known to have that.
    pub unclaimed: Option<(Ticket, u32)>,
}

impl Cursor {
    pub fn new(assignment: &Assignment, namespace: &str, queue: &str) -> Self {
        let task = crate::text::one_line(&assignment.caller.task, 100);
        Self {
            attempt: format!("{}/{task}/{}-{}", assignment.caller.run, assignment.event, nonce()),
            namespace: namespace.into(),
            queue: queue.into(),
            activity: 0,
            bundle: None,
            sent_at: crate::journal::now(),
            worker: None,
            is_agent: false,
            acknowledged: 0,
            answers: Vec::new(),
            unclaimed: None,
        }
    }

    /// The id of the current activity.
    pub fn activity_id(&self) -> String {
        let bundle = self.bundle.clone().filter(|_| self.activity == 0);
        bundle.unwrap_or_else(|| format!("{}/{}", self.attempt, self.activity))
    }

    /// Ends the attempt's processes. They may be running between activities, so its worker is also sent a stop
    /// message.
    pub async fn recall(self, server: &TemporalClient) -> Result<()> {
        server.cancel(&self.activity_id()).await?;
        let Some(worker) = &self.worker else { return Ok(()) };
        let id = format!("{}/stop", self.attempt);
        let continuation = Continuation {
            attempt: self.attempt,
            acknowledged: self.acknowledged,
            answers: Vec::new(),
            stop: true,
        };
        server
            .start(
                &id,
                WorkQueue::On(worker).name(&self.queue),
                envelope::wrap(&ActivityInput::Continue(continuation))?,
                STOP_TIMEOUT,
            )
            .await
    }

    /// A worker has, or may have, taken the current activity.
    pub fn mark_taken(&mut self) {
        self.unclaimed.take_if(|(_, activity)| *activity <= self.activity);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// If a cursor cannot be read, its attempt is abandoned.
    #[test]
    fn a_released_cursor_is_still_read() {
        let stored = json!({
            "attempt": "r/t/1", "namespace": "default", "queue": "ganger", "leg": 2, "sent_at": 1_700_000_000_000_i64,
            "worker": "w", "is_agent": false, "heard": 3, "answers": [[2, {"Ok": 5}]], "unclaimed": [5, 2],
        });
        assert_eq!(json!(Cursor::deserialize(&stored).unwrap()), stored);
    }
}
