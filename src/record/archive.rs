//! Opens the zip archive that an Office file is, unless it would unpack to too much.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};

use zip::{ZipArchive, ZipReadOptions, ZipWriter};

use super::source::Source;
use crate::error::{Error, Result};

pub(super) const MAX_UNPACKED_GIB: u64 = 4;
/// The highest compression ratio accepted. Real files reach about 10, and zip bombs 1,000.
pub(super) const MAX_GROWTH: u64 = 200;
/// Up to this size, any growth is harmless.
pub(super) const HARMLESS_BYTES: u64 = 64 << 20;

pub(super) type Archive = ZipArchive<BufReader<File>>;

pub(super) fn open(source: &Source) -> Result<Archive> {
    let file = source.bytes()?;
    let packed = file.metadata().map_err(|cause| source.unreadable(&cause))?.len();
    let limit = packed.saturating_mul(MAX_GROWTH).clamp(HARMLESS_BYTES, MAX_UNPACKED_GIB << 30);
    let mut archive = ZipArchive::new(BufReader::new(file)).map_err(|cause| source.damaged(cause))?;
    if fits(&mut archive, limit).map_err(|cause| source.damaged(cause))? {
        return Ok(archive);
    }
    Err(Error::usage(format!(
        "{} unpacks to more than {} MiB, the limit for a file of its size",
        source.name(),
        limit >> 20
    ))
    .with_hint("if you trust it, save its content as CSV or plain text"))
}

/// The archive's bytes for a strict parser. Some programs write headers that disagree with the archive's directory,
/// which spreadsheets overlook. Such an archive is copied with new headers, after the directory.
pub(super) fn tidy_bytes(source: &Source, archive: &mut Archive) -> Result<File> {
    let strictly = || ZipReadOptions::new().enforce_header_consistency(true);
    if (0..archive.len()).all(|index| archive.by_index_with_options(index, strictly()).is_ok()) {
        return source.bytes();
    }
    let mut copy = ZipWriter::new(tempfile::tempfile().map_err(|cause| source.uncopied(&cause))?);
    for index in 0..archive.len() {
        archive
            .by_index_raw(index)
            .and_then(|part| copy.raw_copy_file(part))
            .map_err(|cause| source.damaged(cause))?;
    }
    let mut file = copy.finish().map_err(|cause| source.uncopied(&cause.into()))?;
    file.rewind().map_err(|cause| source.uncopied(&cause))?;
    Ok(file)
}

fn fits(archive: &mut Archive, limit: u64) -> io::Result<bool> {
    if archive.decompressed_size().is_some_and(|declared| declared > limit.into()) {
        return Ok(false);
    }
    // The declared sizes may be false, so the real ones are measured by unpacking.
    let mut unpacked = 0;
    for index in 0..archive.len() {
        unpacked += io::copy(&mut archive.by_index(index)?.take(limit - unpacked + 1), &mut io::sink())?;
        if unpacked > limit {
            return Ok(false);
        }
    }
    Ok(true)
}
