//! Repositories and their worktrees, through the `git` program.

mod program;
mod repository;

pub(crate) use repository::Repository;
