//! A plan as its files hold it, and the checks that prove its pieces fit. No model is involved here.

mod check;
mod contracts;
mod declaration;
mod files;
mod format;
mod glob;
mod keys;
mod markdown;
mod markup;
mod order;
mod report;
mod signature;
mod store;
#[cfg(test)]
mod tests;

pub(crate) use files::{FileSet, RepositoryFiles};
pub(crate) use format::{Complexity, Contract, Criterion, Draft, Plan, Review, ReviewIssue, Subtask};
pub(crate) use report::{Issue, IssueKind, Report};
