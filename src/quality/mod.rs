//! How right answers are: comparing values, scoring them, and the statistics behind that. There is no I/O here.

pub(crate) mod cascade;
mod field;
mod score;
mod statistics;

pub(crate) use field::{Field, Tolerance, WHOLE_OUTPUT};
#[cfg(feature = "cli")]
pub(crate) use field::{as_words, label};
pub(crate) use score::{Score, Scorer};
pub(crate) use statistics::mcnemar;
