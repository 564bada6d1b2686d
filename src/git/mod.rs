//! Repositories and their worktrees, through the `git` program.

mod branch;
mod merge;
mod program;
mod repository;
mod supplies;
mod worktree;

pub(crate) use branch::{Branch, Changes};
pub(crate) use merge::CatchUp;
pub(crate) use repository::Repository;
pub(crate) use worktree::Worktree;
