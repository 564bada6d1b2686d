//! A run that another process owns: its events as the journal shows them, and answers to its questions.

use std::collections::HashSet;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::deliver::{Form, RowOptions, RowReader, are_rows_wanted};
use super::event::{Opening, Standing, Started, send_questions};
use super::setup::Setup;
use super::{Event, Observer, Summary};
use crate::error::Result;
use crate::graph::PauseReason;
use crate::journal::Run;
use crate::pattern::Pattern;

const POLL: Duration = Duration::from_millis(100);

/// Sends the run's start, progress, questions and rows until its owner has gone. Returns its summary,
/// or `None` if the time is up or the observer stops reading before that.
pub(crate) fn follow(run: &Run, timeout: Duration, observer: &dyn Observer) -> Result<Option<Summary>> {
    let (exit, started) = (OwnerExit::of(run), Instant::now());
    let (mut asked, mut seen, mut has_ended) = (HashSet::new(), None, false);
    let record = run.record()?;
    observer.observe(Event::Started(Started {
        run: &run.id,
        name: record.name.as_deref(),
        opening: Opening::Followed,
        records: record.progress.items.total,
        tasks: record.progress.tasks.total,
        tasks_done: record.progress.tasks.settled(),
        workers: None,
        model: None,
        supervisor: None,
    }));
    let wants_rows = are_rows_wanted(&Setup::of(&record)?, &Pattern::from_stored(&record.pattern)?, observer);
    let mut rows =
        wants_rows.then(|| RowReader::new(run, &RowOptions::default(), Form::Nested)).transpose()?;
    loop {
        let sequence = Some(run.read(|tx| tx.sequence())?);
        if std::mem::replace(&mut seen, sequence) != sequence {
            observer.observe(Event::Progress(Standing { progress: run.record()?.progress, hold: None }));
            send_questions(run, &mut asked, observer)?;
            // Rows that are wanted only as the result wait for the end, so that a timeout leaves no part of one.
            if let Some(rows) = rows.as_mut().filter(|_| observer.wants_rows(false)) {
                rows.send(true, observer)?;
            }
        }
        if has_ended {
            break;
        }
        has_ended = exit.comes_within(POLL)?;
        if !has_ended && (!observer.flush()? || started.elapsed() >= timeout) {
            return Ok(None);
        }
    }
    let summary = Summary::of(run)?;
    rows.map(|mut rows| rows.send(false, observer)).transpose()?;
    Ok(Some(summary))
}

/// Answers one of a run's questions, and returns whether the run had paused for them and can now be resumed.
pub(crate) fn answer(run: &Run, question: &str, text: &str) -> Result<bool> {
    run.answer(question, text)?;
    let has_paused = run.record()?.pause.is_some_and(|pause| pause.reason == PauseReason::Question);
    let can_go_on = has_paused && run.read(|tx| tx.open_questions())?.is_empty();
    if can_go_on {
        wait_for_last_writes(run)?;
    }
    Ok(can_go_on)
}

/// An owner writes its files after the run has ended. The wait is bounded, since another may take its place.
pub(crate) fn wait_for_last_writes(run: &Run) -> Result<()> {
    OwnerExit::of(run).comes_within(Duration::from_secs(5)).map(drop)
}

/// The moment that a run's owner lets go of it. The system wakes us then, so it is seen at once.
pub(crate) struct OwnerExit(mpsc::Receiver<Result<()>>);

impl OwnerExit {
    pub fn of(run: &Run) -> Self {
        let (run, (sender, receiver)) = (run.clone(), mpsc::channel());
        std::thread::spawn(move || sender.send(run.wait_for_owner()));
        Self(receiver)
    }

    pub fn comes_within(&self, time: Duration) -> Result<bool> {
        match self.0.recv_timeout(time) {
            Ok(waited) => waited.map(|()| true),
            Err(cause) => Ok(cause == RecvTimeoutError::Disconnected),
        }
    }
}
