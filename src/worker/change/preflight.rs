//! Trying `--verify` before any work is paid for. Unless it can run, no worker's change could ever pass it.

use regex::regex;

use super::Problem;
use super::checks::Author;
use super::context::ChangeContext;
use crate::graph::{Failure, FailureKind};
use crate::plan::FileSet;
use crate::worker::Activity;

impl ChangeContext<'_> {
    /// For a worktree that has just been set up.
    pub async fn try_verify(&self) -> Result<(), Failure> {
        let Some(command) = &self.change.branching.verify else { return Ok(()) };
        let trial = self.run_command("preflight", command, Author::User);
        let Err(output) = self.discarding_writes(false, trial).await? else { return Ok(()) };
        let problem = Problem::of_command("before any work, --verify", command, &output).summary;
        let planned = FileSet::new(&self.change.planned_files);
        let mut words = command.split(|letter: char| letter.is_whitespace() || ";&|'\"".contains(letter));
        let needs_planned_file = words.any(|word| {
            planned.holds(word.trim_start_matches("./"))
                && word.contains(['.', '/'])
                && !self.env.folder.join(word).exists()
        });
        if cannot_run(command, &output) && !needs_planned_file {
            return Err(Failure::new(FailureKind::Setup, problem));
        }
        self.host.track(Activity::Noted(format!("{problem}; nothing is merged until it passes")));
        Ok(())
    }
}

/// Whether the shell or a task runner could not find what the command names, as opposed to tests that fail.
fn cannot_run(command: &str, output: &str) -> bool {
    let missing = regex!(
        r#"(?:python[\d.]*: No module named|Missing script:|no such command:|No rule to make target|\.: cannot open) ['"`]?([\w./:-]*\w)"#
    );
    let mut names = missing.captures_iter(output).filter_map(|found| found.get(1));
    regex!(r"(?m)\[exit status: 12[67]\]$").is_match(output)
        || names.any(|name| command.split_whitespace().any(|word| word == name.as_str()))
}

#[cfg(test)]
mod tests {
    use super::cannot_run;

    #[test]
    fn a_missing_program_is_told_from_a_failing_test() {
        for (command, output, is_missing) in [
            (".venv/bin/pytest", "sh: 1: .venv/bin/pytest: not found\n[exit status: 127]", true),
            ("python -m pytest", "/usr/bin/python: No module named pytest\n[exit status: 1]", true),
            (
                ". .venv/bin/activate && pytest",
                "sh: 1: .: cannot open .venv/bin/activate: No such file\n[exit status: 2]",
                true,
            ),
            ("npm test", "npm error Missing script: \"test\"\n[exit status: 1]", true),
            ("make check", "make: *** No rule to make target 'check'.  Stop.\n[exit status: 2]", true),
            ("python -m pytest", "E   ModuleNotFoundError: No module named 'greet'\n[exit status: 2]", false),
            ("cargo test", "test result: FAILED. 1 failed\n[exit status: 101]", false),
        ] {
            assert_eq!(cannot_run(command, output), is_missing, "{output}");
        }
    }
}
