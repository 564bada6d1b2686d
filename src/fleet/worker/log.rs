//! An attempt's entries for its owner, kept until the owner acknowledges them.

use std::collections::{HashMap, VecDeque};

use tokio::sync::oneshot;

use crate::engine::RemoteEvent;
use crate::error::Error;
use crate::fleet::envelope;
use crate::fleet::protocol::{ActivityReport, AttemptEnd, LogEntry, OwnerReply};
use crate::graph::{Failure, FailureKind, Timestamp};
use crate::journal::now;
use crate::worker::{Activity, Step};

/// Every heartbeat repeats the unacknowledged entries, so an activity ends once there are this many bytes of them.
pub(super) const BACKLOG_BYTES: usize = 256_000;
/// What a report takes besides its entries.
pub(super) const HEADER_BYTES: usize = 1000;
/// What a report takes besides each entry.
const FRAMING_BYTES: usize = 32;

#[derive(Default)]
pub(super) struct Log {
    first: usize,
    entries: VecDeque<Logged>,
    waiting: HashMap<usize, oneshot::Sender<OwnerReply>>,
    /// Set if there is a worktree: how many entries have their files in `work`. Another machine could not
    /// resume from a step whose files it lacks, so no step is reported before its files are uploaded.
    uploaded: Option<usize>,
    work: Option<String>,
    has_ended: bool,
    /// Why those files cannot be uploaded, until that has been reported.
    pub upload_error: Option<Error>,
}

struct Logged {
    at: Timestamp,
    entry: LogEntry,
    bytes: usize,
}

impl Log {
    pub fn new(has_worktree: bool) -> Self {
        Self { uploaded: has_worktree.then_some(0), ..Self::default() }
    }

    pub fn add(&mut self, entry: LogEntry, reply: Option<oneshot::Sender<OwnerReply>>) {
        if self.has_ended {
            return;
        }
        self.has_ended = matches!(entry, LogEntry::Ended(_));
        let number = self.len();
        self.waiting.extend(reply.map(|reply| (number, reply)));
        let bytes = serde_json::to_vec(&entry).map_or(0, |json| json.len()) + FRAMING_BYTES;
        self.entries.push_back(Logged { at: now(), entry, bytes });
    }

    pub fn acknowledge(&mut self, acknowledged: usize, answers: Vec<(usize, OwnerReply)>) {
        let count = acknowledged.saturating_sub(self.first).min(self.entries.len());
        self.entries.drain(..count);
        self.first += count;
        // The cause may have been fixed since. If not, the next try sets it again.
        self.upload_error = None;
        for (number, answer) in answers {
            if let Some(reply) = self.waiting.remove(&number) {
                _ = reply.send(answer);
            }
        }
    }

    /// The number of entries so far, if some are waiting for their files to be uploaded.
    pub fn pending_upload(&self) -> Option<usize> {
        (self.sendable().count() < self.entries.len()).then(|| self.len())
    }

    pub fn upload(&mut self, entries: usize, work: Option<String>) {
        self.uploaded = self.uploaded.map(|uploaded| uploaded.max(entries));
        (self.work, self.upload_error) = (work.or(self.work.take()), None);
    }

    /// Forgets the steps whose files will never reach the owner, so that they are done again.
    pub fn drop_pending_upload(&mut self) {
        let mut later = self.entries.split_off(self.sendable().count());
        later.retain(|logged| matches!(logged.entry, LogEntry::Event(_)) && !depends_on_files(&logged.entry));
        self.entries.append(&mut later);
        (self.uploaded, self.has_ended, self.upload_error) = (None, false, None);
        self.waiting.clear();
        self.add(LogEntry::Ended(AttemptEnd::Finished(Err(Failure::interrupted()))), None);
    }

    pub fn has_begun(&self) -> bool {
        self.len() > 0
    }

    pub fn bytes_of_first(&self, entries: usize) -> usize {
        self.entries.iter().take(entries).map(|logged| logged.bytes).sum()
    }

    pub fn awaits_reply(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// Whether the current activity should end.
    pub fn is_due(&self) -> bool {
        self.upload_error.is_some()
            || self.sendable().any(|logged| matches!(logged.entry, LogEntry::Request(_) | LogEntry::Ended(_)))
            || self.sendable().map(|logged| logged.bytes).sum::<usize>() > BACKLOG_BYTES
    }

    /// Ends the attempt if its next entry cannot be sent in `room`, and says whether it did.
    pub fn end_if_too_large(&mut self, room: usize) -> bool {
        let Some(bytes) = self.entries.front().map(|logged| logged.bytes).filter(|bytes| *bytes > room)
        else {
            return false;
        };
        *self = Self { first: self.first, work: self.work.take(), ..Self::default() };
        let failure = Failure::new(FailureKind::Refused, envelope::too_large("its output", bytes));
        self.add(LogEntry::Ended(AttemptEnd::Finished(Err(failure))), None);
        true
    }

    pub fn report(&self, worker: &str, mut room: usize) -> ActivityReport {
        let fits = |logged: &&Logged| room.checked_sub(logged.bytes).inspect(|left| room = *left).is_some();
        let entries =
            self.sendable().take_while(fits).map(|logged| (logged.at, logged.entry.clone())).collect();
        ActivityReport {
            worker: worker.into(),
            first: self.first,
            entries,
            work: self.work.clone(),
            took: None,
        }
    }

    fn sendable(&self) -> impl Iterator<Item = &Logged> {
        let is_sendable = |(number, logged): &(usize, &Logged)| {
            self.uploaded.is_none_or(|uploaded| *number < uploaded) || !depends_on_files(&logged.entry)
        };
        (self.first..).zip(&self.entries).take_while(is_sendable).map(|(_, logged)| logged)
    }

    fn len(&self) -> usize {
        self.first + self.entries.len()
    }
}

/// Whether a later attempt would take it to mean that some work is in the worktree.
fn depends_on_files(entry: &LogEntry) -> bool {
    matches!(
        entry,
        LogEntry::Event(
            RemoteEvent::UsedTool { .. } | RemoteEvent::Tracked(Activity::Ended(Ok(Step::Reply(_))))
        ) | LogEntry::Ended(_)
    )
}
