//! The user's repository. Its checkout and index are only ever read.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::program::Git;
use crate::error::{Error, Result};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Repository {
    top: PathBuf,
}

impl Repository {
    pub fn around(folder: &Path) -> Result<Self> {
        let top = Git::within(folder).args(["rev-parse", "--show-toplevel"]).answer()?.ok_or_else(|| {
            let folder = std::path::absolute(folder).unwrap_or_else(|_| folder.into());
            Error::usage(format!("{} is not in a git repository", folder.display())).with_hint(
                "run this in your project's checkout, or make one with `git init` and a first commit",
            )
        })?;
        Ok(Self { top: top.into() })
    }

    pub fn top(&self) -> &Path {
        &self.top
    }

    /// Those that are tracked, and those that are not but are not ignored either. Each path is from the top.
    pub fn files(&self) -> Result<Vec<String>> {
        let mut files =
            self.git().args(["ls-files", "-z", "--cached", "--others", "--exclude-standard"]).list()?;
        files.sort();
        files.dedup();
        Ok(files)
    }

    fn git(&self) -> Git {
        Git::within(&self.top)
    }
}
