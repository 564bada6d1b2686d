//! `ganger run -f`: a graph that the user wrote.

mod spec;

pub(crate) use spec::{Action, Each, JobSpec, MergeSpec, TaskSpec};
