//! The commands that look at the store: `runs`, `status`, `result` and `rm`.

use std::io;

use serde_json::Value;

use super::args::{ResultArgs, RmArgs, RunArg, RunsArgs};
use super::summary::Report;
use super::view::{Stdout, View, print_result};
use super::{Exit, find_run, monitor, terminal};
use crate::error::{Error, Result};
use crate::journal::{Run, RunTx};
use crate::pattern::Pattern;
use crate::record::write_json_line;
use crate::run::{self, RowOptions, Summary, call_line, task_line, users_store};

pub(super) fn runs(args: &RunsArgs) -> Result<Exit> {
    let runs = users_store()?.runs(args.limit)?;
    let summaries: Vec<_> = runs.iter().map(Summary::of).collect::<Result<_>>()?;
    if args.json {
        terminal::print_json(&summaries)?;
    } else if summaries.is_empty() {
        terminal::say("There are no runs yet. Start one with `ganger run` or `ganger map`.");
    } else {
        let heading = ["RUN", "STATUS", "TASKS", "COST", "STARTED", "COMMAND"].map(str::to_owned);
        let rows = summaries.iter().zip(&runs).map(|(summary, run)| Report { summary, run }.cells());
        terminal::print(&terminal::table(&Vec::from_iter([heading].into_iter().chain(rows))))?;
    }
    Ok(Exit::Succeeded)
}

pub(super) fn status(args: &RunArg) -> Result<Exit> {
    let run = &find_run(&args.run)?;
    let report = Report { summary: &Summary::of(run)?, run };
    if args.json { terminal::print_json(report.summary) } else { terminal::print(&report.report()) }?;
    Ok(Exit::Succeeded)
}

pub(super) fn result(args: &ResultArgs) -> Result<Exit> {
    let run = find_run(&args.run)?;
    let record = run.record()?;
    let pattern = Pattern::from_stored(&record.pattern)?;
    let view = View::plain(Stdout::Result);
    let mut options = RowOptions { filter: args.filter.clone(), ..args.shape.options() };
    options.wants_records = args.rows || options.explode.is_some() || options.keep.is_some();
    if args.json {
        terminal::print_json(&Summary::of(&run)?)?;
    } else if args.tasks {
        print_tasks(&run)?;
    } else if args.monitor {
        monitor::print_summary(&run.read(|tx| pattern.monitor_summary(tx))?, false)?;
    } else if args.calls {
        print_calls(&run)?;
    } else if let Some(file) = &args.output {
        run::export(&run, file, args.csv_exact, &options, &view)?;
    } else if options.wants_records || options.filter.is_some() || pattern.is_rows() {
        run::send_rows(&run, &options, &view)?;
    } else if record.result.is_some() {
        print_result(&Summary::of(&run)?, Stdout::Result)?;
    } else {
        let (id, status) = (&run.id, <&str>::from(record.status));
        return Err(Error::system(format!("run {id} has no answer: its status is {status}")).with_hint(
            format!("`ganger status {id}` says why, and `ganger result {id} --tasks` prints what is done"),
        ));
    }
    Ok(Exit::Succeeded)
}

/// Prints the JSON lines of each page that `next_page` gives, until one is empty.
fn print_pages(run: &Run, mut next_page: impl FnMut(&RunTx<'_>) -> Result<Vec<Value>>) -> Result<()> {
    loop {
        let page = run.read(&mut next_page)?;
        let mut out = io::BufWriter::new(io::stdout().lock());
        let written = page.iter().try_for_each(|line| write_json_line(&mut out, line));
        if !terminal::is_still_read(written.and_then(|()| io::Write::flush(&mut out)))? || page.is_empty() {
            return Ok(());
        }
    }
}

fn print_tasks(run: &Run) -> Result<()> {
    let mut after = None;
    print_pages(run, |tx| {
        let tasks = tx.tasks_after(after)?;
        after = tasks.last().map(|task| task.id);
        tasks.into_iter().map(|task| task_line(tx, task)).collect()
    })
}

fn print_calls(run: &Run) -> Result<()> {
    let mut after = None;
    print_pages(run, |tx| {
        let calls = tx.entries_after(after)?;
        after = calls.last().map(|call| call.step);
        Ok(calls.iter().map(call_line).collect())
    })
}

pub(super) async fn remove(args: &RmArgs) -> Result<Exit> {
    let journal = users_store()?;
    let runs = if args.merged { run::merged_runs(&journal)? } else { args.runs.clone() };
    if runs.is_empty() {
        terminal::say(&terminal::note("no run has all its work in the current branch"));
        return Ok(Exit::Succeeded);
    }
    run::remove(&journal, &runs, args.force, &View::plain(Stdout::Nothing)).await.map(|()| Exit::Succeeded)
}
