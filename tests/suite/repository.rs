//! A real git repository in a sandbox's working folder.

use std::process::Command;

use crate::sandbox::Sandbox;

impl Sandbox {
    /// These files are its one commit, on the branch `main`.
    pub fn with_repository(self, files: &[(&str, &str)]) -> Self {
        files.iter().for_each(|(name, contents)| self.write(name, contents));
        self.git(&["init", "--quiet", "--initial-branch=main"]);
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message=Begin"]);
        self
    }

    /// What git prints, trimmed. It must succeed.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]).args(args);
        git.current_dir(self.path(".")).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        let output = git.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_OPTIONAL_LOCKS", "0").output().unwrap();
        assert!(output.status.success(), "git {args:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }
}
