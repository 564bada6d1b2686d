//! One input as bytes that can be read any number of times.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::error::{Error, Result};

/// A file, or a copy of what came through a pipe.
#[derive(Debug)]
pub(super) struct Source {
    /// As the user wrote it.
    argument: PathBuf,
    name: String,
    spool: Option<TempPath>,
}

impl Source {
    pub(super) fn open(argument: &Path) -> Result<Self> {
        if is_stdin(argument) {
            return Self::spool(argument, "stdin".into(), io::stdin().lock());
        }
        let name = argument.display().to_string();
        let metadata = fs::metadata(argument).map_err(|cause| missing(argument, &cause))?;
        if metadata.is_dir() {
            return Err(Error::usage(format!("{name} is a folder, and only files can be read"))
                .with_hint(format!("name the files in it, as in {}", argument.join("*.txt").display())));
        }
        let file = File::open(argument).map_err(|cause| Error::unreadable(argument, &cause))?;
        // On some systems, opening `/dev/stdin` again does not go back to its start.
        if !metadata.is_file() || argument == Path::new("/dev/stdin") {
            return Self::spool(argument, name, file);
        }
        Ok(Self { argument: argument.into(), name, spool: None })
    }

    pub(super) fn spool(argument: &Path, name: String, mut stream: impl Read) -> Result<Self> {
        let copy = tempfile::NamedTempFile::new()
            .and_then(|mut file| io::copy(&mut stream, &mut file).map(|_| file.into_temp_path()))
            .map_err(|cause| {
                Error::system(format!("cannot copy {name} to a temporary file: {cause}"))
                    .with_hint("set TMPDIR to a folder with room for it, or name a file instead")
            })?;
        Ok(Self { argument: argument.into(), name, spool: Some(copy) })
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    /// In lower case, and empty if there is none.
    pub(super) fn extension(&self) -> String {
        self.argument.extension().unwrap_or_default().to_string_lossy().to_lowercase()
    }

    pub(super) fn is_piped(&self) -> bool {
        self.spool.is_some()
    }

    pub(super) fn bytes(&self) -> Result<File> {
        File::open(self.spool.as_deref().unwrap_or(&self.argument)).map_err(|cause| self.unreadable(&cause))
    }

    pub(super) fn unreadable(&self, cause: &io::Error) -> Error {
        Error::unreadable(Path::new(&self.name), cause)
    }

    /// Whether this was read from `file`, by whatever name or redirection.
    pub(super) fn is(&self, file: &same_file::Handle) -> bool {
        if is_stdin(&self.argument) {
            return same_file::Handle::stdin().is_ok_and(|stdin| stdin == *file);
        }
        handle(&self.argument).is_some_and(|own| own == *file)
    }
}

/// The identity of a regular file. Opening a named pipe to ask would wait for its writer.
pub(super) fn handle(path: &Path) -> Option<same_file::Handle> {
    path.is_file().then(|| same_file::Handle::from_path(path).ok())?
}

pub(super) fn is_stdin(argument: &Path) -> bool {
    argument.as_os_str() == "-"
}

fn missing(argument: &Path, cause: &io::Error) -> Error {
    let error = Error::unreadable(argument, cause);
    if argument.to_string_lossy().contains(['*', '?']) {
        return error.with_hint(
            "patterns are expanded by the shell: leave this one unquoted, and check that it matches",
        );
    }
    error
}
