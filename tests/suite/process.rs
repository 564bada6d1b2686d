//! A ganger process under test, and what it left behind.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::NamedTempFile;

/// Only a hang takes this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub trait Launch {
    fn start(&mut self) -> Process;

    /// Starts it with a stdout of the test's own.
    fn start_into(&mut self, stdout: impl Into<Stdio>) -> Process;

    #[track_caller]
    fn finish(&mut self) -> Finished {
        self.start().wait()
    }
}

impl Launch for Command {
    fn start(&mut self) -> Process {
        let stdout = NamedTempFile::new().unwrap();
        let mut process = self.start_into(stdout.reopen().unwrap());
        process.stdout = Some(stdout);
        process
    }

    fn start_into(&mut self, stdout: impl Into<Stdio>) -> Process {
        // Files, since a pipe that nobody reads would fill.
        let stderr = NamedTempFile::new().unwrap();
        let child = self.stdout(stdout).stderr(stderr.reopen().unwrap()).spawn().unwrap();
        Process { child, stdout: None, stderr }
    }
}

/// The same command, started by a shell that first runs `prelude`.
#[cfg(unix)]
pub fn after_shell(prelude: &str, command: &Command) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", &format!("{prelude}; exec \"$0\" \"$@\"")]).arg(command.get_program());
    shell.args(command.get_args()).current_dir(command.get_current_dir().unwrap()).stdin(Stdio::null());
    shell.env_clear().envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell
}

/// Dropping it kills it.
pub struct Process {
    child: Child,
    stdout: Option<NamedTempFile>,
    stderr: NamedTempFile,
}

impl Process {
    #[track_caller]
    pub fn wait(mut self) -> Finished {
        wait_until("ganger exits", || self.child.try_wait().unwrap().is_some());
        Finished {
            code: self.child.wait().unwrap().code(),
            stdout: self.stdout(),
            stderr: read(&self.stderr),
        }
    }

    /// As `kill -9` does.
    pub fn kill(mut self) {
        assert!(self.child.try_wait().unwrap().is_none(), "it ended by itself:\n{}", read(&self.stderr));
    }

    /// Sends `kill -9` at this moment, unless it has ended by then.
    #[cfg(target_os = "linux")]
    pub fn kill_at(mut self, moment: Instant) -> Finished {
        while Instant::now() < moment && self.child.try_wait().unwrap().is_none() {
            thread::sleep(moment.saturating_duration_since(Instant::now()).min(Duration::from_millis(5)));
        }
        self.child.kill().unwrap();
        self.wait()
    }

    #[cfg(unix)]
    pub fn signal(&self, name: &str) {
        let kill = format!("kill -s {name} {}", self.id());
        assert!(Command::new("/bin/sh").args(["-c", &kill]).status().unwrap().success());
    }

    #[track_caller]
    pub fn wait_until_it_says(&self, words: &str) {
        wait_until(words, || self.says(words));
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn says(&self, words: &str) -> bool {
        read(&self.stderr).contains(words)
    }

    pub fn stdout(&self) -> String {
        self.stdout.as_ref().map(read).unwrap_or_default()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[derive(Debug)]
pub struct Finished {
    /// None if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stderr:\n{}", self.stderr);
        self
    }

    /// Checks stderr.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.stderr.contains(words), "no {words:?} in stderr:\n{}", self.stderr);
        self
    }

    /// Checks stdout.
    #[track_caller]
    pub fn prints(self, words: &str) -> Self {
        assert!(self.stdout.contains(words), "no {words:?} in stdout:\n{}", self.stdout);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// One field of each row on stdout.
    pub fn column(&self, name: &str) -> Vec<Value> {
        self.json_lines().iter().map(|row| row[name].clone()).collect()
    }
}

/// For what only ganger's own output shows. What the stand-in can see is awaited with a latch.
#[track_caller]
pub fn wait_until(what: &str, mut has_happened: impl FnMut() -> bool) {
    let started = Instant::now();
    while !has_happened() {
        assert!(started.elapsed() < PATIENCE, "waited in vain for: {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

/// Whether the process with this id runs. One that has ended, but has not been reaped, does not.
pub fn is_alive(id: &str) -> bool {
    match fs::read_to_string(format!("/proc/{}/stat", id.trim())) {
        Ok(stat) => !stat.contains(") Z "),
        Err(_) => {
            Command::new("/bin/sh").args(["-c", "kill -0 $0", id.trim()]).output().unwrap().status.success()
        }
    }
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()
}

pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}
