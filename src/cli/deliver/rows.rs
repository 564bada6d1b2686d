//! Reading a map's rows in input order, and printing them.

use std::io::{self, BufWriter, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::cli::terminal;
use crate::error::{Error, Result};
use crate::graph::{Ending, TaskState};
use crate::journal::{Item, Run};
use crate::record::{Row, write_json_line};

/// How often rows that have become ready are looked for.
const POLL: Duration = Duration::from_millis(50);

pub(in crate::cli) fn print_rows(run: &Run) -> Result<()> {
    Cursor::new(run).print(false).map(drop)
}

/// Prints rows as they become ready. It has a thread of its own, so that a slow reader holds up no worker.
pub(in crate::cli) struct RowStream {
    /// Ends the stream, saying whether to leave out the rows that are not ready.
    end: mpsc::Sender<bool>,
    thread: JoinHandle<Result<()>>,
}

impl RowStream {
    /// Cancels `stop` if the rows can no longer be printed, since more would be paid for in vain.
    pub fn start(run: Run, stop: CancellationToken) -> Self {
        let (end, ended) = mpsc::channel();
        let thread = std::thread::spawn(move || {
            let stop_unless_ended = stop.drop_guard();
            let mut cursor = Cursor::new(&run);
            loop {
                match ended.recv_timeout(POLL) {
                    Err(RecvTimeoutError::Timeout) if cursor.print(true)? => {}
                    Err(_) => return Ok(()),
                    Ok(only_ready) => {
                        stop_unless_ended.disarm();
                        return cursor.print(only_ready).map(drop);
                    }
                }
            }
        });
        Self { end, thread }
    }

    pub fn finish(self, ending: &Ending) -> Result<()> {
        // The thread has already gone if stdout has.
        let _ = self.end.send(matches!(ending, Ending::Interrupted | Ending::Cancelled));
        self.thread.join().unwrap_or_else(|_| Err(Error::system("printing the rows crashed")))
    }
}

/// A place in a run's rows.
pub(super) struct Cursor<'a> {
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

    /// Returns whether stdout still has a reader.
    fn print(&mut self, only_ready: bool) -> Result<bool> {
        let mut out = BufWriter::new(io::stdout().lock());
        let mut is_read = true;
        while is_read
            && self.advance(only_ready, |row| {
                is_read &= terminal::is_still_read(write_json_line(&mut out, row))?;
                Ok(())
            })?
        {}
        Ok(is_read && terminal::is_still_read(out.flush())?)
    }
}

pub(in crate::cli) fn row(item: &Item) -> Row<'_> {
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
    }
}
