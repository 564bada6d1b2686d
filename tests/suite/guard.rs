//! The guard ends a program's whole tree. These tests stand where ganger would, at the other end of its socket.

use std::fs::{File, TryLockError};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use tempfile::tempdir;

struct Guarded {
    guard: Child,
    line: UnixStream,
    stdout: BufReader<ChildStdout>,
}

impl Guarded {
    fn script(folder: &Path, script: &str) -> Self {
        Self::start(folder, "", &["/bin/sh", "sh", "-c", script])
    }

    fn start(folder: &Path, lock: &str, program: &[&str]) -> Self {
        let (line, far_end) = UnixStream::pair().unwrap();
        line.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        // The shell moves the socket to 3, and ignores signals as `nohup ganger &` would.
        let mut command = Command::new("/bin/sh");
        command.args(["-c", r#"trap '' HUP INT; exec "$@" 3<&0 </dev/null"#, "sh"]);
        command.args([env!("CARGO_BIN_EXE_ganger"), "__guard", "3", lock]).args(program);
        command.current_dir(folder).env_clear().env("PATH", "/usr/bin:/bin").env("HOME", folder);
        let mut guard = command.stdin(OwnedFd::from(far_end)).stdout(Stdio::piped()).spawn().unwrap();
        Self { stdout: BufReader::new(guard.stdout.take().unwrap()), guard, line }
    }

    fn next_line(&mut self) -> String {
        let mut line = String::new();
        self.stdout.read_line(&mut line).unwrap();
        line.trim_end().to_owned()
    }

    fn next_process(&mut self) -> Pid {
        Pid::from_raw(self.next_line().parse().unwrap()).unwrap()
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.guard), signal).unwrap();
    }

    /// Waits for the guard to leave, and returns its last word.
    fn outcome(&mut self) -> String {
        let mut said = String::new();
        self.line.read_to_string(&mut said).unwrap();
        assert!(self.guard.wait().unwrap().success());
        said.lines().last().unwrap().to_owned()
    }

    fn stop(&mut self) -> String {
        self.line.shutdown(Shutdown::Write).unwrap();
        self.outcome()
    }
}

/// The report of an exit code, which carries the system's own encoding of it.
fn exited(code: i32) -> String {
    format!("ended {}", code << 8)
}

fn killed(signal: Signal) -> String {
    format!("ended {}", signal.as_raw())
}

fn is_alive(process: Pid) -> bool {
    test_kill_process(process).is_ok()
}

#[test]
fn the_status_is_the_programs_own() {
    let folder = tempdir().unwrap();
    assert_eq!(Guarded::script(folder.path(), "exit 7").outcome(), exited(7));
    assert_eq!(Guarded::script(folder.path(), "kill -INT $$").outcome(), killed(Signal::INT));
    assert_eq!(Guarded::script(folder.path(), "kill -HUP $$").outcome(), killed(Signal::HUP));
}

#[test]
fn a_failure_to_start_is_reported() {
    let folder = tempdir().unwrap();
    let outcome = Guarded::start(folder.path(), "", &["./missing", "missing"]).outcome();
    assert!(outcome.starts_with("failed cannot start ./missing"), "{outcome}");
    let outcome = Guarded::start(folder.path(), "no/lock", &["/bin/sh", "sh"]).outcome();
    assert!(outcome.starts_with("failed cannot lock no/lock"), "{outcome}");
}

#[test]
fn success_ends_a_leftover_that_ignores_sigterm_and_holds_stdout() {
    let folder = tempdir().unwrap();
    let mut tree = Guarded::script(folder.path(), "trap '' TERM; sleep 300 & echo $!");
    let leftover = tree.next_process();
    assert_eq!(tree.outcome(), exited(0));
    assert!(!is_alive(leftover));
}

#[test]
fn a_stop_warns_first_even_if_the_program_is_stopped() {
    let folder = tempdir().unwrap();
    let script = "trap 'exit 5' TERM; (kill -STOP $$; echo ready) & while :; do sleep 1; done";
    let mut tree = Guarded::script(folder.path(), script);
    assert_eq!(tree.next_line(), "ready");
    assert_eq!(tree.stop(), exited(5));
}

#[test]
fn the_guard_ignores_a_terminals_signals_but_heeds_sigterm() {
    let folder = tempdir().unwrap();
    assert!(Command::new("mkfifo").arg(folder.path().join("go")).status().unwrap().success());
    let mut tree = Guarded::script(folder.path(), "echo ready; read word <go; echo $word; exec sleep 300");
    assert_eq!(tree.next_line(), "ready");
    let mut go = File::options().write(true).open(folder.path().join("go")).unwrap();
    [Signal::INT, Signal::HUP, Signal::QUIT].into_iter().for_each(|signal| tree.signal(signal));
    go.write_all(b"alive\n").unwrap();
    assert_eq!(tree.next_line(), "alive");
    tree.signal(Signal::TERM);
    assert_eq!(tree.outcome(), killed(Signal::TERM));
}

