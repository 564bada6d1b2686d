//! Signals. The first Ctrl-C stops the run cleanly and the second exits at once, which the journal survives.

use std::sync::{Arc, OnceLock};

use tokio_util::sync::CancellationToken;

use super::{Exit, events, live, terminal};
use crate::error::{Error, ErrorKind};

pub(super) struct Interrupts {
    pub stop: CancellationToken,
    run: Arc<OnceLock<String>>,
}

impl Interrupts {
    pub fn listen() -> Self {
        let stop = events::stream().map(|events| events.stop.clone()).unwrap_or_default();
        let interrupts = Self { stop, run: Arc::default() };
        let (stop, run) = (interrupts.stop.clone(), Arc::clone(&interrupts.run));
        #[cfg(unix)]
        suspend_between_writes();
        // Without a handler, a signal ends the process as a crash would, and loses no finished work.
        let Ok(mut signals) = Signals::new() else { return interrupts };
        tokio::spawn(async move {
            signals.next().await;
            let mut error = Error::new(ErrorKind::Cancelled, "interrupted");
            if let Some(run) = run.get() {
                stop.cancel();
                signals.next().await;
                live::clear();
                let hint = format!("continue with `ganger resume {run}`");
                terminal::say(&format!("\n{}", terminal::hint(&hint)));
                error = error.with_hint(hint);
            }
            // A reader of events that has stalled must not keep the process alive.
            let told = tokio::task::spawn_blocking(move || events::fail(&error, Exit::Interrupted));
            _ = tokio::time::timeout(std::time::Duration::from_millis(500), told).await;
            std::process::exit(Exit::Interrupted as i32);
        });
        interrupts
    }

    /// For a caller that may die with no chance to send a signal, as a notebook's kernel does.
    pub fn stop_without_parent(parent: u32) {
        use rustix::process::{Signal, getpid, kill_process};
        std::thread::spawn(move || {
            while std::os::unix::process::parent_id() == parent {
                std::thread::sleep(std::time::Duration::from_millis(200));
            }
            _ = kill_process(getpid(), Signal::TERM);
        });
    }

    /// From now on there is a run to stop cleanly.
    pub fn protect(&self, run: &str) {
        self.run.get_or_init(|| run.to_owned());
    }
}

/// Makes a write past `ulimit -f` fail as on a full disk, instead of ending the process without a word.
#[cfg(unix)]
pub(super) fn survive_file_limit() {
    use tokio::signal::unix::{SignalKind, signal};
    // The handler outlasts its runtime. Ignoring the signal instead would pass that on to children.
    if let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_io().build() {
        let _within = runtime.enter();
        _ = signal(SignalKind::from_raw(libc::SIGXFSZ));
    }
}

/// Has Ctrl-Z wait until the store is not being written to, since every other run would wait for this one.
#[cfg(unix)]
fn suspend_between_writes() {
    use rustix::process::{Signal, getpid, kill_process};
    let Some(mut requests) = listen_unless_ignored(libc::SIGTSTP) else { return };
    tokio::spawn(async move {
        while requests.recv().await.is_some() {
            let suspend = || crate::journal::between_writes(|| _ = kill_process(getpid(), Signal::STOP));
            _ = tokio::task::spawn_blocking(suspend).await;
        }
    });
}

/// A signal that the caller has had ignored, as `nohup` does, stays ignored.
#[cfg(unix)]
#[allow(unsafe_code)]
fn listen_unless_ignored(number: libc::c_int) -> Option<tokio::signal::unix::Signal> {
    // SAFETY: all zeros are a valid `sigaction`, and with no new action the call only fills in the old one.
    let is_ignored = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(number, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    };
    (!is_ignored).then(|| tokio::signal::unix::signal(number.into()).ok())?
}

#[cfg(unix)]
pub(super) struct Signals {
    stops: [tokio::signal::unix::Signal; 2],
    /// A closing terminal sends several, so only the first signal may be one.
    hang_up: Option<tokio::signal::unix::Signal>,
}

#[cfg(unix)]
impl Signals {
    pub fn new() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        let stops = [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?];
        Ok(Self { stops, hang_up: listen_unless_ignored(libc::SIGHUP) })
    }

    pub async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.stops;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            Some(_) = futures_util::future::OptionFuture::from(self.hang_up.as_mut().map(|signal| signal.recv())) => {}
        }
        self.hang_up = None;
    }
}

#[cfg(windows)]
pub(super) struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    pub fn new() -> std::io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    pub async fn next(&mut self) {
        self.0.recv().await;
    }
}
