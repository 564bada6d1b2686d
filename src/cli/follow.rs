//! `wait`, `status --watch` and `cancel`: what can be done with a run that another process owns.

use std::io::IsTerminal;
use std::sync::Arc;
use std::time::Duration;

use super::args::{RunArg, WaitArgs};
use super::interrupts::Interrupts;
use super::summary::Report;
use super::view::{Stdout, View, print_result};
use super::{Exit, events, find_run, terminal};
use crate::error::{Error, Result};
use crate::graph::RunStatus;
use crate::pattern::Pattern;
use crate::run::{self, Event, Observer, OwnerExit, Runner, Summary};
use crate::text::span;

const REDRAW: Duration = Duration::from_millis(250);
/// Off a terminal every change is a line, so fewer are shown.
const PLAIN_LINE: Duration = Duration::from_secs(1);

/// Batches go on without an owner, but only an owner can collect them, so one is started in the background.
pub(super) fn collect_batches(args: &WaitArgs) -> Result<()> {
    // `wait` itself says what is wrong with the name.
    let Ok(run) = find_run(&args.run.run) else { return Ok(()) };
    if run.read(|tx| tx.uncollected_batches())?.is_empty() {
        return Ok(());
    }
    let Some(owned) = run.try_own()? else { return Ok(()) };
    let runner = Runner::new(Arc::new(()));
    super::with_workers(async {
        runner.take_up_batches(owned).await?.detach().await.map(|_| Exit::Succeeded)
    })
    .map(drop)
}

pub(super) fn wait(args: &WaitArgs) -> Result<Exit> {
    if args.events {
        events::open();
        Interrupts::listen();
    }
    let run = &find_run(&args.run.run)?;
    let view = View::plain(if args.run.json { Stdout::Summary } else { Stdout::Result });
    let ended = run::follow(run, args.timeout.unwrap_or(Duration::MAX), &view)?;
    let has_ended = ended.is_some();
    let summary = &ended.map_or_else(|| Summary::of(run), Ok)?;
    let (report, error) = (Report { summary, run }, run.read(|tx| tx.owners_error())?);
    if !args.events {
        print_result(summary, if has_ended || args.run.json { view.stdout } else { Stdout::Nothing })?;
        if has_ended && !args.quiet {
            let pattern = Pattern::from_stored(&summary.record.pattern)?;
            run.read(|tx| pattern.closing_note(tx))?
                .iter()
                .for_each(|note| terminal::say(&terminal::inert(note)));
        }
        if !args.quiet || summary.record.status != RunStatus::Succeeded {
            terminal::say(&report.closing(report.record.elapsed()));
        }
    }
    if !has_ended && args.events && terminal::reader_has_left() {
        terminal::say(&terminal::note(&format!("nothing reads stdout; run {} goes on", run.id)));
        return Ok(Exit::Interrupted);
    }
    if !has_ended {
        let waited = span(args.timeout.unwrap_or_default());
        let hint = format!("it goes on after these {waited}; `ganger wait {}` waits again", run.id);
        terminal::say(&terminal::hint(&hint));
        events::fail(
            &Error::usage(format!("run {} is still running", run.id)).with_hint(hint),
            Exit::TimedOut,
        );
        return Ok(Exit::TimedOut);
    }
    error.map_or(Ok(()), Err)?;
    view.observe(Event::Ended { summary });
    view.flush().map(|_| summary.record.status.into())
}

pub(super) fn watch(args: &RunArg) -> Result<Exit> {
    let run = &find_run(&args.run)?;
    let owner_exit = OwnerExit::of(run);
    let is_live = std::io::stdout().is_terminal() && !args.json;
    let (mut shown, mut shown_at) = (String::new(), None);
    loop {
        let summary = &Summary::of(run)?;
        let (report, change) = (Report { summary, run }, Some(summary.record.updated_at));
        let has_ended = summary.record.status != RunStatus::Running;
        if is_live {
            let view = [report.report()].into_iter().chain(report.working()?);
            shown = terminal::redraw(&shown, &Vec::from_iter(view).join("\n"), has_ended)?;
        } else if has_ended || shown_at != change {
            let line = if has_ended { report.report() } else { summary.record.progress.to_string() };
            if args.json { terminal::print_json(summary) } else { terminal::print(&line) }?;
        }
        shown_at = change;
        if has_ended {
            return Ok(Exit::Succeeded);
        }
        if owner_exit.comes_within(if is_live { REDRAW } else { PLAIN_LINE })?
            && run.record()?.status == RunStatus::Running
        {
            // Another owner has taken it up.
            return watch(args);
        }
    }
}

pub(super) async fn cancel(args: &RunArg) -> Result<Exit> {
    let run = &find_run(&args.run)?;
    run::cancel(run.clone(), Arc::new(View::plain(Stdout::Nothing))).await?;
    let report = Report { summary: &Summary::of(run)?, run };
    if report.record.status != RunStatus::Cancelled {
        terminal::say(&terminal::note("it had already ended"));
    }
    terminal::say(&report.closing(report.record.elapsed()));
    if args.json {
        terminal::print_json(report.summary)?;
    }
    Ok(Exit::Succeeded)
}
