//! The jobs for which ganger runs its own binary again: guarding a process tree, entering the sandbox, parsing
//! a document that might crash its parser, and joining an agent CLI to its run's tools.

use std::path::Path;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::config;
use crate::error::{Error, Result};
use crate::journal::Journal;
use crate::process;
use crate::record;

static IS_AVAILABLE: AtomicBool = AtomicBool::new(false);

/// Lets this program run commands and agent CLIs, and read PDFs, web pages and images.
///
/// ganger does those in copies of the running program, so that no process outlives it and no bad file crashes it.
/// Call this first in `main`, before any thread or runtime starts. In such a copy it does that work and returns
/// the code to exit with. Otherwise it returns `None` at once.
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     if let Some(exit) = ganger::init() {
///         return exit;
///     }
///     // Start the runtime, and use a gang.
///     std::process::ExitCode::SUCCESS
/// }
/// ```
#[must_use = "a copy of the program must exit, or it does the program's work a second time"]
pub fn init() -> Option<ExitCode> {
    IS_AVAILABLE.store(true, Ordering::Relaxed);
    record::allow_extraction();
    let exit = process::guard_if_asked(close_abandoned_runs);
    #[cfg(unix)]
    let exit = exit.or_else(crate::tool::shell::confine_if_asked);
    exit.or_else(extract_if_asked).or_else(crate::worker::relay_if_asked)
}

pub(crate) fn check_available() -> Result<()> {
    IS_AVAILABLE.load(Ordering::Relaxed).then_some(()).ok_or_else(|| {
        Error::usage("this run starts commands or agent CLIs, which this program has not set up")
            .with_hint("call `ganger::init()` first in `main`")
    })
}

/// What a guard does once it has outlived ganger, so that plain SQL does not find the run still running.
fn close_abandoned_runs() {
    // The system may close the guard's socket a moment before it releases the run's lock.
    std::thread::sleep(Duration::from_millis(20));
    if let Some(home) = config::home().ok().filter(|home| home.is_dir()) {
        _ = Journal::open(&home).and_then(|journal| journal.close_abandoned(true));
    }
}

fn extract_if_asked() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    arguments.next().filter(|first| first == record::EXTRACT_COMMAND)?;
    let (parser, folder) = arguments.next().zip(arguments.next())?;
    // A time limit holds here too, in case the parent is killed. A lower limit that is already set stays.
    #[cfg(unix)]
    for (resource, limit) in [
        (rlimit::Resource::DATA, 2 << 30),
        (rlimit::Resource::CPU, 10 * record::EXTRACT_SECONDS),
        (rlimit::Resource::CORE, 0),
    ] {
        _ = resource.set(limit, limit);
    }
    let extracted = record::extract_for_parent(&parser.to_string_lossy(), Path::new(&folder));
    Some(extracted.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}