#[test]
fn the_guard_does_not_hold_the_programs_pipes() {
    let folder = tempdir().unwrap();
    let mut tree = Guarded::script(folder.path(), "exec sleep 300 >&-");
    assert_eq!(tree.next_line(), "");
    assert_eq!(tree.stop(), killed(Signal::TERM));
}

#[test]
fn a_new_attempt_waits_until_the_old_tree_is_gone() {
    let folder = tempdir().unwrap();
    let start = |script: &str| Guarded::start(folder.path(), "lock", &["/bin/sh", "sh", "-c", script]);
    let mut old = start("trap '' TERM; echo $$; exec sleep 300");
    let process = old.next_process().as_raw_pid();
    let lock = File::open(folder.path().join("lock")).unwrap();
    assert!(matches!(lock.try_lock(), Err(TryLockError::WouldBlock)));

    assert_eq!(start("touch started").stop(), killed(Signal::TERM));
    assert!(!folder.path().join("started").exists());

    let mut new = start(&format!("kill -0 {process} 2>/dev/null || exit 9"));
    assert_eq!(old.stop(), killed(Signal::KILL));
    assert_eq!(new.outcome(), exited(9));
}

#[cfg(target_os = "linux")]
mod linux {
    use std::fs;

    use super::*;

    #[test]
    fn gangers_death_ends_those_that_left_the_session_or_lost_their_parent() {
        let folder = tempdir().unwrap();
        let script = r#"
            setsid sh -c 'trap "touch warned; exit" TERM; echo $$; while :; do sleep 1; done' 2>/dev/null &
            (setsid sh -c 'trap "" TERM; echo $$; exec sleep 300' &)
            trap '' TERM; echo $$; exec sleep 300"#;
        let mut tree = Guarded::script(folder.path(), script);
        let processes = [(); 3].map(|()| tree.next_process());
        assert_eq!(processes.map(is_alive), [true; 3]);
        // This is all that a guard sees of `kill -9`.
        drop(tree.line);
        assert!(tree.guard.wait().unwrap().success());
        assert_eq!(processes.map(is_alive), [false; 3]);
        assert!(folder.path().join("warned").exists());
    }

    #[test]
    fn a_process_that_keeps_forking_and_leaving_is_caught() {
        let folder = tempdir().unwrap();
        // It would end by itself once its file is gone.
        fs::write(folder.path().join("hop"), "sleep 0.01; setsid sh hop &").unwrap();
        let mut tree = Guarded::script(folder.path(), "trap '' TERM; sh hop");
        assert_eq!(tree.outcome(), exited(0));
        // With a writer left, this read would fail rather than wait.
        rustix::io::ioctl_fionbio(tree.stdout.get_ref(), true).unwrap();
        assert_eq!(tree.next_line(), "");
    }

    #[test]
    fn the_program_has_its_own_session_and_nothing_of_the_guards() {
        let folder = tempdir().unwrap();
        let mut tree = Guarded::start(folder.path(), "lock", &["/bin/sleep", "sleep", "300"]);
        let mut started = String::new();
        BufReader::new(&tree.line).read_line(&mut started).unwrap();
        let id = started.trim().strip_prefix("started ").unwrap();
        // The guard lets go of stdout once the program is running.
        let guard = Path::new("/proc").join(tree.guard.id().to_string());
        while fs::read_link(guard.join("fd/1")).unwrap() != Path::new("/dev/null") {
            std::thread::yield_now();
        }

        assert_eq!(fs::read_to_string(guard.join("comm")).unwrap(), "tree-guard\n");
        let status = fs::read_to_string(format!("/proc/{id}/status")).unwrap();
        let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim();
        assert_eq!([field("NSpgid:"), field("NSsid:")], [id; 2]);
        for mask in ["SigBlk:", "SigIgn:"] {
            // The C library keeps signals 32 and 33 to itself.
            assert_eq!(u64::from_str_radix(field(mask), 16).unwrap() & !(0b11 << 31), 0, "{mask}");
        }
        let socket = fs::read_link(guard.join("fd/3")).unwrap();
        let files = fs::read_dir(format!("/proc/{id}/fd")).unwrap();
        for file in files.filter_map(|entry| fs::read_link(entry.ok()?.path()).ok()) {
            assert!(file != socket && !file.ends_with("lock"), "{file:?}");
        }
        assert_eq!(tree.stop(), killed(Signal::TERM));
    }
}
