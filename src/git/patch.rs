//! What a task has changed, as a patch for a person to read.

use super::{Branch, PATCH, Worktree};
use crate::error::Result;

const MOST_NEW_FILES: usize = 100;

impl Branch {
    pub fn patch_of(&self, commit: &str) -> Result<String> {
        self.repository.git().args(["diff-tree", "-p", "--no-commit-id"]).args(PATCH).arg(commit).text()
    }
}

impl Worktree {
    /// Its work that is not merged, committed or not. This writes nothing, so a worker may be at work there.
    pub fn patch(&self) -> Result<String> {
        let repository = &self.target.repository;
        let Some(own) = repository.commit(&self.reference())? else { return Ok(String::new()) };
        let base = repository.git().args(["merge-base", &own, &self.target.tip()?]).text()?;
        let Some(git) = self.git().ok().filter(|_| self.folder.is_dir()) else {
            return repository.git().arg("diff").args(PATCH).args([&base, &own, "--"]).text();
        };
        let mut parts = vec![git.args(["diff-index", "-p"]).args(PATCH).args([&base, "--"]).text()?];
        let new = self.new_files()?;
        for file in new.iter().take(MOST_NEW_FILES) {
            let diff = self.git()?.args(["diff", "--no-index"]).args(PATCH).args(["--", "/dev/null"]);
            parts.push(diff.arg(file).text_despite_status()?);
        }
        parts.extend(new.iter().skip(MOST_NEW_FILES).map(|file| format!("new file {}", file.display())));
        parts.retain(|part| !part.is_empty());
        Ok(parts.join("\n"))
    }
}
