//! What a run's workers have on the machine where they run.

use std::io;
use std::path::PathBuf;

use sha2::{Digest, Sha256};

use crate::tool::Toolbox;

#[derive(Clone, Default)]
pub(crate) struct Site {
    pub tools: Toolbox,
    /// The run's own folder for files that last no longer than an attempt. It may not exist.
    pub scratch: PathBuf,
}

/// One task's part of the scratch folder, removed when this is dropped.
pub(super) struct Desk {
    pub folder: PathBuf,
}

impl Site {
    pub(super) fn desk(&self, task: &str) -> io::Result<Desk> {
        // The same for every attempt, so that one finds the lock of another that is still dying.
        let name = format!("{:x}", Sha256::digest(task));
        let folder = self.scratch.join(&name[..16]);
        std::fs::create_dir_all(&folder)?;
        Ok(Desk { folder })
    }
}

impl Desk {
    /// Held for as long as any process of the task lives.
    pub fn lock(&self) -> PathBuf {
        self.folder.join(".lock")
    }
}

impl Drop for Desk {
    fn drop(&mut self) {
        // What is left goes when the run is deleted.
        _ = std::fs::remove_dir_all(&self.folder);
    }
}
