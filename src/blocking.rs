//! Work that would hold up the tasks which share its thread.

use std::fmt::Display;

use tokio::sync::oneshot;

use crate::error::{Error, Result};

/// Runs `work` on a thread that may block. It runs to its end even if the future is dropped.
pub(crate) async fn run<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let (sender, result) = oneshot::channel();
    run_boxed(Box::new(move || drop(sender.send(work())))).await?;
    result.await.map_err(crashed)?
}

/// Not generic, since tokio's task is compiled again for each type of closure.
async fn run_boxed(work: Box<dyn FnOnce() + Send>) -> Result<()> {
    tokio::task::spawn_blocking(work).await.map_err(crashed)
}

fn crashed(cause: impl Display) -> Error {
    Error::system(format!("a thread crashed: {cause}")).with_hint("this is a bug in ganger")
}

/// Awaits `future` from within [`run`], for work that both blocks and needs the runtime.
pub(crate) fn wait_for<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Handle::current().block_on(future)
}
