//! The command line. It turns arguments into calls to `run`, and renders what comes back. Results go to stdout and
//! all else to stderr.

mod args;
mod audit;
mod check;
mod completions;
mod doctor;
mod drive;
mod events;
mod findings;
mod fleet;
mod follow;
mod inspect;
mod interrupts;
mod live;
mod memory;
mod monitor;
mod options;
mod progress;
mod prompts;
#[cfg(test)]
mod python_keywords;
mod quality;
mod questions;
#[cfg(test)]
mod reference;
mod serve;
mod start;
mod stats;
mod steer;
mod summary;
mod terminal;
#[cfg(test)]
mod tests;
mod trace;
mod view;

use std::process::ExitCode;

use clap::Parser;

use args::{Cli, Command};

use crate::error::{Error, ErrorKind, Result};
use crate::graph::RunStatus;
use crate::journal::Run;
use crate::run::{self, users_store};

/// The exit codes. Scripts depend on them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Exit {
    Succeeded = 0,
    Failed = 1,
    Usage = 2,
    Partial = 3,
    Paused = 4,
    TimedOut = 124,
    Interrupted = 130,
}

impl From<RunStatus> for Exit {
    fn from(status: RunStatus) -> Self {
        match status {
            RunStatus::Succeeded => Self::Succeeded,
            RunStatus::Failed => Self::Failed,
            RunStatus::Partial => Self::Partial,
            RunStatus::Paused => Self::Paused,
            RunStatus::Running | RunStatus::Cancelled | RunStatus::Interrupted => Self::Interrupted,
        }
    }
}

/// Runs the `ganger` command with this process's arguments.
pub fn main() -> ExitCode {
    if let Some(exit) = crate::subprocess::init() {
        return exit;
    }
    crate::journal::on_long_wait(|| {
        terminal::say(&terminal::note(
            "waiting for the store, which another process is writing to; if that one is suspended, continue or end it",
        ));
    });
    #[cfg(unix)]
    interrupts::survive_file_limit();
    let exit = perform(parse_arguments().command).unwrap_or_else(|error| {
        let exit = match error.kind() {
            ErrorKind::Usage => Exit::Usage,
            ErrorKind::System | ErrorKind::Failed => Exit::Failed,
            ErrorKind::Paused => Exit::Paused,
            ErrorKind::Cancelled => Exit::Interrupted,
        };
        events::fail(&error, exit);
        terminal::error(&error);
        exit
    });
    ExitCode::from(exit as u8)
}

/// A program that asks for events gets one for a wrong argument too.
fn parse_arguments() -> Cli {
    Cli::try_parse().unwrap_or_else(|fault| {
        if fault.use_stderr() && std::env::args_os().any(|argument| argument == "--events") {
            let text = fault.to_string();
            let message = text.split("\n\nUsage:").next().unwrap_or(&text).trim_start_matches("error: ");
            events::open();
            events::fail(&Error::usage(message.trim()).with_hint("--help lists the options"), Exit::Usage);
        }
        fault.exit()
    })
}

fn perform(command: Command) -> Result<Exit> {
    match command {
        Command::Run(args) => with_workers(start::run(*args)),
        Command::Map(args) => with_workers(start::map(*args)),
        Command::Spawn(args) => with_workers(start::spawn(*args)),
        Command::Plan(args) => with_workers(start::plan(*args)),
        Command::Answer(args) => questions::answer(&args),
        Command::Build(args) => with_workers(start::build(*args)),
        Command::Resume(args) => with_workers(start::resume(*args)),
        Command::Doctor(args) => with_workers(doctor::doctor(*args)),
        Command::Check(args) => check::check(&args),
        Command::Runs(args) => inspect::runs(&args),
        Command::Status(args) if args.watch => follow::watch(&args.run),
        Command::Status(args) => inspect::status(&args.run),
        Command::Wait(args) => {
            follow::collect_batches(&args)?;
            if args.events { with_workers(async { follow::wait(&args) }) } else { follow::wait(&args) }
        }
        Command::Cancel(args) => with_workers(steer::cancel(args)),
        Command::Tell(args) => with_workers(steer::tell(args)),
        Command::Reassign(args) => with_workers(steer::reassign(args)),
        Command::Attach(args) => steer::attach(&args),
        Command::Trace(args) => trace::trace(&args),
        Command::Stats(args) => stats::stats(&args),
        Command::Ui(args) => with_workers(serve::ui(args)),
        Command::Audit(args) => audit::audit(&args),
        Command::Work { run } => with_workers(drive::take_over(&run)),
        Command::Result(args) => inspect::result(&args),
        Command::Score(args) => quality::score(args),
        Command::Diff(args) => quality::diff(args),
        Command::Correct(args) => quality::correct(&args),
        Command::Rm(args) => with_workers(inspect::remove(&args)),
        Command::Memory(args) => memory::memory(args),
        Command::Mcp(args) => with_workers(serve::mcp(*args)),
        Command::Worker(args) => with_workers(fleet::worker(*args)),
        Command::Prompts(args) => prompts::prompts(&args),
        Command::Completions(args) => completions::completions(&args),
        Command::Monitor(args) => with_workers(monitor::monitor(args)),
        Command::Signal(args) => monitor::signal(args),
    }
}

fn find_run(name: &str) -> Result<Run> {
    run::find(&users_store()?, name)
}

/// Runs `command` on this thread, where it may block, with other threads for its workers.
fn with_workers(command: impl Future<Output = Result<Exit>>) -> Result<Exit> {
    // Workers mostly wait. More threads than this only add hand-overs.
    let threads = std::thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).clamp(1, 4));
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    // Input is read on these threads, so they get as much stack as the main one.
    let runtime = builder.worker_threads(threads).thread_stack_size(8 << 20).enable_all().build();
    let runtime = runtime.map_err(|cause| Error::system(format!("cannot start threads: {cause}")))?;
    let exit = runtime.block_on(command);
    runtime.shutdown_background();
    exit
}
