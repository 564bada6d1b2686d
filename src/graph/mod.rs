//! The vocabulary of runs and tasks. Pure: no I/O and no clock.

mod failure;
mod money;

pub(crate) use failure::Overflow;
pub use failure::{Failure, FailureKind};
pub(crate) use money::Money;
pub use money::Usage;
