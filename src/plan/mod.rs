//! A plan as its files hold it, and the checks that prove its pieces fit. No model is involved here.

mod format;

pub(crate) use format::{Complexity, Contract, Criterion, Draft, Plan, Review, ReviewIssue, Subtask};
