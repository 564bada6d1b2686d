//! No process of a server is left, however its run ends.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use tempfile::{TempDir, tempdir};
use tokio::sync::oneshot;

use super::*;

/// Set for the copy of the test program that is to be killed.
const VICTIM_FOLDER: &str = "GANGER_TEST_VICTIM_FOLDER";

/// Starts a server that has a child, and that heeds neither SIGTERM nor the end of stdin unless `is_polite`.
/// All its processes hold the named pipe `alive` open.
async fn start_in(folder: &Path, is_polite: bool) -> Servers {
    let ending = if is_polite { "" } else { "sleep 300" };
    let script = format!("exec 3>alive; trap '' TERM; sleep 300 &\n{SERVER}\n{ending}");
    Servers::start(&configs(shell(&script)), folder).await.unwrap()
}

/// A folder with that pipe, and a wait that ends when the last process to hold it has.
fn watched_folder() -> (TempDir, impl Future<Output = ()>) {
    let folder = tempdir().unwrap();
    let pipe = folder.path().join("alive");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let (closed, closing) = oneshot::channel();
    std::thread::spawn(move || closed.send(std::fs::read(pipe).unwrap()));
    let all_gone = async {
        let closed = tokio::time::timeout(Duration::from_secs(120), closing).await;
        closed.expect("a process is still there").unwrap();
    };
    (folder, all_gone)
}

#[tokio::test]
async fn none_is_left_after_a_stop() {
    for is_polite in [true, false] {
        let (folder, all_gone) = watched_folder();
        let servers = start_in(folder.path(), is_polite).await;
        let tool = servers.tools().remove(0);
        servers.stop().await;
        all_gone.await;
        assert!(tool.call(json!({}), &Caller::default()).await.is_err());
    }
}

#[tokio::test]
async fn none_is_left_after_a_drop() {
    let (folder, all_gone) = watched_folder();
    let servers = start_in(folder.path(), false).await;
    let _still_held = servers.tools();
    drop(servers);
    all_gone.await;
}

#[tokio::test]
async fn none_is_left_after_we_are_killed() {
    if let Some(folder) = std::env::var_os(VICTIM_FOLDER) {
        let _servers = start_in(Path::new(&folder), false).await;
        Command::new("sh").args(["-c", "kill -9 $PPID"]).status().unwrap();
        return;
    }
    let (folder, all_gone) = watched_folder();
    let mut victim = Command::new(std::env::current_exe().unwrap());
    victim.arg("none_is_left_after_we_are_killed").env(VICTIM_FOLDER, folder.path());
    assert_eq!(victim.output().unwrap().status.signal(), Some(9));
    all_gone.await;
}
