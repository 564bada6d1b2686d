//! What a run's tools may touch.

use std::path::PathBuf;

/// What workers may do beyond reading the paths that they were given.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Grants {
    /// Write and edit files within those paths.
    pub write: bool,
    /// Run commands, in a sandbox.
    pub shell: bool,
    /// Search and fetch the web. Commands may use the network too.
    pub web: bool,
    /// Run commands with no sandbox, with all the user's own rights.
    pub unsandboxed: bool,
}

impl Grants {
    /// The same, and [`write`](Self::write).
    #[must_use]
    pub fn with_write(self) -> Self {
        Self { write: true, ..self }
    }

    /// The same, and [`shell`](Self::shell).
    #[must_use]
    pub fn with_shell(self) -> Self {
        Self { shell: true, ..self }
    }

    /// The same, and [`web`](Self::web).
    #[must_use]
    pub fn with_web(self) -> Self {
        Self { web: true, ..self }
    }
}

/// The files of one run. Every path is absolute and canonical.
#[derive(Debug, Clone, Default)]
pub(crate) struct Workspace {
    /// The working folder, which relative paths start from. Being here does not make a file readable.
    pub folder: PathBuf,
    /// The files and folders that workers may read, and with [`Grants::write`] change.
    pub paths: Vec<PathBuf>,
    /// Commands may read these too, as git in a worktree must read its repository.
    pub consulted: Vec<PathBuf>,
    /// Never readable, even beneath one of `paths`: the store, and credentials.
    pub hidden: Vec<PathBuf>,
    /// Where things that tools make are kept with the run's results. It is made when first needed.
    pub artifacts: PathBuf,
    pub grants: Grants,
}
