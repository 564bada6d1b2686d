//! Reading a map's rows in input order, and sending them to an observer.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::has_no_rows;
use super::shape::{Form, RowOptions, Shape};
use crate::error::{Error, Result};
use crate::graph::TaskState;
use crate::journal::{Item, Run};
use crate::pattern::{Behavior, Map, Pattern};
use crate::record::Row;
use crate::run::setup::Setup;
use crate::run::{Event, Observer};

/// How often rows that have become ready are looked for.
const POLL: Duration = Duration::from_millis(50);
const PICKED_PAGE: usize = 200;

/// Sends every row as it stands, unless the run has none.
#[cfg(feature = "cli")]
pub(crate) fn send_rows(run: &Run, options: &RowOptions, observer: &dyn Observer) -> Result<()> {
    let mut reader = RowReader::new(run, options, Form::Nested)?;
    reader.send(false, observer)?;
    reader.shape.note().iter().for_each(|note| observer.note(note));
    Ok(())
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
            let mut reader = RowReader::new(&run, &RowOptions::default(), Form::Nested)?;
            loop {
                match ended.recv_timeout(POLL) {
                    Err(RecvTimeoutError::Timeout) if reader.send(true, &*observer)? => {}
                    Err(_) => return Ok(()),
                    Ok(only_ready) => {
                        stop_unless_ended.disarm();
                        return reader.send(only_ready, &*observer).map(drop);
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

/// Reads a run's rows in order, a page at a time.
pub(crate) struct RowReader<'a> {
    run: &'a Run,
    map: Arc<Map>,
    pub shape: Shape,
    picked: Option<Arc<[u64]>>,
    /// The position of the next item or group, or its place among those that are picked.
    pub next: u64,
}

impl<'a> RowReader<'a> {
    /// What `options` leaves unset is as the run was started with.
    pub fn new(run: &'a Run, options: &RowOptions, form: Form) -> Result<Self> {
        let record = run.record()?;
        let Pattern::Map(map) = Pattern::from_stored(&record.pattern)? else { return Err(has_no_rows()) };
        let options = options.or(&Setup::of(&record)?.destination.rows);
        let mut shape = Shape::new(&map.rows().ok_or_else(has_no_rows)?, &options, form)?;
        if !shape.is_grouped {
            shape.layout.details = run.read(Map::details)?;
        }
        Ok(Self { run, map, shape, picked: options.picked, next: 0 })
    }

    /// The next rows, which a filter may have left empty. `None` once there are no more, or no more that are ready.
    pub fn next_page(&mut self, only_ready: bool) -> Result<Option<Vec<Item>>> {
        let items = self.run.read(|tx| {
            let mut items = match &self.picked {
                _ if self.shape.is_grouped => {
                    return self.map.groups_from(tx, self.next, only_ready, self.shape.form == Form::Table);
                }
                Some(picked) => {
                    let page = picked.iter().skip(self.next as usize).take(PICKED_PAGE);
                    page.map(|position| tx.item(*position)).collect::<Result<_>>()?
                }
                None => tx.items_from(self.next, only_ready)?,
            };
            self.map.hold_undecided(tx, &mut items, only_ready).map(|()| items)
        })?;
        let Some(last) = items.last() else { return Ok(None) };
        self.next = if self.picked.is_some() { self.next + items.len() as u64 } else { last.position + 1 };
        let mut rows = Vec::with_capacity(items.len());
        items.into_iter().try_for_each(|item| self.shape.apply(item, &mut rows))?;
        Ok(Some(rows))
    }

    /// Returns whether they still have a reader.
    pub(in crate::run) fn send(&mut self, only_ready: bool, observer: &dyn Observer) -> Result<bool> {
        loop {
            let page = self.next_page(only_ready)?;
            page.iter().flatten().for_each(|item| observer.observe(Event::Row(row(item))));
            let is_read = observer.flush()?;
            if !is_read || page.is_none() {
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
        extras: &item.extras,
    }
}
