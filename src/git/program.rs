//! Running `git` so that it touches only what it is pointed to, and runs nothing that a worker wrote.

use std::ffi::OsStr;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use crate::error::{Error, Result};
use crate::text::one_line;

const SETTINGS: &[&str] = &[
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "commit.gpgSign=false",
    "core.splitIndex=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "rerere.enabled=false",
    "submodule.recurse=false",
];
/// Git's other variables could point it to the user's own index or checkout, as they do inside a hook.
const PASSED: &[&str] = &["GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_CONFIG_", "GIT_EXEC_PATH", "GIT_CEILING_"];

/// One invocation of git.
pub(super) struct Git(Command);

impl Git {
    /// For the repository that git finds around `folder`.
    pub fn within(folder: &Path) -> Self {
        let mut command = Command::new("git");
        for (name, _) in std::env::vars_os() {
            let text = name.to_string_lossy();
            if text.starts_with("GIT_") && !PASSED.iter().any(|start| text.starts_with(start)) {
                command.env_remove(&name);
            }
        }
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        // Without optional locks, looking at a checkout does not rewrite its index.
        command.envs([("GIT_OPTIONAL_LOCKS", "0"), ("GIT_TERMINAL_PROMPT", "0"), ("LC_ALL", "C")]);
        command.current_dir(folder).stdin(Stdio::null());
        // Ctrl-C is for ganger, which lets git finish.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        Self(command)
    }

    /// Both are named, since a worker may have rewritten the `.git` in `work_tree`.
    pub fn at(git_folder: &Path, work_tree: &Path) -> Self {
        Self::within(work_tree).arg("--git-dir").arg(git_folder).arg("--work-tree").arg(work_tree)
    }

    /// Passes on the user's SSH, TLS and proxy variables.
    #[cfg(feature = "temporal")]
    pub fn with_network_env(mut self) -> Self {
        let starts = ["GIT_SSH", "GIT_ASKPASS", "GIT_SSL_", "GIT_PROXY_", "GIT_HTTP_"];
        let is_passed = |name: &OsStr| starts.iter().any(|start| name.to_string_lossy().starts_with(start));
        self.0.envs(std::env::vars_os().filter(|(name, _)| is_passed(name)));
        self
    }

    pub fn with_index(mut self, index: &Path) -> Self {
        self.0.env("GIT_INDEX_FILE", index);
        self
    }

    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.0.arg(argument);
        self
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.0.args(arguments);
        self
    }

    /// Gives it these names on stdin, as `-z` expects them.
    pub fn with_stdin(mut self, names: &[impl AsRef<OsStr>]) -> Result<Self> {
        let names = Vec::from_iter(names.iter().flat_map(|name| [name.as_ref().as_encoded_bytes(), b"\0"]));
        // A file, since a pipe could fill while git's own output waits to be read.
        let file = tempfile::tempfile().and_then(|mut file| {
            file.write_all(&names.concat())?;
            file.rewind().map(|()| file)
        });
        self.0.stdin(file.map_err(|cause| Error::system(format!("cannot write a temporary file: {cause}")))?);
        Ok(self)
    }

    /// Its stdout, without the final newline.
    pub fn text(self) -> Result<String> {
        self.success().map(|output| printed(&output))
    }

    pub fn run(self) -> Result<()> {
        self.text().map(drop)
    }

    /// Its stdout, or `None` if it exits with an error.
    pub fn text_if_ok(self) -> Result<Option<String>> {
        self.output().map(|output| output.status.success().then(|| printed(&output)))
    }

    /// For `diff --no-index`, which exits with an error if there is a difference.
    #[cfg(feature = "cli")]
    pub fn text_despite_status(self) -> Result<String> {
        self.output().map(|output| printed(&output))
    }

    /// What a command with `-z` lists.
    pub fn list(self) -> Result<Vec<String>> {
        Ok(self.text()?.split_terminator('\0').map(str::to_owned).collect())
    }

    /// Like `list`, but keeps names that are not UTF-8 intact.
    pub fn paths(self) -> Result<Vec<PathBuf>> {
        let listed = self.success()?.stdout;
        Ok(listed.split(|byte| *byte == 0).filter(|name| !name.is_empty()).map(path).collect())
    }

    fn success(self) -> Result<Output> {
        let output = self.output()?;
        if !output.status.success() {
            let words = [output.stderr, output.stdout].concat();
            return Err(Error::system(format!("git: {}", one_line(&String::from_utf8_lossy(&words), 500))));
        }
        Ok(output)
    }

    fn output(mut self) -> Result<Output> {
        self.0.output().map_err(|cause| match self.0.get_current_dir() {
            Some(folder) if !folder.is_dir() => Error::usage(format!("{} is gone", folder.display())),
            _ if cause.kind() == io::ErrorKind::NotFound => {
                Error::usage("this needs the `git` program, which was not found")
                    .with_hint("install git, or add it to PATH")
            }
            _ => Error::system(format!("cannot run git: {cause}")),
        })
    }
}

fn printed(output: &Output) -> String {
    let text = String::from_utf8_lossy(&output.stdout);
    text.strip_suffix('\n').unwrap_or(&text).to_owned()
}

fn path(name: &[u8]) -> PathBuf {
    #[cfg(unix)]
    return <OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(name).into();
    #[cfg(not(unix))]
    String::from_utf8_lossy(name).into_owned().into()
}
