//! Reading a map's rows in input order, and sending them to an observer.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::error::{Error, Result};
use crate::graph::TaskState;
use crate::journal::{Item, Run};
use crate::record::Row;
use crate::run::{Event, Observer};

/// How often rows that have become ready are looked for.
const POLL: Duration = Duration::from_millis(50);

/// Sends every row as it stands, unless the run has none.
#[cfg(feature = "cli")]
pub(crate) fn send_rows(run: &Run, observer: &dyn Observer) -> Result<()> {
    crate::pattern::Pattern::from_stored(&run.record()?.pattern)?.rows().ok_or_else(super::has_no_rows)?;
    Cursor::new(run).send(false, observer).map(drop)
}

/// Sends rows as they become ready. It has a thread of its own, so that a slow reader holds up no worker.
pub(in crate::run) struct RowStream {
    /// Ends the stream, saying whether to leave out the rows that are not ready.
    end: mpsc::Sender<bool>,
    thread: JoinHandle<Result<()>>,
}

impl RowStream {
    /// Cancels `stop` if the rows can no longer be delivered, since more would be paid for in vain.
    pub fn start(run: Run, observer: Arc<dyn Observer>, stop: CancellationToken) -> Self {
        let (end, ended) = mpsc::channel();
        let thread = std::thread::spawn(move || {
            let stop_unless_ended = stop.drop_guard();
            let mut cursor = Cursor::new(&run);
            loop {
                match ended.recv_timeout(POLL) {
                    Err(RecvTimeoutError::Timeout) if cursor.send(true, &*observer)? => {}
                    Err(_) => return Ok(()),
                    Ok(only_ready) => {
                        stop_unless_ended.disarm();
                        return cursor.send(only_ready, &*observer).map(drop);
                    }
                }
            }
        });
        Self { end, thread }
    }

    pub fn finish(self, only_ready: bool) -> Result<()> {
        // The thread has already gone if the reader has.
        let _ = self.end.send(only_ready);
        self.thread.join().unwrap_or_else(|_| Err(Error::system("sending the rows crashed")))
    }
}

/// A place in a run's rows.
pub(in crate::run) struct Cursor<'a> {
    run: &'a Run,
    next: u64,
    pub rows: u64,
}

impl<'a> Cursor<'a> {
    pub fn new(run: &'a Run) -> Self {
        Self { run, next: 0, rows: 0 }
    }

    /// Visits the next page of rows, and returns whether there were any.
    pub fn advance(
        &mut self,
        only_ready: bool,
        mut visit: impl FnMut(&Row<'_>) -> Result<()>,
    ) -> Result<bool> {
        let page = self.run.read(|tx| tx.items_from(self.next, only_ready))?;
        for item in &page {
            visit(&row(item))?;
            (self.next, self.rows) = (item.position + 1, self.rows + 1);
        }
        Ok(!page.is_empty())
    }

    /// Returns whether they still have a reader.
    pub fn send(&mut self, only_ready: bool, observer: &dyn Observer) -> Result<bool> {
        loop {
            let has_sent = self.advance(only_ready, |row| {
                observer.observe(Event::Row(*row));
                Ok(())
            })?;
            let is_read = observer.flush()?;
            if !is_read || !has_sent {
                return Ok(is_read);
            }
        }
    }
}

pub(crate) fn row(item: &Item) -> Row<'_> {
    let status = match item.state {
        TaskState::Pending | TaskState::Running | TaskState::Waiting => "pending",
        TaskState::Skipped | TaskState::Cancelled => "skipped",
        TaskState::Succeeded => "succeeded",
        TaskState::Failed => "failed",
    };
    Row {
        index: item.position,
        input: &item.input,
        status,
        output: item.output.as_ref(),
        error: item.error.as_deref(),
        notes: &item.notes,
    }
}
