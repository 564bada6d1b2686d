//! A sealed place to run ganger in: its own home, store, working folder and provider, and no other variable.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use crate::process::{Finished, Launch, Process, wait_until};
use crate::stand_in::{Answer, Call, StandIn};

pub struct Sandbox {
    pub provider: StandIn,
    root: TempDir,
}

impl Sandbox {
    pub fn new(answer: impl Fn(&Call) -> Answer + Send + Sync + 'static) -> Self {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("work")).unwrap();
        Self { provider: StandIn::start(answer), root }
    }

    /// Adds `rows.csv`, whose column `text` holds `item-0.`, `item-1.` and so on.
    pub fn with_rows(self, count: usize) -> Self {
        self.write(
            "rows.csv",
            (0..count).fold("text\n".to_owned(), |rows, n| rows + &format!("item-{n}.\n")),
        );
        self
    }

    pub fn with_job(self, job: &str) -> Self {
        self.write("job.toml", job);
        self
    }

    /// Runs `job.toml`.
    #[track_caller]
    pub fn job(&self, options: &[&str]) -> Finished {
        self.job_command(options).finish()
    }

    pub fn job_command(&self, options: &[&str]) -> Command {
        self.command(&[&["run", "-f", "job.toml"], options].concat())
    }

    /// Waits for a file in the working folder.
    #[track_caller]
    pub fn wait_for(&self, name: &str) {
        wait_until(name, || self.path(name).exists());
    }

    pub fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.store().join("ganger.db")).unwrap()
    }

    /// The command with no model named. A download would reach the stand-in, and fail the test.
    pub fn bare(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ganger"));
        command.args(args).current_dir(self.path(".")).env_clear().stdin(Stdio::null());
        command.env("HOME", self.root.path().join("home")).env("GANGER_HOME", self.store());
        command.env("HF_ENDPOINT", self.provider.url());
        command
    }

    /// The command, with the stand-in named as its model in the environment.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.bare(args);
        command.env("GANGER_MODEL", "openai:stand-in").env("GANGER_BASE_URL", self.base_url());
        command
    }

    #[track_caller]
    pub fn ganger(&self, args: &[&str]) -> Finished {
        self.command(args).finish()
    }

    /// Maps `rows.csv`.
    #[track_caller]
    pub fn map(&self, options: &[&str]) -> Finished {
        self.map_command(options).finish()
    }

    pub fn start_map(&self, options: &[&str]) -> Process {
        self.map_command(options).start()
    }

    pub fn map_command(&self, options: &[&str]) -> Command {
        self.command(&[&["map", "Label {{text}}", "rows.csv"], options].concat())
    }

    /// The summary of the newest run.
    #[track_caller]
    pub fn status(&self) -> Value {
        self.ganger(&["status", "last", "--json"]).exits(0).json()
    }

    #[track_caller]
    pub fn runs(&self) -> Vec<Value> {
        serde_json::from_value(self.ganger(&["runs", "--json"]).exits(0).json()).unwrap()
    }

    /// The tasks of the newest run.
    #[track_caller]
    pub fn tasks(&self) -> Vec<Value> {
        self.ganger(&["result", "last", "--tasks"]).exits(0).json_lines()
    }

    pub fn calls(&self) -> Vec<Call> {
        self.provider.calls()
    }

    pub fn base_url(&self) -> String {
        format!("{}/v1", self.provider.url())
    }

    pub fn store(&self) -> PathBuf {
        self.root.path().join("store")
    }

    /// Whether any byte of the store, its write-ahead log included, spells `text`.
    pub fn store_holds(&self, text: &str) -> bool {
        let files = fs::read_dir(self.store()).into_iter().flatten();
        let mut contents = files.filter_map(|file| fs::read(file.unwrap().path()).ok());
        contents.any(|bytes| memchr::memmem::find(&bytes, text.as_bytes()).is_some())
    }

    /// A path in the working folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join("work").join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        write(&self.path(name), contents.as_ref());
    }

    pub fn write_user_config(&self, contents: &str) {
        write(&self.root.path().join("home/.config/ganger/config.toml"), contents.as_bytes());
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        let strays = self.provider.take_strays();
        assert!(strays.is_empty() || std::thread::panicking(), "ganger also asked for {strays:?}");
    }
}

fn write(path: &Path, contents: &[u8]) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, contents).unwrap();
}
