//! Repositories and their worktrees, through the `git` program.

mod branch;
#[cfg(feature = "temporal")]
mod exchange;
mod merge;
mod program;
mod repository;
mod supplies;
mod worktree;

pub(crate) use branch::{Branch, Changes};
#[cfg(feature = "temporal")]
pub(crate) use exchange::{Snapshot, is_commit_id, remote_address};
pub(crate) use merge::CatchUp;
pub(crate) use repository::Repository;
pub(crate) use worktree::Worktree;
