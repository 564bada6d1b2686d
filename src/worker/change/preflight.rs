//! Trying `--verify` before any work is paid for. Unless it can run, no worker's change could ever pass it.

use regex::regex;

use super::checks::Author;
use super::context::ChangeContext;
use super::{Change, Problem};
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
        if cannot_run(command, &output) && !self.needs_planned_file(command) {
            return Err(Failure::new(FailureKind::Setup, problem));
        }
        self.host.track(Activity::Noted(format!("{problem}; nothing is merged until it passes")));
        Ok(())
    }

    /// With no list of files, those that the task names may be for it to write.
    fn needs_planned_file(&self, command: &str) -> bool {
        let Change { planned_files, verify, ask, .. } = self.change;
        let planned = FileSet::new(planned_files);
        let is_named = |name: &str| planned_files.is_empty() && verify.is_none() && ask.prompt.contains(name);
        let names =
            words(command).filter(|word| word.contains(['.', '/'])).map(|word| word.trim_start_matches("./"));
        names
            .filter(|name| !self.env.folder.join(name).exists())
            .any(|name| planned.holds(name) || is_named(name))
    }
}

fn words(command: &str) -> impl Iterator<Item = &str> {
    command
        .split(|letter: char| letter.is_whitespace() || ";&|'\"()".contains(letter))
        .filter(|word| !word.is_empty())
}

/// Whether the shell or a task runner could not find what the command names, as opposed to tests that fail.
fn cannot_run(command: &str, output: &str) -> bool {
    let missing = regex!(
        r#"(?:python[\d.]*: No module named|Missing script:|no such command:|No rule to make target) ['"`]?([\w./:-]*\w)"#
    );
    let lacks_script = |(program, script): (&str, &str)| {
        let mut complaints = output
            .lines()
            .filter(|line| regex!("No such file|can't cd|[Cc]an(not|'t) (open|find module)").is_match(line));
        regex!(r"^(\.|source|cd|(ba|z)?sh|node|python[\d.]*)$").is_match(program)
            && !script.starts_with('-')
            && complaints.any(|line| line.contains(script) && !line.starts_with(script))
    };
    let mut names = missing.captures_iter(output).filter_map(|found| found.get(1));
    regex!(r"(?m)\[exit status: 12[67]\]$").is_match(output)
        || words(command).zip(words(command).skip(1)).any(lacks_script)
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
            (
                "bash -c 'source v/activate && pytest'",
                "bash: line 1: v/activate: No such file or directory",
                true,
            ),
            ("sh nope.sh", "sh: 0: cannot open nope.sh: No such file\n[exit status: 2]", true),
            (
                "python3 nope.py",
                "python3: can't open file '/w/nope.py': [Errno 2] No such file or directory",
                true,
            ),
            ("cd nope && true", "sh: 1: cd: can't cd to nope\n[exit status: 2]", true),
            ("sh test.sh", "cat: out.txt: No such file or directory\n[exit status: 1]", false),
            (
                "python test.py",
                "  File \"test.py\", line 1\nFileNotFoundError: No such file or directory: 'a'",
                false,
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
