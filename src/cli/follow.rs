//! `wait`, `status --watch` and `cancel`: what can be done with a run that another process owns.

use std::io::IsTerminal;
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use super::args::{RunArg, WaitArgs};
use super::session::Setup;
use super::signals::Signaller;
use super::summary::Summary;
use super::{Exit, background, deliver, find_run, fleet, terminal};
use crate::error::{Error, Result};
use crate::graph::RunStatus;
use crate::journal::{Command, Run};
use crate::pattern::Pattern;
use crate::text::span;

const REDRAW: Duration = Duration::from_millis(250);
/// Off a terminal every change is a line, so fewer are shown.
const PLAIN_LINE: Duration = Duration::from_secs(1);

pub(super) fn wait(args: &WaitArgs) -> Result<Exit> {
    let run = find_run(&args.run.run)?;
    let has_ended = Departure::of(&run).comes_within(args.timeout.unwrap_or(Duration::MAX))?;
    let summary = Summary::of(&run)?;
    let record = run.record()?;
    if args.run.json {
        terminal::print_json(&summary)?;
    } else if has_ended {
        let pattern = Pattern::from_stored(&record.pattern)?;
        let setup = serde_json::from_value::<Setup>(record.settings).ok();
        if pattern.is_rows() && setup.is_some_and(|setup| setup.destination.is_stdout()) {
            deliver::print_rows(&run)?;
        } else {
            deliver::print_answer(&pattern, summary.result())?;
        }
    }
    if !args.quiet || summary.status() != RunStatus::Succeeded {
        terminal::say(&summary.closing(summary.elapsed()));
    }
    if !has_ended {
        let waited = span(args.timeout.unwrap_or_default());
        terminal::say(&terminal::hint(&format!(
            "it goes on after these {waited}; `ganger wait {}` waits again",
            run.id
        )));
        return Ok(Exit::TimedOut);
    }
    background::last_error(&run)?.map_or(Ok(summary.status().into()), Err)
}

pub(super) fn watch(args: &RunArg) -> Result<Exit> {
    let run = find_run(&args.run)?;
    let departure = Departure::of(&run);
    let is_live = std::io::stdout().is_terminal() && !args.json;
    let (mut shown, mut shown_at) = (String::new(), None);
    loop {
        let summary = Summary::of(&run)?;
        let has_ended = summary.status() != RunStatus::Running;
        let change = Some(summary.updated_at());
        if is_live {
            let view = [summary.report()].into_iter().chain(summary.working(&run)?);
            shown = terminal::redraw(&shown, &Vec::from_iter(view).join("\n"), has_ended)?;
        } else if has_ended || shown_at != change {
            let line = if has_ended { summary.report() } else { summary.standing() };
            if args.json { terminal::print_json(&summary) } else { terminal::print(&line) }?;
        }
        shown_at = change;
        if has_ended {
            return Ok(Exit::Succeeded);
        }
        if departure.comes_within(if is_live { REDRAW } else { PLAIN_LINE })?
            && run.record()?.status == RunStatus::Running
        {
            // Another owner has taken it up.
            return watch(args);
        }
    }
}

pub(super) async fn cancel(args: &RunArg) -> Result<Exit> {
    let run = find_run(&args.run)?;
    let owned = loop {
        if let Some(owned) = run.clone().try_own()? {
            break owned;
        }
        run.send(&Command::Cancel)?;
        if !Departure::of(&run).comes_within(PLAIN_LINE)? {
            terminal::say(&format!("asked run {} to stop; waiting for its workers to end", run.id));
            run.wait_for_owner()?;
        }
    };
    // Its owner may have died, or the run may have been paused: either way nobody else will do this.
    fleet::recall(&run).await;
    // Any write would move the end of a run that has already ended.
    let is_open =
        matches!(run.record()?.status, RunStatus::Running | RunStatus::Paused | RunStatus::Interrupted);
    if is_open || run.has_been_sent(None)? {
        owned.write(|tx| tx.take_commands().and_then(|_| tx.cancel()))?;
    }
    let record = run.record()?;
    if let Ok(setup) = serde_json::from_value::<Setup>(record.settings)
        && let Some(folder) =
            setup.settings.text("signals")?.filter(|_| record.status == RunStatus::Cancelled)
    {
        Signaller::create(&Path::new(&record.folder).join(folder), &run.id)?.catch_up(&run)?;
    }
    drop(owned);
    let summary = Summary::of(&run)?;
    if summary.status() != RunStatus::Cancelled {
        terminal::say(&terminal::note("it had already ended"));
    }
    terminal::say(&summary.closing(summary.elapsed()));
    if args.json {
        terminal::print_json(&summary)?;
    }
    Ok(Exit::Succeeded)
}

/// The moment that a run's owner lets go of it. The system wakes us then, so nothing is polled.
struct Departure(mpsc::Receiver<Result<()>>);

impl Departure {
    fn of(run: &Run) -> Self {
        let (run, (sender, receiver)) = (run.clone(), mpsc::channel());
        std::thread::spawn(move || sender.send(run.wait_for_owner()));
        Self(receiver)
    }

    fn comes_within(&self, time: Duration) -> Result<bool, Error> {
        match self.0.recv_timeout(time) {
            Ok(waited) => waited.map(|()| true),
            Err(cause) => Ok(cause == mpsc::RecvTimeoutError::Disconnected),
        }
    }
}
