//! Folders that hold prompts and answers.

use std::fs::DirBuilder;
use std::io;
use std::path::Path;

/// Makes the folder and any above it, for this user alone.
pub(crate) fn make_private(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}
