//! Rules about paths that the file tools and the shell's sandbox have in common.

use std::path::{Path, PathBuf};

/// Whether `path` is a `.git` or lies in one. Case is ignored, as some file systems ignore it.
pub(in crate::tool) fn is_in_git(path: &Path) -> bool {
    path.iter().any(|part| part.eq_ignore_ascii_case(".git"))
}

/// Those of `paths` that lie within no other, in order.
pub(in crate::tool) fn outermost(mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    paths.sort();
    paths.dedup_by(|inner, outer| inner.starts_with(outer));
    paths
}
