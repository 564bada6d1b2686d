//! Handing over what a run produced: its answer, or its rows in input order, on stdout or in a file.

use std::collections::HashSet;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::{build, monitor, terminal};
use crate::error::{Error, Result};
use crate::graph::{Ending, TaskState};
use crate::journal::{Item, Run};
use crate::monitor::MonitorSummary;
use crate::pattern::{BuildReport, Pattern};
use crate::record::{Inputs, OutputFormat, Row, RowWriter, check_writable, write_json_line};
use crate::text::counted;

/// How often rows that have become ready are looked for.
const POLL: Duration = Duration::from_millis(50);

/// Where a map's rows go, and the files that they must never replace.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Destination {
    file: Option<PathBuf>,
    inputs: Vec<String>,
}

impl Destination {
    /// For a new run, whose open inputs include a file that came as stdin.
    pub fn new(inputs: &Inputs, file: Option<&Path>) -> Result<Self> {
        let absolute = inputs.paths().filter_map(|input| std::path::absolute(input).ok());
        let names = absolute.map(|input| input.to_string_lossy().into_owned()).collect();
        Ok(Self { file: file.map(|file| checked(file, inputs.contains(file))).transpose()?, inputs: names })
    }

    /// Sends the rows to `file`, if one is given, and checks that they can go where they are going.
    pub fn writing(self, file: Option<&Path>) -> Result<Self> {
        let is_input =
            |file| self.inputs.iter().any(|input| same_file::is_same_file(input, file).unwrap_or(false));
        let file = file.or(self.file.as_deref()).map(|file| checked(file, is_input(file))).transpose()?;
        Ok(Self { file, ..self })
    }

    /// Refuses more rows than the file can hold.
    pub fn check_room(&self, rows: u64) -> Result<()> {
        self.file.as_ref().map_or(Ok(()), |file| OutputFormat::of(file)?.check_room(rows))
    }

    pub fn is_stdout(&self) -> bool {
        self.file.is_none()
    }

    pub fn has_no_rows() -> Error {
        Error::usage("this run has one answer, not rows")
            .with_hint("the answer goes to stdout: keep it with > FILE")
    }

    /// Writes the file, if there is one, and says so.
    pub fn export(&self, run: &Run, pattern: &Pattern) -> Result<Option<String>> {
        let Some(file) = &self.file else { return Ok(None) };
        let Pattern::Map(map) = pattern else { return Err(Self::has_no_rows()) };
        let is_table = OutputFormat::of(file)? != OutputFormat::Jsonl;
        let mut fields = map.output_fields().filter(|_| is_table);
        // A schema may allow keys that it does not list. If any turn up, start over with columns for them.
        let (writer, rows) = loop {
            let mut writer = RowWriter::create(file, &map.layout, fields.as_deref())?;
            let mut known: HashSet<String> = fields.iter().flatten().cloned().collect();
            let columns = known.len();
            let mut cursor = Cursor::new(run);
            while cursor.advance(false, |row| {
                if let (Some(fields), Some(Value::Object(output))) = (&mut fields, row.output) {
                    fields.extend(output.keys().filter(|key| known.insert(key.to_string())).cloned());
                }
                writer.write(row)
            })? {}
            if known.len() == columns {
                break (writer, cursor.rows);
            }
        };
        if let Some(cut) = writer.finish()? {
            terminal::say(&terminal::note(&cut));
        }
        let here = std::env::current_dir().unwrap_or_default();
        Ok(Some(format!(
            "wrote {} to {}",
            counted(rows, "row"),
            file.strip_prefix(here).unwrap_or(file).display()
        )))
    }
}

/// The absolute path of a file that rows may be written to.
fn checked(file: &Path, is_an_input: bool) -> Result<PathBuf> {
    if is_an_input {
        return Err(Error::usage(format!(
            "{} is an input, and an input is never overwritten",
            file.display()
        ))
        .with_hint("give -o another name"));
    }
    OutputFormat::of(file)?;
    check_writable(file)?;
    Ok(std::path::absolute(file).unwrap_or_else(|_| file.into()))
}

pub(super) fn print_answer(pattern: &Pattern, answer: Option<&Value>) -> Result<()> {
    if let (Pattern::Job(_), Some(Ok(summary))) = (pattern, answer.map(MonitorSummary::deserialize)) {
        return monitor::print_summary(&summary, false);
    }
    if let (Pattern::Build(_), Some(Ok(report))) = (pattern, answer.map(BuildReport::deserialize)) {
        return build::print_report(&report);
    }
    match answer {
        Some(result) if matches!(pattern, Pattern::Plan(_)) => super::plan::print_result(result),
        Some(Value::String(text)) => terminal::print(&terminal::inert(text)),
        Some(other) => terminal::print_json(other),
        None => Ok(()),
    }
}

pub(super) fn print_rows(run: &Run) -> Result<()> {
    Cursor::new(run).print(false).map(drop)
}

/// Prints rows as they become ready. It has a thread of its own, so that a slow reader holds up no worker.
pub(super) struct RowStream {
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
struct Cursor<'a> {
    run: &'a Run,
    next: u64,
    rows: u64,
}

impl<'a> Cursor<'a> {
    fn new(run: &'a Run) -> Self {
        Self { run, next: 0, rows: 0 }
    }

    /// Visits the next page of rows, and returns whether there were any.
    fn advance(&mut self, only_ready: bool, mut visit: impl FnMut(&Row<'_>) -> Result<()>) -> Result<bool> {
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

pub(super) fn row(item: &Item) -> Row<'_> {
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
