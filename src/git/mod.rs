//! Repositories and their worktrees, through the `git` program.

mod branch;
mod checkout;
mod commit;
mod empty_folders;
#[cfg(feature = "temporal")]
mod exchange;
mod ignored;
mod merge;
#[cfg(feature = "cli")]
mod patch;
mod program;
mod relocate;
mod repository;
mod scratch;
mod setup_files;
mod worktree;

pub(crate) use branch::{Branch, Changes};
#[cfg(feature = "temporal")]
pub(crate) use exchange::{Snapshot, is_commit_id, remote_address};
pub(crate) use merge::CatchUp;
pub(crate) use repository::Repository;
pub(crate) use worktree::Worktree;

/// The options for a plain patch, whatever the user's settings.
const PATCH: [&str; 3] = ["--no-ext-diff", "--no-textconv", "--no-color"];
