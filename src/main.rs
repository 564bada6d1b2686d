//! The `ganger` command.

fn main() {}
