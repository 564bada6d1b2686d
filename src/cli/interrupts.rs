//! Ctrl-C. The first stops the run cleanly and the second exits at once, which the journal survives.

use std::sync::{Arc, OnceLock};

use tokio_util::sync::CancellationToken;

use super::{Exit, live, terminal};

pub(super) struct Interrupts {
    pub stop: CancellationToken,
    run: Arc<OnceLock<String>>,
}

impl Interrupts {
    pub fn listen() -> Self {
        let interrupts = Self { stop: CancellationToken::new(), run: Arc::default() };
        let (stop, run) = (interrupts.stop.clone(), Arc::clone(&interrupts.run));
        // Without a handler, a signal ends the process as a crash would, and loses no finished work.
        let Ok(mut signals) = Signals::new() else { return interrupts };
        tokio::spawn(async move {
            signals.next().await;
            if let Some(run) = run.get() {
                stop.cancel();
                signals.next().await;
                live::clear();
                terminal::say(&format!(
                    "\n{}",
                    terminal::hint(&format!("continue with `ganger resume {run}`"))
                ));
            }
            std::process::exit(Exit::Interrupted as i32);
        });
        interrupts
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

#[cfg(unix)]
pub(super) struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    pub fn new() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    pub async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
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
