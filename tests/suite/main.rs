//! Tests that drive the real binary, in a sealed environment, against a stand-in provider.

// A panic in a helper is a failed test.
#![allow(clippy::unwrap_used, clippy::panic)]

mod jobs;
mod latch;
mod lives;
mod pdf;
mod process;
mod sandbox;
mod stand_in;

mod answers;
mod budget;
mod crashes;
mod doctor;
#[cfg(feature = "local")]
mod embedded;
mod field_failures;
mod files;
mod following;
mod long_records;
mod map;
mod merging;
mod outages;
mod pacing;
#[cfg(feature = "local")]
mod real_model;
mod retries;
mod run;
mod settings;
mod spending_less;
mod store;
mod streams;
mod usage;
mod wire;
