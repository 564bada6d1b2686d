//! Replaces a file only once its successor is complete and on disk.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::error::{Error, Result};

/// Checks, before anything is spent, that results could be written to `path`.
pub(crate) fn check_writable(path: &Path) -> Result<()> {
    let refuse = |cause: &str, hint| {
        Err(Error::usage(format!("cannot write {}: {cause}", path.display())).with_hint(hint))
    };
    match fs::metadata(path) {
        Ok(old) if old.is_dir() => return refuse("it is a folder", "name a file in it, such as results.csv"),
        Ok(old) if !old.is_file() => {
            return refuse("it is not a regular file", "leave out -o to write to stdout");
        }
        Ok(old) if old.permissions().readonly() => {
            return refuse("it is read-only", "make it writable, or name another file");
        }
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
            return refuse(&cause.to_string(), "name another file");
        }
        _ => {}
    }
    let folder = folder_of(path);
    if !folder.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator) {
        return refuse("its folder does not exist", "create the folder, or name a file in another");
    }
    // Only trying tells: permission bits say nothing of read-only disks and access lists.
    match Replacement::of(path) {
        Ok(_) => Ok(()),
        Err(cause) => refuse(&cause.kind().to_string(), "name a file in a folder that you may write to"),
    }
}

/// Gives `path` these contents, or leaves it as it was.
pub(crate) fn replace_file(path: &Path, contents: &[u8]) -> io::Result<()> {
    let mut replacement = Replacement::of(path)?;
    replacement.write_all(contents)?;
    replacement.commit()
}

/// A temporary file beside the one that it will replace. Dropping it deletes it.
pub(super) struct Replacement {
    draft: NamedTempFile,
    target: PathBuf,
}

impl Replacement {
    pub(super) fn of(path: &Path) -> io::Result<Self> {
        // A link is written through, not replaced.
        let target = fs::canonicalize(path).unwrap_or_else(|_| path.into());
        // Made like any new file, since a temporary file's own permissions shut other users out.
        let draft = tempfile::Builder::new()
            .prefix(".ganger-")
            .suffix(".tmp")
            .make_in(folder_of(&target), |path| File::create_new(path))?;
        if let Ok(old) = fs::metadata(&target) {
            draft.as_file().set_permissions(old.permissions())?;
        }
        Ok(Self { draft, target })
    }

    pub(super) fn commit(self) -> io::Result<()> {
        self.draft.as_file().sync_all()?;
        self.draft.persist(&self.target)?;
        // Makes the new name outlast a power cut, on the systems that can sync a folder.
        _ = File::open(folder_of(&self.target)).and_then(|folder| folder.sync_all());
        Ok(())
    }
}

impl Write for Replacement {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.draft.as_file_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.draft.as_file_mut().flush()
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
