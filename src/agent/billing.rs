//! Whether a subscription or an API key pays for an agent. Claude Code always uses a key that it is given, even
//! beside a login.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use super::{Agent, AgentFormat};

const KEY: &str = "ANTHROPIC_API_KEY";
const PATIENCE: Duration = Duration::from_secs(10);

impl Agent {
    /// Who pays, if it is a CLI that ganger knows.
    pub fn billing_note(&self) -> Option<String> {
        let name = &self.name;
        if !self.has_claude_key() {
            return Some(format!("{name} {}", (self.built_in()?.billing)()));
        }
        Some(match (self.prefers_login, self.withheld_key()) {
            (false, _) => format!(
                "{name} bills {KEY} by the token, even if you have a subscription; `prefer_login = true` in [agents.{name}] withholds the key"
            ),
            (true, Some(_)) => format!("{name} bills its own login, since {KEY} is withheld"),
            (true, None) => format!("{name} has no login, so it bills {KEY} by the token"),
        })
    }

    /// The variable to keep from it, so that its login pays. The first call asks the CLI whether it has one.
    pub(super) fn withheld_key(&self) -> Option<&'static str> {
        let is_logged_in = || {
            let Some((program, arguments)) = self.command.split_first() else { return false };
            let mut status = Command::new(program);
            status.args(arguments).args(["auth", "status"]).env_remove(KEY).stdin(Stdio::null());
            status.stdout(Stdio::null()).stderr(Stdio::null()).spawn().is_ok_and(succeeds_soon)
        };
        (self.prefers_login && self.has_claude_key() && *self.has_login.get_or_init(is_logged_in))
            .then_some(KEY)
    }

    pub fn has_claude_key(&self) -> bool {
        self.is_built_in
            && self.format == AgentFormat::Claude
            && std::env::var_os(KEY).is_some_and(|key| !key.is_empty())
    }
}

fn succeeds_soon(mut child: Child) -> bool {
    let deadline = Instant::now() + PATIENCE;
    while matches!(child.try_wait(), Ok(None)) && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(20));
    }
    _ = child.kill();
    child.wait().is_ok_and(|status| status.success())
}
