//! Shell scripts that stand in for agent CLIs, on the `PATH` of a sandbox.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use crate::process::{Finished, Launch};
use crate::sandbox::Sandbox;

/// Each script can call these to speak as Codex does. Its prompt is in `$prompt`.
const PRELUDE: &str = r#"#!/bin/sh
prompt=$(cat)
begin() { echo '{"type":"thread.started","thread_id":"thread-1"}'; echo '{"type":"turn.started"}'; }
tool() { echo '{"type":"item.'$1'","item":{"id":"t","type":"command_execution","command":"ls","aggregated_output":"","exit_code":0,"status":"'$2'"}}'; }
say() { printf '{"type":"item.completed","item":{"id":"m","type":"agent_message","text":"%s"}}\n' "$1"; }
end() { echo '{"type":"turn.completed","usage":{"input_tokens":1000,"cached_input_tokens":0,"output_tokens":100}}'; }
answer() { begin; say "$1"; end; }
fail() { begin; printf '{"type":"turn.failed","error":{"message":"%s"}}\n' "$1"; }
"#;

impl Sandbox {
    /// A program called `name`. Unless it is a built-in one, the user's config must make it an agent.
    pub fn with_agent(self, name: &str, script: &str) -> Self {
        let file = format!("../bin/{name}");
        self.write(&file, format!("{PRELUDE}{script}\n"));
        std::fs::set_permissions(self.path(&file), PermissionsExt::from_mode(0o755)).unwrap();
        self
    }

    /// The command, with the fake agents and ganger itself on its `PATH`.
    pub fn among_agents(&self, args: &[&str]) -> Command {
        let ganger = Path::new(env!("CARGO_BIN_EXE_ganger")).parent().unwrap();
        let mut command = self.command(args);
        command.env("PATH", format!("{}:{}:/usr/bin:/bin", self.path("../bin").display(), ganger.display()));
        command
    }

    #[track_caller]
    pub fn spawn(&self, agent: &str, options: &[&str]) -> Finished {
        self.among_agents(&[&["spawn", agent, "-p", "Do it"], options].concat()).finish()
    }

    /// One text for each row of a query.
    pub fn query(&self, sql: &str) -> Vec<String> {
        let database = self.database();
        let mut statement = database.prepare(sql).unwrap();
        statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }
}
