//! A real Temporal server on loopback, and workers that share nothing with the run's owner but that server.

use std::fs;
use std::process::Command;
use std::time::Instant;

use tempfile::TempDir;

use crate::process::{Launch, PATIENCE, Process, free_port, wait_until};
use crate::sandbox::Sandbox;

pub struct Temporal {
    pub server: Option<Process>,
    port: String,
    folder: TempDir,
}

impl Temporal {
    pub fn start() -> Self {
        let mut temporal =
            Self { server: None, port: free_port().to_string(), folder: TempDir::new().unwrap() };
        // Another test may take one of its ports between the choice and the start.
        if !temporal.try_start() {
            temporal.port = free_port().to_string();
            temporal.restart();
        }
        temporal
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn kill(&mut self) {
        self.server.take().unwrap().kill();
    }

    /// With the same database.
    pub fn restart(&mut self) {
        assert!(self.try_start() || self.try_start(), "{}", self.server.take().unwrap().wait().stderr);
    }

    /// Now and then the development server starts, and never becomes healthy.
    fn try_start(&mut self) -> bool {
        self.server = None;
        let started = Instant::now();
        let mut server = self.program(&["server", "start-dev", "--headless", "--ip", "127.0.0.1"]);
        self.server =
            Some(server.args(["--port", &self.port, "--db-filename", "temporal.db", "-n", "other"]).start());
        let mut health = self.client(&["operator", "cluster", "health"]);
        let has_failed = || self.server.as_ref().unwrap().says("Error: ") || started.elapsed() > PATIENCE / 3;
        let mut is_up = false;
        wait_until("Temporal answers", || {
            is_up = health.output().unwrap().status.success();
            is_up || has_failed()
        });
        is_up
    }

    /// Runs a killed server on a port that no worker knows, until all its activities have timed out.
    pub fn time_out_activities(&mut self) {
        let usual_port = std::mem::replace(&mut self.port, free_port().to_string());
        self.restart();
        let mut list = self.client(&["activity", "list", "--output", "json"]);
        wait_until("every activity times out", || {
            let listed = list.finish().stdout;
            listed.contains("STATUS_TIMED_OUT") && !listed.contains("STATUS_RUNNING")
        });
        self.kill();
        self.port = usual_port;
    }

    /// Temporal's own command line.
    pub fn client(&self, args: &[&str]) -> Command {
        self.program(&[args, &["--address", &self.address()]].concat())
    }

    /// Whether any byte that the server has stored spells `text`.
    pub fn holds(&self, text: &str) -> bool {
        let mut files =
            fs::read_dir(self.folder.path()).unwrap().filter_map(|file| fs::read(file.unwrap().path()).ok());
        files.any(|bytes| memchr::memmem::find(&bytes, text.as_bytes()).is_some())
    }

    fn program(&self, args: &[&str]) -> Command {
        let mut command = installed("temporal");
        command.args(args).current_dir(self.folder.path()).env("HOME", self.folder.path());
        command
    }
}

/// A program that `.ci/fleet` installs, with no variable but `PATH`.
pub fn installed(program: &str) -> Command {
    let path = std::env::var_os("PATH").unwrap();
    let is_there = std::env::split_paths(&path).any(|folder| folder.join(program).is_file());
    assert!(is_there, "this needs `{program}` on the PATH; .ci/fleet installs it");
    let mut command = Command::new(program);
    command.env_clear().env("PATH", path);
    command
}

impl Sandbox {
    /// A command that sends its tasks to the fleet. It knows no provider's address, and has no key.
    pub fn owner(&self, temporal: &Temporal, args: &[&str]) -> Command {
        self.bare(&[args, &["--temporal", &temporal.address()]].concat())
    }

    pub fn fleet_map(&self, temporal: &Temporal, options: &[&str]) -> Command {
        self.owner(
            temporal,
            &[&["map", "Label {{text}}", "rows.csv", "-m", "openai:stand-in"], options].concat(),
        )
    }

    /// A worker with the stand-in as its model and `key-of-NAME` as its key, in the folder `../NAME/work`.
    pub fn worker_command(&self, temporal: &Temporal, name: &str, options: &[&str]) -> Command {
        let machine = self.path(&format!("../{name}"));
        fs::create_dir_all(machine.join("work")).unwrap();
        let mut worker =
            self.command(&[&["worker", "--temporal", &temporal.address(), "--name", name], options].concat());
        worker
            .current_dir(machine.join("work"))
            .env("HOME", &machine)
            .env("GANGER_HOME", machine.join("store"));
        worker.env("GANGER_KEY_ENV", "OPENAI_API_KEY").env("OPENAI_API_KEY", format!("key-of-{name}"));
        worker.env("PATH", format!("{}:/usr/bin:/bin", self.path("../bin").display()));
        worker
    }

    #[track_caller]
    pub fn worker(&self, temporal: &Temporal, name: &str, options: &[&str]) -> Process {
        let worker = self.worker_command(temporal, name, options).start();
        worker.wait_until_it_says("serves");
        worker
    }
}
