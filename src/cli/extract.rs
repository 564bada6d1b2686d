//! The hidden subcommand in which ganger parses a document for itself, within limits.

use std::path::Path;

use super::Exit;
use crate::error::{Error, Result};
use crate::record;

#[cfg(unix)]
const MEMORY_BYTES: u64 = 2 << 30;

pub(super) fn extract(parser: &str, report: &Path) -> Result<Exit> {
    // The time limit holds here too, in case the parent is killed. A lower limit that is already set stays.
    #[cfg(unix)]
    for (resource, limit) in [
        (rlimit::Resource::DATA, MEMORY_BYTES),
        (rlimit::Resource::CPU, 2 * record::EXTRACT_SECONDS),
        (rlimit::Resource::CORE, 0),
    ] {
        _ = resource.set(limit, limit);
    }
    record::extract_for_parent(parser, report).map_err(|cause| {
        Error::system(format!("cannot extract the text: {cause}")).with_hint("give the file to `ganger map`")
    })?;
    Ok(Exit::Succeeded)
}
