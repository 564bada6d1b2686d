//! ganger hands a big job to a gang of short-lived AI workers and brings back one answer.

mod error;
mod graph;
mod model;
mod record;

pub use error::{Error, ErrorKind, Result};
pub use graph::{Failure, FailureKind, Usage};
pub use model::{Finish, Message, Model, Preparing, Profile, Reply, Request, Speed};
