//! How right answers are: comparing values, scoring them, and the statistics behind that. There is no I/O here.

pub(crate) mod cascade;
mod field;
mod score;
mod statistics;

#[cfg(feature = "cli")]
pub(crate) use field::as_words;
pub(crate) use field::{Field, Tolerance, WHOLE_OUTPUT};
pub(crate) use score::{Score, Scorer};
pub(crate) use statistics::mcnemar;
